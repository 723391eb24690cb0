"""What the host has allocated, freed and written in global memory."""

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import Config
from warploom.runtime.code import Code
from warploom.runtime.launch import Launch
from warploom.runtime.observer import Observer
from warploom.tools.sanitize.findings import in_bytes
from warploom.tools.sanitize.shadow import Shadow


class Allocations(Observer):
    """Keeps the shadow of global memory up to date, and the launches that wait to run."""

    def __init__(self, config: Config) -> None:
        self.shadow = Shadow(config.dram_bytes)
        self._waiting: dict[int, Launch] = {}
        self._live: dict[int, int] = {}
        self._freed: dict[int, int] = {}
        self._dropped: list[int] = []  # Freed, but still in `_live`.
        self._extra = range(0)
        self._bounds: np.ndarray | None = None

    def allocated(self, address: int, size: int, *, host_visible: bool = False) -> None:
        """What the host writes directly cannot be seen, and counts as written."""
        self._settle()
        self._live[address], self._bounds = size, None
        self._freed.pop(address, None)
        self.shadow.written[address - GLOBAL_BASE :][:size] = host_visible

    def freed(self, address: int) -> None:
        """The garbage collector calls this at any moment, even while the tables are searched."""
        self._dropped.append(address)

    def _settle(self) -> None:
        """What was freed is remembered, to name a later use."""
        while self._dropped:
            if (address := self._dropped.pop()) in self._live:
                self._freed[address], self._bounds = self._live.pop(address), None

    def loaded(self, module: Code) -> None:
        """A module's variables are one allocation."""
        self.allocated(module.address, module.binary.size, host_visible=True)

    def copied_in(self, address: int, data: np.ndarray) -> None:
        """These bytes now have a value."""
        self.shadow.written[address - GLOBAL_BASE :][: data.size] = True

    def copied_within(self, address: int, source: int, size: int) -> None:
        """A copy of bytes that have no value has none."""
        written = self.shadow.written
        written[address - GLOBAL_BASE :][:size] = written[source - GLOBAL_BASE :][:size]

    def queued(self, launch: Launch, queue: int, arguments_address: int) -> None:
        """The emulator finds the launch by its arguments."""
        self._waiting[arguments_address] = launch

    def begin(self, arguments_address: int) -> Launch:
        """The launch that starts now. It may read its arguments."""
        launch = self._waiting.pop(arguments_address)
        self._extra, self._bounds = (
            range(arguments_address, arguments_address + len(launch.arguments)),
            None,
        )
        self.shadow.written[arguments_address - GLOBAL_BASE :][: len(self._extra)] = True
        return launch

    def outside(self, first: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Which of the ranges from ``first`` up to ``end`` lie in no one allocation."""
        self._settle()
        if self._bounds is None:
            spans = [
                (0, 0),
                (self._extra.start, self._extra.stop),
                *((a, a + n) for a, n in self._live.items()),
            ]
            self._bounds = np.array(sorted(spans), np.int64).T
        starts, ends = self._bounds
        return end > ends[np.searchsorted(starts, first, "right") - 1]

    def explain(self, address: int, size: int) -> tuple[str, str]:
        """The kind of a bad access, and where it went."""
        self._settle()
        for start, length in self._freed.items():
            if start <= address < start + length:
                return "use after free", f"in a freed allocation of {in_bytes(length)}"

        def distance(span: tuple[int, int]) -> int:
            return max(span[0] - address, address + size - span[0] - span[1])

        start, length = nearest = min(self._live.items(), key=distance)
        side = "before the start" if address < start else "past the end"
        return (
            "out of bounds",
            f"{in_bytes(distance(nearest))} {side} of an allocation of {in_bytes(length)}",
        )
