"""The problems of the kernel labs: data, the launch of a given kernel, and NumPy's answer.

The array for the result is an input, filled with what no right answer holds.
"""

import numpy as np

from warploom.bench.problem import Problem, size_text
from warploom.refmodels import workloads
from warploom.runtime import Array
from warploom.runtime.module import Kernel


def _whole_numbers(limit: int, *shape: int) -> np.ndarray:
    """Small ones, so that sums of their products are exact in any order."""
    return np.random.default_rng(shape).integers(-limit, limit, shape).astype(np.float32)


def _parts(size: int, part: int) -> int:
    return -(-size // part)


def transpose(kernel: Kernel, rows: int, columns: int) -> Problem:
    """A block of 32 x 8 threads for each tile of 32 x 32."""

    def solve(matrix: Array, out: Array) -> Array:
        kernel((_parts(columns, 32), _parts(rows, 32)), (32, 8), (matrix, out, rows, columns))
        return out

    inputs = _whole_numbers(10_000, rows, columns), np.full((columns, rows), np.nan, np.float32)
    size = size_text(rows, columns)
    return Problem(name="transpose", size=size, inputs=inputs, solve=solve, model=lambda a, _: a.T)


def gemm(kernel: Kernel, m: int, n: int, k: int) -> Problem:
    """A block of 16 x 16 threads for each tile of 64 x 64."""

    def solve(a: Array, b: Array, c: Array) -> Array:
        kernel((_parts(n, 64), _parts(m, 64)), (16, 16), (a, b, c, m, n, k))
        return c

    inputs = _whole_numbers(9, m, k), _whole_numbers(8, k, n), np.full((m, n), np.nan, np.float32)
    size = size_text(m, n, k)
    return Problem(name="gemm", size=size, inputs=inputs, solve=solve, model=lambda a, b, _: a @ b)


def life(kernel: Kernel, width: int, height: int) -> Problem:
    """One generation of a board that is given with 64 cells to a word, and a thread for each."""
    board = np.random.default_rng(width).integers(0, 2, (height, width), np.uint8)

    def packed(cells: np.ndarray) -> np.ndarray:
        return np.packbits(cells, axis=1, bitorder="little").view(np.uint64)

    def solve(words: Array, out: Array) -> Array:
        kernel((_parts(words.size, 64),), (64,), (words, out, width // 64, words.size))
        return out

    return Problem(
        name="life",
        size=size_text(width, height),
        inputs=(packed(board), packed(np.ones_like(board))),
        solve=solve,
        model=lambda *_: packed(workloads.life(board, 1)),
    )
