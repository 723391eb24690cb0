"""Between the bits on a port and Python's values, as the port's Amaranth shape says.

| shape  | is written as                                 | is read as |
|--------|-----------------------------------------------|------------|
| number | an int or a bool; negative ones wrap          | an int     |
| enum   | a member                                      | a member   |
| array  | a sequence or bytes; missing elements are 0   | a list     |
| struct | a dict by field; missing fields are 0         | `Fields`   |
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, EnumMeta
from functools import cached_property
from typing import Any, cast

from amaranth.hdl import Shape, ShapeLike
from amaranth.lib import data

Payload = Any
"""One of the values in the table above."""


class Codec:
    """Packs and unpacks the values of one shape, which may be a part of a wider one."""

    def __init__(self, shape: ShapeLike, offset: int = 0) -> None:
        self.shape, self.offset = shape, offset
        self.width = Shape.cast(shape).width
        self._mask = (1 << self.width) - 1
        self._is_array = isinstance(shape, data.ArrayLayout)
        self._is_struct = isinstance(shape, data.Layout) and not self._is_array
        self._members = {m.value: m for m in shape} if isinstance(shape, EnumMeta) else {}

    @cached_property
    def parts(self) -> dict[Any, "Codec"]:
        """The fields of a struct, or the elements of an array."""
        layout = cast(data.Layout, self.shape)
        return {key: Codec(field.shape, field.offset) for key, field in layout}

    def pack(self, value: Payload) -> int:
        """The bits of ``value``. A number that does not fit is an error."""
        if isinstance(value, int):
            if not -self._mask - 1 <= value <= self._mask:
                raise ValueError(f"{value:#x} does not fit in {self.width} bits")
            return value & self._mask
        if isinstance(value, Mapping):
            return self._pack_parts(value.items())
        if isinstance(value, Enum):
            return self.pack(value.value)
        if isinstance(value, bytes | bytearray):
            return self.pack(int.from_bytes(value, "little"))
        if isinstance(value, Iterable):
            return self._pack_parts(enumerate(value))
        return self.pack(int(value))

    def _pack_parts(self, values: Iterable[tuple[Any, Payload]]) -> int:
        parts = self.parts
        return sum(parts[key].pack(value) << parts[key].offset for key, value in values)

    def unpack(self, bits: int) -> Payload:
        """The value that lies at this codec's offset in ``bits``."""
        bits = bits >> self.offset & self._mask
        if self._is_struct:
            return Fields(self, bits)
        if self._is_array:
            return [element.unpack(bits) for element in self.parts.values()]
        return self._members.get(bits, bits)  # Bits that name no member stay a number.


class Fields:
    """A struct that was read from a port: ``request.line``, or ``request["line"]``.

    It equals the dict that would drive the same bits. A field is unpacked only when it is asked
    for, which keeps wide payloads cheap.
    """

    def __init__(self, codec: Codec, bits: int) -> None:
        self._codec, self._bits = codec, bits

    def __getitem__(self, name: str) -> Payload:
        return self._codec.parts[name].unpack(self._bits)

    def __getattr__(self, name: str) -> Payload:
        if name.startswith("_") or name not in self._codec.parts:
            raise AttributeError(f"the struct has no field {name!r}")
        return self[name]

    def pick(self, *names: str) -> tuple[Payload, ...]:
        """The values of several fields."""
        return tuple(self[name] for name in names)

    def named(self) -> Iterator[tuple[str, Payload]]:
        """Every field, with its name."""
        return ((name, self[name]) for name in self._codec.parts)

    def __int__(self) -> int:
        return self._bits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fields | Mapping) and self._bits == self._codec.pack(other)

    def __repr__(self) -> str:
        return repr(dict(self.named()))
