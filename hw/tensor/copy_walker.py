"""Walks over a 2-D tile in pieces that are aligned in global memory.

A row can start and end anywhere in a line, so its first and last pieces are partial::

    global memory   |....xxxx|xxxxxxxx|xxxxxx..|    a row of 18 bytes, in pieces of 8
    local memory        |xxxx xxxxxxxx xxxxxx
                    ^ ``local`` of the first piece: where its byte 0 would go
"""

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import LINE_BYTES
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS, CopyCommand
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.memory.bus import LINE_ADDRESS_BITS, LINE_SHIFT
from warploom.hw.parts.invariants import implies


def piece_bytes(banks: int) -> int:
    """The most that a copy moves in a cycle: what fits the banks at any alignment, up to a line."""
    return min(LINE_BYTES, 2 * banks)


def piece(size: int) -> data.StructLayout:
    """Piece ``part`` of ``line``. Its byte 0 belongs ``skew`` bytes into local word ``local``."""
    return data.StructLayout(
        {
            "strobes": size,  # The bytes that are in the tile.
            "part": range(LINE_BYTES // size),
            "line": LINE_ADDRESS_BITS,
            "skew": 2,
            "local": WORD_ADDRESS_BITS,
            "accumulators": 1,
            "streaming": 1,
            "ends_line": 1,  # The row has no more in this line.
            "last": 1,
            "warp": WARP_BITS,
        }
    )


class CopyWalker(wiring.Component):
    """Gives the pieces of each command, row by row. It takes the command as it makes the last.

    Latency: 1 cycle.
    Throughput: 1 piece per cycle.
    """

    command: stream.Interface  # A tile to copy.
    pieces: stream.Interface  # Its pieces.

    def __init__(self, size: int) -> None:
        self.size = size
        command, pieces = stream.Signature(CopyCommand), stream.Signature(piece(size))
        super().__init__({"command": In(command), "pieces": Out(pieces)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, out, size = (
            self.command.payload,
            Signal(piece(self.size), name="next_piece"),
            self.size,
        )
        bits, everything = exact_log2(size), Const(2**size - 1, size)
        row, along = Signal.like(job.rows, name="row"), Signal(len(job.row_bytes) + 1)
        remote_down, local_down = Signal.like(job.remote), Signal.like(job.local)

        remote, left = Signal.like(job.remote), Signal.like(along)
        lead = remote[:bits]  # Bytes of the row's first piece that come before the row.
        ends_row = left <= size
        before = Mux(along == 0, everything >> ~lead >> 1, 0)
        up_to_end = everything >> Mux(ends_row, (size - left)[:bits], 0)
        m.d.comb += [
            remote.eq(job.remote + remote_down + along),
            left.eq(lead + job.row_bytes - along),
            out.strobes.eq(up_to_end & ~before),
            out.part.eq(remote[bits:LINE_SHIFT]),
            out.line.eq(remote[LINE_SHIFT:]),
            Cat(out.skew, out.local).eq((job.local + local_down).shift_left(2) + along - lead),
            out.accumulators.eq(job.accumulators),
            out.streaming.eq(job.streaming),
            out.ends_line.eq(ends_row | remote[bits:LINE_SHIFT].all()),
            out.last.eq(ends_row & (row + 1 == job.rows)),
            out.warp.eq(job.warp),
        ]
        advances = ~self.pieces.valid | self.pieces.ready
        m.d.comb += self.command.ready.eq(advances & out.last)
        with m.If(advances):
            m.d.sync += [self.pieces.valid.eq(self.command.valid), self.pieces.payload.eq(out)]
        with m.If(advances & self.command.valid):
            with m.If(out.last):
                m.d.sync += [state.eq(0) for state in (row, along, remote_down, local_down)]
            with m.Elif(ends_row):
                m.d.sync += [
                    row.eq(row + 1),
                    along.eq(0),
                    remote_down.eq(remote_down + job.remote_pitch),
                    local_down.eq(local_down + job.local_pitch),
                ]
            with m.Else():
                m.d.sync += along.eq(along + size)
        m.d.sync += Assert(
            implies(self.command.valid, job.rows.any() & job.row_bytes.any()), "a copy is empty"
        )
        return m
