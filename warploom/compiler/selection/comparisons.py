"""Rules for comparisons and choices. A predicate is a register that holds 0 or 1."""

from warploom.compiler.backend.ir import ONES, SIGN, Operand
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import BITS
from warploom.compiler.selection import wide
from warploom.compiler.selection.bits import pack
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import FLOATS, Selection, selects
from warploom.compiler.selection.formats import SINGLE_EXPONENT, SINGLE_ONE, Format

_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
#: A relation that also holds for a NaN is the opposite of one that does not.
_OPPOSITES = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt"}
_OPPOSITES |= {"nan": "num"}
_TRUE = {"f32": SINGLE_ONE, "f16": 0x3C00, "f16x2": 0x3C00, "bf16": 0x3F80, "bf16x2": 0x3F80}


def _compare(s: Selection, type_: str, a: syntax.Operand, b: syntax.Operand) -> list[Operand]:
    """The statement's relation, for each element of the type."""
    if type_ in FLOATS:
        format_, relation = Format(s, type_), s.needs(*_RELATIONS, *_OPPOSITES, "num")
        pairs = zip(format_.read(a), format_.read(b), strict=True)
        return [_compare_floats(s, format_, relation, x, y) for x, y in pairs]
    relation = s.needs(*_RELATIONS, *_UNSIGNED)
    x, y, signed = s.extended(a, type_), s.extended(b, type_), type_[0] == "s"
    if len(x) == 2 and s.declared(a) in s.pointers and s.declared(b) in s.pointers:
        x, y, signed = x[:1], y[:1], False
    relation = _UNSIGNED.get(relation, relation)
    if relation in ("eq", "ne"):
        holds = wide.equal(s, x, y)
    else:
        holds = wide.less(s, *((x, y) if relation in ("lt", "ge") else (y, x)), signed)
    return [s.negate(holds) if relation in ("ne", "ge", "le") else holds]


def _compare_floats(s: Selection, format_: Format, relation: str, x: Words, y: Words) -> Operand:
    if relation in _OPPOSITES:
        return s.negate(_compare_floats(s, format_, _OPPOSITES[relation], x, y))
    if relation == "num":
        return s.op("and", format_.is_number(x), format_.is_number(y))
    if relation == "ne":
        return s.op("or", format_.compare("lt", x, y), format_.compare("lt", y, x))
    if relation in ("gt", "ge"):
        return format_.compare(relation.replace("g", "l"), y, x)
    return format_.compare(relation, x, y)


def _joined(s: Selection, outcomes: list[Operand], extra: list[syntax.Operand]) -> list[Operand]:
    """A comparison may be combined with another predicate."""
    if not extra:
        return outcomes
    op, other = s.needs("and", "or", "xor"), s.word(extra[0], "pred")
    return [s.op(op, outcome, other) for outcome in outcomes]


@selects("setp")
def _set_predicate(s: Selection) -> None:
    d, a, b, *extra = s.operands(3, 4)
    outcomes, targets = _compare(s, s.type(), a, b), s.items(d)
    if len(outcomes) < len(targets):
        outcomes.append(s.negate(outcomes[0]))
    for target, outcome in zip(targets, _joined(s, outcomes, extra), strict=False):
        s.write(target, (outcome,))


@selects("set")
def _set(s: Selection) -> None:
    if len(s.types) != 2 or BITS[s.types[0]] not in (16, 32):
        raise s.refuse()
    (to, type_), (d, a, b, *extra) = s.types, s.operands(3, 4)
    outcomes = _joined(s, _compare(s, type_, a, b), extra)
    s.write(d, pack(s, [(s.op("sel", _TRUE.get(to, ONES), 0, each),) for each in outcomes], 16))


@selects("selp")
def _select(s: Selection) -> None:
    type_, (d, a, b, c) = s.type(), s.operands(4)
    s.write(d, s.choose(s.word(c, "pred"), s.read(a, type_), s.read(b, type_)))


@selects("slct")
def _select_by_sign(s: Selection) -> None:
    if s.types[1:] not in (["s32"], ["f32"]):
        raise s.refuse()
    (type_, tested), (d, a, b, c) = s.types, s.operands(4)
    if tested == "f32":
        is_positive = s.op("fle.s", 0, Format(s, tested).read(c)[0][0])
    else:
        is_positive = s.negate(s.op("slt", s.word(c), 0))
    s.write(d, s.choose(is_positive, s.read(a, type_), s.read(b, type_)))


@selects("testp")
def _classify(s: Selection) -> None:
    type_, (d, a) = s.type("f32", "f64"), s.operands(2)
    *low, top = s.read(a, type_)
    # All but the sign, in one word that is in the same order.
    size = s.op("or", s.op("and", top, SIGN - 1), s.op("sltu", 0, low[0]) if low else 0)
    infinity = 0x7FF0_0000 if low else SINGLE_EXPONENT
    least_normal = infinity & -infinity
    first, last = {
        "finite": (0, infinity - 1),
        "infinite": (infinity, infinity),
        "number": (0, infinity),
        "notanumber": (infinity + 1, SIGN - 1),
        "normal": (least_normal, infinity - 1),
        "subnormal": (1, least_normal - 1),
    }[kind := s.needs("finite", "infinite", "number", "notanumber", "normal", "subnormal")]
    holds = s.op("sltu", s.op("sub", size, first), last - first + 1)
    s.write(d, (s.op("or", holds, s.op("eq", size, 0)) if kind == "normal" else holds,))
