"""Code that leans on what nvcc and a card do, beyond what C++ promises; and slips that are told."""

import numpy as np
import pytest

from warploom import tools
from warploom.compiler import compile_cuda
from warploom.compiler.host import compile_host

LEANING = r"""
#include <cuda_bf16.h>
template <typename To, typename From> __device__ void cast(From x, double*& out) { *out++ = (To)x; }
template <typename From> __device__ void casts(From x, double*& out) {
    cast<signed char>(x, out), cast<unsigned char>(x, out), cast<short>(x, out);
    cast<unsigned short>(x, out), cast<int>(x, out), cast<unsigned>(x, out);
    cast<long long>(x, out), cast<unsigned long long>(x, out);
}
__global__ void convert(const float* x, double* out) {
    const float value = x[threadIdx.x];
    out += 32 * threadIdx.x;
    casts(value, out), casts((double)value, out);
    casts(half(value), out), casts(nv_bfloat16(value), out);
}
__global__ void constants(int* out) { out[0] = 1e20f, out[1] = -INFINITY, out[2] = NAN; }
__global__ void pun(float* x, int at) { x[0] = 1, ((int*)x)[at] += 1 << 23, x[1] = x[0]; }

bool wraps(int n) { return n + 1 < n; }
int lowest() { return -INFINITY; }

__device__ char line[400];
__global__ void texts(void* untyped) {
    unsigned char unended[2] = {'o', 'k'};
    char format[] = "%d%%%s|";
    __shared__ volatile signed char word[2];
    word[0] = 'w', word[1] = 0;
    for (int n = 0; n < 300; ++n) line[n] = 'x';
    printf(format, 5, word);
    printf("%.2s %*.*s %s %p %s|%s", unended, 3, 1, unended, untyped, (char*)8, (char*)0, line);
    line[0] = *(char*)untyped = 0;
}
"""
SLIPS = """__device__ int sign(int x) { if (x > 0) return 1; }
__global__ void total(int* x, int n) {
    int sum;
    for (int i = 0; i < n; ++i)
        sum += x[i] + 1;
    x[0] = sum;
}
__global__ void no_result(int* x, int n) { x[0] = sign(x[1]) * n; }
__global__ void never_found(int* x, int n) {
    int found;
    for (int i = 0; i < n; ++i) if (x[i]) found = i;
    x[0] = found;
}
__global__ void half_an_array(int* x, int n) {
    float parts[2];
    parts[0] = n;
    x[0] = parts[0] + parts[1];
}
__global__ void set_in_time(int* x, int n) {
    struct { char letter; int number; } padded;
    int found;
    padded.letter = padded.number = 1;
    for (int i = 0; i < n; ++i) if (!x[i]) found = i;
    x[0] = found, ((decltype(padded)*)x)[1] = padded;
}
"""


@pytest.mark.parametrize("backend", ["emu", "rtl-tiny"])
def test_casts_clamp_and_stores_of_any_type_are_seen(device_named, backend):
    values = np.array([384, -384, 2.5, np.inf, -np.inf, np.nan], np.float32)
    limits = [np.iinfo(f"{sign}{size}") for size in (1, 2, 4, 8) for sign in "iu"] * 4
    clamped = [np.clip(np.trunc(values.astype(float)), float(i.min), float(i.max)) for i in limits]
    with device_named(backend) as gpu:
        module, out = gpu.compile(LEANING), gpu.zeros((values.size, 32))
        module.kernel("convert")(1, values.size, (gpu.asarray(values), out))
        np.testing.assert_array_equal(out.get(), np.nan_to_num(np.transpose(clamped)))
        module.kernel("constants")(1, 1, (out := gpu.asarray([7] * 3, np.int32),))
        assert out.get().tolist() == [2**31 - 1, -(2**31), 0]
        module.kernel("pun")(1, 1, (out := gpu.zeros(2, np.float32), 0))
        assert out.get().tolist() == [2, 2]


def test_host_code_wraps_and_clamps(emu):
    module = emu.compile(LEANING)
    assert module.function("wraps")(2**31 - 1)
    assert module.function("lowest")() == -(2**31)


def test_printf_reads_its_strings_at_the_call(emu, capsys):
    emu.compile(LEANING).kernel("texts")(1, 1, (emu.asarray(b"void\0"),))
    assert capsys.readouterr().out == "5%w|ok   o void 0x8 (null)|" + "x" * 300


def test_a_slip_runs_with_a_warning_also_from_the_cache(emu, capsys):
    for _ in range(2):
        emu.compile(SLIPS).kernel("total")(1, 1, (x := emu.zeros(4, np.int32), 4))
        told = capsys.readouterr().err
        assert x.get()[0] == 4
        assert "<source>:5:9: warning: variable 'sum' is uninitialized" in told
        assert "<source>:1:51: warning: non-void function does not return a value" in told
        assert "error" not in told


@pytest.mark.parametrize(
    ("kernel", "lines"),
    [
        ("total", [5]),
        ("no_result", [1]),
        ("never_found", [11]),
        ("half_an_array", [17]),
        ("set_in_time", []),
    ],
)
def test_the_sanitizer_reports_a_value_that_was_never_set(kernel, lines):
    sanitizer = tools.Sanitizer("tiny")
    with sanitizer as gpu:
        gpu.compile(SLIPS).kernel(kernel)(1, 1, (gpu.zeros(4, np.int32), 3))
    assert [(f.kind, f.line) for f in sanitizer.findings] == [("uninitialised", n) for n in lines]


def test_a_header_that_appears_later_is_noticed(tmp_path):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    (source := tmp_path / "k.cu").write_text("""#include "solve.h"
        #include <size.h>
        #if __has_include("extra.h")
        __global__ void extra() {}
        #endif
        __global__ void NAME() {}""")
    (tmp_path / "second" / "size.h").write_text("#define NAME second")
    folders = [tmp_path / "first", tmp_path / "second"]

    def kernels():
        return {kernel.name for kernel in compile_cuda(source, include_dirs=folders).kernels}

    def functions():
        return {f.name for f in compile_host(source, None, folders, as_library=True).functions}

    assert (kernels(), functions()) == ({"second"}, set())
    (tmp_path / "first" / "size.h").write_text("#define NAME first")
    assert kernels() == {"first"}
    (tmp_path / "solve.h").write_text("__global__ void own() {}\nvoid solve() {}")
    assert (kernels(), functions()) == ({"first", "own"}, {"solve"})
    (tmp_path / "second" / "extra.h").touch()
    assert kernels() == {"first", "own", "extra"}
