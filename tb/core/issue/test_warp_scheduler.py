# amaranth: UnusedElaboratable=no
"""A scheduler picks a ready warp and starves none. Each of ours also follows its policy."""

import random

import cocotb

from warploom.hw.core.issue.warp_scheduler import PATIENCE, WarpScheduler
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import STAND_IN, parameter, simulate
from warploom.tb.lib.stimulus import random_mask

WARPS, EVERYONE = 8, 0xFF
LONGEST_WAIT = 400  # Cycles, for a warp that is ready in every eighth.
POLICY = parameter("policy", "round_robin")
BLOCK = WarpScheduler(WARPS, POLICY)


async def pick(tb, ready, eligible, take=True):
    """One cycle. Gives the warp that issued, if one did."""
    tb.drive(ready=ready, eligible=eligible, take=bool(take and ready))
    await tb.tick()
    why = f"ready is {ready:#010b}"
    tb.expect("valid", tb.valid, bool(ready), why)
    tb.require(
        not ready or ready >> tb.warp & 1, f"warp is {tb.warp}, but {why}: expected a ready warp"
    )
    return tb.warp if take and ready else None


@cocotb.test(timeout_time=200, timeout_unit="us")
async def a_ready_warp_is_picked(dut):
    tb, live = await Bench.start(dut, BLOCK), 0
    for cycle in range(1000):
        newcomer = random.randrange(WARPS)
        starts = not live >> newcomer & 1 and random.random() < 0.3
        tb.started.offer(newcomer if starts else None)
        eligible = live & random_mask(WARPS, [0.1, 0.5, 0.8][cycle // 100 % 3])
        await pick(tb, eligible & random_mask(WARPS, 0.3), eligible, random.random() < 0.7)
        live = live & random_mask(WARPS, 0.02) | starts << newcomer


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(rare=[0, 3, 7], rival=[1, -1])
async def a_warp_that_is_rarely_ready_gets_its_turn(dut, rare, rival):
    """All are ready in every eighth cycle, and in between only a neighbour of the rare one."""
    tb, waited = await Bench.start(dut, BLOCK), [0] * WARPS
    await tb.started.send(*random.sample(range(WARPS), WARPS))
    for cycle in range(LONGEST_WAIT * 3 // 2):
        ready = EVERYONE if cycle % 8 == 7 else 1 << (rare + rival) % WARPS
        chosen = await pick(tb, ready, EVERYONE)
        waited = [0 if warp == chosen else cycles + 1 for warp, cycles in enumerate(waited)]
        tb.require(
            max(waited) <= LONGEST_WAIT,
            f"warp {waited.index(max(waited))} has been eligible for {LONGEST_WAIT} cycles, and "
            "ready in every eighth: expected it to issue by now",
        )


async def picks(dut, masks, eligible=0):
    tb = await Bench.start(dut, BLOCK)
    await tb.started.send(2, 0, 3, 1)
    return [await pick(tb, mask, eligible) for mask in masks]


@cocotb.test(timeout_time=200, timeout_unit="us", skip=STAND_IN)
async def ours_follows_its_policy(dut):
    expected = {"round_robin": [0, 1, 3, 0, 1, 3], "greedy_then_oldest": [2, 2, 0, 0, 0, 3]}
    assert await picks(dut, [15, 15, 0b1001, 15, 15, 0b1010]) == expected[POLICY]


@cocotb.test(timeout_time=200, timeout_unit="us", skip=STAND_IN)
async def ours_has_limited_patience(dut):
    masks = [0b0110 if n % 8 == 0 else 0b1100 for n in range(8 * PATIENCE)]
    assert set(await picks(dut, masks, eligible=0b1110)) == {1, 2, 3}


def test_warp_scheduler(attempt=None, policy="round_robin"):
    simulate(WarpScheduler(WARPS, policy), __name__, parameters={"policy": policy}, attempt=attempt)


def test_greedy_then_oldest():
    test_warp_scheduler(policy="greedy_then_oldest")
