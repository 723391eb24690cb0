"""A greedy core gets the rate that was set, and a modest one is never paused."""

import cocotb

from warploom.arch.registers import THROTTLE_COST
from warploom.hw.core.issue.throttle import BURST, Throttle
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate


async def start(dut, rate):
    tb = await Bench.start(dut, Throttle())
    tb.rate = rate
    await tb.tick()
    return tb


async def work(tb, cycles, issues=1, rows=1):
    """Works whenever it may; gives how much was done."""
    done = 0
    for _ in range(cycles):
        await tb.settle()
        allowed = not tb.pause
        tb.drive(issued=issues * allowed, row_started=rows * allowed)
        done += (issues + rows) * allowed
        await tb.tick()
    return done


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(rate=[0, 1, 100, 256, 511])
async def the_rate_holds_after_one_burst(dut, rate):
    tb = await start(dut, rate)
    await work(tb, 200 if rate else 0, issues=0, rows=0)
    saved = min(BURST, 200 * rate / THROTTLE_COST)
    expected = min(2000, saved + 1000 * rate / THROTTLE_COST) if rate else 2000
    assert expected - 1 <= await work(tb, 1000) <= expected + 2


@cocotb.test(timeout_time=100, timeout_unit="us")
async def work_within_the_rate_is_never_paused(dut):
    tb = await start(dut, THROTTLE_COST)
    assert await work(tb, 100, rows=0) + await work(tb, 100, issues=0) == 200


@cocotb.test(timeout_time=100, timeout_unit="us")
async def lifting_the_limit_clears_the_debt(dut):
    tb = await start(dut, 1)
    assert await work(tb, 10) == 2
    tb.rate = 0
    assert await work(tb, 10) == 18


def test_throttle():
    simulate(Throttle(), __name__)
