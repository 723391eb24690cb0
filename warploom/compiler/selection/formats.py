"""Floating-point operands in the form that the lanes compute with, and the modifiers on them.

An FP16 number is *boxed*: the upper half of its register is all ones. A BF16 number is widened to
FP32. A double is two words. The packed types hold two elements.
"""

from warploom.arch.operations import Rounding
from warploom.compiler.backend.ir import HALF_BOX, SIGN, Operand
from warploom.compiler.ptx import syntax
from warploom.compiler.selection.bits import pack, unpack
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import Selection

ROUNDINGS = {
    "rn": Rounding.NEAREST_EVEN,
    "rz": Rounding.TOWARD_ZERO,
    "rm": Rounding.DOWN,
    "rp": Rounding.UP,
}
SINGLE_ONE, SINGLE_EXPONENT = 0x3F80_0000, 0x7F80_0000


class Format:
    """One of PTX's floating-point types. It takes the statement's ``.ftz``."""

    def __init__(self, s: Selection, type_: str, flushes: bool | None = None) -> None:
        self.s, self.type, self.element = s, type_, type_.removesuffix("x2")
        self.flushes = s.has("ftz") if flushes is None else flushes
        self.is_half, self.is_double = self.element == "f16", self.element == "f64"
        self.suffix = "h" if self.is_half else "s"
        self.sign = 0x8000 if self.is_half else SIGN  # In the last word.

    def read(self, operand: syntax.Operand) -> list[Words]:
        """The elements of an operand."""
        words = self.s.read(operand, self.type)
        elements = [words] if self.type == self.element else unpack(self.s, words, 16, 2)
        if self.is_half:
            elements = [(self.s.op("or", word, HALF_BOX),) for (word,) in elements]
        elif self.element == "bf16":
            elements = [(self.s.op("sll", word, 16),) for (word,) in elements]
        return [self.flush(element) for element in elements]

    def write(self, operand: syntax.Operand, elements: list[Words]) -> None:
        """Set a register. A BF16 element has been rounded already."""
        elements = [self.flush(element) for element in elements]
        if self.element == "bf16":
            elements = [(self.s.op("srl", word, 16),) for (word,) in elements]
        words = pack(self.s, elements, 16) if len(elements) == 2 else elements[0]
        self.s.write(operand, words, self.type)

    def flush(self, x: Words) -> Words:
        """With ``.ftz``, a subnormal number becomes a zero."""
        if not self.flushes or self.is_double:
            return x
        s, exponent = self.s, 0x7C00 if self.is_half else SINGLE_EXPONENT
        zero = s.op("and", x[0], self.sign | HALF_BOX * self.is_half)
        return s.choose(s.op("eq", s.op("and", x[0], exponent), 0), (zero,), x)

    def clamp(self, x: Words, modifier: str | None) -> Words:
        """``sat`` keeps a number from 0 to 1, with NaN as 0. ``relu`` only keeps it from 0 up."""
        if not modifier:
            return x
        s, zero = self.s, HALF_BOX * self.is_half
        if self.is_double:
            floored = s.support("fmax", *x, 0, 0, results=2)
            return s.support("fmin", *floored, 0, 0x3FF0_0000, results=2)
        floored = s.op(f"fmax.{self.suffix}", x[0], zero)
        if modifier == "relu":
            return s.choose(self.is_number(x), (floored,), x)
        return (s.op(f"fmin.{self.suffix}", floored, zero | 0x3C00 if zero else SINGLE_ONE),)

    def is_number(self, x: Words) -> Operand:
        """Whether it is no NaN."""
        s = self.s
        if not self.is_double:
            return s.op(f"feq.{self.suffix}", x[0], x[0])
        magnitude = s.op("or", s.op("and", x[1], SIGN - 1), s.op("sltu", 0, x[0]))
        return s.op("sltu", magnitude, 0x7FF0_0001)

    def compare(self, relation: str, x: Words, y: Words) -> Operand:
        """``eq``, ``lt`` or ``le``; none of them holds for a NaN."""
        s = self.s
        if not self.is_double:
            return s.op(f"f{relation}.{self.suffix}", x[0], y[0])
        (order,) = s.support("__ledf2", *x, *y)  # Above zero if they are unordered.
        return (
            s.op("eq", order, 0) if relation == "eq" else s.op("slt", order, int(relation == "le"))
        )
