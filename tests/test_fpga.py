"""The ``fpga`` preset: its one lane against the emulator, and its top level on a serial line."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.runtime.serial_port import SerialPort
from warploom.sim.fpga import fpga_design, simulated_fpga
from warploom.tb.signoff import fpga
from warploom.tb.signoff.part import Run
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

CONFIG = wl.Config.load("fpga")
SOURCE = """
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int less_one(int x) { return x - 1; }
__global__ void tangle(int* data, float* total) {
    __shared__ int4 staged[48];
    __shared__ float sum;
    int t = threadIdx.x, x = data[t];
    if (t == 0) sum = 0;
    for (int n = 0; n < t % 3; ++n) x = (t & 4 ? twice : less_one)(x);
    staged[t] = make_int4(t, x, x / 7, 0);
    __syncthreads();
    if (t >= 40) return;
    int4 other = staged[47 - t];
    unsigned all = t < 32 ? ~0u : 0xffu;
    if (t & 1) x = __shfl_xor_sync(all, other.y, 1) + 1000;
    else x = __shfl_xor_sync(all, other.z, 1);
    data[t] = x + __popc(__ballot_sync(all, t % 5 == 0));
    atomicAdd(&sum, 1.0f);
    __syncthreads();
    atomicAdd(total, sum);
}
__global__ void stray(int* data) { data[threadIdx.x == 37 ? -(1 << 20) : 0] = 1; }
__global__ void reverse(volatile int* x) {
    int column[80];
#pragma unroll
    for (int n = 0; n < 80; ++n) column[n] = x[n];
#pragma unroll
    for (int n = 0; n < 80; ++n) x[n] = column[79 - n];
}
"""


@pytest.fixture(scope="module")
def line():
    with simulated_fpga(fpga_design(CONFIG)) as name:
        yield name


def tangle(gpu):
    data, total = gpu.asarray(np.arange(48, dtype=np.int32) * 11), gpu.zeros(1, np.float32)
    gpu.compile(SOURCE).kernel("tangle")(1, 48, (data, total))
    return data.get().tolist(), total.get().tolist()


def test_the_quick_slice_passes(tmp_path):
    assert fpga.check(Run(folder=tmp_path, quick=True)).problems == []


def test_the_command_writes_a_bitstream_only_if_it_is_fast_enough(warploom, monkeypatch):
    uart = convert(fpga._Echo(), "top", Style.EXPORT)
    monkeypatch.setattr("warploom.sim.fpga.fpga_design", lambda *_: uart)
    assert warploom("fpga --out fast")[0] == 0
    assert b"LFE5U-85F" in Path("fast/warploom.bit").read_bytes()
    monkeypatch.setattr("warploom.verilog.bitstream.MHZ", 5000)
    status, _, err = warploom("fpga --out slow --seed 1")
    assert (status, "is below 5000" in err, os.listdir("slow")) == (1, True, [])


def test_a_fault_and_then_divergence_shuffles_and_atomics(line):
    with wl.Device("emu", CONFIG) as emulator:
        expected = tangle(emulator)
    assert expected[1] == [1600]
    with closing(SerialPort(line, CONFIG, fpga.SIMULATION_SECONDS)) as port:
        with wl.Device(port, CONFIG) as gpu:
            with pytest.raises(wl.KernelFault) as caught:
                gpu.compile(SOURCE).kernel("stray")(1, 64, (gpu.zeros(1, np.int32),))
            assert caught.value.thread == (37, 0, 0)
            assert tangle(gpu) == expected


def test_a_thread_has_at_most_64_registers(line, monkeypatch):
    with closing(SerialPort(line, CONFIG, fpga.SIMULATION_SECONDS)) as port:
        for backend in ("emu", port):
            with wl.Device(backend, CONFIG) as gpu, monkeypatch.context() as patch:
                kernel, x = gpu.compile(SOURCE).kernel("reverse"), gpu.asarray(np.arange(80), "i4")
                assert kernel.info.registers > 64
                kernel(1, 1, (x,))
                assert x.get().tolist() == [*range(79, -1, -1)]

                patch.setattr(type(kernel.info), "fitting", lambda greediest, *_: greediest)
                with pytest.raises(wl.LaunchError, match="the GPU refused"), gpu.measure():
                    kernel(1, 1, (x,))


def test_another_config_is_refused(line):
    with pytest.raises(wl.ConfigError, match="the FPGA has 131072 bytes"):
        SerialPort(line, replace(CONFIG, dram_bytes=2**18), fpga.SIMULATION_SECONDS)
    with pytest.raises(wl.ConfigError, match="dram_bytes must be at most"):
        fpga_design(wl.Config.load("tiny"))


def test_a_missing_or_silent_board_is_named(tmp_path):
    with pytest.raises(wl.SimulatorError, match=r"cannot open .*absent"):
        SerialPort(str(tmp_path / "absent"), CONFIG)
    ours, theirs = os.openpty()
    with pytest.raises(wl.SimulatorError, match="no FPGA"):
        SerialPort(os.ttyname(theirs), CONFIG, timeout=0.1)
    os.close(ours)
    os.close(theirs)
