"""Random kernels: threads that share memory, meet, and command the engines.

They race freely wherever the trace port shows the order: in shared memory, in a block's part of
global memory, and with stores, atomics and volatile loads in the part that all blocks have in
common. The engines and ``cp.async`` work on tiles, which threads read between two barriers.
"""

from itertools import chain

from warploom.arch.address_map import ACCUMULATOR_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.config import LINE_BYTES, WARP_SIZE, Config
from warploom.arch.isa import BY_NAME, INSTRUCTIONS, REGISTERS, SHORT_REGISTERS, YIELD_AFTER, Csr
from warploom.arch.occupancy import most_registers
from warploom.arch.operations import ControlOp, Engine, MemoryOp, Rounding
from warploom.tb.random import commands
from warploom.tb.random.code import (
    Block,
    Jump,
    Statement,
    aligned,
    constant,
    long_word,
    statement,
    word,
)
from warploom.tb.random.commands import AREA_BYTES, AREAS, RACY_BYTES, WINDOW_BYTES
from warploom.tb.random.threads import (
    COUNTS,
    POINTER,
    PRIVATE,
    SCRATCH,
    SHARED,
    STACK,
    STACK_BYTES,
    TABLE,
    THREAD,
    Choice,
)
from warploom.tb.random.warp_level import WarpWriter

#: What all blocks have in common lies just below TABLE.
COMMON_BYTES = 256

_MEETINGS = [r for r in INSTRUCTIONS if isinstance(r.op, ControlOp) and len(r.sources) == 3]
_BAR = word("bar")


def _csr(register: int, csr: Csr) -> int:
    return word("csrr", register, i=csr)


def _only(thread: int, *parts: int) -> Statement:
    return statement(word("addi", SCRATCH, THREAD, i=-thread), Jump("bne", -1, SCRATCH), *parts)


