"""``ldmatrix``: a load from shared memory, followed by a fixed permutation among the threads.

Each group of eight threads names the rows of a matrix of 8 x 8 halves, and each thread reads its
row as any load of 16 bytes would. Matrix j then becomes register j of all 32 threads, in the layout
that a warp-level product needs. Thread ``4 * g + t`` gets:

    plain         columns 2t and 2t + 1 of row g
    transposed    rows 2t and 2t + 1 of column g
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import QUAD, Destination
from warploom.hw.core.load_store.gather import returned
from warploom.hw.interfaces.pipeline import MATRIX_ROWS, MAX_RESULTS, register_after, result
from warploom.hw.parts.bits import one_hot, select
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.wires import wire


class MatrixGather(wiring.Component):
    """Collects the rows of one, two or four matrices, and then writes a register for each.

    Latency: 1 cycle from the last row of the banks to the first result.
    Throughput: 1 row of the banks per cycle, but none until the last result before it is leaving.
    """

    rows: stream.Interface  # What the banks have read, each row with its ticket.
    results: stream.Interface  # The beats of the registers to write.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int, words: int) -> None:
        self.lanes, self.words = lanes, words
        outputs = {"results": Out(stream.Signature(result(lanes))), "active": Out(1)}
        super().__init__({"rows": In(stream.Signature(returned(lanes, words)))} | outputs)

    def elaborate(self, platform: object) -> Module:
        m, out, beats = Module(), self.results.payload, WARP_SIZE // self.lanes
        ticket = self.rows.payload.ticket
        lines = [Signal(32 * QUAD, name=f"line{n}", reset_less=True) for n in range(WARP_SIZE)]
        to, present = Signal(Destination), Signal(MAX_RESULTS)  # A bit for each matrix that came.
        index, beat = Signal(range(MAX_RESULTS)), Signal(range(beats))

        ends = moves(self.results) & out.last & (present >> index == 1)
        m.d.comb += [
            self.rows.ready.eq(~self.results.valid | ends),
            self.active.eq(self.rows.valid | self.results.valid),
        ]
        with m.If(ends):
            m.d.sync += [self.results.valid.eq(0), index.eq(0), beat.eq(0), present.eq(0)]
        with m.Elif(moves(self.results)):
            m.d.sync += [index.eq(index + out.last), beat.eq(beat + 1)]

        with m.If(moves(self.rows)):
            threads = self._keep_lines(m, lines)
            matrices = Cat(threads.word_select(n, MATRIX_ROWS).any() for n in range(MAX_RESULTS))
            m.d.sync += [to.eq(ticket.to), present.eq(Mux(ends, 0, present) | matrices)]
            m.d.sync += self.results.valid.eq(ticket.closes & ticket.to.last)

        matrix = [
            wire(m, f"row{n}", select(index, lines[n::MATRIX_ROWS])) for n in range(MATRIX_ROWS)
        ]
        register = Mux(to.op == MemoryOp.LOAD_MATRIX, Cat(matrix), _transposed(matrix))
        m.d.comb += [
            out.values.eq(register.word_select(beat, 32 * self.lanes)),
            out.mask.eq(-1),
            out.warp.eq(to.warp),
            out.register.eq(register_after(to.register, index, to.long)),
            out.beat.eq(beat),
            out.last.eq(beat == beats - 1),
        ]
        m.d.sync += Assert(
            implies(self.results.valid, present.matches(0b1, 0b11, 0b1111)), "a matrix is missing"
        )
        return m

    def _keep_lines(self, m: Module, lines: list[Signal]) -> Value:
        """Each thread that the row serves takes its 16 bytes from it. Returns those threads."""
        row, ticket = Value.cast(self.rows.payload.row), self.rows.payload.ticket
        beats = one_hot(ticket.to.beat, WARP_SIZE // self.lanes)
        threads = wire(m, "threads", Cat(Mux(is_here, ticket.mask, 0) for is_here in beats))
        for thread, line in enumerate(lines):
            quad = ticket.offsets[thread % self.lanes][4 : 2 + exact_log2(self.words)]
            with m.If(threads[thread]):
                m.d.sync += line.eq(row.word_select(quad, 32 * QUAD))
        return threads


def _transposed(rows: list[Signal]) -> Value:
    """A matrix of halves, column by column."""
    return Cat(row.word_select(column, 16) for column in range(MATRIX_ROWS) for row in rows)
