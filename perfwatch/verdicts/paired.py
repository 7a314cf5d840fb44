"""What a table of paired rounds shows. It has one log ratio for each row and round."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfwatch.model.ratios import Estimate, Finding, log_ratio
from perfwatch.verdicts import levels, swaps
from perfwatch.verdicts.distributions import special
from perfwatch.verdicts.evidence import STAKES, Floats, log_evidence

Bools = NDArray[np.bool_]

# No row is cleared on fewer rounds, but for a count or a size that is the same to the last digit.
MIN_ROUNDS, ROUNDS_FOR_EXACT = 4, 3
# Of every five rounds after the first, the lowest and the highest are left out of the estimate.
ROUNDS_A_TRIM = 5
# A row that could hide a change of this size is as good as not measured.
USEFUL_BOUND = math.log(1.25)
# A row is probably changed at this chance, or if its estimate is this large and its interval
# excludes 1.
PROBABLE, LARGE_CHANGE = 0.9, math.log(1.1)
# For that chance, the noise of the other rows counts as much as this many rounds of a row's own.
POOLED_ROUNDS = 3


def round_change(base: Sequence[float], head: Sequence[float]) -> float:
    """A round's one number: the median log ratio of its pairs of samples."""
    return statistics.median(log_ratio(*pair) for pair in zip(base, head, strict=False))


def round_value(base: Sequence[float], head: Sequence[float]) -> float:
    """The mean log of a round's two sides. NaN unless both are positive."""
    medians = statistics.median(base), statistics.median(head)
    return sum(map(math.log, medians)) / 2 if min(medians) > 0 else math.nan


def as_table(changes: Sequence[Sequence[float]]) -> Floats:
    """Rows of unequal length, padded with NaN."""
    table = np.full((len(changes), max([1, *map(len, changes)])), np.nan)
    for row, values in zip(table, changes, strict=True):
        row[: len(values)] = values
    return table


def is_useless(bounds: Floats | float, thresholds: Floats | float) -> Bools:
    """Given how much worse each row could be, as a log."""
    return np.greater(bounds, np.maximum(USEFUL_BOUND, thresholds))


@dataclass(frozen=True)
class Assessment:
    """One entry a row."""

    thresholds: Floats
    rounds: NDArray[np.intp]
    change: Floats
    margin: Floats  # half of the 95% interval
    noise: Floats  # the scatter of its rounds, with that of its levels
    is_mostly_past: Bools  # most of its rounds are past its threshold, on one side
    evidence: Floats  # as a log; 0 is a proof
    chance: Floats  # roughly, that it is past its threshold. It never flags or clears a row
    informational: Bools
    gap: Floats  # between the two levels that its processes settle on, as a log; else 0
    least_rounds: NDArray[np.intp]  # that can clear it
    whole_runs: bool = False

    @property
    def finding(self) -> NDArray[np.int64]:
        size = np.abs(self.change)
        flagged = (self.evidence >= 0) & (size > self.thresholds) & (size > self.margin)
        within = size + self.margin <= self.thresholds
        return np.select(
            [flagged & (self.change > 0), flagged, within],
            [Finding.HIGHER, Finding.LOWER, Finding.WITHIN],
            Finding.OPEN,
        )

    @property
    def is_open(self) -> Bools:
        return np.equal(self.finding, Finding.OPEN)

    @property
    def is_probable(self) -> Bools:
        """Probably changed, but not proven."""
        size = np.abs(self.change)
        is_large = (size > LARGE_CHANGE) & (size > self.margin) & (self.rounds >= MIN_ROUNDS)
        return self.is_open & (size > self.thresholds) & ((self.chance >= PROBABLE) | is_large)

    @property
    def is_unbounded(self) -> Bools:
        return self.is_open & is_useless(np.abs(self.change) + self.margin, self.thresholds)

    def estimates(self) -> list[Estimate]:
        found = []
        for change, margin, finding in zip(self.change, self.margin, self.finding, strict=True):
            low, high = float(change - margin), float(change + margin)
            if finding == Finding.OPEN:
                # One 95% interval in twenty excludes the truth, so it must not read as a finding.
                low, high = min(low, 0.0), max(high, 0.0)
            found.append(Estimate(float(change), low, high, Finding(finding)))
        return found


