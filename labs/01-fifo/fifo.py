"""Lab 1: a first-in, first-out queue. README.md in this folder says what it must do."""

from amaranth.hdl import Array, Cat, Module, Mux, Signal
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out


class Queue(wiring.Component):
    """Holds up to ``depth`` items of ``width`` bits."""

    def __init__(self, width: int, depth: int) -> None:
        self.width, self.depth = width, depth
        super().__init__(
            {
                # Items come in: you read put.valid and put.payload, and drive put.ready.
                "put": In(stream.Signature(width)),
                # The oldest goes out: you drive get.valid and get.payload, and read get.ready.
                "get": Out(stream.Signature(width)),
                # How many items the queue holds.
                "level": Out(range(depth + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 15 lines.
        return m
