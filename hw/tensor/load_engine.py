"""The engine that copies tiles from global memory into shared or accumulator memory.

It does in the background what would otherwise cost the lanes a load and a store for every word.
One walker runs ahead and asks for lines, as many as the memory system will take. Answers come back
in order, so a second walker, going over the same tile, knows where each belongs.

::

    commands > line walker  > requests
             > queue > piece walker + responses > shift > local memory
"""

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect

from warploom.arch.config import LINE_BYTES
from warploom.hw.interfaces.commands import CopyCommand, Done
from warploom.hw.memory.bank_clients import VectorPort, vector_writer
from warploom.hw.memory.bus import LINE_WORDS, Bus, BusOp, BusPort
from warploom.hw.parts.bits import select
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue
from warploom.hw.tensor.copy_walker import CopyWalker

_COMMANDS_IN_FLIGHT = 8


class LoadEngine(wiring.Component):
    """Runs copies in order, writing ``size`` bytes at a time through ports one word wider.

    Latency: that of global memory, and 2 cycles. ``done`` comes with the last write.
    Throughput: 1 request and 1 piece per cycle, also from one command to the next.
    Backpressure: ``bus.response.ready`` depends combinationally on the memories' ``ready``.
    """

    commands: stream.Interface  # Tiles to copy.
    bus: BusPort  # Reads global memory.
    shared: VectorPort  # Writes shared memory.
    accumulators: VectorPort  # Writes accumulator memory.
    done: stream.Interface  # A command of this warp has finished.

    def __init__(self, size: int) -> None:
        self.size, port = size, Out(vector_writer(size // 4 + 1))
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
        m.submodules.awaited = awaited = Queue(CopyCommand, _COMMANDS_IN_FLIGHT)
        m.submodules.piece_walker = walker = CopyWalker(self.size)
        connect(m, awaited.get, walker.command)
        self._request(m, awaited.put)
        self._deliver(m, walker.pieces)
        return m

    def _request(self, m: Module, awaited: stream.Interface) -> None:
        m.submodules.line_walker = walker = CopyWalker(LINE_BYTES)
        request, line, announced = self.bus.request, walker.pieces.payload, Signal()
        m.d.comb += [
            awaited.valid.eq(self.commands.valid & ~announced),
            awaited.payload.eq(self.commands.payload),
            walker.command.valid.eq(self.commands.valid & (announced | awaited.ready)),
            walker.command.payload.eq(self.commands.payload),
            self.commands.ready.eq(walker.command.valid & walker.command.ready),
            request.valid.eq(walker.pieces.valid),
            request.payload.op.eq(BusOp.READ),
            request.payload.line.eq(line.line),
            request.payload.streaming.eq(line.streaming),
            request.payload.last.eq(line.last),
            walker.pieces.ready.eq(request.ready),
        ]
        m.d.sync += announced.eq(walker.command.valid & ~self.commands.ready)

    def _deliver(self, m: Module, pieces: stream.Interface) -> None:
        piece, response, count = pieces.payload, self.bus.response, self.size // 4
        line, held = (
            [Signal(32, name=f"line_{n}", reset_less=True) for n in range(LINE_WORDS)],
            Signal(),
        )
        written = held & Mux(piece.accumulators, self.accumulators.ready, self.shared.ready)
        m.d.comb += [
            pieces.ready.eq(written),
            response.ready.eq(~held | (written & piece.ends_line)),
            self.shared.valid.eq(held & ~piece.accumulators),
            self.accumulators.valid.eq(held & piece.accumulators),
            self.done.valid.eq(written & piece.last),
            self.done.payload.eq(piece.warp),
        ]
        with m.If(response.ready):
            m.d.sync += held.eq(response.valid)
            with m.If(response.valid):
                m.d.sync += [word.eq(response.payload[n]) for n, word in enumerate(line)]

        # Moving up by the skew, each word takes its low bytes from the word before.
        words = [
            Const(0, 32),
            *(select(piece.part, line[n::count]) for n in range(count)),
            Const(0, 32),
        ]
        strobes = [
            Const(0, 4),
            *(piece.strobes.word_select(n, 4) for n in range(count)),
            Const(0, 4),
        ]
        back = Signal(3)
        m.d.comb += back.eq(4 - piece.skew)
        for n in range(count + 1):
            word = (Cat(words[n : n + 2]) >> back.shift_left(3))[:32]
            strobe = (Cat(strobes[n : n + 2]) >> back)[:4]
            for port in (self.shared, self.accumulators):
                m.d.comb += [port.data[n].eq(word), port.strobes[n].eq(strobe)]
        m.d.comb += [port.address.eq(piece.local) for port in (self.shared, self.accumulators)]
        m.d.sync += Assert(implies(held, pieces.valid), "a line arrives that no copy waits for")
