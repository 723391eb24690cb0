"""What a card and nvcc do where C++ says nothing."""

import re

import numpy as np
import pytest

import warploom as wl
from warploom import tools
from warploom.compiler import compile_cuda

SOURCE = r"""
__global__ void shifts(const long long* x, long long* out) {
    const long long value = x[0];
    const unsigned n = x[1 + threadIdx.x];
    out += 6 * threadIdx.x;
    out[0] = (unsigned)value << n, out[1] = (unsigned)value >> n, out[2] = (int)value >> n;
    out[3] = (unsigned long long)value << n, out[4] = (unsigned long long)value >> n;
    out[5] = value >> n;
}

struct Tagged { char tag; long long rest; };
union Either { Tagged tagged; unsigned char bytes[16]; };
__device__ __noinline__ Either counted(int from) {
    Either either;
    for (int n = 0; n < 16; ++n) either.bytes[n] = from + n;
    return either;
}
__global__ void whole_union(unsigned char* out, int from) {
    const Either either = counted(from);
    for (int n = 0; n < 16; ++n) out[n] = either.bytes[n];
}

struct Carried { const char* pointer; int step; };
__device__ __noinline__ Carried stepped(Carried c) { return {c.pointer + c.step, 0}; }
__global__ void carry(Carried* c) { *c = stepped(*c); }

// One warp flips a word between all zeros and all ones while another reads it.
__global__ void flip(volatile unsigned long long* word, int* torn) {
    for (int n = 0; n < 40; ++n) {
        if (threadIdx.x == 0) *word = n % 2 ? ~0ull : 0;
        if (threadIdx.x == 32) {
            const unsigned long long seen = *word;
            *torn += seen != 0 && seen != ~0ull;
        }
    }
}

__global__ void fresh(const long long* wide, const short* narrow, int* out) {
    *out = __ldcg(wide) >> __ldcv(narrow);
}

struct Quad { float x[4]; };
struct alignas(16) Body { Quad place; };
struct Cell { int count; Quad places[2]; float loose[8]; };
__global__ void unaligned(const Body* bodies, Cell* cell) {
    const int t = threadIdx.x;
    cell->places[t] = bodies[t].place;
    *(Quad*)&cell->loose[4 * t] = bodies[t].place;
}
__global__ void staged(const float* x, float* out) {
    __shared__ float tile[32][4];
    *(float4*)&tile[threadIdx.x][0] = *(const float4*)&x[4 * threadIdx.x];
    __syncthreads();
    *out = tile[(int)*x][1];
}

// Sums within a warp, without any __syncwarp.
__global__ void old_style(int* totals) {
    __shared__ volatile int s[64];
    const int t = threadIdx.x;
    s[t + 32] = 0;
    for (int row = 0; row < 5; ++row) {
        s[t] = row + 1;
#pragma unroll
        for (int step = 16; step; step /= 2) if (t < step) s[t] += s[t + step];
        if (t == 0) totals[row] = s[0];
    }
}
"""


def test_shifts_clamp(checked):
    value, amounts = -0x1234_5678_1ABC_DEF1, [0, 1, 31, 32, 33, 63, 64, 65, 256, 2**32 - 1]
    out = checked.zeros((len(amounts), 6), np.int64)
    shifts = checked.compile(SOURCE).kernel("shifts")
    shifts(1, len(amounts), (checked.asarray([value, *amounts], np.int64), out))
    low, wide = value % 2**32, value % 2**64
    for n, row in zip(amounts, out.get().view(np.uint64).tolist(), strict=True):
        n = min(n, 64)
        expected = [
            (low << n) % 2**32,
            low >> n,
            low - 2**32 >> n,
            wide << n,
            wide >> n,
            value >> n,
        ]
        assert row == [each % 2**64 for each in expected]


def test_a_union_is_returned_with_the_padding_of_its_first_member(emu):
    out = emu.zeros(16, np.uint8)
    emu.compile(SOURCE).kernel("whole_union")(1, 1, (out, 7))
    assert out.get().tolist() == list(range(7, 23))


