"""Each cycle is counted under the first cause that applies, and blamed on a warp with it."""

import cocotb

from warploom.hw.observe.stalls import Stalls
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Stalls(8)


@cocotb.test(timeout_time=2, timeout_unit="us")
async def each_cause_hides_the_later_ones(dut):
    tb = await Bench.start(dut, BLOCK)
    states, masks = {}, {}

    async def blame(**inputs):
        tb.drive(states=states, masks=masks, **inputs)
        await tb.tick()
        assert tb.slot == {tb.cause.name: 1}
        return tb.cause.name, tb.blamed

    assert await blame() == ("stall_no_warps", 0)
    states["resident"] = 0b1111_1110
    assert await blame() == ("stall_drain", 1)
    states["at_wait"] = 0b100
    assert await blame() == ("stall_engine", 2)
    masks["unheld"] = 0b1111_1000
    assert await blame() == ("stall_fetch", 3)
    masks["buffered"] = 0b1111_0000
    assert await blame(awaits_load=0b1000) == ("stall_dependency", 4)
    assert await blame(awaits_load=0b10_0000) == ("stall_memory", 5)
    masks["unsettled"] = 0b1_0000
    assert await blame() == ("stall_memory", 4)
    masks["eligible"] = 0b1100_0000
    assert await blame() == ("stall_unit", 6)
    masks["issuing"] = 0b1000_0000
    assert await blame() == ("issued", 7)
    masks["issuing"] = 0
    assert await blame(reading=1) == ("stall_passes", 7)


def test_stalls():
    simulate(BLOCK, __name__)
