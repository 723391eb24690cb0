"""rows_equal_to finds every row that begins with the key."""

import random

import cocotb
from amaranth.hdl import Module
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.search import rows_equal_to
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import bits_of

ROWS = random.Random(0).choices(range(32), k=70)


class Table(wiring.Component):
    key: In(3)
    found: Out(len(ROWS))

    def elaborate(self, platform):
        m = Module()
        m.submodules.table = table = memory.Memory(shape=5, depth=len(ROWS), init=ROWS)
        m.d.comb += self.found.eq(rows_equal_to(m, table, self.key))
        return m


@cocotb.test(timeout_time=1, timeout_unit="us")
async def every_key(dut):
    tb = Bench(dut, Table())
    for key in range(8):
        tb.key = key
        await tb.settle()
        assert bits_of(tb.found) == [n for n, row in enumerate(ROWS) if row % 8 == key]


def test_search():
    simulate(Table(), __name__)
