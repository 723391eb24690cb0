"""Verilog for text: the messages of ``Print`` and ``Assert``, and the parameters of instances."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from amaranth.hdl import Const

from warploom.verilog.cells import Nets
from warploom.verilog.constants import constant

_SPECIFIER = re.compile(r"(?P<align>[<>]?)(?P<prefix>#?)(?P<width>\d*)(?P<kind>[bodxXcs]?)")


def literal(value: object) -> str:
    """A string, a number or a ``Const``."""
    if isinstance(value, str):
        plain = (32 <= byte < 127 and chr(byte) not in '"\\' for byte in value.encode())
        pairs = zip(value.encode(), plain, strict=True)
        return '"' + "".join(chr(byte) if ok else f"\\{byte:03o}" for byte, ok in pairs) + '"'
    if isinstance(value, Const):
        text = constant(value.value % (1 << len(value)), len(value))
        return text.replace("'", "'s") if value.shape().signed else text
    if isinstance(value, int):
        width = max(32, abs(value).bit_length() + 1)
        return f"{value:d}" if width == 32 else f"{'-' * (value < 0)}{width}'sd{abs(value)}"
    return repr(value)


def writes(chunks: Iterable[Any], value: Callable[[Nets], str]) -> Iterator[str]:
    """The statements that write the chunks of a ``Format``. ``value`` spells some bits."""
    for chunk in chunks:
        if isinstance(chunk, str):
            yield f"$write({literal(chunk.replace('%', '%%'))});"
        else:
            yield from _field(tuple(chunk.value), chunk.format_desc, chunk.signed, value)


def _field(nets: Nets, specifier: str, signed: bool, value: Callable[[Nets], str]) -> Iterator[str]:
    found = _SPECIFIER.fullmatch(specifier)
    align, prefix, width, kind = found.groups() if found else ("", "", "", "")
    zeros, is_decimal = width.startswith("0"), kind in ("", "d")
    plain_padding = (is_decimal and not (zeros and align)) or (zeros and not (align or signed))
    if not found or (width and not plain_padding):
        raise NotImplementedError(f"the format {{:{specifier}}} has no Verilog form here")
    if kind in ("s", "c"):  # The first character is in the lowest byte, and zeros are padding.
        for low in range(0, len(nets), 8):
            byte = value((*nets[low : low + 8], *(0,) * 8)[:8])
            yield f'if ({byte} != 0) $write("%c", {byte});'
        return
    number = value(nets)
    if is_decimal:
        number = f"$signed({number})" if signed else number
        yield f'$write("%{"-" * (align == "<")}{width or 0}d", {number});'
        return
    if signed:
        yield f'if ({value(nets[-1:])}) $write("-");'
        number = f"({value(nets[-1:])} ? -{number} : {number})"
    digits = max(int(width or 0) - 2 * len(prefix), 1)
    yield from [f'$write("0{kind}");'] * len(prefix)
    step = {"b": 1, "o": 3}.get(kind, 4)
    letter = "8'd55" if kind == "X" else "8'd87"  # Simulators differ in how they pad and spell.
    for place in reversed(range(max(-(-len(nets) // step), digits))):
        rest = f"{{{number} >> {place * step}}}"
        digit = f"({rest} & {(1 << step) - 1})"
        write = f"$write(\"%c\", 8'd255 & ({digit} + ({digit} < 10 ? 8'd48 : {letter})));"
        yield write if place < digits else f"if ({rest} != 0) {write}"
