"""Rules for floating-point arithmetic. Doubles are software, in the support library."""

from warploom.arch.operations import Rounding
from warploom.compiler.backend.ir import ONES
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import Selection, selects
from warploom.compiler.selection.formats import ROUNDINGS, SINGLE_ONE, Format

_TYPES = ("f16", "f16x2", "bf16", "bf16x2", "f32", "f64")

#: For each operation: its sources, the stem of its instruction, and its routine for doubles.
_ARITHMETIC = {
    "add": (2, "fadd", "__adddf3"),
    "sub": (2, "fsub", "__subdf3"),
    "mul": (2, "fmul", "__muldf3"),
    "div": (2, "fdiv", "__divdf3"),
    "fma": (3, "fmadd", "fma"),
    "mad": (3, "fmadd", "fma"),
    "sqrt": (1, "fsqrt", "sqrt"),
}
_SPECIAL = {"ex2": "fexp2.s", "lg2": "flog2.s", "rcp": "frcp.s", "rsqrt": "frsqrt.s"}
_DOUBLE_ONE = 0, 0x3FF0_0000


@selects(*_ARITHMETIC, floats=True)
def _arithmetic(s: Selection) -> None:
    format_ = Format(s, s.type(*_TYPES))
    d, *sources = s.operands(1 + _ARITHMETIC[s.name][0])
    is_rough = s.name in ("div", "sqrt") and s.one_of("approx", "full") == "approx"
    rounding, limit = _rounding(s), s.one_of("sat", "relu")
    results = []
    for elements in zip(*map(format_.read, sources), strict=True):
        if is_rough and s.name == "div" and format_.element == "f32":
            result = (s.op("fmul.s", elements[0][0], s.op("frcp.s", elements[1][0])),)
        else:
            result = _compute(s, format_, s.name, rounding, *elements)
        results.append(format_.clamp(result, limit))
    format_.write(d, results)


def _rounding(s: Selection) -> Rounding:
    return ROUNDINGS[s.one_of(*ROUNDINGS) or "rn"]


def _compute(s: Selection, format_: Format, name: str, rounding: Rounding, *x: Words) -> Words:
    _, stem, routine = _ARITHMETIC[name]
    words = [word for element in x for word in element]
    if rounding is not Rounding.NEAREST_EVEN:
        if format_.element == "bf16" or (format_.is_double and routine == "fma"):
            raise s.refuse(f"{name} on .{format_.element} rounds only to nearest")
        if format_.is_double:
            return s.support(f"directed_{name}", *words, rounding.value, results=2)
    if format_.is_double:
        return s.support(routine, *words, results=2)
    if format_.element == "bf16":
        below, above = (s.op(f"{stem}.s", *words, rounding=r) for r in (Rounding.DOWN, Rounding.UP))
        return s.support("bfloat_between", below, above)
    return (s.op(f"{stem}.{format_.suffix}", *words, rounding=rounding),)


@selects(*_SPECIAL, "sin", "cos", "tanh")
def _function(s: Selection) -> None:
    format_, (d, a) = Format(s, s.type(*_TYPES)), s.operands(2)
    is_exact = s.name == "rcp" and not s.has("approx")
    rounding = _rounding(s) if is_exact else s.needs("approx") if s.name != "rcp" else None
    results = []
    for x in format_.read(a):
        if format_.is_double and s.name in ("rcp", "rsqrt"):
            x = s.support("sqrt", *x, results=2) if s.name == "rsqrt" else x
            exact = rounding if isinstance(rounding, Rounding) else Rounding.NEAREST_EVEN
            results.append(_compute(s, format_, "div", exact, _DOUBLE_ONE, x))
        elif format_.is_double or (is_exact and format_.element != "f32"):
            raise s.refuse()
        elif isinstance(rounding, Rounding):
            results.append(_compute(s, format_, "div", rounding, (SINGLE_ONE,), x))
        else:
            results.append(_approximate(s, format_, x))
    format_.write(d, results)


def _approximate(s: Selection, format_: Format, x: Words) -> Words:
    single = s.op("fcvt.s.h", x[0]) if format_.is_half else x[0]
    if s.name in _SPECIAL:
        result = s.op(_SPECIAL[s.name], single)
    else:
        (result,) = s.support(f"approximate_{s.name}", single)
    if format_.element == "bf16":
        return s.support("bfloat_between", result, result)
    return (s.op("fcvt.h.s", result) if format_.is_half else result,)


@selects("neg", "abs", floats=True)
def _sign(s: Selection) -> None:
    format_, (d, a) = Format(s, s.type(*_TYPES)), s.operands(2)
    results = []
    for *low, top in format_.read(a):
        if format_.element == "f32":
            top = s.op("fsgnjn.s" if s.name == "neg" else "fsgnjx.s", top, top)
        elif s.name == "neg":
            top = s.op("xor", top, format_.sign)
        else:
            top = s.op("and", top, ONES ^ format_.sign)
        results.append((*low, top))
    format_.write(d, results)


@selects("copysign")
def _copy_sign(s: Selection) -> None:
    type_, (d, a, b) = s.type("f32", "f64"), s.operands(3)
    *low, top = s.read(b, type_)
    s.write(d, (*low, s.op("fsgnj.s", top, s.read(a, type_)[-1])))


@selects("min", "max", floats=True)
def _extreme(s: Selection) -> None:
    format_, (d, a, b) = Format(s, s.type(*_TYPES)), s.operands(3)
    keeps_nan, results = s.has("NaN"), []
    for x, y in zip(format_.read(a), format_.read(b), strict=True):
        if format_.is_double:
            result = s.support(f"f{s.name}", *x, *y, results=2)
        else:
            result = (s.op(f"f{s.name}.{format_.suffix}", x[0], y[0]),)
        if keeps_nan:
            result = s.choose(format_.is_number(x), s.choose(format_.is_number(y), result, y), x)
        results.append(result)
    format_.write(d, results)
