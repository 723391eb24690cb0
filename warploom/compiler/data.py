"""A module's variables in global memory, as the bytes that they start with."""

from collections.abc import Callable
from dataclasses import dataclass, field

from warploom.compiler.backend.ir import Symbol
from warploom.compiler.ptx.syntax import ByteOf, Name, Variable, refusal
from warploom.compiler.selection.context import literal_bits


@dataclass
class Datum:
    """``size`` bytes: ``initial``, then zeros. The loader fills in the words of ``addresses``."""

    size: int
    alignment: int
    initial: bytes = b""
    addresses: dict[int, Symbol] = field(default_factory=dict)


def datum_of(variable: Variable, symbol: Callable[[str], str]) -> Datum:
    """``symbol`` gives the linker's name for a name in the initialiser."""
    datum, initial = Datum(variable.size, variable.alignment), bytearray()
    width = variable.size // max(1, variable.count)
    for element in variable.initial:
        if isinstance(element, ByteOf):  # In a packed struct. Its first byte stands for all.
            element = element.name if element.index == 0 else 0
        elif isinstance(element, Name) and width < 4:
            raise refusal(variable.place, f"an address does not fit a .{variable.type}")
        if isinstance(element, Name):
            datum.addresses[len(initial)] = Symbol(symbol(element.text), element.offset)
            element = 0
        bits = literal_bits(element, variable.type, variable.place)
        initial += (bits % (1 << 8 * width)).to_bytes(width, "little")
    datum.initial = bytes(initial.rstrip(b"\0"))
    return datum
