"""Random RV32IMF programs on the GPU and on Unicorn, which is built from QEMU."""

import re

import numpy as np
import unicorn
from unicorn import riscv_const

from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.disassembly import REGISTER_NAMES
from warploom.arch.errors import Error
from warploom.arch.isa import FLOAT_BASE, INSTRUCTIONS, decode
from warploom.arch.operations import ConvertOp
from warploom.arch.port import Port
from warploom.tb.random import threads
from warploom.tb.random.cases import Case, Layout
from warploom.tb.random.code import (
    Block,
    Statement,
    as_bytes,
    assemble,
    statement,
    word,
)
from warploom.tb.random.threads import POINTER, PRIVATE, STACK, TABLE, THREAD

#: Unicorn has none of the later extensions.
_RV32IMF = re.compile(
    r"lui|auipc|sub|(add|sll|srl|sra|xor|or|and)i?|slti?u?|mul.*|(div|rem)u?|l[bh]u?|f?[ls]w|s[bh]"
    r"|f\w+\.s|fcvt\.(wu?\.s|s\.wu?)|fmv\.(x\.w|w\.x)"
)
ROWS = [row for row in INSTRUCTIONS if _RV32IMF.fullmatch(row.name) and not row.doc]

_CHECKPOINTS, _STATEMENTS = 6, 25
_ROW_BYTES, _PAGE = 4 * WARP_SIZE, 4096
_SAVED = [*threads.DATA, *range(FLOAT_BASE, FLOAT_BASE + 32)]
_RESULT_BYTES = _CHECKPOINTS * len(_SAVED) * _ROW_BYTES
_FLOAT_UNIT_ON = 0x6000


class Disagreement(Error):
    """A register differs between the GPU and Unicorn."""


class _Writer(threads.ThreadWriter):
    def compute(self) -> Statement:
        """Unicorn's ``fmin`` and ``fmax`` give NaN for a signalling NaN, so they get quiet ones."""
        (bits,) = super().compute().parts
        assert isinstance(bits, int)
        row, quieting = decode(bits), []
        if row and row.op in (ConvertOp.MIN, ConvertOp.MAX):
            numbers = [source.number(bits) - FLOAT_BASE for source in row.sources]
            quieting = [word("fmin.s", n, n, n) for n in numbers]
        return statement(*quieting, bits)


def _body(seed: int) -> Block:
    """Sets the registers and the stack. Then, by turns, works and saves the registers."""
    start = [word("slli", POINTER, THREAD, i=2), word("add", PRIVATE, PRIVATE, POINTER)]
    start += [word("add", POINTER, POINTER, TABLE)]
    start += [word("flw", n, POINTER, i=60 * n) for n in range(32)]
    start += [word("lw", n, POINTER, i=52 * n) for n in range(threads.SCRATCH, 32)]
    start += [word("fsw", 0, STACK, n, i=4 * n) for n in range(threads.STACK_BYTES // 4)]
    saving = []
    for n in _SAVED:
        saving += [word("sw" if n < FLOAT_BASE else "fsw", 0, PRIVATE, n % FLOAT_BASE)]
        saving += [word("addi", PRIVATE, PRIVATE, i=_ROW_BYTES)]
    writer, body = _Writer(seed, ROWS), [statement(*start)]
    for _ in range(_CHECKPOINTS):
        body += [*writer.block(2, _STATEMENTS), statement(*saving)]
    return tuple(body)


def _on_unicorn(case: Case, layout: Layout) -> bytes:
    """What the threads save when they run one after the other."""
    cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)  # pyright: ignore
    first = layout.body & -_PAGE
    cpu.mem_map(first, -(first - layout.end) // _PAGE * _PAGE + _PAGE)
    cpu.mem_map(STACK_TOP - _PAGE, _PAGE)
    code = as_bytes(assemble(case.body))
    cpu.mem_write(layout.body, code)
    cpu.mem_write(layout.table, threads.operands(case.seed).tobytes())
    cpu.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, _FLOAT_UNIT_ON)
    given = {TABLE: layout.table, PRIVATE: layout.private, threads.SHARED: SHARED_BASE}
    given[STACK] = STACK_TOP - threads.STACK_BYTES
    for thread in range(WARP_SIZE):
        for number, value in (given | {THREAD: thread}).items():
            cpu.reg_write(riscv_const.UC_RISCV_REG_X0 + number, value)
        cpu.emu_start(layout.body, layout.body + len(code))
    return bytes(cpu.mem_read(layout.private, _RESULT_BYTES))


def compare(port: Port, config: Config, seed: int) -> int:
    """Run one warp of a random program on both. Gives the number of values that agreed."""
    shapes = {"grid": (1, 1, 1), "block": (WARP_SIZE, 1, 1), "queues": (0,)}
    case = Case(seed=seed, body=_body(seed), max_cycles=10**6, more_bytes=_RESULT_BYTES, **shapes)
    layout = case.run(port, config)
    ours = port.dram[layout.private - GLOBAL_BASE :][:_RESULT_BYTES].view(np.uint32)
    theirs = np.frombuffer(_on_unicorn(case, layout), np.uint32)
    for n in np.flatnonzero(ours != theirs)[:1].tolist():
        point, register, thread = np.unravel_index(n, (_CHECKPOINTS, len(_SAVED), WARP_SIZE))
        raise Disagreement(
            f"in program {seed}, thread {thread} has {ours[n]:08x} in"
            f" {REGISTER_NAMES[_SAVED[register]]} at checkpoint {point}, and Unicorn"
            f" {theirs[n]:08x}"
        )
    return ours.size
