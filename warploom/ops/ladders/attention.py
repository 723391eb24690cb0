"""The rungs of attention for one head, ``n x d``. The last two take FP16, the others FP32."""

import numpy as np

from warploom.arch.config import KIB, WARP_SIZE
from warploom.arch.errors import InputError
from warploom.ops.fused_attention import attention, check_shapes
from warploom.ops.library import device_of, load, prepare, require_dtype, run
from warploom.runtime import Array

_WARPS = 8
_BLOCK = WARP_SIZE, _WARPS


def _output(rung: str, q: Array, k: Array, v: Array) -> Array:
    device = device_of(rung, q=q, k=k, v=v)
    require_dtype(rung, np.float32, q=q, k=k, v=v)
    check_shapes(q, k, v)
    if q.ndim != 2 or not q.size:
        raise InputError(f"{rung}: this rung takes one head of n x d, got {q.shape}")
    return device.empty(q.shape, np.float32)


def _one_kernel(rung: str, q: Array, k: Array, v: Array, queries_per_warp: int) -> Array:
    out = _output(rung, q, k, v)
    n, d = out.shape
    module = load(out.device, f"ladders/attention_{rung}.cu", WIDTH=-(-d // WARP_SIZE) * WARP_SIZE)
    blocks = -(-n // (_WARPS * queries_per_warp))
    run(prepare(module.kernel("attention"), blocks, _BLOCK, (q, k, v, out, n, d)))
    return out


def naive(q: Array, k: Array, v: Array) -> Array:
    """Three kernels, with the n x n scores in global memory."""
    out = _output("naive", q, k, v)
    (n, d), kernel = out.shape, load(out.device, "ladders/attention_naive.cu").kernel
    scores, down = out.device.empty((n, n), np.float32), -(-n // _WARPS)
    run(
        prepare(kernel("score"), (-(-n // WARP_SIZE), down), _BLOCK, (q, k, scores, n, d)),
        prepare(kernel("softmax"), n, WARP_SIZE, (scores, n)),
        prepare(kernel("weigh"), (-(-d // WARP_SIZE), down), _BLOCK, (scores, v, out, n, d)),
    )
    return out


def fused(q: Array, k: Array, v: Array) -> Array:
    """One kernel, with an online softmax."""
    return _one_kernel("fused", q, k, v, queries_per_warp=1)


def wide_loads(q: Array, k: Array, v: Array) -> Array:
    """``float4`` loads, each used for four queries."""
    return _one_kernel("wide_loads", q, k, v, queries_per_warp=4)


def double_buffered(q: Array, k: Array, v: Array) -> Array:
    """The load engine fetches while the lanes work: the best on the lanes."""
    return _one_kernel("double_buffered", q, k, v, queries_per_warp=4)


def flash(q: Array, k: Array, v: Array) -> Array:
    """FlashAttention-2 in ordinary CUDA, with its sums in registers. It takes several heads too."""
    device = device_of("flash", q=q, k=k, v=v)
    require_dtype("flash", np.float16, q=q, k=k, v=v)
    check_shapes(q, k, v)
    n, d = q.shape[-2:]
    if not q.size or q.shape != k.shape or d % 8 or d > 128:
        raise InputError(f"flash: q, k and v have one shape, with d of 8, 16... 128, got {q.shape}")
    width = -(-d // 16) * 16
    # Two tiles of each of k and v, with padded rows.
    keys = 64 if 4 * 64 * 2 * (width + 8) <= min(device.config.shared_bytes, 48 * KIB) else 16
    module = load(device, "ladders/attention_flash.cu", WIDTH=width, KEYS=keys)
    out, grid = device.empty(q.shape, np.float32), (-(-n // (16 * _WARPS)), q.size // (n * d))
    run(prepare(module.kernel("attention"), grid, WARP_SIZE * _WARPS, (q, k, v, out, n, d)))
    return out


def tensor_core(q: Array, k: Array, v: Array) -> Array:
    """Both products on the array, with sums rescaled between tiles: ``ops.attention``."""
    return attention(q, k, v)
