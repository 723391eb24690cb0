"""A launch in the emulator that can stop before any instruction, and go back to an earlier one.

The emulator is deterministic, so going back is running again: from the memory that the launch began
with, up to the same *tick*. A tick is one instruction of the threads that run together.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.operations import ControlOp
from warploom.refmodels.emulator.executor import Cohort, Step
from warploom.refmodels.emulator.grid import Grid
from warploom.refmodels.emulator.halt import Halt
from warploom.runtime.launch import Launch
from warploom.tools.debug.symbols import Symbols

_RETURN_ADDRESS = 1


class Restart(Exception):
    """Raised by the watcher, to run the launch again from its start."""


class Watcher(Protocol):
    """Who decides where to stop."""

    def before(self, grid: "StoppableGrid") -> None:
        """``grid.cohort`` is about to run ``grid.step``."""

    def halted(self, grid: "StoppableGrid", halt: Halt) -> None:
        """That instruction has faulted."""


class StoppableGrid(Grid):
    """Also follows each thread's calls: ``depth`` of them are open, which ``returns`` lists.

    The kernel itself counts as the first.
    """

    runs_freely = False
    step: Step
    cohort: Cohort

    def __init__(
        self,
        config: Config,
        dram: np.ndarray,
        memory_end: int,
        packet: dict[str, int],
        launch: Launch,
        symbols: Symbols,
        watcher: Watcher,
    ) -> None:
        self.launch, self.symbols, self._watcher = launch, symbols, watcher
        self._begin: Callable[[], None] = lambda: Grid.__init__(
            self, config, dram, memory_end, packet
        )
        self._global = dram[config.total_stack_bytes : memory_end - GLOBAL_BASE]
        self._at_first = self._global.copy()
        self._begin()

    def run(self, limit: int) -> None:
        """Run to the end, however often the watcher goes back."""
        while True:
            self.tick, self.previous = 0, None
            self.depth = np.ones(self.warps.pc.size, np.int64)
            self.returns = np.zeros((1, self.warps.pc.size), np.uint32)
            self._execute, self.executor.execute = self.executor.execute, self._watched
            try:
                try:
                    return super().run(limit)
                except Halt as halt:
                    self._watcher.halted(self, halt)
                    raise
            except Restart:
                self._global[:] = self._at_first
                self._begin()

    def pcs(self, row: int) -> np.ndarray:
        """Of each lane of a warp. The emulator does not store those of the threads that it runs."""
        return np.where(self.running(row), self.step.pc, self.warps.pc[row])

    def running(self, row: int) -> np.ndarray:
        """Which lanes of a warp are in the cohort."""
        return np.isin(row * WARP_SIZE + np.arange(WARP_SIZE), self.cohort.threads)

    def _watched(self, step: Step, cohort: Cohort) -> int | None:
        self.step, self.cohort = step, cohort
        self._watcher.before(self)
        self.tick += 1
        op, threads = step.instruction.op, cohort.threads
        if op in (ControlOp.JAL, ControlOp.JALR) and step.results == [_RETURN_ADDRESS]:
            if self.depth[threads].max() == len(self.returns):
                self.returns = np.pad(self.returns, ((0, 1), (0, 0)))
            self.returns[self.depth[threads], threads] = step.pc
            self.depth[threads] += 1
        elif op is ControlOp.JALR and (step.results, step.sources) == ([0], [_RETURN_ADDRESS]):
            self.depth[threads] -= 1
        self.previous = step, cohort
        return self._execute(step, cohort)
