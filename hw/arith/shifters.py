"""The two shifters that floating-point arithmetic is built from."""

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2, exact_log2

from warploom.hw.parts.wires import wire


def normalise(
    m: Module, value: Value, unit: int = 1, at_most: Value | None = None
) -> tuple[Value, Value]:
    """Shift `value` left, `unit` bits at a time, until its top bits are not zero.

    Returns it, and the units that it moved, of `at_most` bits. The zeros are counted first, all at
    once: a search that shifts by 32, looks again, shifts by 16 and so on, is twice as deep.
    """
    width, smeared = len(value), value | 1
    for step in range(ceil_log2(width)):
        smeared = wire(m, "smeared", smeared | smeared[1 << step :])
    if at_most is not None:
        smeared = wire(m, "limited", smeared | Const((1 << width) - 1) >> at_most)
    leading, units = wire(m, "leading_one", smeared ^ smeared[1:]), range(width - 1, -1, -1)
    planes = [
        sum(1 << n for n, zeros in enumerate(units) if zeros // unit >> bit & 1)
        for bit in range(ceil_log2(width // unit))
    ]
    moves = wire(m, "zeros", Cat((leading & plane).any() for plane in planes))
    return wire(m, "normal", (value << moves.shift_left(exact_log2(unit)))[:width]), moves


def shift_right_sticky(m: Module, value: Value, places: Value) -> Value:
    """Shift right, and set bit 0 if a one fell off the end: rounding must know it was there."""
    width, bits = len(value), len(value).bit_length()
    places = wire(m, "places", Mux(places > width, width, places)[:bits])
    dropped = Const((1 << width) - 1, width) >> (width - places)[:bits]
    return wire(m, "shifted", (value >> places) | (value & dropped).any())
