"""The control unit of a core with one lane. It does the same, but a thread at a time.

``ControlUnit`` has 32 comparators, adders and multiplexers of 32 bits side by side, which is a
third of a large FPGA. Here each thread's PC and deposit lie in a RAM, and one of each goes round.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, memory

from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import ControlOp as Op
from warploom.hw.core.simt.control_unit import ControlUnit, jumping_threads, target_of
from warploom.hw.core.simt.shuffle import source_lane
from warploom.hw.core.simt.thread_states import RENDEZVOUS, ThreadStates
from warploom.hw.interfaces.pipeline import next_pc
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.choices import MissingHardware
from warploom.hw.parts.passes import Passes

Deposit = data.StructLayout({"value": 32, "members": WARP_SIZE})


class Stage(enum.Enum, shape=3):
    """What is being done for the one instruction in the unit."""

    TAKE = 0  # Its beats.
    MATCH = 1  # A round: who has the same members at a rendezvous, and who votes for it.
    COMMIT = 2
    SCAN = 3  # A round: step each PC, and find the lowest two.
    LOOK_UP = 4  # Then WRITE, for each thread that gets a result.
    WRITE = 5
    RESUME = 6


class _StatesWithoutPcs(ThreadStates):
    def _step(self, m: Module) -> None:
        """The PCs are in a RAM of the control unit, which steps them as it scans."""


class SerialControl(ControlUnit):
    """Latency: 36 cycles from the last beat to ``group``; more with a rendezvous or a result."""

    def __init__(self, warps: int, lanes: int = 1) -> None:
        if lanes != 1:
            raise MissingHardware(f"SerialControl has one lane, and no hardware for {lanes}")
        super().__init__(warps, lanes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.states = self._states = states = _StatesWithoutPcs(self.warps)
        rows = self.warps * WARP_SIZE
        m.submodules.pcs = pcs = memory.Memory(shape=32, depth=rows, init=[])
        m.submodules.deposits = deposits = memory.Memory(shape=Deposit, depth=rows, init=[])
        m.submodules.selectors = selectors = memory.Memory(shape=13, depth=WARP_SIZE, init=[])
        self._new_pc, self._deposit = pcs.write_port(), deposits.read_port()
        self._stage = stage = Signal(Stage)

        # In a round the RAMs are asked for one thread, and answer for the one before.
        asking, self._thread, self._answered = Signal(range(WARP_SIZE)), Signal(5), Signal()
        round_ends = self._answered & self._thread.all()
        in_round = ((stage == Stage.MATCH) | (stage == Stage.SCAN)) & ~round_ends
        m.d.sync += [asking.eq(Mux(in_round, asking + 1, 0)), self._thread.eq(asking)]
        m.d.sync += self._answered.eq(in_round)

        instruction, old_pc, probed = states.instruction, pcs.read_port(), pcs.read_port()
        m.d.comb += [
            port.addr.eq(Cat(asking, instruction.warp)) for port in (old_pc, self._deposit)
        ]
        m.d.comb += [
            *[states.probe.warp.eq(self.probe.warp), self.probe.live.eq(states.probe.live)],
            *[probed.addr.eq(Cat(self.probe.lane, self.probe.warp)), self.probe.pc.eq(probed.data)],
            self.active.eq(1),  # The probe needs the clock.
        ]

        votes, moving = Signal(WARP_SIZE), Signal(WARP_SIZE)
        with m.Switch(stage):
            with m.Case(Stage.TAKE):
                self._take(m, deposits.write_port(), selectors.write_port())
            with m.Case(Stage.MATCH), m.If(self._answered):
                found, agreeing = self._deposit.data, states.agreeing
                m.d.sync += agreeing.eq(Cat(agreeing[1:], found.members == states.members))
                m.d.sync += votes.eq(Cat(votes[1:], found.value.any()))
                m.d.sync += stage.eq(Mux(round_ends, Stage.COMMIT, Stage.MATCH))
            with m.Case(Stage.COMMIT):
                m.d.comb += states.commit.eq(1)
                m.d.sync += [moving.eq(states.moving), stage.eq(Stage.SCAN)]
            with m.Case(Stage.SCAN), m.If(round_ends):
                m.d.sync += stage.eq(Mux(instruction.register, Stage.LOOK_UP, Stage.RESUME))
            with m.Case(Stage.RESUME):
                m.d.sync += stage.eq(Stage.TAKE)
        self._report(m, states.commit, instruction, states)
        self._scan(m, old_pc.data, moving)
        self._write_results(m, selectors.read_port(domain="comb"), moving, votes)
        return m

    def _take(self, m: Module, deposit: memory.WritePort, selector: memory.WritePort) -> None:
        states, beat, start = self._states, self.beats.payload, self.start.payload
        given, (a, b, c) = beat.instruction, (beat.values[n][0] for n in range(3))
        held, begun, row = states.instruction, Signal(), Cat(beat.beat, given.warp)
        starts, meets = self.start.valid & ~begun, given.op.matches(*RENDEZVOUS)
        jumps = jumping_threads(m, given.op, [a], [b], Value.cast(1))
        m.d.comb += [self.start.ready.eq(~begun), self.beats.ready.eq(~starts)]
        with m.If(starts):
            m.d.sync += [held[name].eq(start[name]) for name in ["pc", "threads", "warp"]]
            m.d.sync += [held.op.eq(Op.REGROUP), held.register.eq(0), states.jumping.eq(0)]
            m.d.sync += [states.starts.eq(1), self._stage.eq(Stage.COMMIT)]
        with m.Elif(self.beats.valid):
            m.d.comb += [self._new_pc.en.eq(jumps), self._new_pc.addr.eq(row)]
            m.d.comb += self._new_pc.data.eq(target_of(given, a))
            m.d.comb += [deposit.en.eq(meets), deposit.addr.eq(row), deposit.data.eq(Cat(a, c))]
            m.d.comb += [selector.en.eq(1), selector.addr.eq(beat.beat), selector.data.eq(b)]
            earlier = Mux(begun, states.jumping, 0)
            m.d.sync += states.jumping.eq(earlier | one_hot(beat.beat, WARP_SIZE, jumps))
            m.d.sync += [held.eq(given), states.starts.eq(0), begun.eq(~beat.last)]
            with m.If(~begun):
                m.d.sync += states.members.eq(c)
            with m.If(beat.last):
                m.d.sync += self._stage.eq(Mux(meets, Stage.MATCH, Stage.COMMIT))

    def _scan(self, m: Module, old_pc: Value, moving: Value) -> None:
        states, thread, group = self._states, self._thread, self.group.payload
        instruction, choice, pc = states.instruction, states.choice.payload, Signal(32)
        straight = (instruction.threads & ~states.jumping).bit_select(thread, 1)
        stepped = Mux(moving.bit_select(thread, 1), next_pc(instruction), instruction.pc)
        m.d.comb += pc.eq(Mux(straight, stepped, old_pc))

        ready, candidates, at_barrier = Signal(WARP_SIZE), Signal(WARP_SIZE), Signal()
        with m.If(states.commit):
            m.d.sync += [ready.eq(choice.ready), candidates.eq(choice.candidates)]
            m.d.sync += [at_barrier.eq(choice.at_barrier), group.pc.eq(-1), group.join_pc.eq(-1)]
        with m.If((self._stage == Stage.SCAN) & self._answered):
            m.d.comb += [self._new_pc.en.eq(straight), self._new_pc.data.eq(pc)]
            m.d.comb += self._new_pc.addr.eq(Cat(thread, instruction.warp))
            counts = candidates.bit_select(thread, 1)
            m.d.sync += group.threads.eq(Cat(group.threads[1:], counts & (pc == group.pc)))
            with m.If(counts & (pc < group.pc)):
                m.d.sync += [group.pc.eq(pc), group.join_pc.eq(group.pc)]
                m.d.sync += group.threads.eq(1 << WARP_SIZE - 1)
            with m.Elif(counts & (pc != group.pc) & (pc < group.join_pc)):
                m.d.sync += group.join_pc.eq(pc)
        m.d.comb += [
            self.group.valid.eq((self._stage == Stage.RESUME) & ready.any()),
            group.warp.eq(instruction.warp),
            group.joinable.eq(candidates != group.threads),
            group.diverged.eq(ready != group.threads),
            group.restart_polls.eq((instruction.op == Op.YIELD) | ~group.diverged),
            self.arrived.valid.eq(self.group.valid & at_barrier),
            self.arrived.payload.eq(instruction.warp),
        ]

    def _write_results(
        self, m: Module, selector: memory.ReadPort, moving: Value, votes: Value
    ) -> None:
        m.submodules.passes = passes = Passes(WARP_SIZE, 1)
        states, stage, out = self._states, self._stage, self.results.payload
        instruction, present = states.instruction, Signal(WARP_SIZE)
        op, source = instruction.op, source_lane(instruction.op, passes.index, selector.data)[:5]
        with m.If(states.commit):
            m.d.sync += present.eq(states.members & states.live)
        with m.If((stage == Stage.LOOK_UP) | (stage == Stage.WRITE)):
            m.d.comb += self._deposit.addr.eq(Cat(source, instruction.warp))
            m.d.sync += stage.eq(Stage.WRITE)
        with m.If(passes.step):
            m.d.sync += stage.eq(Mux(passes.last, Stage.RESUME, Stage.LOOK_UP))

        is_present = Signal()
        m.d.sync += is_present.eq(present.bit_select(source, 1))
        exchanged = Mux(
            op == Op.BALLOT, votes & present, Mux(is_present, self._deposit.data.value, 0)
        )
        m.d.comb += [
            passes.mask.eq(moving),
            passes.step.eq(self.results.valid & self.results.ready),
            selector.addr.eq(passes.index),
            self.results.valid.eq(stage == Stage.WRITE),
            out.values.eq(Mux(op.matches(Op.JAL, Op.JALR), next_pc(instruction), exchanged)),
            *(out[name].eq(instruction[name]) for name in ["warp", "register"]),
            *[out.mask.eq(passes.part), out.beat.eq(passes.index), out.last.eq(passes.last)],
        ]
