# amaranth: UnusedElaboratable=no
"""The arbiter grants one of those who ask, and lets nobody overtake another twice."""

import random

import cocotb

from warploom.hw.parts.round_robin import RoundRobin
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.side_by_side import SideBySide
from warploom.tb.lib.simulation import STAND_IN, simulate
from warploom.tb.lib.stimulus import bits_of, random_mask

COUNTS = {"count5": 5, "count8": 8, "count2": 2, "count1": 1}
BLOCK = SideBySide(**{name: RoundRobin(count) for name, count in COUNTS.items()})


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(size=list(COUNTS))
async def any_fair_order_will_do(dut, size):
    tb, count = await Bench.start(dut, BLOCK), COUNTS[size]
    arbiter, requests = tb[size], 0
    overtaken_by = [set() for _ in range(count)]  # Since each began to wait.
    for quiet in [0, 0.5, 0.8, 0.95]:
        for _ in range(25 * count):
            requests = requests & random_mask(count, 0.03) | random_mask(count, quiet)
            served = random.random() < 0.6
            arbiter.drive(requests=requests, served=served)
            await tb.tick()

            why, asking = f"requests is {requests:#0{count + 2}b}", bits_of(requests)
            tb.expect("valid", arbiter.valid, bool(requests), why)
            tb.require(
                arbiter.grant in ([1 << n for n in asking] or [0]),
                f"grant is {arbiter.grant:#0{count + 2}b}, but {why}: "
                "expected the bit of one who asks, or 0 if nobody does",
            )
            winner = arbiter.index
            if requests:
                tb.expect("index", winner, bits_of(arbiter.grant)[0], "that bit of grant is set")
            for n, others in enumerate(overtaken_by):
                if n not in asking or (served and n == winner):
                    others.clear()
                elif served:
                    twice = f"{winner} is served a second time while {n} has kept asking"
                    tb.require(winner not in others, f"{twice}: expected {n} to come first")
                    others.add(winner)
            requests &= ~(served << winner)


@cocotb.test(timeout_time=200, timeout_unit="us", skip=STAND_IN)
async def ours_serves_the_next_after_the_last(dut):
    tb = await Bench.start(dut, BLOCK)
    arbiter, last = tb["count5"], 4
    for _ in range(300):
        requests, served = random.randrange(1, 32), random.getrandbits(1)
        arbiter.drive(requests=requests, served=served)
        await tb.tick()
        due = next(n % 5 for n in range(last + 1, last + 6) if requests >> n % 5 & 1)
        assert arbiter.index == due
        last = due if served else last


def test_round_robin(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
