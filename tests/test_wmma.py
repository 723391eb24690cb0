"""nvcuda::wmma against the tensor core's reference model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import warploom as wl
from warploom.refmodels.arith import mma

SOURCE = Path(__file__).parent / "kernels" / "wmma.cu"
TYPES = {"half": np.float16, "float": np.float32, "signed char": np.int8, "int": np.int32}
TYPES |= {"__nv_bfloat16": bfloat16, "wmma::precision::tf32": np.float32, "unsigned char": np.uint8}
M, N, K = 32, 32, 48


def check(gpu, rng, tile, operand, result, layouts):
    a, b, c = (
        (rng.standard_normal(shape) * (90 if result == "int" else 1))
        .clip(0 if kind == "unsigned char" else -128, 255 if kind == "unsigned char" else 127)
        .astype(TYPES[kind])
        for shape, kind in [((M, K), operand), ((K, N), operand), ((M, N), result)]
    )
    depth = 8 if "tf32" in operand else 16
    defines = {"TM": tile[0], "TN": tile[1], "TK": depth, "IN": operand, "OUT": result}
    defines |= {f"LAYOUT_{name}": f"{way}_major" for name, way in zip("AB", layouts, strict=True)}
    stored = [x if way == "row" else x.T for x, way in zip((a, b), layouts, strict=True)]
    d, kernel = gpu.empty((M, N), c.dtype), gpu.compile(SOURCE, defines=defines).kernel("gemm")
    arguments = (*map(gpu.asarray, (*stored, c.T)), d, M, N, K)
    kernel((M // tile[0],), (32, N // tile[1]), arguments, shared_mem=tile[0] * N * c.itemsize)

    sums = np.zeros_like(c)
    for k in range(0, K, depth):
        sums = mma(a[:, k : k + depth], b[k : k + depth], sums, gpu.config.numerics).astype(c.dtype)
    np.testing.assert_array_equal(d.get(), sums + c)


@pytest.mark.parametrize(
    "case",
    [
        ((16, 16), "half", "float", ("col", "row")),
        ((32, 8), "half", "float", ("row", "row")),
        ((8, 32), "half", "half", ("col", "col")),
        ((16, 16), "signed char", "int", ("row", "col")),
        ((32, 8), "signed char", "int", ("col", "row")),
        ((8, 32), "unsigned char", "int", ("row", "col")),
        ((8, 32), "__nv_bfloat16", "float", ("row", "row")),
        ((32, 8), "__nv_bfloat16", "float", ("col", "col")),
        ((16, 16), "wmma::precision::tf32", "float", ("row", "row")),
        ((16, 16), "wmma::precision::tf32", "float", ("col", "col")),
    ],
)
def test_shapes_types_and_layouts(emu, rng, case):
    check(emu, rng, *case)


def test_on_the_hardware(checked, rng):
    check(checked, rng, (16, 16), "half", "float", ("row", "col"))


def test_a_folded_gpu_multiplies_by_commands(rng):
    config = replace(
        wl.Config.load("fpga"), stack_bytes=1024, dram_bytes=1 << 22, shared_bytes=1 << 15
    )
    with wl.Device("emu", config) as gpu:
        check(gpu, rng, (16, 16), "half", "float", ("col", "row"))
        check(gpu, rng, (8, 32), "signed char", "int", ("row", "col"))


def test_integer_sums_saturate_when_asked(emu):
    source = """
        #include <mma.h>
        using namespace nvcuda::wmma;
        extern "C" __global__ void k(int* out, bool saturate) {
            fragment<matrix_a, 16, 16, 16, signed char, row_major> a;
            fragment<matrix_b, 16, 16, 16, signed char, row_major> b;
            fragment<accumulator, 16, 16, 16, int> c;
            fill_fragment(a, 1), fill_fragment(b, 1), fill_fragment(c, 2147483647);
            mma_sync(c, a, b, c, saturate);
            store_matrix_sync(out, c, 16, mem_row_major);
        }"""
    out, kernel = emu.empty(256, np.int32), emu.compile(source).kernel("k")
    for saturate, expected in [(True, 2**31 - 1), (False, 15 - 2**31)]:
        kernel((1,), (32,), (out, saturate))
        assert (out.get() == expected).all()


def test_a_format_that_the_array_lacks_is_named(emu):
    source = """
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void k() { fragment<matrix_a, 16, 16, 16, double, row_major> a; }"""
    with pytest.raises(wl.CompileError, match=r"double.*not supported"):
        emu.compile(source)
