"""The sequential test behind `continuous`: the evidence that a row has changed.

It is a test by betting. Each bet is fair on identical code, so by Ville's inequality the chance
that it ever multiplies its stake by K is at most 1/K, however often it is looked at.
docs/method.md explains it.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The share of reports on identical code that may flag a change. It is the sum of all stakes.
FALSE_FLAG_RATE = 0.004
# After this many rounds this share of it is staked, on the rows that look changed by then.
# Only later rounds count towards that stake, so one suspect is proven as quickly in any suite.
# A clear change then takes six rounds, as does the permutation test of all its processes.
STAKES = {0: 0.04, 1: 0.56, 2: 0.13, 4: 0.13, 6: 0.08, 10: 0.06}
# Bets on a round's sign: (weight, the share that is bet, the log ratio that wins in full). The
# first grows fastest on a quiet runner, the last where one round in three points the wrong way.
SIGN_BETS = ((0.1, 0.95, 0.01), (0.12, 0.85, 0.04), (0.05, 0.55, 0.12))
# Bets that a round repeats the size of the earlier ones: (weight, the share that is bet, width).
SIZE_BETS = ((0.45, 0.96, 2), (0.1, 0.8, 3))
# Bets that a round is nearer to the earlier ones than it would be with its sides swapped: (weight,
# the share that is bet, what counts as near). They win on two levels, whose rounds point both ways.
REPEAT_BETS = ((0.04, 0.95, 0.005), (0.14, 0.9, 0.03))
# Those set like against like: an earlier round counts in full if its own values were about this
# near, and at least by this share, since the machine's speed may have changed.
LIKE_VALUES, LEAST_WEIGHT = 0.04, 0.03


def log_evidence(
    changes: Floats,
    values: Floats,
    shares: Mapping[int, Floats],
    may_be_flagged: NDArray[np.bool_] | bool = False,
) -> Floats:
    """For each row, the log of the most that its bets on an increase were worth. 0 is a proof.

    `values` has the mean log of each round's two sides, which swapping them leaves as it is.
    `shares` has each row's share of each of STAKES. It must not depend on the row's later rounds.
    The bound holds for the sum of all bets. So k rows that `may_be_flagged` are proven together
    once each is worth 1/k (Wang and Ramdas's e-BH).
    """
    growth = _log_growth(changes, np.nan_to_num(values))
    worth = np.full(growth.shape, -np.inf)
    for rounds, share in shares.items():
        with np.errstate(divide="ignore"):
            staked = np.log(FALSE_FLAG_RATE * STAKES[rounds] * share)
        since = growth[:, rounds:] - growth[:, [rounds]] + staked[:, None]
        worth[:, rounds:] = np.logaddexp(worth[:, rounds:], since)
    now = np.where(may_be_flagged, worth[:, -1], -np.inf)
    sizes = np.log(np.arange(1, len(now) + 1))
    together = sizes[np.sort(now)[::-1] + sizes >= 0].max(initial=0)
    most: Floats = np.maximum(worth.max(axis=1), now + together)
    return most


def _log_growth(changes: Floats, values: Floats) -> Floats:
    """The log of what a stake of 1 on all bets is worth, before each round and after the last."""
    outcomes = np.nan_to_num(changes)
    payoffs = [
        (weight, 1 + bet * np.clip(outcomes / scale, -1, 1)) for weight, bet, scale in SIGN_BETS
    ]
    expected = np.zeros_like(outcomes)
    for column in range(1, outcomes.shape[1]):
        expected[:, column] = np.median(outcomes[:, :column], axis=1)
    on_sign = 1 + 0.8 * np.sign(outcomes)
    for weight, bet, width in SIZE_BETS:
        # Of any width + 1 values, two differ by less than `low` or by more than width * low. So
        # the difference of two independent draws from any one distribution lies between the two
        # with a chance of at most (1 - 1 / width) / 2 (Motzkin and Straus).
        low = 2 * expected / (1 + width)
        on_size = ((low < outcomes) & (outcomes < width * low)) * 2 / (1 - 1 / width)
        is_placed = (expected > 0) & ~np.isnan(changes)
        payoffs.append((weight, np.where(is_placed, bet * on_size + (1 - bet) * on_sign, on_sign)))
    alike = _nearness(values[:, :, None] - values[:, None, :], LIKE_VALUES)
    counts = np.tri(changes.shape[1], k=-1) * np.maximum(alike, LEAST_WEIGHT)
    for weight, bet, near in REPEAT_BETS:
        payoffs.append((weight, 1 + bet * _repeats(changes, counts, near)))
    logs = [math.log(weight) + np.cumsum(np.log(payoff), axis=1) for weight, payoff in payoffs]
    return np.pad(np.logaddexp.reduce(logs), ((0, 0), (1, 0)))


def _nearness(distance: Floats, near: float) -> Floats:
    return 1 / (1 + (distance / near) ** 2) ** 2


def _repeats(changes: Floats, counts: Floats, near: float) -> Floats:
    """For each round, from -1 to 1. Swapping its sides reverses the sign, so the bet is fair.

    `counts` says how much each earlier round counts for it.
    """
    now, earlier = changes[:, :, None], changes[:, None, :]
    as_measured, swapped = (
        np.nansum(counts * _nearness(distance, near), axis=2)
        for distance in (now - earlier, now + earlier)
    )
    # Little is bet on a round that is far from all of them.
    outcomes: Floats = (as_measured - swapped) / (as_measured + swapped + 0.05)
    return outcomes
