"""``tl.dot``: every type, layout and edge, and that it reaches the engines."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import warploom as wl
from warploom.refmodels import workloads


@triton.jit
def matmul(a, b, c, m, n, k, am, ak, bk, bn, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """Rows and columns past the edge wrap round, where others would mask them."""
    rows, columns = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1) * N + tl.arange(0, N)
    inner = tl.arange(0, K)
    a += (rows % m)[:, None] * am + inner[None, :] * ak
    b += inner[:, None] * bk + (columns % n)[None, :] * bn
    sums = tl.full((M, N), 1, c.dtype.element_ty)
    for done in range(0, k, K):
        left = tl.load(a, inner[None, :] < k - done, other=0)
        sums = tl.dot(
            left, tl.load(b, inner[:, None] < k - done, other=0), sums, out_dtype=sums.dtype
        )
        a, b = a + K * ak, b + K * bk
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], sums, inside)


def multiply(gpu, a, b, dtype, tile=(32, 16, 32), turned=False, as_type=None):
    (m, k), n = a.shape, b.shape[1]
    operands = [gpu.asarray(x.T if turned else x) for x in (a, b)]
    operands = [triton.reinterpret(x, as_type) for x in operands] if as_type else operands
    c, strides = gpu.empty((m, n), dtype), (1, m, 1, k) if turned else (k, 1, n, 1)
    grid = triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1])
    with gpu.measure() as run:
        matmul[grid](*operands, c, m, n, k, *strides, *tile)
    return c.get(), run.counters


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(("dtype", "sums"), [("f2", "f4"), ("i1", "i4")])
def test_the_array_gives_its_own_bits(gpu, rng, dtype, sums, turned):
    a, b = ((40 * rng.standard_normal(s)).astype(dtype) for s in [(70, 75), (75, 37)])
    c, counters = multiply(gpu, a, b, sums, turned=turned)
    assert np.array_equal(c, workloads.gemm(a, b, np.ones_like(c), numerics=gpu.config.numerics))
    assert counters["tensor_commands"] == 3 * 3 * 3
    assert counters["copy_lines"] > 0 or gpu.backend == "emu"


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_wide_floats_run_on_the_lanes(emu, rng, dtype):
    a, b = (rng.standard_normal(s).astype(dtype) for s in [(40, 35), (35, 21)])
    c, counters = multiply(emu, a, b, dtype)
    bound = 36 * np.finfo(dtype).eps * (1 + abs(a) @ abs(b))
    assert (abs(c - 1 - a.astype(np.float64) @ b) <= bound).all()
    assert counters["tensor_commands"] == 0


@pytest.mark.parametrize("in_array", [False, True])
def test_bf16_takes_the_array_if_it_can(rng, in_array):
    a, b = (rng.integers(-99, 99, s).astype(np.float32) for s in [(40, 35), (35, 21)])
    bits = ((x.view(np.uint32) >> 16).astype(np.uint16) for x in (a, b))
    with wl.Device("emu", wl.Config(bf16=in_array)) as gpu:
        c, counters = multiply(gpu, *bits, "f4", as_type=tl.bfloat16)
    assert np.array_equal(c, 1 + a @ b)
    assert bool(counters["tensor_commands"]) == in_array


@triton.jit
def precisions(a, b, c):
    at = tl.arange(0, 1024).reshape(32, 32)
    left, right = tl.load(a + at), tl.load(b + at)
    tl.store(c + at, tl.dot(left, right, input_precision="tf32"))
    tl.store(c + 1024 + at, tl.dot(left, right.T, allow_tf32=True))
    tl.store(c + 2048 + at, tl.dot(left, right))
    tl.store(c + 3072 + at, tl.dot(left, right, allow_tf32=False))
    tl.store(c + 4096 + at, tl.dot(left, right, input_precision="tf32x3"))


@pytest.mark.parametrize("device", ["emu-default", "rtl-default", "emu-tiny"])
def test_tf32_only_when_it_is_asked_for(device_named, rng, device):
    a, b = rng.standard_normal((2, 32, 32), np.float32)
    with device_named(device) as gpu:
        c = gpu.empty((5, 32, 32), "f4")
        precisions[(1,)](gpu.asarray(a), gpu.asarray(b), c)
        c, config = c.get(), gpu.config
    for got, right, asked in zip(c, [b, b.T, b, b, b], [1, 1, 0, 0, 0], strict=True):
        if asked and config.bf16:
            assert np.array_equal(got, workloads.gemm(a, right, numerics=config.numerics))
        else:
            assert (abs(got - a.astype("f8") @ right) <= 2**-18 * (abs(a) @ abs(right))).all()


@pytest.mark.parametrize("tile", [(64, 64, 128), (128, 64, 16), (64, 128, 128)])
def test_tiles_that_are_too_large_for_the_memories(device_named, rng, tile):
    a, b = (rng.integers(-9, 9, s).astype(np.float16) for s in [(130, 140), (140, 70)])
    with device_named("emu-tiny") as tiny:
        assert np.array_equal(multiply(tiny, a, b, "f4", tile)[0], 1 + a.astype("f4") @ b)


@triton.jit
def batched(a, b, c):
    at = tl.arange(0, 512).reshape(2, 16, 16)
    left = tl.load(a + at)
    first = tl.dot(left, tl.load(b + at), out_dtype=tl.float16)
    tl.store(c + at, tl.dot(first, left.permute(0, 2, 1)) + left)


def test_batches_and_a_product_of_a_product(gpu, rng):
    (a, b), c = rng.integers(-3, 4, (2, 2, 16, 16)).astype("f2"), gpu.empty((2, 16, 16), "f4")
    batched[(1,)](gpu.asarray(a), gpu.asarray(b), c)
    assert np.array_equal(c.get(), a.astype("f4") @ b @ a.mT + a)


@triton.jit
def described(a, b, c, k, TILE: tl.constexpr):
    top = tl.program_id(0) * TILE - 5
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        sums += tl.dot(a.load([1, top, start]).reshape(TILE, TILE), b.load([start, 0]))
    c.atomic_add([top, 0], sums)


def test_descriptors_from_the_host(gpu, rng):
    a, b = (rng.integers(-9, 9, s).astype(np.float16) for s in [(2, 70, 40), (40, 24)])
    c = gpu.asarray(np.ones((70, 24), np.float32))
    blocks = (gpu.asarray(a), [1, 32, 32]), (gpu.asarray(b), [32, 32]), (c, [32, 32])
    described[(3,)](*(TensorDescriptor.from_tensor(*block) for block in blocks), 40, 32)
    assert np.array_equal(c.get(), 1 + a[1].astype("f4") @ b)
