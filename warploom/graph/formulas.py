"""What a general node should store, in NumPy, and how far rounding may take it from that.

Floats are computed in float64. An operand's error goes through a function by trying both ends of
its range, which also covers a comparison or an index that rounding could tip.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from ml_dtypes import finfo

from warploom.graph.nodes import Buffer
from warploom.ops.general import terms
from warploom.ops.general.functions import NAMES
from warploom.ops.general.source import Store
from warploom.ops.general.terms import Call, Formula, Place, Scalar, Shape, Total, is_float
from warploom.refmodels.layers import Bounded

Contents = Callable[[Buffer], np.ndarray]

_ULPS = 4  # Of any function of the maths library.
_TF32_EPSILON = 2.0**-10
_EXACT = ("maximum", "minimum", "negative", "absolute", "floor", "ceil", "trunc", "rint", "sign")


def _scrambled(x: np.ndarray) -> np.ndarray:
    for shift, factor in [(16, 0x85EBCA6B), (13, 0xC2B2AE35)]:
        x = (x ^ x >> shift) * np.uint32(factor)
    return x ^ x >> 16


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    terms.CAST: lambda x: x,
    terms.CHOICE: np.where,
    terms.GUARD: np.where,
    terms.STEPPED: lambda start, index, step: start + index * step,
    terms.WITHIN: lambda index, size: (index >= 0) & (index < size),
    terms.POSITION: lambda index, _, size: np.where(index < 0, index + size, index),
}
_NOT_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "erf": np.vectorize(math.erf, [float]),
    "erfc": np.vectorize(math.erfc, [float]),
    "rsqrt": lambda x: x**-0.5,
    "to_tf32": lambda x: x,
    "truncated_divide": lambda a, b: (a - np.fmod(a, b)) // b,
    "scramble": _scrambled,
}


def _exactly(value: np.ndarray) -> Bounded:
    return Bounded(value.astype(np.float64) if is_float(value.dtype) else value, np.zeros(()))


def _memory(address: Formula) -> Buffer:
    while isinstance(address, Call):
        address = address.args[0]
    assert isinstance(address, Place)
    assert isinstance(address.memory, Buffer)
    return address.memory


def _epsilon(part: Call) -> float:
    """The error that a call adds, as a share of its value."""
    name = NAMES.get(part.code)
    if not is_float(part.dtype) or name in _EXACT or part.code in (terms.CHOICE, terms.GUARD):
        return 0
    if name == "to_tf32":
        return _TF32_EPSILON / 2
    return float(finfo(part.dtype).eps) * (0.5 if part.code == terms.CAST else _ULPS)


def _call(part: Call, args: list[Bounded]) -> Bounded:
    name = NAMES.get(part.code, "")
    function = _FUNCTIONS.get(part.code) or _NOT_IN_NUMPY.get(name) or getattr(np, name)
    kind = np.float64 if is_float(part.dtype) else part.dtype
    values = [x.value for x in args]
    value, error = np.asarray(function(*values)).astype(kind), np.zeros(())
    for n, x in ((n, x) for n, x in enumerate(args) if x.error.any()):
        ends = [x.value - x.error, x.value + x.error]
        if x.value.dtype.kind != "f":  # A truth value may be the other, and an integer anything.
            ends = [x.value ^ (x.error > 0)] if x.value.dtype == bool else []
            error = error + (0 if ends else np.where(x.error > 0, np.inf, 0))
        for end in ends:
            other = np.asarray(function(*values[:n], end, *values[n + 1 :])).astype(kind)
            gap = np.where(other == value, 0, abs(other.astype(float) - value))
            error = error + np.nan_to_num(gap, nan=np.inf, posinf=np.inf) / len(ends)
    if epsilon := _epsilon(part):
        size = np.where(np.isinf(value), 0, abs(value)) + float(finfo(part.dtype).tiny)
        error = error + epsilon * size
    return Bounded(value, error)


def _total(part: Total, contents: Contents) -> Bounded:
    shape = part.term.shape
    kept, each = shape[: len(shape) - part.axes], _evaluator(shape, contents)(part.term.formula)
    count = math.prod(shape[len(kept) :])
    value, error = (np.broadcast_to(x, shape).reshape(*kept, count) for x in each)
    total, floats = np.asarray(getattr(np, part.name)(value, -1)), is_float(part.dtype)
    rounding = count * float(finfo(part.dtype).eps) if floats else 0
    if part.name == "sum":
        error = (error + rounding * abs(value)).sum(-1)
    elif part.name == "prod":
        error = np.prod(abs(value) * (1 + rounding) + error, -1) - abs(total.astype(float))
    else:
        error = error.max(-1)
    error = error if floats else np.where(error > 0, np.inf, 0)
    return Bounded(total if floats else total.astype(part.dtype), np.asarray(error))


def _evaluator(shape: Shape, contents: Contents) -> Callable[[Formula], Bounded]:
    """Its results broadcast to ``shape``. An address counts from the start of its buffer."""

    @cache
    def evaluate(part: Formula) -> Bounded:
        if isinstance(part, Place):
            along = zip(part.padded(len(shape)), np.indices(shape, sparse=True), strict=True)
            return _exactly(np.asarray(sum((s * n for s, n in along if s), part.origin)))
        if isinstance(part, Scalar):
            return _exactly(np.frombuffer(part.value, part.dtype).reshape(()))
        if isinstance(part, Total):
            return _total(part, contents)
        args = [evaluate(x) for x in part.args]
        if part.code != terms.LOAD:
            return _call(part, args)
        index = args[0].value // part.dtype.itemsize  # One that is outside is behind a guard.
        loaded = np.asarray(contents(_memory(part.args[0])).take(index, mode="clip"))
        return Bounded(_exactly(loaded).value, np.where(args[0].error > 0, np.inf, 0))

    return evaluate


def stored(store: Store, contents: Contents) -> Bounded:
    """All of the buffer that is written, from the ``contents`` of each buffer before."""
    shape, buffer = store.address.shape, _memory(store.address.formula)
    evaluate, spread = _evaluator(shape, cache(contents)), partial(np.broadcast_to, shape=shape)
    when = spread(evaluate(store.when.formula).value if store.when else True)
    address, unsure = (spread(x)[when] for x in evaluate(store.address.formula))
    value, error = (spread(x)[when] for x in evaluate(store.value.formula))
    at = address // buffer.dtype.itemsize
    after, bound = _exactly(contents(buffer)).value.copy(), np.zeros(buffer.size)
    writers = np.bincount(at, minlength=buffer.size)
    if store.adds:
        rounding = writers * (float(finfo(buffer.dtype).eps) if is_float(buffer.dtype) else 0)
        bound = rounding * abs(after)
        np.add.at(bound, at, error + rounding[at] * abs(value))
        np.add.at(after, at, value)
    else:
        after[at], bound[at] = value, np.where(writers[at] > 1, np.inf, error)  # Any may win.
    return Bounded(after, bound + (np.inf if unsure.any() else 0))
