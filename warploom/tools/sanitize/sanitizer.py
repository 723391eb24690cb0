"""Sanitizing from Python."""

from collections import deque
from pathlib import Path

from warploom.arch.config import Config
from warploom.arch.errors import KernelFault, OutOfMemory
from warploom.refmodels.emulator import Emulator
from warploom.refmodels.emulator.grid import Grid
from warploom.runtime import Device
from warploom.runtime.allocator import Allocator
from warploom.tools.sanitize.allocations import Allocations
from warploom.tools.sanitize.checked_grid import CheckedGrid
from warploom.tools.sanitize.findings import Finding

_GUARD_BYTES = 4096


class _WaryAllocator(Allocator):
    """Leaves a gap after each allocation, and reuses none until memory runs out."""

    def __init__(self, start: int, end: int) -> None:
        super().__init__(start, end)
        self._quarantine: deque[int] = deque()

    def allocate(self, size: int, preferred_from: int = 0) -> int:
        while True:
            try:
                return super().allocate(size + _GUARD_BYTES, preferred_from)
            except OutOfMemory:
                if not self._quarantine:
                    raise
                super().free(self._quarantine.popleft())

    def free(self, address: int) -> None:
        self._quarantine.append(address)


class _CheckingEmulator(Emulator):
    def __init__(self, config: Config, nan: bool) -> None:
        super().__init__(config)
        self.allocations, self.found = Allocations(config), {}
        self._nan, self._latest = nan, None

    def _make_grid(self, memory_end: int, packet: dict[str, int]) -> Grid:
        time = self._latest.races.time if self._latest else 0
        checks = self.allocations, self.found, time, self._nan
        self._latest = CheckedGrid(self._config, self.dram, memory_end, packet, *checks)
        return self._latest


class Sanitizer:
    """``with Sanitizer() as gpu:`` gives an emulated device on which every kernel is checked.

    A fault that leaves the block is a finding too, and is not raised. With ``nan``, so is the first
    NaN that an instruction makes.
    """

    def __init__(
        self,
        config: Config | str | Path = "default",
        *,
        nan: bool = False,
        max_cycles: int | None = None,
    ) -> None:
        self._config, self._max_cycles = Config.load(config), max_cycles
        self._emulator = _CheckingEmulator(self._config, nan)

    @property
    def findings(self) -> list[Finding]:
        """So far, in the order in which they were met."""
        return list(self._emulator.found.values())

    def __enter__(self) -> Device:
        self._device = device = Device(self._emulator, self._config, self._max_cycles)
        device.backend, device._sanitized = "emu", True
        memory = device._memory
        memory._allocator = _WaryAllocator(memory.driver.heap_start, memory._end)
        device._observers.append(self._emulator.allocations)
        return device

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        self._device.close()
        self._emulator.close()
        return isinstance(error, KernelFault)
