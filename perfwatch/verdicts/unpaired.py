"""Intervals for results that were not taken in pairs. docs/method.md explains them.

Samples from one process say little about the next run, so the interval comes from run-to-run
noise. Every noise below is the standard deviation of the log ratio of two single runs, and a
margin is half of an interval's width, as a log ratio.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perfwatch.model import Result, Testbed, units
from perfwatch.model.ratios import Estimate, Finding, log_ratio
from perfwatch.verdicts import spikes
from perfwatch.verdicts.distributions import normal_quantile, student_quantile

# The share of reports on identical code that may flag a regression, whatever their number of rows.
REPORT_ERROR = 0.01
# Whether a row could hide a large slowdown is asked of that row alone, as it is in pairs.
ROW_ERROR = 0.05
# Without a history the runner is taken for a shared VM, where two runs differ by about this.
FLOOR = 0.06
FLOOR_FOR_SIZES = 0.02
FLOOR_WHERE_LEARNED = 0.01
# The margin of a single row about which nothing more is known.
LONE_MARGIN = normal_quantile(1 - REPORT_ERROR / 2) * FLOOR
# From this many values on, a row's own noise replaces FLOOR.
MIN_HISTORY = 8
# A row's everyday noise is learned from its latest values, and spikes from all of the history.
RECENT_VALUES = 30
# With this many rows, a wide scatter of their ratios shows a noisier runner than was assumed.
MIN_ROWS_FOR_SCATTER = 8
# Ratios that scatter by more than this show real changes of many sizes, not a bad runner.
MOST_SCATTER = 0.35
# Run-to-run noise has heavy tails, however long the history is.
MAX_DEGREES_OF_FREEDOM = 10
# A timer with this many calls saw the same stretch of the run as the application's other timers.
MIN_CALLS = 20
# Seconds a call by which a timer's own overhead differs between runs, where only a mean is known.
TIMER_JITTER = 2e-6
# One spike cannot move the median of this many runs.
RUNS_AGAINST_SPIKES = 3
# A row gets the closer of two bounds on spikes, and each of them can fail.
SPIKE_BOUNDS = 2


@dataclass(frozen=True)
class Evidence:
    """What is known about one row: a good result from each run of each side, and the history."""

    base: Sequence[Result]
    head: Sequence[Result]
    history: Sequence[float]  # a value for each of the testbed's commits, NaN where it has none
    threshold: float  # as a log ratio
    testbed: Testbed | None = None

    @cached_property
    def change(self) -> float:
        return log_ratio(level(self.base), level(self.head))

    @cached_property
    def recent(self) -> list[float]:
        return [value for value in self.history if not math.isnan(value)][-RECENT_VALUES:]

    @property
    def is_called_often(self) -> bool:
        return are_called_often((*self.base, *self.head))

    @property
    def shows_its_noise(self) -> bool:
        """Whether there are enough steps from one run to the next to learn from."""
        runs = (self.recent, self.base, self.head)
        return sum(len(values) - 1 for values in runs if values) >= MIN_HISTORY - 1


def level(results: Sequence[Result]) -> float:
    return statistics.median(result.value for result in results if result.value is not None)


def are_called_often(results: Sequence[Result]) -> bool:
    return all((result.calls or 0) >= MIN_CALLS for result in results)


def is_bare_timer(result: Result) -> bool:
    """Whether only the mean of its calls is known."""
    return bool(result.calls) and not result.samples and result.unit == units.SECONDS


def estimate_all(rows: Sequence[Evidence], candidates: int = 1) -> list[Estimate]:
    return [
        conclude(row.change, margin, row.threshold)
        for row, margin in zip(rows, margins(rows, candidates), strict=True)
    ]


def estimate_each(rows: Sequence[Evidence]) -> list[Estimate]:
    """With intervals that hold for one row at a time. They must not flag anything."""
    found = margins(rows, REPORT_ERROR / (ROW_ERROR * len(rows)))
    return [
        Estimate(row.change, row.change - margin, row.change + margin, Finding.OPEN)
        for row, margin in zip(rows, found, strict=True)
    ]


def margins(rows: Sequence[Evidence], candidates: float = 1, *, alike: bool = True) -> list[float]:
    """Of intervals that hold for all of the rows, of all of a report's candidates, at once.

    `alike` says that most rows are expected not to differ, as between two commits.
    """
    noises = [_Noise.of(row) for row in rows]
    # Ratios that scatter more than their noise explains show that these two runs were worse.
    scores = [r.change / n.size for r, n in zip(rows, noises, strict=True) if r.change and n.size]
    inflation = max(1.0, _scatter(scores)) if alike and len(scores) >= MIN_ROWS_FOR_SCATTER else 1
    quantile = 1 - REPORT_ERROR / (2 * candidates * max(len(rows), 1))
    found = [_own_margin(r, n, inflation, quantile) for r, n in zip(rows, noises, strict=True)]
    suites = defaultdict(list)
    for index, row in enumerate(rows):
        if alike and (noises[index].size or row.base[0].unit == units.SECONDS):
            suites[row.testbed, row.base[0].unit].append(index)
    for indices in suites.values():
        suite, own = [rows[i] for i in indices], [found[i] for i in indices]
        if any(len(row.recent) >= MIN_HISTORY for row in suite):
            error = REPORT_ERROR / (candidates * len(suites) * SPIKE_BOUNDS)
            own = _allowing_for_spikes(suite, own, error, quantile)
        else:
            own = _narrowed_by_other_timers(suite, own, quantile)
        for index, margin in zip(indices, own, strict=True):
            found[index] = margin
    return found


def _own_margin(row: Evidence, noise: "_Noise", inflation: float, quantile: float) -> float:
    size = max(noise.size, min(noise.size * inflation, MOST_SCATTER))
    if noise.degrees:
        return _margin(row, student_quantile(noise.degrees, quantile), size)
    if row.change == 0 and row.base[0].unit != units.SECONDS:
        return 0.0  # a count or a size that is the same to the last digit
    return _margin(row, normal_quantile(quantile), math.hypot(size, _unlearned_noise(row)))


def _unlearned_noise(row: Evidence) -> float:
    """What a row without a history tells of itself."""
    longer = max(level(row.base), level(row.head))
    jitter = min(TIMER_JITTER / longer, 1.0) if is_bare_timer(row.head[-1]) and longer > 0 else 0.0
    return math.hypot(error_between_rounds(row.base), error_between_rounds(row.head), jitter)


def _allowing_for_spikes(
    suite: Sequence[Evidence], own: Sequence[float], error: float, quantile: float
) -> list[float]:
    """Each row against main's spikes, as measured or beside the other rows, whichever is closer."""
    commits = max(len(row.history) for row in suite)
    table = np.full((commits, len(suite)), np.nan)
    for column, row in enumerate(suite):
        table[: len(row.history), column] = row.history
    residuals = spikes.residuals(table)
    single = np.array([min(len(row.base), len(row.head)) < RUNS_AGAINST_SPIKES for row in suite])
    found = np.maximum(own, spikes.bounds(residuals, error) * single)
    if len(suite) >= MIN_ROWS_FOR_SCATTER:
        shift, deviations, noise = _agreement(suite, quantile)
        beside = spikes.bounds(spikes.without_common_part(residuals), error)
        least = [_margin(row, deviations, noise) for row in suite]
        has_history = [len(row.recent) >= MIN_HISTORY for row in suite]
        found = np.where(has_history, np.minimum(found, shift + np.maximum(beside, least)), found)
    return [float(margin) + _from_odd_base(row) for margin, row in zip(found, suite, strict=True)]


