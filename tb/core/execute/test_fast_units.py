"""Beats for different units follow each other in every cycle."""

import random
from collections import deque

import cocotb
import numpy as np

from warploom.arch.operations import ConvertOp, FmaOp, IntOp, Unit
from warploom.hw.core.execute.fast_units import FastUnits
from warploom.refmodels.arith import evaluate
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)

BLOCK = FastUnits(4)
OPS = [
    (Unit.INT, IntOp.MUL),
    (Unit.INT, IntOp.XOR),
    (Unit.FMA, FmaOp.MADD),
    (Unit.CONVERT, ConvertOp.MAX),
]


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def results_come_four_cycles_later(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    expected = deque([None] * 4)
    for serial in range(300):
        (unit, op), immediate = random.choice(OPS), random.getrandbits(32)
        values = np.array([random_words(4) for _ in range(3)], np.uint32)
        instruction = {"unit": unit, "op": op, "register": serial % 64}
        instruction |= {"immediate": immediate, "has_immediate": op is IntOp.XOR}
        sends = not tb.beats.pauses()
        tb.beats.offer({"values": values, "instruction": instruction, "last": 1} if sends else None)
        if op is IntOp.XOR:
            values[1] = immediate
        expected.append((serial % 64, list(evaluate(op, *values))) if sends else None)
        await tb.tick()

        result, release = tb.results.transfer, tb.release.transfer
        assert (result and result.pick("register", "values")) == expected.popleft()
        assert (release and release.register) == (expected[1] and expected[1][0])


def test_fast_units():
    simulate(BLOCK, __name__)
