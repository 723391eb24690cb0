"""Fetches tiles from shared memory as a stream of rows for the array.

There is one for the activations and one for the weights. Each runs a few rows ahead of the array,
from one tile straight into the next, and one command into the next.

A row of a ``split`` tile is twice as wide as the port. It is read as its left and its right part,
and given out as its low and its high halves, so that two reads still make two vectors.
"""

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS
from warploom.hw.memory.bank_clients import VectorPort, vector_reader
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import register
from warploom.hw.tensor.tiler import Tile, words_of
from warploom.hw.tensor.transposer import Block, Transposer, vector

_AHEAD = 4
_Note = data.StructLayout({"block": Block, "transposed": 1, "split": 1})


class TileReader(wiring.Component):
    """Gives each tile as vectors of ``width`` operands, transposing ``span`` vectors at a time.

    Latency: 2 cycles; for a split tile 1 more, and for a transposed tile ``length`` more.
    Throughput: 1 vector per cycle.
    Backpressure: reads only what its queue has room for.
    """

    tiles: stream.Interface  # Where each tile lies, and its shape.
    memory: VectorPort  # Reads shared memory.
    vectors: stream.Interface  # The tile's rows, as the array takes them.

    def __init__(self, width: int, span: int, tf32: bool = True) -> None:
        self.tf32 = tf32
        self.width, self.span, self.words = width, span, max(width, span) // 2
        super().__init__(
            {
                "tiles": In(stream.Signature(Tile)),
                "memory": Out(vector_reader(self.words)),
                "vectors": Out(stream.Signature(vector(width))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = 32 * self.words
        left = Signal(bits * self.tf32, reset_less=True)  # The first part of a split row.
        fetched = data.StructLayout({"left": len(left), "words": bits, "note": _Note})
        m.submodules.fetched = queue = Queue(fetched, _AHEAD)
        m.d.comb += [
            self.memory.valid.eq(self.tiles.valid & (queue.level + queue.put.valid < _AHEAD)),
            queue.put.payload.words.eq(Cat(self.memory.data)),
            queue.put.payload.left.eq(left),
        ]
        reads, note = self.memory.valid & self.memory.ready, Signal(_Note)
        next_note, left_part = self._walk(m, reads)
        m.d.sync += [queue.put.valid.eq(reads & ~left_part), note.eq(next_note)]
        if self.tf32:
            with m.If(register(m, "left_arrives", reads & left_part)):
                m.d.sync += left.eq(Cat(self.memory.data))
        m.d.comb += queue.put.payload.note.eq(note)
        self._deliver(m, queue.get)
        m.d.sync += Assert(implies(queue.put.valid, queue.put.ready), "a row that was read is lost")
        return m

    def _walk(self, m: Module, reads: Value) -> tuple[data.View, Value]:
        """Step through the tile's rows in memory.

        Returns what to do with the current one, and whether only its left part is being read.
        """
        tile, note = self.tiles.payload, Signal(_Note, name="next_note")
        row, covered = Signal.like(tile.vectors, name="row"), Signal.like(tile.vectors)
        down, along = Signal(WORD_ADDRESS_BITS), Signal(WORD_ADDRESS_BITS)
        last_row = row + 1 == Mux(tile.transposed, tile.length, tile.vectors)
        last_block = ~tile.transposed | (covered + self.span >= tile.vectors)
        split = tile.split & self.tf32
        left_part, right_part = split & ~row[0], split & row[0]
        m.d.comb += [
            self.memory.address.eq(tile.address + down + along + Mux(right_part, self.words, 0)),
            self.tiles.ready.eq(reads & note.block.last),
            note.transposed.eq(tile.transposed),
            note.split.eq(tile.split),
            note.block.vectors.eq(Mux(last_block, tile.vectors - covered, self.span)),
            note.block.length.eq(tile.length),
            note.block.format.eq(tile.format),
            note.block.unsigned.eq(tile.unsigned),
            note.block.last.eq(last_row & last_block),
        ]
        with m.If(reads & ~last_row):
            m.d.sync += [row.eq(row + 1), down.eq(down + Mux(left_part, 0, tile.pitch))]
        with m.Elif(reads & ~last_block):
            m.d.sync += [Cat(row, down).eq(0), covered.eq(covered + self.span)]
            m.d.sync += along.eq(along + words_of(self.span, tile))
        with m.Elif(reads):
            m.d.sync += Cat(row, down, covered, along).eq(0)
        return note, left_part

    def _deliver(self, m: Module, fetched: stream.Interface) -> None:
        """Rows go straight out or through the transposer, and never overtake each other."""
        note, out, taken = fetched.payload.note, self.vectors.payload, Signal()
        operands, low_halves = self._unpack(m, fetched.payload, fetched.valid & taken)
        block, last = note.block, note.block.last & ~low_halves
        transposer = Transposer(self.width, self.span)
        rows, columns = transposer.rows, transposer.columns
        m.submodules.transposer = sleeps_when_idle(transposer, rows.valid | columns.valid)
        straight = Cat(*operands[: self.width], block.length, block.format, block.unsigned, last)
        m.d.comb += [
            rows.valid.eq(fetched.valid & note.transposed),
            rows.payload.operands.eq(Cat(operands[: self.span])),
            rows.payload.block.eq(block),
            columns.ready.eq(self.vectors.ready),
            fetched.ready.eq(taken & ~low_halves),
            taken.eq(Mux(note.transposed, rows.ready, self.vectors.ready & ~columns.valid)),
            self.vectors.valid.eq(columns.valid | (fetched.valid & ~note.transposed)),
            out.eq(Mux(columns.valid, columns.payload, straight)),
        ]

    def _unpack(self, m: Module, row: data.View, taken: Value) -> tuple[list[Value], Value]:
        """The slots of a fetched row, and whether they are low halves, with the high to follow."""
        integer, count = row.note.block.format == MmaFormat.INT8, 2 * self.words
        slots = [
            Mux(integer, row.words.word_select(n, 8), row.words.word_select(n, 16))
            for n in range(count)
        ]
        if not self.tf32:
            return slots, Const(0)
        high, split = Signal(), row.note.split
        with m.If(taken & split):
            m.d.sync += high.eq(~high)
        floats = [Cat(row.left, row.words).word_select(n, 32) for n in range(count)]
        halves = [Mux(high, word[16:], word[:16]) for word in floats]
        return [Mux(split, *either) for either in zip(halves, slots, strict=True)], split & ~high
