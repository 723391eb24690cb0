"""Asynchronous copies.

A copy reads its source at once, but lands as late as it may: when its warp waits for its group.
Until then its destination holds poison, so a kernel that forgets to wait goes wrong every time.
"""

from collections import defaultdict

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE
from warploom.arch.config import WARP_SIZE
from warploom.refmodels.emulator.memory import POISON, AddressSpace, Threads
from warploom.refmodels.emulator.warps import Words

_Copy = tuple[Threads, Words, Words]  # The threads, their destinations, and a row for each word.


class AsyncCopies:
    """The groups of each warp, oldest first. The last one has not been committed yet."""

    def __init__(self, memory: AddressSpace) -> None:
        self._memory = memory
        self._groups: dict[int, list[list[_Copy]]] = defaultdict(lambda: [[]])

    def start(
        self, threads: Threads, sources: Words, destinations: Words, lengths: Words, size: int
    ) -> None:
        """Each thread copies ``size`` bytes, of which those past its length are zeros."""
        poison = [np.full(threads.size, POISON, np.uint32)] * (size // 4)
        self._memory.store(threads, destinations, size, poison, only=SHARED_BASE)
        words, reads = np.zeros((size // 4, threads.size), np.uint32), lengths != 0
        if reads.any():
            words[:, reads] = self._memory.load(threads[reads], sources[reads], size, GLOBAL_BASE)
        kept_bytes = np.clip(lengths.astype(np.int64) - np.arange(0, size, 4)[:, None], 0, 4)
        words &= ((1 << 8 * kept_bytes) - 1).astype(np.uint32)

        rows, firsts = np.unique(threads // WARP_SIZE, return_index=True)
        for row, first, stop in zip(rows.tolist(), firsts, [*firsts[1:], None], strict=True):
            own = slice(first, stop)
            self._groups[row][-1].append((threads[own], destinations[own].copy(), words[:, own]))

    def commit(self, rows: list[int]) -> None:
        """End the newest group of these warps."""
        for row in rows:
            self._groups[row].append([])

    def wait(self, rows: list[int], still_open: int) -> None:
        """Land all committed groups of these warps but the newest ``still_open``."""
        due: dict[int, list[_Copy]] = defaultdict(list)  # By size, so that they land together.
        for groups in (self._groups[row] for row in rows):
            while len(groups) > still_open + 1:
                for copy in groups.pop(0):
                    due[4 * len(copy[2])].append(copy)
        for size, copies in due.items():
            threads, places, words = (np.concatenate(x, axis=-1) for x in zip(*copies, strict=True))
            self._memory.store(threads, places, size, list(words))

    def forget(self, rows: range) -> None:
        """The block of these warps has ended, so no one can look at what has not landed."""
        for row in rows if self._groups else ():
            self._groups.pop(row, None)
