"""The launch of ``kernels/convolution.cu``. Its callers have checked the operands."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from warploom.arch.config import WARP_SIZE, Config
from warploom.ops.layout import View
from warploom.ops.library import C_TYPES, load, prepare
from warploom.runtime import Device
from warploom.runtime.launch import Launch

_MOST_TILE_K = 128
_MOST_WARPS = 9  # One drives the engines, and the others finish tiles.
_WHOLE_BLOCKS = 16  # Of products, in all numerics, so that the tiling does not change the sums.
_CYCLES_TO_FINISH = 0.3  # For each sum of the last tile, which nothing hides.


class Window(NamedTuple):
    """How a filter moves along one axis. ``padding`` is the number of zeros before the image."""

    results: int = 1
    taps: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1


class _Tile(NamedTuple):
    m: int
    n: int
    k: int


def _parts(whole: int, part: int) -> int:
    return -(-whole // part)


def _tiles(config: Config, itemsize: int, whole: _Tile) -> Iterator[_Tile]:
    """Those that fit twice, and that cut the product into nearly equal parts."""
    for n in (n for n in (4, 8, 16, 32, 64, 128) if n < max(8, 2 * whole.n)):
        room = config.shared_bytes // (2 * itemsize)
        tallest = min(config.accumulator_bytes // (8 * n), room // (2 * _WHOLE_BLOCKS) - n, 256)
        fewest = _parts(whole.m, max(tallest, 1))
        for bands in range(fewest, fewest + 2 * config.cores) if tallest > 0 else ():
            m = _parts(whole.m, bands)
            deepest = min(room // (m + n), _MOST_TILE_K) // _WHOLE_BLOCKS
            blocks = _parts(whole.k, _WHOLE_BLOCKS)
            yield _Tile(m, n, _parts(blocks, _parts(blocks, deepest)) * _WHOLE_BLOCKS)


def _count(groups: int, whole: _Tile, tile: _Tile) -> int:
    return groups * _parts(whole.m, tile.m) * _parts(whole.n, tile.n)


def _cycles(config: Config, itemsize: int, groups: int, whole: _Tile, tile: _Tile) -> float:
    """Roughly: the slower of the array and the fetches, and what lies open at both ends."""
    rows = max(tile.m, 1.5 * config.array_depth) * _parts(tile.n, config.array_columns)
    on_array = rows * itemsize / 2 / config.array_depth
    fetching = (tile.m + tile.n) * itemsize * config.cores / config.dram_bytes_per_cycle
    depth = whole.k * _parts(_count(groups, whole, tile), config.cores)
    steady = max(on_array, 2 * fetching) + fetching / 16  # Less traffic decides a tie.
    return depth * steady + tile.k * fetching + _CYCLES_TO_FINISH * tile.m * tile.n


def launches(
    device: Device,
    results: Sequence[View],
    given: Mapping[str, View],
    windows: Sequence[Window],
    activation: str | None,
) -> list[Launch]:
    """``activation((x * w + offset) * scale + bias + c)``, where the first ``*`` convolves.

    Args:
        device: Where it runs.
        results: Row-major matrices of pixels x filters, in FP32, FP16 or both.
        given: ``x`` is images x depth x height x width x groups x channels, and the channels fill
            whole words. ``w`` is row-major, groups x (taps x channels) x filters. The others are
            FP32 and optional: ``c`` is a matrix like the results, and the rest are rows.
        windows: For the depth, the height and the width.
        activation: A function of ``activations.cuh``.
    """
    config, x, w, c = device.config, given["x"], given["w"], given.get("c")
    (groups, k, n), itemsize, strides = w.shape, x.dtype.itemsize, x.layout.strides
    whole = _Tile(x.shape[0] * math.prod(window.results for window in windows), n, k)
    matrices = [*results, c] if c else results
    is_wide = n % 4 == 0 and all(v.ptr % 16 == v.layout.strides[0] % 4 == 0 for v in matrices)
    threads = min(_MOST_WARPS * WARP_SIZE, config.max_block_threads)
    widest = (threads - WARP_SIZE) * (4 if is_wide else 1)
    tile = min(
        (tile for tile in _tiles(config, itemsize, whole) if tile.n <= widest),
        key=lambda tile: _cycles(config, itemsize, groups, whole, tile),
    )
    by_size = {view.dtype.itemsize: view.ptr for view in results}
    module = load(
        device,
        "convolution.cu",
        IN_TYPE=C_TYPES[x.dtype],
        MOST_TILE_K=_MOST_TILE_K,
        WIDE=4 if is_wide else 1,
        **{role.upper(): role in given for role in ("offset", "scale", "bias")},
        ADDEND=c is not None,
        ACTIVATION=activation or "none",
        SINGLE=4 in by_size,
        NARROW=2 in by_size,
    )
    axes = zip(x.shape[1:4], windows, strides[1:4], strict=True)
    plan = [number for size, window, pitch in axes for number in (size, *window, pitch)]
    plan += [strides[0], strides[4], x.shape[5], groups, *whole, *tile]
    plan += [config.accumulator_bytes // 8, c.layout.strides[0] if c else 0]
    optional = (given.get(role) for role in ("offset", "scale", "bias", "c"))
    arguments = x.ptr, w.ptr, *(v and v.ptr for v in optional), by_size.get(4), by_size.get(2)
    packed = struct.pack(f"<{len(plan)}i", *plan)
    memory = 2 * (tile.m + tile.n) * tile.k * itemsize, config.accumulator_bytes
    blocks = min(config.cores, _count(groups, whole, tile))
    return [prepare(module.kernel("convolution"), blocks, threads, (*arguments, packed), *memory)]
