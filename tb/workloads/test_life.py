"""Conway's Life through the whole GPU, against NumPy. ``make sim-life`` runs this file."""

import cocotb
import pytest

import warploom as wl
from warploom.bench.workloads import life_frames
from warploom.refmodels import workloads as refmodels
from warploom.tb.lib.gpu_bench import GpuBench, assert_same_bits
from warploom.tb.lib.gpu_run import simulate_gpu
from warploom.tb.lib.gpu_settings import setting, sizes

SIZES = sizes("life_sizes", [(45, 19)])
GENERATIONS = setting("generations", 3)


@cocotb.test()
@cocotb.parametrize(size=SIZES)
async def life_is_exact(dut, size):
    tb = await GpuBench.start(dut)
    width, height = size
    board = tb.input("board", (height, width), bool)

    last = await tb.run(wl.ops.life, board, GENERATIONS)  # Launches warploom/kernels/life.cu.

    expected = refmodels.life(board, GENERATIONS)
    work = tb.counters["thread_instructions"], "lanes"
    tb.report("life", f"{width}x{height}, {GENERATIONS} gen", last, expected, work)
    assert_same_bits(last, expected)


if setting("frames", True):  # `warploom sim` wants them only for --gif.

    @cocotb.test()
    @cocotb.parametrize(size=SIZES)
    async def every_frame_is_exact(dut, size):
        tb = await GpuBench.start(dut)
        board = tb.input("board", size[::-1], bool)

        outcome = await tb.solve(life_frames(board, GENERATIONS))

        assert outcome.passed, "a frame differs from NumPy's"


@pytest.mark.parametrize("config", ["tiny", "default"])
def test_life(config):
    simulate_gpu(__name__, config)
