"""Streams, and the base of the types that name a port with several wires."""

from collections.abc import Iterator
from typing import Any, Protocol

from amaranth.hdl import Const, Module, ShapeLike, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class Port(Protocol):
    """A port with several members. A subclass lists those of one signature, with their meanings."""

    @property
    def signature(self) -> wiring.Signature: ...


class _Flow(wiring.Signature):
    """Amaranth's stream with ``always_ready``, but for `flatten`, which lists a block's pins.

    The constant ``ready`` is left out there, since Amaranth cannot make a pin of a constant.
    """

    def __init__(self, shape: ShapeLike) -> None:
        super().__init__({"payload": Out(shape), "valid": Out(1), "ready": In(1)})

    def create(self, *, path: Any = None, src_loc_at: int = 0) -> Any:  # noqa: ANN401
        port: Any = super().create(path=path, src_loc_at=1 + src_loc_at)
        port.ready = Const(1)
        return port

    def flatten(self, obj: object) -> Iterator[Any]:
        # Also called for a flipped flow, which is no instance of this class.
        pins = wiring.Signature.flatten(self, obj)
        return (pin for pin in pins if pin[0] != ("ready",))


def flow(shape: ShapeLike) -> wiring.Signature:
    """A stream that never stalls: whoever listens must take each item in its cycle."""
    return _Flow(shape)


def moves(port: stream.Interface) -> Value:
    """Whether an item passes in this cycle."""
    return port.valid & port.ready


def listen(m: Module, port: stream.Interface, listener: stream.Interface) -> None:
    """Shows ``listener``, a flow, each item that passes ``port``, without taking part."""
    m.d.comb += [listener.valid.eq(moves(port)), listener.payload.eq(port.payload)]
