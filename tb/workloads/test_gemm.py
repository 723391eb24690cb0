"""GEMM through the whole GPU, against NumPy. ``make sim-gemm`` runs this file."""

import cocotb
import numpy as np
import pytest

import warploom as wl
from warploom.refmodels import workloads as refmodels
from warploom.tb.lib.gpu_bench import GpuBench, assert_same_bits
from warploom.tb.lib.gpu_run import simulate_gpu
from warploom.tb.lib.gpu_settings import setting, sizes

FORMATS = {"fp16": np.float16, "int8": np.int8}


@cocotb.test()
@cocotb.parametrize(
    format=setting("formats", list(FORMATS)),
    size=sizes("gemm_sizes", [(16, 16, 16), (9, 7, 3), (37, 37, 20)]),
)
async def gemm_is_bit_exact(dut, format, size):
    tb = await GpuBench.start(dut)  # Clock, reset, an AXI4-Lite driver and the DRAM model.
    m, n, k = size
    a = tb.input("a", (m, k), FORMATS[format])
    b = tb.input("b", (k, n), FORMATS[format])

    c = await tb.run(wl.ops.matmul, a, b)  # Launches warploom/kernels/gemm.cu.

    expected = refmodels.gemm(a, b, numerics=tb.config.numerics)
    tb.report(f"gemm {format}", size, c, expected, work=(m * n * k, "MACs"))
    assert_same_bits(c, expected)
    assert tb.counters["array_cycles"] > 0, "the systolic array has done no work"


@pytest.mark.parametrize("config", ["tiny", "default"])
def test_gemm(config):
    simulate_gpu(__name__, config)
