"""Watching a signal inside the GPU while a kernel runs, under the name that it has in ``hw/``."""

import cocotb
import numpy as np

import warploom as wl
from warploom.tb.lib.gpu_bench import GpuBench
from warploom.tb.lib.gpu_run import simulate_gpu


@cocotb.test()
async def the_scheduler_picks_only_ready_warps(dut):
    tb = await GpuBench.start(dut)
    scheduler, picks = dut.core0.issue.scheduler, []

    async def watch():
        while True:
            await dut.clk.rising_edge
            if scheduler.take.value:
                picks.append((int(scheduler.warp.value), int(scheduler.ready.value)))

    cocotb.start_soon(watch())
    x = tb.random((1024,), np.float32)
    await tb.run(wl.ops.add, x, x)

    assert len(picks) == tb.counters["issued"]
    assert all(ready >> warp & 1 for warp, ready in picks)
    assert any(ready.bit_count() > 1 for _, ready in picks), "it never had a choice"
    assert not hasattr(dut.core0, "stalls"), "only the blocks that were asked for are visible"


def test_looking_inside():
    simulate_gpu(__name__, "tiny", inside=["core0.issue"])
