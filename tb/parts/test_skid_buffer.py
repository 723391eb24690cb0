"""A skid buffer loses nothing, and costs no cycle."""

import cocotb

from warploom.hw.parts.skid_buffer import SkidBuffer
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = SkidBuffer(8)


@cocotb.test(timeout_time=10, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def items_keep_their_order(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    tb.put.feed(range(200))
    assert await tb.get.receive_many(200) == list(range(200))
    assert stall or tb.cycle == 200


def test_skid_buffer():
    simulate(BLOCK, __name__)
