"""Checks asynchronous copies. From its start to the wait for its group, each is an open command."""

from collections import defaultdict

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.tools.sanitize.accesses import Accesses, Command, Part
from warploom.tools.sanitize.races import Races

_Copy = tuple[Command, np.ndarray]  # With the thread that fills each word.


class CheckedCopies:
    """The groups of each warp, oldest first. The last one has not been committed yet."""

    def __init__(self, accesses: Accesses, races: Races) -> None:
        self._accesses, self._races = accesses, races
        self._groups: dict[int, list[list[_Copy]]] = defaultdict(lambda: [[]])

    def check_bounds(self, pc: int, threads: np.ndarray, operands: np.ndarray, size: int) -> None:
        """Before the emulator runs a copy. ``operands`` are sources, destinations and lengths.

        The length of a source that is out of bounds becomes 0, so nothing more is said of it.
        """
        sources, destinations, lengths = operands
        self._accesses.check_bounds(pc, threads, destinations, size, "writes")
        for length in set(np.minimum(lengths, size).tolist()) - {0}:
            some = np.minimum(lengths, size) == length
            bad = self._accesses.check_bounds(pc, threads[some], sources[some], length, "reads")
            lengths[np.flatnonzero(some)[bad]] = 0

    def start(self, pc: int, threads: np.ndarray, operands: np.ndarray, size: int) -> None:
        """After the emulator has accepted it."""
        sources, destinations, lengths = operands[:, :, None]
        accesses, at = self._accesses, np.arange(0, size, 4)
        owners, is_read = np.repeat(threads, at.size), (at < lengths).reshape(-1)
        has_value = np.ones(owners.size, bool)
        for source in accesses.parts(owners[is_read], (sources + at).reshape(-1)[is_read]):
            has_value[is_read] = source.shadow.written[source.offsets]
            accesses.check_awaited(pc, owners[is_read], source, writes=False)
            self._use(pc, owners[is_read], source, writes=False)

        for row in np.unique(threads // WARP_SIZE).tolist():
            own = owners // WARP_SIZE == row
            (part,) = accesses.parts(owners[own], (destinations + at).reshape(-1)[own])
            accesses.check_awaited(pc, owners[own], part, writes=True)
            self._use(pc, owners[own], part, writes=True)
            part.shadow.written.view(np.uint32)[part.offsets // 4] = 0x01010101 * has_value[own]
            part.shadow.origin[part.offsets // 4] = pc
            command = accesses.open_copy(pc, int(owners[own][0]), part)
            self._groups[row][-1].append((command, owners[own]))

    def commit(self, rows: list[int]) -> None:
        """End the newest group of these warps."""
        for row in rows:
            self._groups[row].append([])

    def wait(self, rows: list[int], still_open: int) -> None:
        """What lands counts as written now, so other threads need a barrier after the wait."""
        for groups in (self._groups[row] for row in rows):
            while len(groups) > still_open + 1:
                for command, owners in groups.pop(0):
                    ((part, _),) = command.tiles
                    part.shadow.writer[part.offsets // 4] = self._races.accesses(
                        owners, command.pc, 0xF
                    )
                    self._accesses.close(command)

    def forget(self, rows: list[int]) -> None:
        """The blocks of these warps have ended."""
        for row in rows if self._groups else []:
            for group in self._groups.pop(row, []):
                for command, _ in group:
                    self._accesses.close(command)

    def _use(self, pc: int, threads: np.ndarray, part: Part, writes: bool) -> None:
        now = self._races.accesses(threads, pc, 0xF)
        changes = np.ones(threads.size, bool) if writes else None
        self._races.check(part.name, part.shadow, part.offsets // 4, now, threads, changes)
