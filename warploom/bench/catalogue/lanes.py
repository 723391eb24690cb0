"""The entries that are plain CUDA."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from warploom import ops
from warploom.bench.catalogue.entry import entry
from warploom.bench.problem import Family
from warploom.bench.random_data import RandomData
from warploom.ops.textbook import elementwise, layers, matrices, sequences, signals
from warploom.refmodels import textbook as models
from warploom.refmodels.workloads import add

Inputs = tuple[Any, ...]

_CLOSE = 1e-5
_VECTOR = "N", (1 << 18,), (1027,)
_ROWS = "ROWSxCOLUMNS", (256, 512), (3, 531)


def _one(data: RandomData, *shape: int) -> Inputs:
    return (data.normal(*shape),)


def _two(data: RandomData, n: int) -> Inputs:
    return data.normal(n), data.normal(n)


def _positive(count: int) -> Callable[..., Inputs]:
    """Terms that do not cancel, so that the answer's size says how large an error may be."""
    return lambda data, n: tuple(np.abs(data.normal(n)) for _ in range(count))


def _image(data: RandomData, width: int, height: int) -> Inputs:
    return (data.whole(0, 255, height, width, 4, dtype=np.uint8),)


def _words(data: RandomData, n: int, rounds: int) -> Inputs:
    return data.whole(0, 2**32 - 1, n, dtype=np.uint32), rounds


def _digits(data: RandomData, n: int) -> Inputs:
    return data.whole(0, 9, n), 7


def _samples(data: RandomData, n: int, bins: int) -> Inputs:
    return data.whole(-1, min(bins, 2**31 - 1), n), bins  # Some fall outside.


def _factors(data: RandomData, *sides: int) -> Inputs:
    *batch, m, n, k = sides
    return data.normal(*batch, m, k), data.normal(*batch, k, n)


def _norm(vectors: int) -> Callable[..., Inputs]:
    return lambda data, rows, n: (data.normal(rows, n) + 1, *data.normal(vectors, n))


def _heads(data: RandomData, batch: int, heads: int, n: int, d: int) -> Inputs:
    """Queries have their heads side by side in a row; keys and values, one head after another."""
    side_by_side, in_turn = (n * heads * d, d, heads * d), (heads * n * d, n * d, d)
    q, k, v = (data.normal(batch * heads * n * d) for _ in "qkv")
    return q, k, v, (batch, heads, n, d), (side_by_side, in_turn, in_turn)


def _signal(data: RandomData, n: int) -> Inputs:
    return (data.normal(2 * n).view(np.complex64),)


def _points(data: RandomData, n: int, d: int, k: int, rounds: int) -> Inputs:
    """Whole coordinates have exact sums, so that no order of adding moves a point's label."""
    points, centres = (data.whole(-32, 32, count, d).astype(np.float32) for count in (n, k))
    return points, centres, rounds


def _convolution(
    form: str, usual: tuple[int, ...], small: tuple[int, ...]
) -> tuple[str, Family[RandomData]]:
    """The last side is that of the filter, along every axis."""
    axes = len(usual) - 1
    return entry(
        f"conv{axes}d",
        form,
        usual,
        small,
        lambda data, *sides: (data.normal(*sides[:-1]), data.normal(*sides[-1:] * axes)),
        signals.convolve,
        models.convolve,
        _CLOSE,
        peak="FMAs",
        products=lambda *sides: prod((side - sides[-1] + 1) * sides[-1] for side in sides[:-1]),
    )


# fmt: off
ENTRIES = [
    entry("vector-add", *_VECTOR, _two, ops.add, add),
    entry("copy", *_VECTOR, _one, elementwise.copy, np.copy),
    entry("transpose", "ROWSxCOLUMNS", (512, 512), (37, 35),
          _one, matrices.transpose, np.transpose),
    entry("matmul", "MxNxK", (128, 128, 128), (9, 67, 19),
          _factors, matrices.matmul, models.matmul, _CLOSE, peak="FMAs"),
    entry("batched-matmul", "BATCHxMxNxK", (8, 64, 64, 64), (2, 5, 7, 35),
          _factors, matrices.batched_matmul, models.matmul, _CLOSE, peak="FMAs"),
    entry("dot", *_VECTOR, _positive(2), sequences.dot, models.dot, _CLOSE),
    _convolution("NxFILTER", (65536, 31), (1100, 5)),
    _convolution("HxWxFILTER", (256, 256, 5), (13, 19, 3)),
    _convolution("DxHxWxFILTER", (32, 32, 64, 3), (4, 5, 9, 2)),
    entry("relu", *_VECTOR, _one, elementwise.relu, models.relu),
    entry("leaky-relu", *_VECTOR, _one, elementwise.leaky_relu, models.leaky_relu),
    entry("gelu", "N", (65536,), (1027,), _one, elementwise.gelu, models.gelu, 1e-6, peak="lanes"),
    entry("invert", "WxH", (512, 512), (37, 29), _image, elementwise.invert, models.invert),
    entry("hash", "NxROUNDS", (16384, 16), (259, 3),
          _words, elementwise.iterated_hash, models.iterated_hash, peak="lanes"),
    entry("count", *_VECTOR, _digits, sequences.count, models.count),
    entry("histogram", "NxBINS", (1 << 18, 256), (1031, 19),
          _samples, sequences.histogram, models.histogram),
    entry("sum", *_VECTOR, _positive(1), ops.sum, models.total, _CLOSE),
    entry("prefix-sum", "N", (65536,), (1027,),
          _one, sequences.prefix_sum, models.prefix_sum, _CLOSE),
    entry("sort", "N", (4096,), (77,), _one, sequences.sort, np.sort, peak="lanes"),
    entry("softmax", *_ROWS, _one, layers.softmax, models.softmax, _CLOSE, floor=0),
    entry("layer-norm", *_ROWS, _norm(2), layers.layer_norm, models.layer_norm, _CLOSE),
    entry("rms-norm", *_ROWS, _norm(1), layers.rms_norm, models.rms_norm, _CLOSE),
    entry("multi-head-attention", "BATCHxHEADSxNxD", (2, 4, 64, 32), (1, 2, 7, 5),
          _heads, layers.multi_head_attention, models.multi_head_attention, _CLOSE,
          peak="FMAs", products=lambda batch, heads, n, d: 2 * batch * heads * n * n * d),
    entry("fft", "N", (4096,), (7,), _signal, signals.fft, models.fft, _CLOSE, peak="lanes"),
    entry("k-means", "NxDxKxROUNDS", (4096, 2, 8, 4), (67, 2, 3, 2),
          _points, matrices.kmeans, models.kmeans, peak="FMAs"),
]
# fmt: on
