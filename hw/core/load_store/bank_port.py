"""Makes the accesses that the bank scheduler has planned, and returns what they read.

passes > scatter > banks > queue > gather > results
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped
from amaranth.utils import exact_log2

from warploom.arch.config import banks_for
from warploom.arch.isa import MATRIX_LOADS
from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import access, atomic_operands, describe_row
from warploom.hw.core.load_store.gather import Gather, fill_ticket, returned, ticket
from warploom.hw.core.load_store.matrix_gather import MatrixGather
from warploom.hw.core.load_store.scatter import scatter
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS, LanePort, lane_port
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import result
from warploom.hw.memory.atomics import AtomicAlu
from warploom.hw.parts.bits import first_set
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import register

ROWS_IN_FLIGHT = 4


class AtomicStep(enum.Enum, shape=2):
    """An atomic goes one lane at a time. Nothing else from the lanes comes in between."""

    READ = 0
    RECEIVE = 1
    WRITE = 2


def bank_pass(lanes: int) -> data.StructLayout:
    """What the banks can do in one cycle. The ``access`` has only the lanes that it serves."""
    return data.StructLayout(
        {
            "access": access(lanes),
            "rows": data.ArrayLayout(WORD_ADDRESS_BITS, banks_for(lanes)),
            "enable": banks_for(lanes),
            "accumulators": 1,
            "conflict": 1,  # It leaves lanes over that wanted the same banks.
            "closes": 1,  # It is the last of its beat.
        }
    )


class BankPort(wiring.Component):
    """The second stage of the lanes' path to shared and accumulator memory.

    Latency: 1 cycle from a pass to its access, and 4 to its result.
    Throughput: 1 pass per cycle; an atomic takes 3 cycles, or 5 for floats.
    """

    passes: stream.Interface  # From the bank scheduler.
    banks: LanePort  # Shared and accumulator memory.
    results: stream.Interface  # What loads and atomics write to a register.
    sending: Signal  # The banks are still to be accessed.
    conflict: Signal  # For observers: this access leaves lanes over.
    seen: data.View  # For observers: whom this access serves.
    idle: Signal  # No access or result is under way.

    def __init__(self, lanes: int, loads_matrices: bool) -> None:
        self.lanes, self.bank_count, self.loads_matrices = lanes, banks_for(lanes), loads_matrices
        super().__init__(
            {
                "passes": In(stream.Signature(bank_pass(lanes))),
                "banks": Out(lane_port(self.bank_count)),
                "results": Out(stream.Signature(result(lanes))),
                "seen": Out(RowAccess),
                **dict.fromkeys(["sending", "conflict", "idle"], Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, port, step = Module(), self.banks.access, Signal(AtomicStep)
        current = Signal(bank_pass(self.lanes), reset_less=True)
        with m.If(self.passes.ready):
            m.d.sync += [self.sending.eq(self.passes.valid), current.eq(self.passes.payload)]
        held, served = current.access, current.access.mask
        is_atomic, is_store = held.to.op == MemoryOp.ATOMIC, held.to.op == MemoryOp.STORE
        describe_row(m, self.seen, held, served)

        m.submodules.alu = alu = AtomicAlu()
        writes, taken = is_store | alu.done, moves(port)
        has_room = self._return_rows(m, held, served, current.closes, taken & ~writes)
        m.d.comb += [
            port.valid.eq(self.sending & (writes | has_room & (step == AtomicStep.READ))),
            port.payload.write.eq(writes),
            port.payload.rows.eq(current.rows),
            port.payload.enable.eq(current.enable),
            port.payload.accumulators.eq(current.accumulators),
            self.conflict.eq(taken & current.conflict),
            self.passes.ready.eq(~self.sending | taken & (writes | ~is_atomic)),
        ]
        with m.If(is_store):
            row, strobes = scatter(m, held, served, self.bank_count)
            m.d.comb += [port.payload.data.eq(row), port.payload.strobes.eq(strobes)]
        with m.Elif(is_atomic):
            self._modify(m, alu, held, first_set(served), step, taken)
        m.d.sync += Assert(
            implies(step != AtomicStep.READ, is_atomic), "an access has cut into an atomic"
        )
        return m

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
        alu: AtomicAlu,
        held: data.View,
        lane: Value,
        step: "enum.EnumView[AtomicStep]",
        taken: Value,
    ) -> None:
        m.d.comb += [alu.valid.eq(step == AtomicStep.WRITE), alu.taken.eq(taken)]
        bank = register(m, "bank", held.addresses[lane][2 : 2 + exact_log2(self.bank_count)])
        with m.If(step == AtomicStep.RECEIVE):
            operand, compare = atomic_operands(held, lane)
            m.d.sync += [alu.op.eq(held.atomic), alu.operand.eq(operand), alu.compare.eq(compare)]
            m.d.sync += alu.old.eq(Cat(self.banks.data[bank], self.banks.data[bank | 1]))
            m.d.sync += step.eq(AtomicStep.WRITE)
        with m.Elif(taken):
            m.d.sync += step.eq(Mux(step == AtomicStep.READ, AtomicStep.RECEIVE, AtomicStep.READ))

        pair = Cat(alu.new[:32], Mux(held.to.size == 3, alu.new[32:], alu.new[:32]))
        m.d.comb += self.banks.access.payload.data.eq(pair.replicate(self.bank_count // 2))
        m.d.comb += self.banks.access.payload.strobes.eq(-1)
