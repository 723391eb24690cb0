"""A greedy core gets the rate that was set, and a modest one is never paused."""

import cocotb

from warploom.arch.registers import THROTTLE_COST
from warploom.hw.core.issue.throttle import BURST, Throttle
from warploom.tb.harness import reset, settle, simulate, tick


async def start(dut, rate):
    dut.rate.value, dut.issued.value, dut.row_started.value = rate, 0, 0
    await reset(dut)


async def work(dut, cycles, issues=1, rows=1):
    """Works whenever it may; gives how much was done."""
    done = 0
    for _ in range(cycles):
        await settle()
        allowed = not dut.pause.value
        dut.issued.value, dut.row_started.value = issues * allowed, rows * allowed
        done += (issues + rows) * allowed
        await tick(dut)
    return done


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(rate=[0, 1, 100, 256, 511])
async def the_rate_holds_after_one_burst(dut, rate):
    await start(dut, rate)
    await work(dut, 200 if rate else 0, issues=0, rows=0)
    saved = min(BURST, 200 * rate / THROTTLE_COST)
    expected = min(2000, saved + 1000 * rate / THROTTLE_COST) if rate else 2000
    assert expected - 1 <= await work(dut, 1000) <= expected + 2


@cocotb.test(timeout_time=100, timeout_unit="us")
async def work_within_the_rate_is_never_paused(dut):
    await start(dut, THROTTLE_COST)
    assert await work(dut, 100, rows=0) + await work(dut, 100, issues=0) == 200


@cocotb.test(timeout_time=100, timeout_unit="us")
async def lifting_the_limit_clears_the_debt(dut):
    await start(dut, 1)
    assert await work(dut, 10) == 2
    dut.rate.value = 0
    assert await work(dut, 10) == 18


def test_throttle():
    simulate(Throttle(), __name__)
