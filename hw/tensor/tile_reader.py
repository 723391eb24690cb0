"""Fetches tiles from shared memory as a stream of rows for the array.

There is one for the activations and one for the weights. Each runs a few rows ahead of the array,
from one tile straight into the next, and one command into the next.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS
from warploom.hw.memory.bank_clients import VectorPort, vector_reader
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue
from warploom.hw.tensor.tiler import Tile, words_of
from warploom.hw.tensor.transposer import Block, Transposer, vector

_AHEAD = 4
_Note = data.StructLayout({"block": Block, "transposed": 1})


class TileReader(wiring.Component):
    """Gives each tile as vectors of ``width`` operands, transposing ``span`` vectors at a time.

    Latency: 2 cycles; for a transposed tile, ``length`` more.
    Throughput: 1 vector per cycle.
    Backpressure: reads only what its queue has room for.
    """

    tiles: stream.Interface  # Where each tile lies, and its shape.
    memory: VectorPort  # Reads shared memory.
    vectors: stream.Interface  # The tile's rows, as the array takes them.

    def __init__(self, width: int, span: int) -> None:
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
        fetched = data.StructLayout({"words": 32 * self.words, "note": _Note})
        m.submodules.fetched = queue = Queue(fetched, _AHEAD)
        m.d.comb += [
            self.memory.valid.eq(self.tiles.valid & (queue.level + queue.put.valid < _AHEAD)),
            queue.put.payload.words.eq(Cat(self.memory.data)),
        ]
        reads, note = self.memory.valid & self.memory.ready, Signal(_Note)
        m.d.sync += [queue.put.valid.eq(reads), note.eq(self._walk(m, reads))]
        m.d.comb += queue.put.payload.note.eq(note)
        self._deliver(m, queue.get)
        m.d.sync += Assert(implies(queue.put.valid, queue.put.ready), "a row that was read is lost")
        return m

    def _walk(self, m: Module, reads: Value) -> data.View:
        """Step through the tile's rows in memory. Returns what to do with the current one."""
        tile, note = self.tiles.payload, Signal(_Note, name="next_note")
        row, covered = Signal.like(tile.vectors, name="row"), Signal.like(tile.vectors)
        down, along = Signal(WORD_ADDRESS_BITS), Signal(WORD_ADDRESS_BITS)
        last_row = row + 1 == Mux(tile.transposed, tile.length, tile.vectors)
        last_block = ~tile.transposed | (covered + self.span >= tile.vectors)
        m.d.comb += [
            self.memory.address.eq(tile.address + down + along),
            self.tiles.ready.eq(reads & note.block.last),
            note.transposed.eq(tile.transposed),
            note.block.vectors.eq(Mux(last_block, tile.vectors - covered, self.span)),
            note.block.length.eq(tile.length),
            note.block.format.eq(tile.format),
            note.block.last.eq(last_row & last_block),
        ]
        with m.If(reads & ~last_row):
            m.d.sync += [row.eq(row + 1), down.eq(down + tile.pitch)]
        with m.Elif(reads & ~last_block):
            m.d.sync += [Cat(row, down).eq(0), covered.eq(covered + self.span)]
            m.d.sync += along.eq(along + words_of(self.span, tile.format))
        with m.Elif(reads):
            m.d.sync += Cat(row, down, covered, along).eq(0)
        return note

    def _deliver(self, m: Module, fetched: stream.Interface) -> None:
        """Rows go straight out or through the transposer, and never overtake each other."""
        words, note, out = fetched.payload.words, fetched.payload.note, self.vectors.payload
        integer = note.block.format == MmaFormat.INT8
        operands = [
            Mux(integer, words.word_select(n, 8), words.word_select(n, 16))
            for n in range(2 * self.words)
        ]
        transposer = Transposer(self.width, self.span)
        rows, columns = transposer.rows, transposer.columns
        m.submodules.transposer = sleeps_when_idle(transposer, rows.valid | columns.valid)
        straight = Cat(
            *operands[: self.width], note.block.length, note.block.format, note.block.last
        )
        m.d.comb += [
            rows.valid.eq(fetched.valid & note.transposed),
            rows.payload.operands.eq(Cat(operands[: self.span])),
            rows.payload.block.eq(note.block),
            columns.ready.eq(self.vectors.ready),
            fetched.ready.eq(Mux(note.transposed, rows.ready, self.vectors.ready & ~columns.valid)),
            self.vectors.valid.eq(columns.valid | (fetched.valid & ~note.transposed)),
            out.eq(Mux(columns.valid, columns.payload, straight)),
        ]
