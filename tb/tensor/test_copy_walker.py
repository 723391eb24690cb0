"""The walker's pieces name every byte of a tile once, in order, and no other."""

import cocotb

from warploom.arch.config import LINE_BYTES
from warploom.hw.tensor.copy_walker import CopyWalker
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    bits_of,
)
from warploom.tb.tensor import bench

SIZE = 16
BLOCK = CopyWalker(SIZE)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def pieces_cover_the_tile(dut, stall):
    jobs = [bench.random_copy(2**30, range(2**16), n % 2) for n in range(100)]
    tb = await Bench.start(dut, BLOCK, stall)
    tb.command.feed(jobs)
    for job in jobs:
        moves, lines, last = [], [], False
        while not last:
            got = await tb.pieces.receive()
            remote, local = got.line * LINE_BYTES + got.part * SIZE, 4 * got.local + got.skew
            moves += [(remote + n, (local + n) % 2**18) for n in bits_of(got.strobes)]
            lines, last = lines + [got.line] * got.ends_line, got.last
            assert got.strobes
        assert lines == bench.lines_of(job)
        assert moves == [
            (
                job["remote"] + row * job["remote_pitch"] + n,
                4 * (job["local"] + row * job["local_pitch"]) + n,
            )
            for row in range(job["rows"])
            for n in range(job["row_bytes"])
        ]


def test_copy_walker():
    simulate(BLOCK, __name__)
