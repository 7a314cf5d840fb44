"""What is said of a machine: its hardware, its noise, its roofline, and whether it still runs."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from perfwatch.dashboard.series import Catalogue, Series, TestbedRuns
from perfwatch.history.common_noise import column_medians
from perfwatch.history.events import Event
from perfwatch.history.ranks import median
from perfwatch.model import Fact, Facts, Run

# A machine is overdue after this many of its usual intervals, but never over a long weekend.
INTERVALS, MIN_SILENCE = 3, timedelta(days=4)
RECENT_INTERVALS, USUAL_QUANTILE = 30, 0.8

_FACT_NAMES = {
    "gpu": "GPU",
    "cpu": "CPU",
    "num_cpu": "Cores",
    "arch": "Architecture",
    "ram": "Memory",
    "os": "System",
    "driver": "Driver",
    "runtime": "Runtime",
    "python": "Python",
    "clock_mhz": "GPU clock, MHz",
    "peak_gb_per_s": "Peak bandwidth, GB/s",
    "copy_gb_per_s": "Copy bandwidth, GB/s",
}


class Throughput(NamedTuple):
    """A kernel's bandwidth, and its share of the machine's."""

    series: Series
    gb_per_s: float
    of_copy: float | None
    of_peak: float | None
    fits_in_cache: bool = False


class Outage(NamedTuple):
    """Runs, up to the latest, in which no benchmark gave a value."""

    commits: int
    since: datetime | None


class Deadline(NamedTuple):
    last: datetime
    overdue: datetime  # from then on the overview says that results are missing


@dataclass(frozen=True, kw_only=True)
class Machine:
    name: str
    testbeds: list[TestbedRuns]  # the one that was measured last comes first
    series: list[Series]
    result_facts: Mapping[Series, Facts]  # of each current series' last result

    @property
    def last_position(self) -> int:
        return int(self.testbeds[0].positions[-1])

    @property
    def commits(self) -> int:
        return np.unique(np.concatenate([testbed.positions for testbed in self.testbeds])).size

    @cached_property
    def last_report(self) -> datetime | None:
        """When it last measured, whatever commit. Some formats do not say."""
        return max(filter(None, (run.measured_at for run in self._runs)), default=None)

    @property
    def _runs(self) -> list[Run]:
        return [run for testbed in self.testbeds for run in testbed.runs]

    @property
    def last_results(self) -> tuple[int, int]:
        """Of the series that it still measures: how many failed when they last ran, and all."""
        current = [one for one in self.series if not one.is_dropped]
        return sum(one.is_failing for one in current), len(current)

    @cached_property
    def outage(self) -> Outage | None:
        last_good = max(one.positions[one.good > 0].max(initial=-1) for one in self.testbeds)
        lost = {
            commit
            for one in self.testbeds
            for commit in compress(
                dict.fromkeys(run.commit for run in one.runs), one.positions > last_good
            )
        }
        times = _times([run for run in self._runs if run.commit in lost])
        return Outage(len(lost), times[0] if times else None) if lost else None

    @property
    def hardware(self) -> str:
        facts = self.testbeds[0].runs[-1].facts
        return ", ".join(str(facts[key]) for key in ("gpu", "cpu") if facts.get(key))

    @property
    def facts(self) -> list[tuple[str, Fact]]:
        """As its last run gave them; the well-known ones first."""
        facts = self.testbeds[0].runs[-1].facts
        known = [key for key in _FACT_NAMES if key in facts]
        others = sorted(facts.keys() - {*known, "timer_hash"})
        return [
            (_FACT_NAMES.get(key, key), facts[key])
            for key in (*known, *others)
            if facts[key] not in (None, "")
        ]

    @property
    def events(self) -> list[Event]:
        found = {event: None for testbed in self.testbeds for event in testbed.events}
        return sorted(found, key=lambda event: -event.row)

    @cached_property
    def by_noise(self) -> list[Series]:
        """The current series that vary at all, the noisiest first."""
        noisy = (one for one in self.series if one.band.noise and not one.is_dropped)
        return sorted(noisy, key=lambda one: -(one.recent_noise or 0))

    @property
    def noise(self) -> float | None:
        """Of its typical series, in the latest runs."""
        noises = [one.recent_noise for one in self.by_noise]
        return median(np.array(noises)) if noises else None

    @property
    def noise_ever(self) -> float | None:
        noises = [one.band.noise for one in self.by_noise]
        return median(np.array(noises)) if noises else None

    @cached_property
    def roofline(self) -> list[Throughput]:
        return sorted(self._throughputs(), key=lambda one: -one.gb_per_s)

    def _throughputs(self) -> Iterator[Throughput]:
        for series in self.series:
            facts = self.result_facts.get(series, {})
            rate = _positive(facts.get("gb_per_s"))
            if rate and facts.get("fits_in_cache"):
                yield Throughput(series, rate, None, None, fits_in_cache=True)
            elif rate:
                copy, peak = (_positive(facts.get(f"{k}_gb_per_s")) for k in ("copy", "peak"))
                share = _positive(facts.get("copy_share")) or (copy and rate / copy)
                yield Throughput(series, rate, share, peak and rate / peak)

    def deadline(self, now: datetime, tip: str | None) -> Deadline | None:
        """None where its runs carry no time. `tip` is main's newest commit, if git knows it."""
        runs = self._runs
        times = _times(runs)
        if not times:
            return None
        intervals = sorted(new - old for old, new in pairwise(times[-RECENT_INTERVALS - 1 :]))
        usual = intervals[int(USUAL_QUANTILE * (len(intervals) - 1))] if intervals else timedelta()
        allowed = max(MIN_SILENCE, INTERVALS * usual)
        # With main's newest commit measured, no result is due. But if this was the only runner,
        # no later build would show that it stopped, so the page keeps counting from now.
        start = now if any(run.commit == tip for run in runs) else min(times[-1], now)
        return Deadline(times[-1], start + min(allowed, timedelta(days=365)))


