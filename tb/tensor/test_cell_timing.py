"""A cell with `classic` numerics, cycle by cycle: what it keeps, computes and passes on."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.cell import Cell
from warploom.refmodels.arith import mma
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import halves

BLOCK = Cell("classic")
BIAS = BLOCK.operands.bias
ODD_HALVES = [0, 0x8000, 1, 0x83FF, 0x400, 0x7BFF, 0x7C00, 0xFC00, 0x7E00]
ODD_SINGLES = [0, 1 << 31, 1, 0x807F_FFFF, 0x7F7F_FFFF, 0x7F80_0000, 0xFF80_0000, 0x7FC0_0000]


def operand(x):
    """A NumPy number, as the array's edge takes it apart."""
    if x.dtype.kind in "iu":
        return {"significand": abs(int(x)), "exponent": BIAS, "negative": int(x < 0), "special": 0}
    negative, rest = divmod(int(x.view("u2")), 1 << 15)
    exponent, fraction = divmod(rest, 1 << 10)
    significand = int(fraction == 0) if exponent == 31 else fraction + 1024 * (exponent > 0)
    parts = {"significand": significand, "exponent": max(exponent, 1) - 15 + BIAS if rest else 0}
    return parts | {"negative": negative, "special": int(exponent == 31)}


def random_number(integer):
    if integer:
        bits = random.choice([0, 0x7F, 0x80, 0xFF, *random.randbytes(8)])
        return np.uint8(bits).view(random.choice(["i1", "i1", "u1"]))
    bits = [random.choice(ODD_HALVES), random.getrandbits(16), *halves(3).view("u2")]
    return np.uint16(random.choice(bits)).view("f2")


def multiply_add(a, weight):
    """The bits of a sum that is awkward for this product, the bits of the answer, and the case."""
    if a.dtype.kind in "iu":
        c = random.choice([0, -1, 2**31 - 1, -(2**31), random.getrandbits(31)])
        return c % 2**32, (c + int(a) * int(weight)) % 2**32, f"{c} + {a} * {weight} in INT8"
    with np.errstate(all="ignore"):
        product = np.float32(a) * np.float32(weight)
        near = np.float32([-product, product * random.gauss() * 2.0 ** random.randint(-26, 26)])
    c = np.uint32(random.choice([random.choice(ODD_SINGLES), *near.view("u4"), near.view("u4")[1]]))
    d = mma(*(x.reshape(1, 1) for x in (a, weight, c.view("f4"))), "classic")[0, 0]
    return int(c), int(d.view("u4")), f"{c.view('f4')!s} + {a!s} * {weight!s} = {d!s} in FP16"


def passed_on(load):
    """What must be on `load_out` a cycle later. Any field that is left out does not matter."""
    if load["valid"] and load["slot"]:
        return load | {"slot": load["slot"] - 1}
    if load["valid"] and load["pair"]:
        rest = {"weight": load["next_weight"], "weight_set": load["weight_set"]}
        return {"valid": 1, "slot": 0, "pair": 0} | rest
    return {"valid": 0}


def expect_fields(tb, name, got, fields, why):
    for field, value in fields.items():
        if isinstance(value, dict):
            expect_fields(tb, f"{name}.{field}", got[field], value, why)
        else:
            tb.expect(f"{name}.{field}", got[field], value, why)


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(formats=["int8", "fp16", "mixed"])
async def a_product_in_every_cycle(dut, formats):
    tb, weights, sums, before = await Bench.start(dut, BLOCK), {}, {}, None
    for cycle in range(1200 if formats == "fp16" else 300):
        integer = formats == "int8" or (formats == "mixed" and random.random() < 0.5)
        first, second = random_number(integer), random_number(integer)
        load = {"valid": random.random() < 0.7, "slot": random.choice([0, 0, 0, 1, 2, 16, 31])}
        load |= {"pair": load["slot"] % 2 == 0 and random.random() < 0.4}
        load |= {"weight_set": random.getrandbits(1)}
        load |= {"weight": operand(first), "next_weight": operand(second)}

        used = random.choice(list(weights) or [0])
        integer = weights[used].dtype.kind in "iu" if weights else integer
        a, kind = random_number(integer), MmaFormat.INT8 if integer else MmaFormat.FP16
        mode = {"weight_set": used, "format": kind, "unsigned": a.dtype == np.uint8}
        if weights:
            sums[cycle] = multiply_add(a, weights[used])
        tb.drive(load_in=load, mode_in=mode, activations_in=[operand(a)])
        tb.sum_in = sums.get(cycle - 1, [0])[0]
        await tb.tick()

        if before:
            why = "that came in a cycle ago"
            expect_fields(tb, "activations_out[0]", tb.activations_out[0], before[0], why)
            expect_fields(tb, "mode_out", tb.mode_out, before[1], why)
            shown = ", ".join(f"{n} {before[2][n]:d}" for n in ("valid", "slot", "pair"))
            why = f"a cycle ago load_in had {shown}"
            expect_fields(tb, "load_out", tb.load_out, passed_on(before[2]), why)
        if cycle - 3 in sums:
            _, answer, case = sums.pop(cycle - 3)
            tb.expect("sum_out", tb.sum_out, answer, f"the activation of 3 cycles ago gives {case}")
        before = operand(a), mode, load
        if load["valid"] and load["slot"] == 0:
            weights[load["weight_set"]] = first


def test_cell_timing(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
