"""A block's signals, driven and read as Python values."""

from collections.abc import Iterator, Mapping
from typing import Any

from warploom.tb.lib.clock import Dut
from warploom.tb.lib.fields import Codec, Payload


class Pin:
    """One signal. ``handle`` is None if the Verilog has no such port, as for one of no bits."""

    def __init__(self, handle: Dut, codec: Codec) -> None:
        self.handle, self.codec = handle, codec

    def read(self) -> Payload:
        """Its value; right after a clock edge, the one from before the edge."""
        return self.codec.unpack(0 if self.handle is None else int(str(self.handle.value), 2))

    def write(self, value: Payload) -> None:
        """Drive it."""
        if self.handle is not None:
            self.handle.value = self.codec.pack(value)


class Ports:
    """The members of an interface, or the elements of an array of ports.

    Assigning to a signal drives it, and naming it reads it: ``tb.axi.araddr = 64``, or
    ``tb.counts[2] == 7``. Any other member is a stream or more `Ports`.
    """

    _members: Mapping[Any, Any]

    def __init__(self, members: Mapping[Any, Any]) -> None:
        vars(self)["_members"] = members

    def __getitem__(self, name: str | int) -> Any:  # noqa: ANN401
        member = self._members[name]
        return member.read() if isinstance(member, Pin) else member

    def __setitem__(self, name: str | int, value: Payload) -> None:
        member = self._members[name]
        if isinstance(member, Pin):
            member.write(value)
        else:  # An array of signals, from a sequence.
            for index, element in enumerate(value):
                member[index] = element

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        if name not in self._members:
            raise AttributeError(f"there is no port {name!r} among {list(self._members)}")
        return self[name]

    def __setattr__(self, name: str, value: Payload) -> None:
        self[name] = value

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Any]:
        return (self[name] for name in self._members)

    def drive(self, **values: Payload) -> None:
        """Drive several members."""
        for name, value in values.items():
            self[name] = value
