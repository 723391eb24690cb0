"""Accumulator memory: where the results of matrix products build up.

Every cycle the array reads a row of sums and writes one back, which would use up the ports of any
memory that it shared. So the sums have their own, in sections: while the array fills a tile in one,
the lanes can work on a finished tile in another and the store engine can drain a third.
"""

from typing import Any

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from warploom.hw.interfaces.commands import lane_port
from warploom.hw.memory.bank_clients import (
    connect_lanes,
    connect_reader,
    connect_writer,
    read_window,
    write_window,
)
from warploom.hw.memory.banked_memory import BankedMemory, Geometry


class AccumulatorMemory(wiring.Component):
    """The lanes' port and windows for the array and the copy engines, of the given widths.

    Latency: 1 cycle for a read. A write is seen by reads from the next cycle on.
    Throughput: one read and one write per cycle in each section.
    Backpressure: clients in the same section take turns; none waits for more than 2 cycles.
    """

    lanes: Any
    sums: Any
    results: Any
    copy_in: Any
    copy_out: Any

    def __init__(self, geometry: Geometry, *, columns: int, copy: int) -> None:
        self.geometry = geometry
        super().__init__(
            {
                "lanes": In(lane_port(geometry.banks)),
                "sums": In(read_window(columns)),
                "results": In(write_window(columns)),
                "copy_in": In(write_window(copy)),
                "copy_out": In(read_window(copy)),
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
