"""The header that offers the machine's own instructions and constants to CUDA code.

Each row of the instruction table that has a description becomes a function, which holds it as
inline assembly. Clang passes that on in the PTX, where ``selection/native.py`` finds it.
"""

from functools import cache
from pathlib import Path

from warploom.arch import address_map, commands
from warploom.arch.cache import cache_folder
from warploom.arch.hashing import digest
from warploom.arch.isa import INSTRUCTIONS, Csr, Immediate, Instruction
from warploom.arch.operations import Engine, MmaFormat, Unit
from warploom.compiler import sealed

#: Bytes that each warp of a kernel that uses WMMA gets, at the top of the block's two windows.
WMMA_SCRATCH = {"shared": 1280, "accumulator": 1024}

#: Words in the buffer of ``printf``, and the mark in the top byte of a record's first word.
OUTPUT_WORDS, OUTPUT_MARK = 1 << 18, 0xD6
#: Bytes that ``malloc`` has for a module's kernels, unless the program sets another limit.
HEAP_BYTES = 8 << 20
#: The variable of ``heap.h`` that holds all of the heap's state, and its size.
HEAP_STATE, HEAP_STATE_WORDS = "__wl_heap", 6 + 2 * 28 * 1024
#: Slots for the text of failed assertions; a line uses the one that its number leaves over.
ASSERTION_SLOTS = 64


def folder() -> Path:
    """Where clang finds ``<warploom/intrinsics.h>``."""
    text = _header().encode()
    root = cache_folder("kernels") / f"intrinsics-{digest(text)}"
    sealed.keep_header(root / "warploom" / "intrinsics.h", text)
    return root


@cache
def _header() -> str:
    lines = ["#pragma once"]
    for name in ("SHARED_BASE", "ACCUMULATOR_BASE", "STACK_BASE", "GLOBAL_BASE"):
        lines.append(f"#define __WL_{name} {getattr(address_map, name):#x}u")
    for window, size in WMMA_SCRATCH.items():
        lines.append(f"#define __WL_WMMA_{window.upper()}_BYTES {size}")
    lines += [
        f"#define __WL_OUTPUT_WORDS {OUTPUT_WORDS}",
        f"#define __WL_OUTPUT_MARK {OUTPUT_MARK:#x}u",
        f"#define __WL_HEAP_BYTES {HEAP_BYTES}",
        f"#define __WL_HEAP_STATE_WORDS {HEAP_STATE_WORDS}",
        f"#define __WL_ASSERTION_SLOTS {ASSERTION_SLOTS}",
    ]
    for prefix, members in [("ENGINE", Engine), ("FORMAT", MmaFormat)]:
        lines += [f"#define __WL_{prefix}_{member.name} {member.value}" for member in members]
    for prefix, record in [("MMA", commands.MMA), ("COPY", commands.COPY)]:
        position = 0
        for name, width in record.widths.items():
            lines.append(f"#define __WL_{prefix}_{name.upper()} {position}, {width}")
            position += width
    for csr in Csr:
        asm = "asm volatile" if csr in (Csr.CLOCK, Csr.ACTIVE_MASK) else "__WL_PURE_ASM"
        body = f'unsigned d; {asm}("csrr %0, {csr:#x};" : "=r"(d)); return d;'
        lines.append(f"__WL_DEVICE unsigned __wl_{csr.name.lower()}() {{ {body} }}")
    # Accesses to memory and warp-level products are left out: PTX has names for those.
    lines += [_wrapper(row) for row in INSTRUCTIONS if row.doc and not (row.size or row.whole_warp)]
    return "\n".join(lines) + "\n"


def _wrapper(row: Instruction) -> str:
    name = "__wl_" + row.name.replace(".", "_")
    if row.immediate is Immediate.I and not row.results:
        statement = f'asm volatile("{row.name} %0;" : : "n"(i) : "memory");'
        return f"template <int i> __WL_DEVICE void {name}() {{ {statement} }}"
    registers = [*row.results, *row.sources]
    types = ["float" if register.is_float else "unsigned" for register in registers]
    letters = ["f" if register.is_float else "r" for register in registers]
    inputs = range(len(row.results), len(registers))
    parameters = ", ".join(f"{types[n]} v{n}" for n in inputs)
    bound = ", ".join(f'"{letters[n]}"(v{n})' for n in inputs)
    text = f'"{row.name} {", ".join(f"%{n}" for n in range(len(registers)))};"'
    if not row.results:
        body = f'asm volatile({text} : : {bound} : "memory");'
        return f"__WL_DEVICE void {name}({parameters}) {{ {body} }}"
    asm = "asm volatile" if row.unit is Unit.CONTROL else "__WL_PURE_ASM"
    body = f'{types[0]} v0; {asm}({text} : "={letters[0]}"(v0) : {bound}); return v0;'
    return f"__WL_DEVICE {types[0]} {name}({parameters}) {{ {body} }}"
