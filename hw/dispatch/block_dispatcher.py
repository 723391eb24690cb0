"""The block dispatcher places each block on a core that has room for it.

Blocks are independent, so it may place them in any order and anywhere. That is what lets one kernel
run on a GPU of any size.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.interfaces.blocks import Block
from warploom.hw.parts.bits import select
from warploom.hw.parts.invariants import at_most_one, subset
from warploom.hw.parts.replacing import replaceable
from warploom.hw.parts.round_robin import RoundRobin


class BlockDispatcher(wiring.Component):
    """Shows the cores one ``block`` at a time, and takes turns among queues and among cores.

    Throughput: 1 block in 2 cycles. A block that fits nowhere lets the other queues try.
    """

    queues: list[stream.Interface]  # The next block of each command queue.
    block: data.View  # The one that is shown to the cores.
    fits: Signal  # The cores that have room for it.
    place: Signal  # The core that takes it, one-hot.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, queues: int, cores: int) -> None:
        inputs = {"queues": In(stream.Signature(Block)).array(queues), "fits": In(cores)}
        super().__init__(inputs | {"block": Out(Block), "place": Out(cores), "active": Out(1)})

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue_turn = queue_turn = RoundRobin(len(self.queues))
        m.submodules.core_turn = core_turn = RoundRobin(len(self.fits))
        # One queue's block is shown to all cores, and goes to the next in turn that it fits.
        offering, shown = Cat(queue.valid for queue in self.queues), Signal(len(self.queues))
        placed = (shown & offering).any() & core_turn.valid
        m.d.comb += [
            core_turn.requests.eq(self.fits),
            core_turn.served.eq(placed),
            self.place.eq(Mux(placed, core_turn.grant, 0)),
            Cat(queue.ready for queue in self.queues).eq(Mux(placed, shown, 0)),
            queue_turn.requests.eq(offering & ~shown),
            queue_turn.served.eq(~placed),
            self.active.eq(placed | queue_turn.valid),
        ]
        with m.If(placed):
            m.d.sync += shown.eq(0)
        with m.Elif(queue_turn.valid):
            m.d.sync += self.block.eq(select(queue_turn.index, [q.payload for q in self.queues]))
            m.d.sync += [self.block.queue.eq(queue_turn.index), shown.eq(queue_turn.grant)]
        m.d.sync += [
            Assert(at_most_one(self.place), "a block is placed on two cores"),
            Assert(subset(self.place, self.fits), "a block is placed where it does not fit"),
        ]
        return m
