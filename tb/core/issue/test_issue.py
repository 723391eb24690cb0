"""Each reason not to issue holds a warp back, and shows in the masks."""

import cocotb

from warploom.arch.operations import Unit
from warploom.hw.core.issue.issue import Issue
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Issue(4, 2, "round_robin")
TESTS = ["unheld", "buffered", "eligible", "issuing"]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def a_warp_issues_once_it_passes_every_test(dut):
    tb = await Bench.start(dut, BLOCK)
    running = {"resident": 2, "live": 2}

    async def fails(**inputs):
        """The first test that warp 1 fails in the next cycle; None if it issues."""
        tb.drive(**inputs)
        await tb.tick()
        failed = next((name for name in TESTS if tb.masks[name] != 2), None)
        assert tb.issued.valid == tb.booked.valid == (failed is None)
        return failed

    async def fetch(unit, writes=0, reads=0, settled=0):
        instruction = {"warp": 1, "unit": unit, "register": writes, "results": 1}
        results = 1 << writes if writes else 0
        needs = {"registers": 1 << reads, "results": results, "unit": unit, "settled": settled}
        await tb.fetched.send({"needs": needs, "buffered": {"instruction": instruction}})

    tb.issued.accept()
    assert await fails() == "unheld"
    assert await fails(states=running) == "buffered"
    await fetch(Unit.MEMORY, writes=5)
    assert await fails() == "issuing"
    assert await fails(has_room=255, states=running | {"at_barrier": 2}) == "unheld"
    assert await fails(states=running | {"at_wait": 2}) == "unheld"
    assert await fails(states=running, pause=1) == "issuing"
    assert await fails(pause=0, halt=1) == "issuing"
    assert await fails(halt=0) is None
    await fetch(Unit.INT, writes=6, reads=5)
    assert await fails() == "eligible"
    tb.issued.accept(False)  # The load is still reading its registers.
    await tb.releases.slow.send({"warp": 1, "register": 5})
    assert await fails() == "issuing"
    tb.issued.accept()
    assert await fails() is None
    await fetch(Unit.CONTROL, reads=6, settled=1)
    assert await fails() == "eligible"
    await tb.releases.fast.send({"warp": 1, "register": 6})
    assert await fails(in_memory_queue=2) == "eligible"
    assert tb.masks.unsettled == 2
    assert await fails(in_memory_queue=0) is None


def test_issue():
    simulate(BLOCK, __name__)
