"""A barrier opens when the last live warp of its block arrives or exits."""

import cocotb

from warploom.hw.core.simt.barriers import Barriers
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Barriers(8, 2)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def blocks_open_apart(dut):
    tb = await Bench.start(dut, BLOCK)
    tb.drive(live=255, members=[0b0001_0101, 0b1110_1010])
    for arriving, held in [([0, 1, 2], 0b111), ([4], 0b10), ([3, 5], 0b10_1010)]:
        await tb.arrived.send(*arriving)
        await tb.tick(2)
        assert tb.held == held
    tb.live = 0b0011_1111
    await tb.tick(2)
    assert tb.held == 0


def test_barriers():
    simulate(BLOCK, __name__)
