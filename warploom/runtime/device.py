"""A GPU, simulated or emulated, as Python code uses it."""

import operator
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import Config
from warploom.arch.errors import Error, InputError, KernelFault, LaunchError, Timeout
from warploom.arch.port import Port
from warploom.compiler import compile_cuda
from warploom.runtime import open_devices
from warploom.runtime.array import Array
from warploom.runtime.device_output import device_output
from warploom.runtime.driver import Driver
from warploom.runtime.host.library import HostLibrary
from warploom.runtime.host.process import HostProcess
from warploom.runtime.host_data import as_numpy
from warploom.runtime.launch import Launch
from warploom.runtime.measurement import DeviceInfo, Measurement
from warploom.runtime.memory import Memory
from warploom.runtime.module import Module
from warploom.runtime.observer import Observer

# Without ``max_cycles``, an endless kernel is stopped after minutes. The emulator runs the warps of
# a launch side by side, so it can afford more instructions the more of them there are.
_RTL_CYCLES = 20_000_000
_EMULATED_INSTRUCTIONS_PER_WARP, _EMULATED_WARPS = 2_000_000, 256
_LIBRARY_CYCLES = 1 << 40


class Device:
    """One GPU with its memory.

    Args:
        backend: ``"rtl"``, ``"emu"``, or a ``Port`` to a GPU, which is left open at the end.
        config: The name of a preset, the path of a TOML file, or a ``Config``.
        max_cycles: A launch that runs for longer raises ``Timeout``. The emulator counts warp
            instructions.
    """

    def __new__(cls, *_: object, **__: object) -> "Device":
        """Under a tool, a script gets the tool's device."""
        return open_devices.lent_device() or super().__new__(cls)

    def __init__(
        self,
        backend: str | Port = "rtl",
        config: Config | str | Path = "default",
        max_cycles: int | None = None,
    ) -> None:
        if self is open_devices.lent_device():
            self.max_cycles = self.max_cycles or max_cycles
            return
        self.config = Config.load(config)
        self.info = DeviceInfo.of(self.config)
        self.max_cycles = max_cycles
        self.backend = backend if isinstance(backend, str) else "rtl"
        port = open_port(backend, self.config)
        self._release = weakref.finalize(self, port.close if port is not backend else int)
        self._observers: list[Observer] = []
        self._debug = False  # Compile without optimisation, and with variables for a debugger.
        self._sanitized = False  # Compile so that the sanitizer sees variables that are not set.
        driver = Driver(port, self.config, self._observers)
        self._memory = Memory(driver, GLOBAL_BASE + self.config.dram_bytes)
        self._measuring = False
        self._programs: weakref.WeakSet[HostProcess] = weakref.WeakSet()
        self._library: dict[object, Module] = {}  # The modules of ``warploom.ops``.
        open_devices.opened(self)

    @property
    def max_cycles(self) -> int | None:
        """The bound on each launch; None is a generous default."""
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, limit: int | None) -> None:
        if limit is not None and not (isinstance(limit, int | np.integer) and limit > 0):
            raise InputError(f"max_cycles must be a positive integer, got {limit!r}")
        self._max_cycles = limit and min(int(limit), _LIBRARY_CYCLES)

    def __enter__(self) -> Self:
        if self._release.alive:
            open_devices.opened(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the simulator. The device's arrays and modules cannot be used afterwards."""
        if self is open_devices.lent_device():
            return
        open_devices.closed(self)
        for program in list(self._programs):
            program.end()
        self._memory.close()
        self._library.clear()
        self._release()

    def asarray(self, data: object, dtype: DTypeLike | None = None) -> Array:
        """Copy ``data``, of any byte order and strides, into a row-major array on the device.

        It may be anything that NumPy takes, or that has the buffer protocol or DLPack.
        """
        if isinstance(data, Array):
            if data.device is self and (dtype is None or _dtype(dtype) == data.dtype):
                return data
            data = data.get()
        host = as_numpy(data, dtype)
        array = self.empty(host.shape, host.dtype)
        raw = np.ascontiguousarray(host, array.dtype).reshape(-1).view(np.uint8)
        self._memory.upload(array.ptr, raw)
        return array

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Array:
        """An array that holds whatever its memory held."""
        return Array(self, _shape(shape), _dtype(dtype))

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Array:
        """An array of zeros, which the host copies in."""
        array = self.empty(shape, dtype)
        array.zero_()
        return array

    def compile(
        self,
        source: str | os.PathLike[str],
        *,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[str | os.PathLike[str]] = (),
    ) -> Module:
        """Compile and load a CUDA file (a ``Path``) or CUDA text (a string)."""
        single = isinstance(include_dirs, str | os.PathLike)
        include_dirs = [
            Path(each).absolute() for each in ([include_dirs] if single else include_dirs)
        ]
        binary = compile_cuda(
            source,
            defines=defines,
            include_dirs=include_dirs,
            debug=self._debug,
            sanitized=self._sanitized,
        )
        if binary.warnings:
            print(binary.warnings.rstrip(), file=sys.stderr, flush=True)
        host = HostLibrary(source, defines, include_dirs)
        return Module(self, binary, source if isinstance(source, str) else None, host)

    @contextmanager
    def measure(self) -> Iterator[Measurement]:
        """Count the cycles and events of a ``with`` block, which starts with empty caches."""
        if self._measuring:
            raise Error("measurements cannot be nested")
        memory, run = self._memory, Measurement()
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
        driver, limit = self._memory.driver, _LIBRARY_CYCLES if known_to_end else _RTL_CYCLES
        if self.backend == "emu" and not known_to_end:
            warps = max(launch.warps for launch in launches)
            limit = _EMULATED_INSTRUCTIONS_PER_WARP * min(warps, _EMULATED_WARPS)
        end = self._memory.top + max((launch.slack for launch in launches), default=0)
        end = min(end, GLOBAL_BASE + self.config.dram_bytes)
        try:
            with device_output(driver, launches):
                return driver.run(launches, end, self.max_cycles or limit, timed=timed)
        except (KernelFault, Timeout, LaunchError):
            raise
        except BaseException:  # Ctrl-C, say: the GPU is left in the middle of a launch.
            self.close()
            raise

    def __repr__(self) -> str:
        return f"<warploom.Device {self.backend}, {self.config.cores} cores>"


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


def _shape(shape: Any) -> tuple[int, ...]:  # noqa: ANN401
    try:
        sizes = tuple(map(operator.index, shape if np.ndim(shape) else [shape]))
    except (TypeError, ValueError):
        sizes = (-1,)
    if any(size < 0 for size in sizes):
        raise InputError(f"a shape is made of integers from 0 up, got {shape!r}")
    return sizes


def _dtype(dtype: DTypeLike) -> np.dtype:
    try:
        found = np.dtype(dtype)
    except (TypeError, ValueError):
        raise InputError(f"{dtype!r} is not a dtype") from None
    if found.kind not in "biufcV" or found.hasobject or not found.itemsize or found.shape:
        raise InputError(f"a device array holds numbers or records of them, got dtype {found}")
    return found.newbyteorder("=")
