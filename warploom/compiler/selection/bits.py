"""Rules for moves, logic, shifts and bit fields."""

from collections.abc import Sequence

from warploom.compiler.backend.ir import ONES, Operand
from warploom.compiler.ptx.syntax import BITS
from warploom.compiler.selection import wide
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import Selection, selects
from warploom.compiler.selection.integers import INTEGERS

UNTYPED = ("b16", "b32", "b64")

#: What each mode of ``prmt`` picks, for each of the four values of its selector.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def pack(s: Selection, elements: Sequence[Words], bits: int) -> Words:
    """Elements of ``bits`` each, side by side."""
    words = [word for element in elements for word in element]
    if bits == 8 and len(words) > 1:
        pairs = zip(words[::2], words[1::2], strict=True)
        words = [s.op("or", s.op("and", low, 0xFF), s.op("sll", high, 8)) for low, high in pairs]
    if bits <= 16 and len(words) > 1:
        words = [s.op("pack", *pair) for pair in zip(words[::2], words[1::2], strict=True)]
    return tuple(words)


def unpack(s: Selection, words: Words, bits: int, count: int) -> list[Words]:
    """The reverse of ``pack``."""
    if bits >= 32:
        return [words[n * bits // 32 : (n + 1) * bits // 32] for n in range(count)]
    places = (divmod(n * bits, 32) for n in range(count))
    return [(s.op("srl", words[n], shift) if shift else words[n],) for n, shift in places]


@selects("mov")
def _move(s: Selection) -> None:
    type_, (d, a) = s.type(), s.operands(2)
    targets, sources = s.items(d), s.items(a)
    if not (count := max(len(targets), len(sources))):
        raise s.refuse("its vectors are empty")
    element = f"b{BITS[type_] // count}"
    if s.one_of("v2", "v4") or count == 1:
        if len(targets) != len(sources):
            raise s.refuse("the two sides differ in length")
        values = [s.read(source, type_) for source in sources]
    elif element not in BITS or 1 not in (len(targets), len(sources)):
        raise s.refuse(f"a .{type_} does not split into {count} elements")
    elif len(sources) > 1:
        values = [pack(s, [s.read(source, element) for source in sources], BITS[element])]
    else:
        values = unpack(s, s.read(a, type_), BITS[element], count)
    for target, value in zip(targets, values, strict=True):
        s.write(target, value)


@selects("and", "or", "xor")
def _logic(s: Selection) -> None:
    type_, (d, a, b) = s.type("pred", *UNTYPED), s.operands(3)
    s.write(d, wide.each_word(s, s.name, s.read(a, type_), s.read(b, type_)))


@selects("not", "cnot")
def _not(s: Selection) -> None:
    type_, (d, a) = s.type("pred", *UNTYPED), s.operands(2)
    if s.name == "cnot":
        x = s.extended(a, type_)
        s.write(d, (wide.equal(s, x, (0,) * len(x)), 0)[: len(x)])
    else:
        x = s.read(a, type_)
        s.write(d, (s.negate(x[0]),) if type_ == "pred" else wide.invert(s, x))


@selects("lop3")
def _three_input_logic(s: Selection) -> None:
    _, (d, a, b, c, table) = s.type("b32"), s.operands(5)
    if not isinstance(table, int):
        raise s.refuse("its table has to be a constant")

    def evaluate(table: int, inputs: list[Operand]) -> Operand:
        """Any function is f(0) ^ x & (f(0) ^ f(1)), for its first input x."""
        if not inputs or not table:
            return ONES * table
        when_set, when_clear = divmod(table, 1 << (1 << len(inputs) - 1))
        change = s.op("and", inputs[0], evaluate(when_set ^ when_clear, inputs[1:]))
        return s.op("xor", evaluate(when_clear, inputs[1:]), change)

    s.write(d, (evaluate(table & 0xFF, [s.word(a), s.word(b), s.word(c)]),))


@selects("shl", "shr")
def _shift(s: Selection) -> None:
    type_, (d, a, b) = s.type(*UNTYPED, *INTEGERS), s.operands(3)
    if s.name == "shl":
        s.write(d, wide.shift_left(s, s.read(a, type_), s.word(b)))
    else:
        s.write(d, wide.shift_right(s, s.extended(a, type_), s.word(b), type_[0] == "s"))


@selects("shf")
def _funnel_shift(s: Selection) -> None:
    _, (d, *sources) = s.type("b32"), s.operands(4)
    (low, high, by), is_left = map(s.word, sources), s.needs("l", "r") == "l"
    by = s.op("minu", by, 32) if s.needs("clamp", "wrap") == "clamp" else s.op("and", by, 31)
    by = s.op("sub", 32, by) if is_left else by
    s.write(d, (s.op("sel", high, s.op("shf", low, high, by), s.op("eq", by, 32)),))


@selects("prmt")
def _permute(s: Selection) -> None:
    _, (d, *sources) = s.type("b32"), s.operands(4)
    x, y, selector = map(s.word, sources)
    if mode := s.one_of(*_PERMUTATIONS):
        rows = _PERMUTATIONS[mode]
        table = rows[0] | rows[1] << 16, rows[2] | rows[3] << 16
        selector = wide.shift_right(s, table, s.op("sll", s.op("and", selector, 3), 4))[0]
    s.write(d, (s.op("prmt", x, y, selector),))


@selects("popc", "clz")
def _count(s: Selection) -> None:
    type_, (d, a) = s.type("b32", "b64"), s.operands(2)
    x = s.read(a, type_)
    if s.name == "clz":
        s.write(d, (wide.leading_zeros(s, x),))
    else:
        s.write(d, (s.op("add", *(*wide.each_word(s, "cpop", x), 0)[:2]),))


@selects("bfind")
def _find_highest(s: Selection) -> None:
    type_, (d, a) = s.type("u32", "s32", "u64", "s64"), s.operands(2)
    x = s.read(a, type_)
    if type_[0] == "s":
        x = wide.each_word(s, "xor", x, wide.sign_of(s, x))
    zeros = wide.leading_zeros(s, x)
    if s.has("shiftamt"):
        s.write(d, (s.op("sel", ONES, zeros, s.op("eq", zeros, BITS[type_])),))
    else:
        s.write(d, (s.op("sub", BITS[type_] - 1, zeros),))


@selects("brev")
def _reverse(s: Selection) -> None:
    type_, (d, a) = s.type("b32", "b64"), s.operands(2)
    words = []
    for word in reversed(s.read(a, type_)):
        word = s.op("rev8", word)
        for places, mask in [(4, 0x0F0F_0F0F), (2, 0x3333_3333), (1, 0x5555_5555)]:
            up = s.op("sll", s.op("and", word, mask), places)
            word = s.op("or", up, s.op("and", s.op("srl", word, places), mask))
        words.append(word)
    s.write(d, tuple(words))


@selects("bfe")
def _extract(s: Selection) -> None:
    type_, (d, a, b, c) = s.type("u32", "s32", "u64", "s64"), s.operands(4)
    x, (start, length) = s.read(a, type_), (s.op("and", s.word(v), 0xFF) for v in (b, c))
    if type_[0] == "u":
        field = wide.shift_right(s, x, start)
        s.write(d, wide.each_word(s, "and", field, wide.low_bits(s, length, len(x))))
        return
    # The top of the field goes to the top of the number, and comes back with its sign.
    above = s.op("sub", BITS[type_], s.op("minu", s.op("add", start, length), BITS[type_]))
    field = wide.shift_right(s, wide.shift_left(s, x, above), s.op("add", above, start), True)
    s.write(d, s.choose(s.op("eq", length, 0), (0,) * len(x), field))


@selects("bfi")
def _insert(s: Selection) -> None:
    type_, (d, a, b, c, e) = s.type("b32", "b64"), s.operands(5)
    field, rest = s.read(a, type_), s.read(b, type_)
    start, length = (s.op("and", s.word(v), 0xFF) for v in (c, e))
    mask = wide.shift_left(s, wide.low_bits(s, length, len(rest)), start)
    inside = wide.each_word(s, "and", wide.shift_left(s, field, start), mask)
    s.write(
        d, wide.each_word(s, "or", inside, wide.each_word(s, "and", rest, wide.invert(s, mask)))
    )


@selects("bmsk", "szext")
def _mask(s: Selection) -> None:
    type_, (d, a, b) = s.type("b32", "u32", "s32"), s.operands(3)
    x, count, limit = s.word(a), s.word(b), 31 if s.needs("clamp", "wrap") == "wrap" else ONES
    mask = wide.low_bits(s, count := s.op("and", count, limit), 1)[0]
    if s.name == "bmsk":
        s.write(d, (s.op("sll.c", mask, s.op("and", x, limit)),))
    elif type_ == "s32":
        above = s.op("sub", 32, s.op("minu", count, 32))
        s.write(d, (s.op("sra.c", s.op("sll.c", x, above), above),))
    else:
        s.write(d, (s.op("and", x, mask),))


@selects("fns")
def _find_nth(s: Selection) -> None:
    _, (d, *sources) = s.type("b32"), s.operands(4)
    s.write(d, s.support("find_nth_set", *map(s.word, sources)))
