"""The lanes against MPFR on every FP16 input, and on a million hard FP32 cases.

That is what the sign-off asks for. Otherwise each test takes a random hundredth.
"""

import itertools
import random

import cocotb
import numpy as np
import pytest

from warploom.arch.operations import ConvertOp, DivideOp, FmaOp, Rounding
from warploom.hw.arith.convert_lane import ConvertLane
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.fma_lane import FmaLane
from warploom.tb.arith.bench import LaneRow, check
from warploom.tb.arith.operands import floats
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.tally import IN_FULL, tally

LANES = {"fma": FmaLane, "convert": ConvertLane, "divide": DivideLane}
THINNED = 1 if IN_FULL else 100
NEAREST = [Rounding.NEAREST_EVEN]

#: With both operands the same, the sign injections are move, negate and absolute value.
UNARY = {
    "fma": [],
    "divide": [(DivideOp.FSQRT, True, Rounding)],
    "convert": [
        *((op, True, Rounding) for op in (ConvertOp.TO_INT, ConvertOp.TO_UINT)),
        *((op, True, NEAREST) for op in (ConvertOp.SGNJ, ConvertOp.SGNJN, ConvertOp.SGNJX)),
        *((op, True, NEAREST) for op in (ConvertOp.MOVE_TO_INT, ConvertOp.MOVE_FROM_INT)),
        (ConvertOp.CLASS, True, NEAREST),
        (ConvertOp.RESIZE, False, NEAREST),
    ],
}
HARD = {
    "fma": [(op, False, 20_000) for op in FmaOp],
    "divide": [(DivideOp.FDIV, False, 25_000), (DivideOp.FSQRT, False, 15_000)],
    "convert": [(ConvertOp.RESIZE, True, 15_000), (ConvertOp.TO_INT, False, 5000)],
}


async def judged(dut, jobs, what):
    tb = await Bench.start(dut, LaneRow(LANES[parameter("lane")]))
    await check(tb, jobs, iterative=parameter("lane") == "divide")
    tally(what, sum(operands.shape[1] for *_, operands in jobs))


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def every_half(dut):
    halves = np.uint32(random.sample(range(2**16), 2**16 // THINNED)) | 0xFFFF_0000
    unary = UNARY[parameter("lane")]
    jobs = [(op, h, r, np.tile(halves, (3, 1))) for op, h, modes in unary for r in modes]
    await judged(dut, jobs, "FP16 cases")
    tally("FP16 operations and roundings", len(jobs))


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def hard_singles(dut):
    jobs = []
    for (op, half, count), rounding in itertools.product(HARD[parameter("lane")], Rounding):
        cases = floats(count // THINNED, half=False, operands=1, seed=random.getrandbits(32))
        jobs.append((op, half, rounding, cases))
    await judged(dut, jobs, "FP32 cases")


@pytest.mark.parametrize("lane", LANES)
def test_many_cases(lane):
    tests = None if UNARY[lane] else "hard"
    simulate(LaneRow(LANES[lane]), __name__, tests=tests, parameters={"lane": lane})
