"""Stall attribution: why nothing issued in a cycle, and which warp is to blame.

Each cycle is counted under the first of these that applies to some warp.

    counter            cause
    issued             it issues
    stall_passes       its instruction of the cycle before is still reading registers
    stall_unit         the queue of its unit is booked out, or the throttle has paused the core
    stall_memory       a load owes it a register; or, at exit or wait, its accesses are still queued
    stall_dependency   another unit owes it a register
    stall_fetch        its buffer is empty: a cache miss, or a branch on its way
    stall_engine       it waits for a tensor or copy command
    stall_drain        it waits at a barrier, or has exited
    stall_no_warps     there is no warp
"""

from enum import Enum
from typing import cast

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.counters import ISSUE_SLOTS
from warploom.hw.interfaces.observation import issue_masks
from warploom.hw.interfaces.warps import warp_states
from warploom.hw.parts.bits import first_set, one_hot
from warploom.hw.parts.wires import wire

#: What became of a cycle: exactly one bit is set.
Slot = data.StructLayout({counter.name: 1 for counter in ISSUE_SLOTS})

#: The same as a number, which a waveform shows by name.
Cause = cast(type[Enum], Enum("Cause", [counter.name for counter in ISSUE_SLOTS], start=0))


class Stalls(wiring.Component):
    """Watches the issue stage. The outputs are combinational."""

    states: data.View  # Which warps are resident and held.
    masks: data.View  # How far each warp has come toward issuing.
    awaits_load: Signal  # The warps whose next instruction needs the result of a load.
    reading: Signal  # The operand collector is still busy with the instruction before.
    cause: Signal  # What became of this cycle.
    slot: data.View  # The same, one-hot.
    blamed: Signal  # The warp that issues, or the first that the stall applies to.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "states": In(warp_states(warps)),
                "masks": In(issue_masks(warps)),
                "awaits_load": In(warps),
                "reading": In(1),
                "cause": Out(Cause),
                "slot": Out(Slot),
                "blamed": Out(range(warps)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, states, masks = Module(), self.states, self.masks
        latest = Signal(self.warps)
        m.d.sync += latest.eq(Mux(masks.issuing.any(), masks.issuing, latest))
        applies = {  # To which warps.
            "issued": masks.issuing,
            "stall_passes": Mux(self.reading, latest, 0),
            "stall_unit": masks.eligible,
            "stall_memory": masks.buffered & (self.awaits_load | masks.unsettled),
            "stall_dependency": masks.buffered,
            "stall_fetch": masks.unheld,
            "stall_engine": states.at_wait,
            "stall_drain": states.resident,
            "stall_no_warps": ~states.resident.any(),
        }
        culprits = Signal(self.warps)
        for cause in reversed(Cause):  # The last assignment wins, and so the first cause.
            warps = wire(m, cause.name, applies[cause.name])
            with m.If(warps.any()):
                m.d.comb += [self.cause.eq(cause), culprits.eq(warps)]
        m.d.comb += self.slot.eq(one_hot(self.cause, len(Cause)))
        m.d.comb += self.blamed.eq(first_set(culprits))
        return m
