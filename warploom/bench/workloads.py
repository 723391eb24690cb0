"""GEMM, attention, Life and matrix addition as problems, on data that the caller brings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from warploom import ops
from warploom.arch.errors import InputError
from warploom.bench.problem import SAME_BITS, Check, Problem, size_text
from warploom.refmodels import workloads as answers
from warploom.runtime import Array

ATTENTION_TOLERANCE = 1e-3
MOST_FRAMES = 200


def _require_elements(**arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        if not array.size:
            raise InputError(f"{name} is empty: its shape is {array.shape}")


def gemm(a: np.ndarray, b: np.ndarray) -> Problem:
    """``a @ b`` on the tensor core. It must equal the model of the array bit for bit."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise InputError(f"gemm takes shapes (m, k) and (k, n), got {a.shape} and {b.shape}")
    if a.dtype != b.dtype:
        raise InputError(f"gemm takes two matrices of one dtype, got {a.dtype} and {b.dtype}")
    _require_elements(a=a, b=b)
    sides = a.shape[0], b.shape[1], a.shape[1]
    return Problem(
        name="gemm int8" if a.dtype == np.int8 else "gemm fp16",
        size=size_text(*sides),
        inputs=(a, b),
        solve=ops.matmul,
        model=answers.gemm,
        model_takes=("numerics",),
        check=SAME_BITS,
        peak="MACs",
        work=prod(sides),
    )


def attention_tolerance(v: np.ndarray) -> float:
    """The error allowed. It grows with ``v`` once its largest magnitude passes 4."""
    return ATTENTION_TOLERANCE * max(1, float(np.abs(v[np.isfinite(v)]).max(initial=0)) / 4)


def attention_macs(q: np.ndarray, causal: bool) -> float:
    """The useful work of both products. Masked scores are no work."""
    n = q.shape[-2]
    return 2 * q.size * ((n + 1) / 2 if causal else n)


def attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, causal: bool = False) -> Problem:
    """Fused attention."""
    if not q.shape == k.shape == v.shape or q.ndim < 2:
        got = f"{q.shape}, {k.shape}, {v.shape}"
        raise InputError(f"attention takes q, k and v of one shape (..., n, d), got {got}")
    _require_elements(q=q)
    return Problem(
        name="attention causal" if causal else "attention",
        size=size_text(*q.shape),
        inputs=(q, k, v),
        solve=partial(ops.attention, causal=causal),
        model=partial(answers.attention, causal=causal),
        check=Check(attention_tolerance(v)),
        peak="MACs",
        work=attention_macs(q, causal),
    )


def life(board: np.ndarray, generations: int) -> Problem:
    """Life on a torus."""
    if min(board.shape) < 3:
        raise InputError(f"a board is at least 3x3, got {size_text(*board.shape[::-1])}")
    return Problem(
        name="life",
        size=f"{size_text(*board.shape[::-1])}, {generations} gen",
        inputs=(board, generations),
        solve=ops.life,
        model=answers.life,
        peak="lanes",
    )


def life_frames(board: np.ndarray, generations: int) -> Problem:
    """The same, but it gives the first board and up to MOST_FRAMES evenly spaced later ones."""
    return replace(
        life(board, generations),
        name="life frames",
        solve=partial(_frames, ops.life),
        model=partial(_frames, answers.life),
    )


def _frames(advance: Callable[..., Any], board: Array | np.ndarray, generations: int) -> np.ndarray:
    stride, frames = max(1, -(-generations // MOST_FRAMES)), []
    for now, then in pairwise([0, *range(0, generations, stride), generations]):
        board = advance(board, then - now) if then > now else board
        frames.append(board.get() if isinstance(board, Array) else board)
    return np.stack(frames)


def matadd(a: np.ndarray, b: np.ndarray) -> Problem:
    """``a + b`` in FP32."""
    if a.shape != b.shape:
        raise InputError(f"matadd takes one shape twice, got {a.shape} and {b.shape}")
    _require_elements(a=a)
    return Problem(
        name="matadd",
        size=size_text(*a.shape) or "1",
        inputs=(a, b),
        solve=ops.add,
        model=answers.add,
        check=SAME_BITS,
    )
