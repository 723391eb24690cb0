"""Rules for integer arithmetic."""

from warploom.compiler.backend.ir import ONES, SIGN, Operand
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import BITS
from warploom.compiler.selection import wide
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import Selection, selects

INTEGERS = ("s16", "u16", "s32", "u32", "s64", "u64")
_CARRY = "carry flag"


@selects("add", "sub", "addc", "subc", floats=False)
def _add(s: Selection) -> None:
    type_, (d, a, b) = s.type(*INTEGERS), s.operands(3)
    _sum(s, d, s.read(a, type_), s.read(b, type_), subtract=s.name.startswith("sub"))


def _sum(s: Selection, d: syntax.Operand, x: Words, y: Words, *, subtract: bool = False) -> None:
    """The last step of the instructions that may saturate, or use the carry flag."""
    sets_carry, takes_carry = s.has("cc"), s.name.endswith("c")
    if sets_carry or takes_carry:
        step = wide.subtract_with_borrow if subtract else wide.add_with_carry
        result, carry = step(s, x, y, s.get(_CARRY) if takes_carry else 0)
        if sets_carry:
            s.set(_CARRY, carry if s.guard is None else s.op("sel", carry, s.get(_CARRY), s.guard))
    else:
        result = (wide.subtract if subtract else wide.add)(s, x, y)
    if s.types == ["s32"] and s.has("sat"):
        # A sum has overflowed if it went the other way than the sign of the addend says.
        fell = s.op("slt", *((x[0], result[0]) if subtract else (result[0], x[0])))
        overflowed = s.op("xor", fell, s.op("slt", y[0], 0))
        result = s.choose(overflowed, (s.op("xor", s.op("sra", result[0], 31), SIGN),), result)
    s.write(d, result)


@selects("mul", "mad", "madc", "mul24", "mad24", floats=False)
def _multiply(s: Selection) -> None:
    type_, part = s.type(*INTEGERS), s.needs("lo", "hi", "wide")
    d, a, b, *c = s.operands(3 if s.name.startswith("mul") else 4)
    bits, signed = BITS[type_], type_[0] == "s"
    x, y = s.extended(a, type_), s.extended(b, type_)
    if s.name.endswith("24"):
        x, y = (wide.shift_right(s, wide.shift_left(s, v, 8), 8, signed) for v in (x, y))
    if part == "wide" and bits == 64:
        raise s.refuse()
    if part == "lo" and bits == 16:
        x, y = s.read(a, type_), s.read(b, type_)
    product = wide.low_product(s, x, y)
    if part != "lo" and bits > 16:
        high = wide.high_product(s, x, y, signed)
        product = product + high if part == "wide" or s.name.endswith("24") else high
    if part == "hi" and (bits == 16 or s.name.endswith("24")):
        product = wide.shift_right(s, product, 16)[:1]
    if c:
        _sum(s, d, product, s.read(c[0], f"b{2 * bits}" if part == "wide" else type_))
    else:
        s.write(d, product)


@selects("div", "rem", floats=False)
def _divide(s: Selection) -> None:
    type_, (d, a, b) = s.type(*INTEGERS), s.operands(3)
    x, y, unsigned = s.extended(a, type_), s.extended(b, type_), "u" * (type_[0] == "u")
    if len(x) == 1:
        s.write(d, (s.op(s.name + unsigned, x[0], y[0]),))
    else:
        routine = f"__{unsigned}{'div' if s.name == 'div' else 'mod'}di3"
        s.write(d, s.support(routine, *x, *y, results=2))


@selects("neg", "abs", floats=False)
def _negate(s: Selection) -> None:
    type_, (d, a) = s.type("s16", "s32", "s64"), s.operands(2)
    x = s.extended(a, type_)
    negative = wide.subtract(s, (0,) * len(x), x)
    s.write(d, negative if s.name == "neg" else extreme(s, "max", x, negative, signed=True))


@selects("min", "max", floats=False)
def _extreme(s: Selection) -> None:
    type_, (d, a, b) = s.type(*INTEGERS), s.operands(3)
    s.write(d, extreme(s, s.name, s.extended(a, type_), s.extended(b, type_), type_[0] == "s"))


def extreme(s: Selection, which: str, x: Words, y: Words, signed: bool) -> Words:
    """The ``min`` or ``max`` of two numbers."""
    if len(x) == 1:
        return (s.op(which + "u" * (not signed), x[0], y[0]),)
    return s.choose(wide.less(s, x, y, signed), *((x, y) if which == "min" else (y, x)))


@selects("sad")
def _absolute_difference(s: Selection) -> None:
    type_, (d, a, b, c) = s.type(*INTEGERS), s.operands(4)
    x, y = s.extended(a, type_), s.extended(b, type_)
    larger, smaller = (extreme(s, which, x, y, type_[0] == "s") for which in ("max", "min"))
    s.write(d, wide.add(s, wide.subtract(s, larger, smaller), s.read(c, type_)))


@selects("dp4a", "dp2a")
def _dot_product(s: Selection) -> None:
    if len(s.types) != 2 or not {"s32", "u32"}.issuperset(s.types):
        raise s.refuse()
    d, *sources = s.operands(4)
    x, y, total = map(s.word, sources)
    if s.name == "dp4a" and s.types[0] == s.types[1]:
        s.write(d, (s.op("dp4a" if s.types[0] == "s32" else "dp4au", x, y, total),))
        return

    def element(word: Operand, n: int, type_: str) -> Operand:
        return s.extend(s.op("srl", word, n * BITS[type_]), type_)

    count = 4 if s.name == "dp4a" else 2
    first = 2 if count == 2 and s.needs("lo", "hi") == "hi" else 0
    for n in range(count):
        left = element(x, n, f"{s.types[0][0]}{32 // count}")
        total = s.op("add", total, s.op("mul", left, element(y, first + n, f"{s.types[1][0]}8")))
    s.write(d, (total,))


def saturate(s: Selection, x: Words, signed: bool, to: str) -> Words:
    """The nearest number to ``x`` that the integer type ``to`` can hold, as wide as ``x``."""
    width, bits = 32 * len(x), BITS[to]
    least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if to[0] == "s" else (0, (1 << bits) - 1)

    def number(value: int) -> Words:
        return (value & ONES, value >> 32 & ONES)[: len(x)]

    if signed and least > -(1 << width - 1):
        x = extreme(s, "max", x, number(least), signed)
    if most < (1 << width - signed) - 1:
        x = extreme(s, "min", x, number(most), signed)
    return x
