"""The engine that runs tensor commands: a thread asks for a matrix product and carries on.

::

                        > queue > tile reader (A) >
    commands > tiler    > queue > tile reader (B) >   sequencer <> the array
                        > queue ------------------>
"""

from amaranth.hdl import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.hw.interfaces.commands import Done, MmaCommand
from warploom.hw.memory.bank_clients import VectorPort, vector_reader, vector_writer
from warploom.hw.parts.queue import Queue
from warploom.hw.tensor.sequencer import Sequencer
from warploom.hw.tensor.shared_array import ArrayPort, array_port
from warploom.hw.tensor.tile_reader import TileReader
from warploom.hw.tensor.tiler import Strip, Tile, Tiler


class MatrixEngine(wiring.Component):
    """Runs commands in order, each seeing the results of those before it.

    Latency: about ``2 * depth + columns`` cycles beyond the command's rows.
    Throughput: 1 row per cycle, also from one command to the next, if m is at least ``depth`` and
    a row's sums are not needed again within the array's latency.
    """

    commands: stream.Interface  # Matrix products.
    array: ArrayPort  # The systolic array, whose results come after `latency` cycles.
    activations: VectorPort  # Reads A from shared memory.
    weights: VectorPort  # Reads B from shared memory.
    sums: VectorPort  # Reads D from accumulator memory.
    results: VectorPort  # Writes it back.
    done: stream.Interface  # A command of this warp has finished.
    row_starts: Signal  # A row of A enters the array.
    pause: Signal  # The throttle lets no row enter.

    def __init__(self, depth: int, columns: int, latency: int, bf16: bool = False) -> None:
        self.depth, self.columns, self.latency, self.bf16 = depth, columns, latency, bf16
        super().__init__(
            {
                "commands": In(stream.Signature(MmaCommand)),
                "array": Out(array_port(depth, columns)),
                "activations": Out(vector_reader(depth // 2)),
                "weights": Out(vector_reader(max(depth, columns) // 2)),
                "sums": Out(vector_reader(columns)),
                "results": Out(vector_writer(columns)),
                "done": Out(Done),
                "row_starts": Out(1),
                "pause": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.tiler = tiler = Tiler(self.depth, self.columns, tf32=self.bf16)
        sequencer = Sequencer(self.depth, self.columns, self.latency)
        m.submodules.sequencer = sequencer
        connect(m, flipped(self.commands), tiler.command)

        for name, tiles, width, port, vectors in [
            ("a", tiler.a, self.depth, self.activations, sequencer.activations),
            ("b", tiler.b, self.columns, self.weights, sequencer.weights),
        ]:
            m.submodules[f"{name}_tiles"] = queue = Queue(Tile, 4)
            m.submodules[f"{name}_reader"] = reader = TileReader(width, self.depth, tf32=self.bf16)
            connect(m, tiles, queue.put)
            connect(m, queue.get, reader.tiles)
            connect(m, reader.memory, flipped(port))
            connect(m, reader.vectors, vectors)

        m.submodules.strips = strips = Queue(Strip, 4)
        connect(m, tiler.d, strips.put)
        connect(m, strips.get, sequencer.strips)
        connect(m, sequencer.array, flipped(self.array))
        connect(m, sequencer.sums, flipped(self.sums))
        connect(m, sequencer.results, flipped(self.results))
        connect(m, sequencer.done, flipped(self.done))
        m.d.comb += [self.row_starts.eq(sequencer.row_starts), sequencer.pause.eq(self.pause)]
        return m
