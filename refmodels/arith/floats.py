"""IEEE 754 arithmetic on the bits of registers, by way of float64.

float64 holds any product of two FP32 values exactly, and has more than twice their precision, so a
quotient or square root rounded first to float64 still rounds correctly to FP32 or FP16. Only a sum
needs care: see `sum_to_odd`. Callers silence NumPy's floating-point warnings.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warploom.arch.operations import FmaOp, Rounding

Words = NDArray[np.uint32]
Reals = NDArray[np.floating[Any]]

SINGLE_NAN = np.uint32(0x7FC0_0000)
HALF_NAN = np.uint32(0x7E00)
HALF_BOX = np.uint32(0xFFFF_0000)
# As arrays, which NumPy takes faster than numbers.
_ONE, _THREE, _TOP_BIT, _TWICE_LEAST_NORMAL = (
    np.array(n, np.uint32) for n in (1, 3, 1 << 31, 1 << 24)
)


def unbox(bits: Words) -> Words:
    """The FP16 pattern in each register; NaN where the upper half is not all ones."""
    return np.where(bits >= HALF_BOX, bits & 0xFFFF, HALF_NAN)


def decode(bits: Words, half: bool) -> Reals:
    """The values in registers, as float16 or float32."""
    return unbox(bits).astype(np.uint16).view(np.float16) if half else bits.view(np.float32)


def encode(values: Reals) -> Words:
    """Registers that hold these float16 or float32 values, with every NaN made canonical."""
    nan = np.isnan(values)
    if values.dtype == np.float16:
        return np.where(nan, HALF_NAN, values.view(np.uint16)) | HALF_BOX
    bits = values.view(np.uint32)
    return np.where(nan, SINGLE_NAN, bits) if np.count_nonzero(nan) else bits


def narrow(exact: Reals, half: bool, rounding: Rounding) -> Reals:
    """Round float64 values to float16 or float32."""
    real, word = (np.float16, np.uint16) if half else (np.float32, np.uint32)
    nearest = exact.astype(real)
    if rounding is Rounding.NEAREST_EVEN:
        return nearest
    size, negative = np.abs(exact), np.signbit(exact)
    # Neighbouring magnitudes have neighbouring bit patterns, up to infinity.
    inner = (nearest.view(word) - (np.abs(nearest) > size)).view(real)
    outer = (inner.view(word) + (np.abs(inner) < size)).view(real)
    match rounding:
        case Rounding.TOWARD_ZERO:
            return inner
        case Rounding.DOWN:
            return np.where(negative, outer, inner)
        case Rounding.UP:
            return np.where(negative, inner, outer)
        case Rounding.NEAREST_AWAY:
            return np.where(exact - inner == outer - exact, outer, nearest)


def sum_to_odd(x: Reals, y: Reals) -> Reals:
    """``x + y`` in float64, with an odd last bit if inexact, so that it can be rounded again."""
    total = x + y
    y_part = total - x
    error = (x - (total - y_part)) + (y - y_part)
    inexact = np.abs(error) > 0  # False for the NaN that an infinite sum leaves here.
    too_far = inexact & (np.signbit(error) != np.signbit(total))
    return ((total.view(np.uint64) - too_far) | inexact).view(np.float64)


def fused_single(a: Reals, b: Reals, c: Reals) -> Reals:
    """``a * b + c`` of float32 values to nearest even: the common case, done quickly."""
    product = a.astype(np.float64) * b.astype(np.float64)
    total = product + c.astype(np.float64)
    result = total.astype(np.float32)
    # Rounding twice goes wrong only from a sum that landed midway between two FP32 values.
    midway = (total.view(np.uint64).astype(np.uint32) << _THREE) == _TOP_BIT
    subnormal = (result.view(np.uint32) << _ONE) - _ONE < _TWICE_LEAST_NORMAL
    doubtful = midway | subnormal
    if np.count_nonzero(doubtful):
        result[doubtful] = sum_to_odd(product[doubtful], c[doubtful].astype(np.float64))
    return result


def fma(op: FmaOp, a: Words, b: Words, c: Words, half: bool, rounding: Rounding) -> Words:
    """One operation of the floating-point lanes."""
    x, y = decode(a, half), decode(b, half)
    quick = rounding is Rounding.NEAREST_EVEN and not half
    if op is FmaOp.MUL:
        return encode(x * y if quick else narrow(x.astype(np.float64) * y, half, rounding))
    if op in (FmaOp.ADD, FmaOp.SUB):
        addend = y if op is FmaOp.ADD else -y
        if quick:
            return encode(x + addend)
        product = x.astype(np.float64)
    else:
        x = -x if op in (FmaOp.NMSUB, FmaOp.NMADD) else x
        addend = -decode(c, half) if op in (FmaOp.MSUB, FmaOp.NMADD) else decode(c, half)
        if quick:
            return encode(fused_single(x, y, addend))
        product = x.astype(np.float64) * y
    addend = addend.astype(np.float64)
    if rounding is Rounding.DOWN:  # Where terms that cancel give -0.
        return encode(narrow(-sum_to_odd(-product, -addend), half, rounding))
    return encode(narrow(sum_to_odd(product, addend), half, rounding))
