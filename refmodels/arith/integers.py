"""The integer operations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warploom.arch.operations import DivideOp, IntOp
from warploom.refmodels.arith.floats import Words

Integers = NDArray[Any]


def _signed(a: Words) -> Integers:
    return a.view(np.int32)


def _high_product(a: Integers, b: Integers) -> Integers:
    return (a.astype(np.int64) * b) >> 32  # Wrapping past 2**63 leaves the bits right.


def _bytes(a: Words, dtype: type) -> Integers:
    return np.ascontiguousarray(a).view(dtype).reshape(*a.shape, 4)


def _dot(a: Words, b: Words, dtype: type) -> Words:
    products = (_bytes(a, dtype).astype(np.int32) * _bytes(b, dtype)).view(np.uint32)
    return products[..., 0] + products[..., 1] + products[..., 2] + products[..., 3]


def _rotate_right(a: Words, places: Words) -> Integers:
    return (a >> (places & 31)) | (a << (-places & 31))


def _permute(a: Words, b: Words, c: Words) -> Integers:
    digits = c[..., None] >> np.arange(0, 16, 4, dtype=np.uint32)
    picked = (_pair(a, b)[..., None] >> 8 * (digits & 7)).astype(np.uint8)
    signs = (picked.view(np.int8) >> 7).view(np.uint8)
    return np.where(digits & 8, signs, picked).view(np.uint32)[..., 0]


def _pair(low: Words, high: Words) -> Integers:
    return high.astype(np.uint64) << 32 | low


_OPERATIONS: dict[IntOp, Callable[[Words, Words], Integers]] = {
    IntOp.ADD: np.add,
    IntOp.SUB: np.subtract,
    IntOp.SLL: lambda a, b: a << (b & 31),
    IntOp.SRL: lambda a, b: a >> (b & 31),
    IntOp.SRA: lambda a, b: _signed(a) >> (_signed(b) & 31),
    IntOp.SLT: lambda a, b: _signed(a) < _signed(b),
    IntOp.SLTU: np.less,
    IntOp.AND: np.bitwise_and,
    IntOp.OR: np.bitwise_or,
    IntOp.XOR: np.bitwise_xor,
    IntOp.MUL: np.multiply,
    IntOp.MULH: lambda a, b: _high_product(_signed(a), _signed(b)),
    IntOp.MULHSU: lambda a, b: _high_product(_signed(a), b),
    IntOp.MULHU: _high_product,
    IntOp.SH1ADD: lambda a, b: (a << 1) + b,
    IntOp.SH2ADD: lambda a, b: (a << 2) + b,
    IntOp.SH3ADD: lambda a, b: (a << 3) + b,
    IntOp.ANDN: lambda a, b: a & ~b,
    IntOp.ORN: lambda a, b: a | ~b,
    IntOp.XNOR: lambda a, b: ~(a ^ b),
    IntOp.CLZ: lambda a, b: 32 - np.frexp(a.astype(np.float64))[1],
    IntOp.CTZ: lambda a, b: np.bitwise_count(~a & (a - 1)),
    IntOp.CPOP: lambda a, b: np.bitwise_count(a),
    IntOp.MIN: lambda a, b: np.minimum(_signed(a), _signed(b)),
    IntOp.MINU: np.minimum,
    IntOp.MAX: lambda a, b: np.maximum(_signed(a), _signed(b)),
    IntOp.MAXU: np.maximum,
    IntOp.SEXT_B: lambda a, b: a.astype(np.int8),
    IntOp.SEXT_H: lambda a, b: a.astype(np.int16),
    IntOp.ZEXT_H: lambda a, b: a & 0xFFFF,
    IntOp.ROL: lambda a, b: _rotate_right(a, -b),
    IntOp.ROR: _rotate_right,
    IntOp.ORC_B: lambda a, b: (-np.sign(_bytes(a, np.uint8))).view(np.uint32)[..., 0],
    IntOp.REV8: lambda a, b: a.byteswap(),
    IntOp.CZERO_EQZ: lambda a, b: a * (b != 0),
    IntOp.CZERO_NEZ: lambda a, b: a * (b == 0),
    IntOp.SLL_CLAMPED: lambda a, b: (a << (b & 31)) * (b < 32),
    IntOp.SRL_CLAMPED: lambda a, b: (a >> (b & 31)) * (b < 32),
    IntOp.SRA_CLAMPED: lambda a, b: _signed(a) >> _signed(np.minimum(b, 31)),
}
_WITH_THREE_SOURCES: dict[IntOp, Callable[[Words, Words, Words], Integers]] = {
    IntOp.DP4A: lambda a, b, c: c + _dot(a, b, np.int8),
    IntOp.DP4AU: lambda a, b, c: c + _dot(a, b, np.uint8),
    IntOp.MAD: lambda a, b, c: a * b + c,
    IntOp.SELECT: lambda a, b, c: np.where(c != 0, a, b),
    IntOp.PERMUTE: _permute,
    IntOp.FUNNEL: lambda a, b, c: _pair(a, b) >> (c & 31),
}


def function_of(op: IntOp) -> tuple[Callable[..., Integers], int]:
    """What computes an operation, in a dtype of its own choice, and how many operands it takes."""
    return (_WITH_THREE_SOURCES[op], 3) if op in _WITH_THREE_SOURCES else (_OPERATIONS[op], 2)


def integer(op: IntOp, a: Words, b: Words, c: Words) -> Words:
    """One operation of the integer lanes."""
    function, count = function_of(op)
    return function(*(a, b, c)[:count]).astype(np.uint32, copy=False)


def divide(op: DivideOp, a: Words, b: Words) -> Words:
    """A quotient toward zero or its remainder. Division by zero gives all ones, and leaves `a`."""
    signed = op in (DivideOp.DIV, DivideOp.REM)
    x, y = ((_signed(v) if signed else v).astype(np.int64) for v in (a, b))
    quotient = np.sign(x) * np.sign(y) * (np.abs(x) // np.maximum(np.abs(y), 1))
    if op in (DivideOp.REM, DivideOp.REMU):
        return (x - quotient * y).astype(np.uint32)
    return np.where(y == 0, -1, quotient).astype(np.uint32)
