"""The entries for attention's gradients and for low precision. Most use the tensor core."""

from functools import partial

import numpy as np

from warploom import ops
from warploom.bench.catalogue.entry import entry
from warploom.bench.problem import Family
from warploom.bench.random_data import RandomData
from warploom.ops.ternary import METHODS
from warploom.refmodels import low_precision as models
from warploom.refmodels.gradients import attention_gradients
from warploom.runtime import Array

_SCALE, _ZERO_POINT = 0.02, -5  # Of the normal numbers, about one in a hundred is clipped.


def _bytes(data: RandomData, *shape: int) -> np.ndarray:
    return data.whole(-128, 127, *shape, dtype=np.int8)


def _after_forward(q: Array, k: Array, v: Array, dout: Array) -> tuple[Array, ...]:
    return q, k, v, *ops.attention_forward(q, k, v), dout


def _with_packed_weights(a: Array, weights: Array) -> tuple[object, ...]:
    return a, ops.pack_ternary(weights)


def _backward(name: str, *, deterministic: bool) -> tuple[str, Family[RandomData]]:
    return entry(
        name,
        "HEADSxNxD",
        (1, 256, 64),
        (1, 35, 6),
        lambda data, *shape: tuple(data.normal(*shape, dtype=np.float16) for _ in range(4)),
        partial(ops.attention_backward, deterministic=deterministic),
        attention_gradients,
        2e-3,
        peak="MACs",
        products=lambda heads, n, d: 5 * heads * n * n * d,
        stage=_after_forward,
        repeatable=deterministic,
    )


def _ternary(method: str) -> tuple[str, Family[RandomData]]:
    return entry(
        f"ternary-{method}",
        "MxNxK",
        (1, 1024, 1024),
        (2, 19, 37),
        lambda data, m, n, k: (_bytes(data, m, k), data.whole(-1, 1, k, n, dtype=np.int8)),
        partial(ops.ternary_matmul, method=method),
        models.ternary_matmul,
        peak="MACs",
        stage=_with_packed_weights,
    )


ENTRIES = [
    _backward("attention-backward", deterministic=True),
    _backward("attention-backward-atomic", deterministic=False),
    entry(
        "quantize",
        "N",
        (65536,),
        (259,),
        lambda data, n: (data.normal(n), _SCALE, _ZERO_POINT),
        ops.quantize,
        models.quantize,
    ),
    entry(
        "dequantize",
        "N",
        (65536,),
        (259,),
        lambda data, n: (_bytes(data, n), _SCALE, _ZERO_POINT),
        ops.dequantize,
        models.dequantize,
    ),
    entry(
        "quantized-matmul",
        "MxNxK",
        (256, 256, 256),
        (9, 13, 21),
        lambda data, m, n, k: (_bytes(data, m, k), _bytes(data, k, n), _SCALE, 0.5, _ZERO_POINT, 3),
        ops.quantized_matmul,
        models.quantized_matmul,
        peak="MACs",
    ),
    *map(_ternary, METHODS),
]
