"""Matrix addition through the whole GPU, against NumPy. ``make sim-matadd`` runs this file."""

import cocotb
import numpy as np
import pytest

import warploom as wl
from warploom.refmodels import workloads as refmodels
from warploom.tb.lib.gpu_bench import GpuBench, assert_same_bits
from warploom.tb.lib.gpu_run import simulate_gpu
from warploom.tb.lib.gpu_settings import sizes


@cocotb.test()
@cocotb.parametrize(size=sizes("matadd_sizes", [(16, 16), (5, 7)]))
async def addition_is_bit_exact(dut, size):
    tb = await GpuBench.start(dut)
    a = tb.input("a", size, np.float32)
    b = tb.input("b", size, np.float32)

    c = await tb.run(wl.ops.add, a, b)  # Launches warploom/kernels/add.cu.

    expected = refmodels.add(a, b)
    tb.report("matadd", size, c, expected, work=(a.nbytes + b.nbytes + c.nbytes, "DRAM"))
    assert_same_bits(c, expected)


@pytest.mark.parametrize("config", ["tiny", "default"])
def test_matadd(config):
    simulate_gpu(__name__, config)
