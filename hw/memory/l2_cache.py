"""The cache that all cores share, and the place where atomics are done.

Every request to global memory passes here in single file, which is what gives all cores one view
of memory. Writes and the results of atomics go through to DRAM at once, so no line is ever dirty
and emptying the cache takes one cycle. A GPU without an L2 has this block with room for one line:
an atomic needs somewhere to hold its line.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import LINE_BYTES
from warploom.arch.operations import AtomicOp
from warploom.hw.memory.atomics import AtomicAlu
from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.axi_master import AxiMaster, Write
from warploom.hw.memory.bus import LINE_WORDS, BusOp, Line, Request
from warploom.hw.memory.data_array import ALL_BYTES, DataArray
from warploom.hw.memory.tag_array import TagArray
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue

L2Events = data.StructLayout({"l2_hits": 1, "l2_misses": 1})


def requests_from(clients: int) -> stream.Signature:
    """Requests, each with the number of its client."""
    return stream.Signature(data.StructLayout({"request": Request, "client": range(clients)}))


def responses_to(clients: int) -> stream.Signature:
    """Lines, each with the number of its client."""
    return stream.Signature(data.StructLayout({"data": Line, "client": range(clients)}))


class L2Cache(wiring.Component):
    """A non-blocking, write-through cache of ``size`` bytes, or one channel's slice of it.

    Reads, and writes of whole lines, allocate unless they are ``streaming``.

    Latency: 3 cycles for a hit with no miss ahead of it.
    Throughput: 1 request per cycle, atomics on one word included, with ``outstanding`` writes and
    twice as many requests waiting. A float addition takes 3 cycles.
    ``invalidate`` acts at once. ``idle`` is high when all is answered and has reached DRAM.
    """

    request: stream.Interface  # From the arbiter.
    response: stream.Interface  # To the arbiter, in order.
    axi: Axi4Port  # To the DRAM controller.
    invalidate: Signal  # Drops every line.
    idle: Signal  # All is answered, and has reached DRAM.
    events: data.View  # What to add to the counters in this cycle.

    def __init__(
        self, size: int, ways: int, outstanding: int, clients: int, channels: int = 1
    ) -> None:
        self.lines, self.ways = max(1, size // channels // LINE_BYTES), ways
        self.outstanding, self.clients, self.channels = outstanding, clients, channels
        streams = {"request": In(requests_from(clients)), "response": Out(responses_to(clients))}
        status = {"invalidate": In(1), "idle": Out(1), "events": Out(L2Events)}
        super().__init__({**streams, "axi": Out(Axi4), **status})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access = data.StructLayout(
            {
                "slot": range(self.lines),
                "op": BusOp,
                "fills": 1,  # Its line comes from DRAM.
                "cached": 1,  # Its line has a slot.
                "atomic": AtomicOp,
                "word": range(LINE_WORDS),
                "client": range(self.clients),
            }
        )
        m.submodules.tags = tags = TagArray(self.lines, self.ways, self.channels)
        m.submodules.array = array = DataArray(access, 2 * self.outstanding, self.lines)
        m.submodules.operands = operands = Queue(Write, self.outstanding)
        m.submodules.master = master = AxiMaster(self.outstanding)
        connect(m, master.axi, flipped(self.axi))
        self._look_up(m, tags, array, operands, master)
        self._finish(m, array, operands, master)
        return m

    def _look_up(
        self, m: Module, tags: TagArray, array: DataArray, operands: Queue, master: AxiMaster
    ) -> None:
        incoming, access = self.request, array.put.payload
        valid, request, done = Signal(), Signal(Request, reset_less=True), Signal()
        with m.If(incoming.ready):
            m.d.sync += valid.eq(incoming.valid)
            with m.If(incoming.valid):
                m.d.sync += request.eq(incoming.payload.request)
                m.d.sync += access.client.eq(incoming.payload.client)

        # An atomic both reads and writes. An access goes on once all that it needs has room.
        reads, writes = request.op != BusOp.WRITE, request.op != BusOp.READ
        room = array.put.ready & (~writes | master.reserve.ready)
        m.d.comb += [
            incoming.ready.eq(~valid | done),
            tags.line.eq(Mux(incoming.ready, incoming.payload.request.line, request.line)),
            tags.insert.eq(done & access.cached),
            tags.clear.eq(self.invalidate),
            done.eq(valid & room & (~access.fills | master.read.ready)),
            master.read.valid.eq(valid & room & access.fills),
            master.read.payload.eq(request.line),
            master.reserve.valid.eq(done & writes),
            master.reserve.payload.eq(request.line),
            operands.put.valid.eq(done & writes),
            operands.put.payload.data.eq(request.data),
            operands.put.payload.strobes.eq(request.strobes),
            array.put.valid.eq(done),
            access.slot.eq(tags.slot),
            access.op.eq(request.op),
            access.fills.eq(reads & ~tags.hit),
            access.cached.eq(tags.hit | (reads | request.strobes.all()) & ~request.streaming),
            access.atomic.eq(request.atomic),
            access.word.eq(request.word),
            self.idle.eq(~valid & array.empty & master.idle),
        ]
        if self.lines > 1:
            m.d.comb += self.events.l2_hits.eq(done & reads & tags.hit)
            m.d.comb += self.events.l2_misses.eq(done & reads & ~tags.hit)
        m.d.sync += Assert(~valid | (request.op != BusOp.FENCE), "a fence has passed the L1")
        m.d.sync += Assert(operands.put.ready | ~operands.put.valid, "a reserved write has no room")

    def _finish(self, m: Module, array: DataArray, operands: Queue, master: AxiMaster) -> None:
        head, access, given = array.head, array.head.payload, operands.get.payload
        reads, writes = access.op != BusOp.WRITE, access.op != BusOp.READ
        m.submodules.alu = alu = AtomicAlu()

        # The oldest access finishes when its line is here, and its answer and write can leave.
        arrived = head.valid & (~access.fills | master.fill.valid)
        has_line = Mux(access.op == BusOp.ATOMIC, alu.done, arrived)
        can_answer, can_write = ~reads | self.response.ready, ~writes | master.write.ready
        line = self.response.payload.data
        m.d.comb += [
            line.eq(Mux(access.fills, master.fill.payload, array.stored)),
            self.response.payload.client.eq(access.client),
            self.response.valid.eq(has_line & reads & can_write),
            master.write.valid.eq(has_line & writes & can_answer),
            master.write.payload.data.eq(array.update),
            head.ready.eq(has_line & can_answer & can_write),
            master.fill.ready.eq(head.ready & access.fills),
            operands.get.ready.eq(head.ready & writes),
        ]

        # An atomic changes one word of the line, or one aligned pair of words.
        pair, odd = line.as_value().word_select(access.word[1:], 64), access.word[0]
        m.d.comb += [
            alu.valid.eq(arrived),
            alu.taken.eq(head.ready),
            alu.op.eq(access.atomic),
            alu.old.eq(Mux(odd, pair[32:], pair)),
            alu.operand.eq(Cat(given.data[0], given.data[1])),
            alu.compare.eq(Cat(given.data[2], given.data[3])),
        ]
        changed = Signal(Line)
        new_pair = Mux(odd, Cat(pair[:32], alu.new[:32]), alu.new)
        m.d.comb += [
            changed.eq(line),
            changed.as_value().word_select(access.word[1:], 64).eq(new_pair),
        ]

        strobes = master.write.payload.strobes
        with m.If(access.op == BusOp.WRITE):
            m.d.comb += [array.update.eq(given.data), strobes.eq(given.strobes)]
            m.d.comb += array.strobes.eq(Mux(access.cached, strobes, 0))
        with m.Elif(access.op == BusOp.ATOMIC):
            own_bytes = Mux(access.atomic == AtomicOp.CAS64, 0xFF, 0xF) << 4 * access.word
            m.d.comb += [array.update.eq(changed), strobes.eq(own_bytes)]
            m.d.comb += array.strobes.eq(ALL_BYTES)
        with m.Else():
            kept = access.fills & access.cached
            m.d.comb += [array.update.eq(line), array.strobes.eq(Mux(kept, ALL_BYTES, 0))]
        m.d.sync += [
            Assert(implies(head.valid & writes, operands.get.valid), "a write has lost its data"),
            Assert(
                implies(master.fill.valid, ~array.empty), "a line arrives that no miss waits for"
            ),
        ]
