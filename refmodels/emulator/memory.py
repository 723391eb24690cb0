"""The address space of a launch, and the loads, stores and atomics of many threads at once.

A *thread* is a number here: 32 times its warp's row, plus its lane.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warploom.arch.address_map import (
    ACCUMULATOR_BASE,
    GLOBAL_BASE,
    SHARED_BASE,
    STACK_BASE,
    STACK_TOP,
)
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.operations import AtomicOp
from warploom.arch.registers import Fault
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.warps import Words

POISON = 0xFFFD_FFFD
"""What nothing has written yet: a NaN, as one FP32 number and as two FP16 ones."""

Bytes = NDArray[np.uint8]
Threads = NDArray[np.intp]

_UNITS = {1: np.uint8, 2: np.uint16, 4: np.uint32}
_CANONICAL_NAN = 0x7FC0_0000


@dataclass
class _Place:
    """Where ``some`` threads of an access go: ``offsets`` in ``store``, a word every ``step``."""

    some: slice | NDArray[np.bool_]
    store: Bytes
    offsets: NDArray[np.intp]
    step: int = 1


def poisoned(*shape: int) -> Bytes:
    """Bytes that hold poison; the last dimension is a multiple of 4."""
    return np.full((*shape[:-1], shape[-1] // 4), POISON, np.uint32).view(np.uint8)


class AddressSpace:
    """Global memory, the shared and accumulator memory of each block, and each thread's stack."""

    def __init__(
        self, config: Config, dram: Bytes, end: int, packet: dict[str, int], blocks: int
    ) -> None:
        self.dram = dram
        self.global_range = range(
            GLOBAL_BASE + config.total_stack_bytes, min(end, GLOBAL_BASE + dram.size)
        )
        self.local = {
            SHARED_BASE: poisoned(blocks, packet["shared_bytes"]),
            ACCUMULATOR_BASE: poisoned(blocks, packet["accumulator_bytes"]),
        }
        self._block_threads = -(-packet["threads"] // WARP_SIZE) * WARP_SIZE
        self._stack_range = range(STACK_TOP - config.stack_bytes, STACK_TOP)
        # A row for each word down from the top, as deep as any thread has gone.
        self._stacks = poisoned(0, 4 * blocks * self._block_threads)

    def clear(self, blocks: NDArray[np.intp]) -> None:
        """New blocks find poison in their shared and accumulator memory."""
        for store in self.local.values():
            if store.size:
                store.view(np.uint32)[blocks] = POISON

    def load(self, threads: Threads, addresses: Words, size: int, only: int | None = None) -> Words:
        """What each thread reads, without its sign: a row for each word.

        With ``only``, the base of shared or of global memory, any other address is a fault.
        """
        unit, words = min(size, 4), np.empty((-(-size // 4), addresses.size), np.uint32)
        for place in self._locate(threads, addresses, size, only=only):
            store, index = place.store.view(_UNITS[unit]), place.offsets >> unit // 2
            for n, word in enumerate(words):
                word[place.some] = store.take(index + n * place.step if n else index)
        return words

    def store(
        self,
        threads: Threads,
        addresses: Words,
        size: int,
        words: list[Words],
        only: int | None = None,
    ) -> None:
        """Write a row of ``words`` for each word of the access. The last thread wins."""
        unit = min(size, 4)
        for place in self._locate(threads, addresses, size, writes=True, only=only):
            store, index = place.store.view(_UNITS[unit]), place.offsets >> unit // 2
            for n, word in enumerate(words):
                store[index + n * place.step if n else index] = word[place.some]

    def atomic(
        self, threads: Threads, addresses: Words, op: AtomicOp, words: list[np.ndarray]
    ) -> Words:
        """One thread after the other. ``words`` are the data, then the value to compare with."""
        wide = op is AtomicOp.CAS64
        if wide:
            words = [low | high.astype(np.uint64) << 32 for low, high in (words[:2], words[2:])]
        unit = np.dtype(np.uint64 if wide else np.uint32)
        olds = np.empty(addresses.size, unit)
        for place in self._locate(threads, addresses, unit.itemsize, writes=True, atomic=True):
            store, indices = place.store.view(unit), place.offsets // unit.itemsize
            operands = [word[place.some] for word in words]
            olds[place.some] = _apply_in_turn(store, indices, op, operands)
        return np.ascontiguousarray(olds.view(np.uint32).reshape(addresses.size, -1).T)

    def window_of_words(self, address: int, size: int) -> tuple[int, Words, Threads | None] | None:
        """Global or shared memory, if ``address`` is in either, as far as accesses of ``size`` fit.

        Gives its first address and its words. If each block has a row of those, it also gives the
        row of each thread.
        """
        shared = self.local[SHARED_BASE]
        if address in self.global_range:
            start, stop = self.global_range.start, self.global_range.stop // size * size
            return start, self.dram[start - GLOBAL_BASE : stop - GLOBAL_BASE].view(np.uint32), None
        if not 0 <= address - SHARED_BASE < shared.shape[1]:
            return None
        words = shared.view(np.uint32)[:, : shared.shape[1] // size * size // 4]
        if len(words) == 1:
            return SHARED_BASE, words[0], None
        return SHARED_BASE, words, np.arange(len(words)).repeat(self._block_threads)

    def _locate(
        self,
        threads: Threads,
        addresses: Words,
        size: int,
        *,
        writes: bool = False,
        atomic: bool = False,
        only: int | None = None,
    ) -> Iterator[_Place]:
        windows = [self.global_range]
        windows += [range(base, base + store.shape[1]) for base, store in self.local.items()]
        windows += [] if atomic else [self._stack_range]
        if only:
            windows = [windows[only == SHARED_BASE]]
        narrow_store = writes and size < 4

        low, high = int(addresses.min()), int(addresses.max())
        aligned = size == 1 or not np.bitwise_or.reduce(addresses) % size
        for window in windows if aligned else []:
            refused = narrow_store and window.start == ACCUMULATOR_BASE
            if low in window and high in window and not refused:
                yield self._place(window, slice(None), threads, addresses)
                return

        inside = [(addresses >= window.start) & (addresses < window.stop) for window in windows]
        misaligned = addresses % size != 0
        if narrow_store:
            misaligned |= addresses >> 28 == ACCUMULATOR_BASE >> 28
        bad = misaligned | ~np.logical_or.reduce(inside)
        if bad.any():
            n = bad.argmax()
            kind, address = Fault.OUTSIDE_MEMORY, int(addresses[n])
            if misaligned[n]:
                kind = Fault.MISALIGNED
            elif STACK_BASE <= address < self._stack_range.start:
                kind = Fault.STACK_OVERFLOW
            raise Halt(kind, *divmod(int(threads[n]), WARP_SIZE), address)
        for window, some in zip(windows, inside, strict=True):
            if some.any():
                yield self._place(window, some, threads[some], addresses[some])

    def _place(
        self, window: range, some: slice | NDArray[np.bool_], threads: Threads, addresses: Words
    ) -> _Place:
        if window is self.global_range:
            return _Place(some, self.dram, np.subtract(addresses, GLOBAL_BASE, dtype=np.intp))
        if window is not self._stack_range:
            store = self.local[window.start]
            starts = threads // self._block_threads * store.shape[1] - window.start
            return _Place(some, store.reshape(-1), starts + addresses)
        depth = (STACK_TOP - 1 - addresses.astype(np.intp)) >> 2
        rows, row_bytes = self._stacks.shape
        if (deepest := int(depth.max())) >= rows:
            more = min(2 * deepest + 1, len(window) // 4) - rows
            self._stacks = np.concatenate([self._stacks, poisoned(more, row_bytes)])
        offsets = depth * row_bytes + 4 * threads + (addresses & 3)
        return _Place(some, self._stacks.reshape(-1), offsets, -row_bytes // 4)


def _signed(word: int) -> int:
    return word ^ 0x8000_0000  # Not the value, but in the same order.


_UPDATES: dict[AtomicOp, Callable[..., int]] = {
    AtomicOp.SWAP: lambda old, new: new,
    AtomicOp.ADD: lambda old, new: (old + new) & 0xFFFF_FFFF,
    AtomicOp.AND: operator.and_,
    AtomicOp.OR: operator.or_,
    AtomicOp.XOR: operator.xor,
    AtomicOp.MIN: lambda old, new: min(old, new, key=_signed),
    AtomicOp.MAX: lambda old, new: max(old, new, key=_signed),
    AtomicOp.MINU: min,
    AtomicOp.MAXU: max,
    AtomicOp.CAS: lambda old, new, expected: new if old == expected else old,
    AtomicOp.CAS64: lambda old, new, expected: new if old == expected else old,
}


def _apply_in_turn(
    store: np.ndarray, indices: NDArray[np.intp], op: AtomicOp, operands: list[Words]
) -> np.ndarray:
    touched, first, slots = np.unique(indices, return_index=True, return_inverse=True)
    initial = store[touched]
    if op is AtomicOp.FADD:
        update, cells = operator.add, list(initial.view(np.float32))
        columns = [list(operands[0].view(np.float32))]
    else:
        update, cells = _UPDATES[op], initial.tolist()
        columns = [operand.tolist() for operand in operands]
    olds = []
    with np.errstate(all="ignore"):
        for slot, values in zip(slots.tolist(), zip(*columns, strict=True), strict=True):
            olds.append(cells[slot])
            cells[slot] = update(cells[slot], *values)
    if op is not AtomicOp.FADD:
        store[touched] = np.array(cells, store.dtype)
        return np.array(olds, store.dtype)
    sums = np.array(cells + olds, np.float32)
    bits = np.where(np.isnan(sums), _CANONICAL_NAN, sums.view(np.uint32))
    store[touched], returned = bits[: len(cells)], bits[len(cells) :]
    returned[first] = initial  # A NaN that was there before keeps its bits.
    return returned
