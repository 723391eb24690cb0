"""Pooling along the last one, two or three axes."""

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from warploom.ops.convolution import Window
from warploom.ops.general import terms
from warploom.ops.general.source import Store
from warploom.ops.general.terms import SINGLE, Term, cast, widened
from warploom.torch.builder import Builder, address_of, read
from warploom.torch.operators.table import OPERATORS, either, filled, of
from warploom.torch.operators.views import padded

Sizes = Sequence[int]

_MOST_UNROLLED = 9  # Taps that one thread does in one formula. A larger window is a reduction.


def windows_of(results: Sizes, *others: int | Sizes) -> list[Window]:
    """From ATen's size, stride, padding and dilation, where one number stands for all axes."""
    each = (np.broadcast_to(numbers, len(results)).tolist() for numbers in others)
    return [Window(*numbers) for numbers in zip(results, *each, strict=True)]


def reach(window: Window) -> int:
    """How many pixels it covers in all, padding included."""
    return (window.results - 1) * window.stride + (window.taps - 1) * window.dilation + 1


def seen(x: Term, windows: Sequence[Window], fill: float) -> Term:
    """For each position of the result, its window: as many more axes."""
    x = padded(x, [w.padding for w in windows], [reach(w) for w in windows], fill)
    first = x.ndim - len(windows)
    moves = [{n: 1} for n in range(first)]
    moves += [{n: w.stride} for n, w in enumerate(windows, first)]
    moves += [{n: w.dilation} for n, w in enumerate(windows, first)]
    shape = (*x.shape[:first], *(w.results for w in windows), *(w.taps for w in windows))
    return terms.remapped(x, shape, moves)


def _pooled(b: Builder, name: str, x: Term, windows: Sequence[Window], fill: float) -> Term:
    all_taps, axes = seen(x, windows, fill), range(x.ndim, x.ndim + len(windows))
    if name == "argmax" or math.prod(w.taps for w in windows) > _MOST_UNROLLED:
        return b.stored(terms.reduced(name, all_taps, axes))
    moves, shape = [{n: 1} for n in range(x.ndim)], all_taps.shape[: x.ndim]
    taps = itertools.product(*(range(w.taps) for w in windows))
    each = (terms.remapped(all_taps, shape, moves, dict(zip(axes, t, strict=True))) for t in taps)
    return b.stored(reduce(partial(of, {"max": "maximum", "sum": "add"}[name]), each))


def _max_pool(
    rank: int,
    b: Builder,
    out: Term,
    x: Term,
    size: Sizes,
    stride: Sizes = (),
    padding: int | Sizes = 0,
    dilation: int | Sizes = 1,
    ceil_mode: bool = False,
) -> list[Term]:
    x, windows = (
        b.settled(x),
        windows_of(out.shape[-rank:], size, stride or size, padding, dilation),
    )
    least = -np.inf if terms.is_float(x.dtype) else np.iinfo(x.dtype).min
    largest, tap = (_pooled(b, name, x, windows, least) for name in ("max", "argmax"))
    pixel = terms.scalar(0, terms.INT)
    for axis, window in enumerate(windows, x.ndim - rank):
        inner = math.prod(w.taps for w in windows[axis - x.ndim + rank + 1 :])
        own = of(
            "multiply", of("fmod", of("truncated_divide", tap, inner), window.taps), window.dilation
        )
        start = of("multiply", terms.coordinate(out.shape, axis), window.stride)
        at = of("subtract", of("add", start, own), window.padding)
        # The padding wins only where all are minus infinity. Then the first pixel inside does.
        at = either(of("less", at, 0), of("remainder", at, window.dilation), at)
        pixel = of("add", of("multiply", pixel, x.shape[axis]), at)
    return [largest, pixel]


def _max_pool_backward(rank: int, b: Builder, out: Term, gradient: Term, *args: Term) -> Term:
    sums, first = b.copy(filled(out.shape, 0, widened(out.dtype))), out.ndim - rank
    planes = terms.reshaped(address_of(sums), (*out.shape[:first], math.prod(out.shape[first:])))
    assert planes
    moves = [{n: 1} for n in range(first)] + [{}] * rank
    pixel = terms.checked(args[-1], planes.shape[-1], from_end=False)
    address = terms.remapped(planes, gradient.shape, moves, indices={first: pixel})
    return read(b.write(sums, Store(address, cast(gradient, sums.dtype), adds=True)))


