"""Layers of a transformer, in FP32. The first three work along the last axis."""

import struct
from collections.abc import Sequence

import numpy as np

from warploom.arch.errors import InputError
from warploom.ops.layers import by_rows
from warploom.ops.layout import View, broadcast
from warploom.ops.library import run
from warploom.ops.textbook.launching import accept, launch, whole
from warploom.runtime import Array

_HEADS = struct.Struct("<Q3i4x")  # The kernel's ``Heads``.


def _columns(name: str, x: Array, **vectors: Array) -> int:
    """The length of a row, which each of the ``vectors`` must have too."""
    accept(name, np.float32, x=x, **vectors)
    columns = x.shape[-1] if x.ndim else 1
    for label, vector in vectors.items():
        if vector.shape != (columns,):
            raise InputError(
                f"{name}: {label} must have the shape {(columns,)}, got {vector.shape}"
            )
    return columns


def _by_rows(kernel: str, x: Array, *rest: float | View | None) -> Array:
    y, rows = x.device.empty(x.shape, np.float32), View.of(x)
    rows = rows._replace(layout=broadcast(rows.layout, x.shape or (1,)))
    run(*by_rows(x.device, kernel, [View.of(y)], rows, *rest))
    return y


def softmax(x: Array) -> Array:
    """``exp(x)``, over its sum."""
    return _by_rows("softmax", x, 1, _columns("softmax", x))


def layer_norm(x: Array, gain: Array, bias: Array, epsilon: float = 1e-5) -> Array:
    """``(x - mean) / sqrt(variance + epsilon) * gain + bias``."""
    _columns("layer_norm", x, gain=gain, bias=bias)
    return _by_rows("normalise", x, float(epsilon), View.of(gain), View.of(bias))


def rms_norm(x: Array, gain: Array, epsilon: float = 1e-5) -> Array:
    """``x / sqrt(mean(x * x) + epsilon) * gain``."""
    _columns("rms_norm", x, gain=gain)
    return _by_rows("rms_norm", x, float(epsilon), View.of(gain), None)


def multi_head_attention(
    q: Array, k: Array, v: Array, shape: Sequence[int], strides: Sequence[Sequence[int]]
) -> Array:
    """Attention for the ``shape`` ``(batch, heads, n, d)``; it gives ``(batch, n, heads, d)``.

    ``strides`` holds, for each of ``q``, ``k`` and ``v``, the elements from one batch, one head and
    one row to the next. A stride of 0 shares the data, as heads do in multi-query attention.
    """
    name, operands = "multi_head_attention", {"q": q, "k": k, "v": v}
    device = accept(name, np.float32, **operands)
    if len(shape) != 4 or [np.size(each) for each in strides] != [3, 3, 3]:
        raise InputError(f"{name}: takes 4 sizes and 3 x 3 strides, got {shape} and {strides}")
    batch, heads, n, d = (whole(name, "a size", side, 1) for side in shape)
    packed = []
    for (label, array), given in zip(operands.items(), strides, strict=True):
        steps = [whole(name, "a stride", step, 0) for step in given]
        end = (batch - 1) * steps[0] + (heads - 1) * steps[1] + (n - 1) * steps[2] + d
        if end > array.size:
            raise InputError(f"{name}: the strides reach {end} elements; {label} has {array.size}")
        packed.append(_HEADS.pack(array.ptr, *steps))
    out, grid = device.empty((batch, n, heads, d), np.float32), (batch, heads, -(-n // 32))
    run(launch(device, f"products/{name}", grid, *packed, out, n, d))
    return out
