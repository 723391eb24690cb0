"""The execution units of a core, and the two ways from them back to the registers.

beats -+-> integer, multiply-add, convert, index ----------------------> fast results
       +-> queue > special functions --.
       +-> queue > divider ------------+--> take turns ----------------> slow results
       +-> queue > control ------------+
       +-> add > queue > load/store ---+
       '-> the tensor core's products -'
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config
from warploom.arch.operations import MemoryOp, Unit
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.special_lane import SpecialLane
from warploom.hw.core.execute.fast_units import FAST_UNITS, FastUnits
from warploom.hw.core.execute.narrow_unit import NarrowUnit
from warploom.hw.core.execute.unit_queue import UnitQueue
from warploom.hw.interfaces.pipeline import (
    MAX_SOURCES,
    READ_PORTS,
    Booking,
    ProductsPort,
    Releases,
    ReleasesPort,
    memory_operands,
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
from warploom.hw.parts.skid_buffer import SkidBuffer

#: For each unit with a queue, the instructions that may be booked.
QUEUES = {Unit.SPECIAL: 2, Unit.DIVIDE: 2, Unit.CONTROL: 3, Unit.MEMORY: 5}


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
    address_lookup: LookupPort  # Likewise, for a memory instruction.
    core: Signal  # The number of this core, which a kernel can read.
    clock: Signal  # The cycle count, likewise.

    def __init__(self, config: Config, sizing: Sizing = FULL_SIZE) -> None:
        self.config, self.sizing, lanes = config, sizing, config.lanes
        super().__init__(
            {
                "issued": In(flow(Booking)),
                "has_room": Out(len(Unit)),
                "in_memory_queue": Out(config.warps),
                "beats": In(flow(operands(lanes, MAX_SOURCES))),
                "control": Out(stream.Signature(operands(lanes, READ_PORTS))),
                "memory": Out(stream.Signature(memory_operands(lanes))),
                "products": Out(products_port(lanes)),
                "control_results": In(stream.Signature(result(lanes))),
                "global_results": In(stream.Signature(result(lanes))),
                "bank_results": In(stream.Signature(result(lanes))),
                "fast": Out(flow(result(lanes))),
                "slow": Out(stream.Signature(result(lanes))),
                "releases": Out(Releases),
                "lookup": Out(Lookup),
                "address_lookup": Out(Lookup),
                "core": In(8),
                "clock": In(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        fast = FastUnits(config.lanes)
        special = NarrowUnit(SpecialLane, config.lanes, config.special_lanes, SpecialLane.latency)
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
            depth = min(QUEUES[unit], self.sizing.unit_queue_limit)
            queue = UnitQueue(config.warps, config.lanes, inlet.payload.shape(), depth)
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
                self._form_addresses(m, queue.put.payload)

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

    def _form_addresses(self, m: Module, access: data.View) -> None:
        """What the load/store unit needs first is worked out on the way into its queue."""
        beat, context, windows = self.beats.payload, self.address_lookup.context, access.windows
        for base, address in zip(beat.values[0], access.values[0], strict=True):
            m.d.comb += address.eq(base + beat.instruction.immediate)
        with m.If(beat.instruction.op == MemoryOp.COPY_ASYNC):  # Its destination is checked first.
            m.d.comb += [access.values[0].eq(beat.values[1]), access.values[1].eq(beat.values[0])]
        m.d.comb += [
            self.address_lookup.warp.eq(beat.instruction.warp),
            windows.shared_base.eq(context.shared_base),
            windows.accumulator_base.eq(context.accumulator_base),
            windows.shared_bytes.eq(context.block.launch.shared_bytes),
            windows.accumulator_bytes.eq(context.block.launch.accumulator_bytes),
        ]

    def _take_turns(self, m: Module, sources: list[stream.Interface]) -> None:
        """Shares the slow write port. A register is released when its last beat is written."""
        turn, skid = RoundRobin(len(sources)), SkidBuffer(self.slow.payload.shape())
        m.submodules.turn = sleeps_when_idle(turn, turn.valid)
        m.submodules.skid = sleeps_when_idle(skid, skid.get.valid)
        connect(m, skid.get, flipped(self.slow))
        written, release = self.slow.payload, self.releases.slow
        m.d.comb += [
            turn.requests.eq(Cat(source.valid for source in sources)),
            turn.served.eq(skid.put.ready),
            Cat(source.ready for source in sources).eq(Mux(skid.put.ready, turn.grant, 0)),
            skid.put.valid.eq(turn.valid),
            skid.put.payload.eq(select(turn.index, [source.payload for source in sources])),
            release.valid.eq(self.slow.valid & self.slow.ready & written.last),
            release.payload.warp.eq(written.warp),
            release.payload.register.eq(written.register),
        ]
