"""The warp scheduler picks, each cycle, the warp that issues.

This is how a GPU hides latency: while one warp waits for memory, another runs.

* ``round_robin`` takes turns. All warps advance together, and so they all stall together.
* ``greedy_then_oldest`` stays with a warp until it stalls, and then takes the oldest. Warps drift
  apart, so that one's arithmetic covers another's loads.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.bits import encode, one_hot
from warploom.hw.parts.choices import look_up
from warploom.hw.parts.invariants import at_most_one, implies, subset
from warploom.hw.parts.ports import flow
from warploom.hw.parts.replacing import replaceable
from warploom.hw.parts.round_robin import RoundRobin

#: After this many issues, the warp whose turn it is gets ahead of whatever the policy prefers.
PATIENCE = 32


class WarpScheduler(wiring.Component):
    """Picks one of the ``ready`` warps, combinationally.

    ``eligible`` are the warps that lack at most a place in their unit's queue. None of them is
    passed over for ever, so a warp that holds a lock always gets to release it.
    """

    eligible: Signal  # The warps whose next instruction has no data hazard.
    ready: Signal  # Those of them that could issue now.
    started: stream.Interface  # A warp starts, and is now the youngest.
    valid: Signal  # Some warp is ready.
    warp: Signal  # The one that is picked.
    take: Signal  # It issues in this cycle.
    active: Signal  # It needs its clock in this cycle.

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

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        chosen = Signal(self.warps)  # One-hot.
        policies = {"round_robin": self._in_turn, "greedy_then_oldest": self._greedy}
        preferred = look_up(self.policy, policies, "scheduling policy")(m, chosen)
        overdue = self._overdue(m, chosen)
        m.d.comb += [
            chosen.eq(Mux((overdue & self.ready).any(), overdue, preferred)),
            self.valid.eq(self.ready.any()),
            self.warp.eq(encode(chosen)),
            self.active.eq(self.take | self.started.valid),
        ]
        m.d.sync += [
            Assert(at_most_one(chosen), "the policy has chosen two warps"),
            Assert(subset(chosen, self.ready), "the policy has chosen a warp that is not ready"),
            Assert(implies(self.valid, chosen), "the policy has left a ready warp waiting"),
        ]
        return m

    def _in_turn(self, m: Module, chosen: Signal) -> Value:
        """Round robin. Like every policy, it gives one of the ``ready`` warps as a one-hot mask."""
        m.submodules.turn = turn = RoundRobin(self.warps)
        m.d.comb += [turn.requests.eq(self.ready), turn.served.eq(self.take)]
        return turn.grant

    def _greedy(self, m: Module, chosen: Signal) -> Value:
        """Greedy then oldest (GTO)."""
        # An age matrix: each warp has a mask of those that started before it. A warp that starts
        # is younger than all others. The oldest ready warp is the one with no ready elder.
        newcomer = one_hot(self.started.payload, self.warps, self.started.valid)
        oldest = []
        for warp in range(self.warps):
            elders = Signal(self.warps, name=f"elders{warp}", init=(1 << warp) - 1)
            m.d.sync += elders.eq(Mux(newcomer[warp], ~newcomer, elders & ~newcomer))
            oldest.append((self.ready & elders) == 0)

        previous = Signal(self.warps)
        with m.If(self.take):
            m.d.sync += previous.eq(chosen)
        return Mux((previous & self.ready).any(), previous, Cat(oldest) & self.ready)

    def _overdue(self, m: Module, chosen: Signal) -> Value:
        """Against starvation: once in PATIENCE issues, the eligible warp in turn gets priority."""
        m.submodules.overdue_turn = turn = RoundRobin(self.warps)
        waited, overdue = Signal(range(PATIENCE)), Signal(self.warps)
        m.d.comb += turn.requests.eq(self.eligible)
        with m.If(self.take):
            m.d.sync += [waited.eq(waited + 1), overdue.eq(overdue & self.eligible & ~chosen)]
            with m.If((waited == 0) & (overdue == 0)):
                m.d.comb += turn.served.eq(1)
                m.d.sync += overdue.eq(turn.grant & ~chosen)
        return overdue
