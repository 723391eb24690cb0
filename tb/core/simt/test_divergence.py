"""The group with the lowest PC runs, until the next lowest."""

import random

import cocotb

from warploom.hw.core.simt.divergence import Divergence
from warploom.tb.harness import simulate
from warploom.tb.pins import Pins

BLOCK = Divergence()


@cocotb.test(timeout_time=200, timeout_unit="us")
async def lowest_and_next_lowest(dut):
    pins = await Pins(dut, BLOCK).reset()
    choices = []
    for _ in range(200):
        places = [random.getrandbits(30) * 4 for _ in range(random.randint(1, 4))]
        candidates = random.getrandbits(32) | 1
        ready = candidates | random.choice([0, random.getrandbits(32)])
        choices.append(
            {"pcs": random.choices(places, k=32), "candidates": candidates, "ready": ready}
        )
    cocotb.start_soon(pins.send("choice", *choices))
    for choice in choices:
        group = await pins.receive("group")
        pcs = {n: pc for n, pc in enumerate(choice["pcs"]) if choice["candidates"] >> n & 1}
        lowest, *others = sorted(set(pcs.values()))
        threads = sum(1 << n for n, pc in pcs.items() if pc == lowest)
        assert (group["pc"], group["threads"], group["diverged"]) == (
            lowest,
            threads,
            threads != choice["ready"],
        )
        assert ([group["join_pc"]] if group["joinable"] else []) == others[:1]


def test_divergence():
    simulate(BLOCK, __name__)
