"""What a series' history says of two of its values: their levels, and the changes between them.

Positions count main's measured commits. The page Compare gets these numbers, and subtracts them.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfwatch.history.bands import Band
from perfwatch.history.level_changes import REACH
from perfwatch.history.ranks import Array
from perfwatch.history.steps import SHORTEST_EXCURSION
from perfwatch.model import Changes, Levels, SeriesId, Verdict
from perfwatch.model.ratios import BOUNDLESS, Estimate, Finding, log_ratio

# In standard deviations: half of the band, a step that the search would find, and a level's error.
HALF_BAND, FOUND, LEVEL_ERROR = 1.645, 5.0, 2.0
# Of a step with fewer values on one side, the search sees only the plainest.
SETTLED = SHORTEST_EXCURSION
SPIKE = "a value at one of the two is far from its level, and did not last"


class Move(NamedTuple):
    """A step or a drift."""

    start: int
    end: int
    size: float  # as a log ratio
    is_comparable: bool
    confirmed: bool
    words: str
    incident: str

    def share(self, early: int, late: int) -> float:
        """How much of it lies between the two positions."""
        return max(0, min(late, self.end) - max(early, self.start)) / (self.end - self.start)


def moves_by_series(
    report: Changes, at: Mapping[str, int]
) -> dict[tuple[SeriesId, str], list[Move]]:
    found = defaultdict(list)
    for incident, members in report.with_members():
        good, bad = (commit[:8] for commit in incident.range)
        where = f"at {bad}" if incident.suspects == 1 else f"in {good}..{bad}"
        for one in (member for member in members if not member.withdrawn):
            kind = "drift" if incident.is_drift else "step" if one.confirmed else "unconfirmed jump"
            words = f"{kind} {'up' if one.after > one.before else 'down'} {where}"
            if one.verdict is Verdict.INCOMPARABLE:
                words += ", which does not count"
            move = Move(
                start=at[one.previous_commit],
                end=at[one.commit],
                size=log_ratio(one.before, one.after),
                is_comparable=one.verdict is not Verdict.INCOMPARABLE,
                confirmed=one.confirmed,
                words=f"{words}: {one.reason}" if one.reason else words,
                incident=incident.id,
            )
            found[one.series, one.unit].append(move)
    return {key: sorted(moves) for key, moves in found.items()}


@dataclass(frozen=True)
class Course:
    """One series. Its values are asked for by their indices."""

    positions: NDArray[np.int32]
    values: Array
    band: Band
    versions: Sequence[tuple[int, int]]  # each after its first position; none without an edit
    threshold: float  # as a log ratio

    @cached_property
    def noise(self) -> float:
        """A standard deviation, as a share of the level. Infinite where nothing says."""
        if self.band.noise is None:
            return 0.0 if np.array_equal(self.values, self._levels) else math.inf
        return self.band.noise / HALF_BAND

    @cached_property
    def _levels(self) -> Array:
        return self.band.level_at(self.positions) if self.values.size else self.values

    @cached_property
    def strays(self) -> NDArray[np.bool_]:
        """The values that are far from their level: spikes, or changes too short to be steps."""
        allowed = max(min(FOUND * self.noise, 1), self.threshold) * np.abs(self._levels)
        with np.errstate(over="ignore"):
            return np.abs(self.values - self._levels) > allowed

    @property
    def needed(self) -> int | None:
        """With so many values on each side, the search finds a step as small as the threshold."""
        if FOUND * self._error(REACH) > self.threshold:
            return None
        return max(SETTLED, math.ceil(2 * (FOUND * self.noise / (self.threshold or 1)) ** 2))

    @property
    def least_net(self) -> float:
        """A rise and a fall leave a change if they differ by more than this."""
        return max(self.threshold, min(HALF_BAND * self.noise, 1))

    @property
    def margin(self) -> float:
        """Of the change between two single values."""
        return min(LEVEL_ERROR * self._error(1), BOUNDLESS)

    def _error(self, values: int) -> float:
        """Of the difference of two levels."""
        return self.noise * math.sqrt(2 / min(values, REACH))

    def _version_at(self, position: int) -> int | None:
        return next((one for first, one in reversed(self.versions) if first <= position), None)

    def between(self, base: int, head: int, moves: Sequence[Move]) -> Levels | None:
        """None where there are too few values around the two for the search to have seen a step."""
        early, late = sorted((base, head))
        ends = int(self.positions[early]), int(self.positions[late])
        before, after = float(self._levels[base]), float(self._levels[head])
        between = [move for move in moves if move.share(*ends)]
        sizes, others = [], []
        for move in between:
            size = move.size * move.share(*ends) * (1 if base < head else -1)
            if not move.is_comparable:
                others.append(size)
            elif move.confirmed:
                sizes.append(size)
        notes, change = (
            tuple(move.words for move in between),
            log_ratio(before, after) - sum(others),
        )
        fewest = min(early + 1, self.values.size - late)
        least = self.least_net if sizes and min(sizes) < 0 < max(sizes) else self.threshold
        if abs(sum(sizes)) > least and abs(change) > self.threshold and change * sum(sizes) > 0:
            # The search has shown the direction, with the help of the other series.
            error = min(LEVEL_ERROR * self._error(fewest), abs(change))
            finding = Finding.HIGHER if change > 0 else Finding.LOWER
            return Levels(before, after, _estimate(change, error, finding), notes)
        if others:
            return Levels(before, after, None, notes)
        is_edited = self._version_at(ends[0]) != self._version_at(ends[1])
        is_young = early + 1 < SETTLED and self.strays[: early + 1].all()
        if is_edited or is_young or self.values.size - late < SETTLED:
            return None
        hidden, measured = FOUND * self._error(fewest), log_ratio(*self.values[[base, head]])
        if self.strays[base] or self.strays[head]:
            estimate = _estimate(change, max(hidden, abs(measured - change)), Finding.OPEN)
            return Levels(before, after, estimate, (*notes, SPIKE))
        is_within = fewest >= (self.needed or math.inf) and abs(change) <= self.threshold
        finding = Finding.WITHIN if is_within else Finding.OPEN
        return Levels(before, after, _estimate(change, hidden, finding), notes)


def _estimate(change: float, margin: float, finding: Finding) -> Estimate:
    return Estimate(change, change - margin, change + margin, finding)
