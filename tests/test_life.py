"""``ops.life``, and the NumPy answer that it is held to."""

from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.ops import game_of_life
from warploom.refmodels import workloads

BASELINE = Path(__file__).parents[1] / "benchmarks" / "baselines" / "life_naive.cu"


def random_board(rng, shape):
    return (rng.random(shape) < 0.4).astype(np.uint8)


def assert_life(device, board, generations):
    on_device = device.asarray(board)
    result = wl.ops.life(on_device, generations).get()
    np.testing.assert_array_equal(result, workloads.life(board, generations), strict=True)
    assert (on_device.get() == board).all()


def test_the_reference_moves_a_glider_round_the_torus():
    board = np.zeros((6, 7), np.uint8)
    board[[3, 4, 5, 5, 5], [5, 6, 4, 5, 6]] = 1
    assert (workloads.life(board, 8) == np.roll(board, (2, 2), axis=(0, 1))).all()


@pytest.mark.parametrize(
    ("shape", "generations"),
    [((3, 3), 1), ((5, 4), 0), ((32, 32), 4), ((33, 70), 3), ((300, 36), 2)],
    ids=str,
)
def test_life_is_exact(gpu, rng, shape, generations):
    assert_life(gpu, random_board(rng, shape), generations)


def test_life_in_lock_step(checked, rng):
    assert_life(checked, random_board(rng, (140, 20)), 2)


def test_every_small_height_and_awkward_width(emu, rng):
    for height in [*range(3, 70), 1000, 4099]:
        assert_life(emu, random_board(rng, (height, rng.choice([3, 4, 31, 33, 64, 129]))), 2)


def test_any_byte_but_zero_is_alive(emu, rng):
    for width in (20, 21):
        board = random_board(rng, (40, width)) * rng.choice(np.uint8([1, 2, 128, 255]), (40, width))
        assert_life(emu, board, 1)


def test_generations_carry_over_from_batch_to_batch(emu, rng, monkeypatch):
    monkeypatch.setattr(game_of_life, "_GENERATIONS_AT_ONCE", 4)
    for generations in (4, 5, 11):
        assert_life(emu, random_board(rng, (30, 30)), generations)


def test_the_baseline_agrees(gpu, rng):
    board = random_board(rng, (19, 45))
    out = gpu.empty(board.shape, np.uint8)
    gpu.compile(BASELINE).kernel("life_naive")((2, 3), (32, 8), (gpu.asarray(board), out, 45, 19))
    assert (out.get() == workloads.life(board, 1)).all()


@pytest.mark.parametrize(
    ("shape", "dtype", "generations", "message"),
    [
        ((2, 9), np.uint8, 1, "at least 3 x 3"),
        ((9,), np.uint8, 1, "must be 2-D"),
        ((4, 4), np.int32, 1, "must be uint8"),
        ((4, 4), np.uint8, -1, "from 0 up"),
        ((4, 4), np.uint8, 1.5, "must be an integer"),
    ],
)
def test_bad_operands(emu, shape, dtype, generations, message):
    with pytest.raises(wl.InputError, match=message):
        wl.ops.life(emu.zeros(shape, dtype), generations)