def gather_machines(catalogue: Catalogue, facts: Mapping[Series, Facts]) -> list[Machine]:
    """The one that was measured last comes first."""
    series = defaultdict(list)
    for one in catalogue.series:
        series[one.testbed.machine].append(one)
    machines = [
        Machine(
            name=name,
            testbeds=sorted(testbeds, key=lambda testbed: -testbed.positions[-1]),
            series=series[name],
            result_facts=facts,
        )
        for name, testbeds in catalogue.machines.items()
    ]
    return sorted(machines, key=lambda machine: -machine.last_position)


def unknown_retired(retired: Sequence[str], machines: Collection[str]) -> Iterator[str]:
    """A sentence for each name that retires nothing."""
    for name in retired if machines else ():
        if name not in machines:
            [nearest] = difflib.get_close_matches(name, machines, n=1, cutoff=0)
            yield f"[site] retired: no machine is called '{name}'; did you mean '{nearest}'?"


def _times(runs: Sequence[Run]) -> list[datetime]:
    """One time a commit, in order: shards and environments come in bursts."""
    latest: dict[str | None, datetime] = {}
    for run in runs:
        if moment := run.measured_at or run.date:
            latest[run.commit] = max(moment, latest.get(run.commit, moment))
    return sorted(latest.values())


def _positive(fact: Fact) -> float | None:
    return float(fact) if isinstance(fact, int | float) and 0 < fact < 1e15 else None


class DeviationBars(NamedTuple):
    """How much slower or faster than usual each of a testbed's latest runs was, as SVG bars."""

    path: str
    extent: float  # the deviation at the chart's edge
    first: int
    last: int


BARS, BARS_WIDTH, BARS_HEIGHT = 200, 1000, 100
_EXTENTS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def deviation_bars(testbed: TestbedRuns) -> DeviationBars | None:
    """The median of value / level. Counts and sizes that never vary say nothing of the machine."""
    noisy, commits = [one for one in testbed.series if one.band.noise], testbed.positions[-BARS:]
    if not noisy:
        return None
    ratios = np.full((len(noisy), len(commits)), np.nan)
    for row, one in zip(ratios, noisy, strict=True):
        first = one.positions.searchsorted(commits[0])
        positions = one.positions[first:]
        row[commits.searchsorted(positions)] = one.values[first:] / one.band.level_at(positions)
    medians = column_medians(ratios)
    known = np.flatnonzero(np.isfinite(medians))
    if known.size < 2:
        return None
    deviations = medians[known] - 1
    extent = next((r for r in _EXTENTS if r >= np.abs(deviations).max()), _EXTENTS[-1])
    middle, pitch = BARS_HEIGHT / 2, BARS_WIDTH / known.size
    heights = -middle * np.clip(deviations / extent, -1, 1)
    path = "".join(
        f"M{pitch * (bar + 0.15):.1f} {middle:g}v{height:.1f}h{0.7 * pitch:.1f}V{middle:g}z"
        for bar, height in enumerate(heights.tolist())
    )
    return DeviationBars(path, extent, *commits[known[[0, -1]]].tolist())
