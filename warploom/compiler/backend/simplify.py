"""Constant folding and algebra.

Clang has done this to the source already. What is left comes from instruction selection, which
spells out every extension, mask and carry without asking whether it is needed.
"""

from collections.abc import Callable

from warploom.compiler.backend.ir import (
    HALF_BOX,
    ONES,
    SIGN,
    Effect,
    Function,
    Instruction,
    Operand,
    Symbol,
    Value,
    plus,
    signed,
    source_of,
)
from warploom.compiler.backend.known_bits import KnownBits
from warploom.compiler.backend.rewriting import Rewriter

_FOLDS: dict[str, Callable[..., int]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "mulh": lambda a, b: signed(a) * signed(b) >> 32,
    "mulhu": lambda a, b: a * b >> 32,
    "eq": lambda a, b: int(a == b),
    "slt": lambda a, b: int(signed(a) < signed(b)),
    "sltu": lambda a, b: int(a < b),
    "min": lambda a, b: min(a, b, key=signed),
    "max": lambda a, b: max(a, b, key=signed),
    "minu": min,
    "maxu": max,
    "sext.b": lambda a: (a & 0xFF ^ 0x80) - 0x80,
    "sext.h": lambda a: (a & 0xFFFF ^ 0x8000) - 0x8000,
    "pack": lambda a, b: a & 0xFFFF | b << 16,
    "shf": lambda a, b, c: (b << 32 | a) >> c % 32,
}
_COMMUTATIVE = {"add", "mul", "mulh", "mulhu", "and", "or", "xor", "eq", "min", "max"}
_COMMUTATIVE |= {"minu", "maxu"}
_NEUTRAL = {"mul": 1, "and": ONES} | dict.fromkeys(["add", "or", "xor", "sll", "srl", "sra"], 0)

#: The operations that look only at the low bits of one operand: which operand, and which bits.
_NARROW = {"sext.b": (0, 0xFF), "sext.h": (0, 0xFFFF), "sb": (1, 0xFF), "sh": (1, 0xFFFF)}
_NARROW |= dict.fromkeys(["sll", "srl", "sra", "rol", "ror"], (1, 31)) | {"shf": (2, 31)}


def simplify(function: Function) -> None:
    """Rewrite each instruction as the simplest that gives its result."""
    _Simplifier(function).run()


