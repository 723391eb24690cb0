"""A warp's access costs one request for each line that it touches."""

import cocotb
import numpy as np

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.coalescer import Coalescer
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)

LANES = 8
BLOCK = Coalescer(LANES, 4)


async def start(dut, stall):
    """Gives the bench, and the log of the requests that reach memory."""
    tb, memory = await Bench.start(dut, BLOCK, stall), LineMemory(4096)
    memory.serve(tb.bus)
    return tb, memory.requests


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def requests_are_counted_by_line(dut, stall):
    tb, requests = await start(dut, stall)
    for stride, lines in [(0, 1), (4, 1), (16, 2), (64, 8), (200, 8)]:
        values = random_words(LANES)
        access = {"addresses": 128 + stride * np.arange(LANES), "data": [values], "mask": 255}
        for op in [MemoryOp.STORE, MemoryOp.LOAD]:
            await tb.accesses.send(access | {"to": {"op": op, "size": 2}})
        assert (await tb.results.receive()).values == (values if stride else values[-1:] * LANES)
        assert len(requests) == 2 * lines

        each = len(requests) // 2
        plan.COALESCER.sample(
            one_line=each == 1, some_lines=1 < each < LANES, line_per_lane=each == LANES
        )
        requests.clear()


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def each_lane_of_an_atomic_has_its_own_request(dut, stall):
    tb, requests = await start(dut, stall)
    values = random_words(LANES)
    access = {"addresses": [8] * LANES, "data": [values, values[::-1]], "mask": 0b1011, "traced": 1}
    await tb.accesses.send(access | {"to": {"op": MemoryOp.ATOMIC, "size": 2}})
    await tb.results.receive()
    assert [(r.data[0], r.data[2], r.word, r.hold, r.last) for r in requests] == [
        (values[n], values[7 - n], 2, n != 3, n == 3) for n in (0, 1, 3)
    ]


def test_coalescer():
    simulate(BLOCK, __name__, covers=plan.COALESCER)
