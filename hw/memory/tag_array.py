"""The directory of a cache: which line of memory lies in which of its slots.

A line may lie in any of the ways of one set. The set comes from a hash of the address, since
the rows of a matrix are often a power of two apart and would otherwise all want the same set.
"""

from functools import reduce
from operator import xor

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import LINE_BYTES, PLACEMENT_PERIOD
from warploom.hw.memory.bus import LINE_ADDRESS_BITS
from warploom.hw.parts.bits import encode, one_hot
from warploom.hw.parts.invariants import at_most_one
from warploom.hw.parts.replacing import replaceable

HASHED_BITS = exact_log2(PLACEMENT_PERIOD // LINE_BYTES)
_SETS_PER_WORD = 32


def xor_hash(value: Value, width: int) -> Value:
    """The XOR of all ``width``-bit pieces of a value."""
    if width == 0:
        return Const(0, 0)
    return reduce(xor, (value[low : low + width] for low in range(0, len(value), width)))


class TagArray(wiring.Component):
    """Looks up one line a cycle. Within a set, the line that came first is replaced first.

    Latency: ``hit`` and ``slot`` are for the ``line`` of the cycle before. On a miss, ``slot`` is
    the one to replace. In that cycle ``insert`` puts the line there, and ``remove`` drops it; the
    next lookup sees either. ``clear`` drops every line at once.
    In one of several ``channels`` it ignores the low bits of a line, which the channel implies.
    """

    line: Signal  # The line to look up.
    hit: Signal  # It is in the cache.
    slot: Signal  # Where it is, or would go.
    insert: Signal  # Puts it there.
    remove: Signal  # Drops it.
    clear: Signal  # Drops every line.

    def __init__(self, lines: int, ways: int, channels: int = 1) -> None:
        self.ways, self.implied_bits = min(ways, lines), exact_log2(channels)
        self.sets = lines // self.ways
        results = {"hit": Out(1), "slot": Out(range(lines))}
        changes = {"insert": In(1), "remove": In(1), "clear": In(1)}
        super().__init__({"line": In(LINE_ADDRESS_BITS), **results, **changes})

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        set_bits, low = exact_log2(self.sets), self.implied_bits
        tags = data.ArrayLayout(LINE_ADDRESS_BITS - low - set_bits, self.ways)
        entry = data.StructLayout({"tags": tags, "valid": self.ways, "oldest": range(self.ways)})
        m.submodules.entries = entries = memory.Memory(shape=entry, depth=self.sets, init=[])
        write = entries.write_port()
        read = entries.read_port(transparent_for=[write])
        tag, index = Signal(tags.elem_shape), Signal(set_bits)
        m.d.comb += read.addr.eq(xor_hash(self.line[low:HASHED_BITS], set_bits))
        m.d.sync += [tag.eq(self.line[low + set_bits :]), index.eq(read.addr)]

        used = self._used_since_clear(m, index)
        valid, oldest = Mux(used, read.data.valid, 0), Mux(used, read.data.oldest, 0)
        matches, way = Signal(self.ways), Signal(range(self.ways))
        m.d.comb += [
            matches.eq(valid & Cat(read.data.tags[n] == tag for n in range(self.ways))),
            self.hit.eq(matches.any()),
            way.eq(Mux(self.hit, encode(matches), oldest)),
            self.slot.eq(Cat(way, index)),
            write.en.eq(self.insert | self.remove & self.hit),
            write.addr.eq(index),
            write.data.tags.eq(read.data.tags),
            write.data.tags[way].eq(tag),
            write.data.valid.eq(valid & ~matches | one_hot(way, self.ways, self.insert)),
            write.data.oldest.eq(oldest + ~self.hit),
        ]
        m.d.sync += [
            Assert(at_most_one(matches), "a line is in two ways of its set"),
            Assert(~(self.insert & self.remove), "a line is inserted and removed at once"),
        ]
        return m

    def _used_since_clear(self, m: Module, index: Signal) -> Value:
        """Whether a set's entry counts. A RAM cannot be cleared in one cycle, but registers can.

        So a small RAM has a bit for each set, and a register has a bit for each word of that RAM.
        """
        width = min(self.sets, _SETS_PER_WORD)
        bit, word = index[: exact_log2(width)], index[exact_log2(width) :]
        words_used = Signal(self.sets // width)
        m.submodules.sets_used = ram = memory.Memory(shape=width, depth=len(words_used), init=[])
        write, read = ram.write_port(), ram.read_port(domain="comb")
        sets_used = Mux(words_used.bit_select(word, 1), read.data, 0)
        m.d.comb += [read.addr.eq(word), write.addr.eq(word), write.en.eq(self.insert)]
        m.d.comb += write.data.eq(sets_used | one_hot(bit, width))
        with m.If(self.clear):
            m.d.sync += words_used.eq(0)
        with m.Elif(self.insert):
            m.d.sync += words_used.eq(words_used | one_hot(word, len(words_used)))
        return sets_used.bit_select(bit, 1)