def _from_odd_base(row: Evidence) -> float:
    """How much of the change only takes head back to main's level before the base.

    A base that left that level may be a spike or a step, and no later value says which.
    """
    if len(row.base) >= RUNS_AGAINST_SPIKES or len(row.recent) < MIN_HISTORY:
        return 0.0
    usual = statistics.median(row.recent[-spikes.WINDOW :])
    towards = log_ratio(level(row.base), usual) * math.copysign(1, row.change)
    return min(max(towards, 0.0), abs(row.change))


def _narrowed_by_other_timers(
    suite: Sequence[Evidence], own: Sequence[float], quantile: float
) -> list[float]:
    """An application's kernels take turns all through a run, so each is a control for the others.

    Benchmarks run one after another. A spike hits one of them alone, and the rest cannot tell.
    """
    if not (timers := timers_among(suite)):
        return list(own)
    shift, deviations, noise = _agreement(timers, quantile)
    return [
        min(margin, shift + _margin(row, deviations, math.hypot(noise, _unlearned_noise(row))))
        if row.is_called_often and not row.shows_its_noise
        else margin
        for row, margin in zip(suite, own, strict=True)
    ]


def timers_among(rows: Sequence[Evidence]) -> list[Evidence]:
    """Those that are called often, if there are enough of them to learn from."""
    timers = [row for row in rows if row.is_called_often]
    return timers if len(timers) >= MIN_ROWS_FOR_SCATTER else []


