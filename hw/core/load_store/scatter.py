"""Puts the lanes' store data in its places in a row of memory."""

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import data

from warploom.hw.core.load_store.access import QUAD, address_plane, lanes_by_word
from warploom.hw.parts.bits import encode, lowest_bit
from warploom.hw.parts.wires import wire


def scatter(m: Module, access: data.View, served: Value, words: int) -> tuple[Value, Value]:
    """The row that the ``served`` lanes write, and a strobe for each of its bytes.

    Where lanes collide the highest wins, so the masks here hold the lanes in falling order.
    """
    size, everyone = access.to.size, 2 ** len(served) - 1
    falling = [access.addresses[n] for n in reversed(range(len(served)))]
    odd, upper = (wire(m, f"plane{bit}", address_plane(falling, bit)) for bit in (0, 1))
    by_byte = [
        wire(m, "covers_byte", Mux(size > 0, everyone, in_half) & Mux(size > 1, everyone, in_word))
        for in_word in (~upper, upper)
        for in_half in (~odd, odd)
    ]
    # What goes to each word of an aligned 16 bytes. A narrower access is repeated across them.
    pairs = [Mux(size == 3, access.data[n % 2], access.data[0]) for n in range(QUAD)]
    columns = [wire(m, "column", Mux(size == 4, access.data[n], pairs[n])) for n in range(QUAD)]

    row, strobes = [], []
    for word, covering in enumerate(lanes_by_word(m, falling, size, served[::-1], words)):
        for byte, mask in enumerate(by_byte):
            winner = wire(m, "winner", lowest_bit(wire(m, "writers", covering & mask)))
            row.append(columns[word % QUAD].word_select(~encode(winner), 32).word_select(byte, 8))
            strobes.append(winner.any())
    return Cat(row), Cat(strobes)
