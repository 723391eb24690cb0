"""The rule for ``cvt``. A float that is out of an integer's range is clamped, and NaN gives 0."""

from warploom.arch.operations import Rounding
from warploom.compiler.backend.ir import HALF_BOX, ONES, Operand
from warploom.compiler.ptx.syntax import BITS
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import FLOATS, Selection, selects
from warploom.compiler.selection.formats import ROUNDINGS, SINGLE_EXPONENT, Format
from warploom.compiler.selection.integers import saturate

_TO_WHOLE = {f"{name}i": rounding for name, rounding in ROUNDINGS.items()}
_WHOLE_DOUBLE = {
    Rounding.NEAREST_EVEN: "rint",
    Rounding.TOWARD_ZERO: "trunc",
    Rounding.DOWN: "floor",
    Rounding.UP: "ceil",
}
#: The bits of the fraction and the bias of each format, as the support library takes them.
_SHAPES = {"f16": (10, 15), "bf16": (7, 127), "f32": (23, 127), "f64": (52, 1023)}
_TWO_TO_THE_23 = 0x4B00_0000  # From here on, every float is whole.


@selects("cvt")
def _convert(s: Selection) -> None:
    if s.has("pack"):
        return _pack_saturated(s)
    if len(s.types) != 2 or "pred" in s.types or s.types[1] in ("tf32", "f16x2", "bf16x2"):
        raise s.refuse()
    (to, type_), flushes = s.types, s.has("ftz")
    d, *sources = s.operands(3 if to.endswith("x2") else 2)
    source = Format(s, type_, flushes and type_ == "f32") if type_ in FLOATS else None
    if to not in FLOATS:
        if source:
            s.has("sat")
            result = _to_integer(s, source, source.read(sources[0])[0], to)
        else:
            result = _resize(s, s.extended(sources[0], type_), type_[0] == "s", to)
        return s.write(d, result, to)
    if to == "tf32":
        s.needs("rna")
        x = s.word(sources[0], "f32")
        is_finite = s.op("sltu", s.op("and", x, SINGLE_EXPONENT), SINGLE_EXPONENT)
        return s.write(
            d, (s.op("sel", s.op("and", s.op("add", x, 0x1000), ~0x1FFF & ONES), x, is_finite),)
        )

    target, limit = Format(s, to, flushes and to == "f32"), s.one_of("sat", "relu")
    whole, rounding = s.one_of(*_TO_WHOLE), ROUNDINGS[s.one_of(*ROUNDINGS) or "rn"]
    results = []
    for operand in reversed(sources):  # The first of a pair goes to the upper half.
        if source:
            x = source.read(operand)[0]
            x = _whole(s, source, x, _TO_WHOLE[whole]) if whole else x
            x = _between_floats(s, source, x, target, rounding)
        else:
            x = _from_integer(s, s.extended(operand, type_), type_[0] == "s", target, rounding)
        results.append(target.clamp(x, limit))
    return target.write(d, results)


def _resize(s: Selection, x: Words, signed: bool, to: str) -> Words:
    x = saturate(s, x, signed, to) if s.has("sat") else x
    if BITS[to] < 64:
        return x[:1]
    return x if len(x) == 2 else (x[0], s.op("sra", x[0], 31) if signed else 0)


def _pack_saturated(s: Selection) -> None:
    s.needs("sat")
    to = s.one_of("u4", "s4", "u2", "s2") or (s.types and s.types[0])
    if to not in ("u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"):
        raise s.refuse()
    bits = int(to[1:])
    d, a, b, *rest = s.operands(3 if bits == 16 else 4)
    least = -(1 << bits - 1) if to[0] == "s" else 0
    packed: Operand = s.word(rest[0]) if rest else 0
    for operand in (a, b):
        clamped = s.op("min", s.op("max", s.word(operand), least & ONES), least + (1 << bits) - 1)
        packed = s.op("or", s.op("sll", packed, bits), s.op("and", clamped, (1 << bits) - 1))
    s.write(d, (packed,))


def _whole(s: Selection, format_: Format, x: Words, rounding: Rounding) -> Words:
    """A float, rounded to a whole number in the same format."""
    if format_.is_double:
        return s.support(_WHOLE_DOUBLE[rounding], *x, results=2)
    single = s.op("fcvt.s.h", x[0]) if format_.is_half else x[0]
    rounded = s.op("fcvt.s.w", s.op("fcvt.w.s", single, rounding=rounding))
    is_small = s.op("flt.s", s.op("fsgnjx.s", single, single), _TWO_TO_THE_23)
    result = s.op("sel", s.op("fsgnj.s", rounded, single), single, is_small)
    return (s.op("fcvt.h.s", result) if format_.is_half else result,)


def _to_integer(s: Selection, format_: Format, x: Words, to: str) -> Words:
    rounding, unsigned = _TO_WHOLE[s.needs(*_TO_WHOLE)], to[0] != "s"
    if format_.is_double or BITS[to] == 64:
        x = x if rounding is Rounding.TOWARD_ZERO else _whole(s, format_, x, rounding)
        x = _between_floats(s, format_, x, Format(s, "f64"), rounding)
        routine = f"__fix{'uns' * unsigned}df{'di' if BITS[to] == 64 else 'si'}"
        result = s.support(routine, *x, results=2 if BITS[to] == 64 else 1)
    else:  # The machine's conversion gives the largest integer for a NaN.
        word = s.op(f"fcvt.w{'u' * unsigned}.{format_.suffix}", x[0], rounding=rounding)
        result = (s.op("sel", word, 0, format_.is_number(x)),)
    return saturate(s, result, not unsigned, to)


def _from_integer(s: Selection, x: Words, signed: bool, to: Format, rounding: Rounding) -> Words:
    if len(x) == 1 and to.element in ("f16", "f32"):
        return (s.op(f"fcvt.{to.suffix}.w{'u' * (not signed)}", x[0], rounding=rounding),)
    x = x if len(x) == 2 else (x[0], s.op("sra", x[0], 31) if signed else 0)
    if to.element in ("f32", "f64") and rounding is Rounding.NEAREST_EVEN:
        routine = f"__float{'un' * (not signed)}di{'df' if to.is_double else 'sf'}"
        return s.support(routine, *x, results=1 + to.is_double)
    return _rounded(s, "round_integer", (*x, int(signed)), to, rounding)


def _between_floats(
    s: Selection, source: Format, x: Words, to: Format, rounding: Rounding
) -> Words:
    if source.element == to.element:
        return x
    if source.is_double:
        if to.element == "f32" and rounding is Rounding.NEAREST_EVEN:
            return s.support("__truncdfsf2", *x)
        return _rounded(s, "round_double", x, to, rounding)
    single = s.op("fcvt.s.h", x[0]) if source.is_half else x[0]
    if to.element == "bf16" and rounding is Rounding.NEAREST_EVEN:
        return s.support("bfloat_between", single, single)
    if to.element in ("f64", "bf16"):
        double = s.support("__extendsfdf2", single, results=2)
        return double if to.is_double else _rounded(s, "round_double", double, to, rounding)
    return (s.op("fcvt.h.s", single, rounding=rounding) if to.is_half else single,)


def _rounded(s: Selection, routine: str, x: Words, to: Format, rounding: Rounding) -> Words:
    """The slow way, which serves every format and rounding."""
    low, high = s.support(routine, *x, *_SHAPES[to.element], rounding.value, results=2)
    if to.element == "bf16":
        return (s.op("sll", low, 16),)
    return (low, high) if to.is_double else (s.op("or", low, HALF_BOX * to.is_half),)
