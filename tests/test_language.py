"""The device language: its headers, what kernels print, and what is refused by name."""

import ctypes
import re
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.compiler import compile_cuda
from warploom.runtime.print_format import Value, formatted

SOURCE = Path(__file__).parent / "kernels" / "language.cu"
CHECKS = ["overloads", "integers", "halves", "bfloats", "warps", "groups", "atomics"]
SPOKEN = "".join(f"t{t}|10  |002.5|0xa|-1099511627776|z|1.000000e-300|   ok|%\n" for t in range(3))


def failed_line(device, name, one=1):
    failed = device.zeros(1, np.int32)
    device.compile(SOURCE).kernel(name)(1, 64, (failed, one))
    return failed.get()[0]


@pytest.mark.parametrize("name", CHECKS)
def test_kernels_that_check_themselves(emu, name):
    assert failed_line(emu, name) == 0


def test_a_wrong_value_fails_a_check(emu):
    assert failed_line(emu, "integers", one=2) != 0


@pytest.mark.parametrize("name", ["overloads", "bfloats", "groups"])
def test_the_rtl_agrees(rtl, name):
    assert failed_line(rtl, name) == 0


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_nvcc_takes_the_same_file(tmp_path):
    flags = ["-arch=sm_80", "--expt-relaxed-constexpr", "-include", "cfloat", "-w", "--ptx"]
    subprocess.run(["nvcc", *flags, SOURCE, "-o", tmp_path / "out.ptx"], check=True)


def test_printf_is_drained_after_each_launch_and_after_a_fault(gpu, capsys):
    speak = gpu.compile(SOURCE).kernel("speak")
    for _ in range(2):
        speak(1, 3, (10, False))
        assert capsys.readouterr().out == SPOKEN
    with pytest.raises(wl.KernelFault, match=r'language\.cu:\d+, .*: !fail && "told to"$'):
        speak(1, 3, (10, True))
    assert capsys.readouterr().out == SPOKEN
    with pytest.raises(wl.KernelFault, match=r": n > 0$"):
        speak(1, 1, (0, False))


def test_a_full_buffer_is_reported_and_then_free_again(emu, capsys):
    chatter = emu.compile(SOURCE).kernel("chatter")
    chatter(1, 256, (110,))
    out, err = capsys.readouterr()
    assert set(out.splitlines()) == {"a line"}
    assert "the rest is lost" in err
    chatter(1, 2, (1,))
    assert capsys.readouterr() == ("a line\n" * 2, "")


def test_formats_match_the_c_library():
    room = ctypes.create_string_buffer(400)
    flags = ["", "-9", "+", " 012", "#", "#08.3", ".0", "+3.10"]
    cases = [(c, n) for c in ["d", "u", "x", "X", "o", "hhd", "lld", "zu"] for n in (0, 200, -77)]
    cases += [(c, x) for c in "feEgG" for x in (0.0, -2.5, 1e-7, 123456789.0, float("inf"))]
    for spec, value in [(f"<%{f}{c}>", v) for f in flags for c, v in cases] + [("%a", 0.75)]:
        real = isinstance(value, float)
        passed = ctypes.c_double(value) if real else ctypes.c_longlong(value)
        ctypes.CDLL(None).snprintf(room, len(room), spec.encode(), passed)
        given = Value(real=value) if real else Value(value % 2**64)
        assert formatted(spec.encode(), iter([given])) == room.value, spec
    assert formatted(b"%*d %d %q", iter([Value(2**64 - 3), Value(1)])) == b"1   %d %q"


@pytest.mark.parametrize(
    ("header", "statement", "message"),
    [
        ("cublas_v2.h", "cublasStrsm(0);", "this part of cuBLAS is not supported: cublasStrsm"),
        ("curand_kernel.h", "curandState state;", "cuRAND is not supported"),
        ("cuda.h", "x[0] = tex2DLod<int>(0, 1, 1, 1);", "a mipmap or a gather is not"),
        ("cuda.h", "k<<<1, 1>>>(x);", "dynamic parallelism"),
        ("cooperative_groups.h", "cooperative_groups::this_cluster();", "a cluster of blocks is"),
    ],
)
def test_what_is_missing_is_named(header, statement, message):
    with pytest.raises(wl.CompileError, match=rf"^<source>:3:.* {message}"):
        compile_cuda(f"#include <{header}>\n__global__ void k(int* x) {{\n{statement}\n}}")


