"""The fixed kernels in ordinary CUDA that figures are stated for. A clone has their files."""

import os
from pathlib import Path

import numpy as np

from warploom.arch.errors import Error, InputError
from warploom.ops.ladders.life import by_tiles
from warploom.ops.library import prepare, run
from warploom.runtime import Array, Device, Module

VARIABLE = "WARPLOOM_BASELINES"
FOLDER = Path(__file__).parents[2] / "benchmarks" / "baselines"
_TILE, _DEPTH = 128, 32


class BaselineAbsent(Error):
    """The benchmark cannot run here, and is skipped."""


def _load(device: Device, file: str) -> Module:
    path = Path(os.environ.get(VARIABLE) or FOLDER) / file
    if not path.is_file():
        raise BaselineAbsent(f"{file} is not in {path.parent}; ${VARIABLE} names another folder")
    return device.compile(path)


def attention(q: Array, k: Array, v: Array) -> Array:
    """Three passes, launched as their file says."""
    device, (n, d) = q.device, q.shape
    module = _load(device, "attention_naive.cu")
    scores, out = device.empty((n, n), np.float32), device.empty((n, d), np.float32)
    rows = -(-n // 8)
    run(
        prepare(module.kernel("scores"), (-(-n // 32), rows), (32, 8), (q, k, scores, n, d)),
        prepare(module.kernel("softmax_rows"), n, 32, (scores, n)),
        prepare(module.kernel("mix"), (-(-d // 32), rows), (32, 8), (scores, v, out, n, d)),
    )
    return out


def life(board: Array, generations: int) -> Array:
    """A launch for each generation."""
    kernel = _load(board.device, "life_naive.cu").kernel("life_naive")
    return by_tiles(kernel, board, generations, warps=8, rows=8)


def matmul(file: str, a: Array, b: Array) -> Array:
    """One of the kernels with tiles of 128 x 128, which all take the same launch."""
    (m, k), n = a.shape, b.shape[1]
    if m % _TILE or n % _TILE or k % _DEPTH:
        raise InputError(f"{file} takes m and n in multiples of {_TILE}, and k of {_DEPTH}")
    kernel = _load(a.device, file).kernel(file.partition("_")[0])
    c = a.device.empty((m, n), np.float32)
    run(prepare(kernel, (n // _TILE, m // _TILE), 256, (a, b, c, m, n, k)))
    return c
