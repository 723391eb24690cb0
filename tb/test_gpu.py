"""The top level between cocotbext-axi's host and memory, which both stall at random."""

import random
from itertools import count

import cocotb
import numpy as np
from cocotb.task import bridge, resume
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam

import warploom as wl
from warploom.bench.workloads import attention, gemm, life, matadd
from warploom.hw.gpu import Gpu
from warploom.tb.harness import reset, simulate, tick
from warploom.tb.lib.tally import IN_FULL, tally

CONFIG = wl.Config(
    **vars(wl.Config.load("tiny"))
    | {"cores": 2, "warps": 2, "blocks": 2, "lanes": 4, "dram_bytes": 2**25, "l2_bytes": 4096}
)


class Memory(AxiRam):
    def __init__(self, dut, contents):
        super().__init__(AxiBus.from_prefix(dut, "axi_"), dut.clk, mem=memoryview(contents))


class AxiPort:
    def __init__(self, dut, stall):
        self.dut, self.dram = dut, np.zeros(CONFIG.dram_bytes, np.uint8)
        host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "host_"), dut.clk)
        self.read, self.write = resume(host.read_dword), resume(host.write_dword)
        for side in (host, Memory(dut, self.dram)):
            writes, reads = side.write_if, side.read_if
            channels = [writes.aw_channel, writes.w_channel, writes.b_channel]
            for channel in [*channels, reads.ar_channel, reads.r_channel]:
                channel.set_pause_generator(random.random() < stall for _ in count())

    def idle(self, cycles):
        resume(tick)(self.dut, cycles)

    @resume
    async def wait_for_interrupt(self):
        while not self.dut.irq.value:
            await self.dut.irq.rising_edge


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.2, 0.5, 0.9] if IN_FULL else [0.0, 0.5])
async def kernels_run_over_axi(dut, stall):
    dut.dram_ready.value = 1
    await reset(dut)
    port, rng = AxiPort(dut, stall), np.random.default_rng(random.getrandbits(32))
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
