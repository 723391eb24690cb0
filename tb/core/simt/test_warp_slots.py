"""Blocks move in while there is room, and out when they have drained."""

import random

import cocotb

from warploom.hw.core.simt.warp_slots import WarpSlots
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = WarpSlots(8, 4, 1)


def block(threads=32, **fields):
    return {"launch": {"threads": threads, "entry": 0x40}, "warps": -(-threads // 32), **fields}


async def place(dut, pins, offered, stall=0.0):
    """The warps that start, or None if the block does not fit."""
    pins["block"] = offered
    await tick(dut, 2)
    if not pins["fits"]:
        return None
    pins["place"] = 1
    await tick(dut)
    pins["place"], started = 0, []
    while len(started) < offered["warps"]:
        pins["start.ready"] = random.random() >= stall
        await tick(dut)
        started += filter(None, [pins.passing("start")])
    await tick(dut)
    return started


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def a_partial_block_starts_and_is_found(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    await place(dut, pins, block(shared_granules=5), stall)
    started = await place(dut, pins, block(70, x=9, shared_granules=3, queue=2), stall)
    assert [(s["warp"], s["index"], s["threads"]) for s in started] == [
        (1, 0, 2**32 - 1),
        (2, 1, 2**32 - 1),
        (3, 2, 63),
    ]
    pins["lookups.0.warp"] = 3
    await tick(dut)
    context = pins["lookups.0.context"]
    assert (context["block"]["x"], context["shared_base"], pins["lookups.0.index"]) == (9, 5, 2)
    assert (pins["members.1"], pins["queues"]) == (0b1110, 0b101)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def each_resource_limits_occupancy(dut):
    cases = [
        (block(), 4),
        (block(96), 2),
        (block(shared_granules=20), 3),
        (block(accumulator_granules=64), 1),
        (block(register_granules=24), 2),
    ]
    for offered, limit in cases:
        pins = await Pins(dut, BLOCK).reset()
        assert [bool(await place(dut, pins, offered)) for _ in range(limit + 1)] == [
            True
        ] * limit + [False]
        pins["has_commands"] = 1
        await pins.send("exited", *range(offered["warps"]))
        assert not await place(dut, pins, offered), "a block left with a command open"
        pins["has_commands"] = 0
        assert await place(dut, pins, offered)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def warps_get_registers_side_by_side(dut):
    pins = await Pins(dut, BLOCK).reset()
    greedy = block(64, register_granules=26)  # A granule is 8 registers here.
    greedy["launch"]["registers"] = 104
    started = await place(dut, pins, greedy) + await place(
        dut, pins, block(64, register_granules=16)
    )
    shares = [(s["first_register"], s["registers"]) for s in started]
    assert shares == [(0, 104), (104, 104), (208, 64), (272, 64)]


def test_warp_slots():
    simulate(BLOCK, __name__)
