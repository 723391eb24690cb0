"""The bounds of a block's shared arrays, which the compiler has set apart for the sanitizer."""

from collections.abc import Sequence

import numpy as np

from warploom.arch.address_map import SHARED_BASE, WINDOW_SHIFT
from warploom.tools.sanitize.findings import in_bytes


class SharedArrays:
    """``arrays`` are a kernel's ``shared_arrays``, and its block has ``size`` bytes in all."""

    def __init__(self, arrays: Sequence[tuple[str, int, int]], size: int) -> None:
        spans = [(f"the shared array {name}", at, at + n) for name, at, n in arrays if n]
        static_end = max((at + n for _, at, n in arrays), default=0)
        if size > static_end or not spans:
            spans.append(("its block's shared memory", static_end, size))
        self._names = [name for name, _, _ in spans]
        self._starts, self._ends = SHARED_BASE + np.array([span[1:] for span in spans]).T

    def outside(self, first: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Which of the ranges from ``first`` up to ``end`` are shared memory, but of no array."""
        array = np.searchsorted(self._starts, first, "right") - 1
        is_shared = first >> WINDOW_SHIFT == SHARED_BASE >> WINDOW_SHIFT
        return is_shared & ((array < 0) | (end > self._ends[array]))

    def explain(self, address: int, size: int) -> str:
        """Where a bad access went, from the nearest array."""
        distances = np.maximum(self._starts - address, address + size - self._ends)
        nearest = int(distances.argmin())
        side = "before the start" if address < self._starts[nearest] else "past the end"
        return f"{in_bytes(int(distances[nearest]))} {side} of {self._names[nearest]}"
