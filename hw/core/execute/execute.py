"""The execution units of a core, and the two ways from them back to the registers.

beats -+-> integer, multiply-add, convert, index ----------------------> fast results
       +-> queue > special functions --.
       +-> queue > divider ------------+--> take turns ----------------> slow results
       +-> queue > control ------------+
       +-> queue > load/store ---------+
       '-> the tensor core's products -'
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config
from warploom.arch.operations import Unit
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.special_lane import SpecialLane
from warploom.hw.core.execute import narrow_unit
from warploom.hw.core.execute.fast_units import FAST_UNITS, LATENCY, FastUnits
from warploom.hw.core.execute.narrow_unit import NarrowUnit
from warploom.hw.core.execute.unit_queue import UnitQueue
from warploom.hw.interfaces.pipeline import (
    MAX_SOURCES,
    READ_PORTS,
    Instruction,
    ProductsPort,
    Releases,
    ReleasesPort,
    operands,
    products_port,
    result,
)
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing
from warploom.hw.interfaces.warps import Lookup, LookupPort
from warploom.hw.parts.bits import select
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import flow
from warploom.hw.parts.round_robin import RoundRobin

#: For each unit with a queue: its sources, and the instructions that may be booked.
QUEUES = {
    Unit.SPECIAL: (narrow_unit.SOURCES, 2),
    Unit.DIVIDE: (narrow_unit.SOURCES, 2),
    Unit.CONTROL: (READ_PORTS, 3),
    Unit.MEMORY: (MAX_SOURCES, 5),
}


class Execute(wiring.Component):
    """Sends each beat to its unit. Control, load/store and the tensor core are outside."""

    issued: stream.Interface  # An instruction issues, and books a place in its unit's queue.
    has_room: Signal  # A bit for each Unit: it can take another instruction.
    in_memory_queue: Signal  # The warps with an instruction in the load/store unit's queue.
    beats: stream.Interface  # Instructions with their operands, from the operand collector.
    control: stream.Interface  # Those for the control unit.
    memory: stream.Interface  # Those for the load/store unit.
    products: ProductsPort  # Those for the tensor core, which has a queue of its own.
    control_results: stream.Interface  # What the control unit writes to a register.
    global_results: stream.Interface  # What loads and atomics bring from global memory.
    bank_results: stream.Interface  # What they bring from shared and accumulator memory.
    fast: stream.Interface  # To the register file: results of fixed latency.
    slow: stream.Interface  # To the register file: all others.
    releases: ReleasesPort  # To the scoreboard: the registers that are complete.
    lookup: LookupPort  # Finds a warp's block, for the index unit.
    core: Signal  # The number of this core, which a kernel can read.
    clock: Signal  # The cycle count, likewise.

    def __init__(self, config: Config, sizing: Sizing = FULL_SIZE) -> None:
        self.config, self.sizing, lanes = config, sizing, config.lanes
        super().__init__(
            {
                "issued": In(flow(Instruction)),
                "has_room": Out(len(Unit)),
                "in_memory_queue": Out(config.warps),
                "beats": In(flow(operands(lanes, MAX_SOURCES))),
                "control": Out(stream.Signature(operands(lanes, READ_PORTS))),
                "memory": Out(stream.Signature(operands(lanes, MAX_SOURCES))),
                "products": Out(products_port(lanes)),
                "control_results": In(stream.Signature(result(lanes))),
                "global_results": In(stream.Signature(result(lanes))),
                "bank_results": In(stream.Signature(result(lanes))),
                "fast": Out(flow(result(lanes))),
                "slow": Out(stream.Signature(result(lanes))),
                "releases": Out(Releases),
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
        m.submodules.fast_units = sleeps_when_idle(fast)
        m.submodules.special = sleeps_when_idle(special)
        m.submodules.divide = sleeps_when_idle(divide)
        self._feed(m, fast.beats, FAST_UNITS)
        connect(m, fast.results, flipped(self.fast))
        connect(m, fast.release, flipped(self.releases.fast))
        connect(m, fast.lookup, flipped(self.lookup))
        m.d.comb += [fast.core.eq(self.core), fast.clock.eq(self.clock), self.has_room.eq(-1)]

        inlets = {
            Unit.SPECIAL: special.beats,
            Unit.DIVIDE: divide.beats,
            Unit.CONTROL: flipped(self.control),
            Unit.MEMORY: flipped(self.memory),
        }
        require_all(Unit, [*FAST_UNITS, *inlets, Unit.MATRIX], self)
        for unit, inlet in inlets.items():
            sources, depth = QUEUES[unit]
            depth = min(depth, self.sizing.unit_queue_limit)
            queue = UnitQueue(config.warps, config.lanes, sources, depth)
            m.submodules[f"{unit.name.lower()}_queue"] = sleeps_when_idle(queue)
            self._feed(m, queue.put, [unit])
            connect(m, queue.get, inlet)
            m.d.comb += [
                queue.book.valid.eq(self.issued.valid & (self.issued.payload.unit == unit)),
                queue.book.payload.eq(self.issued.payload.warp),
                self.has_room[unit.value].eq(queue.has_room),
            ]
            if unit is Unit.MEMORY:
                m.d.comb += self.in_memory_queue.eq(queue.warps)

        products = self.products
        self._feed(m, products.beats, [Unit.MATRIX])
        m.d.comb += [
            products.book.valid.eq(self.issued.valid & (self.issued.payload.unit == Unit.MATRIX)),
            self.has_room[Unit.MATRIX.value].eq(products.has_room),
        ]

        outside = [self.control_results, self.global_results, self.bank_results, products.results]
        self._take_turns(m, [special.results, divide.results, *outside])
        return m

    def _feed(self, m: Module, inlet: stream.Interface, units: list[Unit]) -> None:
        beat: data.View = self.beats.payload
        m.d.comb += inlet.valid.eq(self.beats.valid & beat.instruction.unit.matches(*units))
        m.d.comb += [inlet.payload[name].eq(beat[name]) for name, _ in beat.shape()]

    def _take_turns(self, m: Module, sources: list[stream.Interface]) -> None:
        """Shares the slow write port. A register is released when its last beat is written."""
        turn = RoundRobin(len(sources))
        m.submodules.turn = sleeps_when_idle(turn, turn.valid)
        written, release = self.slow.payload, self.releases.slow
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
