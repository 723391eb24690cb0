"""Every workload through the whole chip, driven by cocotb as ``warploom sim`` does it."""

import numpy as np
import pytest

import warploom as wl
from warploom.bench.workloads import attention, gemm, life_frames, matadd
from warploom.tb.workloads.job_folder import run_under_cocotb


@pytest.mark.parametrize("preset", ["tiny", "default"])
def test_workloads_match_numpy(preset):
    rng = np.random.default_rng(3)
    q, k, v = rng.standard_normal((3, 2, 37, 20)).astype(np.float16)
    workloads = [
        matadd(*rng.standard_normal((2, 5, 7), np.float32)),
        gemm(q[0], k[0].T),
        gemm(np.full((9, 3), -128, np.int8), np.full((3, 7), -128, np.int8)),
        attention(q, k, v, causal=True),
        life_frames(rng.integers(0, 2, (19, 45), np.uint8), 3),
    ]
    outcomes = run_under_cocotb(workloads, wl.Config.load(preset))
    assert [outcome.passed for outcome in outcomes] == [True] * 5
    assert all(0 < outcome.share < 1 for outcome in outcomes)
    assert (outcomes[2].output == 3 * 128 * 128).all()
    assert len(outcomes[4].output) == 4


def test_an_error_inside_the_simulator_comes_out_as_itself():
    ones = np.ones((64, 64), np.float16)
    with pytest.raises(wl.Timeout):
        run_under_cocotb([gemm(ones, ones)], wl.Config.load("tiny"), max_cycles=500)
