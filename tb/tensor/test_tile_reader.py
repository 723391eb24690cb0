"""The tile reader on plain and transposed tiles of every format."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.tile_reader import TileReader
from warploom.hw.tensor.tiler import Tile
from warploom.hw.tensor.transposer import vector
from warploom.tb.harness import receive, reset, send, simulate
from warploom.tb.tensor import bench

WIDTH, SPAN = 4, 8


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.4], transposing=[0.0, 0.5], splitting=[0.0, 0.7])
async def tiles_come_out_row_by_row(dut, stall, transposing, splitting):
    memory, tiles, expected = bench.random_bytes(4096), [], []
    for _ in range(60):
        shape = random.randint(1, 3 * SPAN), random.randint(1, WIDTH)
        address, pitch = random.randrange(500), random.randrange(20)
        format = random.choice(list(MmaFormat))
        integer = format is MmaFormat.INT8
        transposed = int(random.random() < transposing)
        split = int(format is MmaFormat.TF32 and random.random() < splitting)
        stored = shape[::-1] if transposed else shape
        matrix = bench.tile(memory, 4 * address, 4 * pitch, stored, "u1" if integer else "u2")
        if split:  # Each row of words makes a row of low halves and a row of high halves.
            words = bench.tile(
                memory, 4 * address, 4 * pitch, (-(-stored[0] // 2), stored[1]), "u4"
            )
            matrix = np.stack([words & 0xFFFF, words >> 16], axis=1).reshape(-1, stored[1])
            shape = matrix.shape[::-1] if transposed else matrix.shape
        rows = (matrix.T if transposed else matrix).tolist()
        expected += [(row, format.value, n == len(rows) - 1) for n, row in enumerate(rows)]
        fields = {"address": address, "pitch": pitch, "vectors": shape[0], "length": shape[1]}
        fields["split"] = split
        tiles.append(bench.pack(Tile, fields | {"format": format, "transposed": transposed}))
    await reset(dut)
    cocotb.start_soon(bench.serve_window(dut, "memory", memory, stall))
    cocotb.start_soon(send(dut, "tiles", tiles, stall))
    payloads, cycles = await receive(dut, "vectors", len(expected), stall)
    got = [vector(WIDTH).from_bits(int(payload)) for payload in payloads]
    assert [([v.operands[n] for n in range(v.length)], v.format, v.last) for v in got] == expected
    if not stall and not transposing:
        assert cycles == len(expected) + 2 + bool(splitting), (
            "documented latency or throughput is wrong"
        )


def test_tile_reader():
    simulate(TileReader(WIDTH, SPAN), __name__)
