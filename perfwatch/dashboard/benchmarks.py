"""What a benchmark's page is given, and the data that it loads on demand."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfwatch.dashboard.data_files import File, SiteFile, data_file, deferred_data
from perfwatch.dashboard.incidents import IncidentPage
from perfwatch.dashboard.series import Catalogue, Series
from perfwatch.history.ranks import Array
from perfwatch.model import Change, units
from perfwatch.report import changes
from perfwatch.report.addresses import machine_page
from perfwatch.report.names import without_shared_ends

# A file a series would make thousands of files, and one a benchmark could be megabytes.
VALUES_PER_FILE = 30_000
# Values up to a multiple of so many commits have files of their own, which a new run leaves alone.
BLOCK = 128
VALUE_LENGTH = 48


def commits_file(catalogue: Catalogue) -> File:
    return data_file(
        [
            [
                commit.hash,
                commit.date and commit.date.isoformat(),
                commit.subject,
                commit.pull_request,
            ]
            for commit in catalogue.commits
        ]
    )


def describe(
    siblings: Sequence[Series], catalogue: Catalogue, homes: Mapping[str, IncidentPage]
) -> tuple[dict[str, Any], list[SiteFile]]:
    """What the page's script needs at once, and the files that hold the values.

    `homes` has the incident of each change, by its id.
    """
    files: list[SiteFile] = []
    described = []
    short = _short_values(siblings)
    end = len(catalogue.commits) // BLOCK * BLOCK
    older = {one: one.values[: one.positions.searchsorted(end)] for one in siblings}
    for batch in _batches(older):
        own: list[SiteFile] = [data_file([_points(one, older[one].size) for one in batch])]
        if any(older[one].size for one in batch):
            own.append(_values_file([older[one] for one in batch]))
        files += own
        for slot, one in enumerate(batch):
            place = {
                "files": [path for path, _ in own],
                "slot": slot,
                "short": [(*pair, short[pair]) for pair in one.view.items() if pair in short],
            }
            described.append(_summary(one, catalogue, homes) | place)
    testbeds = {id(one.testbed): one.testbed for one in siblings}.values()
    events = [
        {
            "machine": testbed.machine,
            "environment": testbed.environment,
            "position": event.row,
            "cause": event.cause,
            "text": event.reason,
        }
        for testbed in testbeds
        for event in testbed.events
    ]
    return {"series": described, "events": events}, files


def _short_values(siblings: Sequence[Series]) -> dict[tuple[str, str], str]:
    """By a key and a long value of it: what tells that from the key's other values."""
    values = defaultdict(set)
    for one in siblings:
        for key, value in one.view.items():
            values[key].add(value)
    return {
        (key, value): short
        for key in values
        for value, short in without_shared_ends(sorted(values[key]), VALUE_LENGTH).items()
        if short != value
    }


def _batches(older: Mapping[Series, Array]) -> Iterator[list[Series]]:
    batch: list[Series] = []
    size = 0
    for one, values in older.items():
        if batch and size + values.size > VALUES_PER_FILE:
            yield batch
            batch, size = [], 0
        batch.append(one)
        size += values.size + BLOCK
    yield batch


def _values_file(every: Sequence[Array]) -> SiteFile:
    digest = hashlib.sha256(f"values {[values.size for values in every]}".encode())
    for values in every:
        digest.update(values.data)
    return deferred_data(digest.hexdigest(), lambda: list(map(_packed, every)))


def _packed(values: Array) -> str:
    return base64.b64encode(values.astype("<f8").tobytes()).decode()


def spans(positions: NDArray[np.integer]) -> list[list[int]]:
    """Runs of [first, count]."""
    if not positions.size:
        return []
    if positions[-1] - positions[0] + 1 == positions.size:
        return [[int(positions[0]), positions.size]]
    starts = np.flatnonzero(np.diff(positions, prepend=-2) != 1)
    counts = np.diff(starts, append=positions.size)
    return list(np.column_stack([positions[starts], counts]).tolist())


def _points(series: Series, older: int) -> dict[str, Any]:
    """All but its `older` values."""
    band, outline = series.band, series.band.outline(series.positions, series.values)
    return {
        "spans": spans(series.positions),
        "values": _packed(series.values[older:]),
        "failures": series.failures.tolist(),
        "edits": [position for position, _ in series.versions[1:]],
        "band": {"knots": band.knots, "levels": band.levels, "outline": outline},
    }


def _summary(
    series: Series, catalogue: Catalogue, homes: Mapping[str, IncidentPage]
) -> dict[str, Any]:
    return {
        # A list, since a script's objects put keys that look like numbers first.
        "selectors": list(series.selectors.items()),
        "machinePage": machine_page(series.testbed.machine),
        "latest": units.format_value(series.latest, series.unit),
        "last": series.last_position,
        "ended": series.has_ended,
        "regressed": series.is_regressed,
        "count": series.values.size,
        "noise": format_noise(series.recent_noise),
        "failing": series.is_failing,
        "changes": [_change(change, catalogue, homes[change.id]) for change in series.changes],
    }


def _change(change: Change, catalogue: Catalogue, home: IncidentPage) -> dict[str, Any]:
    is_here = home.commit and home.commit.hash == change.commit
    return {
        "position": catalogue.positions[change.commit],
        "rises": change.after > change.before,
        "state": change.state,
        "status": changes.state_word(change.state),
        "size": changes.size(change),
        "levels": " → ".join(
            units.format_value(v, change.unit) for v in (change.before, change.after)
        ),
        "remark": changes.remark(change, home.incident),
        "where": "" if is_here else home.title,
        "page": home.address,
    }


def format_noise(noise: float | None) -> str:
    if noise is None:
        return "-"
    return f"±{noise:.1%}" if noise < 1 else "over ±100%"
