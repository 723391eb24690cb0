"""The lines of a cache, behind the miss queue that makes the cache non-blocking.

A cache decides everything about an access when it looks up the tags, and asks for a missing line
at once. The access then waits in this queue, and touches the data only on reaching the head, by
when its line has had time to arrive. Many misses are on their way together, and since accesses
stay in order, a hit on a line that is still coming needs no special care.

    tags --> [ access | access | ... | access ] --> head <--> lines
      |                                              ^
      +-- miss --> next level --------- line --------+
"""

from amaranth.hdl import Module, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import LINE_BYTES
from warploom.hw.memory.bus import Line
from warploom.hw.parts.queue import Queue

ALL_BYTES = (1 << LINE_BYTES) - 1


class DataArray(wiring.Component):
    """Queues up to ``depth`` accesses, whose layout has a field ``slot``.

    While an access is at ``head``, ``stored`` is the line in its slot. In the cycle that it leaves,
    the bytes of ``update`` named by ``strobes`` are written there.
    Latency: 2 cycles from ``put`` to ``head``.
    Throughput: 1 access per cycle.
    """

    put: stream.Interface  # An access whose tag has been looked up.
    head: stream.Interface  # The oldest access.
    stored: data.View  # The line in its slot.
    update: data.View  # What to write there as it leaves.
    strobes: Signal  # Which bytes of that.
    empty: Signal  # No access is waiting.

    def __init__(self, access: data.StructLayout, depth: int, lines: int) -> None:
        self.access, self.depth, self.lines = access, depth, lines
        accesses = stream.Signature(access)
        line = {"stored": Out(Line), "update": In(Line), "strobes": In(LINE_BYTES)}
        super().__init__({"put": In(accesses), "head": Out(accesses), **line, "empty": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = Queue(self.access, self.depth)
        m.submodules.lines = lines = memory.Memory(shape=Line.size, depth=self.lines, init=[])
        write = lines.write_port(granularity=8)
        read = lines.read_port(transparent_for=[write])
        connect(m, flipped(self.put), queue.put)

        with m.If(~self.head.valid | self.head.ready):
            m.d.comb += [queue.get.ready.eq(1), read.en.eq(queue.get.valid)]
            m.d.sync += [
                self.head.valid.eq(queue.get.valid),
                self.head.payload.eq(queue.get.payload),
            ]
        with m.Else():
            m.d.comb += read.en.eq(0)
        with m.If(self.head.valid & self.head.ready):
            m.d.comb += write.en.eq(self.strobes)
        m.d.comb += [
            read.addr.eq(queue.get.payload.slot),
            self.stored.eq(read.data),
            write.addr.eq(self.head.payload.slot),
            write.data.eq(self.update),
            self.empty.eq(~queue.get.valid & ~self.head.valid),
        ]
        return m
