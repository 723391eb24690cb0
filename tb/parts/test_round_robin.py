"""The arbiter serves the next requester after the last."""

import random

import cocotb

from warploom.hw.parts.round_robin import RoundRobin
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = RoundRobin(5)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def turns_go_round(dut):
    tb = await Bench.start(dut, BLOCK)
    last = 4
    for _ in range(300):
        requests, served = random.randrange(1, 32), random.getrandbits(1)
        tb.drive(requests=requests, served=served)
        await tb.tick()
        due = next(n % 5 for n in range(last + 1, last + 6) if requests >> n % 5 & 1)
        assert (tb.index, tb.grant, tb.valid) == (due, 1 << due, 1)
        last = due if served else last


def test_round_robin():
    simulate(BLOCK, __name__)
