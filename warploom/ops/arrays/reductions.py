"""Reductions along any axes, and running sums."""

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from warploom.ops.arrays.evaluation import astype, evaluate, into, read
from warploom.ops.general import terms
from warploom.ops.general.functions import call
from warploom.ops.general.terms import BOOL, LONG, Term, cast, reduced, widened
from warploom.runtime import Array

Axes = int | Sequence[int] | None
Type = DTypeLike | None


def _reduce(
    a: Array, axis: Axes, out: Array | None, keepdims: bool, total: Callable[[Sequence[int]], Term]
) -> Array:
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    result = evaluate(a.device, total(axes))
    shape = [1 if n in axes else size for n, size in enumerate(a.shape)]
    return into(out, result.reshape(shape) if keepdims else result)


def _sum_type(a: Array, dtype: Type) -> np.dtype:
    return np.dtype(
        {"b": LONG, "i": LONG, "u": np.uint64}.get(a.dtype.kind, a.dtype)
        if dtype is None
        else dtype
    )


def _mean_type(a: Array, dtype: Type) -> np.dtype:
    return np.dtype(
        (a.dtype if terms.is_float(a.dtype) else np.float64) if dtype is None else dtype
    )


def _average(term: Term, axes: Sequence[int], ddof: float = 0) -> Term:
    total = reduced("sum", term, axes)
    total = total if terms.is_float(total.dtype) else cast(total, np.float64)
    count = max(math.prod(term.shape[axis] for axis in axes) - ddof, 0)
    return call("divide", total, terms.scalar(count, total.dtype))


def accumulated(
    name: str,
    a: Array,
    axis: Axes = None,
    dtype: Type = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Array:
    """``sum`` or ``prod``."""
    dtype = _sum_type(a, dtype)
    term = cast(read(a), dtype)
    return _reduce(a, axis, out, keepdims, lambda axes: cast(reduced(name, term, axes), dtype))


def extreme(
    name: str, a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """``min``, ``max``, ``argmin`` or ``argmax``."""
    dtype = LONG if name.startswith("arg") else a.dtype
    return _reduce(a, axis, out, keepdims, lambda axes: cast(reduced(name, read(a), axes), dtype))


def truth(
    name: str, a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False
) -> Array:
    """``any`` or ``all``."""
    return accumulated("sum" if name == "any" else "prod", a, axis, BOOL, out, keepdims)


def count_nonzero(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """As in NumPy."""
    return accumulated("sum", astype(a, BOOL, copy=False), axis, keepdims=keepdims)


def mean(
    a: Array,
    axis: Axes = None,
    dtype: Type = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Array:
    """As in NumPy."""
    dtype = _mean_type(a, dtype)
    term = cast(read(a), widened(dtype))
    return _reduce(a, axis, out, keepdims, lambda axes: cast(_average(term, axes), dtype))


def spread(
    name: str,
    a: Array,
    axis: Axes = None,
    dtype: Type = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """``var`` or ``std``, in two passes."""
    dtype = _mean_type(a, dtype)
    centre = read(mean(a, axis, widened(dtype), keepdims=True))
    squares = call("square", call("subtract", cast(read(a), centre.dtype), centre))

    def total(axes: Sequence[int]) -> Term:
        variance = _average(squares, axes, ddof)
        return cast(call("sqrt", variance) if name == "std" else variance, dtype)

    return _reduce(a, axis, out, keepdims, total)


def cumsum(
    a: Array, axis: int | None = None, dtype: Type = None, out: Array | None = None
) -> Array:
    """Hillis and Steele's scan: each launch doubles the elements that a sum covers."""
    dtype = _sum_type(a, dtype)
    a = a.reshape(-1) if axis is None or not a.ndim else a
    axis = normalize_axis_index(operator.index(axis or 0), a.ndim)
    sums = evaluate(a.device, cast(cast(read(a), dtype), widened(dtype)))
    zeros = terms.broadcast(terms.scalar(0, sums.dtype), a.shape)
    for doubling in range(max(a.shape[axis] - 1, 0).bit_length()):
        earlier = terms.placed(read(sums), axis, 1 << doubling, zeros)
        sums = evaluate(a.device, call("add", read(sums), earlier))
    return into(out, astype(sums, dtype, copy=False))
