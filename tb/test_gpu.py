"""The top level between cocotbext-axi's host and memory, which both stall at random."""

import cocotb
import numpy as np
from cocotb.task import bridge, resume

import warploom as wl
from warploom.bench.workloads import attention, gemm, life, matadd
from warploom.hw.gpu import Gpu
from warploom.tb.lib.axi import axi_lite_master, axi_ram
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import generator
from warploom.tb.lib.tally import IN_FULL, tally

CONFIG = wl.Config(
    **vars(wl.Config.load("tiny"))
    | {"cores": 2, "warps": 2, "blocks": 2, "lanes": 4, "dram_bytes": 2**25, "l2_bytes": 4096}
)


class AxiPort:
    def __init__(self, tb):
        self.tb, self.dram = tb, np.zeros(CONFIG.dram_bytes, np.uint8)
        host = axi_lite_master(tb.dut, tb.stall)
        axi_ram(tb.dut, tb.stall, mem=memoryview(self.dram))
        self.read, self.write = resume(host.read_dword), resume(host.write_dword)

    def idle(self, cycles):
        resume(self.tb.tick)(cycles)

    @resume
    async def wait_for_interrupt(self):
        while not self.tb.irq:
            await self.tb.dut.irq.rising_edge


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.2, 0.5, 0.9] if IN_FULL else [0.0, 0.5])
async def kernels_run_over_axi(dut, stall):
    tb = await Bench.start(dut, Gpu(CONFIG), stall)
    tb.dram_ready = 1
    port, rng = AxiPort(tb), generator()
    workloads = [
        matadd(*rng.standard_normal((2, 7, 100), np.float32)),
        gemm(*rng.integers(-128, 128, (2, 9, 9), np.int8)),
    ]
    if IN_FULL:
        workloads.append(attention(*rng.standard_normal((3, 9, 8)).astype(np.float16), causal=True))
        workloads.append(life(rng.integers(0, 2, (9, 40), np.uint8), 2))

    def run():
        with wl.Device(port, CONFIG) as gpu:
            return [workload.run(gpu) for workload in workloads]

    for outcome in await bridge(run)():
        assert outcome.passed, outcome.name
        tally("workloads over AXI", 1)
        tally("cycles over AXI", outcome.cycles)


def test_gpu():
    simulate(Gpu(CONFIG), __name__)
