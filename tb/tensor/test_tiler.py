"""The tiler's passes cover a product once, in order of k."""

import random
from itertools import product

import cocotb

from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.tiler import Tiler
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.tensor import bench

DEPTH, COLUMNS = 8, 4
BLOCK = Tiler(DEPTH, COLUMNS)


def passes(job):
    integer = int(job["format"] is MmaFormat.INT8)

    def operand(name, row, column, vectors, length):
        transposed, pitch = job[f"transpose_{name}"], job[f"{name}_pitch"]
        row, column = (column, row) if transposed else (row, column)
        address = job[name] + row * pitch + column // (4 if integer else 2)
        fields = {"address": address, "pitch": pitch, "vectors": vectors, "length": length}
        fields["unsigned"] = job[f"unsigned_{name}"]
        return fields | {"format": job["format"], "transposed": transposed}

    corners = list(product(range(0, job["k"], DEPTH), range(0, job["n"], COLUMNS)))
    for k, n in corners:
        depth, columns = min(DEPTH, job["k"] - k), min(COLUMNS, job["n"] - n)
        strip = {"address": job["d"] + n, "pitch": job["d_pitch"], "columns": columns}
        strip |= {"accumulate": int(job["accumulate"] or k > 0), "warp": job["warp"]}
        strip["last"] = int((k, n) == corners[-1])
        a, b = operand("a", 0, k, job["m"], depth), operand("b", k, n, depth, columns)
        yield a, b, strip


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.3])
async def passes_match(dut, stall):
    sizes = [(1, 1, 4095), (1023, 1, 1), (1, 1023, 1)]
    sizes += [random.choices(range(1, 26), k=3) for _ in range(50)]
    jobs = [bench.random_mma(*size, range(2**16), range(2**16)) for size in sizes]
    tb = await Bench.start(dut, BLOCK, stall)
    tb.command.feed(jobs)
    outputs = tb.a, tb.b, tb.d
    for expected in (each for job in jobs for each in passes(job)):
        moves = False
        while not moves:  # The three streams move together, or not at all.
            for output in outputs:
                output.accept()
            await tb.tick()
            moves = tb.command.valid and all(output.ready for output in outputs)
            assert [output.valid for output in outputs] == [moves] * 3
        assert tuple(output.payload for output in outputs) == expected


def test_tiler():
    simulate(BLOCK, __name__)
