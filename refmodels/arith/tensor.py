"""The tensor core's matrix product, in each of its numerics."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warploom.arch.config import PRODUCTS_PER_CELL
from warploom.arch.operations import Rounding
from warploom.refmodels.arith.floats import Reals, encode, narrow

#: Bits kept below the largest term's leading place, and the lowest such place, on each GPU.
_FRACTION_BITS = {"v100": 23, "a100": 24, "h100": 25}
_LOWEST_PLACE = {"v100": -126, "a100": -132, "h100": -133}
_ABSENT = -1000  # The exponent of a zero: it never sets the alignment.
_CHUNK = 1 << 13  # Results worked on at once: few enough to stay in the processor's cache.
_TF32_BITS = np.uint32(0xFFFF_E000)  # Those of an FP32 that the array looks at.

_Exponents = NDArray[np.int16]


def _exponents(x: Reals, lowest: int) -> _Exponents:
    exponents = np.maximum(np.frexp(x)[1] - 1, lowest)
    return np.where(x == 0, _ABSENT, exponents).astype(np.int16)


def _widened(x: NDArray[Any]) -> tuple[Reals, _Exponents]:
    """Floats in a type that holds their products exactly, and their exponents."""
    if x.dtype == np.float32:
        x = (x.view(np.uint32) & _TF32_BITS).view(np.float32)
    half = x.dtype == np.float16
    wide = x.astype(np.float32 if half else np.float64, order="C")
    return wide, _exponents(wide, -14 if half else -126)


def _add_block(products: Reals, exponents: _Exponents, c: Reals, numerics: str) -> Reals:
    """``c`` plus the products, which lie along the first axis. They are overwritten."""
    if numerics == "classic":
        return (c + products[0]).astype(np.float32)
    top = np.maximum(exponents.max(axis=0), _exponents(c, -126))
    places = _FRACTION_BITS[numerics] - np.maximum(top, _LOWEST_PLACE[numerics]).astype(np.int32)
    # A non-zero product of FP16 has an exponent above -64, so its scale is never the clipped one.
    most = np.finfo(products.dtype).maxexp - 1
    products *= np.ldexp(products.dtype.type(1), np.minimum(places, most))

    # Infinities and NaN pass through these sums as IEEE 754 has them.
    total = np.trunc(products, products).sum(axis=0, dtype=np.float64)
    total = np.ldexp(total + np.trunc(np.ldexp(c, places)), -places)
    total[np.abs(total) >= 2.0**128] *= np.inf
    return narrow(total, False, Rounding.TOWARD_ZERO) + np.float32(0)  # A zero is +0.


def dot_block(a: Sequence[Any], b: Sequence[Any], c: Reals, numerics: str) -> Reals:
    """What one cell computes: ``c + sum(a[i] * b[i])``, for at most a cell's worth of products.

    Each ``a[i]`` and ``b[i]`` is an array of FP16, BF16 or float32 (as TF32), of c's shape.
    """
    with np.errstate(all="ignore"):
        (x, x_exponents), (y, y_exponents) = _widened(np.array(a)), _widened(np.array(b))
        return _add_block(x * y, x_exponents + y_exponents, c, numerics)


def mma(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any] | None, numerics: str) -> NDArray[Any]:
    """``c + a @ b``, in the format of the operands' dtype. No `c` is 0.

    FP16, BF16 and TF32 go into float32. TF32 is given as float32, whose lowest 13 bits are ignored.
    int8 and uint8, in any pairing, go into int32, which wraps. All three may be stacks of matrices.
    """
    if a.dtype in (np.int8, np.uint8):
        exact = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)
        return (exact if c is None else exact + c).astype(np.int32)

    d = np.zeros((*a.shape[:-1], b.shape[-1]), np.float32) if c is None else c.astype(np.float32)
    rows, block = max(1, _CHUNK // max(1, math.prod(d.shape[1:]))), PRODUCTS_PER_CELL[numerics]
    if a.dtype == np.float32:  # Each takes the room of two.
        block = max(1, block // 2)
    with np.errstate(all="ignore"):
        x, x_exponents = _widened(np.moveaxis(a, -1, 0)[..., None])  # With k as the first axis.
        y, y_exponents = _widened(np.moveaxis(b, -2, 0)[..., None, :])
        for top in range(0, len(a), rows):
            sums = d[top : top + rows]
            for k in range(0, len(y), block):
                left = np.s_[k : k + block, top : top + rows]
                right = left if b.ndim > 2 else np.s_[k : k + block]
                exponents = x_exponents[left] + y_exponents[right]
                sums = _add_block(x[left] * y[right], exponents, sums, numerics)
            d[top : top + rows] = encode(sums).view(np.float32)
    return d
