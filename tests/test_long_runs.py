"""The line that shows a long launch's progress, and the emulator's quick way with small grids."""

import io
import itertools
import re
import sys

import numpy as np
import pytest

import warploom as wl
from warploom.refmodels.emulator import quick
from warploom.runtime import progress

SOURCE = """
__global__ void spin(unsigned* x, int n) {
    unsigned value = blockIdx.x;
    for (int i = 0; i < n; i++) value = value * value + i;
    *x = value;
}
__global__ void mixed(float4* x, int n, int stray) {
    __shared__ float2 tile[64];
    const int t = threadIdx.x, own = blockIdx.x * blockDim.x + t;
    #pragma unroll 1
    for (int i = 0; i < n; i++) {
        float4 v = x[own + (i == 5) * stray];
        tile[t] = {v.x * v.y + v.z, v.w - v.x};
        __syncthreads();
        if ((t + i) % 3 || blockIdx.x) v.y = tile[(t * 7 + i) % 40].x * v.z, v.w += (i << t) ^ own;
        else v.x = tile[(64 - t) % 40].y;
        v.z += __shfl_down_sync(~0u, v.w, i, 16);
        x[own] = v;
        __syncthreads();
    }
}
"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("backend", "blocks"), [("emu", 1500), ("rtl-tiny", 40)])
def test_a_long_launch_shows_its_blocks_on_a_terminal(device_named, monkeypatch, backend, blocks):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 1.5).__next__)
    shown, cycles = {}, set()
    with device_named(backend) as gpu:
        kernel, x = gpu.compile(SOURCE).kernel("spin"), gpu.zeros(1, np.uint32)
        for stream in (Terminal(), io.StringIO()):
            monkeypatch.setattr(sys, "stderr", stream)
            with gpu.measure() as run:
                kernel(blocks, 32, (x, 150))
            shown[stream.isatty()] = stream.getvalue()
            cycles.add(run.cycles)
    done = re.findall(rf"spin: ([\d,]+) of {blocks:,} blocks done, about \d+ s left", shown[True])
    assert 0 < int(done[0].replace(",", "")) < blocks
    assert shown[True].endswith("\r\x1b[K")
    assert (shown[False], len(cycles)) == ("", 1)


@pytest.mark.parametrize(("blocks", "threads"), [(1, 40), (3, 40), (2, 64)])
def test_prepared_instructions_do_what_the_plain_ones_do(emu, monkeypatch, rng, blocks, threads):
    data = rng.normal(size=(blocks * threads, 4)).astype(np.float32)
    data[3], data[5] = [np.inf, 0, 1, np.inf], [1e-30, 1e-10, 0, 1]
    kernel, results = emu.compile(SOURCE).kernel("mixed"), []
    for most in (quick._MOST_IDLE_WARPS, -1):
        monkeypatch.setattr(quick, "_MOST_IDLE_WARPS", most)
        with emu.measure() as run:
            kernel(blocks, threads, (x := emu.asarray(data), 9, 0))
        with pytest.raises(wl.KernelFault) as fault:
            kernel(blocks, threads, (x, 9, 1 << 24))
        results.append((x.get().tobytes(), run.cycles, fault.value.address - x.ptr))
    assert results[0] == results[1]
