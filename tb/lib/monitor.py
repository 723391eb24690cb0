"""The rule of a valid/ready handshake: what is offered stays, unchanged, until it is taken."""

from collections.abc import Sequence
from dataclasses import dataclass

from cocotb.triggers import RisingEdge

from warploom.tb.lib.clock import Dut
from warploom.tb.lib.fields import Payload
from warploom.tb.lib.pins import Pin


@dataclass
class Handshake:
    """A stream, an AXI channel, or any other signals that go with a ``valid`` and a ``ready``."""

    name: str
    valid: Dut
    ready: Dut
    payload: Sequence[Pin]
    stalled: list[Payload] | None = None  # What was on offer at the last edge, and not taken.

    def breach(self) -> str | None:
        """Call it at each clock edge. Says how the rule was broken, if it was."""
        waiting, self.stalled = self.stalled, None
        if not self.valid.value:
            return None if waiting is None else f"{waiting} was withdrawn before it was taken"
        taken = bool(self.ready.value)
        if taken and waiting is None:
            return None
        offered = [pin.read() for pin in self.payload]
        self.stalled = None if taken else offered
        return None if waiting in (None, offered) else f"the stalled {waiting} became {offered}"


async def monitor(dut: Dut, handshakes: Sequence[Handshake]) -> None:
    """Fail the test when either side of a handshake breaks the rule, except across a reset."""
    edge = RisingEdge(dut.clk)
    while True:
        await edge
        for handshake in handshakes:
            breach = handshake.breach()
            if handshake.stalled is None and breach is None:
                continue
            if dut.rst.value:
                handshake.stalled = None
            elif breach:
                raise AssertionError(f"handshake of {handshake.name}: {breach}")
