"""Operators that only move elements. Most change no more than the steps of a formula."""

from collections.abc import Sequence

from warploom.arch.errors import InputError
from warploom.graph.nodes import Ref
from warploom.ops.general import terms
from warploom.ops.general.source import Store
from warploom.ops.general.terms import Term, cast
from warploom.ops.layout import Layout, end_of
from warploom.torch.builder import Builder, address_of, read
from warploom.torch.operators.table import filled, of, operator, with_size


def picked(x: Term, axis: int, index: Term, shape: Sequence[int] | None = None) -> Term:
    """``x`` with its coordinate along an axis taken from ``index``, which is not checked."""
    moves = [{} if n == axis else {n: 1} for n in range(x.ndim)]
    return terms.remapped(x, shape or index.shape, moves, indices={axis: index})


def padded(x: Term, before: Sequence[int], shape: Sequence[int], fill: float) -> Term:
    """The last axes, with ``fill`` before them and then up to ``shape``."""
    for axis, start, size in zip(range(x.ndim - len(shape), x.ndim), before, shape, strict=True):
        if start <= 0 and size - start <= x.shape[axis]:
            x = terms.sliced(x, axis, -start, size)
        else:
            x = terms.placed(x, axis, start, filled(with_size(x.shape, axis, size), fill, x.dtype))
    return x


def spread(x: Term, axis: int, step: int, start: int, around: Term) -> Term:
    """``around``, with the elements of ``x`` at every ``step`` along an axis, from ``start``."""
    if step == 1:
        return terms.placed(x, axis, start, around)
    at = terms.coordinate(around.shape, axis, -start)
    inside = of("logical_and", of("greater_equal", at, 0), of("less", at, x.shape[axis] * step))
    hits = of("logical_and", inside, of("equal", of("fmod", at, step), 0))
    return terms.guarded(hits, picked(x, axis, of("truncated_divide", at, step)), around)


def split(x: Term, axis: int, groups: int) -> Term:
    """One axis as two, of which the first has that size."""
    size, moves = x.shape[axis] // groups, [{n: 1} for n in range(x.ndim)]
    moves.insert(axis, {axis: size})
    return terms.remapped(x, (*x.shape[:axis], groups, size, *x.shape[axis + 1 :]), moves)


