"""How a product is cut up and fed to the array, and which ways of that fit a GPU."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from warploom.arch.config import LINE_BYTES, WARP_SIZE, Config
from warploom.arch.errors import InputError
from warploom.ops.gemm.problem import Problem

JOB_BYTES = 192  # Shared memory for the kernel's own notes.
_PATCH_BYTES = 4 * WARP_SIZE * WARP_SIZE
_K_UNIT = 16  # Whole blocks of products in all numerics, so that no tiling changes a sum.

#: The least and the most of each number, what it is a multiple of, and why.
_RANGES = {
    "tile_m": (1, 1023, 1, "a tensor command has 10 bits for m"),
    "tile_n": (4, 1020, 4, "a tensor command has 10 bits for n, and rows start at whole words"),
    "tile_k": (16, 4080, _K_UNIT, "a tensor command has 12 bits for k, and sums go in blocks"),
    "blocks_m": (1, 65535, 1, "the limit of a grid"),
    "blocks_n": (1, 65535, 1, "the limit of a grid"),
    "stages": (1, 6, 1, "the load engine queues 8 commands"),
}
_CHOICES = {"swizzle": (1, 2, 4, 8, 16, 32)} | {f"cache_{x}": ("keep", "stream") for x in "abd"}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How ``matmul`` does its work. What is left out is chosen, and no choice changes a bit.

    Attributes:
        tile_m: Rows of the tile of sums that stays in the accumulators.
        tile_n: Its columns.
        tile_k: How much of k is fetched and multiplied in a step.
        blocks_m: Blocks that share the rows of each result.
        blocks_n: Blocks that share its columns.
        stages: Steps whose operands are in shared memory at once.
        swizzle: Banks over which a column is spread where a transposed result is turned.
        cache_a: ``"keep"`` the lines of ``a`` in the L2, or ``"stream"`` them past it.
        cache_b: The same for ``b``.
        cache_d: The same for the result.
    """

    tile_m: int | None = None
    tile_n: int | None = None
    tile_k: int | None = None
    blocks_m: int | None = None
    blocks_n: int | None = None
    stages: int | None = None
    swizzle: int | None = None
    cache_a: str | None = None
    cache_b: str | None = None
    cache_d: str | None = None

    def __post_init__(self) -> None:
        for name, value in given(self).items():
            if name in _CHOICES:
                if not isinstance(value, int | np.integer | str) or value not in _CHOICES[name]:
                    known = ", ".join(map(str, _CHOICES[name]))
                    raise InputError(f"schedule: {name} must be one of {known}, got {value!r}")
                continue
            least, most, unit, why = _RANGES[name]
            if not isinstance(value, int | np.integer) or value not in range(least, most + 1, unit):
                kind = f"a multiple of {unit}" if unit > 1 else "an integer"
                rule = f"{kind} from {least} to {most} ({why})"
                raise InputError(f"schedule: {name} must be {rule}, got {value!r}")

    def __repr__(self) -> str:
        return f"Schedule({', '.join(f'{name}={x!r}' for name, x in given(self).items())})"


def given(schedule: Schedule) -> dict[str, Any]:
    """The fields that are not left out."""
    values = {field.name: getattr(schedule, field.name) for field in fields(schedule)}
    return {name: value for name, value in values.items() if value is not None}


class Tiling(NamedTuple):
    """The fields of a `Schedule` that are searched."""

    tile_m: int
    tile_n: int
    tile_k: int
    blocks_m: int
    blocks_n: int
    stages: int


class Needs(NamedTuple):
    """What a block of a tiling gets: its share of the result, and of a core."""

    region_m: int
    region_n: int
    threads: int
    shared_bytes: int
    accumulator_bytes: int
    second_sums: int  # In words.


