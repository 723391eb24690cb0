"""Turns rows into columns.

Memory delivers the operands that lie next to each other. When a matrix is stored transposed, as
the keys of attention are, those are not the ones that the array wants together. So a block of rows
is collected here and read out by columns, while the next block is being collected.
"""

from amaranth.hdl import Module, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.parts.queue import Queue
from warploom.hw.tensor.tiler import LENGTH_BITS

_ABOUT = {"length": LENGTH_BITS, "format": MmaFormat, "unsigned": 1, "last": 1}

#: What a block turns into: ``vectors`` of ``length`` operands. ``last`` if it ends its tile.
Block = data.StructLayout({"vectors": LENGTH_BITS, **_ABOUT})


def vector(width: int) -> data.StructLayout:
    """A row for the array. Its first ``length`` operands are real. ``last`` ends a tile."""
    return data.StructLayout({"operands": data.ArrayLayout(16, width), **_ABOUT})


def row_of_block(span: int) -> data.StructLayout:
    """A row as memory delivers it."""
    return data.StructLayout({"operands": data.ArrayLayout(16, span), "block": Block})


class Transposer(wiring.Component):
    """Takes ``length`` rows of ``span`` operands, and gives their first ``vectors`` columns.

    Latency: 1 cycle from a block's last row to its first column.
    Throughput: 1 row in and 1 column out per cycle.
    Backpressure: holds two blocks.
    """

    rows: stream.Interface  # A block, as memory has it.
    columns: stream.Interface  # The same block, transposed.

    def __init__(self, width: int, span: int) -> None:
        self.width, self.span = width, span
        rows, columns = stream.Signature(row_of_block(span)), stream.Signature(vector(width))
        super().__init__({"rows": In(rows), "columns": Out(columns)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.full = full = Queue(Block, 2)
        row, column = Signal(range(self.width)), Signal(range(self.span))
        filling, draining = Signal(), Signal()
        given, block, out = self.rows.payload, full.get.payload, self.columns.payload
        taken, sent = self.rows.valid & self.rows.ready, self.columns.valid & self.columns.ready
        last_row, last_column = row + 1 == given.block.length, column + 1 == block.vectors

        for n in range(self.width):
            store = memory.Memory(shape=16 * self.span, depth=2, init=[])
            m.submodules[f"row_{n}"] = store
            write, read = store.write_port(), store.read_port(domain="comb")
            m.d.comb += [
                write.en.eq(taken & (row == n)),
                write.addr.eq(filling),
                write.data.eq(given.operands),
                read.addr.eq(draining),
                out.operands[n].eq(read.data.word_select(column, 16)),
            ]

        m.d.comb += [
            self.rows.ready.eq(full.put.ready),
            full.put.valid.eq(taken & last_row),
            full.put.payload.eq(given.block),
            self.columns.valid.eq(full.get.valid),
            full.get.ready.eq(sent & last_column),
            out.length.eq(block.length),
            out.format.eq(block.format),
            out.unsigned.eq(block.unsigned),
            out.last.eq(block.last & last_column),
        ]
        for moves, index, last, side in [
            (taken, row, last_row, filling),
            (sent, column, last_column, draining),
        ]:
            with m.If(moves & last):
                m.d.sync += [index.eq(0), side.eq(~side)]
            with m.Elif(moves):
                m.d.sync += index.eq(index + 1)
        return m
