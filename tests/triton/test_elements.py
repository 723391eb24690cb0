"""Arithmetic, casts and math on every type, against NumPy."""

import inspect
import math
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda

import warploom as wl
from warploom.triton.lowering.ir import Op
from warploom.triton.lowering.libdevice import library_function

N = 77


@triton.jit
def put(out, results, n):
    at = tl.arange(0, 128)
    for row in tl.static_range(len(results)):
        tl.store(out + row * n + at, results[row], at < n)


@triton.jit
def get(x, n):
    return tl.load(x + tl.arange(0, 128), tl.arange(0, 128) < n, other=1)


def outputs(gpu, kernel, inputs, rows, dtype, **options):
    out = gpu.zeros((rows, N), dtype)
    kernel[(1,)](*map(gpu.asarray, inputs), out, N, **options)
    return out.get()


@triton.jit
def integers(x, y, out, n):
    a, b = get(x, n), get(y, n)
    by = b & 7
    arithmetic = a + b, a - b, a * b, a // b, a % b, a & b, a | b, a ^ b, ~a, a << by, a >> by
    choices = tl.minimum(a, b), tl.maximum(a, b), tl.abs(a), tl.where(a < b, a, by)
    put(out, arithmetic + choices + (a <= b, a > b, a >= b, a == b, (a != b) ^ (a < 9)), n)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8"])
