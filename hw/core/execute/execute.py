"""The execution units of a core, and the two ways from them back to the registers.

beats -+-> integer, multiply-add, convert, index ----------------------> fast results
       +-> queue > special functions --.
       +-> queue > divider ------------+--> take turns ----------------> slow results
       +-> queue > control ------------+
       '-> queue > load/store ---------'
"""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import Config
from warploom.arch.operations import Unit
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.special_lane import SpecialLane
from warploom.hw.core.execute import narrow_unit
from warploom.hw.core.execute.fast_units import FAST_UNITS, LATENCY, FastUnits
from warploom.hw.core.execute.narrow_unit import NarrowUnit
from warploom.hw.core.execute.unit_queue import UnitQueue
from warploom.hw.core.simt.warp_slots import Lookup
from warploom.hw.interfaces.pipeline import (
    MAX_SOURCES,
    READ_PORTS,
    Instruction,
    Release,
    operands,
    result,
)
from warploom.hw.parts.bits import select
from warploom.hw.parts.clock_gate import gated
from warploom.hw.parts.records import flow
from warploom.hw.parts.round_robin import RoundRobin

#: For each unit with a queue: its sources, and the instructions that may be booked.
QUEUES = {
    Unit.SPECIAL: (narrow_unit.SOURCES, 2),
    Unit.DIVIDE: (narrow_unit.SOURCES, 2),
    Unit.CONTROL: (READ_PORTS, 3),
    Unit.MEMORY: (MAX_SOURCES, 5),
}


class Execute(wiring.Component):
    """Sends each beat to its unit. The control and load/store units are outside, on streams."""

    issued: stream.Interface
    has_room: Signal
    in_memory_queue: Signal
    beats: stream.Interface
    control: stream.Interface
    memory: stream.Interface
    returning: list[stream.Interface]
    fast: stream.Interface
    slow: stream.Interface
    releases: list[stream.Interface]
    lookup: Any
    core: Signal
    clock: Signal

    def __init__(self, config: Config) -> None:
        self.config, lanes = config, config.lanes
        super().__init__(
            {
                "issued": In(flow(Instruction)),
                "has_room": Out(len(Unit)),
                "in_memory_queue": Out(config.warps),
                "beats": In(flow(operands(lanes, MAX_SOURCES))),
                "control": Out(stream.Signature(operands(lanes, READ_PORTS))),
                "memory": Out(stream.Signature(operands(lanes, MAX_SOURCES))),
                "returning": In(stream.Signature(result(lanes))).array(3),
                "fast": Out(flow(result(lanes))),
                "slow": Out(stream.Signature(result(lanes))),
                "releases": Out(flow(Release)).array(2),
                "lookup": Out(Lookup),
                "core": In(8),
                "clock": In(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        fast = FastUnits(config.lanes)
        special = NarrowUnit(SpecialLane, config.lanes, config.special_lanes, LATENCY)
        divide = NarrowUnit(DivideLane, config.lanes, config.divide_lanes, 1)
        m.submodules.fast_units = gated(fast, fast.active)
        m.submodules.special = gated(special, special.active)
        m.submodules.divide = gated(divide, divide.active)
        self._feed(m, fast.beats, FAST_UNITS)
        wiring.connect(m, fast.results, wiring.flipped(self.fast))
        wiring.connect(m, fast.release, wiring.flipped(self.releases[0]))
        wiring.connect(m, fast.lookup, wiring.flipped(self.lookup))
        m.d.comb += [fast.core.eq(self.core), fast.clock.eq(self.clock), self.has_room.eq(-1)]

        inlets = [special.beats, divide.beats, *map(wiring.flipped, [self.control, self.memory])]
        for (unit, (sources, depth)), inlet in zip(QUEUES.items(), inlets, strict=True):
            queue = UnitQueue(config.warps, config.lanes, sources, 1 if config.serial else depth)
            m.submodules[f"{unit.name.lower()}_queue"] = gated(queue, queue.active)
            self._feed(m, queue.put, [unit])
            wiring.connect(m, queue.get, inlet)
            m.d.comb += [
                queue.book.valid.eq(self.issued.valid & (self.issued.payload.unit == unit)),
                queue.book.payload.eq(self.issued.payload.warp),
                self.has_room[unit.value].eq(queue.has_room),
            ]
            if unit is Unit.MEMORY:
                m.d.comb += self.in_memory_queue.eq(queue.warps)

        self._take_turns(m, [special.results, divide.results, *self.returning])
        return m

    def _feed(self, m: Module, inlet: stream.Interface, units: list[Unit]) -> None:
        beat: data.View = self.beats.payload
        m.d.comb += inlet.valid.eq(self.beats.valid & beat.instruction.unit.matches(*units))
        m.d.comb += [inlet.payload[name].eq(beat[name]) for name, _ in beat.shape()]

    def _take_turns(self, m: Module, sources: list[stream.Interface]) -> None:
        turn = RoundRobin(len(sources))
        m.submodules.turn = gated(turn, turn.valid)
        written, release = self.slow.payload, self.releases[1]
        m.d.comb += [
            turn.requests.eq(Cat(source.valid for source in sources)),
            turn.served.eq(self.slow.ready),
            Cat(source.ready for source in sources).eq(Mux(self.slow.ready, turn.grant, 0)),
            self.slow.valid.eq(turn.valid),
            written.eq(select(turn.index, [source.payload for source in sources])),
            release.valid.eq(self.slow.valid & self.slow.ready & written.last),
            release.payload.warp.eq(written.warp),
            release.payload.register.eq(written.register),
        ]
