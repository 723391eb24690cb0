"""Tensors that are not stored: a formula gives the element at any coordinates.

All that a formula knows of the coordinates is its places, which are linear in them. So a slice, a
transpose or a window of any term only changes numbers, and they are arguments of the kernel.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError

Shape = tuple[int, ...]

BOOL, INT, LONG, SINGLE = map(np.dtype, (np.bool_, np.int32, np.int64, np.float32))
NARROW = (np.dtype(np.float16), np.dtype(bfloat16))  # They are computed with as float32.
DTYPES = (BOOL, *NARROW, SINGLE, np.dtype("f8"), *(np.dtype(k + n) for k in "iu" for n in "1248"))
LOAD = "element_at<{T}>({0})"
CAST, CHOICE = "{0}", "{0} ? {1} : {2}"
STEPPED = "{U}({0}) + {U}({1}) * {2}"
WITHIN, POSITION = "unsigned({0}) < unsigned({1})", "position({0}, {1}, {2})"
GUARD = "if"  # No expression: the writer of the source makes a branch of it.


@dataclass(frozen=True, eq=False)
class Place:
    """``origin + steps @ coordinates``, plus the address of ``memory`` if there is one.

    The steps are those of the last axes. An axis of size 1 has the step 0, so that it broadcasts.
    """

    steps: Shape
    origin: int = 0
    memory: object = None
    dtype = INT

    def padded(self, rank: int) -> Shape:
        """A step for each of ``rank`` axes."""
        return (0,) * (rank - len(self.steps)) + self.steps


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number that the kernel gets as an argument."""

    value: bytes
    dtype: np.dtype


@dataclass(frozen=True, eq=False)
class Call:
    """An expression of C++, whose value is converted to ``dtype``.

    In it ``{0}`` is the first argument, ``{T}`` the result's type, and ``{U}`` an unsigned type
    that holds it, in which integers overflow without harm.
    """

    code: str
    dtype: np.dtype
    args: tuple["Formula", ...]


@dataclass(frozen=True, eq=False)
class Total:
    """The last ``axes`` of a term, reduced. It has to be stored before it can be viewed."""

    name: str
    term: "Term"
    axes: int
    dtype: np.dtype


Formula = Place | Scalar | Call | Total


@dataclass(frozen=True, eq=False)
class Term:
    """A formula over the coordinates of ``shape``."""

    shape: Shape
    formula: Formula

    @property
    def dtype(self) -> np.dtype:
        """That of its elements."""
        return self.formula.dtype

    @property
    def ndim(self) -> int:
        """The number of its axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self.shape)

    def parts(self) -> Iterator[Formula]:
        """Each part of the formula, once."""
        seen, pending = set(), [self.formula]
        while pending:
            if (part := pending.pop()) not in seen:
                seen.add(part)
                yield part
                pending += part.args if isinstance(part, Call) else ()


def computable(dtype: DTypeLike) -> np.dtype:
    """The dtype, unless it is one that formulas do not know."""
    if (found := np.dtype(dtype)) not in DTYPES:
        raise InputError(f"the GPU computes with bools, integers and real floats, not with {found}")
    return found


def is_float(dtype: np.dtype) -> bool:
    """NumPy's ``kind`` does not say so of bfloat16."""
    return dtype.kind == "f" or dtype in NARROW


def widened(dtype: np.dtype) -> np.dtype:
    """The dtype in which sums of such elements are kept."""
    return SINGLE if dtype in NARROW else dtype


def row_major(shape: Sequence[int], itemsize: int = 1) -> Shape:
    """The steps of elements that follow each other."""
    return tuple(itemsize * math.prod(shape[n + 1 :]) for n in range(len(shape)))


def linear(shape: Shape, steps: Sequence[int], origin: int = 0, memory: object = None) -> Term:
    """A `Place` as a term."""
    steps = tuple(step * (size > 1) for size, step in zip(shape, steps, strict=True))
    return Term(shape, Place(steps, origin, memory))


def coordinate(shape: Shape, axis: int, origin: int = 0) -> Term:
    """Each element's index along an axis, counted from ``origin``."""
    return linear(shape, [int(n == axis) for n in range(len(shape))], origin)


def scalar(value: object, dtype: DTypeLike) -> Term:
    """A number. An integer that does not fit raises OverflowError."""
    dtype = computable(dtype)
    with np.errstate(over="ignore"):
        return Term((), Scalar(np.array(value, dtype).tobytes(), dtype))


def apply(code: str, dtype: DTypeLike, *terms: Term) -> Term:
    """A `Call` on terms, which broadcast."""
    shape = np.broadcast_shapes(*(term.shape for term in terms))
    return Term(shape, Call(code, computable(dtype), tuple(term.formula for term in terms)))


def load(address: Term, dtype: DTypeLike) -> Term:
    """What lies at the addresses."""
    return apply(LOAD, dtype, address)


def cast(term: Term, dtype: DTypeLike) -> Term:
    """Converted as in C."""
    return term if term.dtype == dtype else apply(CAST, dtype, term)


def where(condition: Term, chosen: Term, other: Term) -> Term:
    """One of two terms of the same dtype."""
    return apply(CHOICE, chosen.dtype, condition, chosen, other)


def guarded(condition: Term, chosen: Term, other: Term) -> Term:
    """As `where`, for a ``chosen`` that must not be read where the condition is false."""
    return apply(GUARD, chosen.dtype, condition, chosen, other)


