"""The answer to each workload, in plain NumPy."""

import numpy as np
from numpy.typing import NDArray

from warploom.refmodels.arith import mma


def gemm(a: np.ndarray, b: np.ndarray, c: np.ndarray | None = None, *, numerics: str) -> np.ndarray:
    """``c + a @ b``: floats into FP32, bit for bit as ``numerics`` rounds, or bytes into INT32."""
    return mma(a, b, c, numerics)


def attention(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, causal: bool = False
) -> NDArray[np.float64]:
    """``softmax(q @ k.T / sqrt(d)) @ v`` in float64, for arrays of shape ``(..., n, d)``."""
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ v


def life(board: np.ndarray, generations: int) -> NDArray[np.uint8]:
    """Conway's Life on a torus. A cell that is not zero is alive."""
    alive = (board != 0).astype(np.uint8)
    for _ in range(generations):
        column = alive + np.roll(alive, 1, axis=0) + np.roll(alive, -1, axis=0)
        neighbours = column + np.roll(column, 1, axis=1) + np.roll(column, -1, axis=1) - alive
        alive = ((neighbours == 3) | ((neighbours == 2) & (alive == 1))).astype(np.uint8)
    return alive


def add(a: np.ndarray, b: np.ndarray) -> NDArray[np.float32]:
    """``a + b`` in FP32."""
    with np.errstate(all="ignore"):
        return np.add(a, b, dtype=np.float32)