def _agreement(suite: Sequence[Evidence], quantile: float) -> tuple[float, float, float]:
    """How far the typical row moved, and how many times what noise a row may differ from that.

    The runner or the code may have caused the typical row's move, so a margin adds all of it.
    """
    changes = [row.change for row in suite]
    # The scatter is as good as a standard deviation of about three quarters as many rows.
    degrees = min(0.75 * (len(suite) - 1), 2 * MAX_DEGREES_OF_FREEDOM)
    noise = max(_scatter(changes), FLOOR_WHERE_LEARNED)
    return abs(statistics.median(changes)), student_quantile(degrees, quantile), noise


def _margin(row: Evidence, deviations: float, noise: float) -> float:
    """An application's value is the mean of its calls, which one stalled call can move.

    So the mean must stand out from the scatter of the calls, unless their quartiles moved with it.
    """
    calls = [Calls.of(side) for side in (row.base, row.head)]
    # A mean may be too high by this share of itself, which is more than that as a log ratio.
    shares = [deviations * side.error for side in calls]
    errors = [-math.log1p(-share) if share < 1 else math.inf for share in shares]
    apart = max(abs(a - b) for a, b in zip(*(side.quartiles for side in calls), strict=True))
    return min(math.hypot(deviations * noise, *errors), deviations * noise + apart)


def conclude(change: float, margin: float, threshold: float) -> Estimate:
    if abs(change) > max(margin, threshold):
        finding = Finding.HIGHER if change > 0 else Finding.LOWER
    else:
        finding = Finding.WITHIN if abs(change) + margin <= threshold else Finding.OPEN
    return Estimate(change, change - margin, change + margin, finding)


@dataclass(frozen=True)
class _Noise:
    size: float
    degrees: int  # of freedom; 0 where the size is assumed and not learned

    @classmethod
    def of(cls, row: Evidence) -> "_Noise":
        unit = row.base[0].unit
        repeats = [[r.value for r in side if r.value is not None] for side in (row.base, row.head)]
        steps = [abs(log_ratio(*pair)) for run in (row.recent, *repeats) for pair in pairwise(run)]
        averaging = math.sqrt((1 / len(row.base) + 1 / len(row.head)) / 2)
        learned = _spread(steps) if len(steps) >= 2 else 0.0
        if not row.shows_its_noise:
            floor = FLOOR_FOR_SIZES if units.is_size(unit) else FLOOR
            return cls(max(floor, learned) * averaging, 0)
        floor = FLOOR_WHERE_LEARNED if learned or unit == units.SECONDS else 0.0
        return cls(max(floor, learned) * averaging, min(len(steps), MAX_DEGREES_OF_FREEDOM))


def _spread(distances: Sequence[float]) -> float:
    """A standard deviation that ignores the odd real step, but not a second level."""
    ordered = sorted(distances)
    median, upper = (ordered[int(share * (len(ordered) - 1))] for share in (0.5, 0.85))
    return max(median / normal_quantile(0.75), upper / normal_quantile(0.925))


def _scatter(scores: Sequence[float]) -> float:
    """Rousseeuw and Croux's Qn, which still holds when nearly half of the rows really changed."""
    ordered = np.sort(scores)
    thinned = ordered[:: math.ceil(len(ordered) / 500)]
    first, second = np.triu_indices(len(thinned), 1)
    return float(2.2219 * np.quantile(thinned[second] - thinned[first], 0.25))


def error_between_rounds(results: Sequence[Result]) -> float:
    medians = [statistics.median(group) for result in results for group in result.samples if group]
    if len(medians) < 2:
        return 0.0
    centre = statistics.median(medians)
    logs = [log_ratio(centre, value) for value in medians]
    return statistics.stdev(logs) / math.sqrt(len(logs))


class Calls(NamedTuple):
    """How an application's calls lie around their mean."""

    error: float = 0.0  # the mean's standard error, as a share of it
    quartiles: Sequence[float] = (0.0, 0.0, 0.0)  # as log ratios to it

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Calls":
        runs = [
            np.divide(times, result.value)
            for result in results
            for times in result.samples
            if result.calls and result.value and len(times) > 1
        ]
        if not runs:
            return cls()
        error = statistics.median(float(run.std(ddof=1)) / math.sqrt(len(run)) for run in runs)
        quartiles = np.quantile(np.concatenate(runs), [0.25, 0.5, 0.75])
        return cls(error / math.sqrt(len(runs)), [log_ratio(1, one) for one in quartiles])
