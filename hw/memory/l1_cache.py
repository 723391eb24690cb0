"""A core's data cache.

It keeps the lines that the core has read lately, so that neighbouring threads and repeated loads
do not each travel to the L2. Nothing keeps it coherent with other cores. Instead, every write goes
straight on, accesses that must see other cores' writes go past it, and a fence empties it.
"""

from amaranth.hdl import Assert, Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import LINE_BYTES, Config
from warploom.hw.memory.bus import Bus, BusOp, BusPort, Line, Request
from warploom.hw.memory.data_array import ALL_BYTES, DataArray
from warploom.hw.memory.tag_array import TagArray
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue

L1Events = data.StructLayout({"l1_hits": 1, "l1_misses": 1})

_WAITING_WRITES = 8


class Action(enum.Enum, shape=2):
    """What an access does on reaching the data."""

    HIT = 0  # Answer with the stored line.
    FILL = 1  # Answer with the line from memory, and store it.
    FORWARD = 2  # Answer with the line from memory.
    UPDATE = 3  # Store the bytes of a write.


class L1Cache(wiring.Component):
    """A non-blocking, write-through cache of ``config.l1_bytes``; with 0 it is only wires.

    Latency: 3 cycles for a hit; anything else is handed on after 2, and answered as memory answers.
    Throughput: 1 request per cycle, with ``config.loads_in_flight`` reads waiting.
    ``invalidate`` may pulse at any time: no read accepted from then on is given an earlier line.
    """

    core: BusPort  # From the coalescer.
    memory: BusPort  # To the arbiter.
    invalidate: Signal  # Drops every line.
    idle: Signal  # No request is still to be handed on.
    active: Signal  # It needs its clock in this cycle.
    events: data.View  # What to add to the counters in this cycle.

    def __init__(self, config: Config) -> None:
        self.lines, self.in_flight = config.l1_bytes // LINE_BYTES, config.loads_in_flight
        self.ways = config.l1_ways
        status = {"invalidate": In(1), "idle": Out(1), "active": Out(1), "events": Out(L1Events)}
        super().__init__({"core": In(Bus), "memory": Out(Bus), **status})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self.lines == 0:
            fence = self.core.request.payload.op == BusOp.FENCE
            connect(m, flipped(self.core), flipped(self.memory))
            m.d.comb += self.idle.eq(1)
            with m.If(fence):
                m.d.comb += [self.memory.request.valid.eq(0), self.core.request.ready.eq(1)]
            return m

        access = data.StructLayout({"slot": range(self.lines), "action": Action})
        write = data.StructLayout({"data": Line, "strobes": LINE_BYTES})
        m.submodules.tags = tags = TagArray(self.lines, self.ways)
        m.submodules.array = array = DataArray(access, self.in_flight, self.lines)
        m.submodules.writes = writes = Queue(write, _WAITING_WRITES)
        m.submodules.outgoing = outgoing = Queue(Request, 2)
        connect(m, outgoing.get, flipped(self.memory.request))
        self._look_up(m, tags, array, writes, outgoing.put)
        self._answer(m, array, writes)
        busy = self.core.request.valid | ~self.idle | ~array.empty
        m.d.comb += self.active.eq(busy | self.invalidate)
        return m

    def _look_up(
        self, m: Module, tags: TagArray, array: DataArray, writes: Queue, onward: stream.Interface
    ) -> None:
        incoming = self.core.request
        valid, request, done = Signal(), Signal(Request, reset_less=True), Signal()
        m.d.comb += [
            incoming.ready.eq(~valid | done),
            tags.line.eq(Mux(incoming.ready, incoming.payload.line, request.line)),
            self.idle.eq(~valid & ~self.memory.request.valid),
        ]
        with m.If(incoming.ready):
            m.d.sync += valid.eq(incoming.valid)
            with m.If(incoming.valid):
                m.d.sync += request.eq(incoming.payload)

        # Whether the access joins the miss queue, and whether it goes on to the L2.
        queued, sent, action = Signal(), Signal(), array.put.payload.action
        with m.Switch(request.op):
            with m.Case(BusOp.READ):
                m.d.comb += [queued.eq(1), sent.eq(~tags.hit | request.bypass)]
                m.d.comb += [action.eq(Mux(sent, Action.FILL, Action.HIT)), tags.insert.eq(done)]
                m.d.comb += self.events.l1_hits.eq(done & ~sent)
                m.d.comb += self.events.l1_misses.eq(done & sent & ~request.bypass)
            with m.Case(BusOp.WRITE):
                # With no room to wait, dropping the line is quicker than holding up the write.
                m.d.comb += [queued.eq(tags.hit & writes.put.ready & array.put.ready), sent.eq(1)]
                m.d.comb += [action.eq(Action.UPDATE), tags.remove.eq(done & ~queued)]
                m.d.comb += writes.put.valid.eq(done & queued)
            with m.Case(BusOp.ATOMIC):
                m.d.comb += [
                    queued.eq(1),
                    sent.eq(1),
                    action.eq(Action.FORWARD),
                    tags.remove.eq(done),
                ]
        # The tags answer late in the cycle, so an access waits for all that it might need.
        is_answered = (request.op == BusOp.READ) | (request.op == BusOp.ATOMIC)
        m.d.comb += [
            done.eq(valid & onward.ready & (array.put.ready | ~is_answered)),
            onward.valid.eq(done & sent),
            onward.payload.eq(request),
            array.put.valid.eq(done & queued),
            array.put.payload.slot.eq(tags.slot),
            writes.put.payload.data.eq(request.data),
            writes.put.payload.strobes.eq(request.strobes),
            tags.clear.eq(self.invalidate | valid & (request.op == BusOp.FENCE)),
        ]

    def _answer(self, m: Module, array: DataArray, writes: Queue) -> None:
        head, arriving, answer = array.head, self.memory.response, self.core.response
        action = head.payload.action
        m.d.comb += [
            answer.payload.eq(Mux(action == Action.HIT, array.stored, arriving.payload)),
            array.update.eq(
                Mux(action == Action.UPDATE, writes.get.payload.data, arriving.payload)
            ),
        ]
        with m.If(head.valid), m.Switch(action):
            with m.Case(Action.HIT):
                m.d.comb += [answer.valid.eq(1), head.ready.eq(answer.ready)]
            with m.Case(Action.FILL, Action.FORWARD):
                m.d.comb += [answer.valid.eq(arriving.valid), arriving.ready.eq(answer.ready)]
                m.d.comb += head.ready.eq(arriving.valid & answer.ready)
                m.d.comb += array.strobes.eq(Mux(action == Action.FILL, ALL_BYTES, 0))
            with m.Case(Action.UPDATE):
                m.d.comb += [head.ready.eq(1), writes.get.ready.eq(1)]
                m.d.comb += array.strobes.eq(writes.get.payload.strobes)
        m.d.sync += [
            Assert(implies(arriving.valid, ~array.empty), "a line arrives that no miss waits for"),
            Assert(
                implies(head.valid & (action == Action.UPDATE), writes.get.valid),
                "a write has lost its data",
            ),
        ]
