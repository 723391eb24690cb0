"""The GPU as a part of someone else's chip, with the port names that tools recognise as AXI.

s_axil_* --> GPU --> read buffer --> m_axi_*
"""

from collections.abc import Mapping

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect

from warploom.arch.config import Config
from warploom.hw.dispatch.axi_lite import AxiLite
from warploom.hw.gpu import Gpu
from warploom.hw.memory.axi import Axi4
from warploom.hw.memory.channels import each_channel
from warploom.hw.memory.memory_system import outstanding_lines
from warploom.hw.memory.read_buffer import ReadBuffer
from warploom.hw.parts.ports import Port


def master_names(count: int) -> list[str]:
    """What the names of the pins of each AXI4 master begin with."""
    return ["m_axi"] if count == 1 else [f"m{n}_axi" for n in range(count)]


def _pins(prefix: str, members: Mapping[str, wiring.Member]) -> dict[str, wiring.Member]:
    return {f"{prefix}_{name}": member for name, member in members.items()}


class IpCore(wiring.Component):
    """The GPU with an AXI4-Lite slave for its registers, and an AXI4 master for its memory.

    No output depends combinationally on an input. The master sends bursts of one beat of 64 bytes,
    all with ID 0, and always takes their answers at once. The slave serves any AxPROT.
    """

    irq: Signal  # All launches have finished, or one has faulted.

    def __init__(self, config: Config) -> None:
        self.config, self._gpu = config, Gpu(config)
        masters = each_channel(self._gpu.axi)
        self._masters = dict(zip(master_names(len(masters)), masters, strict=True))
        pins = _pins("s_axil", AxiLite.members.flip()) | {
            "s_axil_awprot": In(3),
            "s_axil_arprot": In(3),
        }
        for prefix in self._masters:
            pins |= _pins(prefix, Axi4.members)
        super().__init__(pins | {"irq": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.gpu = gpu = self._gpu
        self._bring_out(m, "s_axil", gpu.host)
        for prefix, master in self._masters.items():
            m.submodules[f"{prefix}_buffer"] = buffer = ReadBuffer(outstanding_lines(self.config))
            connect(m, master, buffer.inner)
            self._bring_out(m, prefix, buffer.outer)
        m.d.comb += [self.irq.eq(gpu.irq), gpu.dram_ready.eq(1)]
        return m

    def _bring_out(self, m: Module, prefix: str, port: Port) -> None:
        for name, member in port.signature.members.items():
            pin, inner = getattr(self, f"{prefix}_{name}"), getattr(port, name)
            m.d.comb += inner.eq(pin) if member.flow == In else pin.eq(inner)
