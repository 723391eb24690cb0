"""How quick the simulator and the emulator are on this machine, by the wall clock."""

import os
import platform
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from warploom import ops
from warploom.arch.cache import cache_folder
from warploom.external.toolchain import Progress
from warploom.ops.ladders import gemm
from warploom.runtime import Device
from warploom.tools.profile.profiler import Profiler

_REPEATS, _LAUNCHES = 3, 1000
_FIVE_MILLION_CYCLES = 356  # The side of a naive GEMM that takes them.
_SMALL_PROGRAM = """#include <cstdio>
#include <vector>
__global__ void count(int* x) { x[threadIdx.x] = threadIdx.x; }
int main() {
    std::vector<int> host(64);
    int* x;
    cudaMalloc(&x, 256);
    count<<<1, 64>>>(x);
    cudaMemcpy(host.data(), x, 256, cudaMemcpyDeviceToHost);
    return host[63] != 63;
}
"""
_START = "import warploom as wl; wl.Device('rtl', 'default').close()"


def machine() -> str:
    """The processor, and how many cores it has."""
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"


def _gemm_speed(preset: str) -> float:
    with Device("rtl", preset) as gpu:
        a = gpu.asarray(np.random.default_rng(0).standard_normal((256, 256)), np.float16)
        speeds = []
        for _ in range(_REPEATS):
            start = time.perf_counter()
            with gpu.measure() as run:
                ops.matmul(a, a)
            speeds.append(run.cycles / (time.perf_counter() - start))
        return max(speeds)


def _lane_seconds(backend: str) -> float:
    with Device(backend, "default") as gpu:
        a = gpu.asarray(np.random.default_rng(0).standard_normal((256, 256)), np.float32)
        gemm.shared_tiles(*[gpu.zeros((1, 1), np.float32)] * 2)  # Compiles.
        start = time.perf_counter()
        gemm.shared_tiles(a, a)
        return time.perf_counter() - start


def _start_seconds(**variables: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _START], env=os.environ | variables, check=True)
    return time.perf_counter() - start


def _cold_start_seconds() -> float:
    """With the tools installed, and nothing built."""
    with tempfile.TemporaryDirectory(prefix="warploom-") as folder:
        (Path(folder) / "tools").symlink_to(cache_folder("tools"))
        return _start_seconds(WARPLOOM_CACHE=folder)


def _memory() -> dict[str, float]:
    def resident() -> float:
        me = psutil.Process()
        return (
            sum(process.memory_info().rss for process in [me, *me.children(recursive=True)]) / 1e6
        )

    with Device("rtl", "default") as gpu:
        a, sizes = gpu.zeros(1024, np.float32), []
        for _ in range(2):  # The first round fills the command ring and Python's caches.
            for _ in range(_LAUNCHES):
                ops.add(a, a)
            sizes.append(resident())
    return {"memory_mb": sizes[1], "growth_mb": sizes[1] - sizes[0]}


def _small_program_seconds() -> float:
    """From a source that was never compiled to its exit."""
    with tempfile.TemporaryDirectory(prefix="warploom-") as folder:
        (source := Path(folder) / "small.cu").write_text(_SMALL_PROGRAM)
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "warploom", "run", "--backend", "emu", source], check=True
        )
        return time.perf_counter() - start


def _embed_seconds() -> dict[str, float]:
    """The whole command, with the model downloaded. Without the model there is no figure."""
    command = [sys.executable, "-m", "warploom", "embed", "word " * 30]  # And two marks.
    if subprocess.run([*command, "--backend", "emu"], capture_output=True, check=False).returncode:
        return {}
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return {"embed_seconds": time.perf_counter() - start}


def _naive_gemm_seconds(side: int, *, profiled: bool) -> float:
    profiler, start = Profiler(), time.perf_counter()
    with profiler if profiled else Device() as gpu:
        gemm.naive(*[gpu.zeros((side, side), np.float32)] * 2)
    if profiled:
        profiler.save_html(os.devnull)
    return time.perf_counter() - start


def _profiling() -> dict[str, float]:
    _naive_gemm_seconds(1, profiled=False)  # Compiles.
    slowdown = _naive_gemm_seconds(160, profiled=True) / _naive_gemm_seconds(160, profiled=False)
    _naive_gemm_seconds(_FIVE_MILLION_CYCLES, profiled=True)
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return {"profile_slowdown": slowdown, "profile_mb": most}


def measure_host(progress: Progress) -> dict[str, float]:
    """The figures, by name. The machine should be doing nothing else."""
    progress("host: memory")
    figures = _memory()
    for preset in ["default", "tiny"]:
        progress(f"host: speed of {preset}")
        figures[f"{preset}_cycles_per_second"] = _gemm_speed(preset)
    progress("host: the emulator against the RTL")
    figures["emulator_speedup"] = _lane_seconds("rtl") / _lane_seconds("emu")
    progress("host: the profiler")
    figures |= _profiling()
    figures["small_program_seconds"] = min(_small_program_seconds() for _ in range(_REPEATS))
    progress("host: a sentence embedding")
    figures |= _embed_seconds()
    progress("host: a warm and a cold start")
    figures["warm_start_seconds"] = min(_start_seconds() for _ in range(_REPEATS))
    figures["cold_start_seconds"] = _cold_start_seconds()
    return {name: round(value, 2) for name, value in figures.items()}
