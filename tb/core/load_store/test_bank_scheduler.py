"""An access takes as many passes as its busiest bank has words to deliver."""

import cocotb
import numpy as np

from warploom.arch.operations import AtomicOp, MemoryOp
from warploom.hw.core.load_store.bank_scheduler import BankScheduler
from warploom.tb.bank_model import serve_banks
from warploom.tb.harness import simulate
from warploom.tb.pins import Pins

BLOCK = BankScheduler(8)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def conflicts_cost_passes(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    words, log = np.arange(1000, 1256, dtype="<u4"), []
    cocotb.start_soon(serve_banks(dut, pins, "banks", [bytearray(words.tobytes())], stall, log))
    pins["results.ready"] = 1
    for stride, passes in [(0, 1), (1, 1), (2, 2), (8, 8), (9, 1)]:
        await pins.send(
            "accesses",
            {"addresses": [4 * stride * n for n in range(8)], "mask": 255, "to": {"size": 2}},
        )
        assert (await pins.receive("results"))["values"] == list(words[stride * np.arange(8)])
        assert len(log) == passes
        log.clear()
    add = {
        "addresses": [20] * 8,
        "data": [[3] * 8],
        "mask": 255,
        "atomic": AtomicOp.ADD,
        "to": {"op": MemoryOp.ATOMIC, "size": 2},
    }
    await pins.send("accesses", add)
    assert (await pins.receive("results"))["values"] == [1005 + 3 * n for n in range(8)]


def test_bank_scheduler():
    simulate(BLOCK, __name__)
