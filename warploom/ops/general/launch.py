"""How the threads of a general kernel share its work."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from warploom.arch.config import LINE_BYTES, WARP_SIZE
from warploom.arch.errors import InputError
from warploom.ops.general.source import Work
from warploom.ops.general.terms import Shape
from warploom.ops.library import KERNELS, prepare
from warploom.runtime import Device
from warploom.runtime.launch import MAX_GRID, Launch

Axis = tuple[int, Shape]

_PER_THREAD, _MOST_PER_THREAD = 4, 16  # Elements that pay for finding a row.
_MAP_THREADS, _REDUCE_THREADS = 128, 256  # In a block; the second is the kernel's MOST_THREADS.
_PATCH_WIDTH = 8  # Of the elements that a warp takes in a transpose.
_BUSY_THREADS = 2048  # With fewer results than these, several threads share each.


def launches(device: Device, work: Work, address: Callable[[Any], int]) -> list[Launch]:
    """One launch, or none if there are no results. ``address`` says where each memory lies."""
    results = _count(work.kept)
    if not results:
        return []
    if work.text not in device._library:
        device._library[work.text] = device.compile(work.text, include_dirs=[KERNELS])
    module, most = device._library[work.text], _at_most(device.config.max_block_threads)
    single: Axis = 1, (0,) * len(work.origins)
    *rows, columns = (work.kept if work.reduced is None else work.reduced) or [single]

    def axes(some: Sequence[Axis]) -> list[int]:
        padded = [*reversed(some), *[single] * (work.most_axes - len(some))]
        return [_count(some), len(some), *(n for size, steps in padded for n in (size, *steps))]

    plan = [origin + (0 if memory is None else address(memory)) for memory, origin in work.origins]
    if work.reduced is None:
        name, threads = "general_map", min(_MAP_THREADS, most)
        each = min(max(results // _BUSY_THREADS // 2, _PER_THREAD), _MOST_PER_THREAD)
        width = min(threads, _at_least(max(min(columns[0], WARP_SIZE), columns[0] // each)))
        beside = max(WARP_SIZE // _at_least(columns[0]), 1)
        if columns[0] >= _PATCH_WIDTH and _is_transpose(work, rows, columns):
            # A warp takes a patch, and so touches few lines both in reading and in writing.
            rows.sort(key=lambda axis: -_read_step(work, axis))
            width = _PATCH_WIDTH
        elif rows and min(rows[-1][0] // beside, each) >= 2 * -(-columns[0] // width):
            # Short rows: a warp still covers them whole, but its threads walk down the next axis.
            rows[-1], columns, width = columns, rows[-1], beside
        block = width, min(threads // width, _count(rows))
        chunks = min(-(-columns[0] // (width * each)), MAX_GRID[1])
        grid = -(-_count(rows) // block[1]), chunks
        plan += [*axes(rows), columns[0], *columns[1]]
    else:
        name, threads = "general_reduce", min(_REDUCE_THREADS, most)
        across = results > 1 and _scatter(work, work.kept[-1]) <= _scatter(work, columns)
        team = min(
            _at_least(max(_BUSY_THREADS // results, 1 if across else WARP_SIZE)),
            _at_least(_count(work.reduced) // (_MOST_PER_THREAD if across else _PER_THREAD)),
            threads // (min(WARP_SIZE, _at_least(results)) if across else 1),
        )
        teams, width = min(threads // team, results), min(team, _at_least(columns[0]))
        block = (teams, width, team // width) if across else (width, team // width, teams)
        grid = -(-results // teams)
        plan += [*axes(work.kept), *axes(rows), columns[0], *columns[1], across]
    packed = np.array(plan, np.int64).astype("<u4").tobytes()
    return [prepare(module.kernel(name), grid, block, (packed, work.scalars))]


def _count(axes: Sequence[Axis]) -> int:
    if (count := math.prod(size for size, _ in axes)) >= 2**31:
        raise InputError(f"a kernel counts up to 2**31 elements, and this needs {count:,}")
    return count


def _scatter(work: Work, axis: Axis) -> int:
    """The bytes that each further thread fetches, if neighbours follow each other along an axis."""
    pairs = zip(work.origins, axis[1], strict=True)
    return sum(min(abs(step), LINE_BYTES) for (memory, _), step in pairs if memory is not None)


def _read_step(work: Work, axis: Axis) -> int:
    """The longest, in bytes. The first place is the result's."""
    pairs = zip(work.origins[1:], axis[1][1:], strict=True)
    return max((abs(step) for (memory, _), step in pairs if memory is not None), default=0)


def _is_transpose(work: Work, rows: Sequence[Axis], columns: Axis) -> bool:
    """Whether each column is read from a line of its own, which the next rows share."""
    is_near = (0 < _read_step(work, axis) <= LINE_BYTES // 8 for axis in rows)
    return _read_step(work, columns) >= LINE_BYTES and any(is_near)


def _at_least(count: int) -> int:
    """The next power of two."""
    return 1 << max(count - 1, 0).bit_length()


def _at_most(count: int) -> int:
    return 1 << count.bit_length() - 1
