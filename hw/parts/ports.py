"""Streams, and the base of the types that name a port with several wires."""

from typing import Protocol

from amaranth.hdl import Module, ShapeLike, Value
from amaranth.lib import stream, wiring


class Port(Protocol):
    """A port with several members. A subclass lists those of one signature, with their meanings."""

    @property
    def signature(self) -> wiring.Signature: ...


def flow(shape: ShapeLike) -> stream.Signature:
    """A stream that never stalls: whoever listens must take each item in its cycle."""
    return stream.Signature(shape, always_ready=True)


def moves(port: stream.Interface) -> Value:
    """Whether an item passes in this cycle."""
    return port.valid & port.ready


def listen(m: Module, port: stream.Interface, listener: stream.Interface) -> None:
    """Shows ``listener``, a flow, each item that passes ``port``, without taking part."""
    m.d.comb += [listener.valid.eq(moves(port)), listener.payload.eq(port.payload)]
