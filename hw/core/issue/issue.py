"""The issue stage finds the warps that can run, has the scheduler pick one, and sends it off.

A warp has to pass each of these tests. ``observe/stalls.py`` counts which one the warps fail.

1. It is live, and waits neither at a barrier nor for a command.
2. Its buffer holds an instruction.
3. That instruction has no hazard: the scoreboard shows none of its registers as pending.
4. The queue of the instruction's unit has room: there is no structural hazard.
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.operations import Unit
from warploom.hw.core.frontend.instruction_buffer import InstructionBuffer
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.hw.core.issue.warp_scheduler import WarpScheduler
from warploom.hw.interfaces.observation import issue_masks
from warploom.hw.interfaces.pipeline import (
    Booking,
    Buffered,
    Fetched,
    Needs,
    Releases,
    ReleasesPort,
)
from warploom.hw.interfaces.warps import Start, warp_states
from warploom.hw.parts.bits import one_hot, select
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import flow
from warploom.hw.parts.wires import wire


class Issue(wiring.Component):
    """Issues at most one instruction a cycle, each warp's in order.

    Latency: 1 cycle from ``fetched``, or from a release, to ``issued``.
    Backpressure: ``issued.valid`` is only high in cycles in which ``issued.ready`` is.
    """

    fetched: stream.Interface  # A decoded instruction, for its warp's buffer.
    has_space: Signal  # The warps for which another may be fetched.
    started: stream.Interface  # A warp starts, and is now the youngest.
    states: data.View  # Which warps are live and held.
    has_room: Signal  # A bit for each Unit: it can take another instruction.
    in_memory_queue: Signal  # The warps with an instruction in the load/store unit's queue.
    pause: Signal  # The throttle lets nothing issue.
    halt: Signal  # After a fault, nothing is fetched or issued.
    releases: ReleasesPort  # Registers that have been written.
    issued: stream.Interface  # The instruction, to the operand collector.
    booked: stream.Interface  # The same one, to book its place in its unit's queue.
    masks: data.View  # For observers: which of the tests each warp passes.
    needs: list[data.View]  # For observers: what each warp's next instruction waits for.
    watched: Signal  # For observers: a warp.
    watched_pc: Signal  # The PC of its next instruction, if it has one.

    def __init__(self, warps: int, buffer_depth: int, policy: str) -> None:
        self.warps, self.buffer_depth, self.policy = warps, buffer_depth, policy
        super().__init__(
            {
                "fetched": In(flow(Fetched)),
                "has_space": Out(warps),
                "started": In(flow(Start)),
                "states": In(warp_states(warps)),
                "has_room": In(len(Unit)),
                "in_memory_queue": In(warps),
                "pause": In(1),
                "halt": In(1),
                "releases": In(Releases),
                "issued": Out(stream.Signature(Buffered)),
                "booked": Out(flow(Booking)),
                "masks": Out(issue_masks(warps)),
                "needs": Out(Needs).array(warps),
                "watched": In(range(warps)),
                "watched_pc": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, warps, states, masks = Module(), self.warps, self.states, self.masks
        m.submodules.buffer = buffer = sleeps_when_idle(InstructionBuffer(warps, self.buffer_depth))
        m.submodules.scoreboard = scoreboard = sleeps_when_idle(Scoreboard(warps))
        m.submodules.scheduler = scheduler = sleeps_when_idle(WarpScheduler(warps, self.policy))
        connect(m, flipped(self.fetched), buffer.put)
        connect(m, flipped(self.releases), scoreboard.releases)
        m.d.comb += [
            Cat(scoreboard.needs).eq(Cat(buffer.needs)),
            self.has_space.eq(Mux(self.halt, 0, buffer.has_space)),
            scheduler.started.valid.eq(self.started.valid),
            scheduler.started.payload.eq(self.started.payload.warp),
        ]

        # The four tests, for all warps at once. An exit or a wait has one more hazard: the warp's
        # earlier memory instructions must have left their queue.
        unheld = wire(m, "unheld", states.live & ~states.at_barrier & ~states.at_wait)
        buffered = wire(m, "buffered", unheld & buffer.occupied)
        unsettled = Cat(needs.settled for needs in buffer.needs) & self.in_memory_queue
        has_room = Cat(self.has_room.bit_select(needs.unit, 1) for needs in buffer.needs)
        m.d.comb += [
            scheduler.eligible.eq(buffered & ~scoreboard.blocked & ~unsettled),
            scheduler.ready.eq(Mux(self.halt | self.pause, 0, scheduler.eligible & has_room)),
        ]

        # The chosen warp's instruction leaves its buffer, and claims its registers.
        issues = scheduler.valid & self.issued.ready
        m.d.comb += [
            scheduler.take.eq(issues),
            buffer.warp.eq(scheduler.warp),
            buffer.take.eq(issues),
            self.issued.valid.eq(issues),
            self.issued.payload.eq(buffer.head),
            self.booked.valid.eq(issues),
            self.booked.payload.warp.eq(scheduler.warp),
            self.booked.payload.unit.eq(
                select(scheduler.warp, [each.unit for each in buffer.needs])
            ),
            scoreboard.issued.valid.eq(issues),
            scoreboard.issued.payload.eq(scheduler.warp),
        ]

        m.d.comb += [
            masks.unheld.eq(unheld),
            masks.buffered.eq(buffered),
            masks.eligible.eq(scheduler.eligible),
            masks.issuing.eq(one_hot(scheduler.warp, warps, issues)),
            masks.unsettled.eq(unsettled),
            Cat(self.needs).eq(Cat(buffer.needs)),
            buffer.watched.eq(self.watched),
            self.watched_pc.eq(buffer.watched_pc),
        ]
        return m
