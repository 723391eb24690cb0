"""The scoreboard remembers which registers are still being computed.

An instruction may issue once no register that it reads or writes is pending. That is all it takes
for a load not to block its warp: the warp runs on until it first uses the result.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.isa import REGISTERS
from warploom.arch.operations import Unit
from warploom.hw.core.frontend.decoder import registers_from
from warploom.hw.interfaces.pipeline import Instruction, Needs, Release
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.records import flow


class Scoreboard(wiring.Component):
    """A pending bit for each register of each warp. The outputs have a bit for each warp.

    Latency: an instruction that issues, or a release, shows in the next cycle.
    """

    needs: list[data.View]
    issued: stream.Interface
    releases: list[stream.Interface]
    blocked: Signal  # The warp's next instruction uses a pending register...
    blocked_by_memory: Signal  # ...that the load/store unit owes.
    active: Signal

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "needs": In(Needs).array(warps),
                "issued": In(flow(Instruction)),
                "releases": In(flow(Release)).array(2),
                "blocked": Out(warps),
                "blocked_by_memory": Out(warps),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        issued = self.issued.payload
        claimed, claimed_by_memory = Signal(REGISTERS), Signal(REGISTERS)
        m.d.comb += claimed[1:].eq(registers_from(issued.register, issued.results)[1:])  # Not x0.
        m.d.comb += claimed_by_memory.eq(Mux(issued.unit == Unit.MEMORY, claimed, 0))
        issuing = one_hot(issued.warp, self.warps, self.issued.valid)
        releases = [
            (one_hot(r.payload.warp, self.warps, r.valid), one_hot(r.payload.register, REGISTERS))
            for r in self.releases
        ]

        blocked: list[Value] = []
        by_memory: list[Value] = []
        for warp, needs in enumerate(self.needs):
            pending = Signal(REGISTERS, name=f"pending{warp}")
            loading = Signal(REGISTERS, name=f"loading{warp}")
            fast, slow = (Mux(warps[warp], register, 0) for warps, register in releases)
            m.d.sync += pending.eq(pending & ~(fast | slow) | Mux(issuing[warp], claimed, 0))
            m.d.sync += loading.eq(loading & ~slow | Mux(issuing[warp], claimed_by_memory, 0))
            blocked.append((pending & needs.registers).any())
            by_memory.append((loading & needs.registers).any())

        m.d.comb += [
            self.blocked.eq(Cat(blocked)),
            self.blocked_by_memory.eq(Cat(by_memory)),
            self.active.eq(self.issued.valid | Cat(r.valid for r in self.releases).any()),
        ]
        return m
