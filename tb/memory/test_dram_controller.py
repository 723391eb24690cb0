"""DramController between cocotbext-axi's master and the DRAM model, which checks the timings."""

import random
from dataclasses import replace

import cocotb
import pytest
from cocotbext.axi import AxiBurstType

from warploom.arch.config import PRESETS, DramTiming
from warploom.sim.dram import inherited_descriptor, map_contents
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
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
async def narrow_fixed_and_wrapping_bursts_follow_their_rules(dut):
    _, master = await start(dut, CONFIG, 0.3)
    dram, new = map_contents(inherited_descriptor()), random.randbytes(256)
    for size in range(7):
        await master.write(4096 * size + 37, new[:100], size=size)
        assert dram[4096 * size + 37 :][:100].tobytes() == new[:100]
        assert (await master.read(4096 * size + 40, 90, size=size)).data == new[3:93]
    await master.write(0x8080, new, burst=AxiBurstType.WRAP)
    assert dram[0x8000:0x8100].tobytes() == new[128:] + new[:128]
    assert (await master.read(0x80C0, 256, burst=AxiBurstType.WRAP)).data == new[64:] + new[:64]
    await master.write(0x9000, new, burst=AxiBurstType.FIXED)
    assert (await master.read(0x9000, 128, burst=AxiBurstType.FIXED)).data == new[192:] * 2


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(first=["aw", "w"])
async def a_master_may_finish_one_write_channel_before_it_begins_the_other(dut, first):
    tb = await Bench.start(dut, DramBench(CONFIG))
    axi, lines = tb.axi, [random.randbytes(64) for _ in range(3)]
    address = [{"awaddr": 0x140, "awlen": 2, "awsize": 6, "awburst": 1}]
    data = [{"wdata": line, "wstrb": 2**64 - 1, "wlast": line is lines[-1]} for line in lines]
    await tb.settle()
    assert (axi.arready, axi.awready, axi.wready) == (1, 1, 1), "a READY waits for its VALID"
    for channel in ["aw", "w"] if first == "aw" else ["w", "aw"]:
        for beat in address if channel == "aw" else data:
            axi.drive(**beat, **{f"{channel}valid": 1})
            await tb.until(lambda channel=channel: axi[f"{channel}ready"])
        axi[f"{channel}valid"] = 0
        await tb.tick(10)
    await tb.until(lambda: axi.bvalid)
    assert map_contents(inherited_descriptor())[0x140:0x200].tobytes() == b"".join(lines)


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
