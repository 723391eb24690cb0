"""The matrix engine between stand-in memories that stall."""

import random

import cocotb
import numpy as np

from warploom.arch.config import array_latency
from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.matrix_engine import MatrixEngine
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.local_memory import serve_vectors
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    generator,
    halves,
)
from warploom.tb.tensor import bench
from warploom.tb.tensor.with_array import WithArray

DEPTH, COLUMNS, NUMERICS = 4, 8, "classic"
WORDS = range(2048)
FP16 = {"format": MmaFormat.FP16}
LATENCY = array_latency(DEPTH, COLUMNS, NUMERICS)
BLOCK = WithArray(MatrixEngine(DEPTH, COLUMNS, LATENCY, bf16=True), NUMERICS)


async def cover_commands(tb):
    while True:
        await tb.until(lambda: tb.commands.moved)
        job = tb.commands.payload
        depth = DEPTH // 2 if job.format is MmaFormat.TF32 else DEPTH  # A TF32 takes two rows.
        ragged_k, ragged_n = job.k % depth, job.n % COLUMNS
        ragged = ragged_k or ragged_n
        plan.TILES.sample(
            whole=not ragged,
            ragged_k=ragged_k,
            ragged_n=ragged_n,
            ragged_both=ragged_k and ragged_n and job.k > depth and job.n > COLUMNS,
            one_element=job.pick("m", "n", "k") == (1, 1, 1),
            ragged_a_transposed=ragged and job.transpose_a,
            ragged_b_transposed=ragged and job.transpose_b,
            ragged_accumulates=ragged and job.accumulate,
        )


async def run(dut, jobs, stall=0.0, shared=None, sums=None):
    shared = halves(2 * len(WORDS)).view("u1") if shared is None else shared
    sums = halves(len(WORDS)).astype("f4").view("u1") if sums is None else sums
    expected = sums.copy()
    for job in jobs:
        bench.apply_mma(job, shared, expected, NUMERICS)
    # A row stops asking for its sums while the array stands still.
    tb = await Bench.start(dut, BLOCK, stall, may_withdraw=["sums"])
    cocotb.start_soon(cover_commands(tb))
    memories = {"activations": shared, "weights": shared, "sums": sums, "results": sums}
    for port, memory in memories.items():
        serve_vectors(tb, tb[port], memory)

    cycles = await bench.run_commands(tb, tb.commands, tb.done, jobs)

    assert np.array_equal(sums, expected)
    return cycles


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.3])
async def ragged_and_transposed_products(dut, stall):
    sizes = [(9, 7, 3), (1, 1, 1), *(random.choices(range(1, 20), k=3) for _ in range(25))]
    await run(dut, [bench.random_mma(*size, WORDS, WORDS) for size in sizes], stall)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def each_command_has_its_own_format(dut):
    jobs = [(random.choices(range(1, 12), k=3), format) for format in [*MmaFormat] * 16]
    await run(dut, [bench.random_mma(*size, WORDS, WORDS, format=format) for size, format in jobs])


@cocotb.test(timeout_time=100, timeout_unit="us")
async def short_commands_that_depend_on_each_other(dut):
    sizes = [random.choices(range(1, 6), k=3) for _ in range(150)]
    fixed = {"format": MmaFormat.INT8, "accumulate": 1}
    await run(dut, [bench.random_mma(*size, WORDS, range(48), **fixed) for size in sizes])


@cocotb.test(timeout_time=100, timeout_unit="us")
async def products_past_the_end_of_k_are_left_out(dut):
    """Infinities lie all around the operands and in the cells; -0 + -0 * 1 must stay -0."""
    shared, sums = np.full(4096, np.inf, "f2"), np.full(2048, -0.0, "f4")
    shared[0], shared[100] = -0.0, 1
    stale = [bench.random_mma(4, 8, 8, range(200, 400), range(100, 400), **FP16)]
    job = bench.random_mma(1, 1, 1, WORDS, WORDS, a=0, b=50, d=0, accumulate=1, **FP16)
    await run(dut, [*stale, job], shared=shared.view("u1"), sums=sums.view("u1"))
    assert sums.view("u4")[0] == 0x8000_0000


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.3])
async def tf32_in_every_orientation(dut, stall):
    sizes = [random.choices(range(1, 20), k=3) for _ in range(24)]
    jobs = [bench.random_mma(*size, WORDS, WORDS, format=MmaFormat.TF32) for size in sizes]
    await run(dut, jobs, stall, generator().standard_normal(len(WORDS), "f4").view("u1"))


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(transpose_a=[0, 1], tf32=[False, True])
async def no_bubble_between_passes_or_commands(dut, transpose_a, tf32):
    m, fixed = 4 * DEPTH, {"transpose_a": transpose_a, "d": 0, "d_pitch": 2 * COLUMNS}
    k, fixed = (DEPTH, fixed | {"format": MmaFormat.TF32}) if tf32 else (2 * DEPTH, fixed)
    jobs = [bench.random_mma(m, 2 * COLUMNS, k, WORDS, WORDS, **fixed) for _ in range(8)]
    assert await run(dut, jobs) <= len(jobs) * 4 * m + LATENCY + DEPTH + COLUMNS + 5 + tf32


def test_matrix_engine():
    simulate(BLOCK, __name__, covers=plan.TILES)
