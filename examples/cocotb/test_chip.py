"""The whole GPU: the test is the host on its AXI4-Lite port, and the DRAM on its pins."""

import os

import cocotb
import numpy as np

import warploom as wl
from warploom.refmodels import workloads as refmodels
from warploom.tb.lib.gpu_bench import GpuBench, assert_same_bits

SOURCE = "__global__ void scale(float* x, float by) { x[threadIdx.x] *= by; }"


@cocotb.test(timeout_time=50, timeout_unit="us")
async def a_kernel_of_ones_own_runs(dut):
    tb = await GpuBench.start(dut, os.environ["CONFIG"])  # Clock, reset, host and DRAM.
    x, issued = tb.random((40,), np.float32), []

    async def watch():
        scheduler = dut.gpu.core0.issue.scheduler  # The modules follow the hierarchy of hw/.
        while True:
            await dut.clk.rising_edge
            if scheduler.take.value:
                issued.append(int(scheduler.chosen.value))  # A bit for each warp.

    def host_code(gpu):
        on_gpu = gpu.asarray(x)
        with gpu.measure() as run:
            gpu.compile(SOURCE).kernel("scale")((1,), (x.size,), (on_gpu, np.float32(3)))
        return on_gpu.get(), run.counters

    cocotb.start_soon(watch())
    scaled, counters = await tb.call(host_code)

    assert_same_bits(scaled, x * 3)
    assert len(set(issued)) == 2, "40 threads are two warps"
    assert len(issued) == counters["issued"]


@cocotb.test(timeout_time=50, timeout_unit="us")
async def gemm_is_bit_exact(dut):
    tb = await GpuBench.start(dut, os.environ["CONFIG"])
    a, b = tb.random((9, 5), np.float16), tb.random((5, 7), np.float16)

    c = await tb.run(wl.ops.matmul, a, b)

    assert_same_bits(c, refmodels.gemm(a, b, numerics=tb.config.numerics))
