"""What ``runtime.Array`` calls: its indexing, and NumPy's two protocols for arrays of others."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from warploom.arch.errors import InputError
from warploom.ops.arrays import construction, elementwise, indexing, products, reductions
from warploom.ops.arrays.construction import arange, linspace
from warploom.ops.arrays.evaluation import astype, evaluate, into, store
from warploom.ops.arrays.indexing import getitem, setitem
from warploom.runtime import Array

__all__ = ["arange", "astype", "function", "getitem", "linspace", "setitem", "ufunc"]

# NumPy answers these itself, of a stand-in that has the array's shape, strides and dtype.
_VIEWS = (
    np.transpose,
    np.matrix_transpose,
    np.swapaxes,
    np.moveaxis,
    np.squeeze,
    np.expand_dims,
    np.flip,
    np.broadcast_to,
    np.diagonal,
)
_QUESTIONS = (
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.can_cast,
    np.iscomplexobj,
    np.isrealobj,
)

_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{f: partial(reductions.accumulated, f.__name__) for f in (np.sum, np.prod)},
    **{f: partial(reductions.extreme, f.__name__) for f in (np.min, np.max, np.argmin, np.argmax)},
    **{f: partial(reductions.truth, f.__name__) for f in (np.any, np.all)},
    **{f: partial(reductions.spread, f.__name__) for f in (np.var, np.std)},
    np.amin: partial(reductions.extreme, "min"),
    np.amax: partial(reductions.extreme, "max"),
    np.mean: reductions.mean,
    np.count_nonzero: reductions.count_nonzero,
    np.cumsum: reductions.cumsum,
    np.take: indexing.take,
    np.take_along_axis: indexing.take_along_axis,
    np.nonzero: indexing.nonzero,
    np.dot: products.dot,
    np.concatenate: construction.concatenate,
    np.stack: construction.stack,
    np.empty_like: construction.empty_like,
    np.full_like: construction.full_like,
    np.zeros_like: lambda a, *args, **options: construction.full_like(a, 0, *args, **options),
    np.ones_like: lambda a, *args, **options: construction.full_like(a, 1, *args, **options),
    np.reshape: lambda a, shape: a.reshape(shape),
    np.ravel: Array.ravel,
    np.copy: Array.copy,
}


def _is_foreign(value: object) -> bool:
    """Whether it has its own way with NumPy's functions, as the operands in ``fuse`` have."""
    return hasattr(value, "__array_ufunc__") and not isinstance(value, Array | np.ndarray)


def ufunc(
    x: Array, which: np.ufunc, method: str, inputs: Sequence[Any], options: Mapping[str, Any]
) -> Any:  # noqa: ANN401
    """``__array_ufunc__``, through which the operators come too."""
    if any(map(_is_foreign, inputs)):
        return NotImplemented
    name, (out, *_) = which.__name__, options.get("out", [None])
    if (which, method) == (np.add, "at") and isinstance(inputs[0], Array):
        return indexing.add_at(*inputs)
    if method != "__call__":
        raise InputError(f"the GPU has no kernel for {name}.{method}")
    if not isinstance(out, Array | None):
        raise InputError(f"the result of {name} on a device array cannot go into a NumPy array")
    known = {"out"} if which is np.matmul else {"out", "dtype"}
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"{name} on device arrays does not take {unknown[0]}")
    if which is np.matmul:
        result = products.matmul(*inputs)
        elementwise.require_same_kind(result.dtype, (result if out is None else out).dtype)
        return into(out, result)
    term = elementwise.ufunc_term(which, inputs, options.get("dtype"))
    if out is None:
        return evaluate(x.device, term)
    elementwise.require_same_kind(term.dtype, out.dtype)
    return store(out, term)


def function(x: Array, which: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:  # noqa: ANN401
    """``__array_function__``. ``x`` is one of the arguments, or in one of them."""
    if any(map(_is_foreign, args)):
        return NotImplemented
    if which in _QUESTIONS:
        return which(*(a._stand_in() if isinstance(a, Array) else a for a in args), **options)
    if which in _VIEWS:
        return x._viewed(lambda host: which(host, *args[1:], **options))
    if which is np.where and len(args) == 1:
        return indexing.nonzero(x)
    if which in elementwise.FUNCTIONS:
        rest = {name: value for name, value in options.items() if name != "out"}
        term = elementwise.FUNCTIONS[which](*args, **rest)
        return into(options.get("out"), evaluate(x.device, term))
    if which not in _FUNCTIONS:
        raise InputError(f"the GPU has no kernel for {which.__name__}: call .get() to use NumPy's")
    if args and isinstance(args[0], np.ndarray):
        raise InputError(f"{which.__name__} cannot mix NumPy's arrays with device arrays (asarray)")
    return _FUNCTIONS[which](*args, **options)
