"""Each warp has a short queue of decoded instructions, waiting for their turn to issue."""

from amaranth.hdl import Assert, Module, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.interfaces.pipeline import Buffered, Fetched, Needs
from warploom.hw.parts.bits import one_hot, select
from warploom.hw.parts.invariants import subset
from warploom.hw.parts.ports import flow


class InstructionBuffer(wiring.Component):
    """``depth`` (1 or 2) instructions for each warp.

    The scoreboard must see what every warp's first instruction ``needs``, so that stays in
    registers; the rest is in RAMs, and ``head`` shows it for the one ``warp``, combinationally.
    Latency: 1 cycle.
    """

    put: stream.Interface  # An instruction for its warp's queue.
    has_space: Signal  # The warps that can take another.
    occupied: Signal  # The warps that have at least one.
    needs: list[data.View]  # What each warp's first instruction waits for.
    warp: Signal  # The warp to show on `head`.
    head: data.View  # Its first instruction.
    take: Signal  # Removes that instruction.
    watched: Signal  # For observers: another warp.
    watched_pc: Signal  # The PC of its first instruction.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, depth: int) -> None:
        self.warps, self.depth = warps, depth
        super().__init__(
            {
                "put": In(flow(Fetched)),
                "has_space": Out(warps),
                "occupied": Out(warps),
                "needs": Out(Needs).array(warps),
                "warp": In(range(warps)),
                "head": Out(Buffered),
                "take": In(1),
                "watched": In(range(warps)),
                "watched_pc": Out(32),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        warps, put = self.warps, self.put.payload
        put_warp = put.buffered.instruction.warp[: len(self.warp)]
        pushed, popped = Signal(warps), Signal(warps)
        m.d.comb += pushed.eq(one_hot(put_warp, warps, self.put.valid))
        m.d.comb += popped.eq(one_hot(self.warp, warps, self.take))

        # A bit for each warp: it holds a second instruction; the slots to write and to read next.
        second, write_slot, read_slot = Signal(warps), Signal(warps), Signal(warps)
        first_stays = self.occupied & ~popped | second
        m.d.sync += self.occupied.eq(first_stays | pushed)
        if self.depth == 2:
            m.d.sync += second.eq(second & ~popped | pushed & first_stays)
            m.d.sync += [write_slot.eq(write_slot ^ pushed), read_slot.eq(read_slot ^ popped)]
        m.d.comb += self.has_space.eq(~second if self.depth == 2 else ~self.occupied)
        m.d.comb += self.active.eq(self.put.valid | self.take)

        # Each slot has a RAM, so that `warp`, which is known late, goes straight to them.
        heads, watched = [], []
        for slot in range(self.depth):
            ram = memory.Memory(shape=Buffered, depth=warps, init=[])
            m.submodules[f"slot{slot}"] = ram
            write, read, watch = ram.write_port(), *(ram.read_port(domain="comb") for _ in range(2))
            m.d.comb += [
                write.en.eq(self.put.valid & (write_slot.bit_select(put_warp, 1) == slot)),
                write.addr.eq(put_warp),
                write.data.eq(put.buffered),
                read.addr.eq(self.warp),
                watch.addr.eq(self.watched),
            ]
            heads.append(read.data)
            watched.append(watch.data.instruction.pc)
        m.d.comb += self.head.eq(select(read_slot.bit_select(self.warp, 1), heads))
        m.d.comb += self.watched_pc.eq(select(read_slot.bit_select(self.watched, 1), watched))

        # A warp's `needs` change when an instruction enters its empty buffer, or moves up.
        for warp, needs in enumerate(self.needs):
            behind = Signal(Needs, name=f"behind{warp}", reset_less=True)
            with m.If((pushed & ~first_stays)[warp]):
                m.d.sync += needs.eq(put.needs)
            if self.depth == 2:
                with m.Elif((popped & second)[warp]):
                    m.d.sync += needs.eq(behind)
                with m.If(pushed[warp]):
                    m.d.sync += behind.eq(put.needs)
        m.d.sync += [
            Assert(subset(pushed, self.has_space | popped), "a warp's buffer overflows"),
            Assert(subset(popped, self.occupied), "an instruction issues from an empty buffer"),
        ]
        return m
