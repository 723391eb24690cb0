r"""The control unit runs whatever can change which threads of a warp run next.

    beats > gather the whole warp > thread states > divergence > the next group, to fetch
                                          \-------> shuffle ----> results

A warp has at most one instruction in here, since it stops fetching until its next group comes out.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped
from amaranth.utils import exact_log2

from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import ControlOp as Op
from warploom.arch.registers import Fault
from warploom.hw.core.simt.command_waits import Wait
from warploom.hw.core.simt.divergence import Divergence
from warploom.hw.core.simt.shuffle import Deposits, Shuffle, Words
from warploom.hw.core.simt.thread_states import CHANGE_STATE, RENDEZVOUS, ThreadStates
from warploom.hw.interfaces.observation import Probe, ProbePort
from warploom.hw.interfaces.pipeline import (
    READ_PORTS,
    WARP_BITS,
    FaultReport,
    Group,
    Instruction,
    operands,
    result,
)
from warploom.hw.interfaces.warps import Start
from warploom.hw.parts.bits import first_set
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import flow
from warploom.hw.parts.wires import wire

#: The operations that do nothing but fault.
RAISED = {Op.TRAP: Fault.TRAP, Op.ASSERT: Fault.ASSERTION, Op.ILLEGAL: Fault.ILLEGAL_INSTRUCTION}
JUMPS = [Op.BEQ, Op.BNE, Op.BLT, Op.BGE, Op.BLTU, Op.BGEU, Op.JAL, Op.JALR]


def jumping_threads(m: Module, op: Value, a: list[Value], b: list[Value], group: Value) -> Value:
    """A bit for each pair of operands: whether its thread takes the branch or jump."""
    flip = Mux(op.matches(Op.BLT, Op.BGE), 1 << 31, 0)  # Makes a signed order unsigned.
    equal = Cat(x == y for x, y in zip(a, b, strict=True))
    less = Cat((x ^ flip) < (y ^ flip) for x, y in zip(a, b, strict=True))
    conditions = {
        (Op.BEQ,): equal,
        (Op.BNE,): ~equal,
        (Op.BLT, Op.BLTU): less,
        (Op.BGE, Op.BGEU): ~less,
        (Op.JAL, Op.JALR): group,
    }
    require_all(JUMPS, [each for ops in conditions for each in ops], "the branch logic")
    jumping = Signal(len(a))
    with m.Switch(op):
        for ops, condition in conditions.items():
            with m.Case(*ops):
                m.d.comb += jumping.eq(condition)
    return jumping


def target_of(instruction: data.View, a: Value) -> Value:
    """Where a thread jumps to, if ``a`` is its first operand."""
    base = Mux(instruction.op == Op.JALR, a, instruction.pc)
    return (base + instruction.immediate)[:32] & 0xFFFF_FFFE


class ControlUnit(wiring.Component):
    """Executes control instructions, and starts warps, which go first.

    Latency: 3 cycles from the last beat to ``group``. Throughput: 1 beat per cycle.
    Backpressure: stalls while an instruction with a result finds the shuffle stage full.
    """

    beats: stream.Interface  # Control instructions, with their operands.
    start: stream.Interface  # A new warp.
    results: stream.Interface  # What shuffles, votes and calls write to a register.
    group: stream.Interface  # The threads of a warp that run next, and their PC.
    arrived: stream.Interface  # All live threads of this warp have reached a barrier.
    exited: stream.Interface  # All threads of this warp have exited.
    wait: stream.Interface  # A warp begins to wait for its commands.
    fault: data.View  # A trap, an illegal instruction or a deadlock, in this cycle.
    split: Signal  # A branch sent its threads two ways.
    probe: ProbePort  # For a debugger.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, lanes: int) -> None:
        self.warps, self.lanes = warps, lanes
        super().__init__(
            {
                "beats": In(stream.Signature(operands(lanes, READ_PORTS))),
                "start": In(stream.Signature(Start)),
                "results": Out(stream.Signature(result(lanes))),
                "group": Out(flow(Group)),
                "arrived": Out(flow(WARP_BITS)),
                "exited": Out(flow(WARP_BITS)),
                "wait": Out(flow(Wait)),
                "fault": Out(FaultReport),
                "split": Out(1),
                "probe": In(Probe),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        divergence, shuffle = Divergence(), Shuffle(self.lanes)
        m.submodules.states = states = ThreadStates(self.warps)
        m.submodules.deposits = deposits = Deposits(self.warps)
        m.submodules.divergence = sleeps_when_idle(divergence)
        m.submodules.shuffle = sleeps_when_idle(shuffle)
        connect(m, states.choice, divergence.choice)
        connect(m, divergence.group, flipped(self.group))
        connect(m, divergence.arrived, flipped(self.arrived))
        connect(m, shuffle.results, flipped(self.results))
        connect(m, flipped(self.probe), states.probe)

        valid, instruction = Signal(), Signal(Instruction)
        op, group, exchange = instruction.op, instruction.threads, shuffle.exchange.payload
        has_result = valid & (instruction.register != 0)
        proceeds = ~has_result | shuffle.exchange.ready
        # A branch is decided for the whole warp at once, when its last beat is in.
        a, b, c = self._gather(m, proceeds, valid, instruction, states)
        left, right = ([operand[n] for n in range(WARP_SIZE)] for operand in (a, b))
        m.d.comb += states.jumping.eq(jumping_threads(m, op, left, right, group))
        m.d.comb += states.targets.eq(Cat(target_of(instruction, base) for base in left))

        m.d.comb += [
            states.instruction.eq(instruction),
            states.commit.eq(valid & proceeds),
            deposits.members.eq(states.members),
            states.agreeing.eq(deposits.agreeing),
            deposits.warp.eq(instruction.warp),
            deposits.threads.eq(group),
            deposits.values.eq(a),
            deposits.masks.eq(c),
            deposits.deposit.eq(valid & op.matches(*RENDEZVOUS)),
            shuffle.exchange.valid.eq(has_result),
            exchange.values.eq(deposits.all_values),
            exchange.selectors.eq(b),
            exchange.present.eq(deposits.members & states.live),
            exchange.receivers.eq(states.moving),
            exchange.instruction.eq(instruction),
        ]
        self._report(m, valid, instruction, states)
        busy = valid | divergence.active | self.results.valid
        m.d.comb += self.active.eq(self.beats.valid | self.start.valid | busy)
        return m

    def _gather(
        self,
        m: Module,
        proceeds: Value,
        valid: Signal,
        instruction: data.View,
        states: ThreadStates,
    ) -> list[data.View]:
        """Collects the beats of an instruction. Returns its operands for the whole warp."""
        beat, start = self.beats.payload, self.start.payload
        whole = [Signal(Words, name=name) for name in "abc"]
        lane_bits = exact_log2(self.lanes)
        index = beat.beat[: exact_log2(WARP_SIZE // self.lanes)]
        m.d.comb += [
            self.start.ready.eq(proceeds),
            self.beats.ready.eq(proceeds & ~self.start.valid),
        ]
        with m.If(proceeds):
            m.d.sync += valid.eq(self.start.valid | self.beats.valid & beat.last)
            m.d.sync += [states.starts.eq(self.start.valid), instruction.eq(beat.instruction)]
            with m.If(self.start.valid):
                m.d.sync += [
                    instruction[name].eq(start[name]) for name in ["pc", "threads", "warp"]
                ]
                m.d.sync += [instruction.op.eq(Op.REGROUP), instruction.register.eq(0)]
            with m.Elif(self.beats.valid):
                for n, operand in enumerate(whole):
                    part = Value.cast(operand).word_select(index, 32 * self.lanes)
                    m.d.sync += part.eq(beat.values[n])
                # The members of a rendezvous are those that its first thread names.
                first = wire(m, "first", first_set(beat.instruction.threads))
                with m.If(first[lane_bits:] == index):
                    m.d.sync += states.members.eq(beat.values[2][first[:lane_bits]])
        return whole

    def _report(
        self, m: Module, valid: Value, instruction: data.View, states: ThreadStates
    ) -> None:
        """Tells the rest of the core what the instruction has done."""
        require_all(Op, [*JUMPS, *CHANGE_STATE, Op.WAIT, *RAISED, Op.BAD_FETCH], self)
        jumping, group = states.jumping, instruction.threads
        m.d.comb += [
            self.exited.valid.eq(valid & ~states.live.any()),
            self.exited.payload.eq(instruction.warp),
            self.wait.valid.eq(valid & (instruction.op == Op.WAIT)),
            self.wait.payload.warp.eq(instruction.warp),
            self.wait.payload.condition.eq(instruction.immediate),
            self.split.eq(valid & (jumping & group).any() & (~jumping & group).any()),
        ]
        with m.If(valid):
            self._report_faults(m, instruction, states.deadlock)

    def _report_faults(self, m: Module, instruction: data.View, deadlock: Value) -> None:
        fault, op = self.fault, instruction.op
        m.d.comb += [fault.pc.eq(instruction.pc), fault.warp.eq(instruction.warp)]
        m.d.comb += fault.lane.eq(first_set(instruction.threads))
        for raising, kind in RAISED.items():
            with m.If(op == raising):
                m.d.comb += fault.kind.eq(kind)
        with m.If(op == Op.BAD_FETCH):
            m.d.comb += fault.address.eq(instruction.pc)
            m.d.comb += fault.kind.eq(
                Mux(instruction.pc[:2], Fault.MISALIGNED, Fault.OUTSIDE_MEMORY)
            )
        with m.If(deadlock):
            m.d.comb += fault.kind.eq(Fault.DEADLOCK)
