"""Both policies, and that neither starves a warp."""

import cocotb
import pytest

from warploom.hw.core.issue.warp_scheduler import PATIENCE, WarpScheduler
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate

POLICY = parameter("policy", "round_robin")
BLOCK = WarpScheduler(4, POLICY)


async def picks(dut, masks, eligible=0):
    tb = await Bench.start(dut, BLOCK)
    await tb.started.send(2, 0, 3, 1)
    chosen = []
    for mask in masks:
        tb.drive(ready=mask, eligible=eligible, take=1)
        await tb.tick()
        chosen.append(tb.warp)
    return chosen


@cocotb.test(timeout_time=200, timeout_unit="us")
async def the_policy_decides(dut):
    expected = {"round_robin": [0, 1, 3, 0, 1, 3], "greedy_then_oldest": [2, 2, 0, 0, 0, 3]}
    assert await picks(dut, [15, 15, 0b1001, 15, 15, 0b1010]) == expected[POLICY]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def a_warp_that_is_rarely_ready_gets_its_turn(dut):
    masks = [0b0110 if n % 8 == 0 else 0b1100 for n in range(8 * PATIENCE)]
    assert set(await picks(dut, masks, eligible=0b1110)) == {1, 2, 3}


@pytest.mark.parametrize("policy", ["round_robin", "greedy_then_oldest"])
def test_warp_scheduler(policy):
    simulate(WarpScheduler(4, policy), __name__, parameters={"policy": policy})
