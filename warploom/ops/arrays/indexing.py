"""``x[index]``: views for integers and slices, gather and scatter for arrays and masks."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from warploom.arch.errors import IndexingError, InputError
from warploom.ops.arrays import evaluation
from warploom.ops.arrays.evaluation import address_of, bits, execute, read
from warploom.ops.arrays.reductions import cumsum
from warploom.ops.general import terms
from warploom.ops.general.source import Store
from warploom.ops.general.terms import BOOL, INT, LONG, Term
from warploom.runtime import Array


def _items(x: Array, index: object) -> list[Any]:
    """Each is None, an ellipsis, a slice, an integer, or a device array of integers or bools."""

    def item(given: Any) -> object:  # noqa: ANN401
        if given is None or given is Ellipsis or isinstance(given, slice):
            return given
        if not isinstance(given, Array):
            host = np.asarray(given)
            if host.dtype.kind in "iu" and not host.ndim:
                return operator.index(host)
            if host.dtype.kind not in "biu" and host.size:
                raise IndexingError(f"an index holds integers or bools, got {host.dtype}")
            given = x.device.asarray(host, BOOL if host.dtype == BOOL else LONG)
        if given.dtype.kind not in "biu" or (given.dtype == BOOL and not given.ndim and x.ndim):
            raise IndexingError(f"an index cannot be {given.dtype} of the shape {given.shape}")
        return given

    return [item(given) for given in (index if isinstance(index, tuple) else (index,))]


def _is_mask(item: object) -> bool:
    return isinstance(item, Array) and item.dtype == BOOL


def _view(x: Array, items: list[Any]) -> Array:
    ended = items if any(item is Ellipsis for item in items) else [*items, Ellipsis]
    return x._viewed(lambda host: host[tuple(ended)])


def _picked(x: Array, items: list[Any]) -> Term:
    """The addresses of the elements that an index with arrays names."""
    widths = [i.ndim if _is_mask(i) else int(i is not None and i is not Ellipsis) for i in items]
    if (spare := x.ndim - sum(widths)) < 0 or not x.ndim:
        raise IndexingError(f"the index has too many axes for an array of the shape {x.shape}")
    plain, indices, fancy, taken = [], {}, [], []
    axis = at = 0  # In x, and in the view that the slices make of it.
    for n, (item, width) in enumerate(zip(items, widths, strict=True)):
        if item is None or item is Ellipsis or isinstance(item, slice):
            plain.append(item)
            width = spare if item is Ellipsis else width
            axis, at = axis + width, at + width + (item is None)
            continue
        sizes = x.shape[axis : axis + width]
        if isinstance(item, int):
            if not -sizes[0] <= item < sizes[0]:
                raise IndexingError(f"index {item} is out of bounds for an axis of size {sizes[0]}")
            plain.append(slice(item, item + 1 or None))
        else:
            if _is_mask(item) and item.shape != sizes:
                raise IndexingError(f"a mask of the shape {item.shape} does not match {sizes}")
            for k, each in enumerate(nonzero(item) if _is_mask(item) else [item]):
                each = each.copy() if each._owner is x._owner else each
                indices[at + k] = terms.checked(read(each), sizes[k], from_end=True)
            plain += [slice(None)] * width
        fancy.append(n)
        taken += range(at, at + width)
        axis, at = axis + width, at + width

    view = _view(x, plain)
    try:
        common = np.broadcast_shapes(*(index.shape for index in indices.values()))
    except ValueError:
        shapes = " and ".join(str(index.shape) for index in indices.values())
        raise IndexingError(f"indices of the shapes {shapes} do not broadcast") from None
    # NumPy's rule: their axes stay where the arrays stood, unless something separates those.
    first = taken[0] if fancy[-1] - fancy[0] == len(fancy) - 1 else 0
    rest = [n for n in range(view.ndim) if n not in taken]
    shape, moves = [view.shape[n] for n in rest], [{n: 1} for n in rest]
    shape[first:first], moves[first:first] = common, [{}] * len(common)
    for _ in rest[first:]:
        indices = {n: terms.with_axis(index, index.ndim) for n, index in indices.items()}
    return terms.remapped(address_of(view), shape, moves, indices=indices)


def getitem(x: Array, index: object) -> Array:
    """A view, or with arrays in the index a copy."""
    items = _items(x, index)
    if not any(isinstance(item, Array) for item in items):
        return _view(x, items)
    address = _picked(x, items)
    out = x.device.empty(address.shape, x.dtype)
    evaluation.store(bits(out), terms.load(address, bits(x).dtype))
    return out


def setitem(x: Array, index: object, value: object) -> None:
    """Of several values for one element, any one is written."""
    items = _items(x, index)
    if not any(isinstance(item, Array) for item in items):
        evaluation.assign(_view(x, items), value)
        return
    whole_mask = len(items) == 1 and _is_mask(items[0]) and items[0].shape == x.shape
    if whole_mask and evaluation.is_number(value):
        evaluation.store(bits(x), evaluation.number_bits(value, x.dtype), read(items[0]))
    else:
        _scatter(x, _picked(x, items), value, bits, adds=False)


def add_at(x: Array, index: object, value: object) -> None:
    """``np.add.at``: all the values for one element are added to it, atomically."""
    if not terms.is_float(x.dtype) and x.dtype.itemsize < 4:
        raise InputError(f"the GPU has no atomic addition of {x.dtype}")
    items = _items(x, index)
    is_fancy = any(isinstance(item, Array) for item in items)
    address = _picked(x, items) if is_fancy else address_of(_view(x, items))
    _scatter(x, address, value, lambda source: source, adds=True)


def _scatter(
    x: Array, address: Term, value: object, seen: Callable[[Array], Array], *, adds: bool
) -> None:
    evaluation.require_writable(x)
    source = evaluation.as_source(x, value, address.ndim)
    source = evaluation.astype(source, x.dtype, copy=source._owner is x._owner)
    execute(x.device, Store(address, terms.broadcast(read(seen(source)), address.shape), adds))


def take(a: Array, indices: object, axis: int | None = None, out: Array | None = None) -> Array:
    """As in NumPy."""
    if axis is None:
        a, axis = a.reshape(-1), 0
    taken = getitem(a, (*[slice(None)] * normalize_axis_index(axis, a.ndim), indices))
    return evaluation.into(out, taken.copy() if taken._owner is a._owner else taken)


def take_along_axis(arr: Array, indices: Array, axis: int = -1) -> Array:
    """As in NumPy."""
    if not isinstance(indices, Array) or indices.ndim != arr.ndim or indices.dtype == BOOL:
        raise InputError(f"the indices must be a device array of integers with {arr.ndim} axes")
    axis = normalize_axis_index(axis, arr.ndim)
    index = [
        indices if n == axis else arr.device.arange(size).reshape(-1, *[1] * (arr.ndim - n - 1))
        for n, size in enumerate(arr.shape)
    ]
    return getitem(arr, tuple(index))


def nonzero(a: Array) -> tuple[Array, ...]:
    """The host reads how many there are, to make room for them."""
    if not a.ndim:
        raise InputError("nonzero needs an array with at least one axis")
    mask = evaluation.astype(a, BOOL, copy=False)
    counts = cumsum(mask, dtype=INT)
    count = int(counts[-1]) if a.size else 0
    rank = terms.apply("{0} - 1", INT, read(counts.reshape(a.shape)))
    outs = tuple(a.device.empty(count, LONG) for _ in a.shape)
    for axis, out in enumerate(outs if count else ()):
        address = terms.remapped(address_of(out), a.shape, [{}] * a.ndim, indices={0: rank})
        index = terms.cast(terms.coordinate(a.shape, axis), LONG)
        execute(a.device, Store(address, index, when=read(mask)))
    return outs
