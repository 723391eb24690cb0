"""The runtime API: a program's start and end, errors, and what it can ask about the device."""

import numpy as np

from warploom.arch.config import CLOCK_HZ, KIB, WARP_SIZE, Config
from warploom.compiler.macros import USUAL_ARCH
from warploom.cudart.codes import Refusal, number, require
from warploom.cudart.context import Context, HostKernel, handles
from warploom.runtime.launch import MAX_GRID

MAX_BLOCK_DEPTH = 64
_ATTRIBUTE_SLOTS = 128
_TEXTURE_AXES = {
    "1D": ["Width"],
    "2D": ["Width", "Height"],
    "3D": ["Width", "Height", "Depth"],
    "1DLayered": ["Width", "Layers"],
    "2DLayered": ["Width", "Height", "Layers"],
}
_TEXTURE_SIZES = [f"MaxTexture{kind}{x}" for kind, axes in _TEXTURE_AXES.items() for x in axes]


def default_shared_bytes(config: Config) -> int:
    """What a block may have without ``cudaFuncSetAttribute``."""
    return min(48 * KIB, config.shared_bytes)


def _attributes(cuda: Context) -> dict[int, int]:
    """Those that are not listed are 0. The capability is at least the program's own."""
    config, capability = cuda.device.config, max(cuda.module._arch, USUAL_ARCH) // 10
    threads, resident = config.max_block_threads, config.warps * WARP_SIZE
    figures = {
        **dict.fromkeys(["MaxThreadsPerBlock", "MaxBlockDimX", "MaxBlockDimY"], threads),
        "MaxBlockDimZ": min(MAX_BLOCK_DEPTH, threads),
        **{f"MaxGridDim{axis}": size for axis, size in zip("XYZ", MAX_GRID, strict=True)},
        "MaxSharedMemoryPerBlock": default_shared_bytes(config),
        "MaxSharedMemoryPerBlockOptin": config.shared_bytes,
        "MaxSharedMemoryPerMultiprocessor": config.shared_bytes,
        "TotalConstantMemory": 64 * KIB,
        "WarpSize": WARP_SIZE,
        "MaxPitch": 2**31 - 1,
        "TextureAlignment": 256,
        "MaxRegistersPerBlock": config.registers * resident,
        "MaxRegistersPerMultiprocessor": config.registers * resident,
        "MultiProcessorCount": config.cores,
        "MaxThreadsPerMultiProcessor": resident,
        "MaxBlocksPerMultiprocessor": config.blocks,
        "ClockRate": CLOCK_HZ // 1000,
        "MemoryClockRate": CLOCK_HZ // 1000,
        "GlobalMemoryBusWidth": 8 * config.dram_bytes_per_cycle // 2,  # At double data rate.
        "L2CacheSize": config.l2_bytes,
        "ComputeCapabilityMajor": capability // 10,
        "ComputeCapabilityMinor": capability % 10,
        "ConcurrentKernels": config.queues > 1,
        **dict.fromkeys(["GlobalL1CacheSupported", "LocalL1CacheSupported"], config.l1_bytes > 0),
        **dict.fromkeys(["KernelExecTimeout", "CanMapHostMemory", "UnifiedAddressing"], 1),
        **dict.fromkeys(["ManagedMemory", "MemoryPoolsSupported", "CooperativeLaunch"], 1),
        **dict.fromkeys(["TexturePitchAlignment", "SurfaceAlignment"], 32),
        **dict.fromkeys(_TEXTURE_SIZES, 1 << 16),  # A coordinate then keeps 8 bits of fraction.
    }
    return {number(f"cudaDevAttr{name}"): int(value) for name, value in figures.items()}


@handles("start")
def _start(
    cuda: Context, base: int, managed: int, managed_end: int, malloc: int, free: int
) -> None:
    cuda.base, cuda.malloc, cuda.free = base, malloc, free
    cuda.managed = range(managed, managed_end)


@handles("finish")
def _finish(cuda: Context, _: int) -> None:
    cuda.drain()


@handles("cudaDeviceSynchronize")
def _synchronise(cuda: Context) -> None:
    cuda.require_no_capture(even_relaxed=True)
    cuda.synchronise()


