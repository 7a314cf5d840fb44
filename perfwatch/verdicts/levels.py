"""Finds the rows whose processes each settle on one of two levels.

The machine's drift blurs the processes' own values, so the levels are first read from the rounds'
log ratios. Those take three values: the change where both processes are on one level, which is in
at least half of the rounds, and the change plus or minus the gap. Where a round's draw puts both
sides on one level, only their own values show it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfwatch.verdicts.evidence import Floats

# With fewer rounds, any values can be split into three groups.
LEAST_ROUNDS = 4
# By how much two levels must fit better than one, as a log likelihood: to be worth more rounds,
# and to be reported. A few blurred rounds often fit one level better.
POSSIBLE, CERTAIN = -2.5, 6
# Plain noise passes the first too, so that counts only for a gap of this size, as a log.
POSSIBLE_GAP = 0.1
# Outliers are no level. This many rounds must agree on the gap, to this share of it on average.
LEAST_UNLIKE, AGREEMENT = 3, 0.15
# Where two groups of rounds show, either could be the change. One at zero is this much likelier.
FOR_NO_CHANGE = 3
# Each side is as often the one on the slow level, within this many standard deviations. Otherwise
# the change is in how often that level is taken.
BALANCE = 3
# The rounds' own values may be on two levels if the gap is this many times their scatter. They then
# get this many rounds, which show whether they are, and whether head takes the slow one more often.
SHARP, ROUNDS_FOR_LEVELS = 15, 8
# They must also have changed their level this often, and scatter by less than this within one.
LEAST_SWITCHES, EVEN = 3, 0.01
# Values that repeat to the last digit would fit without bound.
LEAST_SCATTER = 1e-3


class Levels(NamedTuple):
    """One entry a row."""

    like_with_like: Floats  # its rounds, without the gap where their processes' levels differ
    gap: Floats  # as a log
    is_certain: NDArray[np.bool_]


def find_levels(changes: Floats, thresholds: Floats) -> Levels:
    """A row with one level, or two within its threshold, keeps its rounds and has a gap of 0."""
    found = Levels(changes.copy(), np.zeros(len(changes)), np.zeros(len(changes), bool))
    rows = np.flatnonzero(np.count_nonzero(~np.isnan(changes), axis=1) >= LEAST_ROUNDS)
    if not rows.size:
        return found
    table = changes[rows]
    # One of the quartiles lies among the rounds of like levels. The largest distance from there
    # may be an outlier's.
    starts = [(centre, far) for centre in (0.5, 0.25, 0.75) for far in (0.7, 0.9)]
    centres, fars = np.repeat(starts, len(rows), axis=0).T
    tried, preference = _fit(np.tile(table, (len(starts), 1)), centres, fars)
    best = preference.reshape(len(starts), -1).argmax(axis=0) * len(rows) + np.arange(len(rows))
    fits = tried.gap[best] > np.maximum(thresholds[rows], POSSIBLE_GAP * ~tried.is_certain[best])
    for values, own in zip(found, tried, strict=True):
        values[rows[fits]] = own[best[fits]]
    return found


def find_shared_levels(values: Floats, thresholds: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """From the log of each round's own value: each row's gap, else 0, and whether it is certain."""
    gaps, is_certain = np.zeros(len(values)), np.zeros(len(values), bool)
    rounds = np.count_nonzero(~np.isnan(values), axis=1)
    rows = np.flatnonzero(rounds >= LEAST_ROUNDS)
    table, rounds = values[rows], rounds[rows]
    if rows.size:
        is_high = table > (_quantile(table, 0.1) + _quantile(table, 0.9)) / 2
        low, high = (_quantile(np.where(one, table, np.nan), 0.5) for one in (~is_high, is_high))
        gap = np.nan_to_num(high - low)
        scatter, gap = _scatter(table - is_high * gap), gap[:, 0]
        fewer = np.minimum(is_high.sum(axis=1), rounds - is_high.sum(axis=1))
        fit = (rounds - 2) * np.log(_scatter(table) / scatter) - rounds * np.log(2)
        is_large = gap > 2 * thresholds[rows]
        # A machine has slow phases too, but they last for several rounds, and are less even.
        is_measured = ~np.isnan(table)
        switches = np.count_nonzero(np.diff(is_high, axis=1) & is_measured[:, 1:], axis=1)
        is_drawn = (switches >= LEAST_SWITCHES) & (scatter < EVEN)
        is_certain[rows] = is_large & is_drawn & (fit >= CERTAIN) & (fewer > 1)
        gaps[rows] = np.where(is_certain[rows] | (is_large & (gap > SHARP * scatter)), gap, 0)
    return gaps, is_certain


def _fit(table: Floats, centres: Floats, fars: Floats) -> tuple[Levels, Floats]:
    """From these quantiles of the rounds, and of their distances. Also which fit to prefer."""
    rounds = np.count_nonzero(~np.isnan(table), axis=1)
    centre = _quantile(table, centres)
    gap = _quantile(np.abs(table - centre), fars)
    for _ in range(2):
        distance = table - centre
        steps = np.where(np.abs(distance) > gap / 2, np.sign(distance), 0)
        gap = np.nan_to_num(_quantile(np.where(steps, np.abs(distance), np.nan), 0.5))
        folded = table - steps * gap
        centre = _quantile(folded, 0.5)
    unlike = np.count_nonzero(steps, axis=1)
    share = np.clip(unlike / rounds, 1e-9, 0.5)
    of_steps = unlike * np.log(share / 2) + (rounds - unlike) * np.log1p(-share)
    scatter = _scatter(folded)
    fit = (rounds - 2) * np.log(_scatter(table) / scatter) + of_steps
    preference = fit + np.where(np.abs(centre[:, 0]) < 2 * scatter, FOR_NO_CHANGE, 0)
    lead = np.abs(steps.sum(axis=1))
    is_possible = (fit >= POSSIBLE) & (unlike > 1) & (lead < BALANCE * np.sqrt(unlike))
    # Two groups of equal size are what a cost of going first makes.
    is_possible &= (lead < unlike) | (rounds - unlike > unlike + 1)
    misses = np.where(steps, np.abs(folded - centre), 0).sum(axis=1)
    is_certain = (fit >= CERTAIN) & (lead < unlike) & (unlike >= LEAST_UNLIKE)
    is_certain &= misses < AGREEMENT * gap[:, 0] * (unlike - 1)
    return Levels(folded, np.where(is_possible, gap[:, 0], 0), is_certain), preference


def _scatter(table: Floats) -> Floats:
    scatter: Floats = np.nanmean(np.abs(table - _quantile(table, 0.5)), axis=1)
    return np.maximum(scatter, LEAST_SCATTER)


def _quantile(table: Floats, share: Floats | float) -> Floats:
    """A column with one of each row's values. NumPy's own is slow where some are missing."""
    last = np.maximum(np.count_nonzero(~np.isnan(table), axis=1) - 1, 0)
    places: NDArray[np.intp] = np.rint(last * share).astype(np.intp)
    return np.take_along_axis(np.sort(table, axis=1), places[:, None], axis=1)
