"""A kernel's code for people to read: its IR, its PTX and its assembly."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from warploom.arch import isa
from warploom.arch.disassembly import disassemble
from warploom.compiler.binary import Binary, KernelInfo

Line = tuple[str, tuple[str, int] | None]
"""Code, and the file and line that it came from."""


def assembly_of(binary: Binary, kernel: KernelInfo) -> Iterator[Line]:
    """The instructions of the kernel, then those of the functions that it calls."""
    for name, words in _functions(binary, kernel).items():
        yield f"{name}:", None
        for offset, word in words.items():
            yield f"  {offset:#06x}  {disassemble(word, offset)}", binary.source_line(offset)


def ir_of(binary: Binary, kernel: KernelInfo) -> Iterator[Line]:
    """The optimised IR of the kernel and of the functions that it calls."""
    names, inside = {kernel.symbol, *_functions(binary, kernel)}, False
    for text, place in binary.ir:
        if defined := re.match(r'define .*?@"?([^"(]+)"?\(', text):
            inside = defined[1] in names
        if inside:
            yield text, None if defined else place


def ptx_of(binary: Binary, kernel: KernelInfo) -> Iterator[Line]:
    """The PTX of the kernel and of the functions that it calls."""
    for name in dict.fromkeys([kernel.symbol, *_functions(binary, kernel)]):
        yield from binary.ptx.get(name, [])


def beside_source(lines: Iterable[Line]) -> Iterator[str]:
    """The code, with a line of the source wherever the code turns to another."""
    shown, read = None, cache(_source_lines)
    for text, place in lines:
        if place and place != shown:
            file, number = shown = place
            source = "".join(read(file)[number - 1 : number]).strip()
            yield f"{Path(file).name}:{number}  {source}"
        yield f"      {text}"


def _source_lines(file: str) -> list[str]:
    try:
        return Path(file).read_text("utf-8-sig", "replace").split("\n")
    except OSError:
        return []


def _functions(binary: Binary, kernel: KernelInfo) -> dict[str, dict[int, int]]:
    """The words, by offset, of the kernel and of each function that it reaches by direct calls."""
    starts = [kernel.entry]
    functions: dict[str, dict[int, int]] = {}
    for start in starts:
        name = binary.function_at(start)
        if name is None or name in functions:
            continue
        functions[name] = words = {at: binary.word_at(at) for at in binary.function_offsets(name)}
        for at, word in words.items():
            if (row := isa.decode(word)) and row.name == "jal":
                target = at + isa.immediate(row.immediate, word)
                starts += [target] * (target not in words and target not in starts)
    return functions
