"""A narrow unit gives the results of a wide one."""

import random

import cocotb
import numpy as np
import pytest

from warploom.arch.operations import (
    DivideOp,
    SpecialOp,
)
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.special_lane import SpecialLane
from warploom.hw.core.execute.narrow_unit import NarrowUnit
from warploom.refmodels.arith import evaluate
from warploom.tb.harness import parameter, simulate, tick
from warploom.tb.pins import Pins

KINDS = {"special": (SpecialLane, 3, list(SpecialOp)), "divide": (DivideLane, 1, list(DivideOp))}


def build(kind):
    lane, depth, _ = KINDS[kind]
    return NarrowUnit(lane, 8, 2, depth)


KIND = parameter("kind", "special")
BLOCK = build(KIND)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def active_lanes_get_their_results(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    cases = [
        (
            random.choice(KINDS[KIND][2]),
            random.randrange(1, 256),
            [[random.getrandbits(32) for _ in range(8)] for _ in "ab"],
        )
        for _ in range(60)
    ]
    cocotb.start_soon(
        pins.send(
            "beats",
            *(
                {"instruction": {"op": op}, "mask": mask, "values": values}
                for op, mask, values in cases
            ),
        )
    )
    for op, mask, values in cases:
        while True:
            pins["results.ready"] = random.random() >= stall
            await tick(dut)
            if result := pins.passing("results"):
                break
        lanes, expected = (
            [n for n in range(8) if mask >> n & 1],
            evaluate(op, *np.array(values, np.uint32)),
        )
        assert (result["mask"], [result["values"][n] for n in lanes]) == (
            mask,
            list(expected[lanes]),
        )


@cocotb.test(timeout_time=200, timeout_unit="us", skip=KIND != "divide")
async def an_inactive_lane_takes_no_time(dut):
    pins, waits = await Pins(dut, BLOCK).reset(), []
    pins["results.ready"] = 1
    for mask, beside in [(1, 0), (1, 2**32 - 1), (3, 2**32 - 1)]:
        values = [[7, *[beside] * 7], [2] * 8]
        await pins.send(
            "beats", {"instruction": {"op": DivideOp.DIVU}, "mask": mask, "values": values}
        )
        waits.append(0)
        while not pins.passing("results"):
            await tick(dut)
            waits[-1] += 1
    assert waits[0] == waits[1] < waits[2]


@pytest.mark.parametrize("kind", KINDS)
def test_narrow_unit(kind):
    simulate(build(kind), __name__, parameters={"kind": kind})
