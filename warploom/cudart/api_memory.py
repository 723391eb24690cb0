"""The runtime API: allocations, copies and symbols."""

import numpy as np

from warploom.arch.errors import OutOfMemory
from warploom.cudart.address_space import Variable
from warploom.cudart.codes import Refusal, number, require, signed
from warploom.cudart.context import Context, handles
from warploom.cudart.streams import Work
from warploom.runtime.allocator import ALIGNMENT

_TO_DEVICE, _FROM_DEVICE, _ANY = 1, 2, 4  # The bits of a cudaMemcpyKind.
_HOST = -1  # cudaCpuDeviceId.


def _allocate(cuda: Context, kind: str, result: int, size: int) -> None:
    require(result, why="the pointer for the result is null")
    try:
        cuda.put(result, "Q", cuda.space.allocate(kind, size) if size else 0)
    except OutOfMemory as error:
        cuda.put(result, "Q", 0)
        raise Refusal("MemoryAllocation", str(error)) from None


@handles("cudaMalloc", "cudaMallocAsync")
def _malloc(cuda: Context, result: int, size: int, stream: int = 0) -> None:
    cuda.stream(stream)
    _allocate(cuda, "Device", result, size)


@handles("cudaMallocPitch")
def _malloc_pitch(cuda: Context, result: int, pitch_result: int, width: int, height: int) -> None:
    pitch = -(-width // ALIGNMENT) * ALIGNMENT
    require(pitch < 2**31)
    cuda.put(pitch_result, "Q", pitch)
    _allocate(cuda, "Device", result, pitch * height)


@handles("cudaMallocManaged")
def _malloc_managed(cuda: Context, result: int, size: int, flags: int) -> None:
    require(size and flags in (number("cudaMemAttachGlobal"), number("cudaMemAttachHost")))
    _allocate(cuda, "Managed", result, size)


@handles("cudaMallocHost", "cudaHostAlloc")
def _malloc_host(cuda: Context, result: int, size: int, flags: int) -> None:
    require(flags < 2 * number("cudaHostAllocWriteCombined"))
    _allocate(cuda, "Host", result, size)


def _owns(cuda: Context, pointer: int, *kinds: str) -> bool:
    """Whether there is something to free. An array of Python's stays, and that is no error."""
    own, extent = cuda.space.allocations.get(pointer), cuda.space.extent(pointer)
    if pointer:
        starts = extent is not None and extent.start == pointer
        require(starts, why=f"{pointer:#x} was never allocated, or has been freed")
        kind = cuda.space.kind(pointer)
        other = "cudaFreeHost" if kind == "Host" else "cudaFree"
        require(kind in kinds, why=f"{pointer:#x} is for {other} to free")
    return own is not None


@handles("cudaFree")
def _free(cuda: Context, pointer: int) -> None:
    cuda.synchronise()
    if _owns(cuda, pointer, "Device", "Managed"):
        cuda.space.free(pointer)


@handles("cudaFreeHost")
def _free_host(cuda: Context, pointer: int) -> None:
    cuda.synchronise()
    if _owns(cuda, pointer, "Host"):
        cuda.space.free(pointer)


@handles("cudaFreeAsync")
def _free_async(cuda: Context, pointer: int, stream: int) -> None:
    if _owns(cuda, pointer, "Device"):
        cuda.queue(Work(cuda.stream(stream), action=lambda: cuda.space.free(pointer)))


@handles("touch")
def _touch(cuda: Context, address: int) -> int:
    """The program has read or written device memory itself: show it the kernels' results."""
    cuda.drain()
    return cuda.space.touch(address)


@handles("cudaMemGetInfo")
def _memory_info(cuda: Context, free: int, total: int) -> None:
    cuda.put(free, "Q", cuda.device._memory.free_bytes)
    cuda.put(total, "Q", cuda.device.config.dram_bytes)


@handles("cudaPointerGetAttributes")
def _pointer_attributes(cuda: Context, result: int, pointer: int) -> None:
    kind = cuda.space.kind(pointer) if cuda.space.translate(pointer) == pointer else "Managed"
    known = kind != "Unregistered"
    on_host = pointer * (kind != "Device")
    kind = "Host" if cuda.space.is_registered(pointer) else kind  # But not mapped.
    code, device = number(f"cudaMemoryType{kind}"), -2 if kind == "Unregistered" else 0
    cuda.put(result, "iiQQ", code, device, pointer * known, on_host)


@handles("cudaHostGetDevicePointer")
def _device_pointer(cuda: Context, result: int, pointer: int, flags: int) -> None:
    pinned = cuda.space.kind(pointer) == "Host"
    require(pinned and not flags, why="only memory from cudaHostAlloc can be mapped")
    cuda.put(result, "Q", pointer)


@handles("cudaHostRegister")
def _register(cuda: Context, pointer: int, size: int, flags: int) -> None:
    """Copies then use the memory in the order of their stream. Kernels still cannot reach it."""
    space, end = cuda.space, pointer + size
    require(pointer and size and flags < 2 * number("cudaHostRegisterMapped"))
    overlaps = any(pointer < part.stop and part.start < end for part in space.registered)
    require(not overlaps and space.kind(pointer) != "Host", "HostMemoryAlreadyRegistered")
    require(not space.on_device(pointer, size), why=f"{pointer:#x} is not host memory")
    space.registered.append(range(pointer, end))


@handles("cudaHostUnregister")
def _unregister(cuda: Context, pointer: int) -> None:
    others = [part for part in cuda.space.registered if part.start != pointer]
    require(others != cuda.space.registered, "HostMemoryNotRegistered")
    cuda.synchronise()
    cuda.space.registered = others


# Managed memory never moves, so these three hints are only checked.


def _require_managed(cuda: Context, pointer: int, size: int, device: int = 0) -> None:
    require(cuda.space.kind(pointer) == "Managed" or cuda.space.translate(pointer) != pointer)
    _checked(cuda, "range", pointer, size, on_device=True)
    require(signed(device) in (0, _HOST), "InvalidDevice")


@handles("cudaMemPrefetchAsync")
def _prefetch(cuda: Context, pointer: int, size: int, device: int, flags: int, stream: int) -> None:
    cuda.stream(stream)
    require(not flags)
    _require_managed(cuda, pointer, size, device)


@handles("cudaMemAdvise")
def _advise(cuda: Context, pointer: int, size: int, advice: int, device: int) -> None:
    require(0 < advice <= number("cudaMemAdviseUnsetAccessedBy"))
    names = ("SetPreferredLocation", "SetAccessedBy", "UnsetAccessedBy")
    names_a_device = advice in [number(f"cudaMemAdvise{name}") for name in names]
    _require_managed(cuda, pointer, size, device * names_a_device)


@handles("cudaStreamAttachMemAsync")
def _attach(cuda: Context, stream: int, pointer: int, size: int, flags: int) -> None:
    cuda.stream(stream)
    require(flags in [number(f"cudaMemAttach{name}") for name in ("Global", "Host", "Single")])
    _require_managed(cuda, pointer, size)


def _checked(cuda: Context, role: str, pointer: int, size: int, on_device: object) -> int:
    """The address of one side of a copy. Whether host memory is there shows when it is used."""
    require(pointer, why=f"the {role} is a null pointer")
    pointer = cuda.space.translate(pointer)
    if not cuda.space.on_device(pointer):
        require(not on_device, why=f"the {role} {pointer:#x} is not a device pointer")
        require(not cuda.space.on_device(pointer, size), why=f"the {role} is not {size} bytes long")
    elif (extent := cuda.space.extent(pointer)) is None:
        raise Refusal(
            "InvalidValue", f"the {role} {pointer:#x} is not allocated, or has been freed"
        )
    elif size > (room := extent.stop - pointer):
        raise Refusal("InvalidValue", f"the {role} has room for {room} bytes, not for {size}")
    return pointer


def _rows(pointer: int, pitch: int, height: int) -> range:
    return range(pointer, pointer + pitch * height, pitch)


@handles("cudaMemcpy2D", "cudaMemcpy2DAsync")
def _copy_2d(
    cuda: Context,
    to: int,
    to_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int | None = None,
) -> None:
    """Where a pointer points decides the direction, as with unified addressing."""
    queue, space = cuda.stream(stream or 0), cuda.space
    require(kind <= _ANY, "InvalidMemcpyDirection")
    require(width <= min(to_pitch, source_pitch), "InvalidPitchValue")
    if not width * height:
        return
    to = _checked(cuda, "destination", to, to_pitch * (height - 1) + width, kind & _TO_DEVICE)
    source_bytes = source_pitch * (height - 1) + width
    source = _checked(cuda, "source", source, source_bytes, kind & _FROM_DEVICE)

    def fetch() -> list[np.ndarray]:
        return [space.read(row, width) for row in _rows(source, source_pitch, height)]

    def copy() -> None:
        for n, data in enumerate(staged or fetch()):
            space.write(row := to + n * to_pitch, data)
            space.note_source(row, source + n * source_pitch, width)

    # The program may reuse or read pageable memory as soon as the call returns.
    waits = stream is None or space.is_pageable(to)
    staged = fetch() if space.is_pageable(source) and not waits else None
    cuda.queue(Work(queue, action=copy))
    if waits:
        cuda.synchronise()


@handles("cudaMemcpy", "cudaMemcpyAsync")
def _copy(cuda: Context, to: int, source: int, size: int, kind: int, *stream: int) -> None:
    _copy_2d(cuda, to, size, source, size, size, 1, kind, *stream)


@handles("cudaMemset2D", "cudaMemset2DAsync")
def _set_2d(
    cuda: Context,
    to: int,
    pitch: int,
    byte: int,
    width: int,
    height: int,
    stream: int | None = None,
) -> None:
    queue = cuda.stream(stream or 0)
    require(width <= pitch)
    if not width * height:
        return
    address = _checked(cuda, "destination", to, pitch * (height - 1) + width, on_device=True)

    def fill() -> None:
        for row in _rows(address, pitch, height):
            cuda.space.write(row, np.broadcast_to(np.uint8(byte & 0xFF), width))

    cuda.queue(Work(queue, action=fill))
    if stream is None and cuda.space.kind(to) != "Device":
        cuda.synchronise()


@handles("cudaMemset", "cudaMemsetAsync")
def _set(cuda: Context, to: int, byte: int, size: int, *stream: int) -> None:
    _set_2d(cuda, to, size, byte, size, 1, *stream)


@handles("variable")
def _register_variable(
    cuda: Context, copy: int, name: int, length: int, size: int, constant: int
) -> None:
    offset = cuda.module.binary.symbols.get(cuda.process.read(name, length).tobytes().decode())
    if offset is not None:
        cuda.variables[copy] = Variable(copy, cuda.module.address + offset, size)
        cuda.constant_bytes += size * bool(constant)
        if copy in cuda.managed:
            cuda.space.manage(cuda.variables[copy])


def _symbol(cuda: Context, symbol: int, offset: int = 0, size: int = 0) -> Variable:
    require(
        symbol in cuda.variables, "InvalidSymbol", "that is no __device__ or __constant__ variable"
    )
    found = cuda.variables[symbol]
    require(offset + size <= found.size, why=f"the variable has only {found.size} bytes")
    return found


@handles("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def _to_symbol(
    cuda: Context, symbol: int, source: int, size: int, offset: int, kind: int, *stream: int
) -> None:
    address = _symbol(cuda, symbol, offset, size).address + offset
    require(kind & (_TO_DEVICE | _ANY), "InvalidMemcpyDirection")
    _copy(cuda, address, source, size, kind, *stream)


@handles("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def _from_symbol(
    cuda: Context, to: int, symbol: int, size: int, offset: int, kind: int, *stream: int
) -> None:
    address = _symbol(cuda, symbol, offset, size).address + offset
    require(kind & (_FROM_DEVICE | _ANY), "InvalidMemcpyDirection")
    _copy(cuda, to, address, size, kind, *stream)


@handles("cudaGetSymbolAddress")
def _symbol_address(cuda: Context, result: int, symbol: int) -> None:
    cuda.put(result, "Q", _symbol(cuda, symbol).address)


@handles("cudaGetSymbolSize")
def _symbol_size(cuda: Context, result: int, symbol: int) -> None:
    cuda.put(result, "Q", _symbol(cuda, symbol).size)
