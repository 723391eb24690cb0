"""Gathers and scatters. An index that is out of bounds traps."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from warploom.graph.nodes import Ref
from warploom.ops.general import terms
from warploom.ops.general.source import Store
from warploom.ops.general.terms import BOOL, INT, LONG, Term, cast
from warploom.torch.builder import Builder, address_of, read
from warploom.torch.operators.reductions import scan, total
from warploom.torch.operators.table import OPERATORS, Value, either, filled, of, operator, typed
from warploom.torch.operators.views import picked, select

Indices = Sequence[Term | None]


def is_mask(index: Term | None) -> bool:
    """PyTorch also takes bytes for truth values."""
    return bool(index) and index.dtype.kind in "bu"


def _ranks(b: Builder, mask: Term) -> Term:
    """For each element, how many are true up to it and including it."""
    counts = cast(cast(b.reshaped(mask, [mask.size]), BOOL), INT)
    return b.reshaped(scan(b, "add", counts, 0), mask.shape)


@operator("nonzero")
def _nonzero(b: Builder, out: Term, x: Term) -> Term:
    mask = b.settled(cast(x, BOOL))
    count = int(b.look(terms.reduced("sum", cast(mask, INT), range(x.ndim)))) if x.size else 0
    found = Ref.new((count, x.ndim), LONG)
    if not found.buffer.size:
        return filled(found.shape, 0, LONG)
    row = of("subtract", _ranks(b, mask), 1)
    for axis in range(x.ndim):
        address = terms.remapped(address_of(found), x.shape, [{}] * x.ndim, {1: axis}, {0: row})
        b.write(found, Store(address, cast(terms.coordinate(x.shape, axis), LONG), when=mask))
    return read(found)


def _without_masks(b: Builder, indices: Indices) -> Indices:
    plain: list[Term | None] = []
    for index in indices:
        if index and is_mask(index):
            found = _nonzero(b, index, index)
            plain += [select(b, index, found, 1, axis) for axis in range(index.ndim)]
        else:
            plain.append(index)
    return plain


def _indexed(x: Term, indices: Indices, *, from_end: bool = True) -> Term:
    """``x[indices]``, where None takes a whole axis."""
    given = {n: index for n, index in enumerate(indices) if index}
    common = np.broadcast_shapes(*(index.shape for index in given.values()))
    first = min(given) if max(given) - min(given) == len(given) - 1 else 0
    rest = [n for n in range(x.ndim) if n not in given]
    shape, moves = [x.shape[n] for n in rest], [{n: 1} for n in rest]
    shape[first:first], moves[first:first] = common, [{}] * len(common)
    for n, index in given.items():
        index = terms.checked(index, x.shape[n], from_end=from_end)
        given[n] = reduce(lambda term, _: terms.with_axis(term, term.ndim), rest[first:], index)
    return terms.remapped(x, shape, moves, indices=given)


def _with_an_axis(x: Term) -> Term:
    return x if x.ndim else terms.with_axis(x, 0)


def _along(x: Term, dim: int, index: Term) -> Term:
    """What ``gather`` reads, and ``scatter`` writes."""
    x, index = _with_an_axis(x), _with_an_axis(index)
    return picked(x, dim % x.ndim, terms.checked(index, x.shape[dim], from_end=False))


def _scattered(b: Builder, x: Term, pick: Callable[[Term], Term], value: Value, adds: bool) -> Term:
    needs_word = adds and x.dtype.itemsize < 4  # Atomic additions are of whole words.
    dtype = (terms.SINGLE if terms.is_float(x.dtype) else INT) if needs_word else x.dtype
    copy = b.copy(cast(x, dtype))
    address, value = pick(address_of(copy)), typed(value, dtype)
    value = b.reshaped(value, value.shape[max(value.ndim - address.ndim, 0) :])
    return read(b.write(copy, Store(address, value, adds)))


def _cut_to(value: Value, index: Term) -> Value:
    if not isinstance(value, Term) or not value.ndim:
        return value
    return terms.remapped(value, _with_an_axis(index).shape, [{n: 1} for n in range(value.ndim)])


def _scatter(
    adds: bool, b: Builder, out: Term, x: Term, dim: int, index: Term, value: Value
) -> Term:
    if not index.size:
        return x
    return _scattered(b, x, lambda at: _along(at, dim, index), _cut_to(value, index), adds)


@operator("scatter_reduce")
def _scatter_reduce(
    b: Builder,
    out: Term,
    x: Term,
    dim: int,
    index: Term,
    source: Term,
    how: str,
    *,
    include_self: bool = True,
) -> Term:
    x, index, source = (b.settled(_with_an_axis(each)) for each in (x, index, source))
    axis, floats = dim % x.ndim, terms.is_float(x.dtype)
    counts = _scatter(True, b, out, filled(x.shape, include_self, INT), axis, index, 1)
    if how in ("sum", "mean"):
        start = x if include_self else filled(x.shape, 0, x.dtype)
        joined = _scatter(True, b, out, start, axis, index, source)
        if how == "mean":
            joined = of("divide" if floats else "floor_divide", joined, counts)
    else:  # There are no such atomics, so each result looks at all that could be sent to it.
        name, function = {"prod": ("prod", "multiply")}.get(how, (how[1:], f"{how[1:]}imum"))
        limits = (-np.inf, np.inf) if floats else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        neutral = {"prod": 1, "max": limits[0], "min": limits[1]}[name]
        shape = (*index.shape[:axis], x.shape[axis], *index.shape[axis:])
        is_sent = of("equal", terms.with_axis(index, axis), terms.coordinate(shape, axis))
        sent = terms.with_axis(typed(_cut_to(source, index), x.dtype), axis)
        joined = b.stored(terms.reduced(name, either(is_sent, sent, neutral), [axis + 1]))
        for n in range(x.ndim):
            around = filled((*x.shape[: n + 1], *joined.shape[n + 1 :]), neutral, joined.dtype)
            joined = joined if joined.shape == around.shape else terms.placed(joined, n, 0, around)
        joined = of(function, joined, x) if include_self else joined
    return b.reshaped(either(of("greater", counts, 0), joined, x), out.shape)


@operator("index_put _unsafe_index_put")
def _index_put(
    b: Builder, out: Term, x: Term, indices: Indices, values: Term, accumulate: bool = False
) -> Term:
    mask = indices[0]
    if mask and len(indices) == 1 and is_mask(mask) and values.size == 1:
        mask = b.reshaped(cast(mask, BOOL), mask.shape + (1,) * (x.ndim - mask.ndim))
        value = b.reshaped(values, ())
        return either(mask, of("add", x, value) if accumulate else cast(value, x.dtype), x)
    indices = _without_masks(b, indices)
    return _scattered(b, x, lambda address: _indexed(address, indices), values, accumulate)


@operator("masked_scatter")
def _masked_scatter(b: Builder, out: Term, x: Term, mask: Term, source: Term) -> Term:
    mask = terms.broadcast(b.settled(mask), out.shape)
    flat, rank = b.reshaped(b.settled(source), [source.size]), of("subtract", _ranks(b, mask), 1)
    return terms.guarded(mask, _indexed(flat, [rank], from_end=False), x)


@operator("masked_select")
def _masked_select(b: Builder, out: Term, x: Term, mask: Term) -> Term:
    shape = np.broadcast_shapes(x.shape, mask.shape, (1,))
    return _index(b, out, terms.broadcast(x, shape), [terms.broadcast(mask, shape)])


@operator("index _unsafe_index")
def _index(b: Builder, out: Term, x: Term, indices: Indices) -> Term:
    return _indexed(b.settled(x), [x and b.settled(x) for x in _without_masks(b, indices)])


@operator("index_select")
def _index_select(b: Builder, out: Term, x: Term, dim: int, index: Term) -> Term:
    x = _with_an_axis(b.settled(x))
    taken = _indexed(x, [*[None] * (dim % x.ndim), _with_an_axis(index)], from_end=False)
    return b.reshaped(taken, out.shape)


@operator("_embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    b: Builder,
    out: Term,
    table: Term,
    ids: Term,
    offsets: Term,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Term | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> list[Term | None]:
    """The bags; then for the backward pass each id's bag, the bags' sizes, and the ids that won."""
    bags = out.shape[0]
    has_begun = of("less_equal", offsets, terms.coordinate((ids.size, 1), 0))
    own = of("subtract", total(b, "sum", cast(has_begun, INT), [1]), 1)
    column = terms.with_axis(ids, 1)
    bag = either(of("equal", column, padding_idx), bags, own)  # A spare one.
    rows = _indexed(b.settled(table), [ids], from_end=False)
    rows = of("multiply", rows, terms.with_axis(weights, 1)) if weights else rows

    def joined(how: str, values: Term) -> Term:
        start = filled((bags + 1, values.shape[1]), 0, values.dtype)
        index = terms.broadcast(bag, values.shape)
        return _scatter_reduce(b, start, start, 0, index, values, how, include_self=False)

    results = joined(("sum", "mean", "amax")[mode], rows)
    sizes = select(b, out, joined("sum", filled(bag.shape, 1, INT)), 1, 0)
    winners = sizes = terms.sliced(sizes, 0, 0, bags)
    if mode == 2:
        wins = of("equal", rows, picked(results, 0, terms.broadcast(bag, rows.shape)))
        first = joined("amin", either(wins, terms.coordinate(rows.shape, 0), ids.size - 1))
        winners = terms.sliced(picked(column, 0, first), 0, 0, bags)
    return [terms.sliced(results, 0, 0, bags), b.reshaped(own, [ids.size]), sizes, winners]


OPERATORS |= {
    "scatter": partial(_scatter, False),
    "scatter_add": partial(_scatter, True),
    "gather": lambda b, out, x, dim, index, **_: b.reshaped(
        _along(b.settled(x), dim, index), out.shape
    ),
    "embedding": lambda b, out, x, ids, *_: _indexed(b.settled(x), [ids], from_end=False),
}
