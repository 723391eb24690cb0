"""A first-in, first-out queue between two streams."""

from amaranth.hdl import Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.replacing import replaceable


class Queue(wiring.Component):
    """Holds up to ``depth`` items in a small RAM.

    Latency: 1 cycle.
    Throughput: 1 item per cycle, if ``depth`` is at least 2.
    Backpressure: ``put.ready`` and ``get.valid`` come from registers alone.
    """

    put: stream.Interface  # Items come in.
    get: stream.Interface  # The oldest one.
    level: Signal  # How many it holds.

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self.depth = depth
        items = stream.Signature(shape)
        super().__init__({"put": In(items), "get": Out(items), "level": Out(range(depth + 1))})

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        put, get = Value.cast(self.put.payload), Value.cast(self.get.payload)
        m.submodules.items = items = memory.Memory(shape=len(put), depth=self.depth, init=[])
        tail, head = items.write_port(), items.read_port(domain="comb")
        pushed, popped = self.put.valid & self.put.ready, self.get.valid & self.get.ready

        m.d.comb += [
            self.put.ready.eq(self.level != self.depth),
            self.get.valid.eq(self.level != 0),
            tail.en.eq(pushed),
            tail.data.eq(put),
            get.eq(head.data),
        ]
        m.d.sync += self.level.eq(self.level + pushed - popped)
        for port, moves in [(tail, pushed), (head, popped)]:
            with m.If(moves):
                m.d.sync += port.addr.eq(Mux(port.addr == self.depth - 1, 0, port.addr + 1))
        return m
