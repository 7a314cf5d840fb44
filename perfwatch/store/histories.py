"""Main's history as arrays, one machine and environment in memory at a time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from perfwatch.model import CaseKey, Run, Status, Testbed, case_key
from perfwatch.model.history import Column, History
from perfwatch.project.config import Config
from perfwatch.store.encoding import STATUS_CODES
from perfwatch.store.reader import load_definitions, load_layouts, load_series
from perfwatch.store.schema import run_results
from perfwatch.store.timeline import Timeline

_ASKED = run_results.c.run_id.in_(sa.bindparam("runs", expanding=True))
_LAYOUTS = sa.select(run_results.c.layout_id).where(_ASKED).distinct()
_ARRAYS = sa.select(
    *run_results.c["run_id", "layout_id", "statuses", "values", "numbers", "calls"]
).where(_ASKED)
# A query costs more than a small run's arrays.
COMMITS_PER_QUERY = 64
# What one result contributes to a history. The fields are those of `History`.
_CELL = np.dtype(
    [
        ("values", "f8"),
        ("failed", "?"),
        ("skipped", "?"),
        ("versions", "i4"),
        ("numbers", "f4"),
        ("calls", "f4"),
        ("run_ids", "i4"),
    ]
)
Cells = dict[str, Any]  # "column", and each field of a cell, as an array or one number for all


class HistoryLoader:
    """Reads the order of commits and the names of series once, however often it is asked."""

    def __init__(self, connection: sa.Connection, config: Config, timeline: Timeline) -> None:
        self._connection, self._timeline = connection, timeline
        self._series = load_series(connection, config)
        self._definitions = load_definitions(connection)

    def __iter__(self) -> Iterator[History]:
        for testbed, runs in sorted(self._by_testbed(self._timeline.runs).items()):
            yield self._history(testbed, runs)

    def up_to(self, run: Run, commits: int) -> History:
        """The last `commits` on the testbed of `run`, up to its commit or its merge base."""
        runs = self._by_testbed(self._timeline.up_to(run))[run.testbed]
        recent = set(list(dict.fromkeys(old.commit for old in runs.values()))[-commits:])
        return self._history(
            run.testbed, {i: old for i, old in runs.items() if old.commit in recent}
        )

    def _by_testbed(self, runs: dict[int, Run]) -> dict[Testbed, dict[int, Run]]:
        found: dict[Testbed, dict[int, Run]] = defaultdict(dict)
        for run_id, run in runs.items():
            found[run.testbed][run_id] = run
        return found

    def _history(self, testbed: Testbed, runs: dict[int, Run]) -> History:
        by_commit = {
            str(commit): list(run_ids)
            for commit, run_ids in groupby(runs, key=lambda run_id: runs[run_id].commit)
        }
        repeats = list(by_commit.values())
        starts = range(0, len(repeats), COMMITS_PER_QUERY)
        batches = [repeats[start : start + COMMITS_PER_QUERY] for start in starts]
        asked = [{"runs": [run_id for ids in batch for run_id in ids]} for batch in batches]
        columns, layouts = self._columns(
            {layout for one in asked for layout in self._connection.scalars(_LAYOUTS, one)}
        )
        shape = len(repeats), len(columns)
        table = {name: np.zeros(shape, _CELL[name]) for name in _CELL.names or ()}
        table["values"].fill(np.nan)
        for start, batch, one in zip(starts, batches, asked, strict=True):
            stored = {row.run_id: row for row in self._connection.execute(_ARRAYS, one)}
            for row, ids in enumerate(batch, start):
                found = [_cells(stored[i], layouts) for i in ids if i in stored]
                cells = _merge_repeats(found) if found else {"column": []}
                where = cells.pop("column")
                for name, array in cells.items():
                    table[name][row][where] = array
        # In the order in which they first ran, so that later results only add columns.
        ran = table["failed"] | ~np.isnan(table["values"])
        order = np.flatnonzero(ran.any(axis=0))
        order = order[ran.argmax(axis=0)[order].argsort(kind="stable")] if order.size else order
        if not np.array_equal(order, np.arange(len(columns))):
            for name, array in table.items():
                table[name] = array.take(order, axis=1)
        return History(
            machine=testbed.machine,
            environment=testbed.environment,
            commits=tuple(by_commit),
            columns=tuple(columns[index] for index in order.tolist()),
            runs=runs,
            **table,
        )

    def _columns(self, ids: set[int]) -> tuple[list[Column], dict[int, Cells]]:
        """Renames and aliases bring several stored series into one column."""
        columns: list[Column] = []
        by_name: dict[tuple[CaseKey, str], int] = {}
        by_ids: dict[tuple[int, int], tuple[int, int]] = {}
        layouts = {}
        for layout_id, pairs in load_layouts(self._connection, ids).items():
            for series_id, definition_id in (pair for pair in pairs if pair not in by_ids):
                benchmark, params = self._series[series_id]
                unit, version = self._definitions[definition_id]
                index = by_name.setdefault((case_key(benchmark, params), unit), len(columns))
                if index == len(columns):
                    columns.append(Column(benchmark, params, unit))
                by_ids[series_id, definition_id] = index, 0 if version is None else definition_id
            indices, versions = np.array([by_ids[pair] for pair in pairs]).T.copy()
            layouts[layout_id] = {"column": indices, "versions": versions}
        return columns, layouts


def _cells(stored: Any, layouts: dict[int, Cells]) -> Cells:
    statuses = np.frombuffer(stored.statuses, np.uint8)
    cells = layouts[stored.layout_id] | {"run_ids": stored.run_id}
    for status in (Status.FAILED, Status.SKIPPED):
        if STATUS_CODES[status] in stored.statuses:
            cells[status.value] = statuses == STATUS_CODES[status]
    cells["values"] = np.frombuffer(stored.values, "<f8") if stored.values else np.nan
    for name in ("numbers", "calls"):
        if blob := getattr(stored, name):
            cells[name] = np.maximum(np.frombuffer(blob, "<i8"), 0)
    return cells


def _merge_repeats(runs: list[Cells]) -> Cells:
    """One cell a column: the last good one, with the median of those of its version."""
    column = np.concatenate([run["column"] for run in runs])
    if len(runs) == 1 and np.bincount(column).max(initial=0) <= 1:
        return runs[0]
    parts = [np.zeros(len(run["column"]), _CELL) for run in runs]
    for part, run in zip(parts, runs, strict=True):
        for name in run.keys() - {"column"}:
            part[name] = run[name]
    cells: NDArray[np.void] = np.concatenate(parts)
    order = np.lexsort((~cells["failed"], ~cells["skipped"], column))
    cells, column = cells[order], column[order]
    distinct, starts, counts = np.unique(column, return_index=True, return_counts=True)
    merged = cells[starts + counts - 1]
    alike = cells["versions"] == np.repeat(merged["versions"], counts)
    alike &= np.isnan(cells["values"]) == np.repeat(np.isnan(merged["values"]), counts)
    values, column = cells["values"][alike], column[alike]
    values = values[np.lexsort((values, column))]
    _, starts, counts = np.unique(column, return_index=True, return_counts=True)
    merged["values"] = values[starts + (counts - 1) // 2] / 2 + values[starts + counts // 2] / 2
    return {"column": distinct} | {name: merged[name] for name in _CELL.names or ()}
