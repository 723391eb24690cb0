"""Fused attention through the whole GPU, against NumPy. ``make sim-attention`` runs this file."""

import cocotb
import numpy as np
import pytest

import warploom as wl
from warploom.bench.workloads import attention_macs, attention_tolerance
from warploom.refmodels import workloads as refmodels
from warploom.tb.lib.gpu_bench import GpuBench, assert_close
from warploom.tb.lib.gpu_run import simulate_gpu
from warploom.tb.lib.gpu_settings import setting, sizes


@cocotb.test()
@cocotb.parametrize(
    causal=setting("causal", [False, True]),
    size=sizes("attention_sizes", [(2, 37, 20)]),  # Heads, tokens, and the width of a head.
)
async def attention_is_close_to_float64(dut, causal, size):
    tb = await GpuBench.start(dut)
    q = tb.input("q", size, np.float16)
    k = tb.input("k", size, np.float16)
    v = tb.input("v", size, np.float16)

    out = await tb.run(wl.ops.attention, q, k, v, causal=causal)  # warploom/kernels/attention.cu

    expected = refmodels.attention(q, k, v, causal)
    name = "attention causal" if causal else "attention"
    tb.report(name, size, out, expected, work=(attention_macs(q, causal), "MACs"))
    assert_close(out, expected, attention_tolerance(v))  # 1e-3, unless v is large.
    assert tb.counters["array_cycles"] > 0, "the systolic array has done no work"


@pytest.mark.parametrize("config", ["tiny", "default"])
def test_attention(config):
    simulate_gpu(__name__, config)
