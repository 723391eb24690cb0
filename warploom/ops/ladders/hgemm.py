"""The rungs of ``a @ b`` from FP16 into FP32 in ordinary CUDA, for sizes that are whole tiles."""

import numpy as np

from warploom.arch.config import KIB
from warploom.arch.errors import InputError
from warploom.ops.gemm.matmul import check_shapes
from warploom.ops.library import device_of, load, prepare, require_dtype, run
from warploom.runtime import Array

_DEPTH, _STAGE_BYTES = 32, 16 * KIB  # As in the kernels.


def _multiply(
    rung: str, a: Array, b: Array, side: int, block: tuple[int, int], **defines: int
) -> Array:
    """Launch ``block`` threads for each square tile of the result."""
    device = device_of(rung, a=a, b=b)
    require_dtype(rung, np.float16, a=a, b=b)
    check_shapes(a, b)
    (m, k), n = a.shape, b.shape[1]
    if m % side or n % side or k % _DEPTH:
        rule = f"m and n in multiples of {side}, and k in multiples of {_DEPTH}"
        raise InputError(f"{rung}: this rung takes {rule}, got {m}x{n}x{k}")
    c = device.empty((m, n), np.float32)
    kernel = load(device, f"ladders/hgemm_{rung}.cu", **defines).kernel("gemm")
    run(prepare(kernel, (n // side, m // side), block, (a, b, c, m, n, k)))
    return c


def naive_wmma(a: Array, b: Array) -> Array:
    """A warp for each 16 x 16 tile, straight from global memory."""
    return _multiply("naive_wmma", a, b, 32, (64, 2))


def shared_tiles(a: Array, b: Array) -> Array:
    """WMMA on tiles in shared memory."""
    return _multiply("shared_tiles", a, b, 64, (128, 1))


def ldmatrix(a: Array, b: Array) -> Array:
    """``mma.sync`` and ``ldmatrix`` on padded tiles."""
    return _multiply("ldmatrix", a, b, 128, (256, 1))


def pipeline(a: Array, b: Array) -> Array:
    """``cp.async`` into three stages of swizzled tiles, or two if no more fit."""
    stages = 3 if device_of("pipeline", a=a).config.shared_bytes >= 3 * _STAGE_BYTES else 2
    return _multiply("pipeline", a, b, 128, (256, 1), STAGES=stages)
