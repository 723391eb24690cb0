"""DataArray shows each access the line that the accesses before it have left."""

import random

import cocotb
from amaranth.lib import data

from warploom.hw.memory.data_array import DataArray
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    ALL_BYTES,
    LineMemory,
    read,
    write,
)
from warploom.tb.lib.simulation import simulate

LINES = 4
BLOCK = DataArray(data.StructLayout({"slot": range(LINES)}), 8, LINES)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def accesses_act_in_order(dut, stall):
    tb, model = await Bench.start(dut, BLOCK, stall), LineMemory(64 * LINES)
    strobes = [0, ALL_BYTES, random.getrandbits(64)]
    updates = [write(slot) for slot in range(LINES)]
    updates += [write(random.randrange(LINES), random.choice(strobes)) for _ in range(300)]

    tb.put.feed({"slot": update["line"]} for update in updates)
    for n, update in enumerate(updates):
        tb.drive(update=update["data"], strobes=update["strobes"])
        assert await tb.head.receive() == {"slot": update["line"]}
        assert n < LINES or tb.stored == model.apply(read(update["line"]))
        model.apply(update)

    assert stall or tb.cycle == len(updates) + 2
    await tb.settle()
    assert tb.empty


def test_data_array():
    simulate(BLOCK, __name__)
