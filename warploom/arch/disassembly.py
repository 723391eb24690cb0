"""Instruction words as text, from the instruction table."""

import re

from warploom.arch import isa
from warploom.arch.isa import Csr, Immediate, Register
from warploom.arch.operations import Rounding


def _series(prefix: str, first: int, stop: int) -> list[str]:
    return [f"{prefix}{n}" for n in range(first, stop)]


#: The names of the registers: RISC-V's for those that the short form reaches.
REGISTER_NAMES = [
    *["zero", "ra", "sp", "gp", "tp", *_series("t", 0, 3), "s0", "s1"],
    *[*_series("a", 0, 8), *_series("s", 2, 12), *_series("t", 3, 7)],
    *[*_series("ft", 0, 8), "fs0", "fs1"],
    *[*_series("fa", 0, 8), *_series("fs", 2, 12), *_series("ft", 8, 12)],
    *_series("r", isa.SHORT_REGISTERS, isa.REGISTERS),
]
_ROUNDING_NAMES = dict(zip(Rounding, ["", "rtz", "rdn", "rup", "rmm"], strict=True))


def _number(value: int) -> str:
    """Large constants are addresses, masks or floats, which read better in hexadecimal."""
    return str(value) if abs(value) < 1 << 16 else f"{value % 2**32:#x}"


def disassemble(word: int, pc: int | None = None) -> str:
    """One instruction as assembly. Branch targets are absolute if ``pc`` is given."""
    instruction = isa.decode(word)
    if instruction is None:
        return f".word {word:#010x}"
    kind = instruction.immediate
    value = isa.immediate(kind, word)

    def operand(token: re.Match[str]) -> str:
        if register := isa.OPERAND.fullmatch(token[0]):
            file, field, count = register.groups()
            offsets = [0, int(count) - 1] if count else [0]
            numbers = [Register(field, file == "f", n).number(word) for n in offsets]
            return "..".join(REGISTER_NAMES[number] for number in numbers)
        if token[0] == "rm":
            return _ROUNDING_NAMES[isa.rounding(instruction, word)]
        if kind in (Immediate.B, Immediate.J):
            return f"pc{value:+}" if pc is None else f"{(pc + value) % 2**32:#x}"
        if kind is Immediate.CSR:
            return Csr(value).name.lower()
        return f"{value % 2**32 >> 12:#x}" if kind is Immediate.U else _number(value)

    operands = re.sub(r"[\w*]+", operand, instruction.operands)
    return f"{instruction.name} {operands}".rstrip(", ")
