"""Our instructions as inline assembly, and the header that offers them to CUDA code.

A stock assembler knows none of the custom mnemonics, so they are spelled with ``.insn``. All of
this comes from the instruction table.
"""

from warploom.arch import address_map, commands
from warploom.arch.isa import BY_NAME, INSTRUCTIONS, Csr, Immediate, Instruction
from warploom.arch.operations import Engine, MmaFormat, Unit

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


def template(name: str, **operands: str) -> str:
    """Assembly for ``name``, given ``d``, ``s1``, ``s2``, ``s3``, ``i`` or ``memory`` as text."""
    row = BY_NAME[name]
    head = f"{row.match & 0x7F:#x}, {row.match >> 12 & 7}"
    d, s1, s2 = (operands.get(field, "x0") for field in ("d", "s1", "s2"))
    if row.immediate is Immediate.S:
        return f".insn s {head}, {s2}, {operands['memory']}"
    if row.immediate is Immediate.I:
        return f".insn i {head}, {d}, {operands.get('memory') or s1 + ', ' + operands['i']}"
    if "s3" in operands:
        return f".insn r4 {head}, {row.match >> 25 & 3}, {d}, {s1}, {s2}, {operands['s3']}"
    return f".insn r {head}, {row.match >> 25}, {d}, {s1}, {s2}"


def is_command(row: Instruction) -> bool:
    """Whether ``row`` takes a record in consecutive registers to one of the engines."""
    return row.unit is Unit.MEMORY and row.size == 0 and bool(row.sources)


def header() -> str:
    """The text of ``<warploom/intrinsics.h>``."""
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
        volatile = " volatile" * (csr in (Csr.CLOCK, Csr.ACTIVE_MASK))
        body = f'unsigned d; asm{volatile}("csrr %0, {csr:#x}" : "=r"(d)); return d;'
        lines.append(f"__WL_DEVICE unsigned __wl_{csr.name.lower()}() {{ {body} }}")
    # Loads, stores and atomics are left out: the compiler puts those in by itself.
    lines += [_wrapper(row) for row in INSTRUCTIONS if row.doc and not row.size]
    return "\n".join(lines) + "\n"


def _wrapper(row: Instruction) -> str:
    name = "__wl_" + row.name.replace(".", "_")
    if row.immediate is Immediate.I:
        statement = f'asm volatile("{template(row.name, i="%0")}" : : "n"(i) : "memory");'
        return f"template <int i> __WL_DEVICE void {name}() {{ {statement} }}"
    registers = [*row.results, *row.sources]
    fields = {r.field: f"%{n}" for n, r in enumerate(registers) if r.offset == 0}
    types = ["float" if register.is_float else "unsigned" for register in registers]
    letters = ["f" if register.is_float else "r" for register in registers]
    inputs = range(len(row.results), len(registers))
    parameters = ", ".join(f"{types[n]} v{n}" for n in inputs)
    bound = ", ".join(f'"{letters[n]}"(v{n})' for n in inputs)
    text = f'"{template(row.name, **fields)}"'
    if not row.results:
        body = f'asm volatile({text} : : {bound} : "memory");'
        return f"__WL_DEVICE void {name}({parameters}) {{ {body} }}"
    volatile = " volatile" * (row.unit is Unit.CONTROL)
    body = f'{types[0]} v0; asm{volatile}({text} : "={letters[0]}"(v0) : {bound}); return v0;'
    return f"__WL_DEVICE {types[0]} {name}({parameters}) {{ {body} }}"
