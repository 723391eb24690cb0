"""The runtime API: allocations, and hints about them."""

from warploom.cudart.api_copies import checked
from warploom.cudart.codes import number, require, signed
from warploom.cudart.context import Context, handles
from warploom.cudart.streams import Work
from warploom.runtime.allocator import ALIGNMENT

_HOST = -1  # cudaCpuDeviceId.


def _allocate(cuda: Context, kind: str, result: int, size: int) -> None:
    cuda.require_no_capture()
    cuda.put(result, "Q", 0)
    if size:
        cuda.put(result, "Q", cuda.space.allocate(kind, size))


@handles("cudaMalloc")
def _malloc(cuda: Context, result: int, size: int) -> None:
    _allocate(cuda, "Device", result, size)


@handles("cudaMallocAsync")
def malloc_async(cuda: Context, result: int, size: int, stream: int) -> None:
    """A graph keeps the memory of such a node, and lends it to the program at each launch."""
    queue, space = cuda.stream(stream), cuda.space
    cuda.put(result, "Q", 0)
    if size and cuda.capture_of(queue):
        cuda.graph_memory.add(memory := space.reserve("Device", size))
        cuda.queue(Work(queue, kind="MemAlloc", holds=memory))
        cuda.put(result, "Q", memory.address)
    elif size:
        cuda.put(result, "Q", space.allocate("Device", size))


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
    cuda.require_no_capture()
    cuda.synchronise()
    if _owns(cuda, pointer, "Device", "Managed"):
        cuda.space.free(pointer)


@handles("cudaFreeHost")
def _free_host(cuda: Context, pointer: int) -> None:
    cuda.synchronise()
    if _owns(cuda, pointer, "Host"):
        cuda.space.free(pointer)


@handles("cudaFreeAsync")
def free_async(cuda: Context, pointer: int, stream: int) -> None:
    """A graph's own memory may be freed before a launch has made it the program's."""
    queue, space = cuda.stream(stream), cuda.space
    if _owns(cuda, pointer, "Device") or (pointer and cuda.capture_of(queue)):
        cuda.queue(Work(queue, action=lambda: space.free(pointer), kind="MemFree"))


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
    checked(cuda, "range", pointer, size, on_device=True)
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
