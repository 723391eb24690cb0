"""The issue stage finds the warps that can run, has the scheduler pick one, and sends it off.

A warp can issue unless one of these holds. Each cycle is counted under the first that does.

    counter            cause
    stall_passes       the instruction before is still reading registers
    stall_unit         the queue of its unit is booked out, or the throttle has paused the core
    stall_memory       a load owes it a register; or, at exit or wait, its accesses are still queued
    stall_dependency   another unit owes it a register
    stall_fetch        its buffer is empty: a cache miss, or a branch on its way
    stall_engine       it waits for a tensor or copy command
    stall_drain        it waits at a barrier, or has exited
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.operations import Unit
from warploom.hw.core.frontend.fetch import Fetched
from warploom.hw.core.frontend.instruction_buffer import InstructionBuffer
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.hw.core.issue.warp_scheduler import WarpScheduler
from warploom.hw.interfaces.pipeline import Buffered, Release
from warploom.hw.parts.bits import first_set, one_hot
from warploom.hw.parts.clock_gate import gated
from warploom.hw.parts.records import flow
from warploom.hw.parts.wires import wire

#: What became of a cycle: exactly one bit is set.
Slot = data.StructLayout({counter.name: 1 for counter in ISSUE_SLOTS})


def warp_states(warps: int) -> data.StructLayout:
    """What the rest of the core knows about the warps, a bit for each."""
    names = ["resident", "live", "at_barrier", "at_wait", "in_memory_queue"]
    return data.StructLayout(dict.fromkeys(names, warps))


class Issue(wiring.Component):
    """Issues at most one instruction a cycle, each warp's in order.

    Latency: 1 cycle from ``fetched``, or from a release, to ``issued``.
    Backpressure: ``issued.valid`` is only high in cycles in which ``issued.ready`` is.
    """

    fetched: stream.Interface
    has_space: Signal
    started: stream.Interface
    states: data.View
    has_room: Signal  # A bit for each Unit.
    halt: Signal
    releases: list[stream.Interface]
    issued: stream.Interface
    slot: data.View
    blamed: Signal  # The warp that issues, or the first that the stall applies to.
    blamed_pc: Signal  # Of its next instruction, if it has one.

    def __init__(self, warps: int, buffer_depth: int, policy: str) -> None:
        self.warps, self.buffer_depth, self.policy = warps, buffer_depth, policy
        super().__init__(
            {
                "fetched": In(flow(Fetched)),
                "has_space": Out(warps),
                "started": In(flow(range(warps))),
                "states": In(warp_states(warps)),
                "has_room": In(len(Unit)),
                "halt": In(1),
                "releases": In(flow(Release)).array(2),
                "issued": Out(stream.Signature(Buffered)),
                "slot": Out(Slot),
                "blamed": Out(range(warps)),
                "blamed_pc": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        buffer = InstructionBuffer(self.warps, self.buffer_depth)
        scoreboard, scheduler = Scoreboard(self.warps), WarpScheduler(self.warps, self.policy)
        m.submodules.buffer = gated(buffer, buffer.active)
        m.submodules.scoreboard = gated(scoreboard, scoreboard.active)
        m.submodules.scheduler = gated(scheduler, scheduler.active)
        wiring.connect(m, wiring.flipped(self.fetched), buffer.put)
        wiring.connect(m, wiring.flipped(self.started), scheduler.started)
        for outer, inner in zip(self.releases, scoreboard.releases, strict=True):
            wiring.connect(m, wiring.flipped(outer), inner)
        m.d.comb += [mine.eq(its) for mine, its in zip(scoreboard.needs, buffer.needs, strict=True)]

        states = self.states
        unsettled = Cat(needs.settled for needs in buffer.needs) & states.in_memory_queue
        has_room = Cat(self.has_room.bit_select(needs.unit, 1) for needs in buffer.needs)
        unheld = states.live & ~states.at_barrier & ~states.at_wait
        waiting = unheld & buffer.occupied
        issues = scheduler.valid & self.issued.ready
        m.d.comb += [
            self.has_space.eq(Mux(self.halt, 0, buffer.has_space)),
            scheduler.eligible.eq(waiting & ~scoreboard.blocked & ~unsettled),
            scheduler.ready.eq(Mux(self.halt, 0, scheduler.eligible & has_room)),
            scheduler.take.eq(issues),
            buffer.warp.eq(scheduler.warp),
            buffer.take.eq(issues),
            scoreboard.issued.valid.eq(issues),
            scoreboard.issued.payload.eq(buffer.head.instruction),
            self.issued.valid.eq(issues),
            self.issued.payload.eq(buffer.head),
        ]

        latest = Signal(self.warps)
        chosen = one_hot(scheduler.warp, self.warps, issues)
        m.d.sync += latest.eq(Mux(issues, chosen, latest))
        applies = {  # To which warps.
            "issued": chosen,
            "stall_passes": Mux(self.issued.ready, 0, latest),
            "stall_unit": scheduler.eligible,
            "stall_memory": waiting & (scoreboard.blocked_by_memory | unsettled),
            "stall_dependency": waiting,
            "stall_fetch": unheld,
            "stall_engine": states.at_wait,
            "stall_drain": states.resident,
            "stall_no_warps": ~states.resident.any(),
        }
        self._account(m, [wire(m, c.name, applies[c.name]) for c in ISSUE_SLOTS])
        m.d.comb += [buffer.watched.eq(self.blamed), self.blamed_pc.eq(buffer.watched_pc)]
        return m

    def _account(self, m: Module, causes: list[Signal]) -> None:
        blamed = Signal(self.warps)
        m.d.comb += self.blamed.eq(first_set(blamed))
        for n, warps in reversed(list(enumerate(causes))):  # So that the first one wins.
            with m.If(warps.any()):
                m.d.comb += [self.slot.as_value().eq(1 << n), blamed.eq(warps)]
