"""The rules of AXI, as assertions that judge both sides of a port in every simulation."""

from typing import Any

from amaranth.hdl import Assert, Cat, Module, Signal, Value

from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import Port

_CHANNELS = ("aw", "w", "b", "ar", "r")
_COUNT_BITS = 16


def assert_axi_rules(m: Module, port: Port) -> None:
    """On AXI4 or AXI4-Lite, an offer stays until it is taken, and no answer comes unasked."""
    pins: dict[str, Any] = {name: getattr(port, name) for name in port.signature.members}
    ends = {channel: _assert_stable(m, channel, pins) for channel in _CHANNELS}
    for request, response in [("ar", "r"), ("aw", "b"), ("w", "b")]:
        unanswered = Signal(_COUNT_BITS, name=f"{request}_unanswered")
        m.d.sync += unanswered.eq(unanswered + ends[request] - ends[response])
        early = f"{response.upper()}VALID comes before the handshake on {request.upper()}"
        m.d.sync += Assert(implies(pins[f"{response}valid"], unanswered), early)


def _assert_stable(m: Module, channel: str, pins: dict[str, Signal]) -> Value:
    """Gives whether the channel's last beat of a transaction is taken in this cycle."""
    valid, ready, title = pins[f"{channel}valid"], pins[f"{channel}ready"], channel.upper()
    own = [pin for name, pin in pins.items() if name.startswith(channel)]
    payload = Cat(pin for pin in own if pin is not valid and pin is not ready)
    stalled = Signal(name=f"{channel}_was_stalled")
    offered = Signal(len(payload), name=f"{channel}_was_offered", reset_less=True)
    m.d.sync += stalled.eq(valid & ~ready)
    with m.If(valid & ~ready):
        m.d.sync += offered.eq(payload)
    with m.If(stalled):
        m.d.sync += Assert(valid, f"{title}VALID falls before {title}READY")
        m.d.sync += Assert(payload == offered, f"{title} changes before {title}READY")
    return valid & ready & pins.get(f"{channel}last", 1)
