"""The sequential test and the sharing of time, on seeded numbers."""

import importlib.util
import math
from itertools import islice
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perfwatch.measure.engine.rounds import side_orders
from perfwatch.model.ratios import Finding, log_threshold
from perfwatch.verdicts.allocation import allocate, is_clear, missing_rounds, tolerances
from perfwatch.verdicts.evidence import (
    FALSE_FLAG_RATE,
    REPEAT_BETS,
    SIGN_BETS,
    SIZE_BETS,
    STAKES,
    log_evidence,
)
from perfwatch.verdicts.paired import as_table, assess, round_change, round_value

ROUNDS = st.lists(st.floats(-1, 1), min_size=1, max_size=40)


def judged(changes, shards=1):
    table = as_table(changes) if isinstance(changes, list) else changes
    return assess(table, np.full(len(table), log_threshold(2)), shards)


def rounds_to_prove(changes, shards=1):
    looks = range(1, changes.shape[1] + 1)
    return next(n for n in looks if judged(changes[:, :n], shards).finding[0] == Finding.HIGHER)


@pytest.fixture(scope="module")
def simulated(checkout):
    spec = importlib.util.spec_from_file_location("simulated", checkout / "evaluation/simulated.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


PROCESSES = {
    "gaussian": lambda random, shape: random.normal(0, 0.05, shape),
    "heavy-tailed": lambda random, shape: random.standard_cauchy(shape) * 0.02,
    "two-level": lambda random, shape: random.choice([0, 0.7], shape),
    "three-level": lambda random, shape: random.choice([0, 0.1, 0.2], shape),
}


@pytest.mark.parametrize("noise", PROCESSES)
def test_the_bets_are_fair_whatever_a_process_does(noise):
    base, head = PROCESSES[noise](np.random.default_rng(1), (2, 20_000, 16))
    evidence = log_evidence(head - base, (head + base) / 2, {0: np.ones(20_000)})
    growth = np.exp(evidence) / (FALSE_FLAG_RATE * STAKES[0])
    assert 0 < (growth >= 20).mean() <= 1 / 20 and (growth >= 200).mean() <= 1 / 200


def test_a_rounds_value_does_not_show_which_side_is_which():
    assert round_value([1, 2, 9], [8]) == round_value([8], [1, 2, 9]) == pytest.approx(math.log(4))
    assert math.isnan(round_value([0], [3]))


def test_the_stakes_add_up_to_the_error_rate():
    assert sum(STAKES.values()) == pytest.approx(1)
    assert sum(bet[0] for bet in (*SIGN_BETS, *SIZE_BETS, *REPEAT_BETS)) == pytest.approx(1)


@pytest.mark.parametrize("rows", [1, 30, 3000])
def test_one_suspect_is_proven_in_six_rounds_in_any_suite(rows):
    changes = np.random.default_rng(rows).normal(0, 0.01, (rows, 12))
    changes[0] += math.log(1.3)
    assert rounds_to_prove(changes) == 6


def test_suspects_are_proven_together_and_shards_share_the_error_rate():
    one = rounds_to_prove(np.full((1, 20), 0.3))
    assert one == rounds_to_prove(np.full((50, 20), 0.3))
    assert one < rounds_to_prove(np.full((1, 20), 0.3), 50)


def test_suspects_that_come_to_nothing_do_not_help_another():
    changes = np.full((50, 20), 0.3)
    changes[1:, 1:] = 0
    assert rounds_to_prove(changes) > rounds_to_prove(changes[:1])


@pytest.mark.parametrize("alike", [0, 1])
def test_the_bound_holds_for_rows_together_however_alike_they_are(alike):
    random, rows, rate, flags = np.random.default_rng(3), 8, 0.1, 0
    shares = {0: np.full(rows, rate / rows / FALSE_FLAG_RATE / STAKES[0])}
    for _ in range(300):
        changes = random.normal(0, 0.05, (1 if alike else rows, 9)) + np.zeros((rows, 1))
        looks = (changes[:, :n] for n in (3, 6, 9))
        flags += any(log_evidence(one, 0 * one, shares, True).max() >= 0 for one in looks)
    assert 0 < flags <= rate * 300


def test_each_side_goes_first_once_in_two_rounds_by_a_coin():
    firsts = [order[0] for order in islice(side_orders(Random(0)), 200)]
    assert all(a != b for a, b in zip(firsts[::2], firsts[1::2], strict=True))
    assert 35 < firsts[::2].count("base") < 65


def test_a_cost_of_going_first_is_flagged_only_under_an_unfair_order(simulated):
    noise = simulated.NOISES["the first side is 6% slower"]

    def flagged(orders):
        runs = (simulated.paired_run(noise, np.zeros(3), seed, orders) for seed in range(30))
        return sum(map(simulated.flags_any, runs))

    assert (flagged(side_orders), flagged(simulated.base_first)) == (0, 30)


def test_three_percent_is_caught_at_moderate_noise():
    changes = np.random.default_rng(2).normal(math.log(1.03), 0.012, (200, 30))
    assert (judged(changes).finding == Finding.HIGHER).mean() > 0.95


def test_a_certain_change_below_the_threshold_is_unchanged():
    assert judged([[0.01] * 40]).finding[0] == Finding.WITHIN


def test_an_open_rows_interval_includes_no_change():
    (estimate,) = judged([[0.1, 0.11, 0.12, 0.1]]).estimates()
    assert estimate.finding == Finding.OPEN and estimate.low == 0 and estimate.high > 0.1


@pytest.mark.parametrize("rounds", [4, 6, 12])
def test_the_interval_covers_the_truth(rounds):
    state = judged(np.random.default_rng(4).normal(0.1, 0.05, (4000, rounds)))
    assert 0.93 < (abs(state.change - 0.1) < state.margin).mean() < 0.97


@given(ROUNDS, ROUNDS)
def test_the_estimate_is_the_trimmed_mean_whatever_the_other_rows_lengths(first, second):
    expected = [stats.trim_mean(row, 0.2 - 0.1 / len(row)) for row in (first, second)]
    state = judged([first, second])
    assert (np.isclose(state.change, expected, rtol=0, atol=1e-12) | (state.gap > 0)).all()


@given(st.integers(0, 10_000), st.floats(-0.2, 0.2))
def test_swapping_the_sides_mirrors_the_finding(seed, change):
    changes = np.random.default_rng(seed).normal(change, 0.02, (1, 20))
    mirror = {Finding.HIGHER: Finding.LOWER, Finding.LOWER: Finding.HIGHER}
    finding = judged(changes).finding[0]
    assert judged(-changes).finding[0] == mirror.get(finding, finding)


def test_a_round_is_the_median_of_its_pairs():
    assert round_change([1, 10, 100], [1.1, 11, 900]) == pytest.approx(math.log(1.1))


SUITE = {
    "cleared": [0.0] * 5,
    "flagged": [0.1] * 20,
    "a little noisy": [0.03, -0.03] * 3,
    "could hide much": [0.08, -0.08] * 3,
    "five of seven far out": [0.26, 0.27, -0.05, 0.25, 0.0, 0.26, 0.28],
    "suspect": [0.05, 0.051, 0.049, 0.05],
    "young": [0.0, 0.001],
}


@pytest.mark.parametrize(
    ("used", "is_strict", "left_out"),
    [
        (0.1, False, []),
        (0.6, False, ["a little noisy"]),
        (1.5, False, ["a little noisy", "could hide much"]),
    ],
)
def test_time_goes_where_the_doubt_is(used, is_strict, left_out):
    chosen = allocate(judged(list(SUITE.values())), used, is_strict=is_strict)
    found = [name for name, wanted in zip(SUITE, chosen, strict=True) if not wanted]
    assert found == ["cleared", "flagged", *left_out]


def test_a_row_that_runs_the_edit_is_given_up_later_than_one_that_does_not():
    leaning = [0.09, 0.01, 0.05, 0.07, 0.0, 0.05, 0.06, 0.03, 0.02, 0.08, 0.0, 0.04]
    state = judged([leaning, leaning, *[[0.03, -0.03] * 6] * 10])
    chosen = allocate(state, 1.5, is_strict=False, affected=np.arange(12) == 0)
    assert np.flatnonzero(chosen).tolist() == [0]


def test_a_row_that_looks_changed_is_measured_past_the_planned_time():
    state = judged([[0.038, 0.047, 0.075, 0.194, 0.043, 0.061], [0.004, 0.001, 0.014, 0.151]])
    assert not state.is_probable[0]
    assert allocate(state, 0.9, is_strict=False).tolist() == [True, False]


def test_a_round_may_be_less_exact_for_a_large_change_but_not_for_two_levels():
    quiet, levels, large = tolerances(judged([[0, 0.001] * 3, [0.2, 0, -0.2] * 2, [1, 1.01] * 3]))
    assert quiet < levels < log_threshold(2) < large


def test_one_unlucky_round_does_not_end_a_row_whose_others_agree():
    state = judged([[0.05, 0.048, -0.04, 0.051], [0.001, 0.002, -0.09, 0]])
    assert allocate(state, 2, is_strict=False).tolist() == [True, False]


def test_under_a_hard_limit_a_suspect_is_proven_first():
    state = judged([[0.34, 0.33], *[[0.003, -0.004]] * 29])
    assert np.flatnonzero(allocate(state, 0.5, is_strict=True)).tolist() == [0]


def test_the_rounds_that_are_said_to_be_missing_are_enough():
    changes = np.random.default_rng(5).normal(0, 0.02, (30, 30))
    changes[0] += 0.2
    for taken in range(1, rounds_to_prove(changes)):
        assert taken + missing_rounds(judged(changes[:, :taken]))[0] >= rounds_to_prove(changes)


def test_a_large_change_in_much_noise_lacks_only_its_proof_and_no_narrow_interval():
    assert missing_rounds(judged([[1.1, 2.3, 1.4, 2.2]]))[0] < 15


def test_only_a_row_that_is_far_out_of_its_noise_gets_short_visits():
    rows = [[0.1, 0.11, 0.1], [-0.1] * 4, [0.1], [0.1, 0.1, 0.01], [0.1, -0.1, 0.1]]
    assert list(is_clear(judged(rows))) == [True, True, False, False, False]


def test_a_clear_change_with_a_few_contrary_rounds_is_measured_until_it_is_proven():
    rounds, taken = [0.1, 0.11, -0.06, 0.09, 0.1, 0.12] * 10, 1
    while allocate(judged([rounds[:taken]]), 2, is_strict=False)[0]:
        taken += 1
    assert judged([rounds[:taken]]).finding[0] == Finding.HIGHER


def two_levels(gap, slow_on_base, slow_on_head, rounds, rows=100):
    random = np.random.default_rng(6)
    base, head = (random.random((rows, rounds)) < share for share in (slow_on_base, slow_on_head))
    return math.log1p(gap) * (1.0 * head - base) + random.normal(0, 0.003, (rows, rounds))


@pytest.mark.parametrize(("gap", "slow"), [(0.13, 0.5), (0.3, 0.5), (0.2, 0.25)])
def test_a_change_far_below_the_gap_of_two_levels_is_proven_and_measured(gap, slow):
    state = judged(two_levels(gap, slow, slow, 32) + math.log(1.05))
    is_right = (abs(state.change - math.log(1.05)) < 0.005) & (state.finding == Finding.HIGHER)
    assert is_right.mean() > 0.9
    assert np.median(np.expm1(state.gap)) == pytest.approx(gap, abs=0.01)


def test_a_small_change_on_blurred_levels_is_not_given_up_when_the_time_is_over():
    random = np.random.default_rng(3)
    changes = two_levels(0.2, 0.5, 0.5, 8) + math.log(1.05)
    state = judged(changes + random.normal(0, 0.02, changes.shape))
    assert (allocate(state, 2, is_strict=False) | ~state.is_open).mean() > 0.93


def test_the_rounds_own_values_speed_up_the_proof_of_half_the_gap():
    random = np.random.default_rng(4)
    shape, thresholds = (2, 60, 28), np.full(60, log_threshold(2))
    base, head = 0.2 * random.integers(2, size=shape) + random.normal(0, 0.003, shape)
    head += 0.1
    with_values, without = (
        (assess(head - base, thresholds, values=values).finding == Finding.HIGHER).mean()
        for values in ((head + base) / 2, None)
    )
    assert with_values > 0.8 and without < 0.4


@pytest.mark.parametrize(("slow_on_head", "flagged"), [(0.7, 0), (1, 0.9)])
def test_the_slow_level_more_often_is_never_unchanged(slow_on_head, flagged):
    finding = judged(two_levels(0.2, 0.3, slow_on_head, 40)).finding
    assert set(finding) <= {Finding.HIGHER, Finding.OPEN}
    assert (finding == Finding.HIGHER).mean() > flagged


def test_levels_that_both_sides_share_are_named_and_get_more_rounds():
    random = np.random.default_rng(9)
    values = np.log([[1, 1.2, 1, 1, 1.2, 1, 1.2, 1.2], [1] * 8]) + random.normal(0, 0.004, (2, 8))
    changes, thresholds = random.normal(0, 0.002, (2, 8)), np.full(2, log_threshold(2))
    early, late = (assess(changes[:, :n], thresholds, values=values[:, :n]) for n in (4, 8))
    assert list(early.finding) == [Finding.OPEN, Finding.WITHIN]
    assert allocate(early, 2, is_strict=False)[0]
    assert list(late.finding) == [Finding.WITHIN] * 2
    assert np.expm1(late.gap) == pytest.approx([0.2, 0], abs=0.02)


def test_a_machines_slow_phases_are_not_called_levels():
    lasting, uneven = [1, 1, 1, 1.8, 1.8, 1.8, 1, 1], [1, 1.8, 1.04, 1.75, 1.87, 0.97, 1.8, 1.02]
    state = assess(np.zeros((2, 8)), np.full(2, log_threshold(2)), values=np.log([lasting, uneven]))
    assert not state.gap.any()


@pytest.mark.parametrize("noise", ["gaussian", "heavy-tailed"])
@pytest.mark.parametrize("rounds", [5, 8, 20])
def test_one_level_is_seldom_taken_for_two(noise, rounds):
    base, head = PROCESSES[noise](np.random.default_rng(7), (2, 500, rounds))
    state = assess(head - base, np.full(500, log_threshold(2)), values=(head + base) / 2)
    assert (state.gap > 0).mean() < 0.02


@given(st.lists(st.sampled_from([0, 0.0005, -0.001, 0.019, 0.03]), min_size=1, max_size=6))
def test_a_row_is_unchanged_exactly_if_its_interval_lies_within_the_threshold(rounds):
    (estimate,) = judged([rounds]).estimates()
    is_within = max(-estimate.low, estimate.high) <= log_threshold(2)
    assert is_within == (estimate.finding == Finding.WITHIN)
    assert not (is_within and len(rounds) < (4 if any(rounds) else 3))
