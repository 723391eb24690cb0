"""A GPU behind its port: its memory, the launches that run on it, and what they cost."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import Config
from warploom.arch.errors import Error, InputError, KernelFault, LaunchError, Timeout
from warploom.arch.finalizers import finalizer
from warploom.arch.port import Port
from warploom.runtime.device_output import device_output
from warploom.runtime.driver import Driver
from warploom.runtime.launch import Launch
from warploom.runtime.measurement import DeviceInfo, Measurement
from warploom.runtime.memory import Memory
from warploom.runtime.observer import Observer

# Without ``max_cycles``, an endless kernel is stopped after minutes. The emulator runs the warps of
# a launch side by side, so it can afford more instructions the more of them there are.
_RTL_CYCLES = 20_000_000
_EMULATED_INSTRUCTIONS_PER_WARP, _EMULATED_WARPS = 2_000_000, 256
_LIBRARY_CYCLES = 1 << 40
_RAISE_IT = "That is the default limit. max_cycles, --max-cycles or WARPLOOM_MAX_CYCLES raises it."


class Program(Protocol):
    """A process that uses a device's memory, and so has to end with the device."""

    def end(self) -> None:
        """End the process, if it still runs."""


class Machine:
    """The part of ``Device`` that arrays and modules are built on."""

    def __init__(
        self, backend: str | Port, config: Config | str | Path, max_cycles: int | None
    ) -> None:
        self.config = Config.load(config)
        self.info = DeviceInfo.of(self.config)
        self.max_cycles = max_cycles
        self.backend = backend if isinstance(backend, str) else "rtl"
        port = open_port(backend, self.config)
        self._release = finalizer(self, port.close if port is not backend else int)
        self._observers: list[Observer] = []
        driver = Driver(port, self.config, self._observers)
        self._memory = Memory(driver, GLOBAL_BASE + self.config.dram_bytes)
        self._measuring = False
        self._programs: weakref.WeakSet[Program] = weakref.WeakSet()

    @property
    def max_cycles(self) -> int | None:
        """The bound on each launch; None is a generous default."""
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, limit: int | None) -> None:
        if limit is not None and not (isinstance(limit, int | np.integer) and limit > 0):
            raise InputError(f"max_cycles must be a positive integer, got {limit!r}")
        self._max_cycles = limit and min(int(limit), _LIBRARY_CYCLES)

    def close(self) -> None:
        """End the simulator, after any launch in progress. A forked child leaves it running."""
        if self._memory.lock.is_inherited:
            return
        with self._memory.lock:
            for program in list(self._programs):
                program.end()
            self._memory.close()
            self._release()

    @contextmanager
    def measure(self) -> Iterator[Measurement]:
        """Count the cycles and events of a ``with`` block, which starts with empty caches."""
        memory, run = self._memory, Measurement()
        with memory.lock:
            if self._measuring:
                raise Error("measurements cannot be nested")
            memory.driver.restart()
            memory.copied_bytes, self._measuring = 0, True
        try:
            with memory.repeatable():
                yield run
        finally:
            self._measuring = False
            if self._release.alive:
                run._finish(memory.driver.counters(), memory.copied_bytes)

    def _run(
        self, launches: Sequence[Launch], *, known_to_end: bool = False, timed: bool = False
    ) -> list[int]:
        """Queue ``launches`` back to back, and return, as ``Driver.run``, when all have ended."""
        with self._memory.lock:
            driver, limit = self._memory.driver, _LIBRARY_CYCLES if known_to_end else _RTL_CYCLES
            if self.backend == "emu" and not known_to_end:
                warps = max(launch.warps for launch in launches)
                limit = _EMULATED_INSTRUCTIONS_PER_WARP * min(warps, _EMULATED_WARPS)
            end = self._memory.top + max((launch.slack for launch in launches), default=0)
            end = min(end, GLOBAL_BASE + self.config.dram_bytes)
            try:
                with device_output(driver, launches):
                    return driver.run(launches, end, self.max_cycles or limit, timed=timed)
            except Timeout as error:
                raise error if self.max_cycles else Timeout(f"{error}\n{_RAISE_IT}") from None
            except (KernelFault, LaunchError):
                raise
            except BaseException:  # Ctrl-C, say: the GPU is left in the middle of a launch.
                self.close()
                raise


def open_port(
    backend: str | Port, config: Config, progress: Callable[[str], None] | None = None
) -> Port:
    """Each back end is imported on demand: the RTL's brings Amaranth and cocotb with it."""
    if backend == "rtl":
        from warploom.sim.rtl import RtlPort

        return RtlPort(config, progress=progress)
    if backend == "emu":
        from warploom.refmodels.emulator import Emulator

        return Emulator(config)
    if isinstance(backend, str) or not hasattr(backend, "wait_for_interrupt"):
        raise InputError(f"the backend must be 'rtl' or 'emu', got {backend!r}")
    return backend
