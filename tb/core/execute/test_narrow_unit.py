"""A narrow unit gives the results of a wide one."""

import random

import cocotb
import numpy as np
import pytest

from warploom.arch.operations import DivideOp, SpecialOp
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.special_lane import SpecialLane
from warploom.hw.core.execute.narrow_unit import NarrowUnit
from warploom.refmodels.arith import evaluate
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.stimulus import (
    bits_of,
    random_words,
)

KINDS = {"special": (SpecialLane, 5, list(SpecialOp)), "divide": (DivideLane, 1, list(DivideOp))}
KIND = parameter("kind", "special")


def build(kind):
    lane, depth, _ = KINDS[kind]
    return NarrowUnit(lane, 8, 2, depth)


def active_lanes(mask, values):
    return {lane: values[lane] for lane in bits_of(mask)}


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def active_lanes_get_their_results(dut, stall):
    tb = await Bench.start(dut, build(KIND), stall)
    results = Scoreboard(tb.results, view=lambda result: active_lanes(result.mask, result.values))
    for _ in range(60):
        op, mask = random.choice(KINDS[KIND][2]), random.randrange(1, 256)
        values = np.array([random_words(8), random_words(8)], np.uint32)
        results.expect(active_lanes(mask, evaluate(op, *values)))
        await tb.beats.send({"instruction": {"op": op}, "mask": mask, "values": values})
    await results.drained()


@cocotb.test(timeout_time=200, timeout_unit="us", skip=KIND != "divide")
async def an_inactive_lane_takes_no_time(dut):
    tb = await Bench.start(dut, build(KIND))

    async def cycles(mask, beside):
        values = [[7, *[beside] * 7], [2] * 8]
        await tb.beats.send({"instruction": {"op": DivideOp.DIVU}, "mask": mask, "values": values})
        began = tb.cycle
        await tb.results.receive()
        return tb.cycle - began

    assert await cycles(0b01, 0) == await cycles(0b01, 2**32 - 1) < await cycles(0b11, 2**32 - 1)


@pytest.mark.parametrize("kind", KINDS)
def test_narrow_unit(kind):
    simulate(build(kind), __name__, parameters={"kind": kind})