def flipped(x: Term, axes: Sequence[int]) -> Term:
    """Backwards along some axes."""
    for axis in axes:
        x = terms.sliced(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@operator("view _unsafe_view squeeze unsqueeze")
def _view(b: Builder, out: Term, x: Term, *args: object) -> Term:
    if args and not isinstance(args[0], int | Sequence):
        raise InputError("a view as another dtype cannot be lowered")
    return b.reshaped(x, out.shape)


@operator("resize")
def _resize(b: Builder, out: Term, x: Term, *_: object, **__: object) -> Term:
    return b.reshaped(padded(b.reshaped(x, [x.size]), [0], [out.size], 0), out.shape)


@operator("permute")
def _permute(b: Builder, out: Term, x: Term, dims: Sequence[int]) -> Term:
    return terms.permuted(x, [dim % x.ndim for dim in dims])


@operator("flip")
def _flip(b: Builder, out: Term, x: Term, dims: Sequence[int]) -> Term:
    return flipped(x, [dim % x.ndim for dim in dims if x.ndim])


@operator("slice")
def _slice(
    b: Builder,
    out: Term,
    x: Term,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Term:
    taken = range(x.shape[dim])[start:end:step]
    return terms.sliced(x, dim % x.ndim, taken.start, len(taken), step)


@operator("select")
def select(b: Builder, out: Term, x: Term, dim: int, index: int) -> Term:
    """``x`` at one index of an axis."""
    kept = [n for n in range(x.ndim) if n != dim % x.ndim]
    shape, start = [x.shape[n] for n in kept], {dim: index % x.shape[dim]}
    return terms.remapped(x, shape, [{n: 1} for n in kept], start)


@operator("diagonal")
def _diagonal(
    b: Builder, out: Term, x: Term, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Term:
    down, across = dim1 % x.ndim, dim2 % x.ndim
    moves = [*({n: 1} for n in range(x.ndim) if n not in (down, across)), {down: 1, across: 1}]
    return terms.remapped(x, out.shape, moves, {across if offset > 0 else down: abs(offset)})


@operator("unfold")
def _unfold(b: Builder, out: Term, x: Term, dim: int, size: int, step: int) -> Term:
    if not x.ndim:
        return x
    moves = [{n: step if n == dim % x.ndim else 1} for n in range(x.ndim)]
    return terms.remapped(x, out.shape, [*moves, {dim % x.ndim: 1}])


@operator("repeat")
def _repeat(b: Builder, out: Term, x: Term, repeats: Sequence[int]) -> Term:
    x = terms.broadcast(x, (1,) * (out.ndim - x.ndim) + x.shape)
    shape = [n for pair in zip(repeats, x.shape, strict=True) for n in pair]
    moves = [move for n in range(x.ndim) for move in ({}, {n: 1})]
    return b.reshaped(terms.remapped(x, shape, moves), out.shape)


def _as_stored(b: Builder, x: Term, layout: Layout, wanted: Layout) -> Ref:
    """The storage in which PyTorch would hold ``x``."""
    if wanted.offset < layout.offset or end_of(wanted) > end_of(layout):
        raise InputError("it reaches outside the tensor that the graph was given")
    storage = b.copy(filled((end_of(layout),), 0, x.dtype))
    return b.write(storage, Store(address_of(Ref(storage.buffer, layout)), x))


@operator("as_strided")
def _as_strided(b: Builder, out: Term, base: Term, layout: Layout, wanted: Layout) -> Term:
    """The plan passes the tensor whose storage is meant, and the two layouts in that."""
    return read(Ref(_as_stored(b, base, layout, wanted).buffer, wanted))


@operator("as_strided_scatter")
def _as_strided_scatter(
    b: Builder, out: Term, base: Term, layout: Layout, wanted: Layout, source: Term, own: Layout
) -> Term:
    storage = _as_stored(b, base, layout, wanted)
    b.write(storage, Store(address_of(Ref(storage.buffer, wanted)), cast(source, base.dtype)))
    return read(Ref(storage.buffer, own))


@operator("split_with_sizes")
def _split(b: Builder, out: Term, x: Term, sizes: Sequence[int], dim: int = 0) -> list[Term]:
    x = b.settled(x)
    return [terms.sliced(x, dim % x.ndim, sum(sizes[:n]), size) for n, size in enumerate(sizes)]


_MOST_PARTS = 4  # Of a concatenation in one formula. More are copied, each by itself.


@operator("cat")
def _cat(b: Builder, out: Term, parts: Sequence[Term], dim: int = 0) -> Term:
    parts, dim = [cast(part, out.dtype) for part in parts if part.size], dim % out.ndim
    joined, whole, start = out, Ref.new(out.shape, out.dtype), 0
    for part in parts:
        if len(parts) > _MOST_PARTS:
            b.write(
                whole, Store(terms.sliced(address_of(whole), dim, start, part.shape[dim]), part)
            )
        else:
            joined = terms.placed(part, dim, start, joined)
        start += part.shape[dim]
    return read(whole) if len(parts) > _MOST_PARTS else joined


@operator("slice_scatter")
def _slice_scatter(
    b: Builder,
    out: Term,
    x: Term,
    source: Term,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Term:
    first = range(x.shape[dim])[start:end].start
    return spread(cast(source, x.dtype), dim % x.ndim, step, first, x)


@operator("select_scatter")
def _select_scatter(b: Builder, out: Term, x: Term, source: Term, dim: int, index: int) -> Term:
    source = terms.with_axis(cast(source, x.dtype), dim % x.ndim)
    return terms.placed(source, dim % x.ndim, index % x.shape[dim], x)


@operator("diagonal_scatter")
def _diagonal_scatter(
    b: Builder, out: Term, x: Term, source: Term, *where: int, **named: int
) -> Term:
    copy = b.copy(x)
    address = _diagonal(b, source, address_of(copy), *where, **named)
    return read(b.write(copy, Store(address, cast(source, x.dtype))))


@operator("constant_pad_nd")
def _pad(b: Builder, out: Term, x: Term, pad: Sequence[int], value: float = 0) -> Term:
    return padded(x, pad[-2::-2], out.shape[x.ndim - len(pad) // 2 :], value)
