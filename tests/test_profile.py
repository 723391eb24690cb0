"""The profiler, its page and timeline, and the execution trace."""

import io
import json
import os
import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom import tools
from warploom.ops.ladders import bandwidth
from warploom.tools.profile import summary
from warploom.tools.profile.collector import SLOTS

EXAMPLES = Path(__file__).parents[1] / "examples"
HOSTILE = """__global__ void twice(float* x) {
    x[threadIdx.x] *= 2;  // </code></script><script>document.title = "run"</script> {{ 7 * 7 }}
}"""


def work(gpu):
    halves, floats = gpu.asarray(np.ones((40, 40), np.float16)), gpu.zeros((64, 64), np.float32)
    twice = gpu.compile(HOSTILE).kernel("twice")
    with gpu.measure() as run:
        wl.ops.matmul(halves, halves)
        for _ in range(2):
            bandwidth.transpose("tiled<0>", floats)
        twice(1, 7, (floats,))
    return run


@pytest.fixture(scope="module")
def profiled():
    profiler = tools.Profiler(max_cycles=2_000_000)  # As the plain device has it.
    with profiler as gpu:
        run = work(gpu)
    return profiler, run


def test_the_profile_adds_up_to_the_counters_and_changes_none(profiled, rtl):
    profiler, run = profiled
    assert run.counters == work(rtl).counters
    kernels = profiler.report["kernels"]
    assert (profiler.report["busy_cycles"], profiler.report["launches"]) == (
        run.counters["busy_cycles"],
        4,
    )
    for name in [*SLOTS[:-1], "thread_instructions", "global_requests", "bank_conflicts"]:
        assert (
            sum(line["counts"][name] for k in kernels for line in k["lines"]) == run.counters[name]
        )
    for name in ["l1_hits", "l2_misses", "dram_reads", "dram_writes", "array_cycles"]:
        assert sum(kernel["counts"][name] for kernel in kernels) == run.counters[name]
    by_name = {kernel["name"]: kernel for kernel in kernels}
    assert by_name["gemm"]["counts"]["array_macs"] == 40**3
    assert by_name["twice"]["metrics"]["active_threads"] == 7 / 32


WAITING = """__global__ void far(int* x) {
    int at = threadIdx.x;
    for (int n = 0; n < 20; n++) at = x[at + 64 * n];
    x[threadIdx.x] = at;
}
__global__ void near(int* x) {
    __shared__ int next[32];
    int at = next[threadIdx.x] = threadIdx.x ^ 1;
    __syncthreads();
    for (int n = 0; n < 400; n++) at = next[at];
    x[threadIdx.x] = at;
}
__global__ void late(int* x) {
    unsigned value = threadIdx.x, divisor = x[0] + 3;
    _Pragma("unroll 1") for (int n = 0; n < 150; n++)
        value = value * value + 1;
    _Pragma("unroll 1") for (int n = 0; n < 400; n++)
        value = ~0u / (~0u / (~0u / value | divisor));
    x[threadIdx.x] = value;
}"""


@pytest.fixture(scope="module")
def waiting():
    profiler = tools.Profiler()
    with profiler as gpu:
        module = gpu.compile(WAITING)
        for name in ["far", "near", "late"]:
            module.kernel(name)(1, 32, (gpu.zeros(2048, np.int32),))
    return {kernel["name"]: kernel for kernel in profiler.report["kernels"]}


def test_it_says_what_a_kernel_waits_for(waiting):
    assert re.search("loads from global memory.*from DRAM", waiting["far"]["bound"])
    assert "loads from shared memory" in waiting["near"]["bound"]
    assert "results of the divider" in waiting["late"]["bound"]


def test_lines_and_causes_add_up_to_the_cycles_of_their_kernel(waiting):
    for kernel in waiting.values():
        by_line = sum(line["cycles"] for line in kernel["lines"])
        assert by_line == sum(count for _, _, count in summary.activities(kernel))
        assert summary.cycles(kernel, by_line) == f"{kernel['cycles']:,}"


