"""A warp awaits a load from the load's issue until the release of the register that it needs."""

import cocotb

from warploom.arch.operations import Unit
from warploom.hw.observe.pending_loads import PendingLoads
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = PendingLoads(4)


@cocotb.test(timeout_time=2, timeout_unit="us")
async def only_loads_are_awaited(dut):
    pins = await Pins(dut, BLOCK).reset()
    pins.drive(**{f"needs.{warp}": {"registers": 1 << 9 | 1} for warp in range(4)})

    async def awaited_after(stream, **payload):
        await pins.send(stream, payload)
        await tick(dut)
        return pins["awaited"]

    assert await awaited_after("issued", warp=0, unit=Unit.INT, register=9, results=1) == 0
    assert await awaited_after("issued", warp=1, unit=Unit.MEMORY, register=0, results=1) == 0
    assert await awaited_after("issued", warp=2, unit=Unit.MEMORY, register=8, results=4) == 0b100
    assert await awaited_after("release", warp=2, register=8) == 0b100
    assert await awaited_after("release", warp=3, register=9) == 0b100
    assert await awaited_after("release", warp=2, register=9) == 0


def test_pending_loads():
    simulate(BLOCK, __name__)
