"""Counts the work in each step of ``gemm.cu``, for many tilings at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warploom.arch.config import DRAM_ROW_BYTES, LINE_BYTES, WARP_SIZE, Config, array_latency
from warploom.arch.occupancy import occupancy
from warploom.ops.gemm.problem import Problem
from warploom.ops.gemm.schedule import JOB_BYTES, Tiling, needs, parts

MOST_STEPS = 96  # Beyond these, a block is taken to go on as it began.
_FIRST_K = 32  # As in the kernel.
_RUN_BYTES = DRAM_ROW_BYTES // 2  # That lie together in a row of the DRAM.
_RUNS_APART = 4096  # The two of a row.


class Work(NamedTuple):
    """Of the first block. The last axis of each field goes over the tilings."""

    # For each step. Traffic is that of all cores.
    array: np.ndarray  # Cycles; 0 after the last step.
    lines: np.ndarray  # Of operands.
    missed: np.ndarray  # Those that come from DRAM.
    opened: np.ndarray  # Rows of the DRAM for those.
    engine: np.ndarray  # Cycles that its own load engine needs.
    stored: np.ndarray  # Lines of results and addends, if the step ends a tile.
    passes: np.ndarray  # Of the lanes over 32 results, if it does, times the beats of each.
    share: np.ndarray  # Of the epilogue of the tile before.
    # For the whole.
    total: np.ndarray  # Of `array`, over all steps.
    steps: np.ndarray
    stages: np.ndarray
    late: np.ndarray  # The kernel's `hands_over_late`.
    drain: np.ndarray  # Cycles from a command's last row until it is done.
    has_epilogue: np.ndarray
    activated: np.ndarray
    patch_rows: np.ndarray
    blocks: np.ndarray  # On the busiest core.
    resident: np.ndarray


def joined(works: Sequence[Work]) -> Work:
    """The tilings of several problems, side by side."""
    return Work(*(np.concatenate(each, axis=-1) for each in zip(*works, strict=True)))


def _traffic(
    shape: tuple[np.ndarray, np.ndarray], element: int, pitch: int, turned: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a tile: the lines that it touches, its size in lines, and the DRAM rows that it opens."""
    rows, columns = shape[::-1] if turned else shape
    width, aligned = columns * element, np.gcd(pitch, LINE_BYTES)
    lines = rows * (parts(width, aligned) * aligned + LINE_BYTES - aligned) / LINE_BYTES
    runs = 1 + (width - np.gcd(np.gcd(pitch, width), _RUN_BYTES)) / _RUN_BYTES
    both = _RUNS_APART % max(pitch, 1) == 0 or pitch < _RUN_BYTES  # Runs of a DRAM row are in it.
    opened = rows * np.minimum(pitch / _RUN_BYTES, runs) / (1 + both)
    return lines, rows * width / LINE_BYTES, opened


def count(config: Config, problem: Problem, tilings: Sequence[Tiling]) -> Work:
    """Walks through a block's share as the kernel's ``Step`` does."""
    tile_m, tile_n, tile_k, _, _, stages = np.array(tilings).T
    needed = [needs(config, problem, tiling) for tiling in tilings]
    m, n = np.array(needed).T[:2]
    k, element, depth = problem.k, problem.element, config.array_depth
    slots = parts(element, 2)  # Of the array's depth, for one element: TF32 takes two.
    down, across = parts(problem.m, m), parts(problem.n, n)
    blocks = parts(problem.batch * down * across, config.cores)
    cores = np.minimum(config.cores, problem.batch * down * across)
    latency = array_latency(depth, config.array_columns, config.numerics) + 1

    def array_cycles(rows: np.ndarray, columns: np.ndarray, length: np.ndarray | int) -> np.ndarray:
        passes = parts(columns, config.array_columns) * np.maximum(rows, depth)
        return parts(length * slots, depth) * np.maximum(passes, latency) * (rows * columns > 0)

    walk, (top, left, start) = [], np.zeros((3, len(tilings)), int)
    for _ in range(MOST_STEPS):
        most = np.where(top + left == 0, np.minimum(tile_k, np.maximum(start, _FIRST_K)), tile_k)
        size = (
            np.clip(m - top, 0, tile_m),
            np.minimum(tile_n, n - left),
            np.minimum(most, k - start),
        )
        walk.append((top, left, start, *size, ends := start + size[2] == k))
        start, left = np.where(ends, 0, start + size[2]), left + ends * tile_n
        top, left = top + (left >= n) * tile_m, np.where(left >= n, 0, left)
    top, left, start, rows, columns, length, ends = np.array(walk).swapaxes(0, 1)
    columns = columns * (rows > 0)

    a, b, d = (
        _traffic(shape, size, pitch, turned)
        for shape, size, pitch, turned in zip(
            [(rows, length), (length * (rows > 0), columns), (rows, columns)],
            [element, element, problem.result],
            problem.pitches,
            problem.turned,
            strict=True,
        )
    )
    # A line is still in the L2 if little has passed since its last use, on this core or another.
    near_a = cores * (tile_m + tile_n) * k * element < config.l2_bytes
    near_b = cores * ((tile_m + n) * k * element + tile_m * n * problem.result) < config.l2_bytes
    sharing = [np.minimum(cores, x) if config.l2_bytes else 1 for x in (across, down)]
    new_a, new_b = ((left == 0) | ~near_a) / sharing[0], ((top == 0) | ~near_b) / sharing[1]
    fits = [
        occupancy(config, x.threads, x.shared_bytes + JOB_BYTES, x.accumulator_bytes)
        for x in needed
    ]
    passes = (
        ends
        * parts(rows, problem.rows_at_once)
        * problem.rows_at_once
        * parts(columns, WARP_SIZE)
        * config.beats
        * (1 + problem.turned[2])
    )
    late = (stages > 2) & (k > tile_k)
    return Work(
        array=array_cycles(rows, columns, length),
        lines=cores * (a[0] + b[0]),
        missed=cores * (new_a * a[1] + new_b * b[1]),
        opened=cores * (new_a * a[2] + new_b * b[2]),
        engine=(a[0] + b[0]) * max(1, LINE_BYTES // (2 * config.banks)),
        stored=cores * ends * d[0] * (1 + problem.addend),
        passes=passes * problem.epilogue,
        share=np.where(late, (start > 0) / np.maximum(1, parts(k, tile_k) - 1), length / k),
        total=sum(
            high * wide * array_cycles(height, width, k)
            for height, high in [(tile_m, m // tile_m), (m % tile_m, 1)]
            for width, wide in [(tile_n, n // tile_n), (n % tile_n, 1)]
        ),  # pyright: ignore[reportArgumentType]
        steps=parts(m, tile_m) * parts(n, tile_n) * parts(k, tile_k),
        stages=stages,
        late=late,
        drain=np.full(len(tilings), latency + depth),
        has_epilogue=np.full(len(tilings), problem.epilogue),
        activated=np.full(len(tilings), problem.activation),
        patch_rows=np.full(len(tilings), problem.rows_at_once),
        blocks=blocks,
        resident=np.minimum(blocks, [room.blocks for room in fits]),
    )
