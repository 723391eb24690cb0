"""The runtime API: launches, and what a program can ask or set about a kernel."""

import math
from dataclasses import replace

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.arch.errors import LaunchError
from warploom.arch.isa import REGISTERS
from warploom.arch.occupancy import occupancy
from warploom.compiler import Argument
from warploom.compiler.projects import symbol_in
from warploom.cudart.api_device import MAX_BLOCK_DEPTH, default_shared_bytes
from warploom.cudart.codes import Refusal, number, require, signed
from warploom.cudart.context import Context, HostKernel, handles
from warploom.cudart.streams import Work
from warploom.runtime.launch import MAX_GRID
from warploom.runtime.module import Kernel, block_memory, forgiving, prepare


@handles("kernel")
def _register(cuda: Context, stub: int, name: int, length: int, tag: int) -> None:
    text = cuda.process.read(name, length).tobytes().decode()
    cuda.kernels[stub] = HostKernel(symbol_in(cuda.module.binary.symbols, text, tag))


def _kernel(cuda: Context, stub: int) -> tuple[Kernel, HostKernel]:
    known = cuda.kernels.get(stub)
    for info in cuda.module.binary.kernels:
        if known and info.symbol == known.symbol:
            return Kernel(cuda.module, info), known
    raise Refusal("InvalidDeviceFunction", f"{stub:#x} is not a kernel that the device has")


def _most_dynamic_bytes(kernel: Kernel, known: HostKernel) -> int:
    if known.most_dynamic_bytes is not None:
        return known.most_dynamic_bytes
    return max(0, default_shared_bytes(kernel.module.device.config) - kernel.info.shared_bytes)


def _most_threads(kernel: Kernel) -> int:
    most = kernel.module.device.config.max_block_threads
    return min(kernel.info.max_threads or most, most)


def _argument(cuda: Context, kernel: Kernel, parameter: Argument, address: int) -> object:
    raw = cuda.space.read(address, parameter.size).tobytes()
    if parameter.kind == "struct":
        return raw
    if parameter.kind == "float":
        return np.frombuffer(raw, f"<f{parameter.size}")[0]
    value = int.from_bytes(raw, "little")
    is_pointer = parameter.kind == "pointer"
    return cuda.device_pointer(value, kernel.name, parameter.name) if is_pointer else value


@handles("cudaLaunchKernel")
def launch(cuda: Context, stub: int, arguments: int, shared: int, stream: int, *sizes: int) -> None:
    """``sizes`` are those of the grid, then of a block."""
    cuda.queue(_launch_work(cuda, stub, arguments, shared, stream, sizes))


@handles("cudaLaunchCooperativeKernel")
def _launch_together(
    cuda: Context, stub: int, arguments: int, shared: int, stream: int, *sizes: int
) -> None:
    work, blocks = _launch_work(cuda, stub, arguments, shared, stream, sizes), math.prod(sizes[:3])
    most = cuda.device.config.cores * _resident_blocks(cuda, stub, math.prod(sizes[3:]), shared)
    why = f"the GPU holds {most} of these blocks at once, not {blocks}"
    require(blocks <= most, "CooperativeLaunchTooLarge", why)
    cuda.queue(replace(work, cooperative=True))


def _launch_work(
    cuda: Context, stub: int, arguments: int, shared: int, stream: int, sizes: tuple[int, ...]
) -> Work:
    (kernel, known), queue = _kernel(cuda, stub), cuda.stream(stream)
    grid, block, parameters = sizes[:3], sizes[3:], kernel.info.arguments
    pointers = cuda.space.read(arguments, 8 * len(parameters)).view(np.uint64).tolist()
    values = [_argument(cuda, kernel, *each) for each in zip(parameters, pointers, strict=True)]
    try:
        launch = prepare(kernel, grid, block, values, shared, known.accumulator_bytes)
        if block[2] > MAX_BLOCK_DEPTH:
            raise LaunchError(f"cannot launch {kernel.name}: blockDim.z exceeds {MAX_BLOCK_DEPTH}")
        if shared > (most := _most_dynamic_bytes(kernel, known)):
            raise LaunchError(
                f"cannot launch {kernel.name}: it needs {shared} bytes of dynamic shared memory,"
                f" and the limit is {most} unless cudaFuncSetAttribute raises it"
            )
    except LaunchError as error:
        if min(sizes):  # An empty launch loses no work.
            cuda.refused_launch = LaunchError(str(error))
        threads, limits = math.prod(block), (*MAX_GRID, 2**32, 2**32, MAX_BLOCK_DEPTH)
        shaped = all(0 < size <= limit for size, limit in zip(sizes, limits, strict=True))
        fits = shaped and threads <= cuda.device.config.max_block_threads
        raise Refusal("InvalidValue" if fits else "InvalidConfiguration", str(error)) from None
    if cuda.device._observers and (place := cuda.process.place()):
        file, _, line = place.rpartition(":")
        launch = replace(launch, place=(file, int(line)))
    return Work(queue, forgiving(launch, cuda.device.config), kind="Kernel")


