"""Threads with up to 255 registers: what steers the allocator, and what that does to occupancy."""

from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.compiler import compile_cuda

HUNGRY = """
template <int N> __global__ void ATTRIBUTE reverse(volatile int* x) {
    int column[N];
    x += (blockIdx.x * blockDim.x + threadIdx.x) * N;
#pragma unroll
    for (int n = 0; n < N; ++n) column[n] = x[n];
#pragma unroll
    for (int n = 0; n < N; ++n) x[n] = column[N - 1 - n];
}
template __global__ void reverse<WORDS>(volatile int*);
"""


def hungry(words, attribute=""):
    return HUNGRY.replace("WORDS", str(words)).replace("ATTRIBUTE", attribute)


@pytest.mark.parametrize(
    ("attribute", "limit", "registers"),
    [
        ("", None, 208),
        ("", 100, 96),
        ("__maxnreg__(N / 5)", None, 40),
        ("__maxnreg__(120)", 104, 104),
        ("__launch_bounds__(512)", None, 128),
        ("__launch_bounds__(256, 4)", None, 64),
        ("__launch_bounds__(128, 2)", None, 208),
    ],
)
def test_what_limits_the_registers(attribute, limit, registers):
    (kernel,) = compile_cuda(hungry(200, attribute), maxrregcount=limit).kernels
    assert kernel.registers == registers
    assert (kernel.spills > 0) == (registers < 200)


def test_spilled_values_share_the_stack_unless_they_are_live_at_once(emu):
    reversal = """{
        int column[100];
        _Pragma("unroll") for (int n = 0; n < 100; ++n) column[n] = x[n];
        _Pragma("unroll") for (int n = 0; n < 100; ++n) x[n] = column[99 - n] + kept[n % 40];
    }"""
    source = f"""__global__ void k(volatile int* x, int rounds) {{
        int kept[40];
        _Pragma("unroll") for (int n = 0; n < 40; ++n) kept[n] = x[n];
        _Pragma("nounroll") for (int round = 0; round < rounds; ++round) {{ {reversal * 3} }}
    }}"""
    kernel = emu.compile(source, maxrregcount=32).kernel("k")
    assert kernel.info.stack_bytes <= 4 * (100 + 40) < 4 * kernel.info.spills
    expected = np.arange(100, dtype=np.int32) ** 2
    kept, x = np.resize(expected[:40], 100), emu.asarray(expected)
    kernel(1, 1, (x, np.int32(2)))
    for _ in range(2 * 3):
        expected = expected[::-1] + kept
    np.testing.assert_array_equal(x.get(), expected)


def test_too_few_registers_are_refused():
    with pytest.raises(wl.CompileError, match=r"at least \d+ registers, not 3"):
        compile_cuda(hungry(8), maxrregcount=3)


@pytest.mark.parametrize(("blocks", "threads", "words"), [(3, 40, 240), (1, 256, 70)])
def test_blocks_of_any_size_run_a_hungry_kernel(checked, blocks, threads, words):
    rows = np.arange(blocks * threads * words, dtype=np.int32).reshape(-1, words)
    kernel = checked.compile(hungry(words)).kernel(f"reverse<{words}>")
    kernel(blocks, threads, (on_device := checked.asarray(rows),))
    np.testing.assert_array_equal(on_device.get(), rows[:, ::-1])


def test_the_runtime_api_reckons_with_registers(warploom):
    Path("p.cu").write_text(
        hungry(120)
        + """#include <cstdio>
        int main() {
            cudaFuncAttributes attributes;
            int blocks;
            cudaFuncGetAttributes(&attributes, reverse<120>);
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse<120>, 256, 0);
            printf("%d %d", attributes.numRegs, blocks);
        }"""
    )
    assert warploom("run --backend emu p.cu")[:2] == (0, "128 2")
    assert warploom("run --backend emu --maxrregcount 64 p.cu")[:2] == (0, "64 4")
