"""Unpaired verdicts where main's history shows more than Gaussian noise."""

import numpy as np
import pytest

from perfwatch.model import Result, Status
from perfwatch.model.ratios import Finding
from perfwatch.verdicts import unpaired


def slower(values, head):
    """The columns in which `head` is called slower than the last row of the history `values`."""

    def side(value):
        return [Result("b", {}, Status.OK, "seconds", value)]

    rows = [
        unpaired.Evidence(side(past[-1]), side(value), past.tolist(), 0.02)
        for past, value in zip(values.T, head, strict=True)
    ]
    found = enumerate(unpaired.estimate_all(rows))
    return [column for column, estimate in found if estimate.finding is Finding.HIGHER]


def quiet(random, shape=(101, 10)):
    return random.normal(1, 0.01, shape)


def spiky(random, shape=(101, 10)):
    return quiet(random) * np.where(random.random(shape) < 0.04, random.uniform(1.1, 1.7, shape), 1)


def slow_runs(random):
    return quiet(random) * random.choice([1, 1.5], (101, 1), p=[0.93, 0.07])


@pytest.mark.parametrize("noise", [spiky, slow_runs])
def test_what_main_does_by_itself_is_no_regression_and_more_than_that_is(noise):
    tables = [noise(np.random.default_rng(seed)) for seed in range(100)]
    assert sum(bool(slower(table[:-1], table[-1])) for table in tables) <= 2
    assert all(slower(table[:-1], [5, *table[-1, 1:]]) == [0] for table in tables[:10])


def test_one_row_stands_out_from_others_that_are_slow_together():
    table = slow_runs(np.random.default_rng(0))
    table[-2:] = 1
    assert slower(table[:-1], [1.15, *table[-1, 1:]]) == [0]


@pytest.mark.parametrize("commits", [slice(50, None), slice(30, 40), slice(-2, None)])
def test_a_step_in_main_hides_no_small_change(commits):
    table = quiet(np.random.default_rng(1))
    table[commits, 3:6] *= 10
    assert slower(table[:-1], table[-1] * [1.15, 1, 1, 1.15, *[1] * 6]) == [0, 3]


def test_one_wild_row_hides_no_change_in_the_others():
    random = np.random.default_rng(2)
    table = quiet(random)
    table[:, 9] *= random.choice([1, 8], 101, p=[0.8, 0.2])
    assert slower(table[:-1], table[-1] * [1.15, *[1] * 9]) == [0]


def test_a_row_that_spikes_rarely_raises_the_bar_for_itself_alone():
    table = np.random.default_rng(4).normal(1, 0.03, (151, 10))
    table[10:140:40, 9] *= 3
    assert slower(table[:-1], table[-1] * [1.5, *[1] * 8, 3]) == [0]


def test_a_row_with_no_history_of_its_own_is_held_to_the_runners_spikes():
    table = spiky(np.random.default_rng(3))
    table[:-2, 0], table[-2:, 0] = np.nan, (1, 1.45)
    assert slower(table[:-1], table[-1]) == []
