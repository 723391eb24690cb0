"""Outside references for the lanes: MPFR, through gmpy2, and Python's own integers.

They share no code with ``refmodels``. Each takes one case and returns the bits of its result.
"""

import math
import struct
from collections.abc import Callable
from typing import Any

import gmpy2

from warploom.arch.operations import ConvertOp, DivideOp, FmaOp, IntOp, Rounding

_gmpy2: Any = gmpy2
_MODES = {
    Rounding.NEAREST_EVEN: _gmpy2.RoundToNearest,
    Rounding.TOWARD_ZERO: _gmpy2.RoundToZero,
    Rounding.DOWN: _gmpy2.RoundDown,
    Rounding.UP: _gmpy2.RoundUp,
}
_WIDE = _gmpy2.context(precision=1000)


def _context(half: bool, mode: int) -> Any:  # noqa: ANN401
    context = _gmpy2.ieee(16 if half else 32)
    context.round = mode
    return context


_CONTEXTS = {(h, r): _context(h, mode) for h in (False, True) for r, mode in _MODES.items()}


def value(bits: int, half: bool) -> float:
    """The number in a register."""
    if half:
        return (
            struct.unpack("<e2x", bits.to_bytes(4, "little"))[0]
            if bits >> 16 == 0xFFFF
            else math.nan
        )
    return struct.unpack("<f", bits.to_bytes(4, "little"))[0]


def _bits(x: float, half: bool) -> int:
    if math.isnan(x):
        return 0xFFFF_7E00 if half else 0x7FC0_0000
    return int.from_bytes(
        struct.pack("<e", x) + b"\xff\xff" if half else struct.pack("<f", x), "little"
    )


def _rounded(function: str, operands: list[float], half: bool, rounding: Rounding) -> int:
    exact = [_gmpy2.mpfr(x) for x in operands]

    def result(mode: Rounding) -> float:
        return float(getattr(_CONTEXTS[half, mode], function)(*exact))

    if rounding is not Rounding.NEAREST_AWAY:
        return _bits(result(rounding), half)
    low, high = result(Rounding.DOWN), result(Rounding.UP)  # MPFR has no ties-away mode.
    tie = low < high and getattr(_WIDE, function)(*exact) == (low + high) / 2
    return _bits(max(low, high, key=abs) if tie else result(Rounding.NEAREST_EVEN), half)


