"""The units that take a beat in every cycle: integer, multiply-add, conversion and indices.

They are equally deep, so their results never collide, and nothing here ever stalls.
"""

from itertools import pairwise

from amaranth.hdl import Assert, Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.operations import Unit
from warploom.hw.arith.convert_lane import ConvertLane
from warploom.hw.arith.fma_lane import FmaLane
from warploom.hw.arith.int_lane import IntLane
from warploom.hw.arith.lane import LATENCY
from warploom.hw.core.execute.index_unit import IndexUnit
from warploom.hw.core.execute.lanes import Lanes
from warploom.hw.interfaces.pipeline import READ_PORTS, Release, operands, result
from warploom.hw.interfaces.warps import Lookup, LookupPort
from warploom.hw.parts.bits import select
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow

FAST_UNITS = [Unit.INT, Unit.FMA, Unit.CONVERT, Unit.INDEX]


class FastUnits(wiring.Component):
    """Executes the beats of FAST_UNITS.

    Latency: 4 cycles. ``release`` comes two cycles before the result. An instruction that waits
    for it then issues in the next cycle, and reads the register just as it is being written.
    """

    beats: stream.Interface  # Instructions with their operands.
    results: stream.Interface  # Their results.
    release: stream.Interface  # A register is about to be complete.
    lookup: LookupPort  # Finds a warp's block, for the index unit.
    core: Signal  # The number of this core, which a kernel can read.
    clock: Signal  # The cycle count, likewise.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(
            {
                "beats": In(flow(operands(lanes, READ_PORTS))),
                "results": Out(flow(result(lanes))),
                "release": Out(flow(Release)),
                "lookup": Out(Lookup),
                "core": In(8),
                "clock": In(32),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat, instruction = self.beats.payload, self.beats.payload.instruction
        # A ticket travels beside each beat, and says where its result belongs.
        where = {n: f.shape for n, f in result(self.lanes) if n != "values"}
        ticket = data.StructLayout({**where, "unit": Unit, "valid": 1})
        stages = [Signal(ticket, name=f"stage{n}") for n in range(LATENCY + 1)]
        m.d.comb += [stages[0][name].eq(beat[name]) for name in ["mask", "beat", "last"]]
        m.d.comb += [stages[0][name].eq(instruction[name]) for name in ["warp", "register", "unit"]]
        m.d.comb += stages[0].valid.eq(self.beats.valid)
        m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]

        # Every row is shown every beat, but only the one whose unit it is gets a clock.
        rows = [Lanes(kind, self.lanes) for kind in (IntLane, FmaLane, ConvertLane)]
        for row in rows:
            m.d.comb += row.instruction.eq(instruction)
            m.d.comb += [value.eq(beat.values[n]) for n, value in enumerate(row.values)]
        with m.If(instruction.has_immediate):
            m.d.comb += rows[0].values[1].eq(instruction.immediate.replicate(self.lanes))

        index = IndexUnit(self.lanes)
        connect(m, index.lookup, flipped(self.lookup))
        m.d.comb += [index.instruction.eq(instruction), index.beat.eq(beat.beat)]
        m.d.comb += [index.core.eq(self.core), index.clock.eq(self.clock)]

        units = [*rows, index]
        for name, unit in zip(FAST_UNITS, units, strict=True):
            in_use = Cat(stage.valid & (stage.unit == name) for stage in stages[:LATENCY])
            m.submodules[name.name.lower()] = sleeps_when_idle(unit, in_use)

        early, final, out = stages[-3], stages[-1], self.results.payload
        m.d.comb += [out[name].eq(final[name]) for name in where]
        m.d.comb += [
            out.values.eq(select(final.unit, [unit.result for unit in units])),
            self.results.valid.eq(final.valid),
            self.release.valid.eq(early.valid & early.last),
            self.release.payload.warp.eq(early.warp),
            self.release.payload.register.eq(early.register),
            self.active.eq(Cat(stage.valid for stage in stages).any()),
        ]
        m.d.sync += Assert(
            implies(self.beats.valid, instruction.unit.matches(*FAST_UNITS)), "a beat has strayed"
        )
        return m
