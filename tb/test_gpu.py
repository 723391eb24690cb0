"""The GPU between cocotbext-axi's host and memory, which both stall at random.

The assertions of ``hw/memory/axi_rules.py`` judge both ports in every cycle.
"""

import random

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge, resume

import warploom as wl
from warploom.arch.registers import QUEUE_BASE, Control, QueueRegister, Register, Status
from warploom.bench.workloads import attention, gemm, life, matadd
from warploom.hw.ip_core import IpCore
from warploom.tb.lib.axi import axi_lite_master, axi_ram
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import generator
from warploom.tb.lib.tally import IN_FULL, tally

CONFIG = wl.Config(
    **vars(wl.Config.load("tiny"))
    | {"cores": 2, "warps": 2, "blocks": 2, "lanes": 4, "dram_bytes": 2**25, "l2_bytes": 4096}
)
BASE = 0x8765_4340


class Memory:
    """The GPU's part of a system's memory. cocotbext-axi answers an exception with SLVERR."""

    def __init__(self):
        self.bytes = np.zeros(CONFIG.dram_bytes, np.uint8)
        self.good = {"read": -1, "write": -1}  # How many go well before one fails.

    def __len__(self):
        return 2**32

    def _part(self, access, span):
        self.good[access] -= 1
        if self.good[access] == -1 or span.start < BASE:
            raise OSError(f"the {access} fails")
        return memoryview(self.bytes)[span.start - BASE : span.stop - BASE]

    def __getitem__(self, span):
        return self._part("read", span)

    def __setitem__(self, span, data):
        self._part("write", span)[:] = data


class AxiPort:
    @classmethod
    async def start(cls, dut, stall):
        port = cls()
        port.tb, port.memory = await Bench.start(dut, IpCore(CONFIG), stall), Memory()
        port.dram, host = port.memory.bytes, axi_lite_master(dut, stall, "s_axil")
        axi_ram(dut, stall, "m_axi", mem=port.memory)
        port.read, port.write = resume(host.read_dword), resume(host.write_dword)
        await host.write_dword(Register.MEMORY_BASE, BASE)
        return port

    def idle(self, cycles):
        resume(self.tb.tick)(cycles)

    @resume
    async def wait_for_interrupt(self):
        while not self.tb.irq:
            await self.tb.dut.irq.rising_edge


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.2, 0.5, 0.9] if IN_FULL else [0.0, 0.5])
async def kernels_run_over_axi(dut, stall):
    port, rng = await AxiPort.start(dut, stall), generator()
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


def addition():
    return matadd(*generator().standard_normal((2, 5, 64), np.float32))


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize((("access", "nth"), [("read", 0), ("read", 2), ("read", 30), ("write", -1)]))
async def an_error_response_is_a_fault(dut, access, nth):
    """The reads are of the packet, of code and of data. The write is the last of all."""
    port, problem = await AxiPort.start(dut, 0.2), addition()
    port.memory.good[access] = nth if nth >= 0 else problem.inputs[0].nbytes // 64 - 1

    def run():
        with wl.Device(port, CONFIG) as gpu:
            with pytest.raises(wl.KernelFault, match="SLVERR or DECERR in kernel") as fault:
                problem.run(gpu)
            assert fault.value.kind == "bus_error"
            assert problem.run(gpu).passed

    await bridge(run)()


class ImpatientPort(AxiPort):
    """Resets the GPU while the chosen pin is high, and then starts the launch again."""

    pins = ("m_axi_arvalid", "m_axi_awvalid", "m_axi_bvalid", "m_axi_rvalid") * 2

    def wait_for_interrupt(self):
        setup = [Register.MEMORY_END, *(QUEUE_BASE + r for r in list(QueueRegister)[:2])]
        values = [self.read(register) for register in setup]
        for pin in self.pins:
            resume(self.tb.until)(lambda pin=pin: self.tb[pin] and random.random() < 0.5)
            self.write(Register.CONTROL, Control.RESET)
            while not self.read(Register.STATUS) & Status.READY:
                self.waited += 1
            for register, value in zip(setup, values, strict=True):
                self.write(register, value)
        super().wait_for_interrupt()


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_reset_in_mid_launch_drains_the_bus_first(dut):
    port = await ImpatientPort.start(dut, 0.7)
    port.waited = 0

    def run():
        with wl.Device(port, CONFIG) as gpu:
            return addition().run(gpu)

    assert (await bridge(run)()).passed
    assert port.waited, "no reset has met an open transaction"


def test_gpu():
    simulate(IpCore(CONFIG), __name__)
