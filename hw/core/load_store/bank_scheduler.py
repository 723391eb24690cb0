"""The lanes' path to shared and accumulator memory, and the home of the bank conflict.

Consecutive words lie in different banks, and a bank delivers one word a cycle. Each cycle, every
bank serves the first lane that needs it, and with it all lanes that want the very same word. Lanes
that need another word of the same bank go round again: a column of a 32-float-wide tile takes 32
cycles, and with one float of padding in each row it takes one.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped
from amaranth.utils import exact_log2

from warploom.arch.config import banks_for
from warploom.arch.isa import MATRIX_LOADS
from warploom.arch.operations import AtomicOp, MemoryOp
from warploom.hw.core.load_store.access import access, atomic_operands, describe_row, lanes_by_word
from warploom.hw.core.load_store.gather import Gather, fill_ticket, returned, ticket
from warploom.hw.core.load_store.matrix_gather import MatrixGather
from warploom.hw.core.load_store.scatter import scatter
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS, LanePort, lane_port
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import result
from warploom.hw.memory.atomics import AtomicAlu
from warploom.hw.parts.bits import encode, first_set, lowest_bit
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import wire

ROWS_IN_FLIGHT = 4


class AtomicStep(enum.Enum, shape=2):
    """An atomic goes one lane at a time. Nothing else from the lanes comes in between."""

    READ = 0
    RECEIVE = 1
    ADD = 2  # Only floats need this cycle.
    WRITE = 3


def _next_lanes(access: data.View, pending: Value) -> Value:
    """The lanes that compete for the banks next, and whether they want accumulator memory.

    One access goes to one memory: that of the first lane. An atomic takes that lane alone. This is
    worked out a cycle ahead, since the choice of rows that follows fills a cycle.
    """
    leader = lowest_bit(pending)
    in_accumulators = (leader & access.accumulators).any()
    same_memory = pending & Mux(in_accumulators, access.accumulators, ~access.accumulators)
    return Cat(Mux(access.to.op == MemoryOp.ATOMIC, leader, same_memory), in_accumulators)


class BankScheduler(wiring.Component):
    """Has as many banks as lanes, but at least the four that a 16-byte access needs.

    Latency: 4 cycles from an access without conflicts to its result.
    Throughput: 1 word per bank and cycle; for atomics, 1 lane in 3 cycles, or 4 for floats.
    """

    accesses: stream.Interface  # Beats of loads, stores and atomics.
    banks: LanePort  # Shared and accumulator memory.
    results: stream.Interface  # What loads and atomics write to a register.
    sending: Signal  # The banks are still to be accessed.
    conflict: Signal  # For observers: this access leaves lanes over.
    seen: data.View  # For observers: whom this access serves.
    idle: Signal  # No access or result is under way.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int, loads_matrices: bool = True) -> None:
        self.lanes, self.bank_count, self.loads_matrices = lanes, banks_for(lanes), loads_matrices
        super().__init__(
            {
                "accesses": In(stream.Signature(access(lanes))),
                "banks": Out(lane_port(self.bank_count)),
                "results": Out(stream.Signature(result(lanes))),
                "seen": Out(RowAccess),
                **dict.fromkeys(["sending", "conflict", "idle", "active"], Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held, pending = Signal(access(self.lanes), reset_less=True), Signal(self.lanes)
        port, step = self.banks.access, Signal(AtomicStep)
        is_atomic, is_store = held.to.op == MemoryOp.ATOMIC, held.to.op == MemoryOp.STORE

        candidates, in_accumulators = Signal(self.lanes), Signal()
        served = self._schedule(m, held, candidates)
        describe_row(m, self.seen, held, served)

        # A bank conflict leaves lanes pending, and the access is replayed for them.
        writes, taken = is_store | (step == AtomicStep.WRITE), port.valid & port.ready
        closes, done = served == pending, taken & (writes | ~is_atomic)
        has_room = self._return_rows(m, held, served, closes, taken & ~writes)
        m.d.comb += [
            self.sending.eq(pending.any()),
            port.valid.eq(self.sending & (writes | has_room & (step == AtomicStep.READ))),
            port.payload.write.eq(writes),
            port.payload.accumulators.eq(in_accumulators),
            self.conflict.eq(taken & (served != candidates)),
            self.accesses.ready.eq(~self.sending | done & closes),
            self.active.eq(self.accesses.valid | ~self.idle),
        ]
        new, left = self.accesses.payload, wire(m, "left", pending & ~served)
        with m.If(self.accesses.valid & self.accesses.ready):
            m.d.sync += [held.eq(new), pending.eq(new.mask)]
            m.d.sync += Cat(candidates, in_accumulators).eq(_next_lanes(new, new.mask))
        with m.Elif(done):
            m.d.sync += pending.eq(left)
            m.d.sync += Cat(candidates, in_accumulators).eq(_next_lanes(held, left))

        with m.If(is_store):
            row, strobes = scatter(m, held, served, self.bank_count)
            m.d.comb += [port.payload.data.eq(row), port.payload.strobes.eq(strobes)]
        with m.Elif(is_atomic):
            self._modify(m, held, first_set(pending), step, taken)
        m.d.sync += [
            Assert(implies(pending, served), "a bank access serves no lane"),
            Assert(implies(step != AtomicStep.READ, is_atomic), "an access has cut into an atomic"),
        ]
        return m

    def _schedule(self, m: Module, held: data.View, candidates: Value) -> Value:
        """Gives each bank a row, and returns the lanes that those rows serve."""
        bank_bits, request = exact_log2(self.bank_count), self.banks.access.payload

        def row_of(address: Value) -> Value:
            return address[2 + bank_bits : 2 + WORD_ADDRESS_BITS]

        addresses = [held.addresses[n] for n in range(self.lanes)]
        wanting = lanes_by_word(m, addresses, held.to.size, candidates, self.bank_count)
        m.d.comb += request.enable.eq(Cat(lanes.any() for lanes in wanting))
        for bank, lanes in enumerate(wanting):
            first = encode(wire(m, "first", lowest_bit(lanes)))
            m.d.comb += request.rows[bank].eq(row_of(held.addresses[first]))
        # A lane is served if its bank has picked its row: for itself, or as a broadcast.
        lucky = Cat(request.rows[at[2 : 2 + bank_bits]] == row_of(at) for at in addresses)
        served = Signal(self.lanes)
        m.d.comb += served.eq(lucky & candidates)
        return served

    def _return_rows(
        self, m: Module, held: data.View, served: Value, closes: Value, reads: Value
    ) -> Value:
        """Takes what the banks deliver to the registers. Returns whether there is room for more."""
        m.submodules.rows = rows = Queue(returned(self.lanes, self.bank_count), ROWS_IN_FLIGHT)
        self._gather(m, rows.get)

        asking, asked = Signal(ticket(self.lanes)), Signal(ticket(self.lanes), reset_less=True)
        fill_ticket(m, asking, held, served, closes)
        m.d.sync += rows.put.valid.eq(reads)
        with m.If(reads):
            m.d.sync += asked.eq(asking)
        m.d.comb += [rows.put.payload.row.eq(self.banks.data), rows.put.payload.ticket.eq(asked)]
        m.d.comb += self.idle.eq(
            ~self.sending & ~rows.put.valid & ~rows.get.valid & ~self.results.valid
        )
        m.d.sync += Assert(implies(rows.put.valid, rows.put.ready), "a row that was read is lost")
        return rows.level + rows.put.valid < ROWS_IN_FLIGHT

    def _gather(self, m: Module, rows: stream.Interface) -> None:
        """A row goes to the gather of its kind of load, once the other has no result left."""
        m.submodules.gather = words = sleeps_when_idle(Gather(self.lanes, self.bank_count))
        if not self.loads_matrices:
            connect(m, rows, words.rows)
            connect(m, words.results, flipped(self.results))
            return
        matrices = MatrixGather(self.lanes, self.bank_count)
        m.submodules.matrix_gather = sleeps_when_idle(matrices)
        is_matrix = rows.payload.ticket.to.op.matches(*MATRIX_LOADS)
        for gather, other, is_meant in [
            (words, matrices, ~is_matrix),
            (matrices, words, is_matrix),
        ]:
            m.d.comb += [
                gather.rows.valid.eq(rows.valid & is_meant & ~other.results.valid),
                gather.rows.payload.eq(rows.payload),
                gather.results.ready.eq(self.results.ready),
            ]
        m.d.comb += [
            rows.ready.eq(moves(words.rows) | moves(matrices.rows)),
            self.results.valid.eq(words.results.valid | matrices.results.valid),
            self.results.payload.eq(
                Mux(matrices.results.valid, matrices.results.payload, words.results.payload)
            ),
        ]

    def _modify(
        self,
        m: Module,
        held: data.View,
        lane: Value,
        step: "enum.EnumView[AtomicStep]",
        taken: Value,
    ) -> None:
        m.submodules.alu = alu = AtomicAlu()
        bank = held.addresses[lane][2 : 2 + exact_log2(self.bank_count)]
        with m.If(step == AtomicStep.RECEIVE):
            operand, compare = atomic_operands(held, lane)
            m.d.sync += [alu.op.eq(held.atomic), alu.operand.eq(operand), alu.compare.eq(compare)]
            m.d.sync += alu.old.eq(Cat(self.banks.data[bank], self.banks.data[bank | 1]))
            m.d.sync += step.eq(Mux(held.atomic == AtomicOp.FADD, AtomicStep.ADD, AtomicStep.WRITE))
        with m.Elif(step == AtomicStep.ADD):
            m.d.sync += step.eq(AtomicStep.WRITE)
        with m.Elif(taken):
            m.d.sync += step.eq(Mux(step == AtomicStep.READ, AtomicStep.RECEIVE, AtomicStep.READ))

        pair = Cat(alu.new[:32], Mux(held.to.size == 3, alu.new[32:], alu.new[:32]))
        m.d.comb += self.banks.access.payload.data.eq(pair.replicate(self.bank_count // 2))
        m.d.comb += self.banks.access.payload.strobes.eq(-1)
