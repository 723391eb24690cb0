"""Operations that touch each element once, and so run at the speed of DRAM."""

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.arch.errors import InputError
from warploom.ops.library import device_of, load, prepare, require_dtype, run
from warploom.runtime import Array

_FLOATS_PER_THREAD = 4
_WARPS_WORTH_A_BLOCK = 8


def add(a: Array, b: Array) -> Array:
    """``a + b`` for two FP32 arrays of the same shape."""
    device = device_of("add", a=a, b=b)
    require_dtype("add", np.float32, a=a, b=b)
    if a.shape != b.shape:
        raise InputError(f"add: the shapes {a.shape} and {b.shape} differ")
    c = device.empty(a.shape, np.float32)
    blocks, threads = _sweep(a, 1024)
    run(prepare(load(device, "add.cu").kernel("add"), blocks, threads, (a, b, c, a.size)))
    return c


def sum(a: Array) -> Array:
    """The sum of all elements of an FP32 array, as an FP32 array of no dimensions."""
    device = device_of("sum", a=a)
    require_dtype("sum", np.float32, a=a)
    kernel = load(device, "sum.cu").kernel("sum")
    # Enough loads in flight to cover DRAM's latency; more would only drift apart over its rows.
    blocks, threads = _sweep(a, 256 * device.config.dram_channels)
    total = device.empty((), np.float32)
    if blocks == 1:
        run(prepare(kernel, 1, threads, (a, total, a.size)))
    else:
        partial = device.empty(blocks, np.float32)
        first = prepare(kernel, blocks, threads, (a, partial, a.size))
        run(first, prepare(kernel, 1, WARP_SIZE, (partial, total, blocks)))
    return total


def _sweep(a: Array, most_threads: int) -> tuple[int, int]:
    """The blocks and threads that sweep ``a``: a block for each core, if there is work for it."""
    config = a.device.config
    warps = max(1, -(-a.size // (WARP_SIZE * _FLOATS_PER_THREAD)))
    blocks = min(config.cores, -(-warps // _WARPS_WORTH_A_BLOCK))
    return blocks, min(most_threads, config.max_block_threads, -(-warps // blocks) * WARP_SIZE)
