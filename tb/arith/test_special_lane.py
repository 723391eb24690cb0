"""SpecialLane against its reference model, and that against float64."""

import cocotb
import numpy as np
import pytest

from warploom.arch.operations import Rounding, SpecialOp
from warploom.hw.arith.special_lane import SpecialLane
from warploom.refmodels.arith import evaluate
from warploom.tb.arith.bench import LaneRow, compare, run
from warploom.tb.arith.operands import floats
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = LaneRow(SpecialLane)
EXACT = {
    SpecialOp.EXP2: np.exp2,
    SpecialOp.LOG2: np.log2,
    SpecialOp.RCP: np.reciprocal,
    SpecialOp.RSQRT: lambda x: 1 / np.sqrt(x),
}


def sample(count):
    operands = floats(count, half=False, operands=1)
    in_range = np.random.default_rng(1).uniform(-160, 130, (3, count // 4)).astype(np.float32)
    return np.hstack([operands, in_range.view(np.uint32)])


def apply(op, x):
    return evaluate(op, np.array(x, np.float32).view(np.uint32)).view(np.float32)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def equals_the_model(dut):
    tb = await Bench.start(dut, BLOCK)
    jobs = [(op, False, Rounding.UP, sample(40000)) for op in SpecialOp]
    for job, got in zip(jobs, await run(tb, jobs, latency=SpecialLane.latency), strict=True):
        compare("RTL", job, got, evaluate(job[0], job[3][0]))


def test_special_lane():
    simulate(BLOCK, __name__)


@pytest.mark.parametrize("op", SpecialOp)
@np.errstate(all="ignore")
def test_error_is_within_the_documented_bound(op):
    dense = np.arange(0x3E80_0000, 0x4080_0000, 37, dtype=np.uint32)  # From 1/4 to 4.
    x = np.concatenate([sample(400000)[0], dense]).view(np.float32)
    got, exact = apply(op, x), EXACT[op](x.astype(np.float64))
    rounded = exact.astype(np.float32)

    special = ~np.isfinite(rounded) | (exact == 0)
    assert np.array_equal(got[special], rounded[special], equal_nan=True)
    signed = special & ~np.isnan(exact)
    assert np.array_equal(np.signbit(got[signed]), np.signbit(exact[signed]))

    ulp = 2.0 ** np.maximum(np.frexp(exact)[1] - 24, -149)
    near_one = (op is SpecialOp.LOG2) & (x >= 0.5) & (x <= 2)
    assert (np.abs(got - exact) <= np.where(near_one, 2.0**-23, 1.5 * ulp))[~special].all()


def test_powers_of_two_are_exact():
    n = np.arange(-149, 128)
    assert np.array_equal(apply(SpecialOp.EXP2, n), 2.0**n)
    assert np.array_equal(apply(SpecialOp.LOG2, 2.0**n), n)
    assert np.array_equal(apply(SpecialOp.RCP, 2.0 ** n[22:]), 2.0 ** -n[22:])
    assert np.array_equal(apply(SpecialOp.RSQRT, 2.0 ** n[1::2]), 2.0 ** -(n[1::2] // 2))
