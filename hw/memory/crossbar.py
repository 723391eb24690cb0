"""Connects every client to every channel.

A client still sends one request at a time, and the channel of its line accepts it. Two requests
that are accepted in the same cycle are for different lines, so the order of acceptance remains the
order of global memory. Channels answer at their own pace: each client has a queue that remembers
whose answer is next.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.memory.bus import Bus, BusOp, BusPort
from warploom.hw.memory.channels import channel_of
from warploom.hw.parts.bits import select
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.round_robin import RoundRobin
from warploom.hw.parts.wires import wire


class Crossbar(wiring.Component):
    """Each client may wait for ``unanswered`` responses. It obeys ``hold``, and passes none on.

    Latency: none.
    Throughput: a request and a response per cycle for each client.
    """

    clients: list[BusPort]  # The caches, copy engines and command queues.
    channels: list[list[BusPort]]  # To each channel's arbiter: a bus for each client.

    def __init__(self, clients: int, channels: int, unanswered: int) -> None:
        self.unanswered = unanswered
        super().__init__(
            {"clients": In(Bus).array(clients), "channels": Out(Bus).array(channels, clients)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        orders = [Queue(range(len(self.channels)), self.unanswered) for _ in self.clients]
        allowed = self._who_may_send(m, Cat(order.put.ready for order in orders))
        for n, (client, order) in enumerate(zip(self.clients, orders, strict=True)):
            m.submodules[f"order_{n}"] = order
            buses = [channel[n] for channel in self.channels]
            self._send(m, client, buses, order, allowed[n])
            self._answer(m, client, buses, order)
        return m

    def _who_may_send(self, m: Module, has_room: Value) -> Value:
        """All at once, unless a request has ``hold``. Then they take turns, as at one arbiter."""
        m.submodules.turns = turns = RoundRobin(len(self.clients))
        asking = Cat(client.request.valid for client in self.clients) & has_room
        holds = Cat(client.request.payload.hold for client in self.clients)
        sent = Cat(moves(client.request) for client in self.clients)
        holder = Signal.like(turns.grant)  # Its last request had `hold`.
        single_file = wire(m, "single_file", holder.any() | (asking & holds).any())
        m.d.comb += [
            turns.requests.eq(Mux(holder.any(), asking & holder, asking)),
            turns.served.eq(single_file & sent.any()),
        ]
        with m.If(turns.served):
            m.d.sync += holder.eq(sent & holds)
        return wire(m, "allowed", Mux(single_file, turns.grant, has_room))

    def _send(
        self, m: Module, client: BusPort, buses: list[BusPort], order: Queue, allowed: Value
    ) -> None:
        request = client.request
        channel = wire(m, "channel", channel_of(request.payload.line, len(buses)))
        for number, bus in enumerate(buses):
            m.d.comb += [
                bus.request.valid.eq(request.valid & allowed & (channel == number)),
                bus.request.payload.eq(request.payload),
                bus.request.payload.hold.eq(0),
            ]
        m.d.comb += [
            request.ready.eq(Cat(moves(bus.request) for bus in buses).any()),
            order.put.valid.eq(moves(request) & (request.payload.op != BusOp.WRITE)),
            order.put.payload.eq(channel),
        ]

    def _answer(self, m: Module, client: BusPort, buses: list[BusPort], order: Queue) -> None:
        response, channel = client.response, order.get.payload
        answering = Cat(bus.response.valid for bus in buses)
        m.d.comb += [
            response.valid.eq(order.get.valid & answering.bit_select(channel, 1)),
            response.payload.eq(select(channel, [bus.response.payload for bus in buses])),
            order.get.ready.eq(moves(response)),
        ]
        for number, bus in enumerate(buses):
            m.d.comb += bus.response.ready.eq(moves(response) & (channel == number))
        m.d.sync += Assert(implies(answering.any(), order.get.valid), "an answer has no question")
