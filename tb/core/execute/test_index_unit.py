"""Thread indices against division."""

import random

import cocotb
import numpy as np

from warploom.arch.isa import Csr
from warploom.arch.registers import reciprocal
from warploom.hw.core.execute.index_unit import IndexUnit
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = IndexUnit(8)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def indices_match(dut):
    pins = await Pins(dut, BLOCK).reset()
    for x, y, z in [
        (1024, 1, 1),
        (1, 1024, 1),
        (7, 11, 13),
        (33, 31, 1),
        (1, 16, 64),
        (1023, 1, 1),
    ]:
        launch = {
            "block_x": x,
            "block_y": y,
            "block_z": z,
            "grid_y": 77,
            "over_x": reciprocal(x),
            "over_xy": reciprocal(x * y),
        }
        pins["lookup.context"] = {"block": {"launch": launch, "z": 5}}
        for first in [0, 1016, *random.sample(range(0, 1024, 8), 6)]:
            n = np.arange(first, first + 8)
            expected = {
                Csr.THREAD_X: n % x,
                Csr.THREAD_Y: n // x % y,
                Csr.THREAD_Z: n // (x * y),
                Csr.LANE: n % 32,
                Csr.WARP: n // 32,
                Csr.BLOCK_Z: n * 0 + 5,
                Csr.GRID_DIM_Y: n * 0 + 77,
                Csr.BLOCK_DIM_X: n * 0 + x,
            }
            for csr, values in expected.items():
                pins.drive(
                    instruction={"immediate": csr},
                    beat=first // 8 % 4,
                    **{"lookup.index": first // 32},
                )
                await tick(dut, 4)
                assert pins["result"] == list(values), csr


def test_index_unit():
    simulate(BLOCK, __name__)
