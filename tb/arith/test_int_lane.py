"""IntLane and its reference model against Python's integers."""

import cocotb

from warploom.arch.operations import IntOp, Rounding
from warploom.hw.arith.int_lane import IntLane
from warploom.tb.arith.bench import LaneRow, check
from warploom.tb.arith.operands import integers
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = LaneRow(IntLane)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def every_operation(dut):
    tb = await Bench.start(dut, BLOCK)
    await check(tb, [(op, False, Rounding.UP, integers(3000, op.value)) for op in IntOp])


def test_int_lane():
    simulate(BLOCK, __name__)
