"""The pass over clang's assembly: order blocks and functions, and finish the kernels' entries.

Callees go below their callers, so that a warp, which runs its lowest PC, finishes a call before it
goes on with threads that skipped it.
"""

import re
from dataclasses import dataclass, field

from warploom.arch.address_map import STACK_TOP
from warploom.arch.isa import Csr
from warploom.compiler.block_order import OPPOSITE, Block, lay_out
from warploom.compiler.entries import ENTRY_SUFFIX
from warploom.compiler.intrinsics import template

_FUNCTION = re.compile(
    r"^\t\.type\t(\S+),@function\n\1:\n(.*?)^(\.Lfunc_end\d+:\n\t\.size\t.*?\n)", re.M | re.S
)
_SAVE = re.compile(r"\tf?sw\t(ra|f?s\d+), -?\d+\(sp\)")

# The line table is the assembler's work. Tools find it through a compilation unit, which is all
# that is kept of the debug information: the rest describes blocks where they no longer are.
_COMPILATION_UNIT = """
    .section .debug_abbrev,"",@progbits
.Labbreviations:
    .byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
    .section .debug_info,"",@progbits
    .word 12
    .half 4
    .word .Labbreviations
    .byte 4, 1
    .word .Llines
    .section .debug_line,"",@progbits
.Llines:
"""


@dataclass
class Routine:
    """A function's new text, the bytes of its stack frame, and the functions that it calls.

    ``frame`` is None if the function calls through a pointer or allocates at run time.
    """

    lines: list[str] = field(default_factory=list)
    frame: int | None = 0
    callees: list[str] = field(default_factory=list)


def rearrange(assembly: str) -> tuple[str, dict[str, Routine]]:
    """Return the new assembly, and its functions by name."""
    assembly = re.sub(
        r"^\t\.section\t\.debug_.*?(?=^\t\.section\t(?!\.debug_)|\Z)",
        "",
        assembly,
        flags=re.M | re.S,
    )
    files = re.findall(r"^\t\.file\t\d.*\n", assembly, re.M)
    assembly = re.sub(r"^\t\.(file|cfi_sections|cfi_endproc)\b.*\n", "", assembly, flags=re.M)
    routines = {}
    for name, body, end in _FUNCTION.findall(assembly):
        routines[name] = routine = _rebuild(name, body)
        section = f'\t.section\t.text.{len(routines)},"ax",@progbits'
        start = [section, "\t.p2align\t2", f"\t.type\t{name},@function", f"{name}:"]
        routine.lines = [*start, *routine.lines, end]

    order: dict[str, None] = {}
    visited = set()

    def visit(name: str) -> None:
        if name in routines and name not in visited:
            visited.add(name)
            for callee in routines[name].callees:
                visit(callee)
            order[name] = None

    for name in sorted(routines, key=lambda name: name.endswith(ENTRY_SUFFIX)):
        visit(name)
    code = "\n".join(line for name in order for line in routines[name].lines)
    return "".join(
        [*files, code, "\t.text\n", _FUNCTION.sub("", assembly), _COMPILATION_UNIT]
    ), routines


def keep_order(assembly: str) -> tuple[str, dict[str, Routine]]:
    """Like ``rearrange``, but only the entries change, so that all debug information holds."""

    def finish(function: re.Match[str]) -> str:
        name, body, end = function.groups()
        if not name.endswith(ENTRY_SUFFIX):
            return function[0]
        stub = f"\tli\tsp, {STACK_TOP:#x}\n\tcsrr\ta0, {Csr.ARGUMENTS:#x}\n"
        body = re.sub(r"^\tret$", f"\t{template('exit')}", body, flags=re.M)
        return f"\t.type\t{name},@function\n{name}:\n{stub}{body}{end}"

    return _FUNCTION.sub(finish, assembly), rearrange(assembly)[1]


def stack_bytes(name: str, routines: dict[str, Routine]) -> int | None:
    """The deepest stack below ``name``, or None if recursion or a pointer leaves that open."""
    known: dict[str, int | None] = {}

    def depth(name: str) -> int | None:
        if name not in known:
            known[name] = None  # What a recursive call finds.
            routine = routines.get(name, Routine())
            below = [depth(callee) for callee in routine.callees]
            if routine.frame is not None and None not in below:
                known[name] = routine.frame + max(filter(None, below), default=0)
        return known[name]

    return depth(name)


