"""A warp's access costs one request for each line that it touches."""

import random

import cocotb

from warploom.arch.operations import (
    MemoryOp,
)
from warploom.hw.core.load_store.coalescer import Coalescer
from warploom.tb.bus_memory import serve
from warploom.tb.harness import simulate
from warploom.tb.pins import Pins

BLOCK = Coalescer(8, 4)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def requests_are_counted_by_line(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    memory, log = bytearray(4096), []
    cocotb.start_soon(serve(dut, pins, "bus", memory, stall, log))
    pins["results.ready"] = 1
    for stride, lines in [(0, 1), (4, 1), (16, 2), (64, 8), (200, 8)]:
        addresses, values = (
            [128 + stride * n for n in range(8)],
            [random.getrandbits(32) for _ in range(8)],
        )
        for op in [MemoryOp.STORE, MemoryOp.LOAD]:
            await pins.send(
                "accesses",
                {
                    "addresses": addresses,
                    "data": [values],
                    "mask": 255,
                    "to": {"op": op, "size": 2},
                },
            )
        result = await pins.receive("results")
        assert result["values"] == (values if stride else values[-1:] * 8)
        assert len(log) == 2 * lines
        log.clear()
    atomic = {
        "addresses": [8] * 8,
        "data": [values, values[::-1]],
        "mask": 0b1011,
        "traced": 1,
        "to": {"op": MemoryOp.ATOMIC, "size": 2},
    }
    await pins.send("accesses", atomic)
    await pins.receive("results")
    assert [(r["data"][0], r["data"][2], r["word"], r["hold"], r["last"]) for r in log] == [
        (values[n], values[7 - n], 2, n != 3, n == 3) for n in (0, 1, 3)
    ]


def test_coalescer():
    simulate(BLOCK, __name__)
