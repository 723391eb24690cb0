"""Cuts a matrix product of any size into tile products that fit the array.

In one *tile product* the array holds one tile of B, and all m rows of a strip of A go through it,
adding to a strip of D. The tiles go along n first and then along k. That keeps the sums in order of
k, and leaves as much time as possible before a tile product needs the results of an earlier one.

::

       A (m x k)         B (k x n)         D (m x n)
     | .  X  . |       | .  .  . |       | .  .  X |
     | .  X  . |   @   | .  .  X |   >   | .  .  X |
     | .  X  . |       | .  .  . |       | .  .  X |

From here on k counts the array's 16-bit slots, of which a TF32 takes two.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.interfaces.commands import PITCH_BITS, WORD_ADDRESS_BITS, MmaCommand
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.parts.invariants import implies

LENGTH_BITS = 6  # For a count of up to the largest array's depth or columns.

#: ``vectors`` rows of ``length`` operands in shared memory; if ``transposed``, stored as columns.
#: With ``split``, a row in memory holds TF32s of one k, and makes two rows of slots: their low
#: halves, and then their high halves.
Tile = data.StructLayout(
    {
        "address": WORD_ADDRESS_BITS,
        "pitch": PITCH_BITS,
        "vectors": 10,
        "length": LENGTH_BITS,
        "format": MmaFormat,
        "unsigned": 1,
        "transposed": 1,
        "split": 1,
    }
)

#: The columns of D that a tile product works on. ``last`` marks a command's last one.
Strip = data.StructLayout(
    {
        "address": WORD_ADDRESS_BITS,
        "pitch": PITCH_BITS,
        "columns": LENGTH_BITS,
        "accumulate": 1,
        "last": 1,
        "warp": WARP_BITS,
    }
)


def words_of(operands: int, tile: data.View) -> Value:
    """The words that this many operands take along one of the tile's rows in memory."""
    packed = Mux(tile.format == MmaFormat.INT8, operands // 4, operands // 2)
    return Mux(tile.split, operands, packed)


def _words_down(operands: int, tile: data.View) -> Value:
    """The words from one of the tile's rows in memory to that of this many operands later."""
    return Mux(tile.split, tile.pitch * (operands // 2), tile.pitch * operands)


class Tiler(wiring.Component):
    """Sends the three parts of each tile product at once, and takes the command with the last.

    Latency: none.
    Throughput: 1 tile product per cycle.
    Backpressure: the outputs are valid only while all three are ready, so they must go to queues.
    """

    command: stream.Interface  # A matrix product.
    a: stream.Interface  # The strip of A of each tile product.
    b: stream.Interface  # Its tile of B.
    d: stream.Interface  # Its strip of D.

    def __init__(self, depth: int, columns: int, tf32: bool = True) -> None:
        self.depth, self.columns, self.tf32 = depth, columns, tf32
        command, tiles = In(stream.Signature(MmaCommand)), Out(stream.Signature(Tile))
        strips = Out(stream.Signature(Strip))
        super().__init__({"command": command, "a": tiles, "b": tiles, "d": strips})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, depth, columns = self.command.payload, self.depth, self.columns
        a, b, d = self.a.payload, self.b.payload, self.d.payload
        k, n = Signal(len(job.k) + 1), Signal.like(job.n, name="n")
        a_down_k, b_down_k, b_along_n = (Signal(WORD_ADDRESS_BITS) for _ in range(3))

        tf32 = (job.format == MmaFormat.TF32) & self.tf32
        slots = Mux(tf32, 2 * job.k, job.k)
        last_k, last_n = k + depth >= slots, n + columns >= job.n
        m.d.comb += [
            a.address.eq(job.a + a_down_k),
            a.pitch.eq(job.a_pitch),
            a.vectors.eq(job.m),
            a.length.eq(Mux(last_k, slots - k, depth)),
            a.format.eq(job.format),
            a.unsigned.eq(job.unsigned_a),
            a.transposed.eq(job.transpose_a),
            a.split.eq(tf32 & job.transpose_a),
            b.address.eq(job.b + b_down_k + b_along_n),
            b.pitch.eq(job.b_pitch),
            b.vectors.eq(a.length),
            b.length.eq(Mux(last_n, job.n - n, columns)),
            b.format.eq(job.format),
            b.unsigned.eq(job.unsigned_b),
            b.transposed.eq(job.transpose_b),
            b.split.eq(tf32 & ~job.transpose_b),
            d.address.eq(job.d + n),
            d.pitch.eq(job.d_pitch),
            d.columns.eq(b.length),
            d.accumulate.eq(job.accumulate | (k != 0)),
            d.last.eq(last_k & last_n),
            d.warp.eq(job.warp),
        ]

        outputs = [self.a, self.b, self.d]
        sent = self.command.valid & Cat(output.ready for output in outputs).all()
        m.d.comb += [output.valid.eq(sent) for output in outputs]
        m.d.comb += self.command.ready.eq(sent & d.last)

        with m.If(sent & ~last_n):
            step = Mux(b.transposed, _words_down(columns, b), words_of(columns, b))
            m.d.sync += [n.eq(n + columns), b_along_n.eq(b_along_n + step)]
        with m.Elif(sent & ~last_k):
            m.d.sync += [
                Cat(n, b_along_n).eq(0),
                k.eq(k + depth),
                a_down_k.eq(
                    a_down_k + Mux(a.transposed, _words_down(depth, a), words_of(depth, a))
                ),
                b_down_k.eq(
                    b_down_k + Mux(b.transposed, words_of(depth, b), _words_down(depth, b))
                ),
            ]
        with m.Elif(sent):
            m.d.sync += Cat(n, k, a_down_k, b_down_k, b_along_n).eq(0)
        m.d.sync += Assert(
            implies(sent, job.m.any() & job.n.any() & job.k.any()), "a product is empty"
        )
        return m
