"""Matrices that lie spread over the registers of warps. ``arch.fragments`` gives the layouts.

A register here has a row for each warp and a column for each thread. A matrix has a leading
dimension for the warps.
"""

from collections.abc import Sequence

import numpy as np
from ml_dtypes import bfloat16

from warploom.arch.fragments import COLUMNS, ROWS, Product
from warploom.arch.operations import MmaFormat
from warploom.refmodels.arith import mma
from warploom.refmodels.emulator.warps import Words

_FLOATS = {MmaFormat.FP16: np.float16, MmaFormat.BF16: bfloat16, MmaFormat.TF32: np.float32}
_HALF_NAN = 0x7E00


def _lines(registers: Sequence[Words], lines: int) -> Words:
    """The words of each of the rows of A, or of the columns of B."""
    # By warp, run of four words along k, line, and word of that run.
    words = np.stack(registers, axis=1).reshape(len(registers[0]), -1, lines, 4)
    return np.ascontiguousarray(words.transpose(0, 2, 1, 3)).reshape(len(words), lines, -1)


def _sums(registers: Sequence[Words], product: Product) -> np.ndarray:
    if product.half_sums:
        return np.stack(registers, axis=1).view(np.float16).reshape(-1, ROWS, COLUMNS)
    halves = [np.stack(registers[n : n + 2], axis=2) for n in (0, 2)]
    sums = np.stack(halves, axis=1).reshape(-1, ROWS, COLUMNS)
    return sums.view(np.int32 if product.format is MmaFormat.INT8 else np.float32)


def multiply(product: Product, registers: Sequence[Words], numerics: str) -> list[Words]:
    """The registers of D, from those of A, B and C."""
    of_a, of_b, _ = product.registers
    a_type = _FLOATS.get(product.format, np.uint8 if product.unsigned_a else np.int8)
    b_type = _FLOATS.get(product.format, np.uint8 if product.unsigned_b else np.int8)
    a = _lines(registers[:of_a], ROWS).view(a_type)
    b = _lines(registers[of_a : of_a + of_b], COLUMNS).view(b_type).transpose(0, 2, 1)
    d = mma(a, b, _sums(registers[of_a + of_b :], product), numerics)
    if product.half_sums:
        with np.errstate(over="ignore"):
            halves = np.where(np.isnan(d), _HALF_NAN, d.astype(np.float16).view(np.uint16))
        words = halves.astype(np.uint16).view(np.uint32).reshape(len(d), 2, -1)
        return [words[:, 0], words[:, 1]]
    words = d.view(np.uint32).reshape(len(d), 2, -1, 2)
    return [words[:, n // 2, :, n % 2] for n in range(4)]


def distribute(words: Words, count: int, transposed: bool) -> list[Words]:
    """The registers that ``ldmatrix`` writes. ``words`` has a column for each row that was read."""
    halves = np.ascontiguousarray(words.T).view(np.uint16).reshape(-1, count, 8, 8)
    matrices = np.ascontiguousarray(halves.swapaxes(2, 3)) if transposed else halves
    return list(matrices.view(np.uint32).reshape(len(halves), count, -1).swapaxes(0, 1))
