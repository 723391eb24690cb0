"""Each lane of a row works on its own operands."""

import cocotb
import numpy as np

from warploom.arch.operations import IntOp
from warploom.hw.arith.int_lane import IntLane
from warploom.hw.core.execute.lanes import Lanes
from warploom.refmodels.arith import evaluate
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)

BLOCK = Lanes(IntLane, 4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def lanes_are_independent(dut):
    tb = await Bench.start(dut, BLOCK)
    for op in [IntOp.SUB, IntOp.DP4A]:
        values = [random_words(4) for _ in range(3)]
        tb.drive(instruction={"op": op}, values=values)
        await tb.tick(5)
        assert tb.result == list(evaluate(op, *np.array(values, np.uint32)))


def test_lanes():
    simulate(BLOCK, __name__)
