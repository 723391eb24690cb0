"""``cp.async``: loads from global memory whose data goes to shared memory, past the registers.

The coalescer reads the data as for any load. Meanwhile the copy's *landing*, its place in shared
memory, waits in a queue here. Lines come back in order, so the data that arrives belongs to the
oldest landing, and the two together make a store.

A commit passes through the same queue. When it gets to the head, all earlier copies have landed,
and its group is closed; ``simt/command_waits.py`` counts the groups that a warp has open.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import QUAD, access, last_word
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS
from warploom.hw.interfaces.pipeline import WARP_BITS, result
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow, moves
from warploom.hw.parts.queue import Queue

LANDINGS = 16
LENGTH = range(4 * QUAD + 1)


def landing(lanes: int) -> data.StructLayout:
    """Where one beat of a copy goes. Beyond a lane's length, the bytes that it writes are zeros."""
    return data.StructLayout(
        {
            "words": data.ArrayLayout(WORD_ADDRESS_BITS, lanes),
            "lengths": data.ArrayLayout(LENGTH, lanes),
            "mask": lanes,
            "pc": 32,
            "size": range(5),
            "warp": WARP_BITS,
            "reads": 1,  # Some lane has a length, so data will come.
            "commits": 1,  # It is no copy, but the end of a group.
        }
    )


class AsyncCopies(wiring.Component):
    """Has up to LANDINGS beats of copies on their way.

    Throughput: a beat of n words a thread in n + 1 cycles.
    """

    landings: stream.Interface  # Copies and commits, in program order.
    arrivals: stream.Interface  # What the coalescer has read for them, a word a thread at a time.
    stores: stream.Interface  # Their writes to shared memory.
    closed: stream.Interface  # All copies of a group of this warp have been handed to the banks.
    copying: Signal  # The warps with a landing in the queue. Their block must not leave yet.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, lanes: int) -> None:
        self.warps, self.lanes = warps, lanes
        super().__init__(
            {
                "landings": In(stream.Signature(landing(lanes))),
                "arrivals": In(stream.Signature(result(lanes))),
                "stores": Out(stream.Signature(access(lanes))),
                "closed": Out(flow(WARP_BITS)),
                "copying": Out(warps),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = Queue(landing(self.lanes), LANDINGS)
        wiring.connect(m, wiring.flipped(self.landings), queue.put)
        oldest, store = queue.get.payload, self.stores.payload

        # The words of the oldest copy are collected one by one. Without any data, all are zeros.
        index = Signal(range(QUAD))
        collecting = queue.get.valid & ~oldest.commits & ~self.stores.valid
        m.d.comb += self.arrivals.ready.eq(collecting & oldest.reads)
        with m.If(collecting & (self.arrivals.valid | ~oldest.reads)):
            is_last = index == last_word(oldest.size)
            m.d.sync += [index.eq(Mux(is_last, 0, index + 1)), self.stores.valid.eq(is_last)]
        with m.Elif(self.stores.ready):
            m.d.sync += self.stores.valid.eq(0)
        for n in range(QUAD):
            words = Signal.like(self.arrivals.payload.values, name=f"word{n}", reset_less=True)
            with m.If(collecting & (index == n)):
                m.d.sync += words.eq(self._filled_with_zeros(oldest, n))
            m.d.comb += store.data[n].eq(words)

        m.d.comb += [store.addresses[n].eq(word << 2) for n, word in enumerate(oldest.words)]
        m.d.comb += [
            store.mask.eq(oldest.mask),
            store.pc.eq(oldest.pc),
            store.to.op.eq(MemoryOp.STORE),
            store.to.size.eq(oldest.size),
            self.closed.valid.eq(queue.get.valid & oldest.commits),
            self.closed.payload.eq(oldest.warp),
            queue.get.ready.eq(self.closed.valid | moves(self.stores)),
            self.active.eq(self.landings.valid | queue.get.valid),
        ]
        self._track_warps(m, queue.get)
        m.d.sync += Assert(implies(self.arrivals.valid, queue.get.valid), "data has no landing")
        return m

    def _filled_with_zeros(self, oldest: data.View, index: int) -> Value:
        """Word ``index`` of each lane, without the bytes that lie beyond the lane's length."""
        return Cat(
            Mux(length > 4 * index + byte, word.word_select(byte, 8), 0)
            for word, length in zip(self.arrivals.payload.values, oldest.lengths, strict=True)
            for byte in range(4)
        )

    def _track_warps(self, m: Module, oldest: stream.Interface) -> None:
        """Landings are numbered as they come. A warp is done when its newest one leaves."""
        entered, left = (Signal(range(LANDINGS), name=name) for name in ["entered", "left"])
        enters, leaves = moves(self.landings), moves(oldest)
        m.d.sync += [entered.eq(entered + enters), left.eq(left + leaves)]
        m.submodules.newest = newest = memory.Memory(shape=len(left), depth=self.warps, init=[])
        write, read = newest.write_port(), newest.read_port(domain="comb")
        m.d.comb += [write.en.eq(enters), write.addr.eq(self.landings.payload.warp)]
        m.d.comb += [write.data.eq(entered), read.addr.eq(oldest.payload.warp)]
        done = one_hot(oldest.payload.warp, self.warps, leaves & (read.data == left))
        begun = one_hot(self.landings.payload.warp, self.warps, enters)
        m.d.sync += self.copying.eq(self.copying & ~done | begun)
