"""The cost model and the autotuner."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.bench import tuning_study
from warploom.ops.gemm import tuner as tuning
from warploom.ops.gemm.cost_model import CostModel, calibrated
from warploom.ops.gemm.problem import Problem
from warploom.ops.gemm.schedule import Schedule, Tiling, candidates
from warploom.ops.gemm.steps import count, joined
from warploom.ops.gemm.tuner import Tuner, example
from warploom.refmodels.workloads import gemm

DEFAULT, TINY = wl.Config(), wl.Config.load("tiny")


def test_calibration_recovers_prices_that_it_was_not_given():
    truth = replace(CostModel(), launch=1500, consumer=500, producer=450, line=1.6, activate=12)
    problems = [Problem.of(example(*shape)) for shape in tuning.CALIBRATION[::3]]
    work = joined([count(DEFAULT, x, candidates(DEFAULT, x, Schedule())[::9]) for x in problems])
    cycles = truth.predict(work)
    assert np.median(abs(CostModel().predict(work) / cycles - 1)) > 0.2
    assert np.median(abs(calibrated(work, cycles).predict(work) / cycles - 1)) < 0.01


def test_the_default_prices_still_fit_the_hardware():
    product = example(*tuning_study.HELD_OUT[0])
    problem = Problem.of(product)
    tilings = candidates(DEFAULT, problem, Schedule())[::12]
    predicted = CostModel().cycles(DEFAULT, problem, tilings)
    assert np.median(abs(predicted / Tuner(DEFAULT).measure(product, tilings) - 1)) < 0.05


def test_a_long_product_is_extrapolated():
    problem = Problem.of(example(4096, 4096, 4096))
    best = CostModel().cycles(DEFAULT, problem, candidates(DEFAULT, problem, Schedule())).min()
    assert 1 < best / (4096**3 / DEFAULT.macs_per_cycle) < 1.02


def test_steps_too_short_for_the_threads_are_seen_in_a_late_tile():
    problem = Problem.of(example(1, 768, 3072, then="none"))
    even, uneven = (Tiling(1, n, 16, 1, 2, 4) for n in (384, 256))
    assert CostModel().cycles(DEFAULT, problem, [even, uneven]).argmin() == 0


def test_a_choice_is_measured_once_for_each_config_and_toolchain(monkeypatch, tmp_path, rng):
    runs, measure = [], tuning._measure
    monkeypatch.setattr(tuning, "CALIBRATION", [(16, 16, 32), (8, 40, 20)])
    monkeypatch.setattr(tuning, "_toolchain", lambda: str(tmp_path))
    monkeypatch.setattr(tuning, "_measure", lambda *given: runs.append(given[2]) or measure(*given))
    a, b = rng.standard_normal((2, 40, 40)).astype("f2")
    with wl.Device("emu", TINY) as gpu:
        for _ in range(2):
            got = wl.ops.matmul(gpu.asarray(a), gpu.asarray(b), schedule="tuned").get()
            np.testing.assert_array_equal(got, gemm(a, b, numerics=TINY.numerics))
    trials = Tuner(TINY).trials(product := example(40, 40, 40))
    assert len(runs) == 3
    assert 1 < len(runs[2]) <= len(candidates(TINY, Problem.of(product), Schedule())) / 10
    assert trials[0].cycles == min(trial.cycles for trial in trials)

    monkeypatch.setattr(tuning, "_toolchain", lambda: f"another {tmp_path}")
    assert Tuner(TINY).trials(product) == trials
    assert len(runs) == 6


def test_the_recorded_study_is_of_held_out_shapes_and_meets_its_goals():
    assert not {x[:3] for x in tuning_study.HELD_OUT} & {x[:3] for x in tuning.CALIBRATION}
    searches = tuning_study.load(Path(__file__).parents[1] / "docs" / "tuning.json")
    assert len(searches) == len(tuning_study.HELD_OUT)
    assert np.median(np.concatenate([search.errors for search in searches])) < 0.05
    assert all(x.loss <= 0.03 and 10 * len(x.trials) <= len(x.measured) for x in searches)


@pytest.mark.parametrize("line", ["tune", "tune 4x4", "tune 0x4x4", "tune 4x4x4 --study here"])
def test_a_bad_command_line(warploom, line):
    status, _, error = warploom(line)
    assert status == 1
    assert "size" in error
