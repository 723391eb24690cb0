"""The array of `tiny`, cycle by cycle, with weights that change while rows flow past them."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.systolic_array import SystolicArray
from warploom.refmodels.arith import mma
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import generator, halves

DEPTH = COLUMNS = 4
BLOCK = SystolicArray(DEPTH, COLUMNS, "classic")


def random_row(dtype, count, small):
    if dtype == "f2":
        return halves(count)
    return generator().integers(0, 10 if small else 256, count).astype("u1").view(dtype)


def mode_of(weight_set, dtype):
    kind = MmaFormat.FP16 if dtype == "f2" else MmaFormat.INT8
    return {"weight_set": weight_set, "format": kind, "unsigned": dtype == "u1"}


def bits(row):
    return row.view(f"u{row.itemsize}").tolist()


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(case=["steady", "loading", "pairs"])
async def a_row_in_every_cycle(dut, case):
    """With `steady`, small weights are loaded once. With `pairs`, some come two rows at a time."""
    tb, small, jobs = await Bench.start(dut, BLOCK), case == "steady", {}
    dtypes, tiles = ["i1", "i1" if small else "f2"], [{}, {}]  # Each set's type and rows.
    for cycle in range(60 if small else 300):
        if whole := [n for n in range(2) if len(tiles[n]) == DEPTH]:
            used = random.choice(whole)
            dtype = "f2" if dtypes[used] == "f2" else random.choice(["i1", "u1"])
            a, b = random_row(dtype, DEPTH, small), np.array([tiles[used][k] for k in range(DEPTH)])
            c = random_row(dtype, COLUMNS, small).astype("f4" if dtype == "f2" else "i4")
            jobs[cycle] = a, b, c, mma(a[None], b, c[None], "classic")[0]
            tb.drive(activations=bits(a), mode=mode_of(used, dtype))
        if cycle - 1 in jobs:
            tb.sums = bits(jobs[cycle - 1][2])

        loaded, slot = divmod(cycle % (2 * DEPTH), DEPTH)
        if not small:
            loaded, slot = random.getrandbits(1), random.randrange(DEPTH)
            if len(whole) == 2 and random.random() < 0.05:
                dtypes[loaded], tiles[loaded] = random.choice(["i1", "u1", "f2"]), {}
        valid = cycle < 2 * DEPTH or (not small and random.random() < 0.7)
        pair = case == "pairs" and slot % 2 == 0 and random.random() < 0.7
        rows = [random_row(dtypes[loaded], COLUMNS, small) for _ in range(2)]
        mode = mode_of(loaded, dtypes[loaded])
        tb.weight_row = {"valid": valid, "slot": slot, "pair": pair, "mode": mode}
        tb.drive(weights=bits(rows[0]), next_weights=bits(rows[1]))
        tiles[loaded] |= {slot + n: rows[n] for n in range(valid * (1 + pair))}
        await tb.tick()

        if job := jobs.pop(cycle - BLOCK.latency, None):
            a, b, c, d = job
            for n, answer in enumerate(bits(d)):
                terms = " + ".join(f"{x!s} * {y!s}" for x, y in zip(a, b[:, n], strict=True))
                why = f"the row of {BLOCK.latency} cycles ago gives {c[n]!s} + {terms} = {d[n]!s}"
                tb.expect(f"results[{n}]", tb.results[n], answer, why)


def test_array_timing(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