def _rebuild(name: str, body: str) -> Routine:
    offsets = re.findall(r"\.cfi_def_cfa_offset (\d+)", body)
    routine = Routine(frame=max(map(int, offsets), default=0))
    lines = [line for line in body.split("\n") if not re.match(r"\s*(#|\.cfi_|$)", line)]
    if name.endswith(ENTRY_SUFFIX):
        lines = _finish_entry(lines, routine)
    if re.search(r"^\t(jalr|jr)\t|^\tmv\tsp,", body, re.M):
        routine.frame = None
    routine.lines = lay_out(_basic_blocks(name, lines, routine))
    return routine


def _finish_entry(lines: list[str], routine: Routine) -> list[str]:
    """Set the stack and argument pointers, and save no registers: an entry never returns."""
    code = [n for n, line in enumerate(lines) if re.match(r"\t[a-z]|\t\.insn", line)]
    saves = set()
    if lines[code[0]].startswith("\taddi\tsp, sp, -"):
        for n in code[1:]:
            if not _SAVE.fullmatch(lines[n]):
                break
            saves.add(n)
    needs_stack = any(
        re.search(r"\bsp\b|\t(call|jalr)\t", lines[n]) for n in code[1:] if n not in saves
    )
    if saves and not needs_stack:
        saves.add(code[0])
        routine.frame = 0
    stub = [f"\tli\tsp, {STACK_TOP:#x}"] * needs_stack + [f"\tcsrr\ta0, {Csr.ARGUMENTS:#x}"]
    kept = [line for n, line in enumerate(lines) if n not in saves]
    first_place = next((n + 1 for n, line in enumerate(kept) if line.startswith("\t.loc")), 0)
    start = min(first_place, code[0])
    return kept[:start] + stub + kept[start:]


def _basic_blocks(name: str, lines: list[str], routine: Routine) -> list[Block]:
    blocks: list[Block] = []
    named: dict[str, Block] = {}
    place = ""

    def block_named(label: str) -> Block:
        return named.setdefault(label, Block(label))

    def begin(label: str | None, *, falls_in: bool) -> Block:
        block = block_named(label or f".L{len(blocks)}.{name.strip(chr(34))}")
        if falls_in:
            blocks[-1].next = block
        block.lines += [place] if place else []  # Its neighbour will not be the same.
        blocks.append(block)
        return block

    block, open_ended = begin(None, falls_in=False), True
    for line in lines:
        mnemonic, _, operands = line.strip().partition("\t")
        if line.startswith(".LBB"):
            block, open_ended = begin(line.removesuffix(":"), falls_in=open_ended), True
        elif mnemonic == ".loc":
            fields = operands.split()
            if fields[1] != "0":  # Code of no single line counts as the line before it.
                place = f"\t.loc\t{' '.join(fields[:3])}"
                block.lines.append(place)
        elif not open_ended:  # Code after a jump that no label leads to.
            continue
        elif mnemonic in OPPOSITE:
            registers, _, target = operands.rpartition(", ")
            block.branch, block.taken = (mnemonic, registers), block_named(target)
            block = begin(None, falls_in=True)
        elif mnemonic == "j":
            block.next, open_ended = block_named(operands), False
        elif mnemonic in ("call", "tail"):
            routine.callees.append(operands)
            block.lines.append(f"\t{'jal' if mnemonic == 'call' else 'j'}\t{operands}")
            open_ended = mnemonic == "call"
        elif mnemonic == "unimp":
            block.lines += ["\tebreak"]
            open_ended = False
        elif not line.startswith((".Ltmp", ".Lfunc_begin")):
            block.lines.append(line)
            open_ended = mnemonic not in ("ret", "jr") and not _is_exit(line)
    for block in blocks:
        block.taken, block.next = _skip_empty(block.taken), _skip_empty(block.next)
    return blocks


def _is_exit(line: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number, 0) for number in re.findall(r"\b(?:0x\w+|\d+)\b", text)]

    return line.startswith("\t.insn r ") and numbers(line)[:3] == numbers(template("exit"))


def _skip_empty(block: Block | None) -> Block | None:
    passed = set()
    while block and block.next and not block.branch and block not in passed:
        if any(not line.startswith("\t.loc") for line in block.lines):
            break
        passed.add(block)
        block = block.next
    return block