@handles("cudaDeviceReset")
def _reset(cuda: Context) -> None:
    cuda.drain()
    cuda.space.suspend()
    for address in list(cuda.space.allocations):
        cuda.space.free(address)
    # All of the module, for the sake of its heap and of variables that the host has no name for.
    image = np.frombuffer(cuda.module.binary.image(cuda.module.address), np.uint8)
    cuda.device._memory.upload(cuda.module.address, image, charged=False)
    cuda.space.refresh()
    cuda.space.registered.clear()
    cuda.kernels = {stub: HostKernel(kernel.symbol) for stub, kernel in cuda.kernels.items()}
    cuda.fault, cuda.handles, cuda.limits, cuda.last_errors = None, {}, {}, {}
    cuda.device_flags, cuda.pool_threshold, cuda.captures = 0, 0, []


@handles("cudaGetLastError")
def _get_last_error(cuda: Context) -> int:
    cuda.refused_launch = None
    return cuda.last_errors.pop(cuda.thread, 0)


@handles("cudaPeekAtLastError")
def _peek_at_last_error(cuda: Context) -> int:
    cuda.refused_launch = None
    return cuda.last_errors.get(cuda.thread, 0)


@handles("cudaGetDeviceCount")
def _count(cuda: Context, result: int) -> None:
    cuda.put(result, "i", 1)


@handles("cudaGetDevice")
def _get_device(cuda: Context, result: int) -> None:
    cuda.put(result, "i", 0)


@handles("cudaSetDevice")
def _set_device(_: Context, device: int) -> None:
    require(device == 0, "InvalidDevice")


@handles("cudaDeviceCanAccessPeer")
def _can_access(cuda: Context, result: int, device: int, peer: int) -> None:
    require(device == peer == 0, "InvalidDevice")
    cuda.put(result, "i", 0)


@handles("cudaDeviceEnablePeerAccess", "cudaDeviceDisablePeerAccess")
def _peer_access(*_: object) -> None:
    raise Refusal("InvalidDevice", "there is no other device")


@handles("cudaCtxResetPersistingL2Cache")
def _reset_persisting(_: Context) -> None:
    """No line of the L2 persists."""


@handles("cudaSetDeviceFlags")
def _set_flags(cuda: Context, flags: int) -> None:
    require(flags < 0x100)
    cuda.device_flags = flags


@handles("cudaGetDeviceFlags")
def _get_flags(cuda: Context, result: int) -> None:
    cuda.put(result, "I", cuda.device_flags | number("cudaDeviceMapHost"))


@handles("cudaDriverGetVersion", "cudaRuntimeGetVersion")
def _version(cuda: Context, result: int, version: int) -> None:
    cuda.put(result, "i", version)


@handles("cudaDeviceGetAttribute")
def _attribute(cuda: Context, result: int, which: int, device: int) -> None:
    require(device == 0, "InvalidDevice")
    require(0 < which < _ATTRIBUTE_SLOTS)
    cuda.put(result, "i", _attributes(cuda).get(which, 0))


@handles("cudaGetDeviceProperties")
def _properties(cuda: Context, result: int, device: int, figures: int) -> None:
    require(device == 0, "InvalidDevice")
    require(result)
    known = _attributes(cuda)
    cuda.put(figures, f"{_ATTRIBUTE_SLOTS}i", *(known.get(n, 0) for n in range(_ATTRIBUTE_SLOTS)))


@handles("cudaDeviceSetCacheConfig")
def _prefer_cache(_: Context, choice: int) -> None:
    """The L1 and shared memory have fixed sizes, so a preference changes nothing."""
    require(choice <= number("cudaFuncCachePreferEqual"))


@handles("cudaDeviceSetSharedMemConfig")
def _prefer_banks(_: Context, choice: int) -> None:
    """As on every card since Maxwell, a bank is four bytes wide whatever is asked for."""
    require(choice <= number("cudaSharedMemBankSizeEightByte"))


@handles("cudaProfilerStart", "cudaProfilerStop")
def _mark_profile(_: Context) -> None:
    """A profile always covers the whole program."""
