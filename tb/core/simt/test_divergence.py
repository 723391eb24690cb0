"""The group with the lowest PC runs, until the next lowest."""

import random

import cocotb

from warploom.hw.core.simt.divergence import Divergence
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    mask_of,
)

BLOCK = Divergence()


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def lowest_and_next_lowest(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    choices = []
    for _ in range(200):
        places = [random.getrandbits(30) * 4 for _ in range(random.randint(1, 4))]
        candidates = random.getrandbits(32) | 1
        ready = candidates | random.choice([0, random.getrandbits(32)])
        choices.append(
            {"pcs": random.choices(places, k=32), "candidates": candidates, "ready": ready}
        )
    tb.choice.feed(choices)
    for choice in choices:
        group = await tb.group.receive()
        pcs = {n: pc for n, pc in enumerate(choice["pcs"]) if choice["candidates"] >> n & 1}
        lowest, *others = sorted(set(pcs.values()))
        threads = mask_of(n for n, pc in pcs.items() if pc == lowest)
        assert group.pick("pc", "threads") == (lowest, threads)
        assert group.diverged == (threads != choice["ready"])
        assert ([group.join_pc] if group.joinable else []) == others[:1]


def test_divergence():
    simulate(BLOCK, __name__)