def test_unused_libraries_and_what_nvcc_lets_pass(emu):
    source = """
    #include <cufft.h>
    #include <cutlass/gemm/device/gemm.h>
    __device__ int put(int* x, int n) { register uint3 v{n, n + 1, 0}; *x = v.y; }
    __device__ long long atomicAdd(long long* x, long long n) { return put((int*)x, n); }
    struct Best { float value = -1; };
    __global__ void k(long long* x, float* y) {
        __shared__ Best other, best[2];
        __device__ __shared__ int spare;
        #pragma unroll
        float sum;
        for (int n = 0; n < y[0]; n++) sum += y[n];
        best[1].value = sum, spare = 4;
        atomicAdd(x, (long long)spare), y[0] = best[1].value;
    }
    """
    x, y = emu.zeros(1, np.int64), emu.asarray(np.float32([2, 3]))
    emu.compile(source).kernel("k")(1, 1, (x, y))
    assert (x.get()[0], y.get()[0]) == (5, 5)


def test_the_heap_hands_out_each_block_once_and_takes_it_back(emu):
    source = """
    #include <new>
    __global__ void k(int* right) {
        for (int round = 0; round < 4; round++) {  // Twice the heap, in all.
            int t = threadIdx.x, n = 16000 - t, *own = new int[n];
            own[0] = *new (own + n - 1) int(t);
            __syncthreads();
            atomicAdd(right, own[0] == t && own[n - 1] == t && !malloc(4 << 20));
            delete[] own;
        }
    }
    """
    emu.compile(source).kernel("k")(1, 64, (right := emu.zeros(1, np.int32),))
    assert right.get()[0] == 4 * 64


def test_a_debug_build_prints_and_checks_too(emu, capsys):
    emu._debug = True
    with pytest.raises(wl.KernelFault, match="told to"):
        emu.compile(SOURCE).kernel("speak")(1, 3, (10, True))
    assert capsys.readouterr().out == SPOKEN
    assert failed_line(emu, "overloads") == 0


def test_the_compile_command(warploom):
    Path("k.cu").write_text(
        "__global__ void light(float* x) {\n__shared__ float s[N];\n"
        "s[threadIdx.x] = x[0] * x[1];\n__syncthreads();\nx[2] = s[1];\n}\n"
        "__global__ void heavy(volatile float* x) {\nfloat v[80];\n"
        "#pragma unroll\nfor (int n = 0; n < 80; ++n) v[n] = x[n];\n"
        "#pragma unroll\nfor (int n = 0; n < 80; ++n) x[n] = v[79 - n];\n}\n"
    )
    config = wl.Config.load("tiny")
    options = f"k.cu -DN={config.shared_bytes // 4} --config tiny --block 64"
    status, out, _ = warploom(f"compile {options}")
    light, heavy = (line.split() for line in out.splitlines() if re.match(" *(light|heavy)", line))
    assert status == 0
    assert light[2:6] == ["0", "0", str(config.shared_bytes), "1"]
    assert light[-2:] == ["shared", "memory"]
    assert int(light[1]) < 64 < 80 < int(heavy[1])
    assert heavy[2:4] == ["0", "0"]
    assert heavy[-1] == "registers"
    out = warploom(f"compile {options} --kernel heavy --maxrregcount 32")[1]
    (heavy,) = (line.split() for line in out.splitlines() if re.match(" *heavy", line))
    assert heavy[1] == "32"
    assert 0 < 4 * int(heavy[2]) <= int(heavy[3])
    out = warploom(f"compile {options} --kernel light --ptx")[1]
    assert re.search(r"k\.cu:3 +s\[threadIdx.*?mul\.f32", out, re.S)
    out = warploom(f"compile {options} --kernel light --ir --assembly")[1]
    assert re.search(
        r"k\.cu:3 +s\[threadIdx[^|]*?fmul .*k\.cu:3 +s\[threadIdx.*?fmul\.s", out, re.S
    )
    assert "heavy" not in out
    assert warploom(f"compile {options} --kernel absent")[0] == 1
    assert warploom(f"compile {options} --block 0")[0] == 2


def test_a_table_of_a_kernels_own_shared_arrays(emu):
    source = """__global__ void k(int* x) {
        __shared__ int a[4], b[4];
        int* const table[] = {a, b};
        a[1] = 5, b[1] = 7;
        __syncthreads();
        x[threadIdx.x] = table[x[threadIdx.x]][1];
    }"""
    emu.compile(source).kernel("k")(1, 2, (x := emu.asarray([1, 0], np.int32),))
    assert x.get().tolist() == [7, 5]


