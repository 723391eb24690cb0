"""The rungs of ``a @ b``. The last two take FP16 and the others FP32; all give FP32."""

import numpy as np
from numpy.typing import DTypeLike

from warploom.ops.gemm.matmul import check_shapes, matmul
from warploom.ops.library import device_of, load, prepare, require_dtype, run
from warploom.runtime import Array


def _multiply(
    rung: str,
    a: Array,
    b: Array,
    tile: tuple[int, int],
    block: tuple[int, int],
    dtype: DTypeLike = np.float32,
    **defines: int,
) -> Array:
    """Launch ``block`` threads for each ``tile`` of the result; both are (columns, rows)."""
    device = device_of(rung, a=a, b=b)
    require_dtype(rung, dtype, a=a, b=b)
    check_shapes(a, b)
    (m, k), n = a.shape, b.shape[1]
    c, grid = device.empty((m, n), np.float32), (-(-n // tile[0]), -(-m // tile[1]))
    kernel = load(device, f"ladders/gemm_{rung}.cu", **defines).kernel("gemm")
    # All of them, so that a core takes one block at a time and nothing overlaps by accident.
    accumulators = device.config.accumulator_bytes if rung == "tensor_core" else 0
    run(prepare(kernel, grid, block, (a, b, c, m, n, k), accumulator_mem=accumulators))
    return c


def naive(a: Array, b: Array) -> Array:
    """A thread for each element."""
    return _multiply("naive", a, b, tile=(32, 8), block=(32, 8))


def shared_tiles(a: Array, b: Array) -> Array:
    """Tiles in shared memory."""
    return _multiply("shared_tiles", a, b, tile=(16, 16), block=(16, 16))


def register_tiles(a: Array, b: Array) -> Array:
    """4 x 4 sums in each thread's registers."""
    return _multiply("register_tiles", a, b, tile=(64, 64), block=(16, 16))


def large_tiles(a: Array, b: Array) -> Array:
    """8 x 8 sums in each thread's registers."""
    return _multiply("large_tiles", a, b, tile=(128, 128), block=(16, 16))


def warp_tiles(a: Array, b: Array) -> Array:
    """A compact tile for each warp, and wide accesses: the best on the lanes."""
    return _multiply("warp_tiles", a, b, tile=(128, 128), block=(256, 1))


def tensor_core(a: Array, b: Array) -> Array:
    """Copy, multiply, copy, multiply."""
    config = device_of("tensor_core", a=a).config
    side = 64 if min(config.shared_bytes, config.accumulator_bytes) >= 4 * 64 * 64 else 32
    return _multiply("tensor_core", a, b, (side, side), (1, 1), np.float16, SIDE=side)


def double_buffered(a: Array, b: Array) -> Array:
    """Copies and products at the same time: ``ops.matmul``."""
    return matmul(a, b)
