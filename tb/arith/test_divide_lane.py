"""DivideLane and its reference model against MPFR and Python's integers."""

import itertools

import cocotb

from warploom.arch.operations import DivideOp, Rounding
from warploom.hw.arith.divide_lane import DivideLane
from warploom.tb.arith.bench import LaneRow, check
from warploom.tb.arith.operands import floats, integers
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = LaneRow(DivideLane)
FLOAT_OPS = [DivideOp.FDIV, DivideOp.FSQRT]


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def integer_division(dut):
    tb = await Bench.start(dut, BLOCK)
    ops = [op for op in DivideOp if op not in FLOAT_OPS]
    jobs = [(op, False, Rounding.UP, integers(5000, op.value)) for op in ops]
    await check(tb, jobs, iterative=True)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def float_division_and_square_root(dut):
    tb = await Bench.start(dut, BLOCK)
    modes = enumerate(itertools.product(FLOAT_OPS, (False, True), Rounding))
    jobs = [(op, h, r, floats(4000, h, seed=seed)) for seed, (op, h, r) in modes]
    await check(tb, jobs, iterative=True)


def test_divide_lane():
    simulate(BLOCK, __name__)
