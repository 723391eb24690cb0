"""Thread indices against division."""

import random

import cocotb
import numpy as np

from warploom.arch.isa import Csr
from warploom.arch.registers import reciprocal
from warploom.hw.core.execute.index_unit import IndexUnit
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = IndexUnit(8)
SHAPES = [(1024, 1, 1), (1, 1024, 1), (7, 11, 13), (33, 31, 1), (1, 16, 64), (1023, 1, 1)]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def indices_match(dut):
    tb = await Bench.start(dut, BLOCK)
    for x, y, z in SHAPES:
        launch = {"block_x": x, "block_y": y, "block_z": z, "grid_y": 77}
        launch |= {"over_x": reciprocal(x), "over_xy": reciprocal(x * y)}
        tb.lookup.context = {"block": {"launch": launch, "z": 5}}
        for first in [0, 1016, *random.sample(range(0, 1024, 8), 6)]:
            n = np.arange(first, first + 8)
            expected = {
                Csr.THREAD_X: n % x,
                Csr.THREAD_Y: n // x % y,
                Csr.THREAD_Z: n // (x * y),
                Csr.LANE: n % 32,
                Csr.WARP: n // 32,
                Csr.BLOCK_Z: [5] * 8,
                Csr.GRID_DIM_Y: [77] * 8,
                Csr.BLOCK_DIM_X: [x] * 8,
            }
            tb.beat, tb.lookup.index = first // 8 % 4, first // 32
            for csr, values in expected.items():
                tb.instruction = {"immediate": csr}
                await tb.tick(5)
                assert tb.result == list(values), csr


def test_index_unit():
    simulate(BLOCK, __name__)
