"""The store engine at every alignment, between stand-in memories."""

import cocotb
import pytest

from warploom.hw.tensor.store_engine import StoreEngine
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.tensor.bench import check_copies, lines_of, random_copy

BLOCK = StoreEngine(parameter("size", 64))


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.4])
async def only_the_tile_changes(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    jobs = [random_copy(16384, range(4096), n % 3 == 0) for n in range(100)]
    await check_copies(tb, jobs, inward=False)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def unaligned_rows_stream_at_a_line_a_cycle(dut):
    tb = await Bench.start(dut, BLOCK)
    shape = {"rows": 4, "row_bytes": 250, "remote_pitch": 250, "local_pitch": 63, "accumulators": 0}
    jobs = [shape | {"remote": 1001 * n, "local": 255 * n, "warp": n} for n in range(16)]
    cycles = await check_copies(tb, jobs, inward=False)
    assert cycles <= sum(len(lines_of(job)) for job in jobs) + 4


@pytest.mark.parametrize(("size", "tests"), [(64, None), (16, "only_the_tile")])
def test_store_engine(size, tests):
    simulate(StoreEngine(size), __name__, tests=tests, parameters={"size": size})