def assess(
    changes: Floats,
    thresholds: Floats,
    shards: int = 1,
    *,
    whole_runs: bool = False,
    totals: int = 0,
    informational: Sequence[bool] = (),
    values: Floats | None = None,
) -> Assessment:
    """It may be asked after every round, at no cost in error. The shards share the error rate.

    With `whole_runs` each column comes from one pair of processes, as a program's rounds do.
    Its last `totals` rows are sums of the others. `values` are by `round_value`.
    """
    like, gap = _like_with_like(changes, thresholds)
    plain = _summarise(changes)
    # Like levels clear no row, since a change in how often the slow one is taken would not show.
    is_shifted = (gap > 0) & (np.abs(like.change) > thresholds)
    pairs = zip(like, plain, strict=True)
    summary = _Summary(*(np.where(is_shifted, *pair) for pair in pairs))
    least_rounds = np.full(len(changes), MIN_ROUNDS)
    values = np.full_like(changes, np.nan) if values is None else values
    shared, is_certain = levels.find_shared_levels(values - changes / 2, thresholds)
    gap = np.where((gap == 0) & is_certain, shared, gap)
    least_rounds[shared > 0] = levels.ROUNDS_FOR_LEVELS
    candidates = np.abs(summary.change) > thresholds
    direction = np.sign(summary.change[candidates])
    shares = {0: np.full(len(direction), 1 / (2 * max(len(changes), 1) * shards))}
    for rounds in (rounds for rounds in STAKES if 0 < rounds < changes.shape[1]):
        early, _ = _like_with_like(changes[:, :rounds], thresholds)
        # Squared, or the many rows with a small chance would halve the one suspect's share.
        chance = _chance(early, thresholds, shards) ** 2
        agrees = np.sign(early.change[candidates]) == direction
        shares[rounds] = agrees * chance[candidates] / (shards * max(chance.sum(), 1e-18))
    if whole_runs:
        shares = {rounds: swaps.SEQUENTIAL_SHARE * share for rounds, share in shares.items()}
    margin = _margin(summary, thresholds, least_rounds)
    evidence = np.full(len(changes), -np.inf)
    evidence[candidates] = log_evidence(
        changes[candidates] * direction[:, None],
        values[candidates],
        shares,
        (np.abs(summary.change) > margin)[candidates],
    )
    if whole_runs:
        is_proven = swaps.proven_directions(changes, totals) * summary.change > 0
        evidence[is_proven] = np.maximum(evidence[is_proven], 0)
    past = np.count_nonzero(np.array([changes, -changes]) > thresholds[:, None], axis=2)
    return Assessment(
        whole_runs=whole_runs,
        thresholds=thresholds,
        rounds=summary.rounds,
        change=summary.change,
        margin=margin,
        noise=plain.error * np.sqrt(plain.rounds),
        is_mostly_past=past.max(axis=0) > plain.rounds / 2,
        evidence=evidence,
        chance=_chance(like, thresholds, shards),
        informational=np.array(informational or [False] * len(changes), bool),
        gap=gap,
        least_rounds=least_rounds,
    )


class _Summary(NamedTuple):
    rounds: NDArray[np.intp]
    change: Floats
    error: Floats  # 0 where there is no degree of freedom
    freedom: NDArray[np.intp]


def _like_with_like(changes: Floats, thresholds: Floats) -> tuple[_Summary, Floats]:
    """Without the gap of the rows that have two levels; and the gaps that are certain."""
    found = levels.find_levels(changes, thresholds)
    summary = _summarise(found.like_with_like)
    summary = summary._replace(freedom=summary.freedom - (found.gap > 0))
    return summary, np.where(found.is_certain, found.gap, 0)


def _margin(summary: _Summary, thresholds: Floats, least_rounds: NDArray[np.intp]) -> Floats:
    """Rounds that are too few to clear a row give no interval within its threshold."""
    rounds, change, error, freedom = summary
    critical = special().stdtrit(np.arange(freedom.max(initial=0) + 1), 0.975)[freedom]
    margin = np.where(freedom > 0, error * critical, np.inf)
    reach = np.abs(change) + margin
    needed = np.where(reach == 0, ROUNDS_FOR_EXACT, least_rounds)
    least = np.maximum(thresholds, 1e-9) * np.sqrt(least_rounds / np.maximum(rounds, 1))
    return np.where((rounds < needed) & (reach <= thresholds), least, margin)


def _summarise(changes: Floats) -> _Summary:
    """The trimmed mean, with its standard error by Tukey and McLaughlin."""
    rounds = np.count_nonzero(~np.isnan(changes), axis=1)
    ordered = np.sort(changes, axis=1)
    cut = np.maximum(rounds - 1, 0) // ROUNDS_A_TRIM
    kept = rounds - 2 * cut
    lowest = np.take_along_axis(ordered, cut[:, None], axis=1)
    highest = np.take_along_axis(ordered, (rounds - cut - 1)[:, None], axis=1)
    clipped = np.clip(ordered, lowest, highest)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = np.nansum(clipped, axis=1)
        mean = (total - cut * (lowest + highest)[:, 0]) / kept
        squares = np.nansum((clipped - (total / rounds)[:, None]) ** 2, axis=1)
        error = np.where(kept > 1, np.sqrt(squares / (kept * (kept - 1))), 0)
    return _Summary(rounds, np.nan_to_num(mean), error, np.maximum(kept - 1, 0))


def _chance(summary: _Summary, thresholds: Floats, shards: int) -> Floats:
    """By Bayes' rule: a row is unchanged, or its change is equally likely to be of any order.

    A few rounds say little about a row's noise, so the other rows' noise is mixed in.
    """
    rounds, change, error, freedom = summary
    size = np.abs(change)
    noises = (error * np.sqrt(rounds))[freedom > 0]
    if not noises.size:
        # After one round there is only the scatter between the rows.
        noises = np.append(1.5 * size[rounds > 0], 0)
    pooled = np.median(noises) ** 2 / np.maximum(rounds, 1)
    total = freedom + POOLED_ROUNDS
    scale = np.sqrt((freedom * error**2 + POOLED_ROUNDS * pooled) / total) + 1e-6
    if_changed = special().stdtr(total, (size - thresholds) / scale) / (8 * np.maximum(size, scale))
    # Student's density.
    tail = (1 + (size / scale) ** 2 / total) ** (-(total + 1) / 2)
    if_unchanged = special().poch(total / 2, 0.5) / np.sqrt(np.pi * total) * tail / scale
    log_ratios = np.log(if_changed + 1e-300) - np.log(if_unchanged + 1e-300)
    chance = np.zeros(len(change))
    # Where some rows have changed, it is likelier that others have too.
    for _ in range(3):
        odds = (1 + chance.sum() - chance) / max(len(change) * shards, 2)
        chance = np.where(rounds > 0, special().expit(np.log(odds) + log_ratios), 0)
    return chance
