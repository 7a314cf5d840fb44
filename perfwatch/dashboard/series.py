"""Main's series and the testbeds where they ran, as the pages need them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote_plus, urlencode

import numpy as np
from numpy.typing import NDArray

from perfwatch.history.activity import Activity
from perfwatch.history.bands import Band, band_edges, fit_band
from perfwatch.history.drift import LevelChange
from perfwatch.history.events import Event, machine_events
from perfwatch.history.ranks import Array
from perfwatch.model import Change, Changes, OfCase, OfTestbed, Params, Row, Run, SeriesId
from perfwatch.model.history import Commit, History
from perfwatch.report.addresses import benchmark_page

Positions = NDArray[np.int32]  # they count main's measured commits
RECENT_VALUES = 20


@dataclass(kw_only=True)
class TestbedRuns(OfTestbed):
    """Main's runs in one environment, on one machine."""

    machine: str
    environment: str
    positions: Positions
    runs: list[Run]  # without their results
    run_ids: list[int]
    good: NDArray[np.int64]  # at each commit, how many series have a value
    events: list[Event]  # their rows are positions
    outside_total: list[str] = field(default_factory=list)  # timers that a sum would count twice
    series: list["Series"] = field(default_factory=list)


@dataclass(kw_only=True, eq=False)
class Series(OfCase):
    id: SeriesId
    benchmark: str
    params: Params
    unit: str
    testbed: TestbedRuns
    positions: Positions
    values: Array
    failures: Positions
    skips: Positions
    versions: list[tuple[int, int]]  # each after its first position; none without an edit
    calls: NDArray[np.float32]  # at each value; 0 where they are not counted
    band: Band
    last_run: int | None  # the id of the run that gave the last value
    changes: list[Change] = field(default_factory=list)  # the latest first
    is_dropped: bool = False  # its machine went on without it
    has_ended: bool = False  # dropped, or its machine is abandoned or retired
    view: dict[str, str] = field(default_factory=dict)  # the selectors that differ among siblings

    @property
    def selectors(self) -> dict[str, str]:
        """By their keys in a view's address."""
        params = {f"p.{name}": value for name, value in self.params.items()}
        testbed = {"machine": self.testbed.machine, "environment": self.testbed.environment}
        return params | testbed | {"unit": self.unit}

    @property
    def latest(self) -> float | None:
        return float(self.values[-1]) if self.values.size else None

    @cached_property
    def last_position(self) -> int:
        """Of its last result, good or failed."""
        return int(max(self.positions[-1:].tolist() + self.failures[-1:].tolist()))

    @property
    def is_failing(self) -> bool:
        return self.last_position in self.failures[-1:]

    @cached_property
    def recent_noise(self) -> float | None:
        """As the band's, but of the latest values alone: a runner can turn noisy."""
        if not self.band.noise:
            return None
        recent = slice(-RECENT_VALUES, None)
        low, high = band_edges(self.values[recent] / self.band.level_at(self.positions[recent]))
        return (high - low) / 2

    @property
    def is_regressed(self) -> bool:
        return any(change.is_open for change in self.changes)

    def address(self, commit: str | None = None) -> str:
        """The view of this series alone, with `commit` selected."""
        selected = commit and f"commit={quote_plus(commit[:12], errors='replace')}"
        fragment = "&".join(filter(None, (self._encoded_view, selected)))
        return benchmark_page(self.benchmark) + (f"#{fragment}" if fragment else "")

    @cached_property
    def _encoded_view(self) -> str:
        return urlencode(self.view, errors="replace")


class Catalogue:
    """Takes the histories one at a time, and keeps only the points that exist."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self.commits = commits
        self.positions = {commit.hash: position for position, commit in enumerate(commits)}
        self.machines: dict[str, list[TestbedRuns]] = defaultdict(list)
        self.benchmarks: dict[str, list[Series]] = defaultdict(list)
        self.abandoned: set[str] = set()  # machines
        self._by_id: dict[tuple[SeriesId, str], Series] = {}

    @property
    def series(self) -> list[Series]:
        return [one for siblings in self.benchmarks.values() for one in siblings]

    @property
    def testbeds(self) -> list[TestbedRuns]:
        return [testbed for testbeds in self.machines.values() for testbed in testbeds]

    def series_of(self, change: Change) -> Series:
        return self._by_id[change.series, change.unit]

    def around(self, changes: Sequence[Change]) -> tuple[str, str]:
        """A measured commit before all of them, and one after."""
        ends = [commit for change in changes for commit in (change.previous_commit, change.commit)]
        return min(ends, key=self.positions.__getitem__), max(ends, key=self.positions.__getitem__)

    def address_of(self, row: Row) -> str | None:
        """Its history in main, else that of its benchmark, if there is one."""
        if series := self._by_id.get((row.series, row.unit)):
            return series.address()
        return benchmark_page(row.benchmark) if row.benchmark in self.benchmarks else None

    def add(self, history: History, level_changes: Sequence[Sequence[LevelChange]]) -> None:
        positions = np.array([self.positions[commit] for commit in history.commits], np.int32)
        runs = list(history.runs.values())
        events = machine_events(list({run.commit: run for run in runs}.values()))
        testbed = TestbedRuns(
            machine=history.machine,
            environment=history.environment,
            positions=positions,
            runs=runs,
            run_ids=list(history.runs),
            good=np.count_nonzero(~np.isnan(history.values), axis=1),
            events=[event._replace(row=int(positions[event.row])) for event in events],
        )
        self.machines[history.machine].append(testbed)
        # A column's items lie far apart in memory, and a row's do not.
        tables = history.values, history.failed, history.skipped, history.calls
        by_column = zip(history.columns, *(table.T.copy() for table in tables), strict=True)
        for column, (case, every_value, failed, skipped, calls) in enumerate(by_column):
            rows = np.flatnonzero(~np.isnan(every_value))
            values = every_value[rows]
            series = Series(
                **case._asdict(),
                id=history.series(column),
                testbed=testbed,
                positions=positions[rows],
                values=values,
                failures=positions[failed],
                skips=positions[skipped],
                versions=[(int(positions[row]), one) for row, one in history.versions_from(column)],
                calls=calls[rows],
                band=fit_band(positions, rows, values, level_changes[column]),
                last_run=int(history.run_ids[rows[-1], column]) if rows.size else None,
            )
            self.benchmarks[case.benchmark].append(series)
            testbed.series.append(series)
            self._by_id[series.id, case.unit] = series

    def finish(self, report: Changes, activity: Activity) -> None:
        for change in (*report.changes, *report.drifts):
            self.series_of(change).changes.append(change)
        self.abandoned = activity.abandoned
        self.benchmarks = dict(sorted(self.benchmarks.items()))
        for siblings in self.benchmarks.values():
            selectors = [one.selectors for one in siblings]
            keys = dict.fromkeys(key for one in selectors for key in one)
            varying = [key for key in keys if len({one.get(key) for one in selectors}) > 1]
            for one, own in zip(siblings, selectors, strict=True):
                one.view = {key: own.get(key, "") for key in varying}
                testbed = one.testbed.testbed
                one.is_dropped = activity.is_dropped(testbed, one.last_position)
                one.has_ended = activity.has_ended(testbed, one.last_position)
                one.changes.sort(key=lambda change: -self.positions[change.commit])
