"""ATen's operators as terms, by name. PyTorch decomposes others into these.

Each takes the builder, a term with the shape and dtype of its result, and ATen's arguments.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from warploom.arch.errors import InputError
from warploom.graph.nodes import Ref
from warploom.ops.general import terms
from warploom.ops.general.functions import COMPARISONS, call
from warploom.ops.general.source import Store
from warploom.ops.general.terms import BOOL, INT, LONG, SINGLE, Term, cast, scalar, widened
from warploom.torch import windows
from warploom.torch.builder import Builder, address_of, read
from warploom.torch.windows import Pair, pair

Value = Term | float
Axes = int | Sequence[int] | None

OPERATORS: dict[str, Callable[..., Any]] = {}


def _operator(names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        OPERATORS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def _typed(value: Value, dtype: np.dtype) -> Term:
    if isinstance(value, Term):
        return cast(value, dtype)
    return cast(scalar(value, LONG), dtype) if dtype.kind == "u" else scalar(value, dtype)


# ---- Pointwise


def _pointwise(name: str, b: Builder, out: Term, *values: Value) -> Term:
    """In the result's dtype. An operand that is broadcast is computed only once."""
    values = tuple(b.settled(x) if isinstance(x, Term) and x.size < out.size else x for x in values)
    return call(name, *(_typed(x, widened(out.dtype)) for x in values))


def _predicate(name: str, b: Builder, out: Term, *values: Value, common: np.dtype) -> Term:
    return call(name, *(_typed(x, common) for x in values))


