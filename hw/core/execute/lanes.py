"""Rows of identical lanes: one instruction, many threads.

The lanes of a row share their operation and differ only in their operands. Paying for fetch, decode
and scheduling once for 32 threads is what makes a GPU dense with arithmetic.
"""

from collections.abc import Callable
from typing import cast

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.lane import Lane
from warploom.hw.interfaces.pipeline import READ_PORTS, Instruction, vector
from warploom.hw.parts.sharing import shared

LaneKind = Callable[[], Lane]


class Lanes(wiring.Component):
    """``count`` lanes of one kind from ``hw.arith``, with its timing.

    ``start`` and ``done`` serve the kinds that iterate; for the others ``done`` is always high.
    """

    instruction: data.View  # The one operation of all lanes.
    values: list[data.View]  # Three operands, each with a word for each lane.
    start: Signal  # Begins an iteration.
    result: data.View  # A word for each lane.
    done: Signal  # All lanes have finished it.

    def __init__(self, kind: LaneKind, count: int) -> None:
        self.kind, self.count = kind, count
        inputs = {"instruction": In(Instruction), "values": In(vector(count)).array(READ_PORTS)}
        super().__init__(inputs | {"start": In(1), "result": Out(vector(count)), "done": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes = [shared(self.kind) for _ in range(self.count)]
        a, b, c = self.values
        for n, lane in enumerate(lanes):
            m.submodules[f"lane{n}"] = lane
            m.d.comb += [
                lane.op.eq(self.instruction.op),
                lane.half.eq(self.instruction.half),
                lane.rounding.eq(self.instruction.rounding),
                lane.a.eq(a[n]),
                lane.b.eq(b[n]),
                lane.c.eq(c[n]),
            ]
        iterating = [cast(DivideLane, lane) for lane in lanes if "start" in lane.signature.members]
        m.d.comb += [lane.start.eq(self.start) for lane in iterating]
        m.d.comb += self.done.eq(Cat(lane.done for lane in iterating).all())
        m.d.comb += self.result.eq(Cat(lane.result for lane in lanes))
        return m
