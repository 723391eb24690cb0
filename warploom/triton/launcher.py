"""Our half of a launch: from Triton IR to a module on the device that is meant, and its run."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from triton.compiler.compiler import get_cache_manager

from warploom.arch.config import Config
from warploom.arch.errors import LaunchError
from warploom.arch.occupancy import occupancy
from warploom.compiler import Binary, compile_cuda
from warploom.runtime import Device, Kernel, Module
from warploom.runtime.borrowing import borrowing
from warploom.runtime.code import Origin
from warploom.runtime.launch import Launch
from warploom.runtime.module import forgiving, prepare
from warploom.triton.arguments import device_of, flatten, packed, share_memory
from warploom.triton.lowering import Lowered, lower
from warploom.triton.lowering.locations import listing

_INCLUDE = Path(__file__).parent / "include"
_timings: ContextVar[list[int] | None] = ContextVar("timings", default=None)


class Launcher:
    """Of one specialisation of a kernel. Triton calls it for each launch."""

    def __init__(self, source: Any, metadata: Any) -> None:  # noqa: ANN401
        self._signature, self._metadata = source.signature, metadata
        stages = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json") or {}
        self._ir = {Path(path).suffix: Path(path).read_bytes().decode() for path in stages.values()}
        self.compiled = cache(self._compile)

    def _compile(self, config: Config, debug: bool, aliased: bool) -> tuple[Lowered, Binary]:
        warps, fuse = self._metadata.num_warps, self._metadata.enable_fp_fusion
        lowered = lower(
            self._ir[".generic"], config, warps, fuse=fuse, debug=debug, aliased=aliased
        )
        return lowered, compile_cuda(
            lowered.source,
            include_dirs=[_INCLUDE],
            debug=debug,
            maxrregcount=self._metadata.maxnreg,
        )

    def _load(self, device: Device, aliased: bool) -> tuple[Lowered, Kernel]:
        lowered, binary = self.compiled(device.config, device._debug, aliased)
        if (key := (self, aliased)) not in device._library:
            origin = Origin(listing(self._ir[".ttir"]), lowered.buffers)
            device._library[key] = Module(device, binary, origin=origin)
        return lowered, Kernel(device._library[key], binary.kernels[0])

    def __call__(self, x: int, y: int, z: int, *rest: object) -> None:
        """Run a grid, and return when it has finished."""
        _stream, _function, _packed, _described, _enter, _leave, *args = rest
        name, grid = self._metadata.name, (x, y, z)
        arguments = flatten(self._signature, args)
        device = device_of(name, arguments)
        lowered, kernel = self._load(device, share_memory(device, arguments))
        if 0 in grid:
            return
        if self._metadata.launch_cooperative_grid:
            _require_resident(device.config, lowered, name, math.prod(grid))
        with ExitStack() as stack:
            address_of = borrowing(device._memory, stack)
            values = [
                packed(name, *argument, element, address_of)
                for argument, element in zip(arguments, lowered.parameters, strict=True)
            ]
            memory = lowered.shared_bytes, lowered.accumulator_bytes
            launch = prepare(kernel, grid, lowered.threads, [*values, None], *memory)
            if lowered.scratch_bytes:
                scratch = device.empty((math.prod(grid), lowered.scratch_bytes), np.uint8)
                launch = prepare(kernel, grid, lowered.threads, [*values, scratch], *memory)
            _run(device, forgiving(launch, device.config))


def _require_resident(config: Config, lowered: Lowered, name: str, blocks: int) -> None:
    fit = occupancy(config, lowered.threads, lowered.shared_bytes, lowered.accumulator_bytes)
    if blocks > (most := fit.blocks * config.cores):
        raise LaunchError(f"cannot launch {name}: a cooperative grid has at most {most} blocks")


def _run(device: Device, launch: Launch) -> None:
    if (timings := _timings.get()) is None:
        device._run([launch])
        return
    driver = device._memory.driver
    with driver.lock:
        if not device._measuring:  # Each config then starts alike, with empty caches.
            driver.restart()
        before = driver.cycles()
        device._run([launch])
        timings.append(driver.cycles() - before)


def cycles_of(call: Callable[[], object]) -> int:
    """The cycles of the Triton kernels that ``call`` launches."""
    token = _timings.set(timings := [])
    try:
        call()
    finally:
        _timings.reset(token)
    return sum(timings)