_SAME = (
    "sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh erf erfc floor ceil"
)
_SAME += " trunc reciprocal maximum minimum remainder fmod bitwise_and bitwise_or bitwise_xor"
_RENAMED = {"abs": "absolute", "neg": "negative", "mul": "multiply", "bitwise_not": "invert"}
_RENAMED |= {f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
#: They are told the dtype in which their operands meet.
PREDICATES = dict(zip(("eq", "ne", "lt", "le", "gt", "ge"), COMPARISONS, strict=True))
PREDICATES |= {
    x: x for x in ("isnan", "isinf", "logical_and", "logical_or", "logical_xor", "logical_not")
}
OPERATORS |= {x: partial(_pointwise, x) for x in _SAME.split()}
OPERATORS |= {x: partial(_pointwise, ours) for x, ours in _RENAMED.items()}
OPERATORS |= {x: partial(_predicate, ours) for x, ours in PREDICATES.items()}


def _sum_of(name: str, b: Builder, out: Term, x: Value, y: Value, alpha: float = 1) -> Term:
    return _pointwise(
        name, b, out, x, y if alpha == 1 else _pointwise("multiply", b, out, y, alpha)
    )


OPERATORS |= {"add": partial(_sum_of, "add"), "sub": partial(_sum_of, "subtract")}


@_operator("div")
def _div(b: Builder, out: Term, x: Value, y: Value, rounding_mode: str | None = None) -> Term:
    if rounding_mode == "trunc" and terms.is_float(out.dtype):
        return call("trunc", _pointwise("divide", b, out, x, y))
    name = {None: "divide", "floor": "floor_divide", "trunc": "truncated_divide"}[rounding_mode]
    return _pointwise(name, b, out, x, y)


@_operator("pow")
def _pow(b: Builder, out: Term, x: Value, y: Value) -> Term:
    return _pointwise("square", b, out, x) if y == 2 else _pointwise("power", b, out, x, y)


@_operator("relu")
def _relu(b: Builder, out: Term, x: Term) -> Term:
    return _pointwise("maximum", b, out, x, 0)


@_operator("sigmoid")
def _sigmoid(b: Builder, out: Term, x: Term) -> Term:
    return terms.apply("1 / (1 + exp(-{0}))", widened(out.dtype), cast(x, widened(out.dtype)))


@_operator("clamp")
def _clamp(
    b: Builder, out: Term, x: Term, min: Value | None = None, max: Value | None = None
) -> Term:
    x = x if min is None else _pointwise("maximum", b, out, x, min)
    return x if max is None else _pointwise("minimum", b, out, x, max)


@_operator("where")
def _where(b: Builder, out: Term, condition: Term, x: Value, y: Value) -> Term:
    return terms.where(condition, _typed(x, out.dtype), _typed(y, out.dtype))


@_operator("clone alias detach _to_copy convert_element_type expand lift_fresh_copy")
def _same(b: Builder, out: Term, x: Term, *_: object, **__: object) -> Term:
    return x  # Every result is converted and broadcast to what PyTorch says it is.


@_operator("copy full full_like")
def _second(b: Builder, out: Term, _: object, value: Value, *__: object, **___: object) -> Term:
    return _typed(value, out.dtype)


@_operator("scalar_tensor")
def _number(b: Builder, out: Term, value: float, **_: object) -> Term:
    return _typed(value, out.dtype)


@_operator("arange")
def _arange(b: Builder, out: Term, *bounds: float, **_: object) -> Term:
    start, _end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    count = cast(terms.coordinate(out.shape, 0), widened(out.dtype))
    return _pointwise("add", b, out, _pointwise("multiply", b, out, count, step), start)


# ---- Views


@_operator("view _unsafe_view squeeze unsqueeze")
def _view(b: Builder, out: Term, x: Term, *args: object) -> Term:
    if args and not isinstance(args[0], int | Sequence):
        raise InputError("a view as another dtype cannot be lowered")
    return terms.reshaped(x, out.shape) or read(Ref(b.store(x).buffer, Ref.new(out.shape).layout))


@_operator("permute")
def _permute(b: Builder, out: Term, x: Term, dims: Sequence[int]) -> Term:
    return terms.permuted(x, [dim % x.ndim for dim in dims])


@_operator("slice")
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


@_operator("select")
def _select(b: Builder, out: Term, x: Term, dim: int, index: int) -> Term:
    moves = [{n: 1} for n in range(x.ndim) if n != dim % x.ndim]
    return terms.remapped(x, out.shape, moves, {dim: index % x.shape[dim]})


@_operator("split_with_sizes")
def _split(b: Builder, out: Term, x: Term, sizes: Sequence[int], dim: int = 0) -> list[Term]:
    return [terms.sliced(x, dim % x.ndim, sum(sizes[:n]), size) for n, size in enumerate(sizes)]


@_operator("cat")
def _cat(b: Builder, out: Term, parts: Sequence[Term], dim: int = 0) -> Term:
    joined, start, dim = out, 0, dim % out.ndim
    for part in (part for part in parts if part.size):
        joined = terms.placed(cast(part, out.dtype), dim, start, joined)
        start += part.shape[dim]
    return joined


@_operator("slice_scatter")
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
    if step != 1:
        raise InputError("a step other than 1 cannot be lowered")
    return terms.placed(
        cast(source, x.dtype), dim % x.ndim, range(x.shape[dim])[start:end].start, x
    )


@_operator("select_scatter")
def _select_scatter(b: Builder, out: Term, x: Term, source: Term, dim: int, index: int) -> Term:
    source = terms.with_axis(cast(source, x.dtype), dim % x.ndim)
    return terms.placed(source, dim % x.ndim, index % x.shape[dim], x)


@_operator("constant_pad_nd")
def _pad(b: Builder, out: Term, x: Term, pad: Sequence[int], value: float = 0) -> Term:
    return windows.padded(x, pad[-2::-2], out.shape[x.ndim - len(pad) // 2 :], value)


# ---- Reductions


def _axes(x: Term, dim: Axes) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim
    return [n % x.ndim for n in dims] if dims and x.ndim else [*range(x.ndim)]


def _stored(b: Builder, out: Term, total: Term) -> Term:
    """In the shape of ``out``, which may keep the axes that were reduced."""
    return read(Ref(b.store(total).buffer, Ref.new(out.shape).layout))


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
    return _stored(
        b,
        out,
        terms.reduced(name, x if name.startswith("arg") else cast(x, out.dtype), _axes(x, dim)),
    )


OPERATORS |= {x: partial(_reduction, x) for x in ("sum", "prod", "argmin", "argmax")}
OPERATORS |= {f"a{x}": partial(_reduction, x) for x in ("min", "max")}


@_operator("any")
def _any(b: Builder, out: Term, x: Term, dim: Axes = None, keepdim: bool = False) -> Term:
    axes = [] if isinstance(dim, Sequence) and not dim else _axes(x, dim)
    return _stored(b, out, terms.reduced("sum", cast(x, BOOL), axes))


def _average(b: Builder, x: Term, axes: list[int], correction: float = 0) -> Term:
    """It keeps the axes."""
    total = terms.reduced("sum", x, axes)
    count = max(math.prod(x.shape[n] for n in axes) - correction, 0)
    kept = Term(tuple(1 if n in axes else size for n, size in enumerate(x.shape)), x.formula)
    return _stored(b, kept, call("divide", total, scalar(count, total.dtype)))


@_operator("mean")
def _mean(
    b: Builder, out: Term, x: Term, dim: Axes = None, keepdim: bool = False, *, dtype: object = None
) -> Term:
    return _view(b, out, _average(b, cast(x, out.dtype), _axes(x, dim)))


@_operator("var_mean")
def _var_mean(
    b: Builder,
    out: Term,
    x: Term,
    dim: Axes = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
) -> list[Term]:
    x, axes = b.settled(x), _axes(x, dim)
    mean = _average(b, x, axes)
    squares = call("square", call("subtract", cast(x, mean.dtype), mean))
    variance = _average(b, squares, axes, 1 if correction is None else correction)
    return [_view(b, out, variance), _view(b, out, mean)]


OPERATORS["var"] = lambda *args, **options: _var_mean(*args, **options)[0]


# ---- Gather and scatter


def _indexed(x: Term, indices: Sequence[Term | None], *, from_end: bool = True) -> Term:
    """``x[indices]``, where None takes a whole axis."""
    given = {n: index for n, index in enumerate(indices) if index}
    if any(index.dtype.kind != "i" for index in given.values()):
        raise InputError("a mask as an index cannot be lowered")
    common = np.broadcast_shapes(*(index.shape for index in given.values()))
    first = min(given) if max(given) - min(given) == len(given) - 1 else 0
    rest = [n for n in range(x.ndim) if n not in given]
    shape, moves = [x.shape[n] for n in rest], [{n: 1} for n in rest]
    shape[first:first], moves[first:first] = common, [{}] * len(common)
    for n, index in given.items():
        index = terms.checked(index, x.shape[n], from_end=from_end)
        given[n] = reduce(lambda term, _: terms.with_axis(term, term.ndim), rest[first:], index)
    return terms.remapped(x, shape, moves, indices=given)


def _along(x: Term, dim: int, index: Term) -> Term:
    """What ``gather`` reads, and ``scatter`` writes."""
    if not (x.ndim and index.ndim):
        raise InputError("a tensor of no axes cannot be lowered")
    moves = [{} if n == dim % x.ndim else {n: 1} for n in range(x.ndim)]
    index = terms.checked(index, x.shape[dim], from_end=False)
    return terms.remapped(x, index.shape, moves, indices={dim: index})


def _scattered(b: Builder, x: Term, pick: Callable[[Term], Term], value: Value, adds: bool) -> Term:
    if adds and not terms.is_float(x.dtype) and x.dtype.itemsize < 4:
        raise InputError(f"the GPU has no atomic addition of {x.dtype}")
    copy = b.result(x)._ref
    b.write(copy, Store(pick(address_of(copy)), _typed(value, x.dtype), adds))
    return read(copy)


def _scatter(
    adds: bool, b: Builder, out: Term, x: Term, dim: int, index: Term, value: Value
) -> Term:
    if isinstance(value, Term):
        value = terms.remapped(value, index.shape, [{n: 1} for n in range(value.ndim)])
    return _scattered(b, x, lambda address: _along(address, dim, index), value, adds)


@_operator("index_put _unsafe_index_put")
def _index_put(
    b: Builder,
    out: Term,
    x: Term,
    indices: Sequence[Term | None],
    values: Term,
    accumulate: bool = False,
) -> Term:
    return _scattered(b, x, lambda address: _indexed(address, indices), values, accumulate)


OPERATORS |= {
    "scatter": partial(_scatter, False),
    "scatter_add": partial(_scatter, True),
    "gather": lambda b, out, x, dim, index, **_: _along(b.settled(x), dim, index),
    "index": lambda b, out, x, indices: _indexed(b.settled(x), indices),
    "embedding": lambda b, out, x, ids, *_: _indexed(b.settled(x), [ids], from_end=False),
}


# ---- Products and windows


@_operator("addmm")
def _addmm(
    b: Builder, out: Term, c: Term, x: Term, y: Term, *, beta: float = 1, alpha: float = 1
) -> Term:
    if (alpha, beta, c.shape) == (1, 1, out.shape[-1:]):
        return b.product(x, y, c)
    scaled = _pointwise("multiply", b, out, b.product(x, y), alpha)
    return _sum_of("add", b, out, scaled, c, beta) if beta else scaled


@_operator("max_pool2d_with_indices")
def _max_pool(
    b: Builder,
    out: Term,
    x: Term,
    size: Pair,
    stride: Pair = (),
    padding: Pair = (0,),
    dilation: Pair = (1,),
    ceil_mode: bool = False,
) -> list[Term]:
    how = [pair(each) for each in (size, stride or size, padding, dilation)]
    axes, x = [x.ndim, x.ndim + 1], b.settled(x)
    least = -np.inf if terms.is_float(x.dtype) else np.iinfo(x.dtype).min
    seen = windows.windows(x, out.shape, *how, fill=least)
    largest, tap = (read(b.store(terms.reduced(name, seen, axes))) for name in ("max", "argmax"))
    pixels = terms.linear(x.shape, (*[0] * (x.ndim - 2), x.shape[-1], 1))
    pixels, wide = windows.windows(pixels, out.shape, *how, fill=0), scalar(how[0][1], INT)
    taps = {axes[0]: call("floor_divide", tap, wide), axes[1]: call("remainder", tap, wide)}
    return [
        largest,
        terms.remapped(pixels, out.shape, [{n: 1} for n in range(x.ndim)], indices=taps),
    ]


@_operator("avg_pool2d")
def _avg_pool(
    b: Builder,
    out: Term,
    x: Term,
    size: Pair,
    stride: Pair = (),
    padding: Pair = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Term:
    size, stride, padding = pair(size), pair(stride or size), pair(padding)

    def sums(term: Term, before: Pair) -> Term:
        seen = windows.windows(term, out.shape, size, stride, before, (1, 1), 0)
        return read(b.store(terms.reduced("sum", seen, [term.ndim, term.ndim + 1])))

    counted = tuple(
        n + 2 * p * count_include_pad for n, p in zip(x.shape[-2:], padding, strict=True)
    )
    ones = terms.broadcast(scalar(1, SINGLE), counted)
    divisor = divisor_override or sums(ones, (0, 0) if count_include_pad else padding)
    return _pointwise("divide", b, out, sums(b.settled(x), padding), divisor)


OPERATORS |= dict.fromkeys(("mm", "bmm"), lambda b, out, x, y: b.product(x, y))
OPERATORS["convolution"] = lambda b, out, *args: windows.convolution(b, out.shape, *args)
