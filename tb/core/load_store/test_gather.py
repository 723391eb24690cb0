"""Each lane gets its bytes, extended as its load says."""

import random
from itertools import product

import cocotb
import numpy as np

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.gather import Gather
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate

BLOCK = Gather(4, 8)
LOADS = [MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED]


def extended(op, value):
    """The words of the registers that a load of these bytes writes."""
    ones = op is MemoryOp.LOAD_BOXED or (op is MemoryOp.LOAD_SIGNED and value[-1] >= 128)
    return np.frombuffer(value.ljust(4, b"\xff" if ones else b"\0"), "<u4")


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def two_rows_make_one_beat(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    results = Scoreboard(tb.results, view=lambda result: result.pick("register", "mask", "values"))
    for op, size in product(LOADS * 3, range(5)):
        rows = [random.randbytes(32), random.randbytes(32)]  # For the even lanes, and the odd.
        offsets = [random.randrange(0, 32, 1 << size) for _ in range(4)]
        lanes = [extended(op, rows[n % 2][at : at + (1 << size)]) for n, at in enumerate(offsets)]
        for n, values in enumerate(np.transpose(lanes).tolist()):
            results.expect((4 + n, 0b1111, values))

        to = {"op": op, "size": size, "register": 4}
        for n, row in enumerate(rows):
            ticket = {"offsets": offsets, "mask": 0b0101 << n, "closes": n, "to": to}
            await tb.rows.send({"row": row, "ticket": ticket})
    await results.drained()


def test_gather():
    simulate(BLOCK, __name__)
