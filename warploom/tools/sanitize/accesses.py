"""Checks the loads, stores and atomics of threads, and the tiles of their commands."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE
from warploom.arch.commands import COPY, MMA
from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import ELEMENT_BYTES, Engine, MemoryOp, MmaFormat
from warploom.refmodels.emulator.grid import Grid
from warploom.tools.sanitize.allocations import Allocations
from warploom.tools.sanitize.findings import Reporter, in_bytes
from warploom.tools.sanitize.races import Races
from warploom.tools.sanitize.shadow import Shadow
from warploom.tools.sanitize.shared_arrays import SharedArrays

_ENGINES = {
    MemoryOp.MMA: Engine.TENSOR,
    MemoryOp.COPY_IN: Engine.LOAD,
    MemoryOp.COPY_OUT: Engine.STORE,
}
_NAMES = {SHARED_BASE: "shared", ACCUMULATOR_BASE: "accumulator", GLOBAL_BASE: "global"}


@dataclass
class Part:
    """Those of some accesses that go to one memory: ``offsets`` in its ``shadow`` and ``store``."""

    name: str
    shadow: Shadow
    store: np.ndarray
    some: np.ndarray
    offsets: np.ndarray


@dataclass
class Command:
    """An open tensor or copy command. Without an engine, it is a ``cp.async`` of one warp."""

    number: int
    pc: int
    thread: int
    engine: Engine | None
    is_float: bool
    tiles: list[tuple[Part, bool]]  # The whole words of each, and whether it is written.


class Accesses:
    """The memories of one launch."""

    def __init__(
        self,
        grid: Grid,
        allocations: Allocations,
        races: Races,
        reporter: Reporter,
        shared: SharedArrays,
    ) -> None:
        self._grid, self._allocations, self._races, self._reporter = (
            grid,
            allocations,
            races,
            reporter,
        )
        self._shadows = {base: Shadow(store.size) for base, store in grid.memory.local.items()}
        self._shared = shared
        self._queues: dict[tuple[int, Engine], deque[Command]] = defaultdict(deque)
        self._open: dict[int, Command] = {}
        self._numbers = count(1)

    def start(self, slots: np.ndarray) -> None:
        """New blocks have written nothing."""
        for base, store in self._grid.memory.local.items():
            self._shadows[base].written[: store.size].reshape(store.shape)[slots] = False
            self._shadows[base].origin[: store.size // 4].reshape(len(store), -1)[slots] = 0

    def parts(self, threads: np.ndarray, addresses: np.ndarray) -> Iterator[Part]:
        """Split accesses that the emulator allows by memory. Stacks are left out."""
        memory = self._grid.memory
        if (
            some := np.flatnonzero(
                (addresses >= GLOBAL_BASE) & (addresses < memory.global_range.stop)
            )
        ).size:
            yield Part(
                "global", self._allocations.shadow, memory.dram, some, addresses[some] - GLOBAL_BASE
            )
        for base, store in memory.local.items():
            if (
                some := np.flatnonzero((addresses >= base) & (addresses < base + store.shape[1]))
            ).size:
                offsets = self._races.slots(threads[some]) * store.shape[1] + addresses[some] - base
                yield Part(_NAMES[base], self._shadows[base], store.reshape(-1), some, offsets)

    def check_bounds(
        self, pc: int, threads: np.ndarray, first: np.ndarray, size: int, verb: str
    ) -> np.ndarray:
        """Report accesses outside their allocation. Returns which they are."""
        outside = (first >= GLOBAL_BASE) & self._allocations.outside(first, first + size)
        if (bad := outside | self._shared.outside(first, first + size)).any():
            address = int(first[n := bad.argmax()])
            kind, where = (
                self._allocations.explain(address, size)
                if outside[n]
                else ("out of bounds", self._shared.explain(address, size))
            )
            self._reporter.report(
                kind, pc, threads[n], f"{verb} {in_bytes(size)} at {address:#x}, {where}"
            )
        return bad

    def check_awaited(
        self, pc: int, threads: np.ndarray, part: Part, writes: bool, engine: Engine | None = None
    ) -> None:
        """Report the use of a tile that an open command, of another engine, fills or reads."""
        tables = [(part.shadow.filling, "fills"), (part.shadow.reading, "still reads")]
        for table, does in tables[: 1 + writes] if self._open else []:
            numbers = table[part.offsets // 4]
            for number in np.unique(numbers).tolist():
                if (command := self._open.get(number)) and not (
                    engine and engine is command.engine
                ):
                    name = "tensor command" if command.engine is Engine.TENSOR else "copy"
                    what = (
                        f"{'writes' if writes else 'reads'} a tile that the {name} at"
                        f" {self._reporter.where(command.pc)} {does}"
                    )
                    thread = threads[np.argmax(numbers == number)]
                    self._reporter.report(
                        "missing wait", pc, thread, f"{what}, before a wait for it", command.pc
                    )

    def submit(self, op: MemoryOp, pc: int, thread: int, record: int) -> None:
        """A command that the emulator has accepted."""
        is_float = op is MemoryOp.MMA and MMA.unpack(record)["format"] != MmaFormat.INT8.value
        command = Command(next(self._numbers), pc, thread, _ENGINES[op], is_float, [])
        for address, pitch, rows, width, writes in _tiles(op, record):
            starts = address + pitch * np.arange(rows, dtype=np.int64)
            if not (rows and width):
                return
            self.check_bounds(
                pc, np.full(rows, thread), starts, width, "writes" if writes else "reads"
            )
            (first,) = self.parts(np.full(rows, thread), starts)
            written = first.shadow.written
            every_byte = first.offsets[:, None] + np.arange(width)
            words = every_byte[(every_byte % 4 == 0) & (np.arange(width) + 4 <= width)]
            part = Part(first.name, first.shadow, first.store, first.some, words)
            self.check_awaited(pc, np.full(words.size, thread), part, writes, command.engine)
            if writes:
                written[every_byte] = True
            elif not written[every_byte].all():
                self._reporter.report(
                    "uninitialised",
                    pc,
                    thread,
                    f"reads a tile of {part.name} memory that was not all written",
                )
            self._use(command, part, writes)
            (part.shadow.filling if writes else part.shadow.reading)[words // 4] = command.number
            command.tiles.append((part, writes))
        self._open[command.number] = command
        self._queues[thread // WARP_SIZE // self._grid.per_block, _ENGINES[op]].append(command)

    def open_copy(self, pc: int, thread: int, destination: Part) -> Command:
        """An asynchronous copy fills these words, until it is closed."""
        command = Command(next(self._numbers), pc, thread, None, False, [(destination, True)])
        destination.shadow.filling[destination.offsets // 4] = command.number
        self._open[command.number] = command
        return command

    def close(self, command: Command) -> None:
        """Its tiles may be used again."""
        del self._open[command.number]
        for part, writes in command.tiles:
            marks = part.shadow.filling if writes else part.shadow.reading
            marks[part.offsets[marks[part.offsets // 4] == command.number] // 4] = 0

    def _use(self, command: Command, part: Part, writes: bool) -> None:
        """A command's accesses count as its thread's, when it is queued and when it has ended."""
        threads = np.full(part.offsets.size, command.thread)
        now = self._races.accesses(threads, command.pc, 0xF)
        self._races.check(
            part.name,
            part.shadow,
            part.offsets // 4,
            now,
            threads,
            np.ones(threads.size, bool) if writes else None,
        )

    def wait(self, row: int, engine: Engine, still_open: int) -> list[Command]:
        """End commands until few enough of the warp's are left. Returns them."""
        queue, ended = self._queues[row // self._grid.per_block, engine], []
        while sum(command.thread // WARP_SIZE == row for command in queue) > still_open:
            ended.append(command := queue.popleft())
            for part, writes in command.tiles:
                self._use(command, part, writes)
            self.close(command)
        return ended

    def leave(self, slots: np.ndarray) -> None:
        """These blocks have ended, and their commands with them."""
        for command in [
            c for c in self._open.values() if self._races.slots(np.array(c.thread)) in slots
        ]:
            if command.engine:
                self.wait(command.thread // WARP_SIZE, command.engine, 0)


def _tiles(op: MemoryOp, record: int) -> list[tuple[int, int, int, int, bool]]:
    """The address, pitch, rows and row bytes of each tile, and whether it is written."""
    if op is not MemoryOp.MMA:
        f = COPY.unpack(record)
        source, target = ("remote", "local") if op is MemoryOp.COPY_IN else ("local", "remote")
        return [
            (f[side], f[f"{side}_pitch"], f["rows"], f["row_bytes"], side == target)
            for side in (source, target)
        ]
    f = MMA.unpack(record)
    tiles, element = [], ELEMENT_BYTES[MmaFormat(f["format"])]
    for name, shape in [("a", (f["m"], f["k"])), ("b", (f["k"], f["n"]))]:
        rows, columns = shape[::-1] if f[f"transpose_{name}"] else shape
        tiles.append((f[name], f[f"{name}_pitch"], rows, columns * element, False))
    sums = (f["d"], f["d_pitch"], f["m"], 4 * f["n"])
    return (
        [*tiles, *[(*sums, False)] * f["accumulate"], (*sums, True)]
        if f["m"] * f["n"] * f["k"]
        else []
    )
