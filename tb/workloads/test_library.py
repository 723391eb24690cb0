"""A kernel of the library through the whole GPU, as in ``warploom sim softmax``.

Its data, its model and its check are in ``warploom/bench/catalogue``.
"""

import cocotb

from warploom.bench.catalogue import ENTRIES
from warploom.tb.lib.gpu_bench import GpuBench
from warploom.tb.lib.gpu_run import simulate_gpu
from warploom.tb.lib.gpu_settings import setting, sizes

KERNEL = setting("kernel", "softmax")


@cocotb.test()
@cocotb.parametrize(size=sizes("kernel_sizes", [ENTRIES[KERNEL].small]))
async def kernel_matches_numpy(dut, size):
    tb = await GpuBench.start(dut)

    outcome = await tb.solve(ENTRIES[KERNEL].pose(tb.data, *size))

    assert outcome.passed, f"{KERNEL} is off by up to {outcome.error:g}"


def test_library():
    simulate_gpu(__name__)
