"""What else changed where a series did: the benchmark, the machine, the driver or a package."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from perfwatch.explain.differences import HARDWARE_FACTS, timing_difference
from perfwatch.model import Cause, Fact, Run
from perfwatch.model.history import History
from perfwatch.model.text import listed

_FACT_CAUSES = {
    **dict.fromkeys((*HARDWARE_FACTS, "num_cpu"), Cause.MACHINE),
    "driver": Cause.DRIVER,
    "timer_hash": Cause.BENCHMARK,
    "runtime": Cause.DEPENDENCIES,
    "python": Cause.DEPENDENCIES,
}
# A pool of runners alternates between hosts. A change lasts if neither state shows up on the
# other side of it, within this many results.
NEIGHBOURS = 5
MAX_NAMED = 5


class Event(NamedTuple):
    cause: Cause
    reason: str
    row: int  # of the history: the first with the new state


class Events:
    """Of one history."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.rows = lru_cache(1)(
            lambda column: np.flatnonzero(~np.isnan(history.values[:, column]))
        )
        # Most runs have the same facts and packages, so one answer serves most steps.
        first: dict[object, int] = {}
        self._first_alike = {
            run_id: first.setdefault(
                (*map(run.facts.get, _FACT_CAUSES), *run.packages.items()), run_id
            )
            for run_id, run in history.runs.items()
        }
        self._of_runs = cache(
            lambda ids, positions: next(
                _run_events([history.runs[i] for i in ids], positions), None
            )
        )

    def find(self, column: int, earliest: int, latest: int) -> Event | None:
        """The event that best explains a change whose first new value lies in these rows."""
        history, rows = self._history, self.rows(column)
        first, last = rows.searchsorted([earliest, latest]).tolist()
        start = max(0, first - NEIGHBOURS)
        rows = rows[start : last + NEIGHBOURS]
        positions = range(max(1, first - start), last - start + 1)
        numbers, values = (
            history.numbers[rows, column].tolist(),
            history.values[rows, column].tolist(),
        )
        edits = _edits(history.versions[rows, column].tolist(), positions)
        found = next(chain(edits, _timing_events(numbers, values, positions)), None)
        runs = map(self._first_alike.__getitem__, history.run_ids[rows, column].tolist())
        found = found or self._of_runs(tuple(runs), positions)
        return Event(found[0], found[1], int(rows[found[2]])) if found else None


def machine_events(runs: Sequence[Run]) -> list[Event]:
    """Every lasting change of hardware, driver or packages along `runs`, a run for each row."""
    events = (Event(*found) for found in _run_events(runs, range(1, len(runs))))
    return sorted(events, key=lambda event: event.row)


def _edits(versions: Sequence[int], positions: range) -> Iterator[tuple[Cause, str, int]]:
    for position in positions:
        if (
            versions[position - 1]
            and versions[position]
            and versions[position - 1] != versions[position]
        ):
            yield Cause.BENCHMARK, "the benchmark was edited", position


def _timing_events(
    numbers: Sequence[float], values: Sequence[float], positions: range
) -> Iterator[tuple[Cause, str, int]]:
    for at in positions if any(numbers) else ():
        if words := timing_difference((numbers[at - 1], values[at - 1]), (numbers[at], values[at])):
            yield Cause.BENCHMARK, words, at


def _run_events(runs: Sequence[Run], positions: range) -> Iterator[tuple[Cause, str, int]]:
    for fact, cause in _FACT_CAUSES.items():
        for position, old, new in _lasting([run.facts.get(fact) for run in runs], positions):
            words = "the timing code changed" if fact == "timer_hash" else f"{fact} {old} → {new}"
            yield cause, words, position
    moved: dict[int, list[str]] = {}
    for name in sorted({name for run in runs for name in run.packages}):
        for position, old, new in _lasting([run.packages.get(name) for run in runs], positions):
            moved.setdefault(position, []).append(f"{name} {old or 'any'} → {new or 'any'}")
    for position, pins in moved.items():
        yield Cause.DEPENDENCIES, listed(pins, MAX_NAMED), position


def _lasting(states: Sequence[Fact], positions: range) -> Iterator[tuple[int, Fact, Fact]]:
    for position in positions:
        old, new = states[position - 1 : position + 1]
        if old is None or new is None or old == new:
            continue
        before, after = states[:position][-NEIGHBOURS:], states[position:][:NEIGHBOURS]
        if new not in before and old not in after:
            yield position, old, new
