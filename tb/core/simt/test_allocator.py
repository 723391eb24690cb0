"""First fit against a search."""

import random
from itertools import product

import cocotb

from warploom.hw.core.simt.allocator import FirstFit
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    mask_of,
)

BLOCK = FirstFit()


@cocotb.test(timeout_time=200, timeout_unit="us")
async def the_first_run_is_found(dut):
    tb = Bench(dut, BLOCK)
    for count, taken in product(range(65), [0, 1, 1, 2, 3, 8, 64]):
        used = mask_of(random.sample(range(64), taken))
        tb.drive(used=used, count=count)
        await tb.settle()
        run = (1 << count) - 1
        base = next((n for n in range(65 - count) if not used & run << n), None)
        assert tb.fits == (base is not None)
        assert base is None or (tb.base, tb.claim) == (base, run << base)


def test_allocator():
    simulate(BLOCK, __name__)
