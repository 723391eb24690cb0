"""What the benchmarks ask for: seeded inputs, the right answer, and the work that counts."""

from dataclasses import dataclass

import numpy as np

from warploom.refmodels import workloads as answers
from warploom.runtime import Device

_FP32_ROUNDING = 2.0**-24


@dataclass(frozen=True)
class Problem:
    """``work`` counts ``unit``s of the problem as stated; ``peak`` is the most in one cycle."""

    arguments: tuple[object, ...]
    answer: np.ndarray
    tolerance: np.ndarray | float
    work: float
    unit: str
    peak: int | None

    def is_solved_by(self, result: np.ndarray) -> bool:
        """Whether ``result`` is the answer."""
        if result.shape != self.answer.shape:
            return False
        return bool((np.abs(result.astype(np.float64) - self.answer) <= self.tolerance).all())


def _normal(dtype: type[np.generic], *shape: int) -> np.ndarray:
    random = np.random.default_rng(shape)
    if dtype is np.int8:
        return random.integers(-128, 128, shape, np.int8)
    return random.standard_normal(shape, np.float32).astype(dtype)


def _peak_macs(gpu: Device, dtype: type[np.generic]) -> int:
    return gpu.info.fp32_fmas_per_cycle if dtype is np.float32 else gpu.info.fp16_macs_per_cycle


def gemm(dtype: type[np.generic], gpu: Device, m: int, n: int, k: int) -> Problem:
    """The tensor core must be exact. FP32 may be off by what k roundings allow."""
    a, b = np.split(_normal(dtype, (m + n) * k), [m * k])
    a, b = a.reshape(m, k), b.reshape(k, n)
    if dtype is np.float32:
        answer, tolerance = a.astype(np.float64) @ b, k * _FP32_ROUNDING * (abs(a) @ abs(b))
    else:
        answer, tolerance = answers.gemm(a, b, numerics=gpu.config.numerics), 0
    return Problem((a, b), answer, tolerance, m * n * k, "MACs", _peak_macs(gpu, dtype))


def attention(dtype: type[np.generic], gpu: Device, *shape: int, causal: bool = False) -> Problem:
    """Of ``(..., n, d)``. Masked scores are no work."""
    (q, k, v), n = _normal(dtype, 3, *shape), shape[-2]
    macs, answer = 2 * q.size * ((n + 1) / 2 if causal else n), answers.attention(q, k, v, causal)
    return Problem((q, k, v), answer, 1e-3, macs, "MACs", _peak_macs(gpu, dtype))


def life(_gpu: Device, width: int, height: int, generations: int) -> Problem:
    """A random board."""
    board = (_normal(np.int8, height, width) > 0).astype(np.uint8)
    answer = answers.life(board, generations)
    return Problem((board, generations), answer, 0, board.size * generations, "cells", None)


def _streaming(
    gpu: Device, inputs: tuple[np.ndarray, ...], answer: np.ndarray, floats: int
) -> Problem:
    return Problem(inputs, answer, 0, 4 * floats, "bytes", gpu.info.dram_bytes_per_cycle)


def add(gpu: Device, n: int) -> Problem:
    """Two reads and a write."""
    a, b = _normal(np.float32, 2, n)
    return _streaming(gpu, (a, b), a + b, 3 * n)


def total(gpu: Device, n: int) -> Problem:
    """Of small whole numbers, so that the sum is exact in any order."""
    a = np.round(4 * _normal(np.float32, n))
    return _streaming(gpu, (a,), np.asarray(a.sum(dtype=np.float64)), n)


def particles(gpu: Device, n: int, *, by_field: bool) -> Problem:
    """Two of eight fields are read, and their sum is written."""
    data = _normal(np.float32, n, 8)
    return _streaming(gpu, (data.T if by_field else data,), data[:, 0] + data[:, 4], 3 * n)


def transpose(gpu: Device, rows: int, columns: int) -> Problem:
    """A read and a write."""
    matrix = _normal(np.float32, rows, columns)
    return _streaming(gpu, (matrix,), matrix.T, 2 * matrix.size)
