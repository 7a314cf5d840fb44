"""Which rows there are to measure, and which suite runs them on which side."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perfwatch.measure.factory import WorkerFactory
from perfwatch.measure.state import Isolation, RowState, SideState
from perfwatch.measure.suite import Benchmark, Case, Listing
from perfwatch.model import Shard, Status
from perfwatch.model.errors import InputError
from perfwatch.project.config import Config, matches

EDITED = "the benchmark was edited; both sides ran head's version"


def compile_patterns(patterns: Sequence[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise InputError(f"-b {error.pattern!r} is not a regular expression: {error}") from error


def name_or_pattern(benchmark: str) -> tuple[str, ...]:
    """The pattern for a row's whole name first. A name is often no regular expression."""
    exact = f"^{re.escape(benchmark)}$"
    with suppress(re.error):
        return exact, re.compile(benchmark).pattern
    return (exact,)


def plan_one_side(factory: WorkerFactory, suite: Path) -> list[RowState]:
    listing = factory.discover(suite)
    rows = [RowState(None, SideState(factory, case)) for case in listing.cases().values()]
    rows += [RowState(None, _failed_import(factory, listing, name)) for name in listing.errors]
    return _prepared(rows)


def plan_pair(base: WorkerFactory, head: WorkerFactory, suite: Path) -> list[RowState]:
    """Head's suite runs on both sides, as under asv. Base's own says what is new or removed."""
    # A suite that is kept outside the repository is that of every commit.
    predates_suite = base.build.suite is None and head.build.suite is not None
    theirs = Listing(suite) if predates_suite else base.discover(base.build.suite or suite)
    ours = head.discover(suite)
    if theirs.cases().keys() != ours.cases().keys():
        again = head.discover(suite)
        for listing in (theirs, ours):
            listing.mark_unstable(ours, again)
    old, new = theirs.cases(), ours.cases()
    rows = []
    for key, case in new.items():
        own = old.get(key)
        on_base = own is not None or theirs.error_behind(case.benchmark) is not None
        row = RowState(SideState(base, case, own) if on_base else None, SideState(head, case))
        if own and own.benchmark.version != case.benchmark.version:
            for side in row.sides:
                side.warn(EDITED)
        rows.append(row)
    unexplained = set(ours.errors)
    for case in (case for key, case in old.items() if key not in new):
        if (failure := ours.error_behind(case.benchmark)) is None:
            rows.append(RowState(SideState(base, case), None))
        else:
            unexplained.discard(failure)
            broken = SideState(head, case, status=Status.FAILED, reason=ours.errors[failure])
            rows.append(RowState(SideState(base, case), broken))
    for name in sorted(unexplained):
        before = _failed_import(base, theirs, name) if name in theirs.errors else None
        rows.append(RowState(before, _failed_import(head, ours, name)))
    return _prepared(rows)


def _failed_import(factory: WorkerFactory, listing: Listing, name: str) -> SideState:
    """A row that stands for the unknown benchmarks of a module."""
    benchmark = Benchmark(name or listing.root.name, kind="", unit="unit", version="")
    case = Case(listing.root, benchmark, {}, ())
    return SideState(factory, case, status=Status.FAILED, reason=listing.errors[name])


def _prepared(rows: list[RowState]) -> list[RowState]:
    alone = Isolation.ALONE
    rows = [replace(r, isolation=alone) if r.case.benchmark.needs_own_process else r for r in rows]
    return sorted(rows, key=lambda row: row.case.key)


def select(rows: Sequence[RowState], patterns: Sequence[re.Pattern[str]]) -> list[RowState]:
    """By the name that reports show, or by asv's."""
    if not rows:
        raise InputError("the suite has no benchmarks; check benchmark_dir in asv.conf.json")
    if not patterns:
        return list(rows)
    chosen = [
        row
        for row in rows
        for case in [row.case]
        if any(
            matches(pattern, case.benchmark.name, case.params) or pattern.search(case.asv_name)
            for pattern in patterns
        )
    ]
    # What was asked for may be in a module that does not import.
    chosen = chosen or [row for row in rows if not row.case.benchmark.kind]
    if not chosen:
        names = ", ".join(list(dict.fromkeys(row.case.benchmark.name for row in rows))[:8])
        asked = " or ".join(f"'{pattern.pattern}'" for pattern in patterns)
        raise InputError(f"no benchmark matches {asked}; the suite begins with {names}")
    return chosen


def isolate(rows: Sequence[RowState], config: Config) -> None:
    """Give a process of their own to the rows that the configuration names."""
    patterns = [override.pattern for override in config.overrides if override.isolate]
    for row in rows:
        if any(matches(pattern, row.case.benchmark.name, row.case.params) for pattern in patterns):
            row.isolation = Isolation.ALONE


def rows_of_shard(rows: Sequence[RowState], shard: Shard) -> list[RowState]:
    return list(rows[shard.part - 1 :: shard.parts])
