"""Fused attention on the tensor core."""

import itertools
import math
import struct
from typing import NamedTuple

import numpy as np

from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.errors import InputError
from warploom.arch.occupancy import occupancy
from warploom.ops.layout import View, batches
from warploom.ops.library import C_TYPES, device_of, load, prepare, require_dtype, run
from warploom.runtime import Array, Device
from warploom.runtime.launch import Launch

MAX_HEAD_SIZE = 128
_KEYS_PER_THREAD = 16  # As in the kernel.


class _Tiles(NamedTuple):
    queries: int
    keys: int
    width: int

    @property
    def threads(self) -> int:
        return WARP_SIZE + self.queries * self.keys // _KEYS_PER_THREAD

    @property
    def shared_bytes(self) -> int:
        return 2 * (self.queries * self.keys + (self.queries + 2 * self.keys) * self.width)

    @property
    def accumulator_bytes(self) -> int:
        return 4 * self.queries * (self.keys + self.width)

    def blocks_per_core(self, config: Config) -> int:
        return occupancy(config, self.threads, self.shared_bytes, self.accumulator_bytes).blocks


def _tiles(config: Config, heads: int, n: int, keys: int, d: int) -> _Tiles:
    """Large tiles, but two blocks on every core if that can be, so that one hides the other."""

    def merit(tiles: _Tiles) -> tuple[float, ...]:
        blocks = heads * math.ceil(n / tiles.queries) / config.cores
        resident = min(2, tiles.blocks_per_core(config), blocks)
        fills_array = min(1, tiles.queries / (2 * config.array_depth))
        return resident * fills_array, tiles.queries * tiles.keys, tiles.keys

    heights = [side for side in (64, 32, 16, 8, 4) if side < max(8, 2 * n)]
    widths = [side for side in (64, 32, 16) if side < max(32, 2 * keys)]
    choices = (_Tiles(*sides, -(-d // 8) * 8) for sides in itertools.product(heights, widths))
    fitting = [tiles for tiles in choices if tiles.blocks_per_core(config)]
    if not fitting:
        raise InputError(f"attention: d = {d} needs more shared memory than {config.shared_bytes}")
    return max(fitting, key=merit)


def check_shapes(q: Array, k: Array, v: Array) -> None:
    """Refuse operands that attention does not take."""
    if q.ndim < 2 or not q.shape == k.shape == v.shape:
        shapes = f"{q.shape}, {k.shape} and {v.shape}"
        raise InputError(f"attention: q, k and v must have one shape (..., n, d), got {shapes}")
    if not 1 <= (d := q.shape[-1]) <= MAX_HEAD_SIZE:
        raise InputError(f"attention: d must be from 1 to {MAX_HEAD_SIZE}, got {d}")


def launches(
    device: Device, views: list[View], scale: float, causal: bool, lse: View | None = None
) -> list[Launch]:
    """For q, k, v and the result, each with unbroken rows. There may be more keys than queries."""
    *batch, n, d = views[0].shape
    keys, result = views[1].shape[-2], C_TYPES[views[3].dtype]
    tiles = _tiles(device.config, math.prod(batch), n, keys, d)
    kernel = load(device, "attention.cu", KEYS=tiles.keys, OUT_TYPE=result).kernel("attention")
    queued, sums = [], lse and lse.ptr
    for group in batches(views, 2):
        outer, inner = group[0].shape[:2]
        strides = [stride for view in group for stride in view.layout.strides[2::-1]]
        plan = struct.pack("<18if", n, keys, d, tiles.width, bool(causal), inner, *strides, scale)
        arguments = *(view.ptr for view in group), sums, plan
        grid = outer * inner, -(-n // tiles.queries)
        memory = tiles.shared_bytes, tiles.accumulator_bytes
        queued.append(prepare(kernel, grid, tiles.threads, arguments, *memory))
        sums = sums and sums + 4 * n * outer * inner
    return queued


def _launch(q: Array, k: Array, v: Array, causal: bool, lse: Array | None) -> Array:
    out = q.device.empty(q.shape, np.float32)
    if out.size:
        views, sums = [View.of(x) for x in (q, k, v, out)], None if lse is None else View.of(lse)
        run(*launches(q.device, views, q.shape[-1] ** -0.5, causal, sums))
    return out


def _check(q: Array, k: Array, v: Array) -> None:
    device_of("attention", q=q, k=k, v=v)
    require_dtype("attention", np.float16, q=q, k=k, v=v)
    check_shapes(q, k, v)


def attention(q: Array, k: Array, v: Array, causal: bool = False) -> Array:
    """``softmax(q @ k.T / sqrt(d)) @ v`` in FP32, for FP16 arrays of one shape ``(..., n, d)``.

    With ``causal``, query i sees only keys 0 to i.
    """
    _check(q, k, v)
    return _launch(q, k, v, causal, None)


def attention_forward(q: Array, k: Array, v: Array, causal: bool = False) -> tuple[Array, Array]:
    """``attention``, and for ``attention_backward`` each query's log-sum-exp, ``(..., n)``."""
    _check(q, k, v)
    lse = q.device.empty(q.shape[:-1], np.float32)
    return _launch(q, k, v, causal, lse), lse
