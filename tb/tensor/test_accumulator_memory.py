"""Accumulator memory with its clients in sections of their own, and in each other's."""

import cocotb

from warploom.hw.memory.banked_memory import Geometry
from warploom.hw.tensor.accumulator_memory import AccumulatorMemory
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.local_memory import LaneClient, use_vectors
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_bytes,
)

SHAPE = Geometry(words=256, banks=8, sections=4)
BLOCK = AccumulatorMemory(SHAPE, columns=4, copy=5)


async def longest_wait(dut, lane_words, **places):
    tb, image = await Bench.start(dut, BLOCK), random_bytes(4 * SHAPE.words)
    lanes = LaneClient(tb, image, accumulators=True)
    await lanes.fill()
    tasks = [cocotb.start_soon(use_vectors(tb, tb[n], image, places[n], 300)) for n in places]
    while not all(task.done() for task in tasks):
        await lanes.meddle(lane_words)
    await lanes.check_all()
    return max(lanes.longest_wait, *(task.result() for task in tasks))


@cocotb.test(timeout_time=100, timeout_unit="us")
async def no_one_waits_in_a_section_of_their_own(dut):
    array = {"sums": range(32), "results": range(32, 64)}
    copies = {"copy_in": range(64, 96), "copy_out": range(96, 128)}
    assert await longest_wait(dut, range(128, 256), **array, **copies) == 0


@cocotb.test(timeout_time=100, timeout_unit="us")
async def clients_that_clash_take_turns(dut):
    array = {"sums": range(50, 75), "results": range(75, 90)}
    copies = {"copy_in": range(90, 104), "copy_out": range(50, 75)}
    assert await longest_wait(dut, range(104, 200), **array, **copies) in (1, 2)


def test_accumulator_memory():
    simulate(BLOCK, __name__)
