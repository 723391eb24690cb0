"""Warp slots: the blocks that live on a core, with their warps, their memory and who they are.

A block moves in if a block slot, enough warp slots, its registers, and its shared and accumulator
memory are free. Those five limits are what occupancy means. It moves out when all its warps have
exited and their commands have finished.
"""

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import GRANULES, WARP_SIZE
from warploom.hw.core.simt.allocator import FirstFit
from warploom.hw.interfaces.blocks import MAX_QUEUES, Block, registers_of
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.interfaces.warps import (
    Context,
    Lookup,
    LookupPort,
    RegisterPlace,
    Start,
    WarpIndex,
)
from warploom.hw.parts.bits import count_ones, encode, first_set, lowest_bit, one_hot, tree
from warploom.hw.parts.invariants import implies, subset
from warploom.hw.parts.ports import flow


def _union(masks: list[Value]) -> Value:
    return tree(Value.__or__, masks)


class WarpSlots(wiring.Component):
    """Takes ``block`` in a cycle with ``place`` high, which needs ``fits``, and starts its warps.

    Throughput: 1 warp per cycle. Masks have a bit for each warp slot.
    """

    block: data.View  # The block that the dispatcher offers.
    fits: Signal  # There is room for it.
    place: Signal  # It moves in.
    start: stream.Interface  # Its warps, one after the other.
    loading: data.View  # The block whose warps are starting.
    exited: stream.Interface  # All threads of this warp have exited.
    has_commands: Signal  # The warps with a tensor or copy command open.
    members: list[Signal]  # For each block slot, its warps, once all have started.
    resident: Signal  # The warp slots that belong to a block.
    live: Signal  # Those whose warp has not exited.
    queues: Signal  # The command queues that have a block here.
    lookups: list[LookupPort]  # Each tells the block of a warp slot.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, blocks: int, lookups: int, registers: int) -> None:
        self.warps, self.blocks, self.registers = warps, blocks, registers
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
        m.submodules.registers = registers = FirstFit()
        memories = {"shared": shared, "accumulators": accumulators, "registers": registers}
        holdings = dict.fromkeys(memories, GRANULES) | {"warps": self.warps, "queue": MAX_QUEUES}
        holding = data.StructLayout(holdings)
        # A block slot has a mask of each resource that it holds. All zeros is a free slot.
        slots = [Signal(holding, name=f"slot{n}") for n in range(self.blocks)]
        free_slots = ~Cat(slot.queue.any() for slot in slots)
        enough_warps = count_ones(~self.resident) >= self.block.warps
        has_memory = shared.fits & accumulators.fits & registers.fits
        if self.blocks > 1:  # A lone block only ever moves into an empty core.
            for name, allocator in memories.items():
                m.d.comb += allocator.used.eq(_union([slot[name] for slot in slots]))
        m.d.comb += [
            shared.count.eq(self.block.shared_granules),
            accumulators.count.eq(self.block.accumulator_granules),
            registers.count.eq(self.block.register_granules),
            self.resident.eq(_union([slot.warps for slot in slots])),
            self.queues.eq(_union([slot.queue for slot in slots])),
            self.fits.eq(~self.start.valid & free_slots.any() & enough_warps & has_memory),
        ]

        filling = Signal(self.blocks)  # One-hot: the slot whose warps are starting.
        started = self._start_warps(m, filling, lowest_bit(free_slots), registers.base)
        exited = one_hot(self.exited.payload, self.warps, self.exited.valid)
        m.d.sync += self.live.eq(self.live & ~exited | started)

        leaving = []
        for n, (slot, members) in enumerate(zip(slots, self.members, strict=True)):
            m.d.comb += members.eq(Mux(filling[n], 0, slot.warps))
            leaving.append(members.any() & ~(members & (self.live | self.has_commands)).any())
            with m.If(self.place & lowest_bit(free_slots)[n]):
                m.d.sync += [slot[name].eq(allocator.claim) for name, allocator in memories.items()]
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
        m.d.sync += [
            Assert(implies(self.place, self.fits), "a block moves in that does not fit"),
            Assert(
                implies(self.place, (shared.claim & shared.used) == 0), "two blocks share memory"
            ),
            Assert(implies(self.start.valid, ~self.resident), "a warp starts without a free slot"),
            Assert(subset(self.live, self.resident), "a live warp belongs to no block"),
            Assert(subset(exited, self.live), "a warp exits twice"),
        ]
        return m

    def _start_warps(self, m: Module, filling: Signal, free_slot: Value, granule: Value) -> Value:
        """Returns the warp that starts in this cycle, as a mask. Registers start at ``granule``."""
        start, index, place = self.start.payload, Signal(WarpIndex), Signal(RegisterPlace)
        left = (self.loading.launch.threads - index * WARP_SIZE).as_unsigned()
        partial = ((Const(1) << left[:5]) - 1)[:WARP_SIZE]
        m.d.comb += [
            self.start.valid.eq(filling.any()),
            start.pc.eq(self.loading.launch.entry),
            start.threads.eq(Mux(left >= WARP_SIZE, 2**WARP_SIZE - 1, partial)),
            start.warp.eq(first_set(~self.resident)),
            start.index.eq(index),
            start.registers.eq(registers_of(self.loading.launch)),
            start.first_register.eq(place),
        ]
        starts = self.start.valid & self.start.ready
        with m.If(self.place):
            m.d.sync += [filling.eq(free_slot), self.loading.eq(self.block), index.eq(0)]
            m.d.sync += place.eq(granule * (self.warps * self.registers // GRANULES))
        with m.Elif(starts):
            m.d.sync += [index.eq(index + 1), filling.eq(Mux(left > WARP_SIZE, filling, 0))]
            m.d.sync += place.eq(place + start.registers)
        return Mux(starts, lowest_bit(~self.resident), 0)

    def _keep_contexts(self, m: Module, context: data.View, free: Value, filling: Value) -> None:
        """Remembers each block, and for each warp slot its block slot and its index there."""
        owner = data.StructLayout({"slot": range(self.blocks), "index": WarpIndex})
        m.submodules.contexts = contexts = memory.Memory(shape=Context, depth=self.blocks, init=[])
        m.submodules.owners = owners = memory.Memory(shape=owner, depth=self.warps, init=[])
        new_context, new_owner = contexts.write_port(), owners.write_port()
        m.d.comb += [
            new_context.en.eq(self.place),
            new_context.addr.eq(free),
            new_context.data.eq(context),
            new_owner.en.eq(self.start.valid),
            new_owner.addr.eq(self.start.payload.warp),
            new_owner.data.slot.eq(filling),
            new_owner.data.index.eq(self.start.payload.index),
        ]
        for lookup in self.lookups:
            its_owner, its_context = (
                owners.read_port(domain="comb"),
                contexts.read_port(domain="comb"),
            )
            m.d.comb += [its_owner.addr.eq(lookup.warp), its_context.addr.eq(its_owner.data.slot)]
            m.d.comb += [lookup.context.eq(its_context.data), lookup.index.eq(its_owner.data.index)]
