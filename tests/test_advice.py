"""The profiler's findings name the user's line, and following them gains what they promise."""

import json
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom import tools
from warploom.tools.profile.host_model import CYCLES_PER_US

KERNELS = Path(__file__).parent / "kernels" / "advice.cu"
#: By kernel: its finding, a part of the line that it names, and its blocks and threads.
FAULTS = {
    "strided_loads": ("strided access", "sum += heeded", 4, 256),
    "strided_stores": ("strided access", "volatile", 4, 256),
    "every_fourth_word": ("strided access", "volatile", 4, 256),
    "one_bank": ("bank conflicts", "volatile", 2, 256),
    "four_banks": ("bank conflicts", "volatile", 2, 512),
    "conflicting_stores": ("bank conflicts", "= sum + n", 2, 256),
    "unpadded_fragments": ("bank conflicts", "load_matrix_sync", 2, 256),
    "indexed_by_data": ("spills", "% 16u", 4, 256),
    "indexed_by_a_loop": ("spills", "sums[each] +=", 4, 256),
    "a_few_spills": ("spills", "sums[each] +=", 4, 256),
    "many_spills": ("spills", "sums[each] +=", 2, 256),
    "much_shared_memory": ("low occupancy", "float history", 16, 32),
    "small_grid": ("low occupancy", "kernel(blocks, threads", 1, 64),
    "small_tiles": ("tiles that do not fit the array", "wl::mma", 1, 1),
}


def profile(work, heeded):
    """The report of some work, and what it left in ``out``."""
    profiler = tools.Profiler()
    with profiler as gpu:
        module = gpu.compile(KERNELS, defines={"HEEDED": int(heeded)})
        x = gpu.asarray(np.random.default_rng(0).integers(0, 8, 1 << 17).astype("f4"))
        out = gpu.zeros(1 << 14, "f4")
        work(module, heeded, x, out)
        result = out.get()
    return profiler.report, result


def check(kind, text, work, cost=lambda report: report["kernel_cycles"]):
    (before, wanted), (after, got) = profile(work, False), profile(work, True)
    finding, gain = before["findings"][0], cost(before) - cost(after)
    np.testing.assert_array_equal(got, wanted)
    assert finding["kind"] == kind
    assert text in Path(finding["file"]).read_text().splitlines()[finding["line"] - 1]
    assert gain / 2 <= finding["cycles"] <= 2 * gain


@pytest.mark.parametrize("name", FAULTS)
def test_advice_about_a_kernel(name):
    def work(module, heeded, x, out):
        kernel, (blocks, threads) = module.kernel(name), FAULTS[name][2:]
        blocks *= 32 if heeded and name == "small_grid" else 1
        kernel(blocks, threads, (x, out), accumulator_mem=4 * 64 * 64 * (name == "small_tiles"))

    check(*FAULTS[name][:2], work)


def test_no_advice_where_following_it_would_lose():
    report, _ = profile(lambda module, _, *args: module.kernel("cheap_array")(4, 256, args), False)
    assert report["kernels"][0]["counts"]["stack_requests"] > 4096
    assert report["findings"] == []


def test_advice_to_drop_a_layout_conversion():
    def work(module, heeded, x, out):
        if not heeded:
            module.kernel("split")(64, 256, (x, x := x.device.empty(x.shape, x.dtype)))
        module.kernel("products")(32, 256, (x, out))

    check("layout conversion", "KERNEL(split)", work)


def test_advice_to_launch_less_often():
    def work(module, heeded, x, out):
        for _ in range(1 if heeded else 20):
            module.kernel("decay")(2, 256, (x, out))

    def cost(report):
        return report["host"]["end_to_end_us"] * CYCLES_PER_US

    check("launch overhead", 'module.kernel("decay")', work, cost)


def test_the_launch_that_ran_is_named(warploom):
    Path("chase.cuh").write_text("""template <int STEP> __global__ void chase(int* x) {
        for (int n = 0; n < 20; n++) x[threadIdx.x] += x[x[threadIdx.x] + n * STEP];
    }""")
    Path("main.cu").write_text("""#include "chase.cuh"
    int main(int count, char**) {
        int* x;
        cudaMalloc(&x, 8192), cudaMemset(x, 0, 8192);
        if (count == 3) chase<1><<<2, 32>>>(x);
        else if (count == 2) chase<64><<<2, 32>>>(x);
        else if (count == 1) chase<64><<<1, 32>>>(x);
        else chase<64><<<3, 32>>>(x);
        return cudaDeviceSynchronize();
    }""")
    for arguments, line in [("", 7), ("one", 6)]:
        assert f"main.cu:{line}: low occupancy" in warploom(f"profile main.cu {arguments}")[1]


def test_a_finding_in_one_of_our_kernels_names_the_call():
    profiler = tools.Profiler()
    with profiler as gpu:
        a = gpu.asarray(np.ones((4096, 2), np.float16))
        wl.ops.matmul(a, gpu.asarray(np.ones((2, 2), np.float16)))
    (finding,) = (f for f in profiler.report["findings"] if f["kind"].startswith("tiles"))
    assert finding["file"] == __file__
    assert "wl.ops.matmul" in Path(__file__).read_text().splitlines()[finding["line"] - 1]
    assert "gemm.cu:" in finding["message"]


def test_a_kernel_without_shared_arrays_is_not_told_to_pad_them():
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void square(const half* x, float* out) {
        fragment<matrix_a, 16, 16, 16, half, row_major> a;
        fragment<matrix_b, 16, 16, 16, half, col_major> b;
        fragment<accumulator, 16, 16, 16, float> sums;
        fill_fragment(sums, 0), load_matrix_sync(a, x, 16), load_matrix_sync(b, x, 16);
        for (int n = 0; n < 8; n++)
            mma_sync(sums, a, b, sums);
        store_matrix_sync(out + threadIdx.x / 32 * 256, sums, 16, mem_row_major);
    }"""
    profiler = tools.Profiler()
    with profiler as gpu:
        gpu.compile(source).kernel("square")(1, 256, (gpu.zeros(256, "f2"), gpu.zeros(2048, "f4")))
    assert "bank conflicts" not in json.dumps(profiler.report["findings"])
