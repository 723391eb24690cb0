"""The array against results recorded on NVIDIA's GPUs, and against the reference model."""

from pathlib import Path

import cocotb
import numpy as np
import pytest
from ml_dtypes import bfloat16

from warploom.arch.config import PRODUCTS_PER_CELL
from warploom.hw.tensor.systolic_array import SystolicArray
from warploom.refmodels.arith import dot_block, mma
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.stimulus import (
    generator,
    halves,
)
from warploom.tb.tensor.bench import FORMAT_OF

SILICON = Path(__file__).resolve().parents[3] / "shared" / "silicon"
NUMERICS = parameter("numerics")
SIZE = 8


def depth_of(numerics):
    return max(SIZE, PRODUCTS_PER_CELL[numerics])


def build(numerics, bf16):
    return SystolicArray(depth_of(numerics), SIZE, numerics, bf16)


def in_slots(a, b):
    """The bits for the ports. A TF32 is two slots along k, with its low half first."""
    if a.dtype != np.float32:
        return a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")
    return a.view("u2"), b.T.copy().view("u2").T


async def multiply(dut, passes):
    """Run passes of (a, b, c) back to back, each loading while the one before it runs."""
    tb, depth = await Bench.start(dut, build(NUMERICS, parameter("bf16"))), depth_of(NUMERICS)
    latency, rows = 2 * (depth // PRODUCTS_PER_CELL[NUMERICS]) + SIZE + 1, []

    def mode(n, operand):
        dtype = passes[n][operand].dtype
        return {"weight_set": n % 2, "format": FORMAT_OF[dtype], "unsigned": dtype == np.uint8}

    slots = [in_slots(a, b) for a, b, _ in passes]
    for cycle in range((len(passes) + 1) * depth + latency):
        n, row = divmod(cycle, depth)
        tb.weight_row = {"valid": 0}
        if n < len(passes):
            tb.weights = slots[n][1][row].tolist()
            tb.weight_row = {"valid": 1, "slot": row, "mode": mode(n, 1)}
        if 0 < n <= len(passes):
            tb.activations, tb.mode = slots[n - 1][0][row].tolist(), mode(n - 1, 0)
        n, row = divmod(cycle - 1, depth)
        if 0 < n <= len(passes):
            tb.sums = passes[n - 1][2][row].view("u4").tolist()
        await tb.tick()
        if cycle >= depth + latency:
            rows.append(list(tb.results))
    return np.array(rows, np.uint32).reshape(len(passes), depth, SIZE)


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(kind=["fp16", "bf16", "tf32"] if parameter("bf16") else ["fp16"])
async def recorded_results(dut, kind):
    """Each pass has `SIZE` cases on its diagonal. The products that are left over are +0 * -0."""
    cases, depth = np.load(SILICON / f"{NUMERICS}_{kind}.npz"), depth_of(NUMERICS)
    dtype = {"fp16": np.float16, "bf16": bfloat16, "tf32": np.float32}[kind]
    length = 2 * depth // np.dtype(dtype).itemsize
    xs, ys, sums = cases["a"].view(dtype), cases["b"].view(dtype), cases["c"].view("f4")
    block, passes = xs.shape[1], []
    for first in range(0, len(sums), SIZE):
        a, b = np.zeros((depth, length), dtype), np.full((length, SIZE), -0.0, dtype)
        c, k = np.zeros((depth, SIZE), "f4"), len(passes) * block % length
        a[:SIZE, k : k + block], b[k : k + block] = xs[first:][:SIZE], ys[first:][:SIZE].T
        np.fill_diagonal(c, sums[first:][:SIZE])
        passes.append((a, b, c))
    results = (await multiply(dut, passes)).diagonal(axis1=1, axis2=2).ravel()
    assert len(results) == 5000
    assert np.array_equal(results, cases["d"])
    modelled = dot_block(list(xs.T), list(ys.T), sums, NUMERICS)
    assert np.array_equal(modelled.view("u4"), cases["d"])


def singles(*shape):
    """FP32 values near 1, or near where products overflow or underflow, with any low bits."""
    rng = generator()
    scaled = halves(shape, 0.01).astype("f4") * rng.choice(np.float32([1, 2**-66, 2**62, 2**-120]))
    return (scaled.view("u4") | rng.integers(0, 2**13, shape, dtype="u4")).view("f4")


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def formats_and_weight_sets_alternate(dut):
    depth, rng, passes = depth_of(NUMERICS), generator(), []
    shapes = (depth, depth), (depth, SIZE)
    for _ in range(30):
        passes.append((*map(halves, shapes), halves((depth, SIZE)).astype("f4")))
        bytes_ = (
            rng.integers(0, 256, x, dtype="u1").view(rng.choice(["i1", "u1"])) for x in shapes
        )
        passes.append((*bytes_, rng.integers(-(2**31), 2**31, (depth, SIZE), dtype="i4")))
        if parameter("bf16"):
            passes.append(
                (singles(depth, depth // 2), singles(depth // 2, SIZE), singles(depth, SIZE))
            )
    for job, result in zip(passes, await multiply(dut, passes), strict=True):
        assert np.array_equal(result, mma(*job, NUMERICS).view("u4"))


def check(numerics, tests, bf16=False):
    array = build(numerics, bf16)
    simulate(array, __name__, tests=tests, parameters={"numerics": numerics, "bf16": bf16})


@pytest.mark.parametrize(("numerics", "bf16"), [("classic", True), ("v100", False), ("a100", True)])
def test_against_the_model(numerics, bf16):
    check(numerics, "alternate", bf16)


@pytest.mark.skipif(not SILICON.is_dir(), reason=f"the recorded results are not in {SILICON}")
@pytest.mark.parametrize(
    ("numerics", "bf16"), [("v100", False), ("a100", False), ("a100", True), ("h100", True)]
)
def test_against_silicon(numerics, bf16):
    check(numerics, "recorded", bf16)
