"""Where each thread stands: its PC, and whether it can run.

    ready --exit--> gone        ready --bar--> at the barrier --all live threads there--> ready
    ready --yield--> yielded    ready --shuffle--> waiting --last member arrives--> released

A control instruction changes this for the threads that ran it. Then ``divergence.py`` picks the
next group from those that are ready.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import ControlOp as Op
from warploom.hw.core.simt.divergence import Choice
from warploom.hw.core.simt.shuffle import Words
from warploom.hw.interfaces.observation import Probe, ProbePort
from warploom.hw.interfaces.pipeline import Instruction, next_pc
from warploom.hw.parts.invariants import implies, subset
from warploom.hw.parts.ports import flow

RENDEZVOUS = [Op.SHUFFLE_INDEX, Op.SHUFFLE_UP, Op.SHUFFLE_DOWN, Op.SHUFFLE_XOR, Op.BALLOT]
CHANGE_STATE = [Op.YIELD, Op.EXIT, Op.BARRIER, Op.REGROUP, *RENDEZVOUS]

#: A mask of a warp's threads for each state in the picture above.
Marks = data.StructLayout(
    dict.fromkeys(["live", "at_barrier", "waiting", "released", "yielded"], WARP_SIZE)
)


class ThreadStates(wiring.Component):
    """Applies ``instruction`` in a cycle with ``commit`` high. All outputs are combinational."""

    instruction: data.View  # A control instruction, with the group that ran it.
    commit: Signal  # Its effect is stored.
    starts: Signal  # The warp is new, and forgets its past.
    jumping: Signal  # The threads that take the branch or jump.
    targets: data.View  # Where each would jump to.
    members: Signal  # The threads that a rendezvous waits for.
    agreeing: Signal  # The threads that have named the same members.
    moving: Signal  # The threads that have completed the instruction.
    live: Signal  # The threads that have not exited, after this instruction.
    deadlock: Signal  # Threads wait at a rendezvous, and none can run.
    choice: stream.Interface  # What the next group is picked from.
    probe: ProbePort  # For a debugger.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        masks = {name: In(WARP_SIZE) for name in ["jumping", "members", "agreeing"]}
        inputs = {"instruction": In(Instruction), "commit": In(1), "starts": In(1), **masks}
        outputs = {"moving": Out(WARP_SIZE), "live": Out(WARP_SIZE), "deadlock": Out(1)}
        others = {"targets": In(Words), "choice": Out(flow(Choice)), "probe": In(Probe)}
        super().__init__(inputs | outputs | others)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        instruction, choice = self.instruction, self.choice.payload
        old_marks, new_marks, probed_marks = self._table(m, "marks", Marks)
        marks = self._execute(m, old_marks)
        self._rank(m, marks, new_marks)
        m.d.comb += [
            choice.warp.eq(instruction.warp),
            choice.yielded.eq(instruction.op == Op.YIELD),
            self.choice.valid.eq(self.commit & choice.ready.any()),
            self.live.eq(marks.live),
            self.probe.live.eq(probed_marks.live),
        ]
        self._step(m)
        m.d.sync += [
            Assert(
                implies(self.commit, subset(instruction.threads, old_marks.live) | self.starts),
                "a thread runs after its exit",
            ),
            Assert(
                implies(self.commit, (marks.waiting & marks.at_barrier) == 0),
                "a thread waits twice",
            ),
        ]
        return m

    def _step(self, m: Module) -> None:
        instruction, pcs = self.instruction, []
        old_pcs, new_pcs, probed_pcs = self._table(m, "pcs", Words)
        for n in range(WARP_SIZE):
            straight = Mux(self.moving[n], next_pc(instruction), instruction.pc)
            own = Mux(self.jumping[n], self.targets[n], straight)
            pcs.append(Mux(instruction.threads[n], own, old_pcs[n]))
        m.d.comb += [new_pcs.eq(Cat(pcs)), self.choice.payload.pcs.eq(new_pcs)]
        m.d.comb += self.probe.pc.eq(probed_pcs[self.probe.lane])

    def _table(self, m: Module, name: str, row: data.Layout) -> list[data.View]:
        """A row for each warp. Returns this warp's, what replaces it, and the probed warp's."""
        m.submodules[name] = table = memory.Memory(shape=row, depth=self.warps, init=[])
        read, probed = table.read_port(domain="comb"), table.read_port(domain="comb")
        write = table.write_port()
        m.d.comb += [read.addr.eq(self.instruction.warp), probed.addr.eq(self.probe.warp)]
        m.d.comb += [write.addr.eq(self.instruction.warp), write.en.eq(self.commit)]
        return [read.data, write.data, probed.data]

    def _execute(self, m: Module, old: data.View) -> data.View:
        """The marks after the instruction. Also says which threads are ``moving`` past it."""
        group, op, new = self.instruction.threads, self.instruction.op, Signal(Marks)
        m.d.comb += new.eq(old)
        with m.If(self.starts):
            m.d.comb += new.eq(Cat(group))  # Live, and nothing else.
        with m.Elif(op == Op.YIELD):
            m.d.comb += new.yielded.eq(old.yielded | group)
        with m.Elif(op == Op.EXIT):  # Whoever waits for these threads has to look again.
            m.d.comb += [new.live.eq(old.live & ~group), new.waiting.eq(0)]
        with m.Elif(op == Op.BARRIER):
            m.d.comb += [new.at_barrier.eq(old.at_barrier | group), self.moving.eq(group)]
        with m.Elif(op.matches(*RENDEZVOUS)):
            arrivals, partners = group & self.agreeing, old.waiting & self.agreeing
            with m.If(old.released.any()):  # They waited, and now collect their results.
                m.d.comb += [new.released.eq(old.released & ~group), self.moving.eq(group)]
            with m.Elif((self.members & old.live & ~arrivals & ~partners).any()):  # One is missing.
                m.d.comb += new.waiting.eq(old.waiting | arrivals)
            with m.Else():  # The last members have arrived.
                m.d.comb += [new.waiting.eq(old.waiting & ~partners), new.released.eq(partners)]
                m.d.comb += self.moving.eq(arrivals)
        with m.Elif(op != Op.REGROUP):
            m.d.comb += self.moving.eq(group)
        return new

    def _rank(self, m: Module, marks: data.View, stored: data.View) -> None:
        """Finds the candidates: released threads first, and those that have yielded last."""
        choice = self.choice.payload
        free: Value = marks.live & ~marks.at_barrier & ~marks.waiting
        eager = choice.ready & ~marks.yielded
        m.d.comb += [stored.eq(marks), choice.ready.eq(free)]
        with m.If(~free.any() & marks.waiting.any()):
            m.d.comb += self.deadlock.eq(1)
        with m.Elif(~free.any()):
            # The whole warp is at the barrier. From here on the warp is held, not its threads.
            m.d.comb += [stored.at_barrier.eq(0), choice.at_barrier.eq(1)]
            m.d.comb += choice.ready.eq(marks.live)

        candidates = Mux(marks.released.any(), marks.released, eager)
        m.d.comb += choice.candidates.eq(Mux(eager.any(), candidates, choice.ready))
        with m.If(~eager.any()):
            m.d.comb += stored.yielded.eq(0)
