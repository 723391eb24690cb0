"""A command queue reads launch packets from a ring in DRAM, and breaks each into its blocks."""

from typing import Protocol

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import GRANULES, WARP_SIZE, Config
from warploom.arch.isa import REGISTER_STEP, REGISTERS
from warploom.arch.occupancy import most_registers
from warploom.arch.registers import RING_PACKETS, Fault
from warploom.hw.interfaces.blocks import Block, registers_of
from warploom.hw.memory.bus import LINE_SHIFT, Bus, BusOp, BusPort
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import Port

#: As the host registers see them.
QueuePointers = wiring.Signature({"ring": Out(32), "tail": Out(32), "head": In(32)})


class PointersPort(Port, Protocol):
    """The members of `QueuePointers`."""

    ring: Signal  # Where the ring of packets lies in DRAM.
    tail: Signal  # How many packets the host has written: the doorbell.
    head: Signal  # How many launches have finished.


class QueueState(enum.Enum, shape=3):
    """Where a queue is with its oldest packet."""

    REQUEST = 0  # Or there is none.
    RECEIVE = 1
    CHECK = 2
    DISPATCH = 3
    DRAIN = 4


def _parts(size: Value, part: int) -> Value:
    return (size + part - 1) >> exact_log2(part)


class CommandQueue(wiring.Component):
    """Runs launches one after the other: the next starts when no core is ``occupied`` by this one.

    Throughput: 1 block per cycle. ``blocks`` leaves the number of the queue to its parent.
    """

    pointers: PointersPort  # The ring, as the host's registers have it.
    bus: BusPort  # Reads the packets.
    blocks: stream.Interface  # The blocks of the running launch.
    occupied: Signal  # Some core still has a block or a store of this queue.
    max_cycles: Signal  # The watchdog's limit for a launch; 0 is none.
    halt: Signal  # After a fault, nothing more is started.
    launching: Signal  # A launch has passed its checks, and begins.
    finished: Signal  # A launch ends.
    empty: Signal  # No launch is waiting or running.
    fault: Signal  # A bad packet or a timeout, in this cycle.

    def __init__(self, config: Config) -> None:
        self.config = config
        ports = {
            "pointers": In(QueuePointers),
            "bus": Out(Bus),
            "blocks": Out(stream.Signature(Block)),
        }
        inputs = {"occupied": In(1), "max_cycles": In(64), "halt": In(1)}
        outputs = dict.fromkeys(["launching", "finished", "empty"], Out(1)) | {"fault": Out(Fault)}
        super().__init__(ports | inputs | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pointers, request, block = self.pointers, self.bus.request, self.blocks.payload
        state, age = Signal(QueueState), Signal(64)
        slot = pointers.head[: exact_log2(RING_PACKETS)]
        m.d.comb += [
            self.empty.eq(pointers.head == pointers.tail),
            request.payload.op.eq(BusOp.READ),
            request.payload.line.eq(pointers.ring[LINE_SHIFT:] + slot),
            self.bus.response.ready.eq(1),
        ]

        m.d.sync += age.eq(Mux(state == QueueState.REQUEST, 0, age + 1))
        with m.If(self.max_cycles.any() & (age == self.max_cycles)):
            m.d.comb += self.fault.eq(Fault.TIMEOUT)

        with m.Switch(state):
            with m.Case(QueueState.REQUEST):
                m.d.comb += request.valid.eq(~self.empty & ~self.halt)
                with m.If(request.valid & request.ready):
                    m.d.sync += state.eq(QueueState.RECEIVE)
            with m.Case(QueueState.RECEIVE), m.If(self.bus.response.valid):
                m.d.sync += [block.launch.eq(self.bus.response.payload), state.eq(QueueState.CHECK)]
            with m.Case(QueueState.CHECK):
                self._check(m, block, state)
            with m.Case(QueueState.DISPATCH):
                m.d.comb += self.blocks.valid.eq(~self.halt)
                with m.If(self.blocks.valid & self.blocks.ready):
                    self._next_block(m, block, state)
            with m.Case(QueueState.DRAIN), m.If(~self.occupied & ~self.halt):
                m.d.comb += self.finished.eq(1)
                m.d.sync += [pointers.head.eq(pointers.head + 1), state.eq(QueueState.REQUEST)]
        m.d.sync += [
            Assert(implies(self.bus.response.valid, state == QueueState.RECEIVE), "a stray packet"),
            Assert(
                implies(self.blocks.valid, block.x < block.launch.grid_x), "a block is off its grid"
            ),
        ]
        return m

    def _check(self, m: Module, block: data.View, state: "enum.EnumView[QueueState]") -> None:
        config, launch = self.config, block.launch
        sizes = [launch.grid_x, launch.grid_y, launch.grid_z, launch.threads]
        warps, register_file = _parts(launch.threads, WARP_SIZE), config.warp_registers
        registers = warps[: len(block.warps)] * registers_of(launch)[: REGISTERS.bit_length()]
        fits = (
            (launch.threads <= config.max_block_threads)
            & (launch.shared_bytes <= config.shared_bytes)
            & (launch.accumulator_bytes <= config.accumulator_bytes)
            & (launch.registers <= most_registers(config))
            & (launch.registers[: exact_log2(REGISTER_STEP)] == 0)
            & (registers <= register_file)
        )
        with m.If(fits & Cat(size.any() for size in sizes).all()):
            m.d.comb += self.launching.eq(1)
            m.d.sync += state.eq(QueueState.DISPATCH)
        with m.Else():
            m.d.comb += self.fault.eq(Fault.BAD_LAUNCH)

        accumulator_granule = config.accumulator_bytes // GRANULES
        m.d.sync += [
            block.warps.eq(warps),
            block.register_granules.eq(_parts(registers, register_file // GRANULES)),
            block.shared_granules.eq(_parts(launch.shared_bytes, config.shared_bytes // GRANULES)),
            block.accumulator_granules.eq(_parts(launch.accumulator_bytes, accumulator_granule)),
        ]

    def _next_block(self, m: Module, block: data.View, state: "enum.EnumView[QueueState]") -> None:
        """Counts like an odometer. After the last block it is back at zero."""
        carry: Value = Value.cast(1)
        for axis in "xyz":
            wraps = block[axis] + 1 == block.launch[f"grid_{axis}"]
            with m.If(carry):
                m.d.sync += block[axis].eq(Mux(wraps, 0, block[axis] + 1))
            carry &= wraps
        with m.If(carry):
            m.d.sync += state.eq(QueueState.DRAIN)
