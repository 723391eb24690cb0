"""Shared memory: the scratchpad through which the threads of a block work together.

Unlike a cache it holds only what a kernel puts there, and always answers in a cycle. It is also
where the tensor core finds its operands. The array needs a row of activations in every cycle, so
they have a read port to themselves. All other reads take turns on the second one.
"""

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from warploom.hw.interfaces.commands import LanePort, lane_port
from warploom.hw.memory.bank_clients import (
    VectorPort,
    connect_lanes,
    connect_reader,
    connect_writer,
    vector_reader,
    vector_writer,
)
from warploom.hw.memory.banked_memory import BankedMemory, Geometry


class SharedMemory(wiring.Component):
    """The lanes' port and a vector port for each engine, of the given numbers of words.

    Latency: 1 cycle for a read. A write is seen by reads from the next cycle on.
    Throughput: per cycle, a row of activations, one other read, and one write.
    Backpressure: no client waits for more than 2 cycles.
    """

    lanes: LanePort  # Loads, stores and atomics.
    activations: VectorPort  # The matrix engine reads rows of A.
    weights: VectorPort  # It reads rows of B.
    copy_in: VectorPort  # The load engine writes.
    copy_out: VectorPort  # The store engine reads.

    def __init__(self, geometry: Geometry, *, activations: int, weights: int, copy: int) -> None:
        self.geometry = geometry
        super().__init__(
            {
                "lanes": In(lane_port(geometry.banks)),
                "activations": In(vector_reader(activations)),
                "weights": In(vector_reader(weights)),
                "copy_in": In(vector_writer(copy)),
                "copy_out": In(vector_reader(copy)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape = self.geometry
        m.submodules.banks = banks = BankedMemory(shape, read_ports=(1, 3), writers=2)
        connect_reader(m, shape, self.activations, banks.readers[0])
        connect_reader(m, shape, self.weights, banks.readers[1])
        connect_lanes(m, shape, self.lanes, banks.readers[2], banks.writers[0])
        connect_reader(m, shape, self.copy_out, banks.readers[3])
        connect_writer(m, shape, self.copy_in, banks.writers[1])
        return m
