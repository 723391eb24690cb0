"""The instruction cache keeps the code that a core's warps are running.

All warps of a kernel run the same few lines, so a direct-mapped cache with one miss at a time is
enough. A miss fetches several lines at once, since code is mostly read straight through.
"""

from amaranth.hdl import Assert, Cat, Module, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import LINE_BYTES
from warploom.arch.registers import CODE_BLOCK_BYTES
from warploom.hw.memory.bus import LINE_ADDRESS_BITS, LINE_WORDS, Bus, BusOp, BusPort, Line
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.invariants import implies

BLOCK_LINES = CODE_BLOCK_BYTES // LINE_BYTES


class InstructionCache(wiring.Component):
    """Looks up one word a cycle, also while it fills a block.

    Latency: ``hit`` and ``word`` follow ``read`` by 1 cycle. If the lookup misses, and the cache
    was not ``filling`` at the time, ``starts_fill`` pulses then, and ``filling`` rises after it.
    """

    read: Signal  # Looks up `address`.
    address: Signal  # In bytes from the start of DRAM.
    cancel: Signal  # The lookup of the cycle before must not start a fill.
    hit: Signal  # The word that was asked for is here.
    word: Signal  # That word.
    next_word: Signal  # The one after it, if that word is at a multiple of 8 bytes.
    starts_fill: Signal  # It is not, and its block is now sent for.
    filling: Signal  # A block is on its way.
    invalidate: Signal  # Drops every block.
    bus: BusPort  # Global memory.

    def __init__(self, size_bytes: int) -> None:
        self.sets = size_bytes // CODE_BLOCK_BYTES
        inputs = {"read": In(1), "address": In(30), "cancel": In(1), "invalidate": In(1)}
        outputs = {"hit": Out(1), "word": Out(32), "starts_fill": Out(1), "filling": Out(1)}
        super().__init__(inputs | outputs | {"next_word": Out(32), "bus": Out(Bus)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        tag_bits = LINE_ADDRESS_BITS - exact_log2(self.sets * BLOCK_LINES)
        fields = {"word": range(LINE_WORDS), "line": range(BLOCK_LINES), "set": range(self.sets)}
        parts = data.StructLayout({"byte": 2, **fields, "tag": tag_bits})
        m.submodules.tags = tags = memory.Memory(shape=tag_bits, depth=self.sets, init=[])
        lines = memory.Memory(shape=Line, depth=self.sets * BLOCK_LINES, init=[])
        m.submodules.lines = lines
        tag, line, valid = tags.read_port(), lines.read_port(), Signal(self.sets)

        # Look-up: the tag and the line are read at once, and compared in the next cycle.
        wanted, asked = parts(self.address), Signal(parts)
        was_valid, may_fill = Signal.like(valid), Signal()
        m.d.comb += [tag.addr.eq(wanted.set), line.addr.eq(Cat(wanted.line, wanted.set))]
        m.d.comb += [tag.en.eq(self.read), line.en.eq(self.read)]
        m.d.sync += [
            asked.eq(wanted),
            was_valid.eq(valid),
            may_fill.eq(self.read & ~self.filling),
        ]
        m.d.comb += [
            self.hit.eq(was_valid.bit_select(asked.set, 1) & (tag.data == asked.tag)),
            self.word.eq(line.data[asked.word]),
            self.next_word.eq(line.data[asked.word | 1]),
            self.starts_fill.eq(may_fill & ~self.cancel & ~self.hit & ~self.filling),
        ]

        # Fill: the lines of the block are requested one a cycle, and come back in order.
        block = Signal(parts)
        requested, received = Signal(range(BLOCK_LINES + 1)), Signal(range(BLOCK_LINES))
        request, response = self.bus.request, self.bus.response
        new_tag, new_line = tags.write_port(), lines.write_port()
        m.d.comb += [
            new_tag.en.eq(self.starts_fill),
            new_tag.addr.eq(asked.set),
            new_tag.data.eq(asked.tag),
            request.valid.eq(self.filling & (requested != BLOCK_LINES)),
            request.payload.op.eq(BusOp.READ),
            request.payload.line.eq(Cat(requested[: len(received)], block.set, block.tag)),
            response.ready.eq(1),
            new_line.en.eq(response.valid),
            new_line.addr.eq(Cat(received, block.set)),
            new_line.data.eq(response.payload),
        ]
        with m.If(self.starts_fill):
            m.d.sync += [self.filling.eq(1), block.eq(asked), requested.eq(0)]
            m.d.sync += valid.eq(valid & ~one_hot(asked.set, self.sets))
        with m.If(request.valid & request.ready):
            m.d.sync += requested.eq(requested + 1)
        with m.If(response.valid):
            m.d.sync += received.eq(received + 1)
            with m.If(received == BLOCK_LINES - 1):
                m.d.sync += [self.filling.eq(0), valid.eq(valid | one_hot(block.set, self.sets))]
        with m.If(self.invalidate):
            m.d.sync += valid.eq(0)
        m.d.sync += [
            Assert(implies(response.valid, self.filling), "a line of code arrives unasked"),
            Assert(
                implies(response.valid, received < requested), "a line of code arrives too soon"
            ),
        ]
        return m
