"""Counts each warp's open tensor and copy commands, and holds the warps that wait for them.

An engine finishes its commands in order, so "at most n of mine are open" is enough to wait for one
tile while the next is still on its way. The groups of asynchronous copies are counted alike.
"""

from amaranth.hdl import Assert, Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import COPY_GROUPS, Engine
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.parts.bits import one_hot, select, tree
from warploom.hw.parts.invariants import subset
from warploom.hw.parts.ports import flow

OPEN_BITS = 6
AWAITED = [*(engine.name.lower() for engine in Engine), "copy_groups"]
Condition = data.StructLayout({"most": 4, "engine": range(COPY_GROUPS + 1)})
Wait = data.StructLayout({"condition": Condition, "warp": WARP_BITS})


class Waits(wiring.Component):
    """Keeps a count for each warp and engine.

    Latency: every input shows in the next cycle.
    """

    opened: list[stream.Interface]  # For each of AWAITED: it has taken a command of this warp.
    closed: list[stream.Interface]  # For each of AWAITED: it has finished one.
    wait: stream.Interface  # A warp begins to wait until few enough of its commands are open.
    held: Signal  # The warps that wait.
    has_commands: Signal  # The warps with any command open.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "opened": In(flow(WARP_BITS)).array(len(AWAITED)),
                "closed": In(flow(WARP_BITS)).array(len(AWAITED)),
                "wait": In(flow(Wait)),
                "held": Out(warps),
                "has_commands": Out(warps),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        opened = [one_hot(port.payload, self.warps, port.valid) for port in self.opened]
        closed = [one_hot(port.payload, self.warps, port.valid) for port in self.closed]
        unmet: list[Value] = []
        has_commands: list[Value] = []
        for warp in range(self.warps):
            counts = [Signal(OPEN_BITS, name=f"open{warp}_{name}") for name in AWAITED]
            for count, up, down in zip(counts, opened, closed, strict=True):
                m.d.sync += count.eq(count + up[warp] - down[warp])
            condition = Signal(Condition, name=f"condition{warp}")
            with m.If(self.wait.valid & (self.wait.payload.warp == warp)):
                m.d.sync += condition.eq(self.wait.payload.condition)
            unmet.append(select(condition.engine, counts) > condition.most)
            has_commands.append(Cat(counts).any())

        waiting = Signal(self.warps)
        arriving = one_hot(self.wait.payload.warp, self.warps, self.wait.valid)
        m.d.sync += waiting.eq(self.held | arriving)
        m.d.comb += [
            self.held.eq(waiting & Cat(unmet)),
            self.has_commands.eq(Cat(has_commands)),
            self.active.eq(
                Cat(port.valid for port in [*self.opened, *self.closed, self.wait]).any()
                | (waiting != self.held)
            ),
        ]
        m.d.sync += Assert(
            subset(tree(Value.__or__, closed), self.has_commands), "a command closes unopened"
        )
        return m