class _Simplifier(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.bits = KnownBits(function)

    def improve(self, instruction: Instruction) -> Operand | None:
        op, operands = instruction.op, instruction.operands
        if op in _NARROW:
            n, mask = _NARROW[op]
            operands[n] = self.only(operands[n], mask)
        if len(instruction.results) != 1:
            return None
        zeros, ones = self.bits.note(instruction)
        if instruction.effect is not Effect.NONE:
            return None
        if zeros | ones == ONES:
            return ones
        if op in _FOLDS and all(type(operand) is int for operand in operands):
            return _FOLDS[op](*operands) & ONES
        if op in _COMMUTATIVE:  # A constant goes to the right.
            operands.sort(key=lambda o: (0, o.number) if type(o) is Value else (1, type(o) is int))
        if op in _NEUTRAL and operands[1] == _NEUTRAL[op]:
            return operands[0]
        if op.endswith(".c"):
            return self.clamped_shift(op.removesuffix(".c"), *operands)
        rule = _RULES.get(op)
        return rule(self, *operands) if rule else None

    def only(self, operand: Operand, mask: int) -> Operand:
        """A simpler operand with the same bits under ``mask``."""
        if type(operand) is int:
            return operand & mask
        if not (source := source_of(operand, "and", "or", "add", "sext.b", "sext.h", "pack")):
            return operand
        inner, other = source.operands[0], source.operands[-1]
        if source.op == "and":
            unchanged = self.bits.of(other)[1]
        elif source.op in ("or", "add"):
            unchanged = self.bits.of(other)[0]
            unchanged &= ~(unchanged + 1)  # A carry may come out of the first bit that is set.
        else:
            unchanged = 0xFF if source.op == "sext.b" else 0xFFFF
        return operand if mask & ~unchanged else self.only(inner, mask)

    def add(self, a: Operand, b: Operand) -> Operand | None:
        if type(b) is not int:
            return None
        if isinstance(a, Symbol):
            return plus(a, b)
        if (inner := source_of(a, "add")) and not isinstance(first := inner.operands[1], Value):
            return self.make("add", inner.operands[0], plus(first, b))
        return None

    def subtract(self, a: Operand, b: Operand) -> Operand | None:
        if type(b) is int:
            return self.make("add", a, -b & ONES)
        return 0 if a == b else None

    def multiply(self, a: Operand, b: Operand) -> Operand | None:
        if type(b) is int and b.bit_count() == 1:
            return self.make("sll", a, b.bit_length() - 1)
        return None

    def high_product(self, a: Operand, b: Operand) -> Operand | None:
        if self.bits.largest(a) < SIGN and self.bits.largest(b) < SIGN:
            return self.make("mulhu", a, b)
        if type(b) is int and b.bit_count() == 1 and b < SIGN:
            return self.make("sra.c", a, 33 - b.bit_length())
        return None

    def unsigned_high_product(self, a: Operand, b: Operand) -> Operand | None:
        if type(b) is int and b.bit_count() == 1:
            return self.make("srl.c", a, 33 - b.bit_length())
        return None

    def negated(self, operand: Operand) -> Operand | None:
        """The truth value of which this is the opposite, if it is such a thing."""
        source = source_of(operand, "xor")
        is_negation = source and source.operands[1] == 1 and self.bits.largest(operand) <= 1
        return source.operands[0] if source and is_negation else None

    def de_morgan(self, dual: str, a: Operand, b: Operand) -> Operand | None:
        """One negation in place of two. A branch or a choice then takes that for nothing."""
        x, y = self.negated(a), self.negated(b)
        return self.make("xor", self.make(dual, x, y), 1) if x and y else None

    def and_(self, a: Operand, b: Operand) -> Operand | None:
        if a == b or not self.bits.largest(a) & ~self.bits.of(b)[1]:
            return a
        if type(b) is int and (inner := self.only(a, b)) != a:
            return self.make("and", inner, b)
        return self.de_morgan("or", a, b)

    def or_(self, a: Operand, b: Operand) -> Operand | None:
        if a == b or not self.bits.largest(b) & ~self.bits.of(a)[1]:
            return a
        if b == HALF_BOX:
            return None if (inner := self.only(a, 0xFFFF)) == a else self.make("or", inner, b)
        # Clang writes a sum without carries as an or. As a sum it can become part of an address.
        if type(b) is int and (rest := self.existing("and", a, self.bits.largest(a) & ~b)):
            return self.make("add", rest, b)  # And (x & ~7) + 7 as x | 7.
        overlap = self.bits.largest(a) & self.bits.largest(b)
        return self.de_morgan("and", a, b) if overlap else self.make("add", a, b)

    def xor(self, a: Operand, b: Operand) -> Operand | None:
        if type(b) is int and (inner := source_of(a, "xor")) and type(inner.operands[1]) is int:
            return self.make("xor", inner.operands[0], inner.operands[1] ^ b)
        return 0 if a == b else None

    def clamped_shift(self, op: str, a: Operand, by: Operand) -> Operand | None:
        if self.bits.largest(by) < 32:
            return self.make(op, a, by)
        if self.bits.of(by)[1] >= 32:
            return self.make("sra", a, 31) if op == "sra" else 0
        return 0 if a == 0 else None

    def shift_left(self, a: Operand, by: Operand) -> Operand | None:
        if type(by) is not int:
            return None
        if (inner := source_of(a, "sll")) and type(inner.operands[1]) is int:
            return self.make("sll.c", inner.operands[0], inner.operands[1] + by)
        return None if (low := self.only(a, ONES >> by)) == a else self.make("sll", low, by)

    def shift_right(self, a: Operand, by: Operand) -> Operand | None:
        if by == 16 and (packed := source_of(a, "pack")):
            return self.make("and", packed.operands[1], 0xFFFF)
        if type(by) is int and (inner := source_of(a, "srl")) and type(inner.operands[1]) is int:
            return self.make("srl.c", inner.operands[0], inner.operands[1] + by)
        return None

    def shift_signed(self, a: Operand, by: Operand) -> Operand | None:
        if type(by) is int and (inner := source_of(a, "sra")) and type(inner.operands[1]) is int:
            return self.make("sra", inner.operands[0], min(31, inner.operands[1] + by))
        return self.make("srl", a, by) if self.bits.largest(a) < SIGN else None

    def funnel(self, low: Operand, high: Operand, by: Operand) -> Operand | None:
        if by == 0:
            return low
        if high == 0:
            return self.make("srl", low, by)
        if low == 0 and type(by) is int:
            return self.make("sll", high, 32 - by)
        return self.make("ror", low, by) if low == high else None

    def extend_byte(self, a: Operand) -> Operand | None:
        return a if self.bits.largest(a) < 0x80 or source_of(a, "lb") else None

    def extend_half(self, a: Operand) -> Operand | None:
        return a if self.bits.largest(a) < 0x8000 or source_of(a, "lh", "lb", "sext.b") else None

    def pack(self, a: Operand, b: Operand) -> Operand | None:
        low, high = self.only(a, 0xFFFF), self.only(b, 0xFFFF)
        if (upper := source_of(high, "srl")) and upper.operands == [low, 16]:
            return low
        if high == 0:
            return self.make("and", low, 0xFFFF)
        return None if (low, high) == (a, b) else self.make("pack", low, high)

    def equal(self, a: Operand, b: Operand) -> Operand | None:
        (zeros_a, ones_a), (zeros_b, ones_b) = self.bits.of(a), self.bits.of(b)
        if a == b or zeros_a & ones_b or ones_a & zeros_b:
            return int(a == b)
        if b in (0, 1) and self.bits.largest(a) <= 1:
            return a if b else self.make("xor", a, 1)
        if b == 0 and (difference := source_of(a, "xor", "sub")):
            return self.make("eq", *difference.operands)
        return None

    def below(self, a: Operand, b: Operand) -> Operand | None:
        if self.bits.largest(a) < self.bits.of(b)[1]:
            return 1
        return 0 if a == b or self.bits.of(a)[1] >= self.bits.largest(b) else None

    def less(self, a: Operand, b: Operand) -> Operand | None:
        if self.bits.largest(a) < SIGN and self.bits.largest(b) < SIGN:
            return self.make("sltu", a, b)
        if b == 1:  # Register 0 saves making the constant.
            return self.make("xor", self.make("slt", 0, a), 1)
        return 0 if a == b else None

    def select(self, yes: Operand, no: Operand, condition: Operand) -> Operand | None:
        if yes == no or type(condition) is int:
            return yes if condition else no
        if _is_clamped_already(yes, no, condition):
            return yes
        if self.bits.largest(condition) > 1:
            return None
        if opposite := self.negated(condition):
            return self.make("sel", no, yes, opposite)
        if (yes, no) in ((1, 0), (0, 1)):
            return self.make("xor", condition, no)
        return self.make("sub", 0, condition) if (yes, no) == (ONES, 0) else None


def _is_clamped_already(shifted: Operand, beyond: Operand, fits: Operand) -> bool:
    """Whether a choice gives, for a shift by 32 or more, just what a clamped shift gives anyway."""
    shift, test = source_of(shifted, "sll.c", "srl.c", "sra.c"), source_of(fits, "sltu")
    if not shift or not test or test.operands != [shift.operands[1], 32]:
        return False
    sign = source_of(beyond, "sra")
    return (
        bool(sign and sign.operands == [shift.operands[0], 31])
        if shift.op == "sra.c"
        else beyond == 0
    )


_RULES: dict[str, Callable[..., Operand | None]] = {
    "add": _Simplifier.add,
    "sub": _Simplifier.subtract,
    "mul": _Simplifier.multiply,
    "mulh": _Simplifier.high_product,
    "mulhu": _Simplifier.unsigned_high_product,
    "and": _Simplifier.and_,
    "or": _Simplifier.or_,
    "xor": _Simplifier.xor,
    "sll": _Simplifier.shift_left,
    "srl": _Simplifier.shift_right,
    "sra": _Simplifier.shift_signed,
    "shf": _Simplifier.funnel,
    "sext.b": _Simplifier.extend_byte,
    "sext.h": _Simplifier.extend_half,
    "pack": _Simplifier.pack,
    "eq": _Simplifier.equal,
    "sltu": _Simplifier.below,
    "slt": _Simplifier.less,
    "sel": _Simplifier.select,
}
