"""One beat of a load, store or atomic, on its way from the lanes to a row of memory and back.

A *row* is what a memory serves at once: a line of global memory, or a word from each bank.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from warploom.arch.operations import AtomicOp, MemoryOp
from warploom.hw.interfaces.pipeline import WARP_BITS, Beat, RegisterNumber, vector
from warploom.hw.parts.bits import count_ones
from warploom.hw.parts.wires import wire

QUAD = 4  # The words of the widest access.

LOADS = [MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED, MemoryOp.LOAD_VOLATILE]
ASYNCHRONOUS = [MemoryOp.COPY_ASYNC, MemoryOp.COMMIT]
OTHER_ACCESSES = [MemoryOp.STORE, MemoryOp.ATOMIC, MemoryOp.FENCE]

#: What a load needs to know when its data comes back.
Destination = data.StructLayout(
    {
        "op": MemoryOp,
        "size": range(5),
        "warp": WARP_BITS,
        "register": RegisterNumber,
        "long": 1,  # The instruction's form, which says how its registers follow each other.
        "beat": Beat,
        "last": 1,
    }
)


def access(lanes: int) -> data.StructLayout:
    """``data[0]`` repeats a byte or half word across its word. Addresses are physical."""
    return data.StructLayout(
        {
            "data": data.ArrayLayout(vector(lanes), QUAD),
            "addresses": vector(lanes),
            "mask": lanes,
            "accumulators": lanes,
            "to": Destination,
            "stack": lanes,
            "pc": 32,
            "atomic": AtomicOp,
            "traced": 1,
            "void": 1,  # It has faulted, which is known too late to hold it back. It does nothing.
        }
    )


def describe_row(m: Module, seen: data.View, access: data.View, served: Value) -> None:
    """Drives ``seen`` for the row that serves those lanes of ``access``."""
    m.d.comb += [seen.pc.eq(access.pc), seen.stack.eq((served & access.stack).any())]
    m.d.comb += seen.bytes.eq(count_ones(served) << access.to.size)


def last_word(size: Value) -> Value:
    """Of an access of 2^``size`` bytes, counting from 0."""
    return Mux(size == 4, 3, size == 3)


def returns_data(op: Value) -> Value:
    """Whether memory answers an operation."""
    return ~op.matches(MemoryOp.STORE, MemoryOp.FENCE)


def atomic_operands(access: data.View, lane: Value) -> tuple[Value, Value]:
    """One lane's operand and compare value, 64 bits each."""
    words = [access.data[n][lane] for n in range(QUAD)]
    return Cat(words[:2]), Mux(access.to.size == 3, Cat(words[2:]), words[1])


def address_plane(addresses: list[Value], bit: int) -> Value:
    """One bit of each lane's address."""
    return Cat(address[bit] for address in addresses)


def lanes_by_word(
    m: Module, addresses: list[Value], size: Value, among: Value, words: int
) -> list[Signal]:
    """For each word of a row, which of the lanes ``among`` cover it.

    Each address bit splits the lanes in two, so this takes a few gates, not a comparator for each
    pair of lane and word. A wide access lies on both sides of its low bits.
    """
    masks = [among := wire(m, "among", among)]
    for bit in range(2, 2 + exact_log2(words)):
        ones, both = wire(m, "plane", address_plane(addresses, bit)), Mux(size > bit, among, 0)
        sides = wire(m, "low", ~ones | both), wire(m, "high", ones | both)
        masks = [wire(m, "covers_word", mask & side) for side in sides for mask in masks]
    return masks
