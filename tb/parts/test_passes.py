"""Passes visits the parts of a mask that are not empty."""

import random

import cocotb

from warploom.hw.parts.passes import Passes
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Passes(16, 4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def empty_parts_are_skipped(dut):
    tb = await Bench.start(dut, BLOCK)
    for _ in range(100):
        mask = random.getrandbits(16) & random.getrandbits(16) & random.getrandbits(16) or 1
        parts = [(n, mask >> 4 * n & 15) for n in range(4) if mask >> 4 * n & 15]
        tb.drive(mask=mask, step=1)
        for part in parts:
            await tb.tick()
            assert (tb.index, tb.part) == part
            assert tb.last == (part == parts[-1])


def test_passes():
    simulate(BLOCK, __name__)
