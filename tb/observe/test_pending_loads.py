"""A warp awaits a load from the load's issue until the release of the register that it needs."""

import cocotb

from warploom.arch.operations import Unit
from warploom.hw.observe.pending_loads import PendingLoads
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import mask_of

BLOCK = PendingLoads(4)


@cocotb.test(timeout_time=2, timeout_unit="us")
async def only_loads_are_awaited(dut):
    tb = await Bench.start(dut, BLOCK)

    async def awaited_after(stream, results=(), **payload):
        tb.needs = [{"registers": mask_of([0, 9]), "results": mask_of(results)}] * 4
        await stream.send(payload)
        await tb.tick()
        return tb.awaited

    assert await awaited_after(tb.issued, [9], warp=0, unit=Unit.INT) == 0
    assert await awaited_after(tb.issued, [8, 9, 10, 11], warp=2, unit=Unit.MEMORY) == 0b100
    assert await awaited_after(tb.release, warp=2, register=8) == 0b100
    assert await awaited_after(tb.release, warp=3, register=9) == 0b100
    assert await awaited_after(tb.release, warp=2, register=9) == 0


def test_pending_loads():
    simulate(BLOCK, __name__)
