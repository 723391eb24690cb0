"""Every block goes to exactly one core that has room."""

import cocotb

from warploom.hw.dispatch.block_dispatcher import BlockDispatcher
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import random_mask

BLOCK = BlockDispatcher(3, 3)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def queues_and_cores_take_turns(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    for queue in range(2):
        tb.queues[queue].feed({"x": x} for x in range(30))

    placed, cores = [[], []], []
    while len(cores) < 60:
        tb.fits = fits = random_mask(3, stall)
        await tb.tick()
        if tb.place:
            assert tb.place & fits == tb.place
            placed[tb.block.queue].append(tb.block.x)
            cores.append(tb.place)

    assert placed == [list(range(30))] * 2
    assert set(cores) == {0b001, 0b010, 0b100}
    assert stall or cores == [0b001, 0b010, 0b100] * 20


@cocotb.test(timeout_time=200, timeout_unit="us")
async def blocks_that_fit_nowhere_keep_no_queue_from_trying(dut):
    tb, shown = await Bench.start(dut, BLOCK), set()
    for number, queue in enumerate(tb.queues):
        queue.offer({"x": 1 + number})
    for _ in range(5):
        await tb.tick()
        shown.add(tb.block.x)
    assert shown >= {1, 2, 3}


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(cycles=[3, 4])
async def a_block_that_waits_alone_is_placed_as_soon_as_it_fits(dut, cycles):
    tb = await Bench.start(dut, BLOCK)
    tb.queues[1].offer({"x": 7})
    await tb.tick(cycles)
    tb.fits = 0b100
    await tb.tick()
    assert (tb.place, tb.block.x) == (0b100, 7)


def test_block_dispatcher():
    simulate(BLOCK, __name__)
