"""The launches behind cuBLAS, on memory that the caller has checked. Matrices go by rows here.

Products of 16-bit floats, of bytes and of rounded FP32 use the tensor core, as ``matmul`` does. The
rest runs on the lanes.
"""

import math
import struct
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from warploom.ops import layers
from warploom.ops.gemm.launch import gemm as tensor_gemm
from warploom.ops.gemm.problem import Product
from warploom.ops.layout import Layout, View, transposed
from warploom.ops.library import C_TYPES, load, prepare
from warploom.ops.textbook.launching import THREADS, sweep
from warploom.runtime import Array, Device
from warploom.runtime.launch import MAX_GRID, Launch
from warploom.runtime.module import Kernel

ON_LANES = "lanes"
"""The ``rounding`` of `gemm` that keeps every type off the tensor core."""

_TILE = 64  # As in the kernel.
_C_TYPES = C_TYPES | {np.dtype(np.float64): "double"}


class Factor(NamedTuple):
    """A scalar: ``value``, or else what the kernel finds at ``address``."""

    dtype: np.dtype
    value: float = 0
    address: int = 0

    def packed(self) -> bytes:
        """As the kernels take it."""
        return struct.pack("<Q8s", self.address, np.array(self.value, self.dtype).tobytes())


class Vector(NamedTuple):
    """``size`` elements that lie ``step`` apart, from ``address`` up or down."""

    address: int
    dtype: np.dtype
    size: int
    step: int


class Matrices(NamedTuple):
    """``shape`` and ``strides``, which count elements, go by batch, row and column."""

    address: int
    dtype: np.dtype
    shape: tuple[int, int, int]
    strides: tuple[int, int, int]

    def view(self) -> View:
        """For the tensor core's kernel."""
        return View(self.address, self.dtype, Layout(self.shape, self.strides))


def _kernel(device: Device, file: str, name: str, **dtypes: np.dtype) -> Kernel:
    defines = {macro: _C_TYPES[dtype] for macro, dtype in dtypes.items()}
    return load(device, f"blas/{file}.cu", **defines).kernel(name)


def _keeping(launches: list[Launch], *arrays: Array) -> list[Launch]:
    return [replace(launch, values=(*launch.values, *arrays)) for launch in launches]


def axpy(device: Device, alpha: Factor, x: Vector, y: Vector, adds: bool) -> list[Launch]:
    """``y = alpha * x``, plus ``y`` if it ``adds``."""
    arguments = alpha.packed(), x.address, x.step, y.address, y.step, x.size, adds
    kernel = _kernel(device, "vectors", "axpy", SCALE=x.dtype)
    grid, block = (sweep(device, x.size), THREADS) if y.step else (1, 1)
    return [prepare(kernel, grid, block, arguments)]


def dot(device: Device, x: Vector, y: Vector, result: int) -> list[Launch]:
    """Each block sums a share of the products, and then one block sums those sums."""
    kernel, blocks = _kernel(device, "vectors", "dot", SCALE=x.dtype), sweep(device, x.size)
    sums = device.empty(blocks, x.dtype)
    return [
        prepare(kernel, blocks, THREADS, (x.address, x.step, y.address, y.step, x.size, sums)),
        prepare(kernel, 1, THREADS, (sums, 1, None, 0, blocks, result)),
    ]


def gemv(
    device: Device, x: Vector, a: Matrices, y: Vector, alpha: Factor, beta: Factor
) -> list[Launch]:
    """``y = alpha * x @ a + beta * y``. A warp shares a sum if its terms are neighbours."""
    team = 32 if a.strides[1] == 1 else 1
    arguments = x.address, x.step, a.address, *a.strides[1:], y.address, y.step, x.size, y.size
    kernel = _kernel(device, "vectors", f"gemv<{team}>", SCALE=x.dtype)
    grid = sweep(device, team * y.size)
    return [prepare(kernel, grid, THREADS, (*arguments, alpha.packed(), beta.packed()))]


def gemm(
    device: Device,
    a: Matrices,
    b: Matrices,
    c: Matrices,
    alpha: Factor,
    beta: Factor,
    rounding: str | None,
) -> list[Launch]:
    """``c = alpha * a @ b + beta * c``. FP32 operands may be rounded to the format ``rounding``."""
    inputs = rounding if a.dtype == np.float32 else a.dtype.name
    formats = ["float16", *["bfloat16", "tf32"] * device.config.bf16]
    if c.dtype == np.int32 and alpha.value == 1 and beta.value in (0, 1):
        formats.append("int8")
    # The tensor core's kernel takes its factors as arguments, and always reads its operands.
    is_plain = not alpha.address and alpha.value and math.isfinite(alpha.value + beta.value)
    if rounding == ON_LANES or inputs not in formats or not (is_plain and a.shape[2]):
        return _gemm_on_lanes(device, a, b, c, alpha, beta)

    launches, operands, copies = [], [a.view(), b.view()], []
    for n, given in enumerate(operands if a.dtype == np.float32 else []):
        is_turned = given.layout.strides[-1] != 1
        stored = given._replace(layout=transposed(given.layout)) if is_turned else given
        dtype = {"tf32": np.float32, "float16": np.float16, "bfloat16": bfloat16}[str(inputs)]
        copies.append(device.empty(stored.shape, dtype))
        copy = View.of(copies[-1])
        launches += layers.elementwise(device, "tf32" if inputs == "tf32" else "copy", copy, stored)
        operands[n] = copy._replace(layout=transposed(copy.layout)) if is_turned else copy
    addend = c.view() if beta.value else None
    product = Product(
        a=operands[0], b=operands[1], c=addend, d=c.view(), alpha=alpha.value, beta=beta.value
    )
    return _keeping([*launches, *tensor_gemm(device, product)], *copies)


def _gemm_on_lanes(
    device: Device, a: Matrices, b: Matrices, c: Matrices, alpha: Factor, beta: Factor
) -> list[Launch]:
    sums = np.dtype(np.float32) if alpha.dtype == np.float16 else alpha.dtype
    kernel = _kernel(device, "gemm", "gemm", IN=a.dtype, OUT=c.dtype, SCALE=alpha.dtype, SUM=sums)
    (batch, m, n), k = c.shape, a.shape[2]
    plan = struct.pack("<13i", batch, m, n, k, *a.strides, *b.strides, *c.strides)
    grid = -(-m // _TILE) * -(-n // _TILE), min(batch, MAX_GRID[1])
    addresses = (each.address * bool(math.prod(each.shape)) for each in (a, b, c))
    return [prepare(kernel, grid, THREADS, (*addresses, plan, alpha.packed(), beta.packed()))]