def test_a_pointer_that_is_only_carried_keeps_all_its_bits(emu):
    carried = emu.asarray([0x7F12_3456_FFFF_FFFE, 5], np.uint64)
    emu.compile(SOURCE).kernel("carry")(1, 1, (carried,))
    assert carried.get()[0] == 0x7F12_3457_0000_0003


def test_an_aligned_access_of_64_bits_does_not_tear(checked):
    word, torn = checked.zeros(1, np.uint64), checked.zeros(1, np.int32)
    checked.compile(SOURCE).kernel("flip")(1, 64, (word, torn))
    assert (torn.get()[0], word.get()[0]) == (0, 2**64 - 1)


def test_only_a_type_that_is_aligned_is_copied_in_one_access(emu):
    cell = emu.zeros(17, np.float32)
    emu.compile(SOURCE).kernel("unaligned")(1, 2, (emu.asarray(range(8), np.float32), cell))
    assert cell.get().tolist() == [0, *range(8), *range(8)]
    lines = "".join(line for line, _ in compile_cuda(SOURCE).ptx["_Z6stagedPKfPf"])
    assert "ld.global.v4" in lines
    assert "st.shared.v4" in lines


def test_a_load_past_the_l1_is_one_access():
    lines = "".join(line for line, _ in compile_cuda(SOURCE).ptx["_Z5freshPKxPKsPi"])
    assert re.findall(r"ld\.volatile\.global\.[bsu](\d+)", lines) == ["64", "16"]


def test_threads_stay_together_through_volatile_code(checked):
    totals = checked.zeros(5, np.int32)
    checked.compile(SOURCE).kernel("old_style")(1, 32, (totals,))
    assert totals.get().tolist() == [32, 64, 96, 128, 160]


def test_the_sanitizer_still_calls_that_a_race():
    with (sanitizer := tools.Sanitizer()) as gpu:
        gpu.compile(SOURCE).kernel("old_style")(1, 32, (gpu.zeros(5, np.int32),))
    assert "race" in {finding.kind for finding in sanitizer.findings}


DIALECT = {
    "marked in the class": (
        "struct A { __device__ int get(); };\nint A::get() { return 7; }",
        "A().get()",
    ),
    "marked outside": (
        "struct A { int get(); };\n__device__ __host__ int A::get() { return 7; }",
        "A().get()",
    ),
    "marked in the prototype": ("__device__ int get();\nint get() { return 7; }", "get()"),
    "a template's member": (
        "template <class T> struct A { __device__ T get(); };\n"
        "template <class T> T A<T>::get() { return 7; }",
        "A<short>().get()",
    ),
    "an extern scalar": ("extern __shared__ long cell;", "cell = 7"),
    "extern with a size": ("extern __shared__ short cells[2][3];", "cells[1][2] = 7"),
    "an empty constructor": ("struct A { A() {} int n; };\n__shared__ A both[2];", "both[1].n = 7"),
    "a special register with one percent sign": (
        '#define LANE(n) asm volatile("mov.u32 %0, %laneid;" \\\n "add.u32 %0, %0, 6;" : "=r"(n))\n'
        "__device__ int lane() { int n; LANE(n); return n; }",
        "lane() + 1",
    ),
    "a default value": ("struct A { int n = 3; };\n__shared__ A one;", "one.n = 7"),
}


@pytest.mark.parametrize("name", DIALECT)
def test_nvccs_dialect(emu, name):
    declarations, expression = DIALECT[name]
    source = f"{declarations}\n__global__ void k(int* out) {{ *out = {expression}; }}"
    emu.compile(source).kernel("k")(1, 1, (out := emu.zeros(1, np.int32),), shared_mem=32)
    assert out.get()[0] == 7


def test_what_cannot_be_respelled_gets_advice(emu):
    source = "#define CELL(name) extern __shared__ int name\nCELL(cell);"
    with pytest.raises(wl.CompileError, match="declare it as an array without a size"):
        emu.compile(source)
