"""Which bits of each value are known without running the program.

The low bits of an address say how it is aligned. The high bits of a value say whether it has been
extended already, and whether a shift by it can reach 32.
"""

from warploom.arch.isa import Csr
from warploom.compiler.backend.ir import (
    HALF_BOX,
    ONES,
    STACK,
    Function,
    Instruction,
    Operand,
    Value,
)

Bits = tuple[int, int]
"""A mask of the bits that are certainly 0, and one of those that are certainly 1."""

UNKNOWN: Bits = 0, 0
STACK_ALIGNMENT = 16


def _at_most(largest: int) -> Bits:
    return ONES & -(1 << largest.bit_length()), 0


_TRUTH_VALUES = "eq slt sltu feq.s flt.s fle.s feq.h flt.h fle.h"
_HALVES = "flh fcvt.h.s fcvt.h.w fcvt.h.wu fadd.h fsub.h fmul.h fdiv.h fmadd.h fmin.h fmax.h"
_ALWAYS = {
    **dict.fromkeys(_TRUTH_VALUES.split(), _at_most(1)),
    **dict.fromkeys(["clz", "ctz", "cpop"], _at_most(32)),
    **dict.fromkeys(["lbu", "lbu.v"], _at_most(0xFF)),
    **dict.fromkeys(["lhu", "lhu.v"], _at_most(0xFFFF)),
    **dict.fromkeys(_HALVES.split(), (0, HALF_BOX)),
}
_CSRS: dict[object, Bits] = {
    **dict.fromkeys([Csr.THREAD_X, Csr.THREAD_Y, Csr.THREAD_Z], _at_most(1023)),
    **dict.fromkeys([Csr.BLOCK_DIM_X, Csr.BLOCK_DIM_Y, Csr.BLOCK_DIM_Z], _at_most(1024)),
    **dict.fromkeys([Csr.BLOCK_Y, Csr.BLOCK_Z, Csr.GRID_DIM_Y, Csr.GRID_DIM_Z], _at_most(65535)),
    **dict.fromkeys([Csr.BLOCK_X, Csr.GRID_DIM_X], _at_most(2**31 - 1)),
    **dict.fromkeys([Csr.LANE, Csr.WARP], _at_most(31)),
    **dict.fromkeys([Csr.ARGUMENTS, Csr.SHARED_BYTES, Csr.ACCUMULATOR_BYTES], (15, 0)),
}


class KnownBits:
    """The analysis of one function. It takes in new instructions through ``note``."""

    def __init__(self, function: Function) -> None:
        self._bits: dict[Value, Bits] = {STACK: (STACK_ALIGNMENT - 1, 0)}
        # A loop is first taken to keep what holds on its entry; then the guesses are corrected.
        while self._sweep(function):
            pass

    def of(self, operand: Operand) -> Bits:
        """What is known of an operand."""
        if type(operand) is int:
            return ONES ^ operand, operand
        return self._bits.get(operand, UNKNOWN) if type(operand) is Value else UNKNOWN

    def largest(self, operand: Operand) -> int:
        """A bound on an operand, read as unsigned."""
        return ONES ^ self.of(operand)[0]

    def note(self, instruction: Instruction) -> Bits:
        """Work out and keep what is known of an instruction's one result."""
        self._bits[instruction.results[0]] = bits = self._result(instruction)
        return bits

    def _sweep(self, function: Function) -> bool:
        """Go over the function once, and return whether it has to be done again."""
        again = False
        for block in function.blocks:
            for phi in block.phis:
                seen = [o for o in phi.operands if type(o) is not Value or o in self._bits]
                zeros = ones = ONES
                for operand in seen:
                    zeros, ones = zeros & self.of(operand)[0], ones & self.of(operand)[1]
                if before := self._bits.get(phi.results[0]):
                    zeros, ones = _widened(before, (zeros & before[0], ones & before[1]))
                again |= len(seen) < len(phi.operands) or before not in (None, (zeros, ones))
                self._bits[phi.results[0]] = zeros, ones
            for instruction in block.instructions:
                if len(instruction.results) == 1:
                    self.note(instruction)
                else:
                    self._bits.update(dict.fromkeys(instruction.results, UNKNOWN))
        return again

    def _result(self, instruction: Instruction) -> Bits:
        op, operands = instruction.op, instruction.operands
        if op in _ALWAYS:
            return _ALWAYS[op]
        if op == "csrr":
            return _CSRS.get(instruction.constant, UNKNOWN)
        if op not in _FROM_TWO:
            return UNKNOWN
        return _FROM_TWO[op](self.of(operands[0]), self.of(operands[1]))


def _widened(before: Bits, after: Bits) -> Bits:
    """A counter would lose one bit in each sweep. So once a bit is lost, all above it are too."""
    lost = (before[0] | before[1]) & ~(after[0] | after[1])
    kept = (lost & -lost) - 1 & ONES
    return after[0] & kept, after[1] & kept


def _add(a: Bits, b: Bits, carry: int = 0) -> Bits:
    """The carry into a bit is known if the least and the greatest sum agree on it."""
    greatest, least = (ONES ^ a[0]) + (ONES ^ b[0]) + carry, a[1] + b[1] + carry
    carry_known = ~(greatest ^ a[0] ^ b[0]) | least ^ a[1] ^ b[1]
    known = (a[0] | a[1]) & (b[0] | b[1]) & carry_known
    return ~greatest & known, least & known


def _low_zeros(a: Bits) -> int:
    return (a[0] + 1 & ~a[0]).bit_length() - 1


def _multiply(a: Bits, b: Bits) -> Bits:
    high = _at_most((ONES ^ a[0]) * (ONES ^ b[0]))[0]
    return (high | (1 << _low_zeros(a) + _low_zeros(b)) - 1) & ONES, 0


def _shift_left(a: Bits, by: Bits) -> Bits:
    if by[0] | by[1] != ONES:
        return (1 << _low_zeros(a)) - 1, 0
    places = by[1] % 32
    return (a[0] << places | (1 << places) - 1) & ONES, a[1] << places & ONES


def _shift_right(a: Bits, by: Bits) -> Bits:
    if by[0] | by[1] != ONES:
        return _at_most(ONES ^ a[0])
    places = by[1] % 32
    return ONES ^ (ONES ^ a[0]) >> places, a[1] >> places


def _shift_signed(a: Bits, by: Bits) -> Bits:
    if by[0] | by[1] != ONES:
        return UNKNOWN
    zeros, ones = ((mask - (mask >> 31 << 32)) >> by[1] % 32 & ONES for mask in a)
    return zeros, ones


def _either(a: Bits, b: Bits) -> Bits:
    return a[0] & b[0], a[1] & b[1]


_FROM_TWO = {
    "and": lambda a, b: (a[0] | b[0], a[1] & b[1]),
    "or": lambda a, b: (a[0] & b[0], a[1] | b[1]),
    "xor": lambda a, b: (a[0] & b[0] | a[1] & b[1], a[0] & b[1] | a[1] & b[0]),
    "add": _add,
    "sub": lambda a, b: _add(a, (b[1], b[0]), 1),
    "mul": _multiply,
    "mulhu": lambda a, b: _at_most((ONES ^ a[0]) * (ONES ^ b[0]) >> 32),
    "sll": _shift_left,
    "srl": _shift_right,
    "sra": _shift_signed,
    **dict.fromkeys(["sel", "min", "max", "minu", "maxu"], _either),
}
