"""The warp scheduler picks, each cycle, the warp that issues.

This is how a GPU hides latency: while one warp waits for memory, another runs.

* ``round_robin`` takes turns. All warps advance together, and so they all stall together.
* ``greedy_then_oldest`` stays with a warp until it stalls, and then takes the oldest. Warps drift
  apart, so that one's arithmetic covers another's loads.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.bits import encode, lowest_bit, one_hot
from warploom.hw.parts.records import flow
from warploom.hw.parts.round_robin import RoundRobin

#: After this many issues, the warp whose turn it is gets ahead of whatever the policy prefers.
PATIENCE = 32


class WarpScheduler(wiring.Component):
    """Picks one of the ``ready`` warps, combinationally.

    ``eligible`` are the warps that lack at most a place in their unit's queue. None of them is
    passed over for ever, so a warp that holds a lock always gets to release it.
    """

    eligible: Signal
    ready: Signal
    started: stream.Interface
    valid: Signal
    warp: Signal
    take: Signal
    active: Signal

    def __init__(self, warps: int, policy: str) -> None:
        self.warps, self.policy = warps, policy
        super().__init__(
            {
                "eligible": In(warps),
                "ready": In(warps),
                "started": In(flow(range(warps))),
                "valid": Out(1),
                "warp": Out(range(warps)),
                "take": In(1),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        chosen, overdue = Signal(self.warps), Signal(self.warps)
        preferred = self._in_turn(m) if self.policy == "round_robin" else self._greedy(m, chosen)
        m.d.comb += [
            chosen.eq(Mux((overdue & self.ready).any(), overdue, preferred)),
            self.valid.eq(self.ready.any()),
            self.warp.eq(encode(chosen)),
            self.active.eq(self.take | self.started.valid),
        ]

        m.submodules.overdue_turn = turn = RoundRobin(self.warps)
        waited = Signal(range(PATIENCE))
        m.d.comb += turn.requests.eq(self.eligible)
        with m.If(self.take):
            m.d.sync += [waited.eq(waited + 1), overdue.eq(overdue & self.eligible & ~chosen)]
            with m.If((waited == 0) & (overdue == 0)):
                m.d.comb += turn.served.eq(1)
                m.d.sync += overdue.eq(turn.grant & ~chosen)
        return m

    def _in_turn(self, m: Module) -> Value:
        m.submodules.turn = turn = RoundRobin(self.warps)
        m.d.comb += [turn.requests.eq(self.ready), turn.served.eq(self.take)]
        return turn.grant

    def _greedy(self, m: Module, chosen: Signal) -> Value:
        newcomer = one_hot(self.started.payload, self.warps, self.started.valid)
        oldest = []
        for warp in range(self.warps):
            elders = Signal(self.warps, name=f"elders{warp}")
            m.d.sync += elders.eq(Mux(newcomer[warp], ~newcomer, elders & ~newcomer))
            oldest.append((self.ready & elders) == 0)

        previous = Signal(self.warps)
        with m.If(self.take):
            m.d.sync += previous.eq(chosen)
        return Mux((previous & self.ready).any(), previous, lowest_bit(Cat(oldest) & self.ready))
