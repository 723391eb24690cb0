"""What the sanitizer reports."""

from dataclasses import dataclass

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.refmodels.emulator.grid import Grid
from warploom.runtime.launch import Launch


@dataclass(frozen=True)
class Finding:
    """A bug, at the first thread that met it. ``other`` is the second line of a race."""

    kind: str
    file: str
    line: int
    message: str
    other: tuple[str, int] | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.message}"


def in_bytes(count: int) -> str:
    """A size, for a message."""
    return f"{count:,} byte{'s' * (count != 1)}"


class Reporter:
    """Adds the findings of one launch to ``found``, once for each kind and place."""

    def __init__(self, found: dict[object, Finding], launch: Launch, grid: Grid) -> None:
        self._found, self._launch, self._grid = found, launch, grid

    def place(self, pc: int) -> tuple[str, int]:
        """The file and line of ``pc``, or of the nearest instruction before it that has one."""
        module = self._launch.kernel.module
        for earlier in range(int(pc), module.address - 1, -4):
            if (place := module.source_line(earlier)) and place[1]:
                return place
        return "?", 0

    def where(self, pc: int) -> str:
        """The same, as text."""
        return "{}:{}".format(*self.place(pc))

    def thread(self, thread: int) -> str:
        """A resident thread, by its indices."""
        grid = self._grid
        block = tuple(grid.block_index[:, thread // WARP_SIZE, 0].tolist())
        return f"thread {self.index(int(thread) % (grid.per_block * WARP_SIZE))} of block {block}"

    def index(self, n: int) -> tuple[int, int, int]:
        """The ``threadIdx`` of a block's thread number ``n``."""
        x, y, _ = self._launch.block
        return n % x, n // x % y, n // (x * y)

    def report(
        self, kind: str, pc: int, thread: int | np.ndarray, what: str, other_pc: int | None = None
    ) -> None:
        """``what`` continues a sentence that starts with the thread."""
        place, other = self.place(pc), None if other_pc is None else self.place(other_pc)
        key = kind, frozenset([place, other or place])
        # A missing wait is a race too, and says more.
        if key not in self._found and ("missing wait", key[1]) not in self._found:
            message = f"{self.thread(int(thread))} in {self._launch.kernel.name} {what}"
            self._found[key] = Finding(kind, *place, message, other)
