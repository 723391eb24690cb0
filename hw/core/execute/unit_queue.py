"""The queue in front of a unit that cannot take an instruction in every cycle.

An instruction books its place when it issues, and the scheduler picks no warp whose unit is booked
out. So a busy divider or a stalled load never holds up the instructions of other units.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import WARP_SIZE
from warploom.hw.parts.bits import one_hot, tree
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow
from warploom.hw.parts.queue import Queue


class UnitQueue(wiring.Component):
    """Holds the beats of up to ``depth`` instructions. ``layout`` is that of a beat.

    Latency: 1 cycle. A place is free again in the cycle after its last beat has left.
    """

    book: stream.Interface  # An instruction of this warp issues, and takes a place.
    has_room: Signal  # A place is free.
    warps: Signal  # The warps with an instruction booked.
    put: stream.Interface  # The beats of a booked instruction.
    get: stream.Interface  # The same, to the unit.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, lanes: int, layout: data.StructLayout, depth: int) -> None:
        self.depth, self.beats = depth, WARP_SIZE // lanes
        super().__init__(
            {
                "book": In(flow(range(warps))),
                "has_room": Out(1),
                "warps": Out(warps),
                "put": In(flow(layout)),
                "get": Out(stream.Signature(layout)),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.beats = beats = Queue(self.get.payload.shape(), self.depth * self.beats)
        m.d.comb += [beats.put.valid.eq(self.put.valid), beats.put.payload.eq(self.put.payload)]
        connect(m, beats.get, flipped(self.get))
        m.d.sync += Assert(beats.put.ready | ~self.put.valid, "a beat came without a booking")

        # A ring of places, each with its warp's bit or none; `free` and `oldest` are one-hot.
        places = [Signal.like(self.warps, name=f"place{n}") for n in range(self.depth)]
        free, oldest = Signal(self.depth, init=1), Signal(self.depth, init=1)
        leaves = self.get.valid & self.get.ready & self.get.payload.last
        booked = one_hot(self.book.payload, len(self.warps))
        for n, place in enumerate(places):
            kept = Mux(leaves & oldest[n], 0, place)
            m.d.sync += place.eq(Mux(self.book.valid & free[n], booked, kept))
        for pointer, moves in [(free, self.book.valid), (oldest, leaves)]:
            with m.If(moves):
                m.d.sync += pointer.eq(pointer.rotate_left(1))

        m.d.comb += [
            self.has_room.eq(~Cat(place.any() for place in places).all()),
            self.warps.eq(tree(Value.__or__, places)),
            self.active.eq(self.book.valid | self.put.valid | self.get.valid & self.get.ready),
        ]
        m.d.sync += [
            Assert(implies(self.book.valid, self.has_room), "a unit is overbooked"),
            Assert(implies(self.get.valid, self.warps), "a beat waits after its place was freed"),
        ]
        return m
