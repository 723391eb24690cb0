"""64-bit splitting: arithmetic on numbers of several words, by instructions that know only one.

Every function takes numbers of one word too, so that a rule need not ask how wide its type is.
"""

from warploom.compiler.backend.ir import ONES, Operand
from warploom.compiler.selection.builder import Builder, Words


def each_word(b: Builder, op: str, *numbers: Words) -> Words:
    """A bitwise operation."""
    return tuple(b.op(op, *words) for words in zip(*numbers, strict=True))


def invert(b: Builder, x: Words) -> Words:
    """Every bit the other way."""
    return tuple(b.op("xor", word, ONES) for word in x)


def sign_of(b: Builder, x: Words) -> Words:
    """All ones if ``x`` is negative, and else all zeros."""
    return (b.op("sra", x[-1], 31),) * len(x)


def add_with_carry(b: Builder, x: Words, y: Words, carry: Operand = 0) -> tuple[Words, Operand]:
    """The sum and its carry. There is no flag: a sum has wrapped if it is below an addend."""
    total = []
    for left, right in zip(x, y, strict=True):
        word = b.op("add", left, right)
        wrapped = b.op("sltu", word, left if type(right) is not int else right)
        if carry != 0:
            word = b.op("add", word, carry)
            wrapped = b.op("or", wrapped, b.op("sltu", word, carry))
        total.append(word)
        carry = wrapped
    return tuple(total), carry


def subtract_with_borrow(
    b: Builder, x: Words, y: Words, borrow: Operand = 0
) -> tuple[Words, Operand]:
    """The difference and its borrow."""
    difference = []
    for left, right in zip(x, y, strict=True):
        word, short = b.op("sub", left, right), b.op("sltu", left, right)
        if borrow != 0:
            short = b.op("or", short, b.op("sltu", word, borrow))
            word = b.op("sub", word, borrow)
        difference.append(word)
        borrow = short
    return tuple(difference), borrow


def add(b: Builder, x: Words, y: Words) -> Words:
    """The sum, wrapping."""
    return (b.op("add", x[0], y[0]),) if len(x) == 1 else add_with_carry(b, x, y)[0]


def subtract(b: Builder, x: Words, y: Words) -> Words:
    """The difference, wrapping."""
    return (b.op("sub", x[0], y[0]),) if len(x) == 1 else subtract_with_borrow(b, x, y)[0]


def low_product(b: Builder, x: Words, y: Words) -> Words:
    """The product, wrapping."""
    low = b.op("mul", x[0], y[0])
    if len(x) == 1:
        return (low,)
    crosswise = b.op("add", b.op("mul", x[0], y[1]), b.op("mul", x[1], y[0]))
    return low, b.op("add", b.op("mulhu", x[0], y[0]), crosswise)


def high_product(b: Builder, x: Words, y: Words, signed: bool) -> Words:
    """The upper half of the whole product, by long multiplication."""
    if len(x) == 1:
        return (b.op("mulh" if signed else "mulhu", x[0], y[0]),)

    def partial(m: int, n: int) -> Words:
        return b.op("mul", x[m], y[n]), b.op("mulhu", x[m], y[n])

    first = add(b, partial(0, 1), (b.op("mulhu", x[0], y[0]), 0))
    second = add(b, partial(1, 0), (first[0], 0))
    high = add(b, add(b, partial(1, 1), (first[1], 0)), (second[1], 0))
    for factor, other in [
        (x, y),
        (y, x),
    ] * signed:  # As unsigned, a negative one is 2^64 too large.
        high = subtract(b, high, each_word(b, "and", sign_of(b, factor), other))
    return high


def equal(b: Builder, x: Words, y: Words) -> Operand:
    """Whether all words agree."""
    if len(x) == 1:
        return b.op("eq", x[0], y[0])
    return b.op("eq", b.op("or", *each_word(b, "xor", x, y)), 0)


def less(b: Builder, x: Words, y: Words, signed: bool) -> Operand:
    """The upper words decide, unless they are equal."""
    upper = b.op("slt" if signed else "sltu", x[-1], y[-1])
    if len(x) == 1:
        return upper
    return b.op("sel", b.op("sltu", x[0], y[0]), upper, b.op("eq", x[1], y[1]))


def shift_left(b: Builder, x: Words, by: Operand) -> Words:
    """A shift by the width or more leaves nothing."""
    low = b.op("sll.c", x[0], by)
    if len(x) == 1:
        return (low,)
    if type(by) is int and 0 < by < 32:
        return low, b.op("shf", x[0], x[1], 32 - by)
    # A negative distance is a huge one, so of the two ways across only one counts.
    across = b.op("srl.c", x[0], b.op("sub", 32, by)), b.op("sll.c", x[0], b.op("sub", by, 32))
    return low, b.op("or", b.op("sll.c", x[1], by), b.op("or", *across))


def shift_right(b: Builder, x: Words, by: Operand, signed: bool = False) -> Words:
    """A shift by the width or more leaves nothing but the sign."""
    op = "sra.c" if signed else "srl.c"
    high = b.op(op, x[-1], by)
    if len(x) == 1:
        return (high,)
    near, far = b.op("shf", x[0], x[1], by), b.op(op, x[1], b.op("sub", by, 32))
    return b.op("sel", near, far, b.op("sltu", by, 32)), high


def leading_zeros(b: Builder, x: Words) -> Operand:
    """The width, for zero."""
    upper = b.op("clz", x[-1])
    if len(x) == 1:
        return upper
    return b.op("sel", b.op("add", b.op("clz", x[0]), 32), upper, b.op("eq", x[1], 0))


def low_bits(b: Builder, count: Operand, words: int) -> Words:
    """A mask of the lowest ``count`` bits."""
    return invert(b, shift_left(b, (ONES,) * words, count))
