"""Taking turns."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.bits import encode, lowest_bit
from warploom.hw.parts.replacing import replaceable


class RoundRobin(wiring.Component):
    """Picks the first requester after the one served last, so that no one starves.

    ``valid``, ``grant`` (one-hot) and ``index`` follow ``requests`` combinationally. The turn moves
    on in a cycle with ``served`` high.
    """

    requests: Signal  # A bit for each requester.
    served: Signal  # The grant is used, and the turn moves on.
    valid: Signal  # Someone is asking.
    grant: Signal  # Whose turn it is, one-hot.
    index: Signal  # The same, as a number.

    def __init__(self, count: int) -> None:
        super().__init__(
            {
                "requests": In(count),
                "served": In(1),
                "valid": Out(1),
                "grant": Out(count),
                "index": Out(range(count)),
            }
        )

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        later = Signal.like(self.requests)  # Those after the one served last.
        waiting = self.requests & later
        m.d.comb += [
            self.valid.eq(self.requests.any()),
            self.grant.eq(Mux(waiting.any(), lowest_bit(waiting), lowest_bit(self.requests))),
            self.index.eq(encode(self.grant)),
        ]
        with m.If(self.served & self.valid):
            m.d.sync += later.eq(~(self.grant | (self.grant - 1)))
        return m
