"""Each reason not to issue holds a warp, and is counted under its name."""

import cocotb

from warploom.arch.operations import Unit
from warploom.hw.core.issue.issue import Issue
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Issue(4, 2, "round_robin")


@cocotb.test(timeout_time=200, timeout_unit="us")
async def stalls_are_named(dut):
    pins = await Pins(dut, BLOCK).reset()
    running = {"resident": 2, "live": 2}

    async def slot(**inputs):
        pins.drive(**inputs)
        await tick(dut)
        (name,) = [name for name, bit in pins["slot"].items() if bit]
        assert pins["issued.valid"] == (name == "issued")
        return name

    async def fetch(unit, writes=0, reads=0, settled=0):
        instruction = {"warp": 1, "unit": unit, "register": writes, "results": 1}
        needs = {"registers": 1 << reads, "unit": unit, "settled": settled}
        await pins.send("fetched", {"needs": needs, "buffered": {"instruction": instruction}})

    pins["issued.ready"] = 1
    assert await slot() == "stall_no_warps"
    assert await slot(states=running) == "stall_fetch"
    await fetch(Unit.MEMORY, writes=5)
    assert await slot() == "stall_unit"
    assert await slot(has_room=255, states=running | {"at_barrier": 2}) == "stall_drain"
    assert await slot(states=running | {"at_wait": 2}) == "stall_engine"
    assert await slot(states=running) == "issued"
    await fetch(Unit.INT, writes=6, reads=5)
    assert await slot() == "stall_memory"
    pins["issued.ready"] = 0  # The load is still reading its registers.
    await pins.send("releases.1", {"warp": 1, "register": 5})
    assert await slot() == "stall_passes"
    assert await slot(**{"issued.ready": 1}) == "issued"
    await fetch(Unit.CONTROL, reads=6, settled=1)
    assert await slot() == "stall_dependency"
    await pins.send("releases.0", {"warp": 1, "register": 6})
    assert await slot(states=running | {"in_memory_queue": 2}) == "stall_memory"
    assert await slot(states=running) == "issued"


def test_issue():
    simulate(BLOCK, __name__)
