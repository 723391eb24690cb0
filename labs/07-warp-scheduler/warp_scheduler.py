"""Lab 7: a warp scheduler. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.ports import flow
from warploom.hw.parts.round_robin import RoundRobin


class WarpScheduler(wiring.Component):
    """Picks, in each cycle, which of ``warps`` warps issues an instruction."""

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "eligible": In(warps),  # The warps whose next instruction has its operands.
                "ready": In(warps),  # Those of them whose execution unit also has room.
                "started": In(flow(range(warps))),  # With started.valid, warp payload is new.
                "take": In(1),  # The warp that you pick issues in this cycle.
                "valid": Out(1),  # Some warp is ready.
                "warp": Out(range(warps)),  # The number of the one that you pick.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 25 lines.
        return m
