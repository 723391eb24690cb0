"""Tells a wait for memory from a wait for arithmetic, which to the scoreboard are all the same."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.isa import REGISTERS
from warploom.arch.operations import Unit
from warploom.hw.interfaces.pipeline import Booking, Needs, Release
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.ports import flow


class PendingLoads(wiring.Component):
    """A second scoreboard, of only the registers that the load/store unit owes.

    Latency: an instruction that issues, or a release, shows in the next cycle.
    """

    needs: list[data.View]  # What each warp's next instruction waits for.
    issued: stream.Interface  # Every instruction that issues.
    release: stream.Interface  # A register is complete, by the slow write port.
    awaited: Signal  # The warps whose next instruction uses a register that a load owes.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "needs": In(Needs).array(warps),
                "issued": In(flow(Booking)),
                "release": In(flow(Release)),
                "awaited": Out(warps),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, issued, release = Module(), self.issued.payload, self.release.payload
        accesses = self.issued.valid & (issued.unit == Unit.MEMORY)
        issuing = one_hot(issued.warp, self.warps, accesses)
        releasing = one_hot(release.warp, self.warps, self.release.valid)
        released = one_hot(release.register, REGISTERS)

        awaited: list[Value] = []
        for warp, needs in enumerate(self.needs):
            loading = Signal(REGISTERS, name=f"loading{warp}")
            kept = loading & ~Mux(releasing[warp], released, 0)
            claimed = Mux(issuing[warp], needs.results, 0)
            with m.If(issuing[warp] | releasing[warp]):
                m.d.sync += loading.eq(kept | claimed)
            awaited.append((loading & needs.registers).any())
        m.d.comb += [self.awaited.eq(Cat(awaited)), self.active.eq(accesses | self.release.valid)]
        return m
