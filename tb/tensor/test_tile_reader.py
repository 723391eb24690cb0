"""The tile reader on plain and transposed tiles of every format."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.tile_reader import TileReader
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.local_memory import serve_vectors
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_bytes,
)
from warploom.tb.tensor import bench

WIDTH, SPAN = 4, 8
BLOCK = TileReader(WIDTH, SPAN)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.4], transposing=[0.0, 0.5], splitting=[0.0, 0.7])
async def tiles_come_out_row_by_row(dut, stall, transposing, splitting):
    memory, tiles, expected = random_bytes(4096), [], []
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
        expected += [(row, format, n == len(rows) - 1) for n, row in enumerate(rows)]
        fields = {"address": address, "pitch": pitch, "vectors": shape[0], "length": shape[1]}
        fields["split"] = split
        tiles.append(fields | {"format": format, "transposed": transposed})

    tb = await Bench.start(dut, BLOCK, stall)
    serve_vectors(tb, tb.memory, memory)
    tb.tiles.feed(tiles)
    await Scoreboard(
        tb.vectors, expected, lambda v: (v.operands[: v.length], v.format, v.last)
    ).drained()
    if not stall and not transposing:
        assert tb.cycle == len(expected) + 2 + bool(splitting), "not the documented timing"


def test_tile_reader():
    simulate(BLOCK, __name__)
