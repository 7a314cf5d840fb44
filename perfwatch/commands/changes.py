"""`changes`: the steps and drifts in main's history."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from perfwatch.analysis.history.changes import ChangeFinder, FoundChange
from perfwatch.analysis.history.drift import Shift
from perfwatch.analysis.history.parallel import search_on_all_cores
from perfwatch.analysis.history.shifts import Search
from perfwatch.analysis.history.steps import SHORTEST_LEVEL
from perfwatch.model import Change, Changes, Edit
from perfwatch.model.errors import InputError
from perfwatch.model.history import History
from perfwatch.project import Project
from perfwatch.project.config import Config, matches
from perfwatch.store.database import Location, read_database
from perfwatch.store.histories import HistoryLoader
from perfwatch.store.timeline import Timeline


def changes(
    *,
    bench: str | Sequence[str] = (),
    threshold: float | None = None,
    db: Location = None,
    config: str | Path | None = None,
) -> Changes:
    """The steps and drifts in main's history, the latest first.

    `bench` selects series by regular expressions, and `threshold` is in percent.
    """
    try:
        patterns = [re.compile(text) for text in ([bench] if isinstance(bench, str) else bench)]
    except re.error as error:
        raise InputError(f"-b {error.pattern!r} is not a regular expression: {error}") from error
    project = Project.find(config)
    settings = project.config.with_threshold(threshold)
    with read_database(db, project) as connection, search_on_all_cores() as on_all_cores:
        timeline = Timeline(connection, project)
        # Series that were not asked for still show what noise the others share.
        search = ChangeSearch(timeline, settings, on_all_cores, patterns)
        for history in HistoryLoader(connection, settings, timeline):
            search.add(history)
    return search.finish()


class ChangeSearch:
    """Adds to the statistics what git and the configuration know about each change."""

    def __init__(
        self,
        timeline: Timeline,
        config: Config,
        search: Search,
        patterns: Sequence[re.Pattern[str]] = (),
    ) -> None:
        self._timeline = timeline
        self._describe = cache(timeline.describe)
        self._config = config
        self._patterns = patterns or [re.compile("")]
        self._commits = timeline.commits()
        self._positions = {commit: position for position, commit in enumerate(self._commits)}
        self._finder = ChangeFinder(config, self._commits, search)
        self._edits: set[Edit] = set()
        self._longest = 0
        self._has_match = False

    def add(self, history: History) -> list[list[Shift]]:
        """Returns every shift of each column, those under the threshold too."""
        shifts = self._finder.add(history)
        self._longest = max(self._longest, len(history.commits))
        for column, case in enumerate(history.columns):
            if any(matches(pattern, case.benchmark, case.params) for pattern in self._patterns):
                self._has_match = True
                for row in history.edits(column):
                    self._edits.add(Edit(benchmark=case.benchmark, commit=history.commits[row]))
        return shifts

    def finish(self) -> Changes:
        if self._commits and not self._has_match and self._patterns[0].pattern:
            asked = " or ".join(f"'{pattern.pattern}'" for pattern in self._patterns)
            raise InputError(f"no benchmark in main's history matches {asked}; check -b")
        steps: list[Change] = []
        drifts: list[Change] = []
        for found in self._finder.finish():
            change = found.change
            if any(matches(pattern, change.benchmark, change.params) for pattern in self._patterns):
                (drifts if found.is_drift else steps).append(self._completed(found))
        edits = sorted(self._edits, key=lambda e: (-self._positions[e.commit], e.benchmark))
        return Changes(
            changes=tuple(steps),
            drifts=tuple(drifts),
            edits=tuple(edits),
            commits=len(self._commits),
            notes=tuple(self._notes()),
        )

    def _completed(self, found: FoundChange) -> Change:
        change = found.change
        return replace(
            change,
            date=self._timeline.date(change.commit),
            unmeasured=self._timeline.between(change.previous_commit, change.commit),
            accepted=self._acceptance(change, found.is_drift),
        )

    def _acceptance(self, change: Change, is_drift: bool) -> str | None:
        """Any commit that could hold the change accepts it, measured or not."""
        good, bad = change.range
        measured = self._commits[self._positions[good] + 1 : self._positions[bad] + 1]
        hashes = (*measured, *(self._timeline.between(good, bad) or ()))
        suspects = [self._describe(commit) for commit in hashes]
        for entry in self._config.accepted:
            is_meant = matches(entry.pattern, change.benchmark, change.params)
            if is_meant and any(map(entry.covers, suspects)):
                return entry.reason
        # A label accepts what one pull request cost, and a drift is the work of many.
        labelled = (commit.accepted for commit in suspects if commit.accepted and not is_drift)
        return next(labelled, None)

    def _notes(self) -> Iterable[str]:
        yield from self._too_few()
        if left_out := self._timeline.left_out:
            reasons = ", ".join(f"{number:,} {why}" for why, number in left_out.most_common())
            total = left_out.total()
            yield f"{total:,} {'run is' if total == 1 else 'runs are'} left out: {reasons}."

    def _too_few(self) -> Iterable[str]:
        if not self._commits:
            yield "No results of main are stored; run `perfwatch run` or `perfwatch ingest` first."
        elif self._longest < 2 * SHORTEST_LEVEL:
            yield (
                f"A step needs {SHORTEST_LEVEL} commits on each side, and no machine has more than "
                f"{self._longest}. If one machine has many names, join them in perfwatch.toml."
            )
