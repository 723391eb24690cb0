"""The testbench of one block, made from the block's signature.

      test --> Source --> +-------+ --> Sink --> Scoreboard <-- model
                  |       | block |      |
      test <-> signals <->+-------+      |
                  |                      |
                  +------ monitor -------+

Registers and memories start from random bits, so a test of anything with state begins with
``tb = await Bench.start(dut, block)``. A combinational block needs only ``Bench(dut, block)``.
"""

from collections.abc import Callable, Collection
from enum import Enum
from typing import Any, Self, cast

import cocotb
from amaranth.lib import wiring
from cocotb.simtime import get_sim_time

from warploom.sim.launch import CYCLE_PS
from warploom.tb.lib import clock
from warploom.tb.lib.clock import Dut
from warploom.tb.lib.fields import Codec
from warploom.tb.lib.monitor import Handshake, monitor
from warploom.tb.lib.pins import Pin, Ports
from warploom.tb.lib.streams import Sink, Source

Path = tuple[str | int, ...]


class _Wiring:
    """Walks a signature, and makes a pin, a driver or a handshake for all that it finds."""

    def __init__(self, dut: Dut, stall: float) -> None:
        self.dut, self.stall = dut, stall
        self.inputs: list[tuple[Pin, object]] = []  # With their initial values.
        self.handshakes: dict[str, Handshake] = {}

    def members(self, signature: wiring.Signature, path: Path = ()) -> dict[str, Any]:
        members = signature.members
        made = {n: self._member(m, (*path, n), m.dimensions) for n, m in members.items()}
        for name in members:
            if name.endswith("valid"):  # A prefix, as in AXI's `arvalid`, names a channel.
                self._find_handshake(signature, made, path, name.removesuffix("valid"))
        return made

    def _member(self, member: wiring.Member, path: Path, dimensions: tuple[int, ...]) -> object:
        if dimensions:
            indices = range(dimensions[0])
            return Ports({n: self._member(member, (*path, n), dimensions[1:]) for n in indices})
        if member.is_port:
            pin = Pin(self.dut._get("__".join(map(str, path))), Codec(member.shape))
            if member.flow == wiring.In:
                self.inputs.append((pin, member.init or 0))  # pyright: ignore[reportAttributeAccessIssue]
            return pin
        made = self.members(cast(wiring.Signature, member.signature), path)
        if "payload" not in made:
            return Ports(made)
        end = Source if member.signature.members["valid"].flow == wiring.In else Sink
        valid, ready = made["valid"].handle, made["ready"].handle
        return end(self.dut._get("clk"), valid, ready, made["payload"], self.stall)

    def _find_handshake(
        self, signature: wiring.Signature, made: dict[str, Any], path: Path, channel: str
    ) -> None:
        valid, ready = made[f"{channel}valid"], made.get(f"{channel}ready")
        if ready is None or ready.handle is None or valid.handle is None:
            return
        forward, payload = signature.members[f"{channel}valid"].flow, []
        for name, member in signature.members.items():
            if name.startswith(channel) and member.flow == forward and made[name] is not valid:
                payload += _pins_of(made[name])
        name = ".".join(map(str, [*path, channel] if channel else path))
        self.handshakes[name] = Handshake(name, valid.handle, ready.handle, payload)


def _pins_of(member: Pin | Ports) -> list[Pin]:
    return [member] if isinstance(member, Pin) else list(member._members.values())


def _shown(value: Enum | int) -> str:
    if isinstance(value, Enum):
        return value.name
    return f"{value:d}" if value < 10 else f"{value:#x} ({value})" if value < 4096 else hex(value)


class Bench(Ports):
    """The block's ports by name: a `Source` or `Sink` for each stream, and values for the rest.

    All sources and sinks pause in a cycle with the probability ``stall``.
    """

    dut: Dut
    stall: float
    _wiring: _Wiring
    _began: int

    def __init__(self, dut: Dut, block: wiring.Component, stall: float = 0.0) -> None:
        found = _Wiring(dut, stall)
        super().__init__(found.members(block.signature))
        vars(self).update(dut=dut, stall=stall, _wiring=found, _began=0)
        # So that a stream named `start` hides the method of that name.
        vars(self).update({n: m for n, m in self._members.items() if not isinstance(m, Pin)})

    @classmethod
    async def start(
        cls,
        dut: Dut,
        block: wiring.Component,
        stall: float = 0.0,
        *,
        may_withdraw: Collection[str] = (),
    ) -> Self:
        """Reset the block, and put every handshake under the monitor.

        ``may_withdraw`` names those that by design offer something else in each cycle.
        """
        bench = cls(dut, block, stall)
        watched = dict(bench._wiring.handshakes)
        for name in may_withdraw:
            del watched[name]
        await bench.start_over()
        if watched:
            cocotb.start_soon(monitor(dut, list(watched.values())))
        return bench

    async def start_over(self) -> None:
        """Give the inputs their initial values, and reset the block."""
        for pin, value in self._wiring.inputs:
            pin.write(value)
        await clock.reset(self.dut)
        vars(self)["_began"] = int(get_sim_time("ps"))

    @property
    def cycle(self) -> int:
        """The clock edges since the reset."""
        return (int(get_sim_time("ps")) - self._began) // CYCLE_PS

    def require(self, holds: object, otherwise: str) -> None:
        """Fail the test unless something ``holds``, and say in which cycle."""
        __tracebackhide__ = True
        if not holds:
            raise AssertionError(f"in cycle {self.cycle} after the reset, {otherwise}")

    def expect(self, name: str, got: Any, expected: Any, why: str) -> None:  # noqa: ANN401
        """Fail the test unless the output ``name`` is as expected, and say ``why`` it should be."""
        __tracebackhide__ = True
        if got != expected:
            self.require(False, f"{name} is {_shown(got)}, but expected {_shown(expected)}: {why}")

    async def tick(self, cycles: int = 1) -> None:
        """Wait for clock edges. What a test then reads is from just before the last of them."""
        await clock.tick(self.dut, cycles)

    async def settle(self) -> None:
        """Let the outputs follow the last clock edge, and the inputs written since."""
        await clock.settle()

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for the next clock edge at which ``condition`` holds."""
        await self.tick()
        while not condition():
            await self.tick()
