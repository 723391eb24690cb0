"""Rounding: the one step at which floating-point arithmetic loses anything.

An exact result is cut to the bits that fit. Two more say what was cut: the *guard* bit is worth
half of the last place, and the *sticky* bit says whether there was anything below that.
"""

from dataclasses import replace

from amaranth.hdl import Cat, Const, Module, Mux, Value, ValueLike

from warploom.arch.operations import Rounding
from warploom.hw.arith.floats import (
    HALF_BIAS,
    HALF_BOX,
    HALF_INFINITY,
    HALF_NAN,
    SINGLE_BIAS,
    SINGLE_INFINITY,
    SINGLE_NAN,
    Number,
)
from warploom.hw.arith.shifters import normalise, shift_right_sticky
from warploom.hw.parts.wires import register, wire


def rounds_up(rounding: ValueLike, negative: Value, bits: Value) -> Value:
    """Whether a magnitude grows by one place. `bits` ends in its last, guard and sticky bits."""
    mode = Value.cast(rounding)
    sticky, guard, last = bits[0], bits[1], bits[2]
    outward = Mux(negative, mode == Rounding.DOWN, mode == Rounding.UP)
    return (
        (outward & (guard | sticky))
        | ((mode == Rounding.NEAREST_EVEN) & guard & (sticky | last))
        | ((mode == Rounding.NEAREST_AWAY) & guard)
    )


def _top(value: Value, width: int) -> Value:
    """The top `width` bits, of which the last is sticky."""
    return Cat(value[: 1 - width].any(), value[1 - width :])


def round_to_float(
    m: Module,
    x: Number,
    half: ValueLike = 0,
    rounding: ValueLike = Rounding.NEAREST_EVEN,
    cycles: int = 0,
) -> Value:
    """The register that holds `x` rounded to FP32, or to FP16 if `half`.

    With ``cycles=1`` it normalises in this cycle, and rounds in the next.
    """
    cut = _cut(m, x, half).delayed(m, "cut", cycles)
    half, rounding = (
        register(m, name, setting, cycles) if isinstance(setting, Value) else setting
        for name, setting in [("cut_half", half), ("cut_rounding", rounding)]
    )
    return _round(m, cut, half, rounding)


def _cut(m: Module, x: Number, half: ValueLike) -> Number:
    """The bits that fit, with guard and sticky. Its exponent is the format's field, less one."""
    significand = Cat(Const(0, max(0, 26 - len(x.significand))), x.significand)
    bias = Mux(half, HALF_BIAS, SINGLE_BIAS) + (len(x.significand) - 2)

    # How far the top bit is above the leading one of the smallest normal number. The significand
    # moves left until it has its own leading one there, or has used up this room and is subnormal.
    # With less than no room it moves right instead, so no path leads through both shifters.
    room = wire(m, "room", x.exponent + bias)
    raised, moves = normalise(m, significand, at_most=room[:9])
    lowered = shift_right_sticky(m, _top(significand, 26), (-room).as_unsigned())
    bits = wire(m, "bits", Mux(room < 0, lowered, _top(raised, 26)))
    exponent = wire(m, "exponent", Mux((room < 0) | (significand == 0), 0, (room - moves)[:9]))
    return replace(
        x, exponent=exponent, significand=wire(m, "kept", Mux(half, _top(bits, 13), bits))
    )


def _round(m: Module, x: Number, half: ValueLike, rounding: ValueLike) -> Value:
    # Adding, not joining, lets the leading one and any carry from rounding raise the exponent.
    exponent, kept = x.exponent[:9], x.significand
    up = rounds_up(rounding, x.negative, kept)
    size = wire(
        m, "size", Mux(half, exponent.shift_left(10), exponent.shift_left(23)) + kept[2:] + up
    )

    overflows = Mux(half, size[15:].any() | size[10:15].all(), size[31:].any() | size[23:31].all())
    infinity = Mux(half, HALF_INFINITY, SINGLE_INFINITY)
    limit = infinity - ~(x.infinite | rounds_up(rounding, x.negative, Const(0b111)))
    size = wire(m, "bounded", Mux(x.infinite | overflows, limit, size))
    as_half = Cat(Mux(x.nan, HALF_NAN, Cat(size[:15], x.negative)), HALF_BOX)
    return Mux(half, as_half, Mux(x.nan, SINGLE_NAN, Cat(size[:31], x.negative)))
