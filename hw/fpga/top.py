"""The whole GPU in an FPGA. Only a clock and two wires lead out.

rx --> receiver ----> serial host --AXI4-Lite--> GPU --AXI4--> block memory
tx <-- transmitter <---'     '-----------------------------------^
"""

from fractions import Fraction
from typing import Protocol

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect

from warploom.arch.config import Config
from warploom.arch.serial_line import BAUD, FPGA_CLOCK_HZ, SILENCE_CYCLES
from warploom.hw.dispatch.axi_lite import AxiLitePort
from warploom.hw.fpga.block_memory import BlockMemory
from warploom.hw.fpga.serial_host import SerialHost
from warploom.hw.fpga.uart import Receiver, Transmitter
from warploom.hw.memory.axi import Axi4Port
from warploom.hw.memory.channels import each_channel


class GpuPorts(Protocol):
    """What a board needs of the ``Gpu`` that it is given."""

    config: Config  # It says how much memory to provide.
    host: AxiLitePort  # The host registers.
    axi: Axi4Port | list[Axi4Port]  # Global memory, which has one channel here.
    dram_ready: Signal  # That memory takes requests.

    def elaborate(self, platform: object) -> Module: ...


class FpgaTop(wiring.Component):
    """Needs no reset: an FPGA's registers start at their initial values."""

    rx: Signal  # The serial line from the host.
    tx: Signal  # The serial line to the host.

    def __init__(self, gpu: GpuPorts) -> None:
        self.gpu = gpu
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m, gpu, config = Module(), self.gpu, self.gpu.config
        bit = Fraction(FPGA_CLOCK_HZ, BAUD)
        memory = BlockMemory(config.dram_bytes, watched=config.total_stack_bytes)
        m.submodules.receiver = receiver = Receiver(bit)
        m.submodules.transmitter = transmitter = Transmitter(bit)
        m.submodules.host = host = SerialHost(config.dram_bytes, SILENCE_CYCLES)
        m.submodules.gpu = gpu
        m.submodules.memory = memory
        connect(m, receiver.bytes, host.received)
        connect(m, host.sent, transmitter.bytes)
        connect(m, host.registers, gpu.host)
        connect(m, host.memory, memory.host)
        connect(m, *each_channel(gpu.axi), memory.axi)
        m.d.comb += [
            receiver.line.eq(self.rx),
            self.tx.eq(transmitter.line),
            gpu.dram_ready.eq(1),
        ]
        return m
