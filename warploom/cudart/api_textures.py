"""The runtime API: textures and surfaces. Each is a record in memory, for ``texture_fetches.h``."""

import struct
from dataclasses import dataclass

import numpy as np

from warploom.cudart.address_space import Allocation
from warploom.cudart.api_arrays import FORMAT, Format, array_at
from warploom.cudart.api_copies import Box, Size, checked
from warploom.cudart.codes import number, require
from warploom.cudart.context import Context, handles

_SAMPLING = "6i4fi"  # The start of a cudaTextureDesc.
_UNUSED_SAMPLING = bytes(struct.calcsize("12I"))


@dataclass(eq=False)
class Texture:
    """A texture or a surface. Its handle is the address of its ``record``."""

    record: Allocation


@dataclass(frozen=True)
class _Texels:
    """``size`` counts texels. ``flags`` are those of the array that they lie in, if any."""

    box: Box
    size: Size
    format: Format
    flags: int = 0


def _texels(cuda: Context, resource: int) -> _Texels:
    kind, pointer, *described, width, height, pitch = cuda.get(resource, f"iQ{FORMAT}3Q")
    if kind == number("cudaResourceTypeArray"):
        array = array_at(cuda, pointer)
        size = array.extent[0], array.size[1], array.size[2]
        return _Texels(array.box((0, 0, 0), array.size), size, array.format, array.flags)
    texel = Format.of(*described)
    if kind == number("cudaResourceTypeLinear"):  # Its one size is in bytes.
        width, height, pitch = width // texel.texel_bytes, 1, width
    else:
        require(kind == number("cudaResourceTypePitch2D"), why="that is no type of resource")
        require(pitch % texel.texel_bytes == 0, why="the pitch is no whole number of texels")
    require(width and height and width * texel.texel_bytes <= pitch)
    require(pointer % texel.texel_bytes == 0, why="the texels are not aligned")
    reach = Box(pointer, pitch).bytes_of((width * texel.texel_bytes, height, 1))
    box = Box(checked(cuda, "resource", pointer, reach, on_device=True), pitch)
    return _Texels(box, (width, height, 1), texel)


def _sampling(cuda: Context, described: int, texels: _Texels) -> bytes:
    *modes, filters, fractions, srgb, red, green, blue, alpha, normalised = cuda.get(
        described, _SAMPLING
    )
    texel, clamp = texels.format, number("cudaAddressModeClamp")
    is_float = texel.kind == number("cudaChannelFormatKindFloat")
    require(not srgb, "NotSupported", "sRGB is not supported")
    require(all(0 <= mode <= number("cudaAddressModeBorder") for mode in modes))
    require(filters in (0, 1) and fractions in (0, 1))
    narrow = not is_float and texel.channel_bytes < 4
    require(
        narrow or not fractions, "InvalidNormSetting", "only integers of 8 or 16 bits are scaled"
    )
    require(
        is_float or fractions or not filters, "InvalidFilterSetting", "only floats are filtered"
    )
    if texels.flags & number("cudaArrayCubemap"):
        modes, normalised = [clamp] * 3, True
    elif not normalised:  # As on a card, only normalised coordinates wrap or mirror.
        modes = [mode if mode == number("cudaAddressModeBorder") else clamp for mode in modes]
    border = np.array([red, green, blue, alpha], np.float32)
    border = border if is_float or fractions else np.nan_to_num(border).astype(np.int32)
    settings = *modes, texel.kind, filters, bool(normalised), fractions, 0
    return struct.pack("8I", *settings) + border.tobytes()


def _create(cuda: Context, result: int, texels: _Texels, sampling: bytes) -> None:
    box, texel = texels.box, texels.format
    place = box.address, box.pitch, box.pitch * box.height, texel.texel_bytes
    record = struct.pack("8I", *place, *texels.size, texel.channel_bytes) + sampling
    memory = cuda.space.reserve("Device", len(record))
    cuda.device._memory.upload(memory.address, np.frombuffer(record, np.uint8), charged=False)
    cuda.handles[memory.address] = Texture(memory)
    cuda.put(result, "Q", memory.address)


@handles("cudaCreateTextureObject")
def _create_texture(cuda: Context, result: int, resource: int, sampling: int, view: int) -> None:
    require(not view, "NotSupported", "a view of a resource is not supported")
    texels = _texels(cuda, resource)
    _create(cuda, result, texels, _sampling(cuda, sampling, texels))


@handles("cudaCreateSurfaceObject")
def _create_surface(cuda: Context, result: int, resource: int) -> None:
    require(cuda.get(resource, "i") == (number("cudaResourceTypeArray"),), why="it needs an array")
    _create(cuda, result, _texels(cuda, resource), _UNUSED_SAMPLING)


@handles("cudaDestroyTextureObject", "cudaDestroySurfaceObject")
def _destroy(cuda: Context, handle: int) -> None:
    cuda.synchronise()
    if handle:
        cuda.find(handle, Texture, "a texture or a surface")
        del cuda.handles[handle]
