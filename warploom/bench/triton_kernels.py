"""Plain Triton kernels, to hold against ``warploom.ops``. Nothing in them is made for this GPU."""

# pyright: basic, reportArgumentType=false, reportIndexIssue=false, reportOperatorIssue=false
# ruff: noqa: ANN001, ANN202, N803

import math

import numpy as np

from warploom.runtime import Array

import warploom.triton  # noqa: F401  # isort: skip
import triton  # isort: skip
import triton.language as tl  # isort: skip


@triton.jit
def _add(a, b, c, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(c + at, tl.load(a + at, mask=inside) + tl.load(b + at, mask=inside), mask=inside)


def add(a: Array, b: Array) -> Array:
    """As ``ops.add``."""
    c = a.device.empty(a.shape, np.float32)
    _add[(triton.cdiv(a.size, 1024),)](a, b, c, a.size, BLOCK=1024)
    return c


@triton.jit
def _matmul(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


def matmul(a: Array, b: Array) -> Array:
    """As ``ops.matmul`` in FP16."""
    (m, k), n = a.shape, b.shape[1]
    c = a.device.empty((m, n), np.float32)
    _matmul[triton.cdiv(n, 64), triton.cdiv(m, 64)](a, b, c, m, n, k, 64, 64, 32)
    return c


@triton.jit
def _attention(q, k, v, out, n, d, scale, TILE: tl.constexpr, WIDTH: tl.constexpr):
    head, across = tl.program_id(1) * n * d, tl.arange(0, WIDTH)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    queries = tl.load(q + head + rows * d + across, (rows < n) & (across < d), 0.0)
    largest = tl.full((TILE,), -(2.0**127), tl.float32)  # Finite, so that it can be subtracted.
    total = tl.zeros((TILE,), tl.float32)
    sums = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, n, TILE):
        seen = start + tl.arange(0, TILE)
        at, inside = head + seen[:, None] * d + across, (seen[:, None] < n) & (across < d)
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside, 0.0))) * scale
        scores = tl.where(seen[None, :] < n, scores, float("-inf"))
        grown = tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - grown[:, None]), tl.exp2(largest - grown)
        total = total * shrink + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + at, inside, 0.0), sums * shrink[:, None])
        largest = grown
    tl.store(out + head + rows * d + across, sums / total[:, None], (rows < n) & (across < d))


def attention(q: Array, k: Array, v: Array) -> Array:
    """As ``ops.attention``."""
    (*heads, n, d), out = q.shape, q.device.empty(q.shape, np.float32)
    scale, width = math.log2(math.e) / math.sqrt(d), triton.next_power_of_2(d)
    _attention[triton.cdiv(n, 64), math.prod(heads)](q, k, v, out, n, d, scale, 64, width)
    return out
