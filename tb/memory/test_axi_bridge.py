"""AxiBridge in front of cocotbext-axi's RAM. Its assertions judge the outer port."""

import random

import cocotb

from warploom.hw.memory.axi_bridge import AxiBridge
from warploom.tb.lib.axi import axi_ram
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = AxiBridge(64)
INNER = [f"inner.{channel}" for channel in ("aw", "w", "ar", "r")]


async def keep_asking(tb):
    """As the GPU does: address and data of a write are offered together."""
    inner = tb.inner
    inner.drive(arsize=6, awsize=6, arburst=1, awburst=1, wlast=1, wstrb=1, bready=1)
    while True:
        await tb.tick()
        if not inner.arvalid or inner.arready:
            inner.drive(arvalid=random.random() < 0.5, araddr=64 * random.randrange(8))
        waits = [inner.awvalid and not inner.awready, inner.wvalid and not inner.wready]
        inner.drive(awvalid=waits[0], wvalid=waits[1], rready=random.random() < 0.5)
        if not any(waits) and random.random() < 0.5:
            inner.drive(awvalid=1, wvalid=1, awaddr=64 * random.randrange(8), wdata=0xAB)


async def both_sides_agree(tb):
    """A request moves on both ports or on neither, and an isolated GPU gets no data."""
    while True:
        await tb.tick()
        for channel in ("aw", "w", "ar"):
            inner, outer = (
                port[f"{channel}valid"] & port[f"{channel}ready"] for port in (tb.inner, tb.outer)
            )
            assert inner == outer, f"only one side has a transfer on {channel}"
        assert not (tb.isolate and tb.inner.rvalid)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def isolation_at_any_moment_leaves_nothing_open(dut):
    tb = await Bench.start(dut, BLOCK, may_withdraw=INNER)
    ram, outer = axi_ram(dut, 0.6, "outer_", size=2048), tb.outer
    await tb.set_base.send(1024)
    await tb.tick()
    cocotb.start_soon(both_sides_agree(tb))
    for _ in range(60):
        asking = cocotb.start_soon(keep_asking(tb))
        await tb.tick(random.randrange(2, 20))
        tb.set_base.offer(random.choice([1024, 1536 + 5]))
        await tb.tick()
        tb.isolate = 1
        await tb.until(lambda: tb.drained)
        for _ in range(20):
            await tb.tick()
            assert not any(outer[f"{channel}valid"] for channel in ("aw", "w", "b", "ar", "r"))
        asking.cancel()
        tb.inner.drive(arvalid=0, awvalid=0, wvalid=0)
        tb.isolate = 0
    assert ram.read(1024, 1024) == (b"\xab" + bytes(63)) * 16
    assert ram.read(0, 1024) == bytes(1024)


def test_axi_bridge():
    simulate(BLOCK, __name__)
