"""The tensor core: a core's two local memories, and the three engines that work on them.

Threads only hand out commands and wait for them. While the matrix engine multiplies one pair of
tiles, the load engine can fetch the next and the store engine can write out an earlier result.

::

                    global memory
                    v           ^
             load engine     store engine
                    v           ^
    lanes <> [ shared memory, accumulator memory ]
                    v           ^
                    matrix engine
"""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import connect, flipped

from warploom.arch.config import ACCUMULATOR_BANKS, Config
from warploom.arch.operations import Engine
from warploom.hw.interfaces.commands import tensor_core_signature
from warploom.hw.memory.banked_memory import Geometry
from warploom.hw.memory.shared_memory import SharedMemory
from warploom.hw.parts.clock_gate import gated
from warploom.hw.parts.queue import Queue
from warploom.hw.tensor.accumulator_memory import AccumulatorMemory
from warploom.hw.tensor.copy_walker import piece_bytes
from warploom.hw.tensor.load_engine import LoadEngine
from warploom.hw.tensor.matrix_engine import MatrixEngine
from warploom.hw.tensor.store_engine import StoreEngine

QUEUED_COMMANDS = 8


class TensorCore(wiring.Component):
    """The ports are described in ``ports.py``. Whatever has no work has no clock."""

    lanes: Any
    mma: stream.Interface
    copy_in: stream.Interface
    copy_out: stream.Interface
    done: list[stream.Interface]
    load_bus: Any
    store_bus: Any
    idle: Signal
    array_active: Signal
    pause: Signal

    def __init__(self, config: Config) -> None:
        self.config = config
        super().__init__(tensor_core_signature(config))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, size = self.config, piece_bytes(self.config.banks)
        matrix = MatrixEngine(
            config.array_depth, config.array_columns, config.numerics, config.bf16
        )
        load, store = LoadEngine(size), StoreEngine(size)
        busy = [
            self._run(m, Engine.TENSOR, matrix, self.mma),
            self._run(m, Engine.LOAD, load, self.copy_in),
            self._run(m, Engine.STORE, store, self.copy_out),
        ]
        m.d.comb += matrix.pause.eq(self.pause)
        connect(m, load.bus, flipped(self.load_bus))
        connect(m, store.bus, flipped(self.store_bus))
        m.d.comb += [self.idle.eq(~Cat(busy).any()), self.array_active.eq(matrix.row_starts)]

        banks, copy = config.banks, len(load.shared.data)
        shared = SharedMemory(
            Geometry(words=config.shared_bytes // 4, banks=banks),
            activations=len(matrix.activations.data),
            weights=len(matrix.weights.data),
            copy=copy,
        )
        sections = 1 if config.serial else ACCUMULATOR_BANKS
        accumulators = AccumulatorMemory(
            Geometry(words=config.accumulator_bytes // 4, banks=banks, sections=sections),
            columns=config.array_columns,
            copy=copy,
        )
        self._serve(
            m,
            "shared_memory",
            shared,
            (matrix.activations, shared.activations),
            (matrix.weights, shared.weights),
            (load.shared, shared.copy_in),
            (store.shared, shared.copy_out),
        )
        self._serve(
            m,
            "accumulator_memory",
            accumulators,
            (matrix.sums, accumulators.sums),
            (matrix.results, accumulators.results),
            (load.accumulators, accumulators.copy_in),
            (store.accumulators, accumulators.copy_out),
        )
        self._steer_lanes(m, shared.lanes, accumulators.lanes)
        return m

    def _run(self, m: Module, which: Engine, engine: Any, commands: stream.Interface) -> Value:  # noqa: ANN401
        """Give an engine its queue, and a clock while it has commands. Returns whether it has."""
        name = which.name.lower()
        unfinished = Signal(range(4 * QUEUED_COMMANDS), name=f"{name}_unfinished")
        m.d.sync += unfinished.eq(
            unfinished + (commands.valid & commands.ready) - engine.done.valid
        )

        unit = Module()
        unit.submodules.commands = queue = Queue(commands.payload.shape(), QUEUED_COMMANDS)
        unit.submodules.engine = engine
        m.submodules[name] = gated(unit, commands.valid | (unfinished != 0))
        connect(m, flipped(commands), queue.put)
        connect(m, queue.get, engine.commands)
        connect(m, engine.done, flipped(self.done[which.value]))
        return unfinished != 0

    def _serve(self, m: Module, name: str, memory: Any, *windows: tuple[Any, Any]) -> None:  # noqa: ANN401
        for client, port in windows:
            connect(m, client, port)
        in_use = Cat(memory.lanes.access.valid, *(port.valid for _, port in windows))
        m.submodules[name] = gated(memory, in_use.any())

    def _steer_lanes(self, m: Module, shared: Any, accumulators: Any) -> None:  # noqa: ANN401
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
