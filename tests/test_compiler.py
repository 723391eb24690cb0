"""From CUDA source to a binary: metadata, layouts, code shape, errors and the cache."""

import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.arch import isa
from warploom.compiler import Binary, compile_cuda, front_end, toolchain

PROGRAM = """
#include <algorithm>
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

struct Inner { char tag; const int* data; };
struct Outer { short first; Inner inner[2]; int* out; double scale; };
__constant__ int offsets[3] = {10, 20, 30};
__device__ const int* table[2] = {offsets + 2, offsets};
__device__ int launches;

__device__ __noinline__ Inner second(Outer o) { return o.inner[1]; }

extern "C" __global__ void layouts(bool flag, Outer o, long long big, Inner* copy) {
    int* out = o.out;
    *out++ = flag + o.first + o.inner[0].tag;
    *out++ = second(o).data[1] * o.scale;
    *out++ = big >> 32;
    *out++ = *table[flag] + ++launches;
    *out++ = std::min<size_t>(sizeof(Outer), 1000);
    copy->data = out;
}

namespace tiles {
template <int N> __global__ void staged(float* x) {
    __shared__ float tile[N];
    extern __shared__ float more[];
    tile[threadIdx.x] = x[0], more[threadIdx.x] = x[1];
    __syncthreads();
    x[2] = tile[1] + more[1];
}
}

int main() {
    std::vector<float> host(4);
    float* x;
    cudaMalloc(&x, 16);
    cudaMemcpy(x, host.data(), 16, cudaMemcpyHostToDevice);
    tiles::staged<8><<<1, 8, 32>>>(x);
    tiles::staged<100><<<dim3(1, 1), 8, 32>>>(x);
    printf("%s\\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
"""

INNER = np.dtype([("tag", "i1"), ("data", "u8")], align=True)
OUTER = np.dtype([("first", "i2"), ("inner", INNER, 2), ("out", "u8"), ("scale", "f8")], align=True)


def instructions(binary, name):
    """The offset, the table's row and the word of each instruction of a kernel."""
    (kernel,) = (kernel for kernel in binary.kernels if kernel.name == name)
    for offset in binary.function_offsets(binary.function_at(kernel.entry)):
        yield offset, isa.decode(binary.word_at(offset)), binary.word_at(offset)


def test_metadata_of_a_whole_program():
    kernels = {kernel.name: kernel for kernel in compile_cuda(PROGRAM).kernels}
    assert {name: k.shared_bytes for name, k in kernels.items()} == {
        "layouts": 0,
        "staged<8>": 400,  # The dynamic array has one address for both.
        "staged<100>": 400,
    }
    assert kernels["staged<8>"].symbol == "_ZN5tiles6stagedILi8EEEvPf"
    assert [(a.name, a.kind, a.offset, a.size) for a in kernels["layouts"].arguments] == [
        ("flag", "bool", 0, 1),
        ("o", "struct", 8, OUTER.itemsize),
        ("big", "int", 64, 8),
        ("copy", "pointer", 72, 8),
    ]
    assert kernels["staged<8>"].stack_bytes == 0 < kernels["layouts"].stack_bytes


def test_structs_have_the_layout_of_the_host_wherever_the_module_is(emu):
    data, out = emu.asarray([5, 6], np.int32), emu.zeros(5, np.int32)
    outer = np.array((100, [(20, 0), (0, data.ptr)], out.ptr, 1.5), OUTER)
    for padding in (1, 0x700, 0x123400):  # The low half of an address is signed.
        taken, copy = emu.empty(padding, np.uint8), emu.asarray(np.array((1, 2**64 - 1), INNER))
        kernel = emu.compile(PROGRAM).kernel("layouts")
        for launches in (1, 2):
            kernel(1, 1, (True, outer, 7 << 32, copy))
            assert out.get().tolist() == [121, 9, 7, 10 + launches, OUTER.itemsize]
        assert copy.get().item() == (1, out.ptr + 20)
        del taken


def test_strings_that_look_like_ir_are_left_alone(emu):
    text = "[ptr, { @b addrspace(3) %0 }"
    source = f'__global__ void k(char* x) {{ x[threadIdx.x] = "{text}"[threadIdx.x]; }}'
    out = emu.zeros(len(text), np.uint8)
    emu.compile(source).kernel("k")(1, len(text), (out,))
    assert out.get().tobytes() == text.encode()


