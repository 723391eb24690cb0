"""A cell's arithmetic, with the edge's decoder in front of it, on awkward values."""

import cocotb
import numpy as np
import pytest
from amaranth.hdl import Const, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from ml_dtypes import bfloat16

from warploom.arch.config import PRODUCTS_PER_CELL
from warploom.hw.tensor.cell import Cell, Mode
from warploom.refmodels.arith import mma
from warploom.tb.arith.operands import floats
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.stimulus import (
    generator,
    halves,
)
from warploom.tb.tensor.bench import FORMAT_OF

NUMERICS = parameter("numerics", "classic")
COUNT = PRODUCTS_PER_CELL[NUMERICS]


class DecodingCell(wiring.Component):
    def __init__(self, numerics, bf16):
        self.cell = Cell(numerics, bf16)
        inputs = {
            "a": 16 * self.cell.products,
            "b": 16,
            "c": 32,
            "slot": 5,
            "load": 1,
            "mode": Mode,
        }
        outputs = {"d": Out(32), "passed_on": Out(1)}
        super().__init__({name: In(width) for name, width in inputs.items()} | outputs)

    def elaborate(self, platform):
        m = Module()
        m.submodules.cell = cell = self.cell
        decode, no_pair = cell.operands.decode, Const(0, 32)  # The array's test has TF32.
        for n, port in enumerate(cell.activations_in):
            m.d.comb += port.eq(decode(m, "x", self.mode, self.a.word_select(n, 16), no_pair))
        m.d.comb += [
            cell.load_in.weight.eq(decode(m, "y", self.mode, self.b, no_pair)),
            cell.load_in.slot.eq(self.slot),
            cell.load_in.valid.eq(self.load),
            cell.mode_in.eq(self.mode),
            cell.sum_in.eq(self.c),
            self.d.eq(cell.sum_out),
            self.passed_on.eq(cell.load_out.valid),
        ]
        return m


BLOCK = DecodingCell(NUMERICS, parameter("bf16", False))


async def check(tb, a, b, c):
    """Rows of `a` against the one column `b`."""
    tb.mode = {"format": FORMAT_OF[a.dtype]}
    tb.load, unsigned = 1, f"u{a.itemsize}"
    for slot, weight in enumerate(b.view(unsigned).tolist()):
        tb.slot, tb.b = slot, weight
        await tb.tick()
    tb.load = 0
    expected = mma(a, b[:, None], c[:, None], NUMERICS).view("u4").ravel()
    for row, total, answer in zip(a.view(unsigned), c.view("u4"), expected, strict=True):
        tb.a = row.astype("u2").tobytes()
        await tb.tick()
        tb.a, tb.c = 0, int(total)
        await tb.tick()
        tb.c = 0
        await tb.tick()
        await tb.settle()
        assert tb.d == answer, f"{row} . {b.view(unsigned)} + {total:#x}"


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def floats_of_every_kind(dut):
    tb = Bench(dut, BLOCK)
    rng, sums = generator(), floats(4000, half=False, operands=1)[0].view("f4")
    edges = floats(0, half=True, operands=1)[0].astype("u2").view("f2")
    for trial in range(160):
        shape = (41, COUNT)
        values = [
            halves(shape, 0.02),
            rng.integers(0, 2**16, shape).astype("u2").view("f2"),
            rng.choice(edges, shape) * rng.choice([1, 0], shape, p=[0.8, 0.2]).astype("f2"),
            rng.choice(np.array([0, 0x8000, 0x8000, 1, 0x8001], "u2").view("f2"), shape),
        ][trial % 4]
        a, b = values[1:], values[0]
        cancelling = -mma(a, b[:, None], None, NUMERICS).ravel()
        choices = [rng.choice(sums, len(a)), rng.choice(sums[:32], len(a)), cancelling]
        await check(tb, a, b, np.choose(rng.integers(0, 3, len(a)), choices))


@cocotb.test(timeout_time=1, timeout_unit="ms", skip=not parameter("bf16"))
async def bfloats_overflow_and_underflow(dut):
    """Products near 1, near the smallest and the largest FP32, and of subnormals."""
    tb = Bench(dut, BLOCK)
    rng, sums = generator(), floats(4000, half=False, operands=1)[0].view("f4")
    edges = [0, 0x8000, 1, 0x807F, 0x80, 0x7F7F, 0xFF7F, 0x7F80, 0xFF80, 0x7FC0]

    def near(exponent, shape):
        exponents = np.clip(exponent + rng.integers(-6, 7, shape), 0, 254)
        bits = rng.integers(0, 2**16, shape) & 0x807F | exponents << 7
        bits = np.where(rng.random(shape) < 0.02, rng.choice(edges, shape), bits)
        return bits.astype("u2").view(bfloat16)

    for left, right in [(127, 127), (60, 60), (54, 54), (190, 188), (0, 240), (2, 120)] * 25:
        a, b = near(left, (40, COUNT)), near(right, COUNT)
        cancelling = -mma(a, b[:, None], None, NUMERICS).ravel()
        subnormal = (rng.integers(0, 2**23, len(a)) >> rng.integers(0, 24, len(a))).astype("u4")
        alike = near(left + right - 127, len(a)).astype("f4")
        choices = [rng.choice(sums[:64], len(a)), cancelling, -subnormal.view("f4"), alike, 0]
        await check(tb, a, b, np.choose(rng.integers(0, 5, len(a)), choices).astype("f4"))


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def integers_are_exact_and_wrap(dut):
    tb = Bench(dut, BLOCK)
    rng = generator()
    for weights in ([-128] * COUNT, [127] * COUNT, *rng.integers(-128, 128, (8, COUNT))):
        a = np.vstack([[-128] * COUNT, [127] * COUNT, rng.integers(-128, 128, (40, COUNT))])
        c = rng.choice([0, -1, 2**31 - 1, -(2**31), 0x7F80_0001, 12345678], len(a))
        await check(tb, a.astype("i1"), np.array(weights, "i1"), c.astype("i4"))


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def only_the_weights_of_later_cells_are_passed_on(dut):
    tb = Bench(dut, BLOCK)
    for load, slot in [(0, 0), (0, COUNT), (1, COUNT - 1), (1, COUNT)]:
        tb.load, tb.slot = load, slot
        await tb.tick()
        await tb.settle()
        assert tb.passed_on == (load and slot == COUNT)


@pytest.mark.parametrize(
    ("numerics", "bf16"),
    [(n, bf16) for n in PRODUCTS_PER_CELL for bf16 in (False, True)],
)
def test_cell(numerics, bf16):
    parameters = {"numerics": numerics, "bf16": bf16}
    simulate(DecodingCell(numerics, bf16), __name__, parameters=parameters)