def test_integers_wrap_and_mind_their_sign(emu, rng, dtype):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, N), dtype, endpoint=True)
    b[::3] >>= 4 * b.itemsize
    a[:2], b[5] = (limits.min, limits.max), a[5]
    b[(b == 0) | (b == ~np.zeros_like(b))] = 3
    by, rest = b & 7, np.fmod(a, b)
    model = [a + b, a - b, a * b, (a - rest) // b, rest, a & b, a | b, a ^ b, ~a, a << by, a >> by]
    model += [np.minimum(a, b), np.maximum(a, b), abs(a), np.where(a < b, a, by)]
    model += [a <= b, a > b, a >= b, a == b, (a != b) ^ (a < 9)]
    assert np.array_equal(outputs(emu, integers, (a, b), 20, dtype), np.array(model, dtype))


@triton.jit
def floats(x, y, out, n):
    a, b = get(x, n), get(y, n)
    arithmetic = a + b, a - b, a * b, a / b, a % b, -a, tl.abs(a), a * b + a
    choices = tl.minimum(a, b), tl.maximum(a, b, tl.PropagateNan.ALL), tl.where(a < b, a, 0.1)
    put(out, arithmetic + choices + (a <= b, a > b, a == b, a != b), n)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_round_as_ieee_says(emu, rng, dtype):
    a, b = (9 * rng.standard_normal((2, N))).astype(dtype)
    a[:3], b[3:5] = (np.nan, np.inf, 0), (np.nan, a[4])
    with np.errstate(all="ignore"):
        model = [a + b, a - b, a * b, a / b, np.fmod(a, b), -a, abs(a), a * b + a, np.fmin(a, b)]
    model += [np.maximum(a, b), np.where(a < b, a, 0.1), a <= b, a > b, a == b, a != b]
    result = outputs(emu, floats, (a, b), 15, dtype, enable_fp_fusion=False)
    np.testing.assert_array_equal(result, np.array(model, dtype))


def as_bf16(x):
    bits = np.asarray(x, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF_0000).view(np.float32)


@triton.jit
def casts(x, out, n):
    a = get(x, n)
    whole, narrow = a.to(tl.int32), a.to(tl.bfloat16)
    to_integers = (
        whole,
        a.to(tl.int64),
        tl.abs(a).to(tl.uint8),
        whole.to(tl.int8),
        whole.to(tl.int1),
    )
    to_floats = a.to(tl.float16), narrow, whole.to(tl.float16), whole.to(tl.uint32).to(tl.float32)
    rounded = a.to(tl.bfloat16, fp_downcast_rounding="rtz"), narrow * narrow + 0.3
    put(out, to_integers + to_floats + rounded + (a.to(tl.int32, bitcast=True), a > 0), n)


def test_casts(gpu, rng):
    a = rng.uniform(-250, 250, N).astype(np.float32)
    a[0] = 0.5
    whole, narrow = a.astype(np.int32), as_bf16(a)
    model = [whole, whole, abs(whole), whole.astype(np.int8), whole != 0, a.astype(np.float16)]
    model += [narrow, whole, whole.astype(np.uint32).astype(np.float32)]
    model += [(a.view(np.uint32) & 0xFFFF_0000).view(np.float32)]
    model += [as_bf16(as_bf16(narrow * narrow) + as_bf16(0.3)), a.view(np.int32), a > 0]
    assert np.array_equal(outputs(gpu, casts, [a], 13, np.float64), np.array(model, np.float64))


@triton.jit
def functions(x, out, n):
    a = get(x, n)
    own = tl.exp(a), tl.exp2(a), tl.log(a), tl.log2(a), tl.sin(a), tl.cos(a), tl.sqrt(a)
    more = tl.rsqrt(a), tl.erf(a), tl.floor(a), tl.ceil(a), tl.sigmoid(a), tl.clamp(a, 1.0, 2.0)
    library = libdevice.atan(a), libdevice.pow(a, a), libdevice.log1p(a), libdevice.rint(a)
    put(out, own + more + library + (tl.fma(a, a, a), libdevice.isnan(a)), n)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_math(emu, rng, dtype):
    given = rng.uniform(0.01, 9, N).astype(dtype)
    a = given.astype(np.float64)
    model = [f(a) for f in (np.exp, np.exp2, np.log, np.log2, np.sin, np.cos, np.sqrt)]
    model += [a**-0.5, list(map(math.erf, a)), np.floor(a), np.ceil(a), 1 / (1 + np.exp(-a))]
    model += [a.clip(1, 2), np.arctan(a), a**a, np.log1p(a), np.rint(a), a * a + a, 0 * a]
    result = outputs(emu, functions, [given], 19, dtype)
    np.testing.assert_allclose(result, model, rtol=4 * np.finfo(dtype).eps)


def test_all_of_libdevice_compiles_or_is_refused(emu):
    types = {"fp32": "float", "fp64": "double", "int32": "int", "int64": "long long"}
    types |= {"uint32": "unsigned", "uint64": "unsigned long long"}
    text = re.sub(r"\s|core\.dtype", "", inspect.getsource(cuda))
    calls, refused = [], set()
    for operands, symbol in re.findall(r'\(((?:\("\w+"\),?)+)\):\("(__nv_\w+)"', text):
        try:
            name = library_function(Op("", [], [], ("file", 1), {"symbol": symbol}))
        except wl.CompileError:
            refused.add(symbol)
            continue
        zeros = ", ".join(f"({types[each]})0" for each in re.findall(r"\w+", operands))
        calls.append(f"static_assert(sizeof({name}({zeros})));")
    emu.compile(f"__global__ void all() {{ {' '.join(calls)} }}")
    assert len(calls) > 250
    unexpected = r"__nv_(?!(cyl_bessel_i|j|y)[01n]f?$|(d[a-z]+|fma)_r[zdu]$|rcp64h$)"
    assert [symbol for symbol in refused if re.match(unexpected, symbol)] == []


@triton.jit
def narrow(x, out, n):
    value = get(x, n)
    signed, unsigned = value.to(tl.int8).to(tl.int32), value.to(tl.uint8).to(tl.int32)
    put(out, (signed, unsigned, value.to(tl.uint16).to(tl.int32), value.to(tl.int32)), n)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_float_is_clamped_to_the_integers_range(emu, dtype):
    out = emu.zeros((4, 4), np.int32)
    narrow[(1,)](emu.asarray([300, -300, np.inf, np.nan], dtype), out, 4)
    wanted = [[127, -128, 127, 0], [255, 0, 255, 0], [300, 0, 65535, 0], [300, -300, 2**31 - 1, 0]]
    assert out.get().tolist() == wanted
