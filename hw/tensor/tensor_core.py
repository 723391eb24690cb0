"""The tensor core: the systolic array, a core's two local memories, and the engines that use them.

The warp engine multiplies fragments from the registers, an instruction at a time. The other three
work in the background: threads only hand out commands and wait for them. While the matrix engine
multiplies one pair of tiles, the load engine can fetch the next and the store engine can write out
an earlier result.

::

                    global memory
                    v           ^
             load engine     store engine
                    v           ^
    lanes <> [ shared memory, accumulator memory ]
                    v           ^
                    matrix engine <> [ array ] <> warp engine <> registers
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config, array_latency
from warploom.arch.operations import Engine
from warploom.hw.interfaces.commands import CopyCommand, Done, LanePort, MmaCommand, lane_port
from warploom.hw.interfaces.pipeline import WARP_BITS, ProductsPort, products_port
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing
from warploom.hw.memory.bank_clients import VectorPort
from warploom.hw.memory.banked_memory import Geometry
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.memory.shared_memory import SharedMemory
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow, moves
from warploom.hw.parts.queue import Queue
from warploom.hw.tensor.accumulator_memory import AccumulatorMemory
from warploom.hw.tensor.copy_walker import piece_bytes
from warploom.hw.tensor.load_engine import LoadEngine
from warploom.hw.tensor.matrix_engine import MatrixEngine
from warploom.hw.tensor.shared_array import SharedArray
from warploom.hw.tensor.store_engine import StoreEngine
from warploom.hw.tensor.warp_engine import WarpEngine

QUEUED_COMMANDS = 8


def _in_use(lanes: LanePort, engines: list[VectorPort]) -> Value:
    return Cat(lanes.access.valid, *(port.valid for port in engines)).any()


class TensorCore(wiring.Component):
    """Each engine queues at least eight commands. Whatever has no work has no clock."""

    lanes: LanePort  # Loads, stores and atomics on the two memories.
    products: ProductsPort  # Products of fragments, for the warp engine.
    mma: stream.Interface  # Commands for the matrix engine.
    copy_in: stream.Interface  # Commands for the load engine.
    copy_out: stream.Interface  # Commands for the store engine.
    accepted: list[stream.Interface]  # For each Engine: it takes a command of this warp.
    done: list[stream.Interface]  # For each Engine: it has finished one.
    load_bus: BusPort  # The load engine's reads of global memory.
    store_bus: BusPort  # The store engine's writes to it.
    idle: Signal  # No command is queued or running.
    array_active: Signal  # A row of activations enters the array.
    pause: Signal  # The throttle lets no row enter.

    def __init__(self, config: Config, sizing: Sizing = FULL_SIZE) -> None:
        self.config, self.sizing = config, sizing
        super().__init__(
            {
                "lanes": In(lane_port(config.banks)),
                "products": In(products_port(config.lanes)),
                "mma": In(stream.Signature(MmaCommand)),
                "copy_in": In(stream.Signature(CopyCommand)),
                "copy_out": In(stream.Signature(CopyCommand)),
                "accepted": Out(flow(WARP_BITS)).array(len(Engine)),
                "done": Out(Done).array(len(Engine)),
                "load_bus": Out(Bus),
                "store_bus": Out(Bus),
                "idle": Out(1),
                "array_active": Out(1),
                "pause": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, size = self.config, piece_bytes(self.config.banks)
        shape = config.array_depth, config.array_columns
        latency = array_latency(*shape, config.numerics)
        m.submodules.shared_array = array = SharedArray(*shape, config.numerics, config.bf16)
        matrix = MatrixEngine(*shape, latency, config.bf16)
        load, store = LoadEngine(size), StoreEngine(size)
        matrix_busy = self._run(m, Engine.TENSOR, matrix, self.mma, array.takes_commands)
        busy = [
            matrix_busy,
            self._run(m, Engine.LOAD, load, self.copy_in),
            self._run(m, Engine.STORE, store, self.copy_out),
        ]
        connect(m, matrix.array, array.commands)
        m.d.comb += [array.commands_busy.eq(matrix_busy), array.command_offered.eq(self.mma.valid)]
        m.d.comb += matrix.pause.eq(self.pause)
        connect(m, load.bus, flipped(self.load_bus))
        connect(m, store.bus, flipped(self.store_bus))
        m.d.comb += [self.idle.eq(~Cat(busy).any()), self.array_active.eq(matrix.row_starts)]
        if self.sizing.matrix_instructions:
            self._add_warp_engine(m, array, WarpEngine(config.lanes, *shape, latency))

        banks, copy = config.banks, len(load.shared.data)
        shared = SharedMemory(
            Geometry(words=config.shared_bytes // 4, banks=banks),
            activations=len(matrix.activations.data),
            weights=len(matrix.weights.data),
            copy=copy,
        )
        sections = self.sizing.accumulator_sections
        accumulators = AccumulatorMemory(
            Geometry(words=config.accumulator_bytes // 4, banks=banks, sections=sections),
            columns=config.array_columns,
            copy=copy,
        )
        connect(m, matrix.activations, shared.activations)
        connect(m, matrix.weights, shared.weights)
        connect(m, load.shared, shared.copy_in)
        connect(m, store.shared, shared.copy_out)
        clients = [shared.activations, shared.weights, shared.copy_in, shared.copy_out]
        m.submodules.shared_memory = sleeps_when_idle(shared, _in_use(shared.lanes, clients))

        connect(m, matrix.sums, accumulators.sums)
        connect(m, matrix.results, accumulators.results)
        connect(m, load.accumulators, accumulators.copy_in)
        connect(m, store.accumulators, accumulators.copy_out)
        clients = [matrix.sums, matrix.results, load.accumulators, store.accumulators]
        in_use = _in_use(accumulators.lanes, clients)
        m.submodules.accumulator_memory = sleeps_when_idle(accumulators, in_use)

        self._steer_lanes(m, shared.lanes, accumulators.lanes)
        return m

    def _add_warp_engine(self, m: Module, array: SharedArray, engine: WarpEngine) -> None:
        m.submodules.warp_engine = sleeps_when_idle(engine)
        connect(m, flipped(self.products), engine.products)
        connect(m, engine.array, array.warps)
        m.d.comb += [
            engine.owns_array.eq(array.warps_own),
            engine.pause.eq(self.pause),
            array.warps_busy.eq(engine.needs_array),
        ]
        with m.If(~array.takes_products):
            m.d.comb += self.products.has_room.eq(0)
        with m.If(engine.column_starts):
            m.d.comb += self.array_active.eq(1)

    def _run(
        self,
        m: Module,
        which: Engine,
        engine: MatrixEngine | LoadEngine | StoreEngine,
        commands: stream.Interface,
        may_start: Value | int = 1,
    ) -> Value:
        """Give an engine its queue, and a clock while it has commands. Returns whether it has."""
        name = which.name.lower()
        unfinished = Signal(range(4 * QUEUED_COMMANDS), name=f"{name}_unfinished")
        accepted = self.accepted[which.value]
        m.d.comb += [accepted.valid.eq(moves(commands)), accepted.payload.eq(commands.payload.warp)]
        m.d.sync += unfinished.eq(unfinished + accepted.valid - engine.done.valid)
        m.d.sync += Assert(implies(engine.done.valid, unfinished), "a command finished twice")

        unit = Module()
        unit.submodules.commands = queue = Queue(commands.payload.shape(), QUEUED_COMMANDS)
        unit.submodules.engine = engine
        m.submodules[name] = sleeps_when_idle(unit, commands.valid | (unfinished != 0))
        m.d.comb += [
            queue.put.valid.eq(commands.valid & may_start),
            queue.put.payload.eq(commands.payload),
            commands.ready.eq(queue.put.ready & may_start),
        ]
        connect(m, queue.get, engine.commands)
        connect(m, engine.done, flipped(self.done[which.value]))
        return unfinished != 0

    def _steer_lanes(self, m: Module, shared: LanePort, accumulators: LanePort) -> None:
        access, read_accumulators = self.lanes.access, Signal()
        m.d.sync += read_accumulators.eq(access.payload.accumulators)
        m.d.comb += [
            shared.access.valid.eq(access.valid & ~access.payload.accumulators),
            shared.access.payload.eq(access.payload),
            accumulators.access.valid.eq(access.valid & access.payload.accumulators),
            accumulators.access.payload.eq(access.payload),
            access.ready.eq(shared.access.ready & accumulators.access.ready),
            self.lanes.data.eq(Mux(read_accumulators, accumulators.data, shared.data)),
        ]
