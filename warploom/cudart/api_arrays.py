"""The runtime API: arrays, which are dense memory here, and copies in three dimensions."""

from dataclasses import dataclass

from warploom.cudart.address_space import Allocation
from warploom.cudart.api_copies import Box, Size, copy, copy_box
from warploom.cudart.codes import number, require
from warploom.cudart.context import Context, handles

FORMAT = "5i"  # A cudaChannelFormatDesc.
_COPY = "16Q3Qi"  # A cudaMemcpy3DParms.


@dataclass(frozen=True)
class Format:
    """The ``count`` channels of a texel. ``kind`` is a cudaChannelFormatKind."""

    count: int
    channel_bytes: int
    kind: int

    @staticmethod
    def of(*described: int) -> "Format":
        """From the members of a cudaChannelFormatDesc."""
        *bits, kind = described
        count, is_float = 4 - bits.count(0), kind == number("cudaChannelFormatKindFloat")
        alike = count in (1, 2, 4) and set(bits[:count]) == {bits[0]}
        known = (
            0 <= kind < number("cudaChannelFormatKindNone") and bits[0] in (8, 16, 32)[is_float:]
        )
        why = "a texel has 1, 2 or 4 channels, all of 8, 16 or 32 bits"
        require(alike and known, "InvalidChannelDescriptor", why)
        return Format(count, bits[0] // 8, kind)

    @property
    def texel_bytes(self) -> int:
        """Of all channels."""
        return self.count * self.channel_bytes


@dataclass(eq=False)
class Array:
    """``extent`` is as the program gave it, with 0 for a dimension that it lacks."""

    memory: Allocation
    format: Format
    extent: Size
    flags: int

    @property
    def size(self) -> Size:
        """In bytes, rows and slices."""
        width, height, depth = self.extent
        return width * self.format.texel_bytes, height or 1, depth or 1

    def box(self, corner: Size, size: Size) -> Box:
        """A part of it. The first number of each counts bytes."""
        fits = all(at + n <= most for at, n, most in zip(corner, size, self.size, strict=True))
        require(fits, why="the copy reaches beyond the array")
        return _from(Box(self.memory.address, *self.size[:2]), corner)


def _from(box: Box, corner: Size) -> Box:
    x, y, z = corner
    return box._replace(address=box.address + x + (z * box.height + y) * box.pitch)


def array_at(cuda: Context, handle: int) -> Array:
    """The array with that handle."""
    return cuda.find(handle, Array, "an array")


@handles("cudaMallocArray", "cudaMalloc3DArray")
def _allocate(cuda: Context, result: int, described: int, *shape: int) -> None:
    (width, height, depth, flags), texel = shape, Format.of(*cuda.get(described, FORMAT))
    layered, cubes = flags & number("cudaArrayLayered"), flags & number("cudaArrayCubemap")
    require(width and flags < 2 * number("cudaArrayTextureGather"))
    require(depth if layered else height or not depth)
    if cubes:
        faces = depth % 6 == 0 if layered else depth == 6
        require(width == height and faces, why="a cubemap has six square faces")
    memory = cuda.space.reserve("Device", texel.texel_bytes * width * (height or 1) * (depth or 1))
    cuda.put(result, "Q", cuda.new_handle(Array(memory, texel, (width, height, depth), flags)))


@handles("cudaFreeArray")
def _free(cuda: Context, handle: int) -> None:
    cuda.synchronise()
    if handle:
        array_at(cuda, handle)
        del cuda.handles[handle]


@handles("cudaArrayGetInfo", "cudaGetChannelDesc")
def _describe(cuda: Context, format_: int, extent: int, flags: int, handle: int) -> None:
    array = array_at(cuda, handle)
    bits = [8 * array.format.channel_bytes * (n < array.format.count) for n in range(4)]
    for pointer, layout, values in [
        (format_, FORMAT, (*bits, array.format.kind)),
        (extent, "3Q", array.extent),
        (flags, "I", (array.flags,)),
    ]:
        if pointer:
            cuda.put(pointer, layout, *values)


def _run_at(cuda: Context, handle: int, x: int, y: int, size: int) -> int:
    """The address of bytes that may go on into the following rows."""
    array = array_at(cuda, handle)
    start = array.box((x, y, 0), (0, 1, 1)).address
    room = array.memory.address + array.memory.size - start
    require(size <= room, why="the copy reaches beyond the array")
    return start


@handles("cudaMemcpyToArray", "cudaMemcpyToArrayAsync")
def _run_in(cuda: Context, to: int, x: int, y: int, source: int, size: int, *how: int) -> None:
    copy(cuda, _run_at(cuda, to, x, y, size), source, size, *how)


@handles("cudaMemcpyFromArray")
def _run_out(cuda: Context, to: int, source: int, x: int, y: int, size: int, kind: int) -> None:
    copy(cuda, to, _run_at(cuda, source, x, y, size), size, kind)


@handles("cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync")
def _rows_in(cuda: Context, to: int, x: int, y: int, source: int, pitch: int, *rest: int) -> None:
    size = rest[0], rest[1], 1
    copy_box(cuda, array_at(cuda, to).box((x, y, 0), size), Box(source, pitch), size, *rest[2:])


@handles("cudaMemcpy2DFromArray", "cudaMemcpy2DFromArrayAsync")
def _rows_out(cuda: Context, to: int, pitch: int, source: int, x: int, y: int, *rest: int) -> None:
    size = rest[0], rest[1], 1
    copy_box(cuda, Box(to, pitch), array_at(cuda, source).box((x, y, 0), size), size, *rest[2:])


@handles("cudaMemcpy3D", "cudaMemcpy3DAsync")
def copy_3d(cuda: Context, described: int, *stream: int) -> None:
    """Along x, an array counts texels, and so does the width of a copy that involves one."""
    *sides, width, height, depth, kind = cuda.get(described, _COPY)
    arrays = [array_at(cuda, handle) if handle else None for handle in sides[::8]]
    units = {array.format.texel_bytes for array in arrays if array} or {1}
    require(len(units) == 1, why="the texels of the two arrays differ in size")
    size, boxes = (width * min(units), height, depth), []
    for array, (_, x, y, z, pointer, pitch, _, rows) in zip(
        arrays, [sides[:8], sides[8:]], strict=True
    ):
        require(bool(array) != bool(pointer), why="each side is either an array or a pointer")
        if array:
            boxes.append(array.box((x * min(units), y, z), size))
        else:  # A single row needs no pitch.
            pitch = max(pitch, x + size[0]) if height * depth == 1 else pitch
            boxes.append(_from(Box(pointer, pitch, rows), (x, y, z)))
    copy_box(cuda, boxes[1], boxes[0], size, kind, *stream)
