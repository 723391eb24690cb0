"""ConvertLane and its reference model against MPFR and Python's floats."""

import itertools

import cocotb

from warploom.arch.operations import ConvertOp, Rounding
from warploom.hw.arith.convert_lane import ConvertLane
from warploom.tb.arith.bench import LaneRow, check
from warploom.tb.arith.operands import floats, integers
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = LaneRow(ConvertLane)


def operands(op, half, seed):
    if op in (ConvertOp.FROM_INT, ConvertOp.FROM_UINT, ConvertOp.MOVE_FROM_INT):
        return integers(1500, seed)
    source_half = {ConvertOp.RESIZE: not half, ConvertOp.PACK: False}.get(op, half)
    return floats(1500 if op.value >= ConvertOp.TO_INT.value else 200, source_half, seed=seed)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def every_operation_format_and_rounding(dut):
    tb = await Bench.start(dut, BLOCK)
    modes = enumerate(itertools.product(ConvertOp, (False, True), Rounding))
    await check(tb, [(op, h, r, operands(op, h, seed)) for seed, (op, h, r) in modes])


def test_convert_lane():
    simulate(BLOCK, __name__)
