"""Random statements that one thread can run by itself: arithmetic, own memory, control flow."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from warploom.arch.isa import BY_NAME, DYNAMIC_ROUNDING, INSTRUCTIONS, Immediate, Instruction
from warploom.arch.operations import MemoryOp, Rounding, Unit
from warploom.tb.random.code import Block, Jump, Statement, statement, word

#: These registers hold addresses and counts. All others are the program's to play with.
TABLE, STACK, SHARED, PRIVATE, THREAD, POINTER, SCRATCH = range(1, 8)
COUNTS = (8, 9, 10)  # Of the loops, the outermost first.
DATA = range(11, 32)

#: TABLE points at read-only operands, and STACK at a thread's own memory.
TABLE_BYTES, STACK_BYTES = 4096, 64

_COMPUTING = (Unit.INT, Unit.FMA, Unit.CONVERT, Unit.SPECIAL, Unit.DIVIDE)
_BRANCHES = [row.name for row in INSTRUCTIONS if row.immediate is Immediate.B]
_EDGES = [0, 1, 31, 2**31 - 1, 2**31, 2**32 - 1, 0x007F_FFFF, 0x3F80_0000, 0x4F00_0000]
_EDGES += [0x7F7F_FFFF, 0x7F80_0000, 0xFF80_0000, 0x7FC0_0000, 0xFFFF_7C00, 0xFFFF_8000]

Choice = tuple[float, Callable[[], Statement]]
"""A kind of statement, and how often it is chosen."""


def operands(seed: int) -> NDArray[np.uint32]:
    """For TABLE: random bits, edge cases, and floats of both widths that can be added."""
    rng, size = np.random.default_rng(seed), TABLE_BYTES // 4
    bits, modest = rng.integers(0, 2**32, size, np.uint32), rng.standard_normal(size) * 30
    halves = modest.astype(np.float16).view(np.uint16) | np.uint32(0xFFFF_0000)
    kinds = [bits, bits | 0xFFFF_0000, rng.choice(np.array(_EDGES, np.uint32), size), halves]
    kinds.append(modest.astype(np.float32).view(np.uint32))
    return np.choose(rng.integers(0, len(kinds), size), kinds)


class ThreadWriter:
    """Writes statements from the instructions of ``rows``, and from those of RV32I."""

    def __init__(self, seed: int, rows: Sequence[Instruction] = INSTRUCTIONS) -> None:
        self.random = random.Random(seed)
        # Dividers are slow, and would otherwise take most of the cycles.
        self._computing = [r for r in rows if r.unit in _COMPUTING]
        self._odds = [0.3 if r.unit is Unit.DIVIDE else 1 for r in self._computing]
        accesses = [
            r for r in rows if r.size and not r.whole_warp and r.op is not MemoryOp.COPY_ASYNC
        ]
        self.atomics = [row for row in accesses if row.atomic]
        self.stores = [row for row in accesses if row.op is MemoryOp.STORE]
        self.loads = [row for row in accesses if row not in self.atomics + self.stores]
        self._recent = [self.random.choice(DATA) for _ in range(4)]
        # Each program has much of some kinds and little of others, so that queues fill up.
        self._taste = defaultdict(lambda: self.random.choice([0.1, 0.3, 1, 1, 3]))

    def source(self) -> int:
        """A register number for either file: often one just written, so that hazards are common."""
        if self.random.random() < 0.4:
            return self.random.choice(self._recent)
        return self.random.choice([0, *DATA])

    def result(self, row: Instruction = BY_NAME["add"]) -> int:
        """The first of the registers that an instruction may overwrite."""
        if not row.results:
            return 0
        free = range(32) if row.results[0].is_float else DATA[: len(DATA) + 1 - len(row.results)]
        number = (
            0 if len(row.results) == 1 and self.random.random() < 0.02 else self.random.choice(free)
        )
        self._recent = [*self._recent[1:], number] if number in DATA else self._recent
        return number

    def instruction(self, row: Instruction, i: int = 0, s1: int | None = None) -> int:
        """The instruction, on random registers."""
        a, b, c = (
            self.random.randrange(32) if self.random.random() < 0.2 else self.source()
            for _ in "abc"
        )
        rounding = self.random.choice([*(mode.value for mode in Rounding), DYNAMIC_ROUNDING])
        return word(row.name, self.result(row), a if s1 is None else s1, b, c, i=i, rm=rounding)

    def compute(self) -> Statement:
        """One instruction of the lanes."""
        (row,) = self.random.choices(self._computing, self._odds)
        return statement(self.instruction(row, self.random.getrandbits(32)))

    def offset(self, register: int, size: int, span: int) -> list[int]:
        """A multiple of ``size`` below ``span``: scattered, strided or the same in all lanes."""
        mask = (span - 1) & -size
        if self.random.random() < 0.4:
            return [word("andi", register, self.source(), i=mask)]
        shift = self.random.choice([size.bit_length() - 1] * 3 + [*range(8), 16])
        return [word("slli", register, THREAD, i=shift), word("andi", register, register, i=mask)]

    def flat_access(self, row: Instruction, base: int, span: int, start: int = 0) -> list[int]:
        """An access to the ``span`` bytes that lie ``start`` above a base register."""
        address = [*self.offset(POINTER, row.size, span), word("add", POINTER, POINTER, base)]
        if row.immediate is Immediate.NONE:
            address.append(word("addi", POINTER, POINTER, i=start))
        return [*address, self.instruction(row, start, POINTER)]

    def access(self, row: Instruction, base: int, span: int, start: int = 0) -> Statement:
        """The same as a statement."""
        return statement(*self.flat_access(row, base, span, start))

    def fresh_operands(self) -> Statement:
        """Results drift towards 0 and NaN, unless new values are stirred in."""
        row = self.random.choice(self.loads + [row for row in self.loads if row.size >= 4] * 3)
        return self.access(row, TABLE, 2048, 16 * self.random.randrange(128))

    def use_stack(self) -> Statement:
        """A load or store of the thread's own."""
        return self.access(self.random.choice(self.loads + self.stores * 2), STACK, STACK_BYTES)

    def computed_jump(self) -> Statement:
        """Each thread jumps over none to three of the instructions that follow."""
        target = [word("andi", SCRATCH, self.source(), i=12), word("auipc", POINTER)]
        target += [word("add", POINTER, POINTER, SCRATCH)]
        jump = word("jalr", self.result(), POINTER, i=12 + self.random.randrange(2))
        return statement(*target, jump, *(self.compute().parts[0] for _ in range(3)))

    def branch(self, first: Block, second: Block, ending: Sequence[int] = ()) -> Statement:
        """If and else. Both arms close with ``ending``."""
        mask = self.random.choice([1, 3, 8, 24, 31, 32])
        test = word("andi", SCRATCH, self.random.choice([THREAD, self.source()]), i=mask)
        compared = self.random.choice([(SCRATCH, 0), (self.source(), self.source())])
        other = Jump(self.random.choice(_BRANCHES), 4 + len(ending), *compared)
        return statement(test, other, first, *ending, Jump("jal", -1), second, *ending)

    def loop(self, count: int, start: int, body: Block) -> Statement:
        """Runs the body once, and as often again as the instruction ``start`` puts in ``count``."""
        again = [word("addi", count, count, i=-1), Jump("blt", -1, count), Jump("jal", 1)]
        return statement(start, body, *again)

    def leaves(self) -> list[Choice]:
        """The statements that hold no others."""
        return [
            (60, self.compute),
            (5, self.fresh_operands),
            (1, self.use_stack),
            (0.5, self.computed_jump),
        ]

    def choose(self, choices: list[Choice]) -> Statement:
        """A statement of one of these kinds."""
        weights = [weight * self._taste[kind.__code__] for weight, kind in choices]
        return self.random.choices(choices, weights)[0][1]()

    def block(self, depth: int, size: int = 0) -> Block:
        """Some statements, in which branches and loops nest at most ``depth`` deep."""

        def loop() -> Statement:
            start = word("andi", COUNTS[depth], self.source(), i=self.random.choice([1, 3]))
            return self.loop(COUNTS[depth], start, self.block(depth - 1))

        nested = [
            (4, lambda: self.branch(self.block(depth - 1), self.block(depth - 1))),
            (1.5, loop),
        ]
        choices = self.leaves() + nested * (depth > 0)
        return tuple(self.choose(choices) for _ in range(size or self.random.randint(1, 8)))