ONE_WARP_SHUFFLES = """__global__ void second(int* x) {
    int value = threadIdx.x;
    if (value < 32) return;
    _Pragma("unroll") for (int n = 0; n < 50; n++)
        value = __shfl_xor_sync(-1, value, 1);
    x[threadIdx.x] = value;
}"""


def test_a_stall_is_blamed_on_the_line_of_the_warp_that_waits():
    profiler = tools.Profiler()
    with profiler as gpu:
        gpu.compile(ONE_WARP_SHUFFLES).kernel("second")(1, 64, (gpu.zeros(64, np.int32),))
    (kernel,) = profiler.report["kernels"]
    stalls = {line["line"]: line["counts"]["stall_fetch"] for line in kernel["lines"]}
    # A warp fetches nothing for 8 cycles after a shuffle. The other warp fills some of the first's.
    assert stalls[5] >= 49 * 8


def test_the_pipeline_is_shown_in_the_hottest_loop(waiting):
    view = waiting["late"]["pipeline"]
    assert {line["line"] for line in view["loop"]} == {17, 18}
    assert sum(mark["text"].startswith("divu") for mark in view["issued"]) > 1


@pytest.mark.parametrize("path", sorted((EXAMPLES / "slow").glob("*.cu")), ids=lambda p: p.stem)
def test_a_planted_bottleneck_is_the_first_finding(warploom, marks_of, path):
    ((kind, line),) = marks_of(path).items()
    status, out, _ = warploom(f"profile '{path}' --json p.json")
    first = json.loads(Path("p.json").read_text())["findings"][0]
    assert (status, first["kind"], first["file"], first["line"]) == (0, kind, str(path), line)
    assert f"{path}:{line}: {kind}" in out


INNOCENT = """#define I (blockIdx.x * 256 + threadIdx.x)
__global__ void relu(float* x) { x[I] = fmaxf(x[I], 0); }
__global__ void fill(unsigned* x) { x[I] = (size_t)x; }
__global__ void gather(int* x) { x[I + 1024] = x[x[I]]; }
__global__ void keep(int* x) { if (x[I] >= 0) x[I + 1024] = x[I]; }
__global__ void quads(float4* x) {
    __shared__ float4 tile[256];
    float sum = 0;
    for (int n = 0; n < 8; n++) {
        tile[threadIdx.x] = {sum, sum + 1, sum + 2, sum + 3};
        __syncthreads();
        const float4 v = tile[threadIdx.x ^ 32];
        sum = v.x * v.y + v.z * v.w;
        __syncthreads();
    }
    ((float*)x)[I] = sum;
}"""


@pytest.mark.parametrize("names", ["relu fill gather keep", "quads"])
def test_sound_kernels_are_not_taken_for_conversions_or_conflicts(names):
    profiler = tools.Profiler()
    with profiler as gpu:
        module = gpu.compile(INNOCENT)
        for name in names.split():
            module.kernel(name)(4, 256, (gpu.zeros(2048, np.float32),))
    assert profiler.report["findings"] == []


def test_the_page_works_in_a_browser_and_keeps_text_as_text(profiled, tmp_path):
    browser = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if browser is None and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    profiler, _ = profiled
    profiler.save_html(page := tmp_path / "page.html", compare=profiler.report)
    assert not re.search(r"(src|href)=\"[^#]|url\(|@import", page.read_text())
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (
        os.geteuid() == 0
    )
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>warploom profile</title>" in shown
    assert '&lt;script&gt;document.title = "run"&lt;/script&gt; {{ 7 * 7 }}' in shown
    assert re.search(r"<output>cycle \d+: [1-9]\d* of 256 multipliers at work", shown)
    assert re.search(r"= fmul [a-z ]*float", shown), "the IR is missing"


