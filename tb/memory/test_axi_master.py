"""AxiMaster, judged by cocotbext-axi's RAM."""

import random

import cocotb

from warploom.hw.memory.axi_master import AxiMaster
from warploom.tb.lib.axi import axi_ram
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
    read,
    write,
)
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate

WRITES = 4
BLOCK = AxiMaster(WRITES)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.7])
async def reads_wait_for_writes_of_their_line(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    ram, model = axi_ram(dut, stall, size=1024), LineMemory(1024)
    fills = Scoreboard(tb.fill)
    for _ in range(40):
        writes = [write(random.randrange(8), random.getrandbits(64)) for _ in range(WRITES)]
        lines = random.sample(range(8), 8)
        fills.expect(*model.apply_all([*writes, *map(read, lines)]))

        await tb.reserve.send_all(each["line"] for each in writes)
        tb.write.feed([{"data": each["data"], "strobes": each["strobes"]} for each in writes])
        tb.read.feed(lines)
        await fills.drained()
        assert tb.idle
    assert ram.read(0, 1024) == model.bytes.tobytes()


@cocotb.test(timeout_time=10, timeout_unit="us")
async def other_reads_pass_while_no_more_writes_can_open(dut):
    tb = await Bench.start(dut, BLOCK)
    axi_ram(dut, stall=0, size=1024)
    await tb.reserve.send(*range(WRITES))
    await tb.tick()
    assert not tb.reserve.ready
    assert not tb.idle
    tb.read.feed([WRITES])
    assert await tb.fill.receive() == [0] * 16


@cocotb.test(timeout_time=1, timeout_unit="us")
async def bursts_have_the_attributes_that_the_manual_gives(dut):
    """A RAM ignores some of these, but an SoC's interconnect and firewall do not."""
    tb = await Bench.start(dut, BLOCK)
    await tb.tick()
    attributes = {"len": 0, "size": 6, "burst": 0b01, "cache": 0b0010, "prot": 0b010}
    for channel in ("ar", "aw"):
        assert {name: getattr(tb.axi, channel + name) for name in attributes} == attributes


def test_axi_master():
    simulate(BLOCK, __name__)