def test_kernels_overlay_their_shared_memory():
    body = "{ __shared__ volatile int s[%d]; s[threadIdx.x] = 1; }\n"
    binary = compile_cuda(f"__global__ void a() {body % 1000} __global__ void b() {body % 12}")
    assert [kernel.shared_bytes for kernel in binary.kernels] == [4000, 48]


SHAPES = """
__device__ __noinline__ int down(int n) { return n ? down(n - 1) * 3 % 7 + down(n / 2) : 1; }
__global__ void nested(volatile int* x) {
    for (int i = 0; i < x[0]; ++i) {
        if (__builtin_expect(x[i] == 1, 0)) { x[1] = down(i); continue; }
        while (x[2]) { if (x[3]) continue; if (x[4]) break; x[5] = 0; }
    }
    x[6] = 0;
}
__global__ void tile(const float4* a, const float4* b, float4* c, int n) {
    float sums[4][4] = {};
    for (int k = 0; k < n; ++k) {
        float4 u = a[k], v = b[k];
        float x[] = {u.x, u.y, u.z, u.w}, y[] = {v.x, v.y, v.z, v.w};
        for (int i = 0; i < 4; ++i) for (int j = 0; j < 4; ++j) sums[i][j] += x[i] * y[j];
    }
    for (int i = 0; i < 4; ++i) c[i] = make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}
__global__ void copy(const int4* a, int4* b) { b[threadIdx.x] = a[threadIdx.x]; }
__global__ void unaligned(const float* a, float* b) { b[0] = a[0] + a[1] + a[2] + a[3]; }
"""


def backward_jumps(binary, name):
    offsets = (
        (offset, offset + isa.immediate(row.immediate, word))
        for offset, row, word in instructions(binary, name)
        if row.immediate in (isa.Immediate.B, isa.Immediate.J)
    )
    return [(source, target) for source, target in offsets if target <= source]


def test_each_loop_has_one_backward_jump_and_callees_lie_below():
    binary = compile_cuda(SHAPES)
    nested = binary.kernels[0]
    jumps = backward_jumps(binary, "nested")
    assert [target for _, target in jumps if target < nested.entry] == [binary.symbols["_Z4downi"]]
    loops = [(source, target) for source, target in jumps if target >= nested.entry]
    assert len({target for _, target in loops}) == len(loops) >= 2
    outer_end, outer_start = loops[-1]
    assert all(outer_start <= target <= source <= outer_end for source, target in loops)
    assert nested.stack_bytes is None
    assert "lw.v" in [row.name for _, row, _ in instructions(binary, "nested")]


