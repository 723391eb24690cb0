"""The coalescer turns the addresses of a warp into as few memory requests as it can.

All lanes in the same 64-byte line share a request (``line_splitter.py``). 32 consecutive floats
cost two requests; 32 floats a row apart cost 32. That factor is why GPU programmers care which
thread touches which address.

    lanes > pick a line > request ...... response > gather > registers
                 '--------> tickets, in order --------^
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import (
    LOADS,
    access,
    atomic_operands,
    describe_row,
    returns_data,
)
from warploom.hw.core.load_store.gather import Gather, fill_ticket, ticket
from warploom.hw.core.load_store.line_splitter import LineSplitter, Sharing
from warploom.hw.core.load_store.scatter import scatter
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import result
from warploom.hw.memory.bus import LINE_SHIFT, LINE_WORDS, Bus, BusOp, BusPort
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.queue import Queue


class Coalescer(wiring.Component):
    """The lanes' path to global memory, with up to ``in_flight`` lines on their way back.

    Latency: 1 cycle to the first request. Throughput: 1 line per cycle; for atomics, 1 lane.
    """

    accesses: stream.Interface  # Beats of loads, stores and atomics, with an address for each lane.
    bus: BusPort  # Global memory.
    results: stream.Interface  # What loads and atomics write to a register.
    copied: stream.Interface  # What asynchronous copies have read, in the same form.
    sending: Signal  # Requests are still to be made.
    seen: data.View  # For observers: whom this request serves.
    idle: Signal  # No request or result is under way.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int, in_flight: int) -> None:
        self.lanes, self.in_flight = lanes, in_flight
        super().__init__(
            {
                "accesses": In(stream.Signature(access(lanes))),
                "bus": Out(Bus),
                "results": Out(stream.Signature(result(lanes))),
                "copied": Out(stream.Signature(result(lanes))),
                "seen": Out(RowAccess),
                **dict.fromkeys(["sending", "idle", "active"], Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, request = Module(), self.bus.request
        held = Signal(access(self.lanes), reset_less=True)  # The beat that is being served.
        op = held.to.op

        # The splitter names the lanes of one request after another.
        m.submodules.splitter = splitter = LineSplitter(self.lanes)
        groups, sent = splitter.groups, moves(request)
        leaves = sent | held.void
        served, closes = groups.payload.lanes, groups.payload.last
        m.d.comb += [
            self.accesses.ready.eq(~self.sending | leaves & closes),
            splitter.beat.valid.eq(moves(self.accesses)),
            splitter.beat.payload.eq(self.accesses.payload.mask),
            splitter.addresses.eq(held.addresses),
            groups.ready.eq(leaves),
        ]
        with m.If(self.accesses.ready):
            m.d.sync += held.eq(self.accesses.payload)
        self._make_request(m, held, splitter)

        # A request that will be answered leaves a ticket: which lanes want which of its bytes.
        m.submodules.tickets = tickets = Queue(ticket(self.lanes), self.in_flight)
        fill_ticket(m, tickets.put.payload, held, served, closes)
        m.d.comb += [
            self.sending.eq(groups.valid),
            request.valid.eq(self.sending & ~held.void & (tickets.put.ready | ~returns_data(op))),
            tickets.put.valid.eq(sent & returns_data(op)),
        ]
        self._gather_lines(m, tickets.get)

        # Accesses that must see other cores' writes go past the L1, with nothing between them.
        polls = op.matches(MemoryOp.ATOMIC, MemoryOp.LOAD_VOLATILE)
        m.d.comb += [
            request.payload.bypass.eq(polls),
            request.payload.hold.eq(polls & ~closes),
            request.payload.last.eq(held.traced & closes),
        ]
        describe_row(m, self.seen, held, served)
        return m

    def _make_request(self, m: Module, held: data.View, splitter: LineSplitter) -> None:
        """Fills in the request for the splitter's group of lanes."""
        request, group = self.bus.request.payload, splitter.groups.payload
        m.d.comb += [
            request.line.eq(group.address[LINE_SHIFT:]),
            request.word.eq(group.address[2:LINE_SHIFT]),
            request.atomic.eq(held.atomic),
        ]
        with m.Switch(held.to.op):
            with m.Case(*LOADS, MemoryOp.COPY_ASYNC):
                m.d.comb += [splitter.sharing.eq(Sharing.BY_LINE), request.op.eq(BusOp.READ)]
            with m.Case(MemoryOp.STORE):
                m.d.comb += [splitter.sharing.eq(Sharing.BY_LINE), request.op.eq(BusOp.WRITE)]
                row, strobes = scatter(m, held, group.lanes, LINE_WORDS)
                m.d.comb += [request.data.eq(row), request.strobes.eq(strobes)]
            with m.Case(MemoryOp.ATOMIC):
                m.d.comb += [splitter.sharing.eq(Sharing.NONE), request.op.eq(BusOp.ATOMIC)]
                m.d.comb += request.data.eq(Cat(atomic_operands(held, group.leader)))
            with m.Case(MemoryOp.FENCE):
                m.d.comb += [splitter.sharing.eq(Sharing.ALL), request.op.eq(BusOp.FENCE)]

    def _gather_lines(self, m: Module, tickets: stream.Interface) -> None:
        """Lines come back in the order of their requests, so the oldest ticket is the right one."""
        m.submodules.gather = gather = sleeps_when_idle(Gather(self.lanes, LINE_WORDS))
        is_copy = gather.op == MemoryOp.COPY_ASYNC
        for port, is_meant in [(self.results, ~is_copy), (self.copied, is_copy)]:
            m.d.comb += port.valid.eq(gather.results.valid & is_meant)
            m.d.comb += port.payload.eq(gather.results.payload)
        m.d.comb += gather.results.ready.eq(Mux(is_copy, self.copied.ready, self.results.ready))
        response = self.bus.response
        m.d.comb += [
            gather.rows.valid.eq(response.valid),
            gather.rows.payload.row.eq(response.payload),
            gather.rows.payload.ticket.eq(tickets.payload),
            response.ready.eq(gather.rows.ready),
            tickets.ready.eq(moves(response)),
            self.idle.eq(~self.sending & ~tickets.valid & ~gather.results.valid),
            self.active.eq(self.accesses.valid | self.sending | gather.active),
        ]
        m.d.sync += Assert(implies(response.valid, tickets.valid), "a line came unasked")
