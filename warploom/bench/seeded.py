"""The problems of the benchmarks. Their data depends on the size alone, so that records compare."""

from dataclasses import replace
from functools import partial

import numpy as np

from warploom import ops
from warploom.bench import workloads
from warploom.bench.problem import Check, Problem, size_text
from warploom.ops.ladders import bandwidth
from warploom.refmodels import textbook
from warploom.runtime import Device

_FP32_ROUNDING = 2.0**-24


def _normal(dtype: type[np.generic], *shape: int) -> np.ndarray:
    random = np.random.default_rng(shape)
    if dtype is np.int8:
        return random.integers(-128, 128, shape, np.int8)
    return random.standard_normal(shape, np.float32).astype(dtype)


def gemm(dtype: type[np.generic], _gpu: Device, m: int, n: int, k: int) -> Problem:
    """The tensor core must be exact. FP32 may be off by what k roundings allow."""
    a, b = np.split(_normal(dtype, (m + n) * k), [m * k])
    a, b = a.reshape(m, k), b.reshape(k, n)
    problem = workloads.gemm(a, b)
    if dtype is not np.float32:
        return problem
    check = Check(k * _FP32_ROUNDING * (abs(a) @ abs(b)))
    return replace(problem, model=textbook.matmul, model_takes=(), check=check, peak="FMAs")


def attention(dtype: type[np.generic], _gpu: Device, *shape: int, causal: bool = False) -> Problem:
    """Of ``(..., n, d)``."""
    q, k, v = _normal(dtype, 3, *shape)
    return replace(
        workloads.attention(q, k, v, causal),
        check=Check(workloads.ATTENTION_TOLERANCE),
        peak="FMAs" if dtype is np.float32 else "MACs",
    )


def life(_gpu: Device, width: int, height: int, generations: int) -> Problem:
    """A random board."""
    board = (_normal(np.int8, height, width) > 0).astype(np.uint8)
    return replace(workloads.life(board, generations), peak="cells", work=board.size * generations)


def add(_gpu: Device, n: int) -> Problem:
    """Two reads and a write."""
    return workloads.matadd(*_normal(np.float32, 2, n))


def total(_gpu: Device, n: int) -> Problem:
    """Of small whole numbers, so that the sum is exact in any order."""
    a = np.round(4 * _normal(np.float32, n))
    return Problem(
        name="sum", size=str(n), inputs=(a,), solve=ops.sum, model=textbook.total, work=a.nbytes
    )


def particles(_gpu: Device, n: int, *, by_field: bool) -> Problem:
    """Two of eight fields are read, and their sum is written."""
    data = _normal(np.float32, n, 8)
    return Problem(
        name="particles",
        size=str(n),
        inputs=(data.T if by_field else data,),
        solve=bandwidth.arrays if by_field else bandwidth.structs,
        model=lambda _: data[:, 0] + data[:, 4],
        work=3 * n * data.itemsize,
    )


def transpose(_gpu: Device, rows: int, columns: int) -> Problem:
    """A read and a write."""
    return Problem(
        name="transpose",
        size=size_text(rows, columns),
        inputs=(_normal(np.float32, rows, columns),),
        solve=partial(bandwidth.transpose, "naive"),
        model=np.transpose,
    )
