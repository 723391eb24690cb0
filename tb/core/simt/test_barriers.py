"""A barrier opens when the last live warp of its block arrives or exits."""

import cocotb

from warploom.hw.core.simt.barriers import Barriers
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Barriers(8, 2)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def blocks_open_apart(dut):
    pins = await Pins(dut, BLOCK).reset()
    pins.drive(live=255, **{"members.0": 0b0001_0101, "members.1": 0b1110_1010})
    for arriving, held in [([0, 1, 2], 0b111), ([4], 0b10), ([3, 5], 0b10_1010)]:
        await pins.send("arrived", *arriving)
        await tick(dut, 2)
        assert pins["held"] == held
    pins["live"] = 0b0011_1111
    await tick(dut, 2)
    assert pins["held"] == 0


def test_barriers():
    simulate(BLOCK, __name__)
