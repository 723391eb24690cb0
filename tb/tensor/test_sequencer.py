"""The sequencer on passes that are handed to it directly."""

import random

import cocotb
import numpy as np

from warploom.arch.config import array_latency
from warploom.hw.tensor.sequencer import Sequencer
from warploom.refmodels.arith import mma
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.local_memory import serve_vectors
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    halves,
)
from warploom.tb.tensor import bench
from warploom.tb.tensor.with_array import WithArray

SIZE, NUMERICS = 4, "v100"
BLOCK = WithArray(Sequencer(SIZE, SIZE, array_latency(SIZE, SIZE, NUMERICS)), NUMERICS)


def vectors(matrix):
    """The operands past each row's length are noise."""
    for n, row in enumerate(matrix.view("u2").tolist()):
        operands = row + random.choices(range(2**16), k=SIZE - len(row))
        yield {"operands": operands, "length": len(row), "last": n == len(matrix) - 1}


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.4])
async def overlapping_passes_see_each_other(dut, stall):
    sums = halves(64, 0).astype("f4").view("u1")
    expected, streams = sums.copy(), {"strips": [], "activations": [], "weights": []}
    for number in range(200):
        m, n, k = (random.randint(1, most) for most in (6, SIZE, SIZE))
        a, b = halves((m, k), 0), halves((k, n), 0)
        strip = {"address": random.randrange(30), "pitch": n + random.randrange(2), "columns": n}
        strip |= {"accumulate": int(random.random() < 0.9), "last": 1, "warp": number % 64}
        d = bench.tile(expected, 4 * strip["address"], 4 * strip["pitch"], (m, n), "f4")
        d[:] = mma(a, b, d if strip["accumulate"] else None, NUMERICS)
        streams["strips"].append(strip)
        streams["activations"] += vectors(a)
        streams["weights"] += vectors(b)

    # A row stops asking for its sums while the array stands still.
    tb = await Bench.start(dut, BLOCK, stall, may_withdraw=["sums"])
    serve_vectors(tb, tb.sums, sums)
    serve_vectors(tb, tb.results, sums)
    tb.strips.stall = 0
    tb.activations.feed(streams["activations"])
    tb.weights.feed(streams["weights"])
    await bench.run_commands(tb, tb.strips, tb.done, streams["strips"])
    assert np.array_equal(sums, expected)


def test_sequencer():
    simulate(BLOCK, __name__)
