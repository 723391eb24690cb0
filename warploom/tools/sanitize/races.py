"""Finds two accesses to the same bytes, one of them a write, with nothing that orders them.

Time counts the instructions that the emulator has run. An earlier access is ordered before a thread
if it is the thread's own, if a barrier of their block or a rendezvous of their warp came between,
or if its block has since fenced or released a lock and the thread's block has since polled.
A fence of block scope does that only for its own warp's accesses, and only within the block.
A read does not race with a compare-and-swap: it is the first guess of a loop, which checks it.
"""

import numpy as np

from warploom.arch.config import MAX_BLOCK_THREADS, WARP_SIZE
from warploom.refmodels.emulator.grid import Grid
from warploom.tools.sanitize.findings import Reporter
from warploom.tools.sanitize.shadow import ACCESS, COMPARING, PLAIN, Shadow

_TRACKED_BLOCKS = 1 << 20


class Races:
    """The order of one launch, which begins at ``time``."""

    def __init__(self, grid: Grid, reporter: Reporter, time: int) -> None:
        self._grid, self._reporter = grid, reporter
        self.began = self.time = time
        slots = grid.occupied.size
        self.block = np.zeros(slots, np.int64)  # The number of the block in each slot.
        self.barrier_at, self.polled_at = np.zeros((2, slots), np.int64)
        self.rendezvous_at, self._fenced_at = np.zeros((2, slots * grid.per_block), np.int64)
        self._released_at = np.zeros(_TRACKED_BLOCKS, np.int64)

    def slots(self, threads: np.ndarray) -> np.ndarray:
        """The slot of each resident thread's block."""
        return threads // (self._grid.per_block * WARP_SIZE)

    def release(self, threads: np.ndarray, *, to_all: bool = True) -> None:
        """These threads publish what they have done, to all blocks or only to their own."""
        self._fenced_at[threads // WARP_SIZE] = self.time
        if to_all:
            self._released_at[self.block[self.slots(threads)] % _TRACKED_BLOCKS] = self.time

    def _unordered(
        self, earlier: np.ndarray, now: np.ndarray, threads: np.ndarray, local: bool
    ) -> np.ndarray:
        slots, then, who = self.slots(threads), earlier["time"], earlier["who"]
        same_block = who // MAX_BLOCK_THREADS == self.block[slots]
        same_warp = who // WARP_SIZE == now["who"] // WARP_SIZE
        released = then < self._released_at[who // MAX_BLOCK_THREADS % _TRACKED_BLOCKS]
        warps = slots * self._grid.per_block + who % MAX_BLOCK_THREADS // WARP_SIZE
        released |= same_block & (then < self._fenced_at.take(warps, mode="clip"))
        ordered = (then <= self.began) | (who == now["who"]) | (local & ~same_block)
        ordered |= same_block & (then <= self.barrier_at[slots])
        ordered |= same_warp & (then <= self.rendezvous_at[threads // WARP_SIZE])
        return ~(ordered | released & (then < self.polled_at[slots]))

    def accesses(
        self, threads: np.ndarray, pc: int, byte_masks: np.ndarray | int, *, manner: int = PLAIN
    ) -> np.ndarray:
        """The records of accesses that are made now."""
        now = np.empty(threads.size, ACCESS)
        now["who"] = self.block[self.slots(threads)] * MAX_BLOCK_THREADS + threads % (
            self._grid.per_block * WARP_SIZE
        )
        now["time"], now["pc"], now["bytes"], now["manner"] = self.time, pc, byte_masks, manner
        return now

    def check(
        self,
        memory: str,
        shadow: Shadow,
        words: np.ndarray,
        now: np.ndarray,
        threads: np.ndarray,
        changes: np.ndarray | None,
    ) -> None:
        """Check and remember reads, or writes; one that ``changes`` nothing harms no one."""
        local, verb = memory != "global", "reads" if changes is None else "writes"
        pasts = [(shadow.writer, "wrote")]
        pasts += [] if changes is None else [(shadow.reader, "read"), (shadow.other_reader, "read")]
        for table, did in pasts:
            earlier = table[words]
            clash = (earlier["time"] > self.began) & (earlier["bytes"] & now["bytes"] != 0)
            clash &= (earlier["manner"] == PLAIN) | (now["manner"] == PLAIN)
            if changes is None:
                clash &= earlier["manner"] != COMPARING
            else:
                clash &= changes & ((now["manner"] != COMPARING) | (table is shadow.writer))
            if (
                clash.any()
                and (clash := clash & self._unordered(earlier, now, threads, local)).any()
            ):
                n = int(clash.argmax())
                self.report(memory, now[n], threads[n], verb, earlier[n], did)

        if changes is not None:
            shadow.writer[words] = now
            return
        last = shadow.reader[words]
        kept = self._unordered(last, now, threads, local)
        shadow.other_reader[words[kept]] = last[kept]
        shadow.reader[words] = now
        displaced = shadow.reader["who"][words] != now["who"]
        shadow.other_reader[words[displaced]] = now[displaced]

    def check_volatile(
        self, shadow: Shadow, words: np.ndarray, now: np.ndarray, threads: np.ndarray
    ) -> None:
        """Check volatile reads of shared memory, which may count on a warp running in step."""
        earlier, slots = shadow.writer[words], self.slots(threads)
        met_at = np.maximum(self.barrier_at[slots], self.rendezvous_at[threads // WARP_SIZE])
        clash = (earlier["time"] > np.maximum(met_at, self.began)) & (earlier["manner"] == PLAIN)
        clash &= (earlier["who"] // WARP_SIZE == now["who"] // WARP_SIZE) & (
            earlier["who"] != now["who"]
        )
        clash &= (earlier["bytes"] & now["bytes"] != 0) & (
            self._released_at[self.block[slots] % _TRACKED_BLOCKS] < earlier["time"]
        )
        clash &= self._fenced_at[threads // WARP_SIZE] < earlier["time"]
        if clash.any():
            n = int(clash.argmax())
            self.report("shared", now[n], threads[n], "reads", earlier[n], "wrote")

    def report(
        self,
        memory: str,
        now: np.void,
        thread: int | np.ndarray,
        verb: str,
        earlier: np.void,
        did: str,
    ) -> None:
        """Name both sides."""
        same_block = earlier["who"] // MAX_BLOCK_THREADS == now["who"] // MAX_BLOCK_THREADS
        other = (
            f"thread {self._reporter.index(int(earlier['who']) % MAX_BLOCK_THREADS)} of its block"
            if same_block
            else "another block"
        )
        between = "no barrier between" if same_block else "nothing that orders them"
        what = (
            f"{verb} {memory} memory that {other} {did} at {self._reporter.where(earlier['pc'])},"
            f" with {between}"
        )
        self._reporter.report("race", int(now["pc"]), thread, what, int(earlier["pc"]))
