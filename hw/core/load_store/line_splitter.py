"""The heart of the coalescer: which lanes of a beat share a memory request.

Each cycle it takes the first lane that is still waiting, the *leader*, and serves with it all lanes
whose addresses lie in the same 64-byte line.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.interfaces.pipeline import vector
from warploom.hw.memory.bus import LINE_SHIFT
from warploom.hw.parts.bits import first_set, lowest_bit
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow, moves
from warploom.hw.parts.replacing import replaceable


class Sharing(enum.Enum, shape=2):
    """Which lanes may share a request."""

    BY_LINE = 0  # Loads and stores: those in one line.
    NONE = 1  # Atomics: each lane must see the result of the one before.
    ALL = 2  # A fence has no address.


def lane_group(lanes: int) -> data.StructLayout:
    """The ``lanes`` of one request, one of them with its address, and whether it ends the beat."""
    return data.StructLayout({"address": 32, "leader": range(lanes), "lanes": lanes, "last": 1})


class LineSplitter(wiring.Component):
    """Splits the lanes of a beat into groups, each of which needs one request.

    Latency: 1 cycle from ``beat`` to the first group. Throughput: 1 group per cycle.
    """

    beat: stream.Interface  # The active lanes of a new beat; comes once the last group leaves.
    addresses: data.View  # Each lane's, from the cycle after ``beat`` until the next beat.
    sharing: Signal  # Which lanes may share a request, in the same cycles.
    groups: stream.Interface  # The lanes of each request.

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        inputs = {"beat": In(flow(lanes)), "addresses": In(vector(lanes)), "sharing": In(Sharing)}
        super().__init__(inputs | {"groups": Out(stream.Signature(lane_group(lanes)))})

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m, group = Module(), self.groups.payload
        pending = Signal(self.lanes)  # The lanes that have not had their request yet.
        line = group.address[LINE_SHIFT:]
        same_line = Cat(self.addresses[n][LINE_SHIFT:] == line for n in range(self.lanes))
        m.d.comb += [
            self.groups.valid.eq(pending.any()),
            group.address.eq(self.addresses[group.leader]),
            group.last.eq(group.lanes == pending),
        ]
        with m.Switch(self.sharing):
            with m.Case(Sharing.BY_LINE):
                m.d.comb += group.lanes.eq(pending & same_line)
            with m.Case(Sharing.NONE):
                m.d.comb += group.lanes.eq(lowest_bit(pending))
            with m.Case(Sharing.ALL):
                m.d.comb += group.lanes.eq(pending)

        left = Mux(self.beat.valid, self.beat.payload, pending & ~group.lanes)
        with m.If(self.beat.valid | moves(self.groups)):
            m.d.sync += [pending.eq(left), group.leader.eq(first_set(left))]
        m.d.sync += Assert(implies(pending, group.lanes), "a request serves no lane")
        return m