def reduced(name: str, term: Term, axes: Sequence[int]) -> Term:
    """The sum, prod, min, max, argmin or argmax along ``axes``, which the result does not have."""
    kept = [axis for axis in range(term.ndim) if axis not in axes]
    term = permuted(cast(term, widened(term.dtype)), [*kept, *sorted(axes)])
    if name not in ("sum", "prod") and 0 in term.shape[len(kept) :]:
        raise InputError(f"there is no {name} of no elements")
    dtype = INT if name.startswith("arg") else term.dtype
    return Term(term.shape[: len(kept)], Total(name, term, len(axes), dtype))


def _rewritten(term: Term, shape: Shape, change: Callable[[Place], Formula]) -> Term:
    done: dict[Formula, Formula] = {}

    def visit(part: Formula) -> Formula:
        assert not isinstance(part, Total)
        if part not in done:
            if isinstance(part, Call):
                done[part] = replace(part, args=tuple(map(visit, part.args)))
            else:
                done[part] = change(part) if isinstance(part, Place) else part
        return done[part]

    return Term(shape, visit(term.formula))


def remapped(
    term: Term,
    shape: Sequence[int],
    moves: Sequence[Mapping[int, int]],
    start: Mapping[int, int] | None = None,
    indices: Mapping[int, Term] | None = None,
) -> Term:
    """Other coordinates for the same elements.

    Args:
        term: The elements.
        shape: Of the result.
        moves: For each new axis, how far a step along it goes along which old axes.
        start: The old coordinates of the first element, where they are not 0.
        indices: For some old axes, a term of ``shape`` that is added to the coordinate: a gather.
    """
    shape = tuple(shape)

    def change(place: Place) -> Formula:
        old = place.padded(term.ndim)

        def distance(move: Mapping[int, int]) -> int:
            return sum(old[axis] * count for axis, count in move.items())

        origin = place.origin + distance(start or {})
        moved = linear(shape, [distance(move) for move in moves], origin, place.memory)
        for axis, index in (indices or {}).items():
            moved = apply(STEPPED, INT, moved, index, scalar(old[axis], INT))
        return moved.formula

    return _rewritten(term, shape, change)


def permuted(term: Term, axes: Sequence[int]) -> Term:
    """With the axes in this order."""
    return remapped(term, [term.shape[axis] for axis in axes], [{axis: 1} for axis in axes])


def broadcast(term: Term, shape: Sequence[int]) -> Term:
    """Repeated to fill ``shape``."""
    if np.broadcast_shapes(term.shape, shape) != tuple(shape):
        raise InputError(f"the shape {term.shape} does not broadcast to {tuple(shape)}")
    return Term(tuple(shape), term.formula)


def sliced(term: Term, axis: int, start: int, size: int, step: int = 1) -> Term:
    """``size`` elements along an axis. Any that lie outside the term must be `guarded`."""
    shape = (*term.shape[:axis], size, *term.shape[axis + 1 :])
    moves = [{n: step if n == axis else 1} for n in range(term.ndim)]
    return remapped(term, shape, moves, {axis: start})


def placed(term: Term, axis: int, start: int, around: Term) -> Term:
    """``around``, with ``term`` in the place of its elements from ``start`` along an axis."""
    index, size = coordinate(around.shape, axis, -start), scalar(term.shape[axis], INT)
    inside = apply(WITHIN, BOOL, index, size)
    return guarded(inside, sliced(term, axis, -start, around.shape[axis]), around)


def checked(index: Term, size: int, *, from_end: bool) -> Term:
    """An index into an axis. One that is outside traps; ``from_end`` allows negative ones."""
    least = scalar(-size * from_end, INT)
    return apply(POSITION, INT, index, least, scalar(size, INT))


def runs(shape: Sequence[int], steps: Sequence[Shape]) -> list[tuple[int, Shape]]:
    """As few axes as several places allow: the size of each, and each place's step along it."""
    found: list[tuple[int, Shape]] = []
    for axis, size in enumerate(shape):
        here = tuple(each[axis] for each in steps)
        if found and found[-1][1] == tuple(size * step for step in here):
            found[-1] = found[-1][0] * size, here
        elif size != 1:
            found.append((size, here))
    return found


def reshaped(term: Term, shape: Sequence[int]) -> Term | None:
    """The same elements in row-major order, if steps can say that."""
    shape, changed = tuple(shape), {}
    if not term.size:
        return Term(shape, scalar(0, term.dtype).formula)
    for place in (part for part in term.parts() if isinstance(part, Place)):
        pending, steps, left, step = runs(term.shape, [place.padded(term.ndim)]), [], 1, 0
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, (step,) = pending.pop()
            if left % size:
                return None
            steps.insert(0, step)
            left, step = left // size, step * size
        changed[place] = linear(shape, steps, place.origin, place.memory).formula
    return _rewritten(term, shape, changed.__getitem__)


def with_axis(term: Term, axis: int) -> Term:
    """With a new axis of size 1."""
    moves: list[dict[int, int]] = [{n: 1} for n in range(term.ndim)]
    moves.insert(axis, {})
    return remapped(term, (*term.shape[:axis], 1, *term.shape[axis:]), moves)


def product(a: Term, b: Term) -> Term:
    """``a @ b`` on the lanes, for matrices or batches of them of one dtype."""
    wide = widened(a.dtype)
    a, b = with_axis(cast(a, wide), a.ndim), with_axis(cast(b, wide), b.ndim - 2)
    each = apply("{0} * {1}" if is_float(wide) else "{U}({0}) * {U}({1})", wide, a, b)
    return reduced("sum", each, [each.ndim - 2])