def test_the_timeline_has_every_layer_and_no_track_overlaps(profiled, tmp_path):
    profiled[0].save_timeline(path := tmp_path / "timeline.json")
    events = json.loads(path.read_text())["traceEvents"]
    names = {event["name"].split()[0] for event in events}
    assert {"launch", "copy", "wait", "gemm", "mma", "DRAM"} <= names
    slices = sorted((e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X")
    assert min(duration for _, _, duration in slices) >= 0
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] + 1e-6 for a, b in pairwise(slices))


def test_a_kernel_wins_alone_and_loses_end_to_end(warploom):
    def profile(arguments):
        assert warploom(f"profile '{EXAMPLES}/end_to_end.cu' {arguments} --json p.json")[0] == 0
        return json.loads(Path("p.json").read_text())

    narrow, wide = profile("narrow"), profile("wide")
    assert wide["kernel_cycles"] < narrow["kernel_cycles"]
    assert wide["host"]["end_to_end_us"] > narrow["host"]["end_to_end_us"]
    assert (
        profile("wide --host launch_us=0,wait_us=0,call_us=0")["host"]["end_to_end_us"]
        < narrow["host"]["end_to_end_us"]
    )
    assert profile("wide busy")["busy_cycles"] > profile("narrow busy")["busy_cycles"]


def test_a_profile_survives_a_fault():
    profiler = tools.Profiler("tiny")
    with profiler as gpu:
        twice = gpu.compile(HOSTILE).kernel("twice")
        with pytest.raises(wl.KernelFault):
            twice(1, 1, (None,))
        twice(1, 1, (gpu.zeros(1, np.float32),))
    assert profiler.report["launches"] == 2


def test_the_trace_shows_what_one_warp_wrote():
    out = io.StringIO()
    with tools.Tracer(
        "tiny", out=out, kernel="twice", block=(1, 0, 0), warp=1, all_lanes=True
    ) as gpu:
        x = gpu.asarray(np.arange(35, dtype=np.float32))
        wl.ops.add(x, x)
        gpu.compile(
            HOSTILE.replace("x[threadIdx.x] *= 2", "x[threadIdx.x] = 0.5f * threadIdx.x")
        ).kernel("twice")(2, 35, (x,))
    _, title, *lines = out.getvalue().splitlines()
    assert title.startswith("-- twice<<<")
    assert {tuple(line.split()[1:5]) for line in lines} == {("0", "1,0,0", "1", "00000007")}
    assert any("<source>:2" in line and line.endswith("= 16.0 16.5 17.0") for line in lines)
    assert lines[-1].endswith("exit")


def test_a_trace_ends_with_its_reader():
    class Head(io.StringIO):
        def write(self, text):
            if self.tell() > 1000:
                raise BrokenPipeError
            return super().write(text)

    endless = "__global__ void spin(volatile int* x) { while (!*x) {} }"
    with pytest.raises(BrokenPipeError), tools.Tracer("tiny", out=Head(), max_cycles=10**6) as gpu:
        gpu.compile(endless).kernel("spin")(1, 1, (gpu.zeros(1, np.int32),))


def test_a_filter_that_fits_nothing_says_so():
    with tools.Tracer("tiny", out=(out := io.StringIO()), kernel="thrice") as gpu:
        gpu.compile(HOSTILE).kernel("twice")(1, 1, (gpu.zeros(1, np.float32),))
    assert out.getvalue().endswith("no instruction to show: the kernels were twice\n")


def test_the_waveform_of_a_line_holds_just_its_cycles(warploom):
    path = EXAMPLES / "bugs" / "shared_race.cu"
    status, _, err = warploom(f"trace '{path}' --config tiny --line 6 --waves line.vcd")
    first, last = map(int, re.search(r"cycles (\d+) to (\d+)", err).groups())
    assert status == 0
    assert 50 < first < last < 500
    assert Path("line.vcd").stat().st_size > 1000
    assert (
        "no instruction of line 2 ran"
        in warploom(f"trace '{path}' --config tiny --line 2 --waves x.vcd")[2]
    )
