"""The scoreboard remembers which registers are still being computed.

An instruction may issue once no register that it reads is pending (a read-after-write, or RAW,
hazard), and none that it writes (write after write, WAW). Write after read needs no check, since
operands are read in the order of issue. That is all it takes for a load not to block its warp: the
warp runs on until it first uses the result.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.isa import REGISTERS
from warploom.hw.interfaces.pipeline import Needs, Releases, ReleasesPort
from warploom.hw.parts.bits import one_hot, select
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow
from warploom.hw.parts.replacing import replaceable


class Scoreboard(wiring.Component):
    """A pending bit for each register of each warp.

    Latency: an instruction that issues, or a release, shows in the next cycle.
    """

    needs: list[data.View]  # What each warp's next instruction reads and writes.
    issued: stream.Interface  # This warp issues that instruction, whose results become pending.
    releases: ReleasesPort  # Registers that are pending no longer.
    blocked: Signal  # The warps whose next instruction uses a pending register.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "needs": In(Needs).array(warps),
                "issued": In(flow(range(warps))),
                "releases": In(Releases),
                "blocked": Out(warps),
                "active": Out(1),
            }
        )

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m, releases = Module(), [self.releases.fast, self.releases.slow]
        issuing = one_hot(self.issued.payload, self.warps, self.issued.valid)
        released = [
            (one_hot(r.payload.warp, self.warps, r.valid), one_hot(r.payload.register, REGISTERS))
            for r in releases
        ]
        changing = issuing | released[0][0] | released[1][0]

        blocked: list[Value] = []
        pendings = [Signal(REGISTERS, name=f"pending{warp}") for warp in range(self.warps)]
        for warp, (pending, needs) in enumerate(zip(pendings, self.needs, strict=True)):
            fast, slow = (Mux(warps[warp], register, 0) for warps, register in released)
            claimed = Mux(issuing[warp], needs.results, 0)
            with m.If(changing[warp]):
                m.d.sync += pending.eq(pending & ~(fast | slow) | claimed)
            blocked.append((pending & needs.registers).any())

        m.d.comb += self.blocked.eq(Cat(blocked))
        m.d.comb += self.active.eq(self.issued.valid | Cat(r.valid for r in releases).any())

        late = self.releases.slow
        owed = select(late.payload.warp, pendings).bit_select(late.payload.register, 1)
        m.d.sync += Assert(
            implies(late.valid & late.payload.register.any(), owed), "a register is released twice"
        )
        return m