def registers_for(config: Config, threads: int) -> int:
    """As many as a block can have, in steps that leave room for a second block now and then."""
    share = min(config.warp_registers // -(-threads // WARP_SIZE), most_registers(config))
    return max(n for n in (SHORT_REGISTERS, 88, 136, REGISTERS) if n <= share)


def prologue(registers: int = SHORT_REGISTERS) -> Block:
    """Sets every register, and all memory that a block can reach.

    A kernel's arguments are the address of TABLE, and that of the first block's own memory.
    """
    pointers = [
        _csr(POINTER, Csr.ARGUMENTS),
        word("lw", TABLE, POINTER),
        word("lw", PRIVATE, POINTER, i=4),
    ]
    pointers += [*constant(STACK, STACK_TOP - STACK_BYTES), word("lui", SHARED, i=SHARED_BASE)]
    pointers += [_csr(THREAD, Csr.WARP), word("slli", THREAD, THREAD, i=5), _csr(SCRATCH, Csr.LANE)]
    pointers += [word("add", THREAD, THREAD, SCRATCH), _csr(POINTER, Csr.BLOCK_Z)]
    for size, index in [(Csr.GRID_DIM_Y, Csr.BLOCK_Y), (Csr.GRID_DIM_X, Csr.BLOCK_X)]:
        pointers += [_csr(SCRATCH, size), word("mul", POINTER, POINTER, SCRATCH)]
        pointers += [_csr(SCRATCH, index), word("add", POINTER, POINTER, SCRATCH)]
    pointers += [*constant(SCRATCH, WINDOW_BYTES), word("mul", SCRATCH, SCRATCH, POINTER)]
    pointers += [word("add", PRIVATE, PRIVATE, SCRATCH)]

    values = [word("add", POINTER, POINTER, THREAD), word("andi", POINTER, POINTER, i=127)]
    values += [word("slli", POINTER, POINTER, i=4), word("add", POINTER, POINTER, TABLE)]
    values += [word("flq", n, POINTER, i=32 * n) for n in range(0, 32, 4)]
    values += [word("lq", n, POINTER, i=1024 + 32 * n) for n in range(COUNTS[0], 32, 4)]
    values += [word("fsq", 0, STACK, n, i=4 * n) for n in range(0, STACK_BYTES // 4, 4)]
    upper = [
        long_word("lq", d=n, s1=POINTER, i=8 * n - 512)
        for n in range(SHORT_REGISTERS, registers, 4)
    ]
    windows = _only(0, *commands.fill_windows())
    return statement(*pointers), windows, statement(*values), aligned(*upper), statement(_BAR)


class KernelWriter(WarpWriter):
    """Writes kernels for blocks of ``threads`` on a GPU."""

    def __init__(self, seed: int, config: Config, threads: int) -> None:
        super().__init__(seed, config, threads, registers_for(config, threads))
        self._config = config
        # Each area of tiles belongs to one thread of one warp.
        firsts = range(0, min(threads, AREAS * WARP_SIZE), WARP_SIZE)
        self._leaders = [self.random.randrange(n, min(n + WARP_SIZE, threads)) for n in firsts]
        self._may_exit = True
        self._ordered = [row for row in self.loads if row.op is MemoryOp.LOAD_VOLATILE]

    def body(self, size: int, repeats: int) -> Block:
        """About ``size`` statements, run ``repeats`` times."""
        choices: list[Choice] = [(40, lambda: self.block(2, 1)[0]), (0.7, lambda: statement(_BAR))]
        choices += [(0.7, self._meet_apart), (0.5, self._use_engines), (0.2, self._copy_by_lanes)]
        choices.append((0.4 * self.has_copies, self._copy_by_warps))
        once = tuple(self.choose(choices) for _ in range(size))
        return (self.loop(COUNTS[0], word("addi", COUNTS[0], i=repeats - 1), once),)

    def leaves(self) -> list[Choice]:
        """Those of a thread, and those that involve others."""
        own: list[Choice] = [
            (20, self._compute_long),
            (2, self._access_long),
            (3, self._race),
            (1, self._use_common),
            (1, self._meet),
            (0.7, self._read_csr),
        ]
        own += [(0.15, lambda: statement(word("fence"))), (0.1, self._poll)]
        return [*super().leaves(), *own, (0.1 * self._may_exit, self._exit)]

    def _long(self, name: str, i: int, **fixed: int) -> int:
        numbers = {field: self.any_register() for field in ("d", "s1", "s2", "s3")} | fixed
        return long_word(name, i=i, rm=self.random.choice(list(Rounding)).value, **numbers)

    def _compute_long(self) -> Statement:
        (row,) = self.random.choices(self._computing, self._odds)
        return aligned(self._long(row.name, self.random.getrandbits(32)))

    def _access_long(self) -> Statement:
        """To shared memory or the stack, whose whole address is the instruction's constant."""
        row = self.random.choice(self.loads + self.stores)
        base = self.random.choice([SHARED_BASE, STACK_TOP - STACK_BYTES])
        access = aligned(self._long(row.name, base, s1=POINTER))
        return statement(*self.offset(POINTER, row.size, STACK_BYTES), (access,))

    def _read_csr(self) -> Statement:
        return statement(_csr(self.result(), self.random.choice(list(Csr))))

    def _exit(self) -> Statement:
        test = word("andi", SCRATCH, self.source(), i=31), word("xor", SCRATCH, SCRATCH, THREAD)
        return statement(*test, Jump("bne", -1, SCRATCH), word("exit"))

    def _race(self) -> Statement:
        """An access through a pointer to one window, or with each lane to one of two."""
        row = self.random.choice(self.loads * 2 + self.stores * 3 + self.atomics)
        bases = [word("addi", 0, PRIVATE), word("lui", i=SHARED_BASE)] * 2
        if row.op is not MemoryOp.STORE or row.size >= 4:
            bases.append(word("lui", i=ACCUMULATOR_BASE))
        mixed = self.random.random() < 0.3
        span = self.random.choice([16, STACK_BYTES, RACY_BYTES, RACY_BYTES])
        if span <= STACK_BYTES and not row.atomic:
            bases.append(word("addi", 0, STACK))
        first, second = self.random.sample(bases, 2)
        choice = [word("andi", SCRATCH, self.source(), i=1), Jump("beq", 4, SCRATCH)]
        into = SCRATCH << 7
        base = [*choice, first | into, Jump("jal", 5), second | into] if mixed else [first | into]
        return statement(*base, *self.flat_access(row, SCRATCH, span))

    def _use_common(self) -> Statement:
        """Another core may come between the lines of a store, and the trace would not show it."""
        row = self.random.choice(self.atomics + self._ordered * 2 + self.stores)
        span = self.random.choice([16, LINE_BYTES if row in self.stores else COMMON_BYTES])
        return self.access(row, TABLE, span, -self.random.randrange(span, COMMON_BYTES + 1, span))

    def _poll(self) -> Statement:
        """A loop with so many volatile loads that the group must yield, if others are ready."""
        loads = [self.instruction(BY_NAME["lw.v"], 4 * n, SHARED) for n in range(YIELD_AFTER + 1)]
        return self.loop(POINTER, word("addi", POINTER, i=1), (statement(*loads),))

    def _meeting(self) -> int:
        """A shuffle or vote of the members in POINTER."""
        row = self.random.choice(_MEETINGS)
        return word(row.name, self.result(row), self.source(), self.source(), POINTER)

    def _meet(self) -> Statement:
        return statement(_csr(POINTER, Csr.ACTIVE_MASK), self._meeting())

    def _meet_apart(self) -> Statement:
        """The whole block meets, or each warp, or each half of one, from two arms of a branch."""
        halves = [word("lui", POINTER, i=0x10000), word("addi", POINTER, POINTER, i=-1)]
        halves += [word("andi", SCRATCH, THREAD, i=16), word("sll", POINTER, POINTER, SCRATCH)]
        whole = [word("addi", POINTER, i=-1), self._meeting()]
        ending = self.random.choice([[_BAR], [word("bar.any")], whole, [*halves, self._meeting()]])
        return self.branch(self.block(1), self.block(1), ending)

    def _look_at_tiles(self, area: int) -> list[int | Block]:
        looks: list[int | Block] = []
        start = RACY_BYTES + area * AREA_BYTES
        for base in (
            word("lui", SCRATCH, i=SHARED_BASE),
            word("lui", SCRATCH, i=ACCUMULATOR_BASE),
            word("addi", SCRATCH, PRIVATE),
        ):
            row = self.random.choice(self.loads)
            looks += [base, *self.flat_access(row, SCRATCH, AREA_BYTES, start)]
        if self.has_matrices:
            looks.append((self.load_matrices(start, AREA_BYTES),))
        return [_BAR, *looks, _BAR]

    def _meanwhile(self) -> Block:
        """What runs while commands or copies are open. Products then compete for the array."""
        self._may_exit = False  # Or they might never be waited for.
        block = self.block(1)
        self._may_exit = True
        multiplies = self.has_matrices and self.random.random() < 0.3
        return (self.multiply(), *block) if multiplies else block

    def _use_engines(self) -> Statement:
        """Commands, with other statements while they are open. All threads then see the results.

        Half of the time, warps fill the other area with ``cp.async`` meanwhile.
        """
        area = self.random.randrange(len(self._leaders))
        other = (area + 1) % AREAS
        copies = self.copy_steps(other) if self.has_copies and self.random.random() < 0.5 else []
        steps = commands.product(self.random, self._config, area)
        share = -(-len(copies) // len(steps))
        parts: list[int | Jump | Block] = []
        for n, step in enumerate(steps):
            parts += chain.from_iterable(copies[n * share : (n + 1) * share])
            skip = Jump("bne", len(parts) + 2 + len(step), SCRATCH)
            parts += [word("addi", SCRATCH, THREAD, i=-self._leaders[area]), skip, *step]
            parts.append(self._meanwhile())
        looks = self._look_at_tiles(area) + (self._look_at_tiles(other) if copies else [])
        return statement(*parts[:-1], *looks)

    def _copy_by_warps(self) -> Statement:
        """Groups of ``cp.async``. Later commands multiply what they leave in the area."""
        area = self.random.randrange(AREAS)
        parts: list[int | Block] = []
        for step in self.copy_steps(area):
            parts += [*step, self._meanwhile()] if self.random.random() < 0.3 else step
        return statement(*parts, *self._look_at_tiles(area))

    def _copy_by_lanes(self) -> Statement:
        """Each of several lanes of one instruction queues a copy of its own."""
        engine = self.random.choice([Engine.LOAD, Engine.STORE])
        few = [word("sltiu", SCRATCH, THREAD, i=self.random.randint(2, commands.MOST_LANES))]
        copies = commands.copy_by_lanes(self.random, engine)
        skip = Jump("beq", 2 + len(copies), SCRATCH)
        return statement(*few, skip, *copies, *self._look_at_tiles(0))
