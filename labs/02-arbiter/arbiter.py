"""Lab 2: a round-robin arbiter. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class RoundRobin(wiring.Component):
    """Picks one of ``count`` requesters, so that none of them starves."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(
            {
                "requests": In(count),  # Bit n is 1 while requester n asks.
                "served": In(1),  # The grant is used in this cycle.
                "valid": Out(1),  # Someone asks.
                "grant": Out(count),  # Only the winner's bit is 1.
                "index": Out(range(count)),  # The winner's number.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 15 lines.
        return m
