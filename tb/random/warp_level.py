"""Random statements of a whole warp: products, ``ldmatrix``, and groups of ``cp.async``."""

from collections.abc import Iterator
from itertools import chain

from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.isa import BY_NAME, INSTRUCTIONS, MATRIX_LOADS, Csr, lacking
from warploom.arch.operations import COPY_GROUPS, Unit
from warploom.tb.random.code import (
    Block,
    Jump,
    Statement,
    aligned,
    bound,
    long_word,
    statement,
    word,
)
from warploom.tb.random.commands import AREA_BYTES, RACY_BYTES
from warploom.tb.random.threads import (
    DATA,
    POINTER,
    PRIVATE,
    SCRATCH,
    SHARED,
    TABLE,
    TABLE_BYTES,
    THREAD,
    Choice,
    ThreadWriter,
)

_SLOT_BYTES = 16
_PIECES = [[16], [8, 8], [4, 4, 8], [4, 4, 4, 4]]  # The ways to fill a slot.
_LOAD_OF = {4: "lw", 8: "ld", 16: "lq"}  # By bytes.
_MATRIX_BYTES = 2048  # So many of the numbers after TABLE's operands are used.


def _if_whole(*parts: int | Block) -> Statement:
    """Skipped by a warp that is partial or has diverged, in which the parts would be illegal."""
    test = word("csrr", SCRATCH, i=Csr.ACTIVE_MASK), word("addi", SCRATCH, SCRATCH, i=1)
    return statement(*test, Jump("bne", -1, SCRATCH), *parts)


def _wait(still_open: int) -> int:
    return word("wait", i=16 * COPY_GROUPS + still_open)


