"""The check that every problem is held to."""

import pickle

import numpy as np
import pytest

from warploom.bench.catalogue import ENTRIES
from warploom.bench.problem import EQUAL, SAME_BITS, Check
from warploom.bench.random_data import RandomData


@pytest.mark.parametrize(
    ("check", "got", "expected", "verdict"),
    [
        (EQUAL, [np.nan, np.inf, -0.0], [np.nan, np.inf, 0.0], (0, True)),
        (SAME_BITS, [-0.0], [0.0], (0, False)),
        (EQUAL, [1.0], [1.0, 1.0], (np.inf, False)),
        (Check(9), [np.nan], [1.0], (np.inf, False)),
        (Check(np.array([1, 0])), [2.0, 1.0], [1.0, 1.0], (1, True)),
        (Check(np.array([1, 0])), [1.0, 2.0], [1.0, 1.0], (1, False)),
        (Check(relative=0.25), [1.0, 4.0], [0.0, 4.0], (1, True)),
        (Check(relative=0.25), [1.0, np.inf], [0.0, np.inf], (1, False)),
    ],
)
def test_a_check_gives_the_largest_error_and_a_verdict(check, got, expected, verdict):
    assert check.judge(np.array(got), np.array(expected)) == verdict


def test_every_problem_of_the_catalogue_can_be_sent_to_a_simulator():
    for name, family in ENTRIES.items():
        problem = family.pose(RandomData(0, 2**30), *family.small)
        assert pickle.loads(pickle.dumps(problem)).name == name
