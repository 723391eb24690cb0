"""The performance counters. ``arch.counters`` defines each one."""

from amaranth.hdl import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.counters import COUNTER_BITS, COUNTERS
from warploom.hw.parts.bits import select


class Counters(wiring.Component):
    """Adds up events in the cycles in which the GPU is ``busy``.

    Each of ``sources`` is a layout whose fields are named after counters. ``count`` follows
    ``selected`` combinationally, and an event by 2 cycles.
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
        # Events are known too late in their cycle for a long addition, so they count in the next.
        events, was_busy = Signal.like(self.events, name="last_events"), Signal()
        m.d.sync += [events.eq(self.events), was_busy.eq(self.busy)]
        steps = {name: [] for name in counts if name != "cycles"}
        for source, layout in self.sources.items():
            for name, _ in layout:
                steps[name].append(events[source][name])
        steps["busy_cycles"].append(1)

        with m.If(self.busy | self.clock.any()):
            m.d.sync += self.clock.eq(self.clock + 1)
        with m.If(was_busy):
            m.d.sync += counts["cycles"].eq(self.clock)
            m.d.sync += [counts[name].eq(counts[name] + sum(steps[name])) for name in steps]
        m.d.comb += self.count.eq(select(self.selected, list(counts.values())))
        return m
