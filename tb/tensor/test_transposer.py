"""The transposer on blocks of every size."""

import random

import cocotb

from warploom.hw.tensor.transposer import Transposer
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    generator,
)

WIDTH, SPAN = 8, 4
BLOCK = Transposer(WIDTH, SPAN)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def rows_become_columns(dut, stall):
    tb, rows, expected = await Bench.start(dut, BLOCK, stall), [], []
    for _ in range(100):
        length, vectors = random.randint(1, WIDTH), random.randint(1, SPAN)
        matrix, last = generator().integers(2**16, size=(length, SPAN)), random.randrange(2)
        block = {"length": length, "vectors": vectors, "last": last}
        rows += [{"operands": row, "block": block} for row in matrix.tolist()]
        expected += [(matrix[:, n].tolist(), last and n == vectors - 1) for n in range(vectors)]

    tb.rows.feed(rows)
    await Scoreboard(tb.columns, expected, lambda c: (c.operands[: c.length], c.last)).drained()


def test_transposer():
    simulate(BLOCK, __name__)