def _signed(word: int, bits: int = 32) -> int:
    return (word + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _dot(a: int, b: int, kind: str) -> int:
    xs, ys = (struct.unpack(4 * kind, word.to_bytes(4)) for word in (a, b))
    return sum(x * y for x, y in zip(xs, ys, strict=True))


def _quotient(a: int, b: int) -> int:
    return int(_gmpy2.t_div(a, b)) if b else -1


_INTEGER: dict[IntOp | DivideOp, Callable[[int, int], int]] = {
    IntOp.ADD: lambda a, b: a + b,
    IntOp.SUB: lambda a, b: a - b,
    IntOp.SLL: lambda a, b: a << b % 32,
    IntOp.SRL: lambda a, b: a >> b % 32,
    IntOp.SRA: lambda a, b: _signed(a) >> b % 32,
    IntOp.SLT: lambda a, b: _signed(a) < _signed(b),
    IntOp.SLTU: lambda a, b: a < b,
    IntOp.AND: lambda a, b: a & b,
    IntOp.OR: lambda a, b: a | b,
    IntOp.XOR: lambda a, b: a ^ b,
    IntOp.MUL: lambda a, b: a * b,
    IntOp.MULH: lambda a, b: _signed(a) * _signed(b) >> 32,
    IntOp.MULHSU: lambda a, b: _signed(a) * b >> 32,
    IntOp.MULHU: lambda a, b: a * b >> 32,
    IntOp.SH1ADD: lambda a, b: 2 * a + b,
    IntOp.SH2ADD: lambda a, b: 4 * a + b,
    IntOp.SH3ADD: lambda a, b: 8 * a + b,
    IntOp.ANDN: lambda a, b: a & ~b,
    IntOp.ORN: lambda a, b: a | ~b,
    IntOp.XNOR: lambda a, b: ~a ^ b,
    IntOp.CLZ: lambda a, b: 32 - a.bit_length(),
    IntOp.CTZ: lambda a, b: _gmpy2.bit_scan1(a | 2**32),
    IntOp.CPOP: lambda a, b: a.bit_count(),
    IntOp.MIN: lambda a, b: min(a, b, key=_signed),
    IntOp.MINU: min,
    IntOp.MAX: lambda a, b: max(a, b, key=_signed),
    IntOp.MAXU: max,
    IntOp.SEXT_B: lambda a, b: _signed(a, 8),
    IntOp.SEXT_H: lambda a, b: _signed(a, 16),
    IntOp.ZEXT_H: lambda a, b: a % 2**16,
    IntOp.ROL: lambda a, b: a * (2**32 + 1) << b % 32 >> 32,
    IntOp.ROR: lambda a, b: a * (2**32 + 1) >> b % 32,
    IntOp.ORC_B: lambda a, b: int.from_bytes(255 if byte else 0 for byte in a.to_bytes(4)),
    IntOp.REV8: lambda a, b: int.from_bytes(a.to_bytes(4), "little"),
    IntOp.CZERO_EQZ: lambda a, b: a if b else 0,
    IntOp.CZERO_NEZ: lambda a, b: 0 if b else a,
    IntOp.SLL_CLAMPED: lambda a, b: a << min(b, 32),
    IntOp.SRL_CLAMPED: lambda a, b: a >> b,
    IntOp.SRA_CLAMPED: lambda a, b: _signed(a) >> b,
    DivideOp.DIV: lambda a, b: _quotient(_signed(a), _signed(b)),
    DivideOp.DIVU: _quotient,
    DivideOp.REM: lambda a, b: a - b * _quotient(_signed(a), _signed(b)),
    DivideOp.REMU: lambda a, b: a % b if b else a,
}


def _permuted(a: int, b: int, c: int) -> int:
    plain = (b << 32 | a).to_bytes(8, "little")
    choices = [*plain, *(255 * (byte > 127) for byte in plain)]
    return int.from_bytes(choices[int(digit, 16)] for digit in f"{c % 2**16:04x}")


_THREE_SOURCES: dict[IntOp, Callable[[int, int, int], int]] = {
    IntOp.DP4A: lambda a, b, c: c + _dot(a, b, "b"),
    IntOp.DP4AU: lambda a, b, c: c + _dot(a, b, "B"),
    IntOp.MAD: lambda a, b, c: a * b + c,
    IntOp.SELECT: lambda a, b, c: a if c else b,
    IntOp.PERMUTE: _permuted,
    IntOp.FUNNEL: lambda a, b, c: (b * 2**32 + a) // 2 ** (c % 32),
}


def _to_integer(x: float, signed: bool, rounding: Rounding) -> int:
    least, most = (-(2**31), 2**31 - 1) if signed else (0, 2**32 - 1)
    if not math.isfinite(x):
        return least if x < 0 else most
    ways = [round, math.trunc, math.floor, math.ceil, _gmpy2.round_away]
    return min(max(int(ways[rounding.value](x)), least), most)


def _classify(a: int, x: float, half: bool) -> int:
    if math.isnan(x):
        quiet = a >> 16 != 0xFFFF or a >> 9 & 1 if half else a >> 22 & 1
        return 1 << 8 + quiet
    rank = (x != 0) + (abs(x) >= 2.0 ** (-14 if half else -126)) + math.isinf(x)
    return 1 << (4 + rank if math.copysign(1, x) > 0 else 3 - rank)


def _convert(op: ConvertOp, a: int, b: int, half: bool, rounding: Rounding) -> int:
    x, y = value(a, half), value(b, half)
    match op:
        case ConvertOp.SGNJ | ConvertOp.SGNJN | ConvertOp.SGNJX:
            p, q = (0xFFFF_7E00 if half and word >> 16 != 0xFFFF else word for word in (a, b))
            sign = 2 ** (15 if half else 31)
            return p & ~sign | [q, ~q, p ^ q][op.value] & sign
        case ConvertOp.MIN | ConvertOp.MAX:
            pick = _WIDE.minnum if op is ConvertOp.MIN else _WIDE.maxnum
            return _bits(float(pick(x, y)), half)
        case ConvertOp.EQ | ConvertOp.LT | ConvertOp.LE:
            return {ConvertOp.EQ: x == y, ConvertOp.LT: x < y, ConvertOp.LE: x <= y}[op]
        case ConvertOp.CLASS:
            return _classify(a, x, half)
        case ConvertOp.MOVE_TO_INT:
            return _signed(a, 16 if half else 32)
        case ConvertOp.MOVE_FROM_INT:
            return a | 0xFFFF_0000 * half
        case ConvertOp.TO_INT | ConvertOp.TO_UINT:
            return _to_integer(x, op is ConvertOp.TO_INT, rounding)
        case ConvertOp.FROM_INT | ConvertOp.FROM_UINT:
            whole = _signed(a) if op is ConvertOp.FROM_INT else a
            return _rounded("mul", [float(whole), 1.0], half, rounding)
        case ConvertOp.RESIZE:
            return _rounded("mul", [value(a, not half), 1.0], half, rounding)
        case ConvertOp.PACK:
            low, high = (
                _convert(ConvertOp.RESIZE, w, 0, True, Rounding.NEAREST_EVEN) for w in (a, b)
            )
            return low % 2**16 | high << 16


def judge(op: object, a: int, b: int, c: int, half: bool, rounding: Rounding) -> int:
    """The result of any exact operation."""
    if isinstance(op, IntOp) and op in _THREE_SOURCES:
        return _THREE_SOURCES[op](a, b, c) % 2**32
    if isinstance(op, IntOp | DivideOp) and op in _INTEGER:
        return int(_INTEGER[op](a, b)) % 2**32
    if isinstance(op, ConvertOp):
        return _convert(op, a, b, half, rounding) % 2**32
    x, y, z = value(a, half), value(b, half), value(c, half)
    calls: dict[object, tuple[str, list[float]]] = {
        FmaOp.ADD: ("add", [x, y]),
        FmaOp.SUB: ("sub", [x, y]),
        FmaOp.MUL: ("mul", [x, y]),
        FmaOp.MADD: ("fma", [x, y, z]),
        FmaOp.MSUB: ("fma", [x, y, -z]),
        FmaOp.NMSUB: ("fma", [-x, y, z]),
        FmaOp.NMADD: ("fma", [-x, y, -z]),
        DivideOp.FDIV: ("div", [x, y]),
        DivideOp.FSQRT: ("sqrt", [x]),
    }
    return _rounded(*calls[op], half, rounding)
