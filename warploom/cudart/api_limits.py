"""The runtime API: the sizes of the stack, of the buffer of ``printf`` and of the heap."""

import numpy as np

from warploom.arch.errors import OutOfMemory
from warploom.compiler.intrinsics import HEAP_BYTES, HEAP_STATE, OUTPUT_WORDS
from warploom.cudart.codes import Refusal, number, require
from warploom.cudart.context import Context, Limit, handles
from warploom.runtime.device_output import OUTPUT_PLACE

_HEAP_UNIT = 16


@handles("cudaDeviceGetLimit")
def _get_limit(cuda: Context, result: int, limit: int) -> None:
    defaults = {
        number("cudaLimitStackSize"): cuda.device.config.stack_bytes,
        number("cudaLimitPrintfFifoSize"): 4 * OUTPUT_WORDS,
        number("cudaLimitMallocHeapSize"): HEAP_BYTES,
        number("cudaLimitPersistingL2CacheSize"): 0,
    }
    require(limit in defaults, "UnsupportedLimit")
    cuda.put(result, "Q", cuda.limits[limit].size if limit in cuda.limits else defaults[limit])


@handles("cudaDeviceSetLimit")
def _set_limit(cuda: Context, limit: int, size: int) -> None:
    """A stack keeps its whole size: CUDA lets a driver give more than is asked for."""
    if limit == number("cudaLimitStackSize"):
        most = cuda.device.config.stack_bytes
        require(size <= most, why=f"this GPU's stacks have {most} bytes (Config.stack_bytes)")
        return
    if limit == number("cudaLimitPersistingL2CacheSize") and not size:
        return
    movers = {
        number("cudaLimitPrintfFifoSize"): _move_output,
        number("cudaLimitMallocHeapSize"): _move_heap,
    }
    require(limit in movers, "UnsupportedLimit")
    cuda.synchronise()
    cuda.space.suspend()
    try:
        movers[limit](cuda, new := Limit(size))
    except OutOfMemory as error:
        raise Refusal("MemoryAllocation", str(error)) from None
    finally:
        cuda.space.refresh()
    cuda.limits[limit] = new


def _move_output(cuda: Context, limit: Limit) -> None:
    if OUTPUT_PLACE in cuda.module.binary.symbols:
        memory, words = cuda.device._memory, -(-limit.size // 4)
        address = memory.allocate(limit, size := 4 + 4 * words)
        memory.upload(address, np.broadcast_to(np.uint8(0), size), charged=False)
        cuda.set_words(OUTPUT_PLACE, address, words)


def _move_heap(cuda: Context, limit: Limit) -> None:
    """A block has a header and is rounded up to a power of two, which at most doubles it."""
    if (offset := cuda.module.binary.symbols.get(HEAP_STATE)) is None:
        return
    memory = cuda.device._memory
    _, _, _, carved = memory.driver.view(cuda.module.address + offset, 16).view("<u4")
    require(not carved, why="a kernel has already used the heap")
    asked = -(-limit.size // _HEAP_UNIT) * _HEAP_UNIT
    try:
        address = memory.allocate(limit, size := 2 * asked, host_visible=True)
    except OutOfMemory:
        address = memory.allocate(limit, size := asked, host_visible=True)
    cuda.set_words(HEAP_STATE, address, size, asked)
