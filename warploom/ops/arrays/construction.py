"""New arrays: ranges, filled ones, and those that are joined from others."""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.ops.arrays.elementwise import common_type
from warploom.ops.arrays.evaluation import assign, evaluate, read
from warploom.ops.general import terms
from warploom.ops.general.functions import call
from warploom.ops.general.terms import LONG, Term, cast, coordinate, scalar
from warploom.runtime import Array, Device


def _ramp(count: int, start: float, step: float, dtype: DTypeLike) -> Term:
    steps = call("multiply", cast(coordinate((count,), 0), dtype), scalar(step, dtype))
    return call("add", scalar(start, dtype), steps)


def arange(
    device: Device, start: float, stop: float, step: float, dtype: DTypeLike | None
) -> Array:
    """As in NumPy."""
    if not step:
        raise InputError("arange needs a step other than 0")
    whole = all(isinstance(x, int | np.integer) for x in (start, stop, step))
    count = (
        len(range(*map(int, (start, stop, step)))) if whole else math.ceil((stop - start) / step)
    )
    ramp = _ramp(max(count, 0), start, step, LONG if whole else np.float64)
    return evaluate(device, cast(ramp, ramp.dtype if dtype is None else dtype))


def linspace(
    device: Device, start: float, stop: float, num: int, endpoint: bool, dtype: DTypeLike
) -> Array:
    """As in NumPy."""
    if (num := operator.index(num)) < 0:
        raise InputError(f"linspace needs a number of samples from 0 up, got {num}")
    steps = max(num - bool(endpoint), 1)
    ramp = _ramp(num, start, (stop - start) / steps, np.float64)
    is_end = call("logical_not", coordinate((num,), 0, -steps))
    ramp = terms.where(is_end, scalar(stop, np.float64), ramp)
    return evaluate(
        device, cast(call("floor", ramp) if np.dtype(dtype).kind in "iu" else ramp, dtype)
    )


def full_like(
    a: Array,
    fill_value: object,
    dtype: DTypeLike | None = None,
    *,
    shape: Sequence[int] | None = None,
) -> Array:
    """As in NumPy."""
    return assign(empty_like(a, dtype, shape=shape), fill_value)


def empty_like(
    a: Array, /, dtype: DTypeLike | None = None, *, shape: Sequence[int] | None = None
) -> Array:
    """As in NumPy."""
    return a.device.empty(a.shape if shape is None else shape, a.dtype if dtype is None else dtype)


def _device_arrays(arrays: Sequence[Array]) -> list[Array]:
    if not all(isinstance(x, Array) for x in arrays):
        raise InputError("only device arrays (asarray) can be joined with device arrays")
    return list(arrays)


def concatenate(arrays: Sequence[Array], /, axis: int | None = 0) -> Array:
    """A launch for each part."""
    arrays = _device_arrays(arrays)
    if axis is None:
        arrays, axis = [x.reshape(-1) for x in arrays], 0
    first, axis = arrays[0], normalize_axis_index(axis, arrays[0].ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in arrays}) > 1:
        shapes = ", ".join(str(x.shape) for x in arrays)
        raise InputError(f"the shapes {shapes} cannot be joined along axis {axis}")
    alike = all(x.dtype == first.dtype for x in arrays)
    shape = *first.shape[:axis], sum(x.shape[axis] for x in arrays), *first.shape[axis + 1 :]
    out, start = (
        first.device.empty(shape, first.dtype if alike else common_type(*map(read, arrays))),
        0,
    )
    for x in arrays:
        assign(out[(*[slice(None)] * axis, slice(start, start := start + x.shape[axis]))], x)
    return out


def stack(arrays: Sequence[Array], axis: int = 0) -> Array:
    """As in NumPy."""
    parts = [x._viewed(lambda host: np.expand_dims(host, axis)) for x in _device_arrays(arrays)]
    return concatenate(parts, axis)
