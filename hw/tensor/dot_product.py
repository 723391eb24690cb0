"""The arithmetic inside a cell: add some products to a running sum.

The textbook way is one IEEE fused multiply-add after another, each with its own shifters and
rounder. Real tensor cores save most of that hardware. They line up a whole block of products with
the largest of them, drop the bits that fall off the end, and add the rest as integers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import data

from warploom.hw.arith.floats import (
    HALF_BIAS,
    SINGLE,
    SINGLE_BIAS,
    SINGLE_INFINITY,
    SINGLE_NAN,
    Number,
    add_singles,
    unpack_format,
)
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.arith.shifters import normalise
from warploom.hw.parts.bits import tree
from warploom.hw.parts.choices import look_up
from warploom.hw.parts.wires import register, wire
from warploom.hw.tensor.operand import POINT, Operands

#: Bits that each GPU keeps below the leading place of the largest term.
FRACTION_BITS = {"v100": 23, "a100": 24, "h100": 25}
#: The lowest exponent that each aligns to. Only products of BF16 and TF32 get that small. A V100
#: has neither, so with its numerics the limit is FP32's own.
LOWEST_ALIGNMENT = {"v100": -126, "a100": -132, "h100": -133}


@dataclass(frozen=True)
class Product:
    """The exact product of two operands. Its exponent has twice their bias."""

    significand: Value
    exponent: Value
    negative: Value
    special: Value

    def held(self, m: Module) -> "Product":
        """The product, a cycle later."""
        parts = vars(self).values()
        bits, ends = register(m, "s2_product", Cat(*parts)), accumulate(map(len, parts))
        return Product(*(bits[start:end] for start, end in pairwise([0, *ends])))


def multiply(m: Module, x: data.View, y: data.View) -> Product:
    """One of the array's multipliers."""
    return Product(
        significand=wire(m, "product", x.significand * y.significand),
        exponent=wire(m, "exponent", x.exponent + y.exponent),
        negative=wire(m, "negative", x.negative ^ y.negative),
        special=x.special | y.special,
    )


def largest_exponent(m: Module, products: Sequence[Product]) -> Value:
    """What ``block_sum`` aligns the products to, unless the sum is larger."""
    return tree(lambda x, y: _larger(m, x, y), [product.exponent for product in products])


def as_number(m: Module, product: Product, operands: Operands) -> Number:
    """A product is short enough to be an FP32 number, exactly, if its exponent may be any."""
    size, nan = product.significand, product.special & (product.significand == 0)
    exponent = product.exponent - 2 * (operands.bias + POINT)
    x = Number(product.negative, exponent, size, product.special, nan)
    return x.normalised(m).widened(24 - len(size))


def ieee_sum(m: Module, product: Product, x: Number, c: Value, integer: Value) -> Value:
    """The ``classic`` numerics: one product, which is ``x``, rounded to nearest even.

    It adds in this cycle, and rounds in the next.
    """
    total = add_singles(m, x, unpack_format(c, SINGLE)).held(m, "s3_sum", "sync")
    size = product.significand
    exact = register(m, "s3_integer_sum", Mux(product.negative, c - size, c + size)[:32])
    return Mux(register(m, "s3_integer", integer), exact, round_to_float(m, total))


def _larger(m: Module, x: Value, y: Value) -> Value:
    return wire(m, "larger", Mux(x > y, x, y))


