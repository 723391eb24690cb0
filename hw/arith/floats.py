"""Floating-point numbers taken apart, and exact arithmetic on them.

Every floating-point unit works in three steps: `unpack` the operands, compute a result with more
bits than will fit, and round it once (`rounding.py`). Unpacked FP16 and FP32 numbers look alike,
so one datapath serves both.

::

    FP32   sign | exponent: 8 bits | fraction: 23 bits
    FP16   sign | exponent: 5 bits | fraction: 10 bits   in a register, under 16 ones
"""

from dataclasses import dataclass, fields, replace

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, ValueLike, signed
from amaranth.lib import data

from warploom.arch.operations import Rounding
from warploom.hw.arith.shifters import normalise, shift_right_sticky
from warploom.hw.parts.wires import register, wire

SINGLE = data.StructLayout({"fraction": 23, "exponent": 8, "negative": 1})
HALF = data.StructLayout({"fraction": 10, "exponent": 5, "negative": 1})
SINGLE_BIAS, HALF_BIAS = 127, 15
SINGLE_INFINITY, HALF_INFINITY = 0x7F80_0000, 0x7C00
SINGLE_NAN, HALF_NAN = 0x7FC0_0000, 0x7E00
HALF_BOX = Const(0xFFFF, 16)  # Makes an FP16 value a NaN to any FP32 instruction.

EXPONENT = signed(11)


@dataclass(frozen=True)
class Number:
    """``significand * 2**exponent`` with a sign, unless it is infinite or NaN (which wins)."""

    negative: Value
    exponent: Value
    significand: Value
    infinite: Value
    nan: Value

    @property
    def zero(self) -> Value:
        return (self.significand == 0) & ~self.infinite

    def negated(self, condition: ValueLike) -> "Number":
        return replace(self, negative=self.negative ^ condition)

    def widened(self, places: int) -> "Number":
        """The same number with more bits below its significand."""
        significand = Cat(Const(0, places), self.significand)
        return replace(self, exponent=self.exponent - places, significand=significand)

    def normalised(self, m: Module) -> "Number":
        """The same number with the top bit of its significand set, unless it is zero."""
        significand, zeros = normalise(m, self.significand)
        return replace(self, exponent=self.exponent - zeros, significand=significand)

    def held(self, m: Module, name: str, domain: str = "comb") -> "Number":
        """The number in named signals: wires, or with ``domain="sync"`` pipeline registers."""
        signals = {}
        for field in fields(self):
            value = getattr(self, field.name)
            shape = EXPONENT if field.name == "exponent" else len(value)
            signals[field.name] = Signal(shape, name=f"{name}_{field.name}", reset_less=True)
            m.d[domain] += signals[field.name].eq(value)
        return Number(**signals)

    def delayed(self, m: Module, name: str, cycles: int) -> "Number":
        """The number as it was ``cycles`` ago."""
        number = self
        for _ in range(cycles):
            number = number.held(m, name, "sync")
        return number


def unpack_format(bits: Value, layout: data.StructLayout) -> Number:
    """Take apart the low bits of `bits` as `SINGLE` or `HALF`, to a 24-bit significand."""
    number = layout(bits[: layout.size])
    bias = (1 << len(number.exponent) - 1) - 1
    normal, special = number.exponent.any(), number.exponent.all()
    return Number(
        negative=number.negative,
        # A subnormal has no leading one, and the same exponent as the smallest normal number.
        exponent=(number.exponent | ~normal) - (bias + 23),
        significand=Cat(Const(0, 23 - len(number.fraction)), number.fraction, normal),
        infinite=special & (number.fraction == 0),
        nan=special & (number.fraction != 0),
    )


def unbox(bits: Value) -> Value:
    """The FP16 value in a register, which is NaN unless the upper half is all ones."""
    return Mux(bits[16:] == HALF_BOX, bits[:16], HALF_NAN)


def choose(condition: Value, x: Number, y: Number) -> Number:
    """`x` if `condition` holds, otherwise `y`."""
    names = [field.name for field in fields(Number)]
    return Number(*(Mux(condition, getattr(x, name), getattr(y, name)) for name in names))


def unpack(m: Module, name: str, bits: Value, half: Value) -> Number:
    """Take apart a register that holds FP16 if `half`, otherwise FP32."""
    as_half = unpack_format(wire(m, f"{name}_unboxed", unbox(bits)), HALF)
    return choose(half, as_half, unpack_format(bits, SINGLE)).held(m, name)


def multiply(x: Number, y: Number) -> Number:
    """The exact product."""
    return Number(
        negative=x.negative ^ y.negative,
        exponent=x.exponent + y.exponent,
        significand=x.significand * y.significand,
        infinite=x.infinite | y.infinite,
        nan=x.nan | y.nan | (x.infinite & y.zero) | (x.zero & y.infinite),
    )


def add(m: Module, x: Number, y: Number, rounding: ValueLike, cycles: int = 0) -> Number:
    """The sum, exact enough to round correctly. Both come widened to the same binary point.

    The one with the lower exponent moves right. It loses bits only when it is too small to cancel
    the other, so one sticky bit can stand for all of them.
    With ``cycles=1`` it compares the exponents in this cycle, and adds in the next. ``rounding``
    belongs to the cycle that adds.
    """
    distance = wire(m, "distance", x.exponent - y.exponent)
    x_is_higher = register(m, "x_is_higher", distance >= 0, cycles)
    apart = register(m, "apart", abs(distance), cycles)
    x, y = x.delayed(m, "augend", cycles), y.delayed(m, "addend", cycles)

    x_leads = wire(m, "x_leads", x_is_higher & (x.significand != 0))
    leading = wire(m, "leading", Mux(x_leads, x.significand, y.significand))
    trailing = wire(m, "trailing", Mux(x_leads, y.significand, x.significand))
    trailing = shift_right_sticky(m, trailing, apart)

    opposed = wire(m, "opposed", x.negative ^ y.negative)
    overtaken = wire(m, "overtaken", opposed & (trailing > leading))
    difference = Mux(overtaken, trailing - leading, leading - trailing)[: len(leading)]
    negative = Mux(x_leads, x.negative, y.negative) ^ overtaken
    negative = Mux(opposed & (trailing == leading), rounding == Rounding.DOWN, negative)
    return Number(
        negative=Mux(x.infinite, x.negative, Mux(y.infinite, y.negative, negative)),
        exponent=Mux(x_leads, x.exponent, y.exponent),
        significand=Mux(opposed, difference, leading + trailing),
        infinite=x.infinite | y.infinite,
        nan=x.nan | y.nan | (x.infinite & y.infinite & opposed),
    )


def add_singles(m: Module, x: Number, y: Number, cycles: int = 0) -> Number:
    """The sum of two 24-bit numbers, to be rounded to nearest even.

    It takes three more bits: guard and sticky, and one for a difference that loses its top place.
    """
    x, y = x.widened(3).held(m, "x"), y.widened(3).held(m, "y")
    return add(m, x, y, Rounding.NEAREST_EVEN, cycles)


def fused_add(m: Module, product: Number, addend: Number, rounding: ValueLike) -> Number:
    """The sum of a product, which has two bits before its binary point, and an operand.

    With 13 more bits below it, even the product of a subnormal has enough to be rounded as it is.
    The sum comes a cycle later, so that the exponents are compared while the multiplier works.
    """
    return add(m, product.widened(13), addend.widened(13 + 23), rounding, cycles=1)
