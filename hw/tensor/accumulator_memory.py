"""Accumulator memory: where the results of matrix products build up.

Every cycle the array reads a row of sums and writes one back, which would use up the ports of any
memory that it shared. So the sums have their own, in sections: while the array fills a tile in one,
the lanes can work on a finished tile in another and the store engine can drain a third.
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


class AccumulatorMemory(wiring.Component):
    """The lanes' port and vector ports for the array and the copy engines, of the given widths.

    Latency: 1 cycle for a read. A write is seen by reads from the next cycle on.
    Throughput: one read and one write per cycle in each section.
    Backpressure: clients in the same section take turns; none waits for more than 2 cycles.
    """

    lanes: LanePort  # Loads, stores and atomics.
    sums: VectorPort  # The matrix engine reads the sums so far.
    results: VectorPort  # It writes the new ones.
    copy_in: VectorPort  # The load engine writes.
    copy_out: VectorPort  # The store engine reads.

    def __init__(self, geometry: Geometry, *, columns: int, copy: int) -> None:
        self.geometry = geometry
        super().__init__(
            {
                "lanes": In(lane_port(geometry.banks)),
                "sums": In(vector_reader(columns)),
                "results": In(vector_writer(columns)),
                "copy_in": In(vector_writer(copy)),
                "copy_out": In(vector_reader(copy)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape = self.geometry
        m.submodules.banks = banks = BankedMemory(shape, read_ports=(3,), writers=3)
        connect_reader(m, shape, self.sums, banks.readers[0])
        connect_writer(m, shape, self.results, banks.writers[0])
        connect_lanes(m, shape, self.lanes, banks.readers[1], banks.writers[1])
        connect_reader(m, shape, self.copy_out, banks.readers[2])
        connect_writer(m, shape, self.copy_in, banks.writers[2])
        return m
