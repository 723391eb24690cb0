"""DramController between cocotbext-axi's master and the DRAM model, which checks the timings."""

import random
from dataclasses import replace

import cocotb
import pytest

from warploom.arch.config import PRESETS, DramTiming
from warploom.sim.dram import inherited_descriptor, map_contents
from warploom.tb import plan
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.memory.dram_bench import DramBench, start

TINY = PRESETS["tiny"]
FASTEST = DramTiming(**dict.fromkeys(vars(TINY.dram), 1) | {"refi": 60})
UNEVEN = DramTiming(
    cl=3, cwl=9, rcd=12, rp=2, ras=4, rrd=5, faw=40, wr=2, wtr=11, rtp=14, rtw=20, rfc=9, refi=200
)
TIMINGS = {"hbm2": TINY.dram, "fastest": FASTEST, "uneven": UNEVEN}
CONFIG = replace(TINY, dram=TIMINGS[parameter("timing", "hbm2")])
BURST_LINES = 64  # AXI's longest burst here is 4 KiB.


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.5])
async def bursts_land_at_their_addresses(dut, stall):
    _, master = await start(dut, CONFIG, stall)
    dram = map_contents(inherited_descriptor())

    async def user(pages):
        for page in pages:
            dram[page : page + 4096] = list(expected := bytearray(random.randbytes(4096)))
            offset = random.randrange(3000)
            new = random.randbytes(random.choice([1, 64, 200, 1000]))
            expected[offset : offset + len(new)] = new
            await master.write(page + offset, new)
            assert dram[page : page + 4096].tobytes() == expected, "acknowledged too soon"
            first = max(offset - 100, 0)
            found = await master.read(page + first, len(new) + 90)
            assert found.data == expected[first : first + len(new) + 90]

    pages = random.sample(range(0, len(dram), 4096), 72)
    for task in [cocotb.start_soon(user(pages[n::12])) for n in range(12)]:
        await task


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(direction=["read", "write"])
async def a_burst_goes_on_after_a_refresh(dut, direction):
    tb, master = await start(dut, CONFIG)
    dram, contents = map_contents(inherited_descriptor()), random.randbytes(64 * BURST_LINES)
    await tb.until(lambda: tb.events.dram_refreshes)
    plan.REFRESH.sample(between_bursts=not tb.axi.arvalid and not tb.axi.awvalid)
    await tb.tick(max(CONFIG.dram.refi - 70, 1))  # The next one is then too soon for the burst.

    if direction == "read":
        dram[: len(contents)] = list(contents)
        burst = cocotb.start_soon(master.read(0, len(contents)))
    else:
        burst = cocotb.start_soon(master.write(0, contents))
    lines = 0
    while not burst.done():
        await tb.tick()
        lines += tb.events.dram_reads + tb.events.dram_writes
        splits = tb.events.dram_refreshes and 0 < lines < BURST_LINES
        plan.REFRESH.sample(**{f"in_{direction}_burst": splits})

    assert lines == BURST_LINES
    found = burst.result().data if direction == "read" else dram[: len(contents)].tobytes()
    assert found == contents


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_reset_at_any_moment_takes_the_same_time(dut):
    tb, master = await start(dut, CONFIG)
    waits = set()
    for _ in range(8):
        await master.write(random.randrange(0, 2**20, 64), b"x")
        await tb.tick(random.randrange(3))
        for interrupted_after in (random.randrange(300), None):
            tb.restart = 1
            await tb.tick()
            tb.restart = 0
            await tb.tick(1 + (interrupted_after or 0))
        began = tb.cycle
        await tb.until(lambda: tb.ready)
        waits.add(tb.cycle - began)
    assert len(waits) == 1


@pytest.mark.parametrize("timing", TIMINGS)
def test_dram_controller(timing):
    block, parameters = DramBench(replace(TINY, dram=TIMINGS[timing])), {"timing": timing}
    simulate(
        block, __name__, parameters=parameters, dram_bytes=TINY.dram_bytes, covers=plan.REFRESH
    )
