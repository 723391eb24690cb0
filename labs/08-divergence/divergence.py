"""Lab 8: divergence. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.hw.core.simt.divergence import Choice
from warploom.hw.interfaces.pipeline import WARP_BITS, Group
from warploom.hw.parts.ports import flow


class Divergence(wiring.Component):
    """Picks the threads of a warp that run next. Each port has a valid and a payload."""

    def __init__(self) -> None:
        super().__init__(
            {
                # A warp has run a branch: pcs, ready, candidates, warp, yielded and at_barrier.
                "choice": In(flow(Choice)),
                # Who runs next: pc, threads, join_pc, joinable, diverged, restart_polls and warp.
                "group": Out(flow(Group)),
                # The number of a warp that has reached a barrier.
                "arrived": Out(flow(WARP_BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 30 lines.
        return m
