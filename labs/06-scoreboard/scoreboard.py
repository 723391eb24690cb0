"""Lab 6: the scoreboard. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.isa import REGISTERS
from warploom.hw.interfaces.pipeline import Needs, Releases
from warploom.hw.parts.ports import flow


class Scoreboard(wiring.Component):
    """Remembers which registers of each of ``warps`` warps are still being computed."""

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                # needs[w].registers has a bit for each register that warp w's next instruction
                # reads or writes, and needs[w].results for each that it writes.
                "needs": In(Needs).array(warps),
                # With issued.valid, the warp issued.payload issues that instruction.
                "issued": In(flow(range(warps))),
                # releases.fast and releases.slow each have valid, payload.warp and
                # payload.register: that register has been written.
                "releases": In(Releases),
                # Bit w is 1 if warp w has to wait.
                "blocked": Out(warps),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 15 lines.
        return m
