"""Each lane gets its bytes, extended as its load says."""

import random
from itertools import product

import cocotb
import numpy as np

from warploom.arch.operations import (
    MemoryOp,
)
from warploom.hw.core.load_store.gather import Gather
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Gather(4, 8)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def two_rows_make_one_beat(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    for op, size in product(
        [MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED] * 3, range(5)
    ):
        rows, offsets = (
            [random.randbytes(32) for _ in "ab"],
            [random.randrange(0, 32, 1 << size) for _ in range(4)],
        )
        to = {"op": op, "size": size, "register": 4}
        await pins.send(
            "rows",
            *(
                {
                    "row": int.from_bytes(rows[n], "little"),
                    "ticket": {"offsets": offsets, "mask": 5 << n, "closes": n, "to": to},
                }
                for n in range(2)
            ),
        )
        expected = []
        for lane, offset in enumerate(offsets):
            value = rows[lane % 2][offset : offset + (1 << size)]
            ones = op is MemoryOp.LOAD_BOXED or (op is MemoryOp.LOAD_SIGNED and value[-1] >= 128)
            expected.append(np.frombuffer(value.ljust(4, b"\xff" if ones else b"\0"), "<u4"))
        for n, values in enumerate(np.array(expected).T):
            while not pins.passing("results") or pins["results.payload"]["register"] != 4 + n:
                pins["results.ready"] = random.random() >= stall
                await tick(dut)
            assert (pins["results.payload"]["values"], pins["results.payload"]["mask"]) == (
                list(values),
                15,
            )


def test_gather():
    simulate(BLOCK, __name__)