def block_sum(
    m: Module,
    products: Sequence[Product],
    largest: Value,
    c: Value,
    integer: Value,
    operands: Operands,
    gpu: str,
) -> Value:
    """NVIDIA's numerics, which keep a few fraction bits of each term and cut toward zero.

    It aligns and adds in this cycle, and normalises in the next.
    """
    single, kept, bias = SINGLE(c), look_up(gpu, FRACTION_BITS, "numerics"), 2 * operands.bias
    rebias, spare, bits = bias - SINGLE_BIAS, kept - 2 * POINT, bias.bit_length()
    # Any product of FP16 shifts a subnormal c away, so without BF16 it can pass for normal.
    normal = single.exponent.any() if operands.bf16 else Const(1)
    c_exponent = (single.exponent | ~normal) + rebias
    if operands.bf16:
        c_exponent = Mux(c[:31], c_exponent, bias + LOWEST_ALIGNMENT[gpu])
    c_exponent = wire(m, "c_exponent", c_exponent)
    # All integers have one exponent. This alignment shifts their products back to the last place.
    base = wire(m, "base", Mux(integer, bias + spare, largest))
    c_leads = wire(m, "c_leads", ~integer & (c_exponent > largest))
    top = wire(m, "top", Mux(c_leads, c_exponent, base))

    def below_top(exponent: Value) -> Value:
        """Both differences are worked out while the comparison is made."""
        return Mux(c_leads, c_exponent - exponent, base - exponent)[:bits]

    c_size = Cat(single.fraction, normal).shift_left(kept - 23) >> below_top(c_exponent)
    width = max(32, kept + 3 + len(products).bit_length())
    # Minus x is the inverse of x, plus one. All those ones go into the same tree of adders.
    terms = [Mux(integer, c, c_size ^ single.negative.replicate(width)), single.negative & ~integer]
    for product in products:
        size = product.significand.shift_left(spare) >> below_top(product.exponent)
        terms += [size ^ product.negative.replicate(width), product.negative]
    total = sum(terms[1:], terms[0])[:width]
    is_final = integer
    if not operands.bf16:  # Where all products are zero, c passes as it is, even if subnormal.
        passes = wire(m, "passes", ~integer & (largest < bias + 2 * (1 - HALF_BIAS)))
        total, is_final = Mux(passes, Mux(c[:31], c, 0), total), integer | passes

    total, is_final = register(m, "s3_total", total), register(m, "s3_is_final", is_final)
    highest = register(m, "s3_highest", top + (width - 2 - kept - rebias))
    infinities = register(m, "s3_infinities", Mux(integer, 0, _infinities(products, single)))

    finite = Mux(is_final, total[:32], _as_single(m, total, highest, operands))
    infinity = Mux(infinities[1], SINGLE_INFINITY | 1 << 31, SINGLE_INFINITY)
    return Mux(infinities, Mux(infinities.all(), SINGLE_NAN, infinity), finite)


def _infinities(products: Sequence[Product], c: data.View) -> Value:
    """Whether plus and minus infinity occur. A NaN counts as both, since together they give NaN."""
    terms = [(p.special, p.negative, p.significand == 0) for p in products]
    terms.append((c.exponent.all(), c.negative, c.fraction != 0))
    signs = (
        Mux(special, Mux(nan, 0b11, Mux(minus, 0b10, 0b01)), 0) for special, minus, nan in terms
    )
    return tree(lambda x, y: x | y, signs)


def _as_single(m: Module, total: Value, highest: Value, operands: Operands) -> Value:
    """The FP32 value of an integer whose top bit below its sign has the exponent ``highest``."""
    negative = total[-1]
    size, zeros = normalise(m, wire(m, "size", Mux(negative, -total, total)[: len(total) - 1]))
    significand, exponent = size[-24:], wire(m, "height", highest - zeros)
    if not operands.bf16:  # The sum is zero or normal.
        return Mux(significand[-1], Cat(significand[:-1], exponent[:8], negative), 0)

    # It may be too large for FP32, or subnormal. Zero is always +0.
    subnormal = significand >> wire(m, "below", 1 - exponent)[:9]
    normal = Mux(exponent >= 255, SINGLE_INFINITY, Cat(significand[:-1], exponent[:8]))
    bounded = wire(m, "bounded", Mux(significand[-1] & (exponent > 0), normal, subnormal))
    return Cat(bounded, negative & bounded.any())
