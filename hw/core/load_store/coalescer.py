"""The coalescer turns the addresses of a warp into as few memory requests as it can.

Each cycle it takes the first lane that is still waiting, and serves with it all lanes in the same
64-byte line. 32 consecutive floats cost two requests; 32 floats a row apart cost 32. That factor is
why GPU programmers care which thread touches which address.

    lanes > pick a line > request ...... response > gather > registers
                 '--------> tickets, in order --------^
"""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import (
    Pass,
    access,
    atomic_operands,
    describe_pass,
    returns_data,
)
from warploom.hw.core.load_store.gather import Gather, fill_ticket, ticket
from warploom.hw.core.load_store.scatter import scatter
from warploom.hw.interfaces.pipeline import result
from warploom.hw.memory.bus import LINE_SHIFT, LINE_WORDS, Bus, BusOp
from warploom.hw.parts.bits import first_set, lowest_bit
from warploom.hw.parts.clock_gate import gated
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import wire


class Coalescer(wiring.Component):
    """The lanes' path to global memory, with up to ``in_flight`` lines on their way back.

    Latency: 1 cycle to the first request. Throughput: 1 line per cycle; for atomics, 1 lane.
    """

    accesses: stream.Interface
    bus: Any
    results: stream.Interface
    sending: Signal  # Requests are still to be made.
    seen: data.View
    idle: Signal
    active: Signal

    def __init__(self, lanes: int, in_flight: int) -> None:
        self.lanes, self.in_flight = lanes, in_flight
        super().__init__(
            {
                "accesses": In(stream.Signature(access(lanes))),
                "bus": Out(Bus),
                "results": Out(stream.Signature(result(lanes))),
                "seen": Out(Pass),
                **dict.fromkeys(["sending", "idle", "active"], Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        gather = Gather(self.lanes, LINE_WORDS)
        m.submodules.tickets = tickets = Queue(ticket(self.lanes), self.in_flight)
        m.submodules.gather = gated(gather, gather.active)
        wiring.connect(m, gather.results, wiring.flipped(self.results))

        held, pending = Signal(access(self.lanes), reset_less=True), Signal(self.lanes)
        op, request = held.to.op, self.bus.request
        leader = wire(m, "leader", first_set(pending))
        address = wire(m, "address", held.addresses[leader])
        same_line = Cat(
            held.addresses[n][LINE_SHIFT:] == address[LINE_SHIFT:] for n in range(self.lanes)
        )
        served = Signal(self.lanes)
        with m.Switch(op):
            with m.Case(MemoryOp.ATOMIC):
                m.d.comb += [served.eq(lowest_bit(pending)), request.payload.op.eq(BusOp.ATOMIC)]
                m.d.comb += request.payload.data.eq(Cat(atomic_operands(held, leader)))
            with m.Case(MemoryOp.FENCE):
                m.d.comb += [served.eq(pending), request.payload.op.eq(BusOp.FENCE)]
            with m.Case(MemoryOp.STORE):
                m.d.comb += [served.eq(pending & same_line), request.payload.op.eq(BusOp.WRITE)]
                row, strobes = scatter(m, held, served, LINE_WORDS)
                m.d.comb += [request.payload.data.eq(row), request.payload.strobes.eq(strobes)]
            with m.Default():
                m.d.comb += [served.eq(pending & same_line), request.payload.op.eq(BusOp.READ)]

        closes, sent = served == pending, request.valid & request.ready
        polls = op.matches(MemoryOp.ATOMIC, MemoryOp.LOAD_VOLATILE)
        describe_pass(m, self.seen, held, served)
        fill_ticket(m, tickets.put.payload, held, served, closes)
        m.d.comb += [
            self.sending.eq(pending.any()),
            request.valid.eq(self.sending & (tickets.put.ready | ~returns_data(op))),
            request.payload.line.eq(address[LINE_SHIFT:]),
            request.payload.word.eq(address[2:LINE_SHIFT]),
            request.payload.atomic.eq(held.atomic),
            request.payload.bypass.eq(polls),
            request.payload.hold.eq(polls & ~closes),
            request.payload.last.eq(held.traced & closes),
            tickets.put.valid.eq(sent & returns_data(op)),
            self.accesses.ready.eq(~self.sending | sent & closes),
        ]
        with m.If(self.accesses.valid & self.accesses.ready):
            m.d.sync += [held.eq(self.accesses.payload), pending.eq(self.accesses.payload.mask)]
        with m.Else():
            m.d.sync += pending.eq(Mux(sent, pending & ~served, pending))

        response = self.bus.response
        m.d.comb += [
            gather.rows.valid.eq(response.valid),
            gather.rows.payload.row.eq(response.payload),
            gather.rows.payload.ticket.eq(tickets.get.payload),
            response.ready.eq(gather.rows.ready),
            tickets.get.ready.eq(response.valid & response.ready),
            self.idle.eq(~self.sending & ~tickets.get.valid & ~self.results.valid),
            self.active.eq(self.accesses.valid | self.sending | gather.active),
        ]
        return m
