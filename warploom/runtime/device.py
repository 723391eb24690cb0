"""A GPU, simulated or emulated, as Python code uses it."""

import operator
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.arch.port import Port
from warploom.compiler import compile_cuda
from warploom.compiler.macros import with_arch
from warploom.runtime.array_methods import ArrayMethods, operate
from warploom.runtime.host_data import as_numpy, numpy_dtype
from warploom.runtime.machine import Machine
from warploom.runtime.module import Module
from warploom.runtime.open_devices import OpenDevices
from warploom.runtime.source import Source

DEVICES: "OpenDevices[Device]" = OpenDevices()


class Array(ArrayMethods):
    """An array on a device, at address ``ptr``, that behaves as CuPy's does.

    ``Device.asarray``, ``empty``, ``zeros`` and their kin make one. Its memory is freed with it
    and its last view.
    """

    def __init__(self, device: "Device", shape: tuple[int, ...], dtype: np.dtype) -> None:
        super().__init__(device._memory, shape, dtype)
        self.device = device

    def clone(self) -> "Array":
        """A copy, made through the host."""
        return self.device.asarray(self.get())


class Device(Machine):
    """One GPU with its memory. Threads may share it, and take turns; a forked child may not.

    Args:
        backend: ``"rtl"``, ``"emu"``, or a ``Port`` to a GPU, which is left open at the end.
        config: The name of a preset, the path of a TOML file, or a ``Config``.
        max_cycles: A launch that runs for longer raises ``Timeout``. The emulator counts warp
            instructions.
    """

    def __new__(cls, *_: object, **__: object) -> "Device":
        """Under a tool, a script gets the tool's device."""
        return DEVICES.lent or super().__new__(cls)

    def __init__(
        self,
        backend: str | Port = "rtl",
        config: Config | str | Path = "default",
        max_cycles: int | None = None,
    ) -> None:
        if self is DEVICES.lent:
            self.max_cycles = self.max_cycles or max_cycles
            return
        super().__init__(backend, config, max_cycles)
        self._debug = False  # Compile without optimisation, and with variables for a debugger.
        self._sanitized = False  # Compile so that the sanitizer sees variables that are not set.
        self._library: dict[object, Module] = {}  # The modules of ``warploom.ops``.
        DEVICES.opened(self)

    def __enter__(self) -> Self:
        if self._release.alive:
            DEVICES.opened(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the simulator. The device's arrays and modules cannot be used afterwards."""
        if self is DEVICES.lent:
            return
        DEVICES.closed(self)
        super().close()
        self._library.clear()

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

    def ones(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Array:
        """An array of ones, which the GPU writes."""
        return self.full(shape, 1, dtype)

    def full(
        self, shape: int | Sequence[int], fill_value: object, dtype: DTypeLike | None = None
    ) -> Array:
        """An array that the GPU fills. Without a ``dtype`` it has that of the value."""
        if dtype is None:
            is_ours = isinstance(fill_value, Array)
            dtype = (fill_value if is_ours else as_numpy(fill_value, None)).dtype
        array = self.empty(shape, dtype)
        array.fill(fill_value)
        return array

    def arange(
        self,
        start: float,
        stop: float | None = None,
        step: float = 1,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """As ``np.arange``, computed by the GPU."""
        return operate(
            "arange", self, *((0, start) if stop is None else (start, stop)), step, dtype
        )

    def linspace(
        self,
        start: float,
        stop: float,
        num: int = 50,
        endpoint: bool = True,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Array:
        """As ``np.linspace``, computed by the GPU."""
        return operate("linspace", self, start, stop, num, endpoint, dtype)

    def eye(self, N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = np.float64) -> Array:  # noqa: N803
        """As ``np.eye``, written by the GPU."""
        array = self.full((N, N if M is None else M), 0, dtype)
        array.diagonal(k).fill(1)
        return array

    def compile(
        self,
        source: str | os.PathLike[str],
        *,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[str | os.PathLike[str]] = (),
        maxrregcount: int | None = None,
        arch: str | None = None,
    ) -> Module:
        """Compile and load a CUDA or ``.ptx`` file (a ``Path``), or CUDA text (a string).

        ``maxrregcount`` is the most registers that a thread may have. ``arch``, such as
        ``"sm_80"``, sets ``__CUDA_ARCH__``.
        """
        defines = with_arch(defines, arch)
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
            maxrregcount=maxrregcount,
            config=self.config,
        )
        if binary.warnings:
            print(binary.warnings.rstrip(), file=sys.stderr, flush=True)
        return Module(self, binary, Source(source, defines, include_dirs))

    def __repr__(self) -> str:
        return f"<warploom.Device {self.backend}, {self.config.cores} cores>"


def current_config() -> Config:
    """That of the current device, or else the default."""
    return device.config if (device := DEVICES.current) else Config()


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
        found = numpy_dtype(dtype)
    except (TypeError, ValueError):
        raise InputError(f"{dtype!r} is not a dtype") from None
    if found.kind not in "biufcV" or found.hasobject or not found.itemsize or found.shape:
        raise InputError(f"a device array holds numbers or records of them, got dtype {found}")
    return found.newbyteorder("=")