def _averaging(
    b: Builder,
    sizes: Sizes,
    results: Sizes,
    size: Sizes,
    stride: Sizes = (),
    padding: int | Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> tuple[list[Window], Term | int]:
    """The windows of an average, and what each sum is divided by."""
    counted = windows = windows_of(results, size, stride or size, padding)
    if count_include_pad:
        sizes = [n + 2 * w.padding for n, w in zip(sizes, windows, strict=True)]
        counted = [w._replace(padding=0) for w in windows]
    if all(not w.padding and reach(w) <= n for n, w in zip(sizes, counted, strict=True)):
        return windows, divisor_override or math.prod(w.taps for w in windows)
    return windows, divisor_override or _pooled(
        b, "sum", filled(tuple(sizes), 1, SINGLE), counted, 0
    )


def _avg_pool(rank: int, b: Builder, out: Term, x: Term, *how: Any) -> Term:  # noqa: ANN401
    windows, divisor = _averaging(b, x.shape[-rank:], out.shape[-rank:], *how)
    name = "divide" if terms.is_float(x.dtype) else "truncated_divide"
    return of(name, _pooled(b, "sum", b.settled(x), windows, 0), divisor)


def _avg_pool_backward(
    rank: int,
    b: Builder,
    out: Term,
    gradient: Term,
    _: Term,
    *how: Any,  # noqa: ANN401
) -> Term:
    sizes = out.shape[-rank:]
    windows, divisor = _averaging(b, sizes, gradient.shape[-rank:], *how)
    share = b.reshaped(of("divide", gradient, divisor), gradient.shape + (1,) * rank)
    sums = b.copy(filled((*out.shape[:-rank], *map(reach, windows)), 0, share.dtype))
    address = seen(address_of(sums), [w._replace(padding=0) for w in windows], 0)
    b.write(sums, Store(address, share, adds=True))
    return padded(read(sums), [-w.padding for w in windows], sizes, 0)


def _shares(inputs: int, results: int) -> Term:
    """Results x inputs: what each pixel counts for in an adaptive average."""
    result, pixel = (terms.coordinate((results, inputs), axis) for axis in (0, 1))
    start = of("multiply", result, inputs)
    first = of("truncated_divide", start, results)
    end = of("truncated_divide", of("add", start, inputs + results - 1), results)
    inside = of("logical_and", of("greater_equal", pixel, first), of("less", pixel, end))
    return either(inside, of("reciprocal", cast(of("subtract", end, first), SINGLE)), 0)


def _adaptive(rank: int, backward: bool, b: Builder, out: Term, x: Term, _: object) -> Term:
    pairs = list(zip(x.shape[-rank:], out.shape[-rank:], strict=True))
    if not backward and all(given % wanted == 0 for given, wanted in pairs):
        return _avg_pool(rank, b, out, x, [given // wanted for given, wanted in pairs])
    for axis, (given, wanted) in enumerate(pairs, x.ndim - rank):
        shares = (
            terms.permuted(_shares(wanted, given), [1, 0]) if backward else _shares(given, wanted)
        )
        shares = b.reshaped(b.stored(shares), shares.shape + (1,) * (x.ndim - axis - 1))
        each = either(of("greater", shares, 0), of("multiply", terms.with_axis(x, axis), shares), 0)
        x = b.stored(terms.reduced("sum", each, [axis + 1]))
    return x


for _rank in (2, 3):
    OPERATORS[f"max_pool{_rank}d_with_indices"] = partial(_max_pool, _rank)
    OPERATORS[f"max_pool{_rank}d_with_indices_backward"] = partial(_max_pool_backward, _rank)
    OPERATORS[f"adaptive_max_pool{_rank}d_backward"] = partial(_max_pool_backward, _rank)
    OPERATORS[f"avg_pool{_rank}d"] = partial(_avg_pool, _rank)
    OPERATORS[f"avg_pool{_rank}d_backward"] = partial(_avg_pool_backward, _rank)
    OPERATORS[f"_adaptive_avg_pool{_rank}d"] = partial(_adaptive, _rank, False)
    OPERATORS[f"_adaptive_avg_pool{_rank}d_backward"] = partial(_adaptive, _rank, True)
