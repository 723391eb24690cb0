"""Each lane of a row works on its own operands."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import (
    IntOp,
)
from warploom.hw.arith.int_lane import IntLane
from warploom.hw.core.execute.lanes import Lanes
from warploom.refmodels.arith import evaluate
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Lanes(IntLane, 4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def lanes_are_independent(dut):
    pins = await Pins(dut, BLOCK).reset()
    for op in [IntOp.SUB, IntOp.DP4A]:
        values = [[random.getrandbits(32) for _ in range(4)] for _ in range(3)]
        pins.drive(instruction={"op": op}, **{f"values.{n}": values[n] for n in range(3)})
        await tick(dut, 4)
        assert pins["result"] == list(evaluate(op, *np.array(values, np.uint32)))


def test_lanes():
    simulate(BLOCK, __name__)
