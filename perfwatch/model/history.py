"""Main's results on one machine, in one environment, as a table of commits by series. No I/O."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfwatch.model import CaseKey, OfTestbed, Params, Run, SeriesId, case_key


class Commit(NamedTuple):
    """What is known of one of main's commits."""

    hash: str
    date: datetime | None = None
    subject: str = ""
    pull_request: int | None = None  # the one that brought it
    accepted: str | None = None  # why its cost was accepted when it was merged


class Column(NamedTuple):
    """One series in one unit. Values in different units cannot be compared, so they are apart."""

    benchmark: str
    params: Params
    unit: str


@dataclass(frozen=True, kw_only=True)
class History(OfTestbed):
    """Each array has a row for each commit, oldest first, and a column for each series."""

    machine: str
    environment: str
    commits: tuple[str, ...]
    columns: tuple[Column, ...]
    values: NDArray[np.float64]  # the median of a commit's repeats; NaN where there is none
    failed: NDArray[np.bool_]  # it ran and failed, and no repeat gave a value
    skipped: NDArray[np.bool_]  # it was skipped in every repeat
    versions: NDArray[np.int32]  # equal for equal benchmark versions; 0 where it is not known
    numbers: NDArray[np.float32]  # calls timed together as one sample; 0 where it is not known
    calls: NDArray[np.float32]  # how often an application called it; 0 where it is not known
    run_ids: NDArray[np.int32]  # the latest run that gave the value
    runs: dict[int, Run]  # without their results

    def series(self, column: int) -> SeriesId:
        return SeriesId(case_key(*self.columns[column][:2]), self.testbed)

    def edits(self, column: int) -> NDArray[np.intp]:
        """The rows at which a column first has a value of another benchmark version."""
        if not self._has_versions[column]:
            return np.empty(0, np.intp)
        rows = np.flatnonzero(~np.isnan(self.values[:, column]) & (self.versions[:, column] != 0))
        return np.compress(np.diff(self.versions[rows, column]) != 0, rows[1:])

    def versions_from(self, column: int) -> list[tuple[int, int]]:
        """Each version of an edited column, after the row from which on it holds."""
        if not (edits := self.edits(column).tolist()):
            return []
        earlier = self.versions[: edits[0], column][~np.isnan(self.values[: edits[0], column])]
        first = (0, int(earlier.max()))
        return [first, *((row, int(self.versions[row, column])) for row in edits)]

    @cached_property
    def _has_versions(self) -> list[bool]:
        """Whether a column has more than one, as few have."""
        differs = (self.versions != self.versions.max(axis=0, initial=0)) & (self.versions != 0)
        return list(differs.any(axis=0))

    def latest_values(self) -> dict[CaseKey, list[float]]:
        """By row, each commit's value, or NaN unless it is of the latest version and unit."""
        found = {}
        last_rows = (~np.isnan(self.values) * np.arange(1, len(self.commits) + 1)[:, None]).max(
            axis=0, initial=0
        )
        for column in last_rows.argsort().tolist():
            versions = self.versions[:, column]
            is_latest = versions == versions[last_rows[column] - 1]
            values = np.where(is_latest, self.values[:, column], np.nan)
            found[self.series(column).case] = values.tolist()
        return found