def test_doubles_in_a_directed_rounding(emu, rng):
    source = """
    #define BOTH(op, ...) *out++ = __d##op##_rd(__VA_ARGS__), *out++ = __d##op##_ru(__VA_ARGS__);
    __global__ void k(double* out, const double2* in) {
        const auto [a, b] = in[threadIdx.x];
        out += 8 * threadIdx.x;
        BOTH(add, a, b) BOTH(mul, a, b) BOTH(div, a, b) BOTH(sqrt, fabs(a))
    }"""
    pairs = np.vstack([rng.normal(size=(28, 2)), [[4, 2], [1, 1e-300], [1e-200, -1e-200], [3, -3]]])
    out = emu.zeros((32, 4, 2))
    emu.compile(source).kernel("k")(1, 32, (out, emu.asarray(pairs)))
    for pair, bounds in zip(pairs, out.get(), strict=True):
        a, b = map(Fraction, pair)
        for n, (exact, (low, high)) in enumerate(
            zip([a + b, a * b, a / b, abs(a)], bounds, strict=True)
        ):
            least, most = (Fraction(x) ** (2 if n == 3 else 1) for x in (low, high))
            assert least == exact == most or (
                least < exact < most and np.nextafter(low, np.inf) == high
            )


@pytest.mark.parametrize("backend", ["emu", "rtl-tiny"])
def test_contended_atomics_in_software_give_each_thread_its_own_turn(device_named, backend):
    gpu = device_named(backend)
    source = """__global__ void k(unsigned long long* totals, unsigned* counts, uint2* out) {
        const int t = threadIdx.x;
        out[t].x = atomicAdd(totals + t % 2, (unsigned long long)t << 32 | 1);
        out[t].y = atomicInc(counts + t % 2, 99);
    }"""
    totals, counts = gpu.zeros(2, np.uint64), gpu.zeros(2, np.uint32)
    out = gpu.zeros((32, 4), np.uint32)
    gpu.compile(source).kernel("k")(1, 64, (totals, counts, out))
    assert totals.get().tolist() == [sum(range(first, 64, 2)) << 32 | 32 for first in (0, 1)]
    assert counts.get().tolist() == [32, 32]
    assert (np.sort(out.get(), axis=0) == np.arange(32)[:, None]).all()
    gpu.close()


def test_contended_counters_go_round_their_ring(emu):
    source = """__global__ void k(uint3* rings, uint2* out) {
        uint3& ring = rings[blockIdx.x];
        if (threadIdx.x % 7) out[blockIdx.x * 64 + threadIdx.x] =
            {atomicInc(&ring.x, ring.z), atomicDec(&ring.y, ring.z)};
    }"""
    edges = [0, 1, 5, 17, 40, 2**32 - 9, 2**32 - 1]
    starts = [(first, first, last) for first in edges for last in edges]
    rings, out = emu.asarray(np.array(starts, np.uint32)), emu.zeros((49, 64, 2), np.uint32)
    emu.compile(source).kernel("k")(len(starts), 64, (rings, out))
    seen = out.get()[:, np.arange(64) % 7 != 0]
    for (up, down, last), ring, olds in zip(starts, rings.get(), seen, strict=True):
        turns = []
        for _ in olds:
            turns.append((up, down))
            up, down = 0 if up >= last else up + 1, down - 1 if 0 < down <= last else last
        assert ring.tolist() == [up, down, last]
        assert np.array_equal(np.sort(olds, axis=0), np.sort(turns, axis=0))


def test_a_wait_for_the_clock_takes_the_emulator_few_instructions():
    source = """__global__ void k(unsigned* waited) {
        for (unsigned start = clock(); (*waited = clock() - start) < 50'000'000;) {}
    }"""
    with wl.Device("emu", max_cycles=100_000) as gpu:
        gpu.compile(source).kernel("k")(1, 1, (waited := gpu.zeros(1, np.uint32),))
        assert 50_000_000 <= waited.get()[0] < 50_100_000


def test_finding_the_nth_set_bit(emu, rng):
    source = "__global__ void k(int4* x) { int4& v = x[threadIdx.x]; v.w = __fns(v.x, v.y, v.z); }"
    cases = rng.integers([0, 0, -18, 0], [2**32, 32, 19, 1], (512, 4))
    cases[:2] = [2**32 - 1, 0, 32, 0], [2**32 - 1, 31, -32, 0]
    emu.compile(source).kernel("k")(1, 512, (x := emu.asarray(cases.astype(np.int32)),))
    for (mask, base, count, _), found in zip(cases, x.get()[:, 3], strict=True):
        places = range(base, 32) if count > 0 else range(base, -1, -1) if count else [base]
        ones = [n for n in places if mask >> n & 1] + [-1] * 33
        assert found == ones[max(abs(count), 1) - 1]
