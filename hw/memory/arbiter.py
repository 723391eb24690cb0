"""Many clients, one memory.

The caches, copy engines and command queues take turns, a request at a time. The order in which
their requests leave here is the order of global memory. Answers come back in that same order, and
each client has a short queue for its own, so that one that is slow to take them does not at once
hold up the rest.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.hw.interfaces.sizing import FULL_SIZE
from warploom.hw.memory.bus import Bus, BusPort, Line
from warploom.hw.memory.l2_cache import requests_from, responses_to
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import at_most_one, implies
from warploom.hw.parts.ports import flow
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.round_robin import RoundRobin
from warploom.hw.parts.skid_buffer import SkidBuffer

WAITING_RESPONSES = FULL_SIZE.client_responses


class Arbiter(wiring.Component):
    """Merges the clients' requests in round robin, and hands each its responses.

    After a request with ``hold``, only the same client is served. ``ordered`` has the number of a
    client in the cycle that its request with ``last`` is accepted.
    Latency: none for a request, and 1 cycle for a response.
    Throughput: 1 request and 1 response per cycle; half as many responses if their queues, of
    ``responses`` places, have only one.
    """

    clients: list[BusPort]  # The caches, copy engines and command queues.
    request: stream.Interface  # Their requests, merged, each with its client's number.
    response: stream.Interface  # The answers, each with its client's number.
    ordered: stream.Interface  # A traced request of this client is accepted.
    idle: Signal  # No request or response is queued.

    def __init__(self, clients: int, responses: int = WAITING_RESPONSES) -> None:
        self.waiting_responses = responses
        merged = {"request": Out(requests_from(clients)), "response": In(responses_to(clients))}
        status = {"ordered": Out(flow(range(clients))), "idle": Out(1)}
        super().__init__({"clients": In(Bus).array(clients), **merged, **status})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.turns = turns = RoundRobin(len(self.clients))
        merged = SkidBuffer(self.request.payload.shape())
        m.submodules.merged = sleeps_when_idle(merged, merged.get.valid)
        connect(m, merged.get, flipped(self.request))

        # Requests: the client whose turn it is is accepted. This is the ordering point.
        asking = Cat(client.request.valid for client in self.clients)
        shut_out, request = Signal.like(turns.grant), merged.put.payload.request
        m.d.comb += [
            turns.requests.eq(asking & ~shut_out),
            turns.served.eq(turns.valid & merged.put.ready),
            merged.put.valid.eq(turns.valid),
            merged.put.payload.client.eq(turns.index),
            self.ordered.valid.eq(turns.served & request.last),
            self.ordered.payload.eq(turns.index),
        ]
        with m.If(turns.served):
            m.d.sync += shut_out.eq(Mux(request.hold, ~turns.grant, 0))
        with m.Switch(turns.index):
            for n, client in enumerate(self.clients):
                with m.Case(n):
                    m.d.comb += request.eq(client.request.payload)

        # Responses: each goes to the queue of the client that asked.
        queues = [Queue(Line, self.waiting_responses) for _ in self.clients]
        for n, (client, queue) in enumerate(zip(self.clients, queues, strict=True)):
            m.submodules[f"responses_{n}"] = sleeps_when_idle(
                queue, queue.put.valid | queue.get.valid
            )
            connect(m, queue.get, flipped(client.response))
            m.d.comb += [
                client.request.ready.eq(turns.grant[n] & merged.put.ready),
                queue.put.valid.eq(self.response.valid & (self.response.payload.client == n)),
                queue.put.payload.eq(self.response.payload.data),
            ]
        room = Cat(queue.put.ready for queue in queues)
        m.d.comb += self.response.ready.eq(room.bit_select(self.response.payload.client, 1))
        m.d.comb += self.idle.eq(merged.put.ready & ~Cat(queue.get.valid for queue in queues).any())
        m.d.sync += [
            Assert(
                implies(turns.served, at_most_one(turns.grant)), "two clients are served at once"
            ),
            Assert(
                implies(self.response.valid, self.response.payload.client < len(self.clients)),
                "a response is for no client",
            ),
        ]
        return m
