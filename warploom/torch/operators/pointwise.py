"""Operators whose elements depend only on the elements at the same coordinates."""

import math
from functools import partial

import numpy as np

from warploom.ops.general import terms
from warploom.ops.general.functions import COMPARISONS, call
from warploom.ops.general.terms import SINGLE, Term, cast, widened
from warploom.torch.builder import Builder
from warploom.torch.operators.table import OPERATORS, Value, of, operator, typed


def pointwise(name: str, b: Builder, out: Term, *values: Value) -> Term:
    """In the result's dtype. An operand that is broadcast is computed only once."""
    values = tuple(b.settled(x) if isinstance(x, Term) and x.size < out.size else x for x in values)
    return call(name, *(typed(x, widened(out.dtype)) for x in values))


def _predicate(name: str, b: Builder, out: Term, *values: Value, common: np.dtype) -> Term:
    return call(name, *(typed(x, common) for x in values))


_SAME = """sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh erf erfc floor ceil
    trunc reciprocal maximum minimum remainder fmod bitwise_and bitwise_or bitwise_xor hypot
    copysign fmax fmin"""
_RENAMED = {"abs": "absolute", "neg": "negative", "bitwise_not": "invert"}
_RENAMED |= {f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
_RENAMED |= {"bitwise_left_shift": "left_shift", "__lshift__": "left_shift"}
_RENAMED |= {"bitwise_right_shift": "right_shift", "__rshift__": "right_shift"}
_TESTS = "isnan isinf signbit logical_and logical_or logical_xor logical_not"
#: They are told the dtype in which their operands meet.
PREDICATES = dict(zip(("eq", "ne", "lt", "le", "gt", "ge"), COMPARISONS, strict=True))
PREDICATES |= {x: x for x in _TESTS.split()}
OPERATORS |= {x: partial(pointwise, x) for x in _SAME.split()}
OPERATORS |= {x: partial(pointwise, ours) for x, ours in _RENAMED.items()}
OPERATORS |= {x: partial(_predicate, ours) for x, ours in PREDICATES.items()}


@operator("mul")
def multiply(b: Builder, out: Term, x: Value, y: Value) -> Term:
    """In a product's epilogue if that can be."""
    fused = None
    if isinstance(x, Term) and out.dtype == SINGLE:
        is_term = isinstance(y, Term)
        fused = b.continued("multiply", x, y) if is_term else b.continued("scale", x, factor=y)
    return fused or pointwise("multiply", b, out, x, y)


@operator("add")
def add(b: Builder, out: Term, x: Value, y: Value, alpha: float = 1) -> Term:
    """In a product's epilogue if that can be."""
    y, fused = y if alpha == 1 else pointwise("multiply", b, out, y, alpha), None
    if isinstance(x, Term) and isinstance(y, Term) and widened(out.dtype) == SINGLE:
        fused = b.continued("add", *b.newest_first(cast(x, SINGLE), cast(y, SINGLE)))
    return fused or pointwise("add", b, out, x, y)


@operator("fma")
def _fma(b: Builder, out: Term, x: Value, y: Value, z: Value) -> Term:
    return pointwise("add", b, out, pointwise("multiply", b, out, x, y), z)


@operator("sub")
def _sub(b: Builder, out: Term, x: Value, y: Value, alpha: float = 1) -> Term:
    y = y if alpha == 1 else pointwise("multiply", b, out, y, alpha)
    return pointwise("subtract", b, out, x, y)


@operator("div")
def _div(b: Builder, out: Term, x: Value, y: Value, rounding_mode: str | None = None) -> Term:
    if rounding_mode == "trunc" and terms.is_float(out.dtype):
        return call("trunc", pointwise("divide", b, out, x, y))
    name = {None: "divide", "floor": "floor_divide", "trunc": "truncated_divide"}[rounding_mode]
    return pointwise(name, b, out, x, y)


@operator("pow")
def _pow(b: Builder, out: Term, x: Value, y: Value) -> Term:
    if y in (2, 3):
        square = pointwise("square", b, out, x)
        return square if y == 2 else of("multiply", square, x)
    return pointwise("power", b, out, x, y)


@operator("sign")
def _sign(b: Builder, out: Term, x: Term) -> Term:
    above, below = (cast(of(name, x, 0), terms.INT) for name in ("greater", "less"))
    return of("subtract", above, below)


@operator("round")
def _round(b: Builder, out: Term, x: Term, decimals: int = 0) -> Term:
    if not terms.is_float(x.dtype):
        return x
    there, back = ("multiply", "divide") if decimals >= 0 else ("divide", "multiply")
    unit = 10.0 ** abs(decimals)
    return of(back, of("rint", of(there, x, unit)), unit) if decimals else of("rint", x)


def _sigmoid(x: Term) -> Term:
    return of("reciprocal", of("add", of("exp", of("negative", x)), 1))


def _gelu_tanh(x: Term) -> Term:
    slope = of("multiply", of("add", of("multiply", of("square", x), 0.044715), 1), x)
    return of("multiply", x, _sigmoid(of("multiply", slope, math.sqrt(8 / math.pi))))


def _gelu(x: Term) -> Term:
    twice = of("add", of("erf", of("multiply", x, math.sqrt(0.5))), 1)
    return of("multiply", of("multiply", x, 0.5), twice)


#: By their names in ``activations.cuh``.
_ACTIVATIONS = {
    "relu_nan": lambda x: of("maximum", x, 0),
    "sigmoid": _sigmoid,
    "silu": lambda x: of("multiply", x, _sigmoid(x)),
    "tanh": lambda x: of("tanh", x),
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
}


def _activate(name: str, b: Builder, out: Term, x: Term) -> Term:
    return b.continued("activate", x, function=name) or _ACTIVATIONS[name](
        cast(x, widened(out.dtype))
    )


OPERATORS |= {x: partial(_activate, x) for x in ("sigmoid", "silu", "tanh")}
OPERATORS["relu"] = partial(_activate, "relu_nan")
OPERATORS["gelu"] = lambda b, out, x, approximate="none": _activate(
    {"none": "gelu", "tanh": "gelu_tanh"}[approximate], b, out, x
)


@operator("clamp")
def _clamp(
    b: Builder, out: Term, x: Term, min: Value | None = None, max: Value | None = None
) -> Term:
    x = x if min is None else pointwise("maximum", b, out, x, min)
    return x if max is None else pointwise("minimum", b, out, x, max)


@operator("where")
def _where(b: Builder, out: Term, condition: Term, x: Value, y: Value) -> Term:
    return terms.where(condition, typed(x, out.dtype), typed(y, out.dtype))


@operator("clone alias detach _to_copy convert_element_type expand lift_fresh_copy")
def _same(b: Builder, out: Term, x: Term, *_: object, **__: object) -> Term:
    return x  # Every result is converted and broadcast to what PyTorch says it is.


@operator("empty empty_strided empty_permuted empty_like new_empty new_empty_strided")
@operator("_efficientzerotensor")
def _empty(b: Builder, out: Term, *_: object, **__: object) -> Term:
    return out


@operator("copy full full_like")
def _second(b: Builder, out: Term, _: object, value: Value, *__: object, **___: object) -> Term:
    return typed(value, out.dtype)


@operator("scalar_tensor")
def _number(b: Builder, out: Term, value: float, **_: object) -> Term:
    return typed(value, out.dtype)


@operator("arange")
def _arange(b: Builder, out: Term, *bounds: float, **_: object) -> Term:
    start, _end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    count = cast(terms.coordinate(out.shape, 0), widened(out.dtype))
    return count if (start, step) == (0, 1) else of("add", of("multiply", count, step), start)


@operator("iota")
def _iota(b: Builder, out: Term, _: int, *, start: int, step: int, **__: object) -> Term:
    return _arange(b, out, start, 0, step)
