"""The systolic array alone, driven pin by pin: load a tile of B, then stream rows of A."""

import os

import cocotb
import numpy as np
from cocotb.clock import Clock

import warploom as wl
from warploom.arch.config import PRODUCTS_PER_CELL
from warploom.hw.tensor.systolic_array import WeightRow
from warploom.refmodels.arith import mma

CONFIG = wl.Config.load(os.environ["CONFIG"])
DEPTH, COLUMNS, ROWS = CONFIG.array_depth, CONFIG.array_columns, 12
LATENCY = 2 * (DEPTH // PRODUCTS_PER_CELL[CONFIG.numerics]) + COLUMNS + 1


def drive(dut, port, values):
    """Put the bits of each value on its pin: ``sums__0``, ``sums__1`` and so on."""
    for n, bits in enumerate(values.view(f"u{values.itemsize}").tolist()):
        dut[f"{port}__{n}"].value = bits


@cocotb.test(timeout_time=10, timeout_unit="us")
async def a_product_is_bit_exact(dut):
    rng = np.random.default_rng(cocotb.RANDOM_SEED)
    a = rng.standard_normal((ROWS, DEPTH)).astype(np.float16)
    b = rng.standard_normal((DEPTH, COLUMNS)).astype(np.float16)
    c = rng.standard_normal((ROWS, COLUMNS)).astype(np.float32)

    Clock(dut.clk, 2, "ns").start(start_high=False)  # The array needs no reset.
    dut.mode.value = 0  # FP16, and the first set of weights.

    for k in range(DEPTH):
        drive(dut, "weights", b[k])
        dut.weight_row.value = WeightRow.const({"valid": 1, "slot": k}).as_bits()
        await dut.clk.rising_edge
    dut.weight_row.value = 0

    # A row of A enters in every cycle, its row of C one cycle later, and D leaves after LATENCY.
    d = []
    for cycle in range(ROWS + LATENCY):
        if cycle < ROWS:
            drive(dut, "activations", a[cycle])
        if 1 <= cycle <= ROWS:
            drive(dut, "sums", c[cycle - 1])
        await dut.clk.rising_edge
        if cycle >= LATENCY:
            d.append([int(dut[f"results__{n}"].value) for n in range(COLUMNS)])

    assert d == mma(a, b, c, CONFIG.numerics).view(np.uint32).tolist()
