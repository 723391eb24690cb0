"""A compiled module in a device's memory, its kernels, and the checks of their launches."""

import math
import operator
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from warploom.arch.config import GRANULES, WARP_SIZE, Config
from warploom.arch.errors import LaunchError
from warploom.compiler import Binary, KernelInfo
from warploom.compiler.intrinsics import WMMA_SCRATCH
from warploom.compiler.macros import ARCH, USUAL_ARCH
from warploom.runtime.arguments import pack_arguments, warn_of_mismatches
from warploom.runtime.borrowing import tensors_borrowed
from warploom.runtime.code import Code, Entry, Origin
from warploom.runtime.launch import MAX_GRID, SLACK_BYTES, Dimensions, Launch
from warploom.runtime.machine import Machine
from warploom.runtime.source import Source

# Host code needs the CUDA runtime API, which is built on this package. It plugs in by this name: a
# class that is made from a ``Source``, and whose ``function(module, name)`` gives a callable.
_HOST_LIBRARY = "warploom.cudart.library:HostLibrary"


class Module(Code):
    """What ``Device.compile`` returns: ``binary``, loaded at ``address``.

    ``program_arch`` is the ``__CUDA_ARCH__`` of the linked program that it belongs to, if any.
    """

    def __init__(
        self,
        device: Machine,
        binary: Binary,
        source: Source | None = None,
        origin: Origin | None = None,
        *,
        program_arch: int | None = None,
    ) -> None:
        super().__init__(binary, source and source.text, origin)
        self.device, self._source, memory = device, source, device._memory
        self._host: Any = None
        self._arch = program_arch or int(
            str((source.defines if source else {}).get(ARCH, USUAL_ARCH))
        )
        # On a card, a store that strays past an array does not hit the code.
        exposed = origin or program_arch or (source and source.launches_kernels)
        with memory.lock:
            gap = SLACK_BYTES if exposed and memory.top > memory.driver.heap_start else 0
            address = memory.allocate(self, gap + binary.size, code=True) + gap
            memory.load_code(address, self._relocate(address))
            for observer in device._observers:
                observer.loaded(self)

    def kernel(self, name: str) -> "Kernel":
        """A kernel by its name in the source, ``scale`` or ``scale<4>``, or by its mangled name."""
        kernels, wanted = self.binary.kernels, str(name).replace(" ", "")
        found = [k for k in kernels if wanted in (k.symbol, k.name.replace(" ", ""))]
        found = found or [k for k in kernels if k.name.partition("<")[0] == wanted]
        if len(found) == 1:
            return Kernel(self, found[0])
        if found:
            choices = ", ".join(f"{k.name} ({k.symbol})" for k in found)
            raise LaunchError(f"several kernels are named {name}: {choices}")
        known = ", ".join(k.name for k in kernels) or "none"
        raise LaunchError(f"the module has no kernel named {name!r} (it has: {known})")

    def function(self, name: str) -> Callable[..., Any]:
        """A host function by its name in the source, or by its mangled name."""
        if self._source is None:
            raise LaunchError("a module that was loaded from a binary has no host code")
        with self.device._memory.lock:
            self._host = self._host or pkgutil.resolve_name(_HOST_LIBRARY)(self._source)
        return self._host.function(self, str(name))


class Kernel(Entry):
    """A ``__global__`` function. Call it to launch it."""

    def __init__(self, module: Module, info: KernelInfo) -> None:
        super().__init__(module, info)
        self._module = module

    @property
    def module(self) -> Module:
        """The module that holds it."""
        return self._module

    def __call__(
        self,
        grid: Dimensions,
        block: Dimensions,
        args: Sequence[object] = (),
        shared_mem: int = 0,
        accumulator_mem: int = 0,
    ) -> None:
        """Run ``grid`` blocks of ``block`` threads, and return when they have finished.

        Each block gets ``shared_mem`` bytes for its ``extern __shared__`` arrays, and
        ``accumulator_mem`` bytes of accumulator memory. A PyTorch tensor is copied in and back.
        """
        with tensors_borrowed(self.module.device._memory, args) as values:
            launch = prepare(self, grid, block, values, shared_mem, accumulator_mem)
            warn_of_mismatches(self.name, self.info.arguments, args)
            self.module.device._run([launch])


def prepare(
    kernel: Kernel,
    grid: Dimensions,
    block: Dimensions,
    args: Sequence[object],
    shared_mem: int = 0,
    accumulator_mem: int = 0,
) -> Launch:
    """Check a launch of ``kernel``, and raise LaunchError with the cause if it is impossible."""
    device, config = kernel.module.device, kernel.module.device.config
    try:
        grid, block = _dimensions("grid", grid), _dimensions("block", block)
        if any(size > most for size, most in zip(grid, MAX_GRID, strict=True)):
            raise LaunchError(f"the grid {grid} exceeds {MAX_GRID}")
        _fits("threads in a block", math.prod(block), config.max_block_threads)
        if (bound := kernel.info.max_threads) and math.prod(block) > bound:
            raise LaunchError(
                f"its __launch_bounds__ allow {bound} threads in a block, not {math.prod(block)}"
            )
        if (required := kernel.info.required_block) and block != (*required, 1, 1)[:3]:
            raise LaunchError(f"its .reqntid requires a block of {required}, not {block}")
        wanted = _bytes("shared_mem", shared_mem), _bytes("accumulator_mem", accumulator_mem)
        shared, accumulators = block_memory(kernel, math.prod(block), *wanted)
        _fits("bytes of shared memory", shared, config.shared_bytes)
        _fits("bytes of accumulator memory", accumulators, config.accumulator_bytes)
        arguments = pack_arguments(device._memory, kernel.info.arguments, args)
    except LaunchError as error:
        raise LaunchError(f"cannot launch {kernel.name}: {error}") from None
    rounded, accumulators = (-(-size // 16) * 16 for size in (shared, accumulators))
    exact = rounded if kernel.info.uses_wmma else shared  # Its scratch lies at the very top.
    version, memory = kernel.info.fitting(config, math.prod(block)), (rounded, accumulators, exact)
    return Launch(device, kernel, version, grid, block, arguments, tuple(args), *memory)


def forgiving(launch: Launch, config: Config) -> Launch:
    """As on a card, let a kernel stray a little past its arrays, at no cost in occupancy."""
    granule = config.shared_bytes // GRANULES
    allotted = -(-launch.shared_bytes // granule) * granule
    shared = launch.shared_bytes if launch.kernel.info.uses_wmma else allotted
    return replace(launch, shared_bytes=shared, slack=SLACK_BYTES)


def block_memory(
    kernel: Kernel, threads: int, shared_mem: int, accumulator_mem: int
) -> tuple[int, int]:
    """All the bytes of shared and of accumulator memory that a block takes."""
    warps = -(-threads // WARP_SIZE) * kernel.info.uses_wmma
    shared = kernel.info.shared_bytes + shared_mem + warps * WMMA_SCRATCH["shared"]
    return shared, accumulator_mem + warps * WMMA_SCRATCH["accumulator"]


def _dimensions(name: str, value: Any) -> tuple[int, int, int]:  # noqa: ANN401
    try:
        sizes = [operator.index(size) for size in (value if np.ndim(value) else [value])]
    except (TypeError, ValueError):
        sizes = []
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise LaunchError(f"the {name} must be one to three positive integers, got {value!r}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def _bytes(name: str, value: object) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise LaunchError(f"{name} must be a number of bytes, got {value!r}")
    return int(value)


def _fits(what: str, wanted: int, most: int) -> None:
    if wanted > most:
        raise LaunchError(f"it needs {wanted} {what}, and the limit is {most}")
