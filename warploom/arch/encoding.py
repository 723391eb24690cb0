"""Instructions as words, from the instruction table: the reverse of ``isa.decode``."""

from collections.abc import Mapping

from warploom.arch import isa
from warploom.arch.isa import EXTENSION_SHIFT, FIELD_SHIFT, FLOAT_BASE, Immediate, Instruction

#: The bits of each immediate in the short form, with its sign.
_BITS = {Immediate.I: 12, Immediate.S: 12, Immediate.B: 13, Immediate.J: 21}


def fits_short(row: Instruction, fields: Mapping[str, int], constant: int = 0) -> bool:
    """Whether the short form can say it. ``fields`` holds the first register of each operand."""
    for register in row.results + row.sources:
        if not 0 <= fields[register.field] - FLOAT_BASE * register.is_float < 32 - register.offset:
            return False
    bits = _BITS.get(row.immediate)
    return bits is None or (constant + (1 << bits - 1)) % 2**32 < 1 << bits


def encode(
    row: Instruction,
    fields: Mapping[str, int],
    constant: int = 0,
    rounding: int = isa.DYNAMIC_ROUNDING,
    *,
    long: bool = False,
) -> int:
    """The word of ``row``. It has the short form unless ``long``, or unless that cannot say it."""
    if not long and fits_short(row, fields, constant):
        return encode_short(row, fields, constant, rounding)
    word = 0
    for field, number in fields.items():
        word |= number // 32 << EXTENSION_SHIFT[field]
    if row.immediate in isa.EXTENDED:
        upper = (constant + 0x800) >> 12  # The low part is signed, and may borrow from this one.
        word |= upper % 2**20 << isa.UPPER_SHIFT
        constant -= upper << 12
    return word | encode_short(row, fields, constant, rounding) & ~1


def encode_short(row: Instruction, fields: Mapping[str, int], constant: int, rounding: int) -> int:
    """The short form, with as many low bits of each register and of the constant as it holds."""
    word = row.match | (rounding << 12 if row.has_rounding else 0)
    for field, number in fields.items():
        word |= number % 32 << FIELD_SHIFT[field]
    return word | _scatter(row.immediate, constant)


def _scatter(kind: Immediate, constant: int) -> int:
    """The constant's bits, in their places in the short form."""

    def bits(low: int, high: int, to: int) -> int:
        return (constant >> low) % (1 << high - low) << to

    match kind:
        case Immediate.NONE:
            return 0
        case Immediate.I | Immediate.CSR:
            return bits(0, 12, 20)
        case Immediate.SHIFT:
            return bits(0, 5, 20)
        case Immediate.S:
            return bits(0, 5, 7) | bits(5, 12, 25)
        case Immediate.B:
            return bits(11, 12, 7) | bits(1, 5, 8) | bits(5, 11, 25) | bits(12, 13, 31)
        case Immediate.U:
            return bits(12, 32, 12)
        case Immediate.J:
            return bits(12, 20, 12) | bits(11, 12, 20) | bits(1, 11, 21) | bits(20, 21, 31)
