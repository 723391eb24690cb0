"""The coalescer turns the addresses of a warp into as few memory requests as it can.

Each cycle it takes the first lane that is still waiting, and serves with it all lanes in the same
64-byte line. 32 consecutive floats cost two requests; 32 floats a row apart cost 32. That factor is
why GPU programmers care which thread touches which address.

    lanes > pick a line > request ...... response > gather > registers
                 '--------> tickets, in order --------^
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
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
from warploom.hw.core.load_store.scatter import scatter
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import result
from warploom.hw.memory.bus import LINE_SHIFT, LINE_WORDS, Bus, BusOp, BusPort
from warploom.hw.parts.bits import first_set, lowest_bit
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import wire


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
        pending = Signal(self.lanes)  # Its lanes that have not had their request yet.
        op = held.to.op

        served = self._pick_line(m, held, pending)
        closes, sent = served == pending, moves(request)
        m.d.comb += self.accesses.ready.eq(~self.sending | sent & closes)
        with m.If(moves(self.accesses)):
            m.d.sync += [held.eq(self.accesses.payload), pending.eq(self.accesses.payload.mask)]
        with m.Else():
            m.d.sync += pending.eq(Mux(sent, pending & ~served, pending))

        # A request that will be answered leaves a ticket: which lanes want which of its bytes.
        m.submodules.tickets = tickets = Queue(ticket(self.lanes), self.in_flight)
        fill_ticket(m, tickets.put.payload, held, served, closes)
        m.d.comb += [
            self.sending.eq(pending.any()),
            request.valid.eq(self.sending & (tickets.put.ready | ~returns_data(op))),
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
        m.d.sync += Assert(implies(pending, served), "a request serves no lane")
        return m

    def _pick_line(self, m: Module, held: data.View, pending: Value) -> Value:
        """Makes the request of the first pending lane. Returns all the lanes that it serves."""
        request, served = self.bus.request.payload, Signal(self.lanes)
        leader = wire(m, "leader", first_set(pending))
        address = wire(m, "address", held.addresses[leader])
        line = address[LINE_SHIFT:]
        same_line = Cat(held.addresses[n][LINE_SHIFT:] == line for n in range(self.lanes))
        m.d.comb += [
            request.line.eq(line),
            request.word.eq(address[2:LINE_SHIFT]),
            request.atomic.eq(held.atomic),
        ]
        with m.Switch(held.to.op):
            with m.Case(*LOADS, MemoryOp.COPY_ASYNC):
                m.d.comb += [served.eq(pending & same_line), request.op.eq(BusOp.READ)]
            with m.Case(MemoryOp.STORE):
                m.d.comb += [served.eq(pending & same_line), request.op.eq(BusOp.WRITE)]
                row, strobes = scatter(m, held, served, LINE_WORDS)
                m.d.comb += [request.data.eq(row), request.strobes.eq(strobes)]
            with m.Case(MemoryOp.ATOMIC):  # Each lane must see the result of the one before.
                m.d.comb += [served.eq(lowest_bit(pending)), request.op.eq(BusOp.ATOMIC)]
                m.d.comb += request.data.eq(Cat(atomic_operands(held, leader)))
            with m.Case(MemoryOp.FENCE):
                m.d.comb += [served.eq(pending), request.op.eq(BusOp.FENCE)]
        return served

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
