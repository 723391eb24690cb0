"""FmaLane and its reference model against MPFR."""

import itertools

import cocotb

from warploom.arch.operations import FmaOp, Rounding
from warploom.hw.arith.fma_lane import FmaLane
from warploom.tb.arith.bench import LaneRow, check
from warploom.tb.arith.operands import floats
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = LaneRow(FmaLane)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def every_operation_format_and_rounding(dut):
    tb = await Bench.start(dut, BLOCK)
    modes = enumerate(itertools.product(FmaOp, (False, True), Rounding))
    await check(tb, [(op, h, r, floats(3000, h, seed=seed)) for seed, (op, h, r) in modes])


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def every_triple_of_special_values(dut):
    tb = await Bench.start(dut, BLOCK)
    modes = itertools.product((False, True), (Rounding.NEAREST_EVEN, Rounding.DOWN))
    await check(tb, [(FmaOp.MADD, h, r, floats(20000, h, operands=3)) for h, r in modes])


def test_fma_lane():
    simulate(BLOCK, __name__)
