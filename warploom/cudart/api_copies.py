"""The runtime API: copies, memsets and symbols."""

from typing import NamedTuple

import numpy as np

from warploom.compiler.projects import symbol_in
from warploom.cudart.address_space import Variable
from warploom.cudart.codes import Refusal, require
from warploom.cudart.context import Context, handles
from warploom.cudart.streams import Work

_TO_DEVICE, _FROM_DEVICE, _ANY = 1, 2, 4  # The bits of a cudaMemcpyKind.

Size = tuple[int, int, int]
"""The bytes of a row, the rows of a slice, and the slices."""


class Box(NamedTuple):
    """Where rows of bytes lie: ``pitch`` bytes apart, in slices that are ``height`` rows apart."""

    address: int
    pitch: int
    height: int = 0

    def bytes_of(self, size: Size) -> int:
        """From the first byte to the last."""
        return ((size[2] - 1) * self.height + size[1] - 1) * self.pitch + size[0]

    def rows(self, size: Size) -> list[int]:
        """The address of each."""
        numbers = (z * self.height + y for z in range(size[2]) for y in range(size[1]))
        return [self.address + n * self.pitch for n in numbers]


def _joined(size: Size, *boxes: Box) -> Size:
    """Rows without gaps between them move as one."""
    whole = size[0] * size[1] * size[2]
    return (whole, 1, 1) if all(box.bytes_of(size) == whole for box in boxes) else size


def checked(cuda: Context, role: str, pointer: int, size: int, on_device: object) -> int:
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


def _checked_box(cuda: Context, role: str, box: Box, size: Size, on_device: object) -> Box:
    require(size[2] == 1 or size[1] <= box.height, why=f"the {role}'s slices have too few rows")
    return box._replace(address=checked(cuda, role, box.address, box.bytes_of(size), on_device))


def copy_box(
    cuda: Context, to: Box, source: Box, size: Size, kind: int, stream: int | None = None
) -> None:
    """Where a pointer points decides the direction, as with unified addressing."""
    queue, space = cuda.stream(stream or 0), cuda.space
    require(kind <= _ANY, "InvalidMemcpyDirection")
    require(size[0] <= min(to.pitch, source.pitch), "InvalidPitchValue")
    if 0 in size:
        return
    to = _checked_box(cuda, "destination", to, size, kind & _TO_DEVICE)
    source = _checked_box(cuda, "source", source, size, kind & _FROM_DEVICE)
    size = _joined(size, to, source)

    def fetch() -> list[np.ndarray]:
        return [space.read(row, size[0]) for row in source.rows(size)]

    def move() -> None:
        for row, origin, data in zip(
            to.rows(size), source.rows(size), staged or fetch(), strict=True
        ):
            space.write(row, data)
            space.note_source(row, origin, size[0])

    # The program may reuse or read pageable memory as soon as the call returns.
    if (capture := cuda.capture_of(queue)) and stream is None:
        raise capture.spoil("StreamCaptureUnsupported", "a copy that waits cannot be captured")
    waits = not capture and (stream is None or space.is_pageable(to.address))
    staged = fetch() if space.is_pageable(source.address) and not (waits or capture) else None
    cuda.queue(Work(queue, action=move, kind="Memcpy"))
    if waits:
        cuda.synchronise()


@handles("cudaMemcpy2D", "cudaMemcpy2DAsync")
def _copy_2d(cuda: Context, to: int, to_pitch: int, source: int, pitch: int, *rest: int) -> None:
    width, height, *kind_and_stream = rest
    copy_box(cuda, Box(to, to_pitch), Box(source, pitch), (width, height, 1), *kind_and_stream)


@handles("cudaMemcpy", "cudaMemcpyAsync")
def copy(cuda: Context, to: int, source: int, size: int, kind: int, *stream: int) -> None:
    """Bytes in a row."""
    copy_box(cuda, Box(to, size), Box(source, size), (size, 1, 1), kind, *stream)


@handles("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def _copy_peer(
    cuda: Context, to: int, to_device: int, source: int, device: int, size: int, *stream: int
) -> None:
    require(to_device == device == 0, "InvalidDevice")
    copy(cuda, to, source, size, _TO_DEVICE | _FROM_DEVICE, *stream)


def fill_box(cuda: Context, to: Box, pattern: bytes, size: Size, stream: int | None = None) -> None:
    """Repeat ``pattern`` along each row."""
    queue = cuda.stream(stream or 0)
    require(size[0] <= to.pitch)
    if 0 in size:
        return
    box, size = _checked_box(cuda, "destination", to, size, on_device=True), _joined(size, to)

    def fill() -> None:
        unit = np.frombuffer(pattern, np.uint8)
        data = np.broadcast_to(unit, (size[0] // unit.size, unit.size)).reshape(-1)
        for row in box.rows(size):
            cuda.space.write(row, data)

    cuda.queue(Work(queue, action=fill, kind="Memset"))
    if stream is None and cuda.space.kind(to.address) != "Device":
        cuda.synchronise()


@handles("cudaMemset3D", "cudaMemset3DAsync")
def _set_3d(cuda: Context, to: int, pitch: int, rows: int, byte: int, *rest: int) -> None:
    width, height, depth, *stream = rest
    fill_box(cuda, Box(to, pitch, rows), bytes([byte & 0xFF]), (width, height, depth), *stream)


@handles("cudaMemset2D", "cudaMemset2DAsync")
def _set_2d(
    cuda: Context, to: int, pitch: int, byte: int, width: int, height: int, *stream: int
) -> None:
    _set_3d(cuda, to, pitch, height, byte, width, height, 1, *stream)


@handles("cudaMemset", "cudaMemsetAsync")
def _set(cuda: Context, to: int, byte: int, size: int, *stream: int) -> None:
    _set_2d(cuda, to, size, byte, size, 1, *stream)


@handles("variable")
def _register_variable(
    cuda: Context, shadow: int, name: int, length: int, tag: int, size: int, constant: int
) -> None:
    symbols, text = cuda.module.binary.symbols, cuda.process.read(name, length).tobytes().decode()
    offset = symbols.get(symbol_in(symbols, text, tag))
    if offset is not None:
        cuda.variables[shadow] = Variable(shadow, cuda.module.address + offset, size)
        cuda.constant_bytes += size * bool(constant)
        if shadow in cuda.managed:
            cuda.space.manage(cuda.variables[shadow])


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
    copy(cuda, address, source, size, kind, *stream)


@handles("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def _from_symbol(
    cuda: Context, to: int, symbol: int, size: int, offset: int, kind: int, *stream: int
) -> None:
    address = _symbol(cuda, symbol, offset, size).address + offset
    require(kind & (_FROM_DEVICE | _ANY), "InvalidMemcpyDirection")
    copy(cuda, to, address, size, kind, *stream)


@handles("cudaGetSymbolAddress")
def _symbol_address(cuda: Context, result: int, symbol: int) -> None:
    cuda.put(result, "Q", _symbol(cuda, symbol).address)


@handles("cudaGetSymbolSize")
def _symbol_size(cuda: Context, result: int, symbol: int) -> None:
    cuda.put(result, "Q", _symbol(cuda, symbol).size)
