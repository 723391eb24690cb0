"""First fit against a search."""

import random
from itertools import product

import cocotb

from warploom.hw.core.simt.allocator import FirstFit
from warploom.tb.harness import settle, simulate
from warploom.tb.pins import Pins

BLOCK = FirstFit()


@cocotb.test(timeout_time=200, timeout_unit="us")
async def the_first_run_is_found(dut):
    pins = Pins(dut, BLOCK)
    for count, taken in product(range(65), [0, 1, 1, 2, 3, 8, 64]):
        used = sum(1 << n for n in random.sample(range(64), taken))
        pins.drive(used=used, count=count)
        await settle()
        run = (1 << count) - 1
        base = next((n for n in range(65 - count) if not used & run << n), None)
        assert pins["fits"] == (base is not None)
        assert base is None or (pins["base"], pins["claim"]) == (base, run << base)


def test_allocator():
    simulate(BLOCK, __name__)
