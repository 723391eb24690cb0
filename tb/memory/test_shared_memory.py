"""Shared memory with all its clients at work at once."""

import cocotb

from warploom.hw.memory.banked_memory import Geometry
from warploom.hw.memory.shared_memory import SharedMemory
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.local_memory import LaneClient, use_vectors
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_bytes,
)

SHAPE = Geometry(words=256, banks=8)
BLOCK = SharedMemory(SHAPE, activations=2, weights=8, copy=5)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def clients_take_turns_and_activations_never_wait(dut):
    tb, image = await Bench.start(dut, BLOCK), random_bytes(4 * SHAPE.words)
    lanes = LaneClient(tb, image, accumulators=False)
    await lanes.fill()
    places = dict.fromkeys(["activations", "weights", "copy_out"], range(128))
    places["copy_in"] = range(128, 192)

    tasks = {n: cocotb.start_soon(use_vectors(tb, tb[n], image, places[n], 400)) for n in places}
    while not all(task.done() for task in tasks.values()):
        await lanes.meddle(range(192, 256))

    assert tasks["activations"].result() == 0
    assert 0 < max(lanes.longest_wait, *(task.result() for task in tasks.values())) <= 2
    await use_vectors(tb, tb.weights, image, range(256), 200)
    await lanes.check_all()


def test_shared_memory():
    simulate(BLOCK, __name__)
