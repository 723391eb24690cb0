"""Warp-level products on arrays that are smaller than a product, as large, and deeper."""

import random

import cocotb
import pytest

from warploom.arch.config import array_latency
from warploom.arch.operations import MatrixOp
from warploom.hw.tensor.warp_engine import WarpEngine
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.tensor.fragments import run_products
from warploom.tb.tensor.with_array import WithArray

#: The lanes, the array's depth and columns, its numerics, and the cycles of a product of FP16.
SIZES = {
    "default": (32, 16, 16, "a100", 8),
    "small": (4, 8, 4, "v100", 64),
    "deep": (32, 32, 8, "h100", 16),
}
LANES, _, _, NUMERICS, CYCLES = SIZES[parameter("size", "small")]


def build(size):
    lanes, depth, columns, numerics, _ = SIZES[size]
    engine = WarpEngine(lanes, depth, columns, array_latency(depth, columns, numerics))
    return WithArray(engine, numerics)


async def start(dut, stall):
    tb = await Bench.start(dut, build(parameter("size")))
    tb.owns_array, tb.products.results.stall = 1, stall
    plan.WARP_PRODUCTS.watch(
        tb,
        buffer_full=lambda: not tb.products.has_room,
        result_waits=lambda: tb.products.results.valid and not tb.products.results.ready,
        array_stands_still=lambda: not tb.advance,
        throttled=lambda: tb.pause and tb.needs_array,
    )
    return tb


async def throttle(tb):
    while True:
        tb.pause = random.random() < 0.2
        await tb.tick()


@cocotb.test(timeout_time=500, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.9])
async def every_kind_follows_every_other(dut, stall):
    tb = await start(dut, stall)
    cocotb.start_soon(throttle(tb))
    await run_products(tb, random.sample([*MatrixOp] * 2, 2 * len(MatrixOp)), LANES, NUMERICS)
    await tb.tick(2)
    assert not tb.active


@cocotb.test(timeout_time=100, timeout_unit="us")
async def no_column_enters_during_a_pause(dut):
    tb = await start(dut, 0.0)
    tb.pause = 1
    product = cocotb.start_soon(run_products(tb, [MatrixOp.F16], LANES, NUMERICS))
    for _ in range(150):
        await tb.tick()
        assert not tb.column_starts
    assert tb.needs_array
    tb.pause = 0
    await product


@cocotb.test(timeout_time=100, timeout_unit="us")
async def no_bubble_between_products(dut):
    tb = await start(dut, 0.0)
    await run_products(tb, [MatrixOp.F16] * 2, LANES, NUMERICS)  # A deep array loads its padding.
    few, more = [await run_products(tb, [MatrixOp.F16] * n, LANES, NUMERICS) for n in (4, 14)]
    assert more - few == 10 * CYCLES


@pytest.mark.parametrize("size", SIZES)
def test_warp_engine(size):
    simulate(build(size), __name__, parameters={"size": size}, covers=plan.WARP_PRODUCTS)
