"""The reset that the host asks for. It waits until the GPU has nothing under way on its bus."""

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class SoftReset(wiring.Component):
    """Latency: none if the bus is drained already, as it is after a launch or a fault."""

    request: Signal  # Pulses when the host sets RESET.
    draining: Signal  # A reset is waiting, so no new transaction may begin.
    drained: Signal  # No transaction is offered or open.
    reset: Signal  # Pulses to reset the GPU.

    def __init__(self) -> None:
        super().__init__({"request": In(1), "draining": Out(1), "drained": In(1), "reset": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, wanted = Module(), self.request | self.draining
        m.d.comb += self.reset.eq(wanted & self.drained)
        m.d.sync += self.draining.eq(wanted & ~self.drained)
        return m
