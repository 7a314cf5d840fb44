"""Two of main's commits as the sides of a comparison, with what the history says between them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from perfwatch.history.bands import fit_band
from perfwatch.history.between import Course, moves_by_series
from perfwatch.history.change_search import ChangeSearch
from perfwatch.history.drift import LevelChange
from perfwatch.history.stretches import Indices
from perfwatch.model import Candidate, Run, SeriesId, Side, SideRuns, Testbed, case_name
from perfwatch.model.history import History
from perfwatch.model.ratios import log_threshold
from perfwatch.model.text import listed
from perfwatch.project.config import Config
from perfwatch.project.renaming import current_key, on_current_machine
from perfwatch.store.stores import Store

MOST_NAMED = 20
# By series and unit: its course, and the indices of base's value and head's.
_Asked = dict[tuple[SeriesId, str], tuple[Course, list[int]]]


class TwoCommits:
    """Each machine counts with its own last result up to a commit."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._sides, self._config = store, store.sides, config

    def candidate(self, base: SideRuns, head: SideRuns) -> Candidate | None:
        """None unless both are commits of main, and some testbed has a result between them."""
        if base.runs or head.runs:
            return None
        places = [self._sides.place_on_main(one.side) for one in (base, head)]
        ends = [place for place in places if place is not None]
        if len(set(ends)) < len(places):
            return None
        paired = self._sides.paired_runs(base.side, head.side)
        # A paired run's own sides are no repeats of the plain runs.
        stored = cache(partial(self._sides.stored, paired_too=not paired))
        search = ChangeSearch(self._store, self._config)
        at = {commit.hash: position for position, commit in enumerate(search.commits)}
        runs: tuple[list[Run], list[Run]] = [], []
        asked: _Asked = {}
        left_out: dict[str, list[Testbed]] = defaultdict(list)
        notes: list[str] = []
        stand_ins = False
        for history, level_changes in search.search():
            positions = np.array([at[commit] for commit in history.commits], np.int32)
            rows = [bisect_right(positions.tolist(), end) - 1 for end in ends]
            if min(rows) < 0 or rows[0] == rows[1]:
                why = "between the two" if min(rows) >= 0 else "up to the earlier side"
                left_out[why].append(history.testbed)
                continue
            stand_ins |= positions[rows].tolist() != ends
            last = [_last_rows(history, row) for row in rows]
            is_same = last[0] == last[1]
            for own, row, by_column in zip(runs, rows, last, strict=True):
                stand_ins |= bool((by_column != row)[~is_same].any())
                own += self._runs(history, row, np.where(is_same, -1, by_column), stored)
            if is_same.any():
                notes.append(_rows_left_out(history, np.flatnonzero(is_same)))
            asked |= self._courses(history, positions, level_changes, last)
        if not (runs[0] and runs[1]):
            return None
        moves = moves_by_series(search.finish(self._store.published()), at)
        levels = {
            key: found
            for key, (course, (old, new)) in asked.items()
            if (found := course.between(old, new, moves.get(key, ())))
        }
        every = Counter(testbed.machine for testbed in search.activity.positions)
        for why, testbeds in left_out.items():
            notes.append(f"Left out, with no result {why}: {_named(testbeds, every)}.")
        if stand_ins or any(one.side.commit not in at for one in (base, head)):
            notes.insert(0, "Each machine counts with its own last result up to each side.")
        sides = SideRuns(base.side, runs[0]), SideRuns(head.side, runs[1])
        gaps = []
        if head.side.commit not in at:
            # Earlier results can show a regression, but cannot clear the commits after them.
            gaps.append(
                f"{head.side.name} is not measured, and these results end at "
                f"{search.commits[ends[1]].hash[:8]}; measure it with `perfwatch run`"
            )
        candidate = Candidate(*sides, paired, notes=tuple(notes), levels=levels, gaps=tuple(gaps))
        return self._sides.completed(candidate)

    def _courses(
        self,
        history: History,
        positions: NDArray[np.int32],
        level_changes: list[list[LevelChange]],
        last: list[Indices],
    ) -> _Asked:
        """Of the series that have a value at both sides, whose rows `last` has."""
        found = {}
        for column, case in enumerate(history.columns):
            known = np.flatnonzero(~np.isnan(history.values[:, column]))
            rows = [by_column[column] for by_column in last]
            if not np.isnan(history.values[rows, column]).any():
                values = history.values[known, column]
                course = Course(
                    positions[known],
                    values,
                    fit_band(positions, known, values, level_changes[column]),
                    [(int(positions[row]), one) for row, one in history.versions_from(column)],
                    log_threshold(self._config.criterion(*case).threshold),
                )
                found[history.series(column), case.unit] = course, known.searchsorted(rows).tolist()
        return found

    def _runs(
        self, history: History, row: int, by_column: Indices, stored: Callable[[Side], SideRuns]
    ) -> Iterator[Run]:
        """The testbed's runs at `row`, after those of the series that count with an earlier one."""
        rows: dict[object, int] = {}
        for column, own in enumerate(by_column.tolist()):
            case = history.series(column).case
            rows[case] = max(own, rows.get(case, -1))
        for chosen in sorted({row, *rows.values()} - {-1}):
            for run in stored(Side("", history.commits[chosen])).runs:
                if on_current_machine(run, self._config).testbed == history.testbed:
                    kept = (
                        result
                        for result in run.results
                        if rows.get(current_key(result.key, self._config), row) == chosen
                    )
                    yield replace(run, results=tuple(kept))


def _named(testbeds: list[Testbed], environments: Mapping[str, int]) -> str:
    """By machine. Its environments are named unless these are all of them."""
    names = []
    for machine, group in groupby(testbeds, lambda testbed: testbed.machine):
        own = [testbed.environment for testbed in group]
        is_whole = len(own) == environments.get(machine)
        names.append(machine if is_whole else f"{machine} ({', '.join(own)})")
    return listed(names, MOST_NAMED)


def _rows_left_out(history: History, columns: Indices) -> str:
    names = listed([case_name(*history.columns[at][:2]) for at in columns], MOST_NAMED)
    return f"Left out on {_named([history.testbed], {})}, with no result between the two: {names}."


def _last_rows(history: History, row: int) -> Indices:
    """Of each series' last result up to `row`. One that is new or removed there keeps `row`."""
    has_run = history.failed | history.skipped | ~np.isnan(history.values)
    goes_on = has_run[: row + 1].any(axis=0) & has_run[row:].any(axis=0)
    return np.where(goes_on, row - has_run[row::-1].argmax(axis=0), row)
