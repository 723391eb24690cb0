"""Blocks move in while there is room, and out when they have drained."""

import cocotb

from warploom.hw.core.simt.warp_slots import WarpSlots
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = WarpSlots(8, 4, 1, 64)


def block(threads=32, **fields):
    return {"launch": {"threads": threads, "entry": 0x40}, "warps": -(-threads // 32), **fields}


async def place(tb, offered):
    """The warps that start, or None if the block does not fit."""
    tb.block = offered
    await tb.tick(2)
    if not tb.fits:
        return None
    tb.place = 1
    await tb.tick()
    tb.place = 0
    started = await tb.start.receive_many(offered["warps"])
    await tb.tick()
    return started


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def a_partial_block_starts_and_is_found(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    await place(tb, block(shared_granules=5))
    started = await place(tb, block(70, x=9, shared_granules=3, queue=2))
    assert [s.pick("warp", "index", "threads") for s in started] == [
        (1, 0, 2**32 - 1),
        (2, 1, 2**32 - 1),
        (3, 2, 63),
    ]
    tb.lookups[0].warp = 3
    await tb.tick()
    context = tb.lookups[0].context
    assert (context.block.x, context.shared_base, tb.lookups[0].index) == (9, 5, 2)
    assert (tb.members[1], tb.queues) == (0b1110, 0b101)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def each_resource_limits_occupancy(dut):
    tb = await Bench.start(dut, BLOCK)
    cases = [
        (block(), 4),
        (block(96), 2),
        (block(shared_granules=20), 3),
        (block(accumulator_granules=64), 1),
        (block(register_granules=24), 2),
    ]
    for offered, limit in cases:
        await tb.start_over()
        for _ in range(limit):
            assert await place(tb, offered)
        assert not await place(tb, offered)
        tb.has_commands = 1
        await tb.exited.send(*range(offered["warps"]))
        assert not await place(tb, offered), "a block left with a command open"
        tb.has_commands = 0
        assert await place(tb, offered)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def warps_get_registers_side_by_side(dut):
    tb = await Bench.start(dut, BLOCK)
    greedy = block(64, register_granules=26)  # A granule is 8 registers here.
    greedy["launch"]["registers"] = 104
    started = await place(tb, greedy) + await place(tb, block(64, register_granules=16))
    shares = [s.pick("first_register", "registers") for s in started]
    assert shares == [(0, 104), (104, 104), (208, 64), (272, 64)]


def test_warp_slots():
    simulate(BLOCK, __name__)
