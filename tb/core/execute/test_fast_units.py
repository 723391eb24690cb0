"""Beats for different units follow each other in every cycle."""

import random
from collections import deque

import cocotb
import numpy as np

from warploom.arch.operations import (
    ConvertOp,
    FmaOp,
    IntOp,
    Unit,
)
from warploom.hw.core.execute.fast_units import FastUnits
from warploom.refmodels.arith import evaluate
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = FastUnits(4)
OPS = [
    (Unit.INT, IntOp.MUL),
    (Unit.INT, IntOp.XOR),
    (Unit.FMA, FmaOp.MADD),
    (Unit.CONVERT, ConvertOp.MAX),
]


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def results_come_three_cycles_later(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    expected = deque([None] * 3)
    for serial in range(300):
        (unit, op), immediate = random.choice(OPS), random.getrandbits(32)
        values = np.array([[random.getrandbits(32) for _ in range(4)] for _ in range(3)], np.uint32)
        instruction = {
            "unit": unit,
            "op": op,
            "register": serial % 64,
            "immediate": immediate,
            "has_immediate": op is IntOp.XOR,
        }
        sends = random.random() >= stall
        pins.offer(
            "beats",
            {"values": values.tolist(), "instruction": instruction, "last": 1} if sends else None,
        )
        if op is IntOp.XOR:
            values[1] = immediate
        expected.append((serial % 64, list(evaluate(op, *values))) if sends else None)
        await tick(dut)
        result, release = pins.passing("results"), pins.passing("release")
        assert (result and (result["register"], result["values"])) == expected.popleft()
        assert (release and release["register"]) == (expected[0] and expected[0][0])


def test_fast_units():
    simulate(BLOCK, __name__)
