"""Lab 5: the block dispatcher. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.interfaces.blocks import Block
from warploom.hw.parts.round_robin import RoundRobin


class BlockDispatcher(wiring.Component):
    """Takes thread blocks from the command queues, and places each on a core that has room."""

    def __init__(self, queues: int, cores: int) -> None:
        self.cores = cores
        super().__init__(
            {
                # The next block of each queue: you read valid and payload, and drive ready.
                "queues": In(stream.Signature(Block)).array(queues),
                "block": Out(Block),  # The block that you show to all cores.
                "fits": In(cores),  # Bit n is 1 if core n has room for that block.
                "place": Out(cores),  # Bit n is 1 if core n takes it in this cycle.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 20 lines.
        return m
