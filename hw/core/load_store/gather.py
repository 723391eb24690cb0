"""Hands each lane its part of the rows that a load has read, and writes the registers."""

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import QUAD, Destination, last_word
from warploom.hw.interfaces.pipeline import register_after, result, vector
from warploom.hw.parts.bits import select
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.wires import wire


def ticket(lanes: int) -> data.StructLayout:
    """Which lanes want which byte of a row. The ticket that ``closes`` a beat is its last."""
    offsets = data.ArrayLayout(8, lanes)
    return data.StructLayout({"offsets": offsets, "mask": lanes, "to": Destination, "closes": 1})


def fill_ticket(
    m: Module, ticket: data.View, access: data.View, served: Value, closes: Value
) -> None:
    """Drives ``ticket`` for the row that serves those lanes of ``access``."""
    m.d.comb += ticket.offsets.eq(Cat(access.addresses[n][:8] for n in range(len(served))))
    m.d.comb += [ticket.mask.eq(served), ticket.to.eq(access.to), ticket.closes.eq(closes)]


def returned(lanes: int, words: int) -> data.StructLayout:
    """A row with its ticket."""
    return data.StructLayout({"row": vector(words), "ticket": ticket(lanes)})


class Gather(wiring.Component):
    """Collects the rows of a beat, then writes one register, or two or four for a wide access.

    Latency: 1 cycle from the closing row to the first result.
    Throughput: 1 row per cycle, but none until the last result of the beat before is leaving.
    """

    rows: stream.Interface  # What a memory has read, each row with its ticket.
    results: stream.Interface  # The beats of the registers to write.
    op: Signal  # The operation that they belong to.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int, words: int) -> None:
        self.lanes, self.words = lanes, words
        outputs = {
            "results": Out(stream.Signature(result(lanes))),
            "op": Out(MemoryOp),
            "active": Out(1),
        }
        super().__init__({"rows": In(stream.Signature(returned(lanes, words)))} | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row, ticket, out = self.rows.payload.row, self.rows.payload.ticket, self.results.payload
        quad = [Signal(vector(self.lanes), name=f"word{n}", reset_less=True) for n in range(QUAD)]
        to, mask, index = Signal(Destination), Signal(self.lanes), Signal(range(QUAD))

        leaves = self.results.valid & self.results.ready
        finishes = leaves & (index == last_word(to.size))
        m.d.comb += [
            self.rows.ready.eq(~self.results.valid | finishes),
            out.values.eq(select(index, quad)),
            out.mask.eq(mask),
            self.op.eq(to.op),
            out.register.eq(register_after(to.register, index, to.long)),
            *(out[name].eq(to[name]) for name in ["warp", "beat", "last"]),
            self.active.eq(self.rows.valid | self.results.valid),
        ]
        with m.If(finishes):
            m.d.sync += [self.results.valid.eq(0), index.eq(0), mask.eq(0)]
        with m.Elif(leaves):
            m.d.sync += index.eq(index + 1)

        with m.If(self.rows.valid & self.rows.ready):
            m.d.sync += [self.results.valid.eq(ticket.closes), to.eq(ticket.to)]
            m.d.sync += mask.eq(Mux(finishes, 0, mask) | ticket.mask)

        # Each lane has a multiplexer over the row: a crossbar. It keeps its words until the beat is
        # complete.
        for lane in range(self.lanes):
            offset = ticket.offsets[lane]
            word = offset[2 : 2 + exact_log2(self.words)]
            first = wire(m, f"first{lane}", (row[word] >> Cat(Const(0, 3), offset[:2]))[:32])
            with m.If(self.rows.valid & self.rows.ready & ticket.mask[lane]):
                m.d.sync += quad[0][lane].eq(_extend(first, ticket.to))
                with m.If(ticket.to.size > 2):
                    m.d.sync += [quad[n][lane].eq(row[word | n]) for n in range(1, QUAD)]
        m.d.sync += Assert(
            implies(moves(self.rows) & ~finishes, (mask & ticket.mask) == 0),
            "two rows serve the same lane",
        )
        return m


def _extend(word: Value, to: data.View) -> Value:
    def widened(bits: int) -> Value:
        ones = (to.op == MemoryOp.LOAD_BOXED) | (to.op == MemoryOp.LOAD_SIGNED) & word[bits - 1]
        return Cat(word[:bits], Mux(ones, Const(2 ** (32 - bits) - 1), 0))

    return Mux(to.size >= 2, word, Mux(to.size == 1, widened(16), widened(8)))
