"""Events count while busy, and cycles include the gaps between."""

import cocotb
from amaranth.lib import data

from warploom.arch.counters import COUNTERS
from warploom.hw.observe.counters import Counters
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

EVENTS = data.StructLayout({"issued": 1, "copy_lines": 2})
BLOCK = Counters({"first": EVENTS, "second": EVENTS})


@cocotb.test(timeout_time=200, timeout_unit="us")
async def sources_add_up(dut):
    tb = await Bench.start(dut, BLOCK)
    tb.events = {"first": {"issued": 1, "copy_lines": 2}, "second": {"copy_lines": 1}}
    for busy, cycles in [(0, 5), (1, 10), (0, 7), (1, 3), (0, 9)]:
        tb.busy = busy
        await tb.tick(cycles)

    expected = {"cycles": 20, "busy_cycles": 13, "issued": 13, "copy_lines": 39}
    for number, counter in enumerate(COUNTERS):
        tb.selected = number
        await tb.tick()
        assert tb.count == expected.get(counter.name, 0)


def test_counters():
    simulate(BLOCK, __name__)
