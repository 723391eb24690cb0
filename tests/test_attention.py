"""ops.attention against float64."""

import numpy as np
import pytest

import warploom as wl
from warploom.arch.errors import InputError
from warploom.ops.ladders import attention as rungs
from warploom.ops.textbook.layers import multi_head_attention
from warploom.refmodels.workloads import attention

SHAPES = [(1, 1), (5, 3), (2, 2, 19, 10), (70, 17), (18, 128)]
CRAMPED = wl.Config(warps=2, blocks=1, shared_bytes=16384, accumulator_bytes=8192)


def random(shape):
    return np.random.default_rng(shape).standard_normal((3, *shape)).astype(np.float16)


def check(gpu, q, k, v, causal):
    got = wl.ops.attention(*map(gpu.asarray, (q, k, v)), causal=causal).get()
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, attention(q, k, v, causal), atol=1e-3, rtol=0)
    return got


@pytest.mark.parametrize("causal", [False, True])
def test_any_shape(gpu, causal):
    for shape in SHAPES:
        check(gpu, *random(shape), causal)


@pytest.mark.parametrize("config", ["tiny", "default", "large", CRAMPED], ids=lambda c: str(c)[:7])
def test_tiles_fit_any_config(config):
    with wl.Device("emu", config) as gpu:
        check(gpu, *random((4, 130, 64)), causal=True)
        check(gpu, *random((2, 97, 127)), causal=False)


def test_blocks_that_share_a_core(checked):
    check(checked, *random((4, 70, 24) if checked.config.cores > 1 else (2, 40, 8)), causal=True)


@pytest.mark.parametrize("size", [6, 30, 10000])
def test_scores_that_would_overflow_exp(gpu, size):
    q, k, v = random((70, 16))
    check(gpu, q * size, k * size, v, causal=size == 30)


def test_scores_that_are_all_far_below_zero(gpu):
    q, k, v = random((70, 8))
    check(gpu, q + 40, k - 40, v, causal=False)


def with_hopeless_keys(count):
    q, k, v = random((80, 8))
    q[:, 0], k[:count, 0] = 1, -np.inf
    return q, k, v


def test_whole_tiles_of_keys_may_score_minus_infinity(gpu):
    assert np.isfinite(check(gpu, *with_hopeless_keys(64), causal=False)).all()


def one_head(q, k, v):
    return multi_head_attention(q, k, v, (1, 1, *q.shape), [(0, 0, q.shape[1])] * 3)


@pytest.mark.parametrize(
    "kernel", [rungs.naive, rungs.fused, rungs.wide_loads, rungs.double_buffered, one_head]
)
def test_so_they_may_on_the_lanes(emu, kernel):
    operands = with_hopeless_keys(64)
    got = kernel(*(emu.asarray(x, np.float32) for x in operands)).get().reshape(80, 8)
    np.testing.assert_allclose(got, attention(*operands), atol=1e-5)


def test_a_query_with_no_key_to_attend_to_gives_nan(emu):
    operands = with_hopeless_keys(80)
    assert np.isnan(wl.ops.attention(*map(emu.asarray, operands)).get()).all()
    assert np.isnan(one_head(*(emu.asarray(x, np.float32) for x in operands)).get()).all()


def test_many_faint_keys_still_count():
    """Each weighs less than half of FP16's smallest number, but together they matter."""
    q, k, v = np.zeros((3, 2048, 1), np.float16)
    q[:], k[0], v[1:] = 1, 17.4, 100
    with wl.Device("emu") as gpu:
        assert check(gpu, q, k, v, causal=False).min() > 5e-3


@pytest.mark.parametrize(
    ("shapes", "dtype", "message"),
    [
        ([(4, 8)] * 3, "f4", "q must be float16, got float32"),
        ([(4, 8), (5, 8), (5, 8)], "f2", "must have one shape"),
        ([(8,)] * 3, "f2", "must have one shape"),
        ([(4, 129)] * 3, "f2", "d must be from 1 to 128, got 129"),
    ],
)
def test_bad_operands_are_named(shapes, dtype, message):
    with wl.Device("emu", "tiny") as gpu, pytest.raises(InputError, match=message):
        wl.ops.attention(*(gpu.zeros(shape, dtype) for shape in shapes))
