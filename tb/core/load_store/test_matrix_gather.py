"""Rows of matrices, from wherever they lie in the banks, become fragments."""

import random

import cocotb
import numpy as np

from warploom.arch.isa import MATRIX_LOADS
from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.matrix_gather import MatrixGather
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import random_bytes

LANES, WORDS = 4, 8
BLOCK = MatrixGather(LANES, WORDS)


def rows_of(lines, op):
    """The banks serve two lanes at a time, whose 16 bytes lie in either half of the row."""
    for first in range(0, len(lines), 2):
        beat, lane, order = *divmod(first, LANES), random.sample([0, 1], 2)
        to = {"op": op, "register": 8, "beat": beat, "last": first >= len(lines) - LANES}
        ticket = {"offsets": [16 * n for n in order] * 2, "mask": 0b11 << lane, "closes": lane > 0}
        yield {"row": lines[first : first + 2][order].tobytes(), "ticket": ticket | {"to": to}}


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def each_matrix_fills_a_register(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    results = Scoreboard(
        tb.results, view=lambda got: got.pick("register", "beat", "last", "values")
    )
    for _ in range(30):
        op, count = random.choice(MATRIX_LOADS), random.choice([1, 2, 4])
        matrices = random_bytes(128 * count).view(np.uint16).reshape(count, 8, 8)
        for n, matrix in enumerate(matrices):
            words = (matrix.T if op is MemoryOp.LOAD_TRANSPOSED else matrix).copy().view(np.uint32)
            results.expect(*((8 + n, g, g == 7, row) for g, row in enumerate(words.tolist())))
        await tb.rows.send_all(rows_of(matrices.reshape(-1, 8), op))
    await results.drained()


def test_matrix_gather():
    simulate(BLOCK, __name__)