@handles("cudaFuncSetAttribute")
def _set_attribute(cuda: Context, stub: int, which: int, value: int) -> None:
    (kernel, known), config = _kernel(cuda, stub), cuda.device.config
    if which == number("cudaFuncAttributeMaxDynamicSharedMemorySize"):
        most = config.shared_bytes - kernel.info.shared_bytes
        require(value <= most, why=f"{kernel.name} can have {most} bytes of dynamic shared memory")
        known.most_dynamic_bytes = value
    elif which == number("wlFuncAttributeAccumulatorBytes"):
        require(
            value <= config.accumulator_bytes, why=f"a core has {config.accumulator_bytes} bytes"
        )
        known.accumulator_bytes = value
    else:
        carveout = which == number("cudaFuncAttributePreferredSharedMemoryCarveout")
        require(carveout and -1 <= signed(value) <= 100)
        known.carveout = signed(value)


@handles("cudaFuncSetCacheConfig")
def _set_cache(cuda: Context, stub: int, choice: int) -> None:
    _kernel(cuda, stub)
    require(choice <= number("cudaFuncCachePreferEqual"))


@handles("cudaFuncGetAttributes")
def _attributes(cuda: Context, result: int, stub: int) -> None:
    (kernel, known), config = _kernel(cuda, stub), cuda.device.config
    stack = config.stack_bytes if kernel.info.stack_bytes is None else kernel.info.stack_bytes
    sizes = kernel.info.shared_bytes, cuda.constant_bytes, stack
    version = cuda.module._arch // 10
    facts = _most_threads(kernel), min(kernel.info.registers, REGISTERS - 1), version, version, 0
    cuda.put(result, "3Q7i", *sizes, *facts, _most_dynamic_bytes(kernel, known), known.carveout)


def _resident_blocks(cuda: Context, stub: int, threads: int, shared: int) -> int:
    kernel, known = _kernel(cuda, stub)
    if shared > _most_dynamic_bytes(kernel, known) or threads > _most_threads(kernel):
        return 0
    memory = block_memory(kernel, threads, shared, known.accumulator_bytes)
    config = cuda.device.config
    return occupancy(
        config, threads, *memory, kernel.info.fitting(config, threads).registers
    ).blocks


@handles("cudaOccupancyMaxActiveBlocksPerMultiprocessor")
def _active_blocks(cuda: Context, result: int, stub: int, threads: int, shared: int) -> None:
    require(signed(threads) > 0)
    cuda.put(result, "i", _resident_blocks(cuda, stub, threads, shared))


@handles("cudaOccupancyMaxPotentialBlockSize")
def _best_block(cuda: Context, grid: int, block: int, stub: int, shared: int, most: int) -> None:
    """Of the blocks that keep the most threads resident, the largest."""
    config = cuda.device.config
    bound = _most_threads(_kernel(cuda, stub)[0])
    most = min(most or bound, bound)
    sizes = [most, *range(WARP_SIZE, most, WARP_SIZE)]
    blocks = {threads: _resident_blocks(cuda, stub, threads, shared) for threads in sizes}
    best = max(sizes, key=lambda threads: (threads * blocks[threads], threads))
    cuda.put(grid, "i", blocks[best] * config.cores)
    cuda.put(block, "i", best if blocks[best] else 0)
