"""Random programs of standard instructions, on the GPU and on QEMU."""

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.disassembly import REGISTER_NAMES
from warploom.arch.errors import Error
from warploom.arch.isa import FLOAT_BASE, INSTRUCTIONS
from warploom.arch.port import Port
from warploom.tb.random import qemu, threads
from warploom.tb.random.cases import Case, Layout
from warploom.tb.random.code import Block, Jump, as_bytes, assemble, constant, statement, word
from warploom.tb.random.threads import POINTER, PRIVATE, SCRATCH, STACK, TABLE, THREAD

#: RV32IMF, Zfh, Zba, Zbb and Zicond. Only the instructions that the GPU adds have a ``doc``.
ROWS = [
    row
    for row in INSTRUCTIONS
    if not (row.doc or row.atomic or row.name in ("csrr", "fence", "ebreak"))
]

_CHECKPOINTS, _STATEMENTS = 6, 25
_ROW_BYTES = 4 * WARP_SIZE
_SAVED = [*threads.DATA, *range(FLOAT_BASE, FLOAT_BASE + 32)]
_RESULT_BYTES = _CHECKPOINTS * len(_SAVED) * _ROW_BYTES
_ECALL, _WRITE, _EXIT = 0x73, 64, 93  # The instruction, and the numbers of two calls to Linux.
_A0, _A7 = 10, 17


class Disagreement(Error):
    """A register differs between the GPU and QEMU."""


def _body(seed: int) -> Block:
    """Sets the registers and the stack. Then, by turns, works and saves the registers."""
    start = [word("slli", POINTER, THREAD, i=2), word("add", PRIVATE, PRIVATE, POINTER)]
    start += [word("add", POINTER, POINTER, TABLE)]
    start += [word("flw", n, POINTER, i=60 * n) for n in range(32)]
    start += [word("lw", n, POINTER, i=52 * n) for n in range(SCRATCH, 32)]
    start += [word("fsw", 0, STACK, n, i=4 * n) for n in range(threads.STACK_BYTES // 4)]
    saving = []
    for n in _SAVED:
        saving += [word("sw" if n < FLOAT_BASE else "fsw", 0, PRIVATE, n % FLOAT_BASE)]
        saving += [word("addi", PRIVATE, PRIVATE, i=_ROW_BYTES)]
    writer, body = threads.ThreadWriter(seed, ROWS), [statement(*start)]
    for _ in range(_CHECKPOINTS):
        body += [*writer.block(2, _STATEMENTS), statement(*saving)]
    return tuple(body)


def _call(number: int, *arguments: int) -> list[int]:
    given = [each for n, value in enumerate(arguments) for each in constant(_A0 + n, value)]
    return [*given, *constant(_A7, number), _ECALL]


def _on_qemu(case: Case, layout: Layout) -> bytes:
    """What the threads save when they run one after the other, at the addresses of the GPU."""
    stack = STACK_TOP - threads.STACK_BYTES
    given = {TABLE: layout.table, PRIVATE: layout.private, threads.SHARED: SHARED_BASE}
    before = [word("addi", THREAD)]
    before += [each for pair in (given | {STACK: stack}).items() for each in constant(*pair)]
    again = [word("addi", THREAD, THREAD, i=1), word("slti", SCRATCH, THREAD, i=WARP_SIZE)]
    end = statement(*_call(_WRITE, 1, layout.private, _RESULT_BYTES), *_call(_EXIT, 0))
    whole = statement(*before, case.body, *again, Jump("beq", -1, SCRATCH), Jump("jal", 1))
    entry = layout.body - 4 * len(before)
    image = as_bytes(assemble((whole, end))).ljust(layout.table - entry, b"\0")
    image = (image + threads.operands(case.seed).tobytes()).ljust(layout.end - entry, b"\0")
    return qemu.run(entry, {entry: image, stack: bytes(threads.STACK_BYTES)})


def compare(port: Port, config: Config, seed: int) -> int:
    """Run one warp of a random program on both. Gives the number of values that agreed."""
    shapes = {"grid": (1, 1, 1), "block": (WARP_SIZE, 1, 1), "queues": (0,)}
    case = Case(seed=seed, body=_body(seed), max_cycles=10**6, more_bytes=_RESULT_BYTES, **shapes)
    layout = case.run(port, config)
    ours = port.dram[layout.private - GLOBAL_BASE :][:_RESULT_BYTES].view(np.uint32)
    theirs = np.frombuffer(_on_qemu(case, layout), np.uint32)
    for n in np.flatnonzero(ours != theirs)[:1].tolist():
        point, register, thread = np.unravel_index(n, (_CHECKPOINTS, len(_SAVED), WARP_SIZE))
        raise Disagreement(
            f"in program {seed}, thread {thread} has {ours[n]:08x} in"
            f" {REGISTER_NAMES[_SAVED[register]]} at checkpoint {point}, and QEMU"
            f" {theirs[n]:08x}"
        )
    return ours.size
