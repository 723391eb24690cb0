"""The engine that copies tiles from shared or accumulator memory out to global memory.

::

    commands > walker > read local memory > shift > gather a line > queue > write requests
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import LINE_BYTES
from warploom.hw.interfaces.commands import CopyCommand, Done
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.memory.bank_clients import VectorPort, vector_reader
from warploom.hw.memory.bus import LINE_ADDRESS_BITS, Bus, BusOp, BusPort, Line
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import register
from warploom.hw.tensor.copy_walker import CopyWalker

_AHEAD = 4
_Write = data.StructLayout(
    {"data": Line, "strobes": LINE_BYTES, "line": LINE_ADDRESS_BITS}
    | {"streaming": 1, "last": 1, "warp": WARP_BITS}
)


class StoreEngine(wiring.Component):
    """Runs copies in order, reading ``size`` bytes at a time through ports one word wider.

    Each row makes one request for each line that it touches, with strobes for just its own bytes.

    Latency: 3 cycles to the first request. ``done`` comes as the last one is accepted.
    Throughput: 1 piece per cycle, also from one command to the next.
    """

    commands: stream.Interface  # Tiles to copy.
    bus: BusPort  # Writes global memory.
    shared: VectorPort  # Reads shared memory.
    accumulators: VectorPort  # Reads accumulator memory.
    done: stream.Interface  # A command of this warp has finished.

    def __init__(self, size: int) -> None:
        self.size, port = size, Out(vector_reader(size // 4 + 1))
        super().__init__(
            {
                "commands": In(stream.Signature(CopyCommand)),
                "bus": Out(Bus),
                "shared": port,
                "accumulators": port,
                "done": Out(Done),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.walker = walker = CopyWalker(self.size)
        m.submodules.writes = writes = Queue(_Write, _AHEAD)
        connect(m, flipped(self.commands), walker.command)

        piece, arrived = walker.pieces.payload, Signal()
        wanted = walker.pieces.valid & (writes.level + arrived < _AHEAD)
        reads = wanted & Mux(piece.accumulators, self.accumulators.ready, self.shared.ready)
        m.d.comb += [
            self.shared.valid.eq(wanted & ~piece.accumulators),
            self.shared.address.eq(piece.local),
            self.accumulators.valid.eq(wanted & piece.accumulators),
            self.accumulators.address.eq(piece.local),
            walker.pieces.ready.eq(reads),
        ]
        m.d.sync += arrived.eq(reads)
        self._gather(m, arrived, piece.shape()(register(m, "piece", piece)), writes.put)

        request, write = self.bus.request, writes.get.payload
        m.d.comb += [
            request.valid.eq(writes.get.valid),
            request.payload.op.eq(BusOp.WRITE),
            request.payload.data.eq(write.data),
            request.payload.strobes.eq(write.strobes),
            request.payload.line.eq(write.line),
            request.payload.streaming.eq(write.streaming),
            request.payload.last.eq(write.last),
            writes.get.ready.eq(request.ready),
            self.bus.response.ready.eq(1),
            self.done.valid.eq(request.valid & request.ready & write.last),
            self.done.payload.eq(write.warp),
        ]
        m.d.sync += Assert(
            implies(writes.put.valid, writes.put.ready), "a line that was read is lost"
        )
        return m

    def _gather(self, m: Module, arrived: Value, piece: data.View, out: stream.Interface) -> None:
        """Put the piece that was just read in its place among the earlier ones of its line."""
        write, count, parts = out.payload, self.size // 4, LINE_BYTES // self.size
        pairs = zip(self.accumulators.data, self.shared.data, strict=True)
        read = [Mux(piece.accumulators, *pair) for pair in pairs]
        words = [(Cat(read[n : n + 2]) >> piece.skew.shift_left(3))[:32] for n in range(count)]

        for part in range(parts):
            places = [write.strobes.word_select(part, self.size)]
            places += [write.data[part * count + n] for n in range(count)]
            for place, value in zip(places, [piece.strobes, *words], strict=True):
                earlier = Signal.like(value, name="earlier")
                m.d.comb += place.eq(Mux(piece.part == part, value, earlier))
                with m.If(arrived):
                    m.d.sync += earlier.eq(Mux(piece.ends_line, 0, place))
        m.d.comb += [
            out.valid.eq(arrived & piece.ends_line),
            write.line.eq(piece.line),
            write.streaming.eq(piece.streaming),
            write.last.eq(piece.last),
            write.warp.eq(piece.warp),
        ]
