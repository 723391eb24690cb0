"""The whole tensor core, with all its clients at work at once."""

import random

import cocotb
import numpy as np
import pytest

from warploom.arch.config import PRESETS, Config
from warploom.arch.operations import Engine, MatrixOp, MmaFormat
from warploom.hw.tensor.tensor_core import TensorCore
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.local_memory import LaneClient
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.stimulus import (
    halves,
    random_bytes,
)
from warploom.tb.tensor import bench, fragments

SMALL = {"shared_bytes": 32768, "accumulator_bytes": 32768}
CONFIGS = {
    "tiny": PRESETS["tiny"],
    "default": Config(**SMALL),
    "narrow": Config(
        lanes=4,
        special_lanes=1,
        divide_lanes=1,
        array_depth=8,
        array_columns=4,
        numerics="v100",
        **SMALL,
    ),
}
CONFIG = CONFIGS[parameter("config", "tiny")]
STREAMS = {Engine.TENSOR: "mma", Engine.LOAD: "copy_in", Engine.STORE: "copy_out"}


async def start(dut, shared):
    """Gives the bench, and the lanes as clients of shared and of accumulator memory."""
    tb = await Bench.start(dut, TensorCore(CONFIG))
    sums = halves(CONFIG.accumulator_bytes // 4).astype("f4").view("u1")
    ports = LaneClient(tb, shared, accumulators=False), LaneClient(tb, sums, accumulators=True)
    for lanes in ports:
        await lanes.fill()
    return tb, ports


async def run(tb, engine, jobs):
    return await bench.run_commands(tb, tb[STREAMS[engine]], tb.done[engine.value], jobs)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def everyone_at_once(dut):
    """Each client has its own words, but they straddle the sections, so that all of them clash."""
    tb, ports = await start(dut, halves(CONFIG.shared_bytes // 2).view("u1"))
    shared, sums = (lanes.image for lanes in ports)
    cuts = [[len(lanes.image) // 4 * n // 16 for n in (0, 3, 10, 13, 16)] for lanes in ports]
    loaded, multiplied, meddled, stored = (
        [range(cut[n], cut[n + 1]) for cut in cuts] for n in range(4)
    )
    source, target = LineMemory(random_bytes(8192)), LineMemory(random_bytes(8192))
    expected = target.bytes.copy()
    for memory, bus in [(source, tb.load_bus), (target, tb.store_bus)]:
        bus.request.stall = bus.response.stall = 0.2
        memory.serve(bus, bench.LATENCY)

    most = 2 * CONFIG.array_depth + 3
    sizes = [(9, 7, 3), (1, 1, 1), *(random.choices(range(1, most), k=3) for _ in range(40))]
    products = [bench.random_mma(*size, *multiplied) for size in sizes]
    loads = [bench.random_copy(8192, loaded[n % 2], n % 2) for n in range(200)]
    stores = [bench.random_copy(8192, stored[n % 2], n % 2) for n in range(200)]
    for job in products:
        bench.apply_mma(job, shared, sums, CONFIG.numerics)
    for job in loads:
        far, near = bench.copy_tiles(job, source.bytes, ports[job["accumulators"]].image)
        near[:] = far
    for job in stores:
        far, near = bench.copy_tiles(job, expected, ports[job["accumulators"]].image)
        far[:] = near

    work = zip(Engine, (products, loads, stores), strict=True)
    tasks = [cocotb.start_soon(run(tb, engine, jobs)) for engine, jobs in work]
    while not all(task.done() for task in tasks):
        which = random.randrange(2)
        await ports[which].meddle(meddled[which])
    await tb.tick()
    assert tb.idle
    assert np.array_equal(target.bytes, expected)
    for lanes in ports:
        assert lanes.longest_wait <= 2
        await lanes.check_all()


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(engine=list(Engine))
async def one_engine_at_work_is_enough_not_to_be_idle(dut, engine):
    tb = await Bench.start(dut, TensorCore(CONFIG))  # No DRAM answers, so a copy never ends.
    product = bench.random_mma(20, 20, 20, range(4096), range(2048), format=MmaFormat.INT8)
    copy = bench.random_copy(8192, range(4096), 0)
    await tb.tick()
    assert tb.idle
    await tb[STREAMS[engine]].send(product if engine is Engine.TENSOR else copy)
    for _ in range(20):
        await tb.tick()
        assert not tb.idle


@cocotb.test(timeout_time=200, timeout_unit="us")
async def the_array_stays_busy_while_the_lanes_use_another_section(dut):
    tb, (shared, sums) = await start(dut, np.full(CONFIG.shared_bytes, -128, "i1").view("u1"))
    depth, columns, section = CONFIG.array_depth, CONFIG.array_columns, len(sums.image) // 16
    fixed = {"format": MmaFormat.INT8, "transpose_a": 0}
    size = 2 * depth, 2 * columns, 2 * depth
    jobs = [bench.random_mma(*size, range(4096), range(section), **fixed) for _ in range(12)]
    for job in jobs:
        job.update(d=0, d_pitch=2 * columns)
        bench.apply_mma(job, shared.image, sums.image, CONFIG.numerics)
    task = cocotb.start_soon(run(tb, Engine.TENSOR, jobs))
    while not task.done():
        await sums.meddle(range(section, 4 * section))
    assert task.result() <= len(jobs) * 4 * 2 * depth + 3 * depth + columns + 10
    assert sums.longest_wait == 0
    await sums.check_all()


@cocotb.test(timeout_time=200, timeout_unit="us")
async def commands_and_warps_share_the_array(dut):
    tb, (shared, sums) = await start(dut, halves(CONFIG.shared_bytes // 2).view("u1"))
    sizes = [random.choices(range(1, 12), k=3) for _ in range(25)]
    jobs = [
        bench.random_mma(*size, range(4096), range(2048), format=MmaFormat.FP16) for size in sizes
    ]
    for job in jobs:
        bench.apply_mma(job, shared.image, sums.image, CONFIG.numerics)
    tb.mma.stall = 0.9
    commands = cocotb.start_soon(run(tb, Engine.TENSOR, jobs))
    rounds = 0
    while not commands.done():
        await fragments.run_products(
            tb, [MatrixOp.F16, MatrixOp.S8_U8] * 2, CONFIG.lanes, CONFIG.numerics
        )
        rounds += 1
    assert rounds > 1, "the products had to wait for all commands"
    await sums.check_all()


@pytest.mark.parametrize("config", CONFIGS)
def test_tensor_core(config):
    simulate(TensorCore(CONFIGS[config]), __name__, parameters={"config": config})