class WarpWriter(ThreadWriter):
    """Writes for blocks of ``threads`` with so many ``registers``, and only what the GPU has."""

    def __init__(self, seed: int, config: Config, threads: int, registers: int) -> None:
        lacks = lacking(config)
        rows = [row for row in INSTRUCTIONS if row.name not in lacks]
        super().__init__(seed, rows)
        self._warps, self._registers = -(-threads // WARP_SIZE), registers
        self._products = [row for row in rows if row.unit is Unit.MATRIX]
        self._matrix_loads = [row for row in rows if row.op in MATRIX_LOADS]
        self.has_matrices, self.has_copies = bool(self._products), "commit" not in lacks

    def leaves(self) -> list[Choice]:
        """Those of a thread, and those of a warp."""
        own: list[Choice] = [(2, self.multiply), (1, self.load_matrices)]
        return super().leaves() + own * self.has_matrices

    def any_register(self) -> int:
        """The first of up to four that hold data. Often they are the last, to make hazards."""
        last = self._registers - 4
        return self.random.choice([last, self.random.randint(DATA[0], last)])

    def load_matrices(self, start: int = 0, span: int = RACY_BYTES) -> Statement:
        """From shared memory, by default where threads race."""
        row = self.random.choice(self._matrix_loads)
        return _if_whole(*self.flat_access(row, SHARED, span, start))

    def multiply(self) -> Statement:
        """Up to four products, in either form. Their fragments may overlap, and sums may chain."""
        is_long = self.random.random() < 0.5

        def group() -> int:
            return self.any_register() if is_long else self.random.choice(DATA[:-3])

        def either(name: str, i: int = 0, **numbers: int) -> int | Block:
            if is_long:
                return bound(aligned(long_word(name, i=i, rm=0, **numbers)))
            return word(name, i=i, rm=0, **numbers)

        a, b, c = group(), group(), group()
        parts: list[int | Block] = []
        for fragment in (a, b, c):
            if self.random.random() < 0.9:  # Most other registers hold a NaN in one half.
                parts += self._matrix_address(_SLOT_BYTES)
                parts.append(either("lq", d=fragment, s1=POINTER))
        for row in self.random.choices(self._products, k=self.random.randint(1, 4)):
            if self.random.random() < 0.2:
                load = self.random.choice(self._matrix_loads)
                parts += self.offset(POINTER, load.size, RACY_BYTES)
                parts.append(word("add", POINTER, POINTER, SHARED))
                parts.append(either(load.name, d=self.random.choice([a, b]), s1=POINTER))
            d = self.random.choice([c, c, group()])
            parts.append(either(row.name, d=d, s1=a, s2=b, s3=c))
            c = self.random.choice([c, d])
        return _if_whole(*parts)

    def _matrix_address(self, size: int) -> list[int]:
        """Points POINTER at numbers whose products are mostly finite."""
        start = [word("lui", SCRATCH, i=TABLE_BYTES), word("add", SCRATCH, SCRATCH, TABLE)]
        start.append(word("addi", SCRATCH, SCRATCH, i=_SLOT_BYTES * self.random.randrange(32)))
        offset = self.offset(POINTER, size, _MATRIX_BYTES)
        return [*start, *offset, word("add", POINTER, POINTER, SCRATCH)]

    def _pieces(self, area: int) -> Iterator[tuple[Statement, Statement]]:
        """Copies that fill an area without overlapping, each with a load of what it brings."""
        first = RACY_BYTES + area * AREA_BYTES
        for start in range(first, first + AREA_BYTES, WARP_SIZE * _SLOT_BYTES):
            sizes = self.random.choice(_PIECES)
            for n, size in enumerate(sizes):
                yield self._piece(start + sum(sizes[:n]), size)

    def _piece(self, start: int, size: int) -> tuple[Statement, Statement]:
        """One warp copies ``size`` bytes into each of 32 slots, from a random one onwards."""
        warp = self.random.choice([0, self.random.randrange(self._warps)])
        test = word("srli", SCRATCH, THREAD, i=5), word("addi", SCRATCH, SCRATCH, i=-warp)
        only = [*test, Jump("bne", -1, SCRATCH)]
        slot = [word("addi", SCRATCH, THREAD, i=self.random.randrange(WARP_SIZE))]
        slot += [word("andi", SCRATCH, SCRATCH, i=31), word("slli", SCRATCH, SCRATCH, i=4)]
        slot += [word("add", SCRATCH, SCRATCH, SHARED)]
        slot += [word("addi", SCRATCH, SCRATCH, i=start // 2)] * 2  # One constant is too short.
        some = [word("andi", SCRATCH, self.source(), i=1), Jump("bne", -1, SCRATCH)]
        racing = [*self.offset(POINTER, size, RACY_BYTES), word("add", POINTER, POINTER, PRIVATE)]
        source = racing if self.random.random() < 0.2 else self._matrix_address(size)
        length = self.random.choice(DATA)
        whole, part = word("addi", length, i=size), word("andi", length, self.source(), i=size - 1)
        copy = [*only, *some * (self.random.random() < 0.2), *source, *slot]
        copy.append(self.random.choice([whole, whole, part]))
        copy.append(word(f"cp.async.{size}", 0, POINTER, SCRATCH, length))
        load = self.instruction(BY_NAME[_LOAD_OF[size]], 0, SCRATCH)
        return statement(*copy), statement(*only, *slot, load)

    def copy_steps(self, area: int) -> list[list[int | Block]]:
        """The steps in which warps fill an area with ``cp.async``. Others may come between them.

        As soon as a wait has left only newer groups open, each thread reads what it has copied.
        """
        steps: list[list[int | Block]] = []
        groups: list[list[Statement]] = [[]]
        for copy, load in self._pieces(area):
            steps.append([bound(copy)])
            groups[-1].append(load)
            for _ in range(self.random.choice([0, 1, 1, 2])):  # The second group is empty.
                steps[-1].append(word("commit"))
                groups.append([])
        steps[-1].append(word("commit"))
        for still_open in sorted({self.random.randrange(min(len(groups), 4)), 0}, reverse=True):
            landed = groups[: len(groups) - still_open]
            steps.append([_wait(still_open), tuple(chain.from_iterable(landed))])
        return steps
