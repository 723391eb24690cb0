"""The tiler's passes cover a product once, in order of k."""

import itertools
import random

import cocotb

from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.tiler import Strip, Tile, Tiler
from warploom.tb.harness import port, reset, send, simulate, tick
from warploom.tb.tensor import bench

DEPTH, COLUMNS = 8, 4


def passes(job):
    integer = int(job["format"] is MmaFormat.INT8)

    def operand(name, row, column, vectors, length):
        transposed, pitch = job[f"transpose_{name}"], job[f"{name}_pitch"]
        row, column = (column, row) if transposed else (row, column)
        address = job[name] + row * pitch + column // (4 if integer else 2)
        fields = {"address": address, "pitch": pitch, "vectors": vectors, "length": length}
        fields["unsigned"] = job[f"unsigned_{name}"]
        return bench.pack(Tile, fields | {"format": job["format"], "transposed": transposed})

    corners = list(itertools.product(range(0, job["k"], DEPTH), range(0, job["n"], COLUMNS)))
    for k, n in corners:
        depth, columns = min(DEPTH, job["k"] - k), min(COLUMNS, job["n"] - n)
        strip = {"address": job["d"] + n, "pitch": job["d_pitch"], "columns": columns}
        strip |= {"accumulate": int(job["accumulate"] or k > 0), "warp": job["warp"]}
        strip["last"] = int((k, n) == corners[-1])
        a, b = operand("a", 0, k, job["m"], depth), operand("b", k, n, depth, columns)
        yield a, b, bench.pack(Strip, strip)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.3])
async def passes_match(dut, stall):
    sizes = [(1, 1, 4095), (1023, 1, 1), (1, 1023, 1)]
    sizes += [random.choices(range(1, 26), k=3) for _ in range(50)]
    jobs = [bench.random_mma(*size, range(2**16), range(2**16)) for size in sizes]
    await reset(dut)
    cocotb.start_soon(send(dut, "command", bench.commands(jobs), stall))
    for expected in (each for job in jobs for each in passes(job)):
        while True:
            ready = [random.random() >= stall for _ in "abd"]
            dut.a__ready.value, dut.b__ready.value, dut.d__ready.value = ready
            await tick(dut)
            valid = [bool(port(dut, name, "valid").value) for name in "abd"]
            assert valid == [all(ready) and bool(dut.command__valid.value)] * 3
            if all(valid):
                break
        assert tuple(int(port(dut, name, "payload").value) for name in "abd") == expected
    await tick(dut)


def test_tiler():
    simulate(Tiler(DEPTH, COLUMNS), __name__)
