"""A unit with fewer lanes than the pipeline, for operations that are large and rare.

Special functions and division are built like this. A beat goes through in several passes, and its
result is put together again before it is written.
"""

from itertools import pairwise

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.core.execute.lanes import LaneKind, Lanes
from warploom.hw.interfaces.pipeline import operands, result
from warploom.hw.parts.clock_gate import stalls_unless
from warploom.hw.parts.passes import Passes

SOURCES = 2


class NarrowUnit(wiring.Component):
    """``width`` lanes of a ``kind``, with ``depth`` passes in them at once: 1 if they iterate.

    Latency: that of a lane, plus 1 cycle for each pass.
    Throughput: 1 pass per cycle, or per iteration. Passes without an active thread are skipped.
    Backpressure: the lanes stand still while a result waits.
    """

    beats: stream.Interface  # Instructions with their operands.
    results: stream.Interface  # Whole beats of results.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, kind: LaneKind, lanes: int, width: int, depth: int) -> None:
        self.kind, self.lanes, self.width, self.depth = kind, lanes, width, depth
        super().__init__(
            {
                "beats": In(stream.Signature(operands(lanes, SOURCES))),
                "results": Out(stream.Signature(result(lanes))),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.passes = passes = Passes(self.lanes, self.width)
        row = Lanes(self.kind, self.width)
        beat, out, part_bits = self.beats.payload, self.results.payload, 32 * self.width

        # A ticket travels beside each pass, and says which part of which register it fills.
        where = {n: f.shape for n, f in result(self.lanes) if n != "values"}
        ticket = data.StructLayout({**where, "index": len(passes.index), "ends": 1, "valid": 1})
        stages = [Signal(ticket, name=f"stage{n}") for n in range(self.depth + 1)]
        first, final = stages[0], stages[-1]
        m.d.comb += [first[name].eq(beat[name]) for name in ["mask", "beat", "last"]]
        m.d.comb += [first[name].eq(beat.instruction[name]) for name in ["warp", "register"]]
        m.d.comb += [first.index.eq(passes.index), first.ends.eq(passes.last)]
        m.d.comb += first.valid.eq(self.beats.valid)

        delivers = final.valid & row.done & (~self.results.valid | self.results.ready)
        advances = delivers | ~final.valid
        in_use = Cat(stage.valid for stage in stages).any()
        m.submodules.row = stalls_unless(row, in_use & (advances | ~row.done))
        m.d.comb += [
            passes.mask.eq(beat.mask),
            passes.step.eq(self.beats.valid & advances),
            self.beats.ready.eq(advances & passes.last),
            row.start.eq(passes.step),
            row.instruction.eq(beat.instruction),
            self.active.eq(in_use | self.results.valid),
        ]
        parts = [Value.cast(x).word_select(passes.index, part_bits) for x in beat.values]
        # A division takes as long as its dividend is large. That of an inactive lane is whatever
        # an earlier kernel left in the register, and must not count.
        active = beat.mask.word_select(passes.index, self.width)
        parts[0] = Cat(Mux(on, parts[0].word_select(n, 32), 0) for n, on in enumerate(active))
        m.d.comb += [row.values[n].eq(part) for n, part in enumerate(parts)]
        with m.If(advances):
            m.d.sync += [late.eq(early) for early, late in pairwise(stages)]

        with m.If(self.results.ready):
            m.d.sync += self.results.valid.eq(0)
        with m.If(delivers):
            m.d.sync += Value.cast(out.values).word_select(final.index, part_bits).eq(row.result)
            m.d.sync += [out[name].eq(final[name]) for name in where]
            m.d.sync += self.results.valid.eq(final.ends)
        return m
