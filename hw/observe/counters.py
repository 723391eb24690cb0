"""The performance counters. ``arch.counters`` defines each one."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.counters import COUNTER_BITS, COUNTERS
from warploom.hw.parts.bits import select
from warploom.hw.parts.wires import register


class Counters(wiring.Component):
    """Adds up events in the cycles in which the GPU is ``busy``.

    Each of ``sources`` is a layout whose fields are named after counters. ``count`` follows
    ``selected`` combinationally.
    """

    events: data.View  # What each source adds in this cycle.
    busy: Signal  # The GPU has work.
    clock: Signal  # Cycles since the first busy one.
    selected: Signal  # The number of a counter.
    count: Signal  # Its value.

    def __init__(self, sources: dict[str, data.StructLayout]) -> None:
        self.sources = sources
        events = data.StructLayout(dict(sources))
        inputs = {"events": In(events), "busy": In(1), "selected": In(range(len(COUNTERS)))}
        super().__init__(inputs | {"clock": Out(COUNTER_BITS), "count": Out(COUNTER_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        counts = {counter.name: Signal(COUNTER_BITS, name=counter.name) for counter in COUNTERS}
        steps = {name: [] for name in counts}
        for source, layout in self.sources.items():
            for name, _ in layout:
                steps[name].append(self.events[source][name])
        steps["busy_cycles"].append(1)
        # This one comes out of a count of ones, too late in the cycle for a long addition.
        threads = Mux(self.busy, sum(steps.pop("thread_instructions")), 0)
        late = counts["thread_instructions"]
        m.d.sync += late.eq(late + register(m, "threads", threads))

        with m.If(self.busy | self.clock.any()):
            m.d.sync += self.clock.eq(self.clock + 1)
        with m.If(self.busy):
            m.d.sync += counts["cycles"].eq(self.clock + 1)
            m.d.sync += [counts[n].eq(counts[n] + sum(steps[n])) for n in steps if n != "cycles"]
        m.d.comb += self.count.eq(select(self.selected, list(counts.values())))
        return m
