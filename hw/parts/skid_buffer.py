"""Cuts a stream's ``ready``, which would otherwise ripple back through many blocks in one cycle."""

from amaranth.hdl import Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class SkidBuffer(wiring.Component):
    """Passes items straight on. One that is refused "skids" into a register, and waits there.

    Latency: none. Throughput: 1 item per cycle.
    Backpressure: ``put.ready`` comes from a register alone.
    """

    put: stream.Interface  # Items come in.
    get: stream.Interface  # They go on.

    def __init__(self, shape: ShapeLike) -> None:
        super().__init__({"put": In(stream.Signature(shape)), "get": Out(stream.Signature(shape))})

    def elaborate(self, platform: object) -> Module:
        m, new = Module(), Value.cast(self.put.payload)
        waiting, kept = Signal(), Signal(len(new), reset_less=True)
        m.d.comb += [
            self.put.ready.eq(~waiting),
            self.get.valid.eq(waiting | self.put.valid),
            Value.cast(self.get.payload).eq(Mux(waiting, kept, new)),
        ]
        m.d.sync += waiting.eq(self.get.valid & ~self.get.ready)
        with m.If(self.put.valid & ~waiting):
            m.d.sync += kept.eq(new)
        return m
