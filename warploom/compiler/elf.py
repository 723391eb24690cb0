"""Write a program as an ELF file, with the help of clang's assembler and of lld.

The code is finished, so the assembler gets only bytes. It adds the symbols, the relocations by
which a module loads at any address, and the DWARF table of lines.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from warploom.arch import isa
from warploom.arch.address_map import STACK_BASE
from warploom.arch.encoding import encode
from warploom.arch.errors import CompileError
from warploom.compiler import toolchain
from warploom.compiler.backend.calling import RETURN_ADDRESS
from warploom.compiler.backend.ir import Symbol
from warploom.compiler.backend.passes import Routine
from warploom.compiler.binary import METADATA_SECTION
from warploom.compiler.data import Datum
from warploom.compiler.linking import Program
from warploom.compiler.ptx.syntax import Label

Sections = dict[str, list[Label | tuple[int, str]]]

_SCRIPT = Path(__file__).parent / "module.ld"
_DATA = {1: ".byte {}", 2: ".half {}", 4: ".word {}", 8: ".word {}, 0"}

# Tools find the table of lines through a compilation unit. This one comes first, and has no more.
_FIRST_UNIT = """
.section .debug_abbrev,"",@progbits
.Labbreviations: .byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
.section .debug_info,"",@progbits
.word 12
.half 4
.word .Labbreviations
.byte 4, 1
.word .Llines
.section .debug_line,"",@progbits
.Llines:
"""


def write_elf(program: Program, metadata: object, debug_sections: Sections, work: Path) -> bytes:
    """``debug_sections`` are clang's. A local variable is at STACK_BASE plus its frame offset."""
    (work / "metadata").write_text(json.dumps(metadata))
    absolute = dict(program.shared.addresses)
    if debug_sections:
        absolute |= {name: STACK_BASE + at for name, at in program.frame_offsets.items()}
    lines = [f'.set "{name}", {address:#x}' for name, address in absolute.items()]
    lines += _text(program)
    for name, datum in program.data.items():
        lines += _variable(name, datum)
    lines += [
        _FIRST_UNIT,
        f'.section {METADATA_SECTION},"",@progbits',
        f".incbin {toolchain.quoted(work / 'metadata')}",
    ]
    defined = {*absolute, *program.data, *program.routines}
    defined.update(label for each in program.routines.values() for label in each.code.labels)
    lines += _debug_information(debug_sections, defined)
    toolchain.assemble("\n".join(lines) + "\n", work / "module.o")
    return _link(work / "module.o", work / "module.elf")


def _text(program: Program) -> Iterator[str]:
    starts, end = {}, 0
    for name, routine in program.routines.items():
        starts[name] = end
        end += -(-len(routine.code.text) // 8) * 8
    places = (place for each in program.routines.values() for place in each.code.places.values())
    files = {file: n for n, file in enumerate(dict.fromkeys(file for file, _ in places), 1)}
    for file, number in files.items():
        yield f".file {number} {toolchain.quoted(file)}"
    for n, (name, routine) in enumerate(program.routines.items()):
        # In a section of its own, a routine without lines does not get its neighbour's.
        yield f'.section .text.{n},"ax",@progbits\n.p2align 3\n.type "{name}",@function\n"{name}":'
        yield from _instructions(routine, starts, files)
        yield f'.size "{name}", . - "{name}"'


def _instructions(routine: Routine, starts: dict[str, int], files: dict[str, int]) -> Iterator[str]:
    code, at, place = routine.code, 0, None
    labels: dict[int, list[str]] = {}
    for label, offset in code.labels.items():
        labels.setdefault(offset, []).append(f'"{label}":')
    while at < len(code.text):
        word, symbol = isa.word_at(code.text, at), code.addresses.get(at)
        yield from labels.pop(at, [])
        if code.places.get(at, place) != place:
            place = code.places[at]
            yield f".loc {files[place[0]]} {place[1]}"
        if (callee := code.calls.get(at)) in starts:
            distance = starts[callee] - starts[routine.name] - at
            word = encode(isa.BY_NAME["jal"], {"d": RETURN_ADDRESS}, distance, long=True)
        elif callee:
            symbol = Symbol(callee)
        if symbol:  # The long form splits a constant just as lui and addi do.
            row = isa.decode(word)
            low = "S" if row and row.immediate is isa.Immediate.S else "I"
            yield f".reloc ., R_RISCV_LO12_{low}, {_sum(symbol)}"
            yield f".reloc . + 4, R_RISCV_HI20, {_sum(symbol)}"
        yield f".quad {word}" if isa.is_long(word) else f".word {word}"
        at += isa.length(word)
    yield from (label for rest in labels.values() for label in rest)


def _variable(name: str, datum: Datum) -> Iterator[str]:
    yield ".data" if datum.initial or datum.addresses else ".bss"
    yield f'.balign {datum.alignment}\n.type "{name}",@object\n.size "{name}", {datum.size}'
    yield f'"{name}":'
    for offset, symbol in datum.addresses.items():
        yield f".reloc . + {offset}, R_RISCV_32, {_sum(symbol)}"
    if datum.initial:
        yield f".ascii {toolchain.quoted(datum.initial)}"
    yield f".zero {datum.size - len(datum.initial)}"


def _sum(symbol: Symbol) -> str:
    return f'"{symbol.name}" + {symbol.offset}'


def _debug_information(sections: Sections, defined: set[str]) -> Iterator[str]:
    """What was never generated, such as a function that no kernel calls, is at address 0."""
    labels = {each.name for content in sections.values() for each in content if type(each) is Label}
    starts = {name: f".L{name}" for name in sections} | {".debug_line": ".Llines"}
    for name, content in sections.items():
        yield f'.section {name},"",@progbits\n{starts[name]}:'
        for item in content:
            if isinstance(item, Label):
                yield f'"{item.name}":'
                continue
            size, datum = item
            if not datum.lstrip("-")[:1].isdigit():
                head, _, offset = datum.partition("+")
                known = f'"{head}"' if head in defined or head in labels else starts.get(head, "0")
                datum = f"{known} + {offset or 0}"
            yield f".quad {datum}" if size == 8 and datum.isdigit() else _DATA[size].format(datum)


class UndefinedReference(CompileError):
    """Device code uses a function or variable that is only declared."""


def _link(module: Path, output: Path) -> bytes:
    try:
        options = ["--emit-relocs", "--no-relax", "--nmagic", "--entry=0", "-T", _SCRIPT]
        toolchain.link([*options, module, "-o", output])
    except CompileError as error:
        log = "\n".join(error.__notes__)
        missing = re.search(
            r"undefined symbol: (.*)\n>>> referenced by (?:.*?:\d+ \((.*)\)|(.*))", log
        )
        if not missing:
            raise
        name, place = missing[1], (missing[2] or missing[3]).removeprefix("./")
        cause = f"undefined reference to {name} in device code"
        advice = "; if this file defines it, mark the definition __device__" * ("(" in name)
        raise UndefinedReference(f"{place}: error: {cause}{advice}") from None
    return output.read_bytes()
