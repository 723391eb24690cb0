"""The blocks that live on a core: their warps, their memory, and who they are.

A block moves in if a block slot, enough warp slots, and its shared and accumulator memory are free.
Those four limits are what occupancy means. It moves out when all its warps have exited and their
commands have finished.
"""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import GRANULES, WARP_SIZE
from warploom.hw.core.simt.allocator import FirstFit
from warploom.hw.interfaces.blocks import MAX_QUEUES, Block
from warploom.hw.interfaces.commands import WARP_BITS
from warploom.hw.parts.bits import count_ones, encode, first_set, lowest_bit, one_hot, tree
from warploom.hw.parts.records import flow

#: A resident block, and the first granule of each of its memories.
Context = data.StructLayout(
    {"block": Block, "shared_base": range(GRANULES), "accumulator_base": range(GRANULES)}
)
WarpIndex = range(32)

#: Tells a warp's block and its index in it, combinationally. As the one who asks sees it.
Lookup = wiring.Signature({"warp": Out(WARP_BITS), "context": In(Context), "index": In(WarpIndex)})

Start = data.StructLayout({"pc": 32, "threads": WARP_SIZE, "warp": WARP_BITS, "index": WarpIndex})


def _union(masks: list[Value]) -> Value:
    return tree(Value.__or__, masks)


class WarpSlots(wiring.Component):
    """Takes ``block`` in a cycle with ``place`` high, which needs ``fits``, and starts its warps.

    Throughput: 1 warp per cycle. Masks have a bit for each warp slot.
    """

    block: data.View
    fits: Signal
    place: Signal
    start: stream.Interface
    loading: data.View  # The block whose warps are starting.
    exited: stream.Interface
    has_commands: Signal
    members: list[Signal]  # For each block slot, once all its warps have started.
    resident: Signal
    live: Signal
    queues: Signal  # Those that have a block here.
    lookups: list[Any]
    active: Signal

    def __init__(self, warps: int, blocks: int, lookups: int) -> None:
        self.warps, self.blocks = warps, blocks
        super().__init__(
            {
                "block": In(Block),
                "fits": Out(1),
                "place": In(1),
                "start": Out(stream.Signature(Start)),
                "loading": Out(Block),
                "exited": In(flow(WARP_BITS)),
                "has_commands": In(warps),
                "members": Out(warps).array(blocks),
                "resident": Out(warps),
                "live": Out(warps),
                "queues": Out(MAX_QUEUES),
                "lookups": In(Lookup).array(lookups),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.shared = shared = FirstFit()
        m.submodules.accumulators = accumulators = FirstFit()
        holdings = {"shared": GRANULES, "accumulators": GRANULES, "warps": self.warps}
        holding = data.StructLayout(holdings | {"queue": MAX_QUEUES})
        slots = [Signal(holding, name=f"slot{n}") for n in range(self.blocks)]
        free_slots = ~Cat(slot.queue.any() for slot in slots)
        enough_warps = count_ones(~self.resident) >= self.block.warps
        has_memory = shared.fits & accumulators.fits
        if self.blocks > 1:  # A lone block only ever moves into an empty core.
            m.d.comb += shared.used.eq(_union([slot.shared for slot in slots]))
            m.d.comb += accumulators.used.eq(_union([slot.accumulators for slot in slots]))
        m.d.comb += [
            shared.count.eq(self.block.shared_granules),
            accumulators.count.eq(self.block.accumulator_granules),
            self.resident.eq(_union([slot.warps for slot in slots])),
            self.queues.eq(_union([slot.queue for slot in slots])),
            self.fits.eq(~self.start.valid & free_slots.any() & enough_warps & has_memory),
        ]

        filling = Signal(self.blocks)  # One-hot: the slot whose warps are starting.
        started = self._start_warps(m, filling, lowest_bit(free_slots))
        exited = one_hot(self.exited.payload, self.warps, self.exited.valid)
        m.d.sync += self.live.eq(self.live & ~exited | started)

        leaving = []
        for n, (slot, members) in enumerate(zip(slots, self.members, strict=True)):
            m.d.comb += members.eq(Mux(filling[n], 0, slot.warps))
            leaving.append(members.any() & ~(members & (self.live | self.has_commands)).any())
            with m.If(self.place & lowest_bit(free_slots)[n]):
                m.d.sync += [slot.shared.eq(shared.claim), slot.accumulators.eq(accumulators.claim)]
                m.d.sync += slot.queue.eq(one_hot(self.block.queue, MAX_QUEUES))
            with m.Elif(filling[n]):
                m.d.sync += slot.warps.eq(slot.warps | started)
            with m.Elif(leaving[n]):
                m.d.sync += slot.as_value().eq(0)

        context = Signal(Context)
        m.d.comb += [context.block.eq(self.block), context.shared_base.eq(shared.base)]
        m.d.comb += context.accumulator_base.eq(accumulators.base)
        self._keep_contexts(m, context, first_set(free_slots), encode(filling))
        changes = self.place | self.start.valid | self.exited.valid | Cat(leaving).any()
        m.d.comb += self.active.eq(changes)
        return m

    def _start_warps(self, m: Module, filling: Signal, free_slot: Value) -> Value:
        """Returns the warp that starts in this cycle, as a mask."""
        start, index = self.start.payload, Signal(WarpIndex)
        left = (self.loading.launch.threads - index * WARP_SIZE).as_unsigned()
        partial = ((Const(1) << left[:5]) - 1)[:WARP_SIZE]
        m.d.comb += [
            self.start.valid.eq(filling.any()),
            start.pc.eq(self.loading.launch.entry),
            start.threads.eq(Mux(left >= WARP_SIZE, 2**WARP_SIZE - 1, partial)),
            start.warp.eq(first_set(~self.resident)),
            start.index.eq(index),
        ]
        starts = self.start.valid & self.start.ready
        with m.If(self.place):
            m.d.sync += [filling.eq(free_slot), self.loading.eq(self.block), index.eq(0)]
        with m.Elif(starts):
            m.d.sync += [index.eq(index + 1), filling.eq(Mux(left > WARP_SIZE, filling, 0))]
        return Mux(starts, lowest_bit(~self.resident), 0)

    def _keep_contexts(self, m: Module, context: data.View, free: Value, filling: Value) -> None:
        seat = data.StructLayout({"slot": range(self.blocks), "index": WarpIndex})
        m.submodules.contexts = contexts = memory.Memory(shape=Context, depth=self.blocks, init=[])
        m.submodules.seats = seats = memory.Memory(shape=seat, depth=self.warps, init=[])
        new_context, new_seat = contexts.write_port(), seats.write_port()
        m.d.comb += [
            new_context.en.eq(self.place),
            new_context.addr.eq(free),
            new_context.data.eq(context),
            new_seat.en.eq(self.start.valid),
            new_seat.addr.eq(self.start.payload.warp),
            new_seat.data.slot.eq(filling),
            new_seat.data.index.eq(self.start.payload.index),
        ]
        for lookup in self.lookups:
            its_seat, its_context = (
                seats.read_port(domain="comb"),
                contexts.read_port(domain="comb"),
            )
            m.d.comb += [its_seat.addr.eq(lookup.warp), its_context.addr.eq(its_seat.data.slot)]
            m.d.comb += [lookup.context.eq(its_context.data), lookup.index.eq(its_seat.data.index)]