def test_float4_moves_in_quads_and_stays_in_its_registers():
    binary = compile_cuda(SHAPES)
    ((end, start),) = backward_jumps(binary, "tile")
    names = {offset: row.name for offset, row, _ in instructions(binary, "tile")}
    loop = [name for offset, name in names.items() if start <= offset <= end and name[0] == "f"]
    assert sorted(loop) == ["flq"] * 4 + ["fmadd.s"] * 32  # It is unrolled once.
    assert list(names.values()).count("fsq") == 4
    assert [row.size for _, row, _ in instructions(binary, "copy") if row.size > 4] == [16, 16]
    assert "flq" not in [row.name for _, row, _ in instructions(binary, "unaligned")]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x[0] = missing;", "use of undeclared identifier 'missing'"),
        ("x[0] = elsewhere(2);", "undefined reference to elsewhere(int)"),
        ('asm("vadd4.u32 %0, 1, 2;" : "=r"(x[0]));', "vadd4.u32"),
        ('asm("add.s32 %0, 1 2;" : "=r"(x[0]));', "expected"),
        ('asm("bar.sync 1, 64;");', "a barrier for only some threads of a block"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(tmp_path, statement, message):
    path = tmp_path / "my kernels (é)" / "bad one.cu"
    path.parent.mkdir()
    path.write_text(
        f"__device__ int elsewhere(int);\n__global__ void k(int* x) {{\n{statement}\n}}"
    )
    with pytest.raises(wl.CompileError) as caught:
        compile_cuda(path)
    assert re.fullmatch(rf"{re.escape(str(path))}:3:.*{re.escape(message)}.*", str(caught.value))


@pytest.mark.parametrize(
    ("source", "message"),
    [("\n__global__ void k() { ) }", "^<source>:2:"), ("add.cu", "pass Path"), (3, "got int")],
)
def test_other_bad_sources(source, message):
    with pytest.raises(wl.CompileError, match=message):
        compile_cuda(source)


def test_a_missing_file(tmp_path):
    with pytest.raises(wl.CompileError, match=r"cannot read .*absent\.cu: No such file"):
        compile_cuda(tmp_path / "absent.cu")


def test_the_cache_follows_included_files_and_defines(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLOOM_CACHE", str(tmp_path / "a cache"))
    (folder := tmp_path / "my headers").mkdir()
    source = tmp_path / "k.cu"
    source.write_text(
        '#include "n.h"\n__global__ void k() { __shared__ volatile int s[N * M]; s[0] = 0; }'
    )
    parsed = []
    monkeypatch.setattr(front_end, "parse", lambda *a, f=front_end.parse: parsed.append(1) or f(*a))

    def shared_bytes(n, m):
        (folder / "n.h").write_text(f"#define N {n}")
        return compile_cuda(source, defines={"M": m}, include_dirs=[folder]).kernels[0].shared_bytes

    assert [shared_bytes(4, 1), shared_bytes(4, 1), len(parsed)] == [16, 16, 1]
    assert [shared_bytes(8, 1), shared_bytes(8, 2), len(parsed)] == [32, 64, 3]
    for entry in filter(Path.is_file, (tmp_path / "a cache" / "kernels").rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert shared_bytes(8, 2) == 64
    compile_cuda(source, defines={"M": 1, "CUDA_BLOCK": 64}, include_dirs=[folder])
    assert len(list((tmp_path / "a cache" / "kernels").glob("prelude-*"))) == 1


def test_the_precompiled_prelude_gives_way_to_the_users_headers_and_macros(tmp_path, monkeypatch):
    source = """
    #ifndef WORDS
    #define WORDS 1
    #endif
    __global__ void k() { __shared__ volatile int s[WORDS]; s[0] = 0; assert(s[1] == BUSY); }
    """
    compiled = partial(compile_cuda, source, include_dirs=[tmp_path])
    with pytest.raises(wl.CompileError, match="undeclared identifier 'BUSY'"):
        compiled()
    assert compiled(defines={"NDEBUG": 1}).kernels[0].shared_bytes == 4
    (tmp_path / "time.h").write_text("#include_next <time.h>\n#define WORDS 8\n")
    assert compiled(defines={"NDEBUG": 1}).kernels[0].shared_bytes == 32
    monkeypatch.setenv("CPATH", str(tmp_path))
    assert compile_cuda(source, defines={"NDEBUG": 1}).kernels[0].shared_bytes == 32


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_the_cache_follows_a_search_path_in_the_environment(tmp_path, monkeypatch, variable):
    source = "#include <size.h>\n__global__ void k() { __shared__ volatile int s[N]; s[0] = 0; }"
    for words in (3, 5):
        (folder := tmp_path / str(words)).mkdir()
        (folder / "size.h").write_text(f"#define N {words}\n")
        monkeypatch.setenv(variable, str(folder))
        assert compile_cuda(source).kernels[0].shared_bytes == 4 * words


def test_other_files_are_refused_as_binaries():
    elf = compile_cuda(SHAPES).elf
    with pytest.raises(wl.InputError, match="has format version 7"):
        Binary(elf.replace(b'"version": 2', b'"version": 7'))
    with pytest.raises(wl.InputError, match="not a warploom binary"):
        Binary(b"#!/bin/sh\n" * 20)


def test_the_headers_also_parse_for_the_host():
    flags = [*toolchain.cuda_flags(), *toolchain.PRELUDE, "--cuda-host-only", "-fsyntax-only", "-"]
    command = [toolchain.zig_folder() / "zig", "clang", *flags]
    source = "#include <warploom/tensor.cuh>\n" + PROGRAM
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


def test_a_scan_for_zero_stays_a_loop(emu):
    source = "__global__ void length(char* s) { int i = 0; while (s[i]) i++; s[0] = i; }"
    text = emu.asarray([7, 7, 7, 0], np.int8)
    emu.compile(source).kernel("length")(1, 1, (text,))
    assert text.get().tolist() == [3, 7, 7, 0]
