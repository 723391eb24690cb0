"""Encode the lines of a function: choose the form of each, and work out how far each jump goes."""

from dataclasses import dataclass, field

from warploom.arch.encoding import encode, fits_short
from warploom.arch.isa import DYNAMIC_ROUNDING
from warploom.arch.operations import Rounding
from warploom.compiler.backend.ir import Block, Symbol
from warploom.compiler.backend.lowering import Line
from warploom.compiler.ptx.syntax import Place


@dataclass
class Code:
    """A function's bytes, for a place that is a multiple of 8. The rest is known by offset."""

    text: bytearray = field(default_factory=bytearray)
    places: dict[int, Place] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    calls: dict[int, str] = field(default_factory=dict)  # Long jumps that have yet to be aimed.
    addresses: dict[int, Symbol] = field(default_factory=dict)  # Long forms that lack a constant.


def assemble(lines: list[Line | Block | str]) -> Code:
    """Every line starts out short if it can. A jump that then turns out too far grows."""
    is_long = [isinstance(line, Line) and _needs_long_form(line) for line in lines]
    while True:
        offsets = _offsets(lines, is_long)
        marks = {line: at for line, at in zip(lines, offsets, strict=False) if type(line) is Block}
        grown = False
        for n, line in enumerate(lines):
            if isinstance(line, Line) and line.target:
                line.constant = marks[line.target] - offsets[n]
                if not is_long[n] and _needs_long_form(line):
                    is_long[n] = grown = True
        if not grown:
            break

    code = Code()
    for line, at, stop in zip(lines, offsets, offsets[1:], strict=False):
        if isinstance(line, str):
            code.labels[line] = at
        elif isinstance(line, Line):
            code.text += _word(line, long=stop - at == 8).to_bytes(stop - at, "little")
            if line.place:
                code.places[at] = line.place
            if line.callee:
                code.calls[at] = line.callee
            if isinstance(line.constant, Symbol):
                code.addresses[at] = line.constant
    return code


def _needs_long_form(line: Line) -> bool:
    if line.callee or isinstance(line.constant, Symbol):
        return True
    return line.row is not None and not fits_short(line.row, line.fields, line.constant)


def _offsets(lines: list[Line | Block | str], is_long: list[bool]) -> list[int]:
    """A long form must be aligned. The short one before it grows for that, and no cycle is lost."""
    sizes, total, previous = [0] * len(lines), 0, 0
    for n, line in enumerate(lines):
        if isinstance(line, Line):
            if is_long[n] and total % 8:
                sizes[previous], total = 8, total + 4
            sizes[n] = 8 if is_long[n] else 4
            previous, total = n, total + sizes[n]
    offsets = [0]
    for size in sizes:
        offsets.append(offsets[-1] + size)
    return offsets


def _word(line: Line, *, long: bool) -> int:
    constant = 0 if isinstance(line.constant, Symbol) else line.constant
    if line.row is None:
        return constant & ~1 if long else constant
    rounding = DYNAMIC_ROUNDING if line.rounding is Rounding.NEAREST_EVEN else line.rounding.value
    return encode(line.row, line.fields, constant, rounding, long=long)