def parts(length: Any, part: Any) -> Any:  # noqa: ANN401
    """How many parts it takes, for integers or arrays of them."""
    return -(-length // part)


def _region(config: Config, problem: Problem, blocks_m: int, blocks_n: int) -> tuple[int, int]:
    columns = config.array_columns
    return parts(problem.m, blocks_m), min(
        parts(problem.n, blocks_n * columns) * columns, problem.n
    )


def needs(config: Config, problem: Problem, tiling: Tiling) -> Needs:
    """They may be more than there is: see `broken_limit`."""
    tile_m, tile_n, tile_k, blocks_m, blocks_n, stages = tiling
    region_m, region_n = _region(config, problem, blocks_m, blocks_n)
    helpers = min(8, config.warps - 2) if problem.epilogue else 0
    if problem.turned[2]:
        helpers = max(1, min(helpers, config.shared_bytes // (4 * _PATCH_BYTES)))
    room_m = parts(tile_m, 4) * 4 if problem.turned[0] else tile_m
    shared = stages * (room_m + tile_n) * tile_k * problem.element
    shared += helpers * _PATCH_BYTES * problem.turned[2]
    # The array fills one tile while the one before leaves, from other sections of the memory.
    words = tile_m * tile_n
    alone = tile_m >= region_m and tile_n >= region_n
    second = 0 if alone else max(words, config.accumulator_bytes // 8)
    threads = WARP_SIZE * (2 + max(helpers, problem.epilogue))
    return Needs(region_m, region_n, threads, shared, 4 * (second + words), second)


def broken_limit(config: Config, problem: Problem, tiling: Tiling) -> str | None:
    """Why the tiling does not fit, if it does not."""
    need, (m, n, k, _, _, stages) = needs(config, problem, tiling), tiling
    if need.accumulator_bytes > config.accumulator_bytes:
        what = f"{'two tiles' if need.second_sums else 'a tile'} of {m} x {n} sums"
        wanted, name = need.accumulator_bytes, "accumulator_bytes"
    elif need.shared_bytes + JOB_BYTES > config.shared_bytes:
        what = f"{stages} stages of {m} x {n} x {k}"
        wanted, name = need.shared_bytes + JOB_BYTES, "shared_bytes"
    elif need.threads > config.max_block_threads:
        what, wanted, name = "an epilogue", need.threads // WARP_SIZE, "warps"
    else:
        return None
    return f"{what} would take {name} = {wanted}, and the GPU has {getattr(config, name)}"


def _sides(length: int, unit: int, most: int) -> list[int]:
    """Sides that cut ``length`` evenly into a few parts or a few more, and powers of two."""
    most = max(unit, most // unit * unit)
    fewest = parts(length, most)
    even = {parts(length, count * unit) * unit for count in (fewest, fewest + 1, 2 * fewest)}
    powers = {side for side in (32, 64, 128, 256) if side < length and side <= most}
    return sorted(even | powers, reverse=True)


def _tilings(config: Config, problem: Problem, fixed: dict[str, Any]) -> Iterator[Tiling]:
    def either(name: str, usual: list[int]) -> list[int]:
        return [int(fixed[name])] if name in fixed else usual

    downs = either("blocks_m", [n for n in range(1, config.cores + 1) if n <= problem.m])
    grids = {(d, n) for d in downs for n in either("blocks_n", [max(1, config.cores // d)])}
    if problem.batch > 1:
        grids |= {(*either("blocks_m", [1]), *either("blocks_n", [1]))}
    words, whole_k = config.accumulator_bytes // 4, parts(problem.k, _K_UNIT) * _K_UNIT
    even = [192] * (problem.k % 192 == 0)  # Many networks are 384, 576 or 768 wide.
    depths = sorted({min(k, whole_k) for k in (16, 32, 64, 128, 256, 512, *even)})
    for blocks_m, blocks_n in sorted(grids):
        region_m, region_n = _region(config, problem, blocks_m, blocks_n)
        widths = _sides(region_n, config.array_columns, min(512, words // 2))
        for tile_n in either("tile_n", widths):
            alone = tile_n >= region_n and region_m * tile_n <= words
            most = min(256, region_m, region_m if alone else words // 2 // tile_n)
            heights = [side for side in _sides(region_m, 1, most) if 2 * side >= most]
            heights += [min(region_m, side) for side in (16, 4) if config.shared_bytes < 32768]
            for tile_m, tile_k, stages in itertools.product(
                either("tile_m", heights), either("tile_k", depths), either("stages", [2, 3, 4])
            ):
                yield Tiling(tile_m, tile_n, tile_k, blocks_m, blocks_n, stages)


def candidates(config: Config, problem: Problem, schedule: Schedule) -> list[Tiling]:
    """The tilings that fit and agree with ``schedule``. If none does, the error names the limit."""
    fixed = given(schedule)
    if "swizzle" in fixed and not problem.turned[2]:
        raise InputError(
            "schedule: swizzle needs a transposed result, the only tile that lanes pass through"
            " shared memory; the engines take whole rows, and meet no bank conflicts"
        )
    if schedule.cache_d == "stream" and problem.epilogue:
        raise InputError("schedule: cache_d is for the store engine, and an epilogue goes past it")
    tilings = dict.fromkeys(_tilings(config, problem, fixed))
    if fitting := [each for each in tilings if not broken_limit(config, problem, each)]:
        # Far smaller steps than fit would leave the array waiting for the threads.
        least = max(math.prod(each[:3]) for each in fitting) / 16
        return [each for each in fitting if math.prod(each[:3]) >= least]
    smallest = {"tile_m": 1, "tile_n": 4, "tile_k": _K_UNIT, "stages": 1}
    last = next(_tilings(config, problem, smallest | fixed))
    if limit := broken_limit(config, problem, last):
        raise InputError(f"matmul: {limit}")
    return [last]


def hints(config: Config, problem: Problem, tiling: Tiling) -> dict[str, Any]:
    """An operand streams if each of its lines is fetched once, and it would flood the L2."""
    m, n, k, element = problem.m, problem.n, problem.k, problem.element
    widths = [tiling.tile_m, tiling.tile_k], [tiling.tile_k, tiling.tile_n]
    once = tiling.tile_n >= n and tiling.blocks_n == 1, tiling.tile_m >= m and tiling.blocks_m == 1
    chosen = {"cache_d": "keep"}
    for x, (name, size) in enumerate([("cache_a", m * k), ("cache_b", k * n)]):
        width = widths[x][not problem.turned[x]] * element
        whole_lines = (problem.pitches[x] | width) % LINE_BYTES == 0
        floods = size * element > config.l2_bytes // 2 and problem.batch == 1
        chosen[name] = "stream" if once[x] and whole_lines and floods else "keep"
    return chosen
