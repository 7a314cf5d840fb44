"""The order of main's commits: git's, else that of the places stored with runs, else by date."""

import math
from collections.abc import Iterable

from perfwatch.model import Place, Run
from perfwatch.project.main_line import MainLine


def commit_times(line: MainLine, runs: Iterable[Run]) -> dict[str, float]:
    """The line's commits and those of `runs`, oldest first, each with a time that never falls.

    `runs` are in the order in which they were stored, which is the last resort.
    """
    unknown = [run for run in runs if run.commit not in line.commits]
    places = {str(run.commit): run.place for run in unknown if run.place}
    places |= {str(r.commit): r.place for r in unknown if r.place and r.place.depth is not None}
    times = {commit: place.committed_at.timestamp() for commit, place in places.items()}
    # A commit's own date counts before the time of any measurement of it.
    for field in ("date", "measured_at"):
        for run in unknown:
            if moment := getattr(run, field):
                times.setdefault(str(run.commit), moment.timestamp())
    for run in unknown:
        times.setdefault(str(run.commit), math.inf)

    on_line = _never_falling({commit: one.committed for commit, one in line.commits.items()})
    if line.is_shallow and on_line:
        # The clone has all of main's commits from its first on, so the others are older or newer.
        first, last = on_line[line.hashes[0]], on_line[line.hashes[-1]]
        times |= {commit: min(times[commit], first) for commit in places if times[commit] <= last}
    order = sorted(
        times, key=lambda c: (times[c], places[c].committed_at.timestamp() if c in places else 0)
    )
    times = _never_falling({commit: times[commit] for commit in _by_place(order, places)})
    # At equal times a shallow clone's missing commits come first.
    merged = times | on_line if line.is_shallow else on_line | times
    return dict(sorted(merged.items(), key=lambda item: item[1]))


def _never_falling(times: dict[str, float]) -> dict[str, float]:
    latest = -math.inf
    return {commit: (latest := max(latest, time)) for commit, time in times.items()}


def _by_place(order: list[str], places: dict[str, Place]) -> list[str]:
    """A rebase gives many commits the same time, and clocks can be wrong."""
    depths = {commit: place.depth for commit, place in places.items() if place.depth is not None}
    by_depth = iter(
        sorted((commit for commit in order if commit in depths), key=depths.__getitem__)
    )
    waiting = dict.fromkeys(next(by_depth) if commit in depths else commit for commit in order)
    placed: list[str] = []
    for last in list(waiting):
        ancestors = []
        commit: str | None = last
        while commit is not None and commit in waiting:
            del waiting[commit]
            ancestors.append(commit)
            commit = places[commit].parent if commit in places else None
        placed += reversed(ancestors)
    return placed
