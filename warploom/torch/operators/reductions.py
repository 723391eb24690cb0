"""Operators that join the elements along some axes."""

import math
from collections.abc import Sequence
from functools import partial

from warploom.ops.general import terms
from warploom.ops.general.terms import BOOL, Term, cast, widened
from warploom.torch.builder import Builder
from warploom.torch.operators.table import OPERATORS, filled, of, operator

Axes = int | Sequence[int] | None


def _axes(x: Term, dim: Axes) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim
    return sorted(n % x.ndim for n in dims) if dims and x.ndim else [*range(x.ndim)]


def total(b: Builder, name: str, x: Term, axes: Sequence[int], count: float | None = None) -> Term:
    """Divided by ``count`` if there is one. The axes stay, with the size 1."""
    joined = terms.reduced(name, x, axes)
    joined = b.stored(joined if count is None else of("divide", joined, count))
    for axis in sorted(axes):
        joined = terms.with_axis(joined, axis)
    return joined


def moments(b: Builder, x: Term, axes: Sequence[int], correction: float = 0) -> tuple[Term, Term]:
    """The variance and the mean. The axes stay."""
    x, count = b.settled(x), math.prod(x.shape[n] for n in axes)
    mean = total(b, "sum", x, axes, count)
    squares = of("square", of("subtract", x, mean))
    return total(b, "sum", squares, axes, max(count - correction, 0)), mean


def _reduction(
    name: str,
    b: Builder,
    out: Term,
    x: Term,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: object = None,
) -> Term:
    x, axes = x if name.startswith("arg") else cast(x, out.dtype), _axes(x, dim)
    count = math.prod(x.shape[n] for n in axes) if name == "mean" else None
    return b.reshaped(total(b, name.replace("mean", "sum"), x, axes, count), out.shape)


def _extreme(
    name: str, b: Builder, out: Term, x: Term, dim: int | None = None, keepdim: bool = False
) -> Term | list[Term]:
    if dim is None:
        return _reduction(name, b, out, x)
    return [_reduction(each, b, out, b.settled(x), dim) for each in (name, f"arg{name}")]


OPERATORS |= {x: partial(_reduction, x) for x in ("sum", "prod", "mean", "argmin", "argmax")}
OPERATORS |= {f"a{x}": partial(_reduction, x) for x in ("min", "max")}
OPERATORS |= {x: partial(_extreme, x) for x in ("min", "max")}


@operator("any")
def _any(b: Builder, out: Term, x: Term, dim: Axes = None, keepdim: bool = False) -> Term:
    axes = [] if isinstance(dim, Sequence) and not dim else _axes(x, dim)
    return b.reshaped(total(b, "sum", cast(x, BOOL), axes), out.shape)


@operator("var_mean")
def _var_mean(
    b: Builder,
    out: Term,
    x: Term,
    dim: Axes = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
) -> list[Term]:
    both = moments(b, x, _axes(x, dim), 1 if correction is None else correction)
    return [b.reshaped(each, out.shape) for each in both]


OPERATORS["var"] = lambda *args, **options: _var_mean(*args, **options)[0]


def scan(b: Builder, name: str, x: Term, axis: int) -> Term:
    """Hillis and Steele's: each launch doubles the elements that a result covers."""
    neutral = filled(x.shape, int(name == "multiply"), x.dtype)
    for doubling in range(max(x.shape[axis] - 1, 0).bit_length()):
        x = b.stored(x)
        x = of(name, x, terms.placed(x, axis, 1 << doubling, neutral))
    return b.settled(x)


def _cumulative(name: str, b: Builder, out: Term, x: Term, dim: int, dtype: object = None) -> Term:
    x = cast(cast(x, out.dtype), widened(out.dtype))
    return scan(b, name, x, dim % x.ndim) if x.ndim else x


OPERATORS |= {"cumsum": partial(_cumulative, "add"), "cumprod": partial(_cumulative, "multiply")}
