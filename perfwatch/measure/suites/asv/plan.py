"""Which rows there are to measure, and which suite runs them on which side."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from perfwatch.measure.engine.state import EDITED, RowState, SideState
from perfwatch.measure.suites.asv.listing import Benchmark, Case, Listing
from perfwatch.measure.suites.asv.record import ListingRecord
from perfwatch.measure.suites.asv.runner import AsvRunner
from perfwatch.model import Status
from perfwatch.model.errors import InputError
from perfwatch.project.config import matches, matches_name

_NOWHERE = ("", None, "")


def plan_one(runner: AsvRunner, listing: Listing) -> list[RowState]:
    rows = [RowState(None, SideState(runner, case)) for case in listing.cases().values()]
    rows += [RowState(None, _failed_import(runner, listing, name)) for name in listing.errors]
    return _in_order(rows)


def plan_pair(
    base: AsvRunner, head: AsvRunner, suite: Path, patterns: Sequence[re.Pattern[str]] = ()
) -> list[RowState]:
    """Head's suite runs on both sides, as under asv. Base's own says what is new or removed.

    With `patterns`, modules in which they matched nothing last time may be left out.
    """
    record = ListingRecord(base, head, suite)
    theirs, ours = record.read() or (None, None)
    modules = _matching_modules([theirs, ours], patterns) if theirs and ours else ()
    if theirs and ours and modules and head.discover(suite, modules) == ours.only(modules):
        return pair_up(base, head, theirs.only(modules), ours.only(modules))
    before, ours = ours, head.discover(suite)
    if theirs is None or ours != before:
        # A suite that is kept outside the repository is that of every commit.
        predates_suite = base.build.suite is None and head.build.suite is not None
        theirs = Listing(suite) if predates_suite else base.discover(base.build.suite or suite)
        record.write(theirs, ours)
    if theirs.cases().keys() != ours.cases().keys():
        again = head.discover(suite)
        for listing in (theirs, ours):
            listing.mark_unstable(ours, again)
    return pair_up(base, head, theirs, ours)


def _matching_modules(listings: Sequence[Listing], patterns: Sequence[re.Pattern[str]]) -> set[str]:
    cases = (case for listing in listings for case in listing.cases().values() if patterns)
    return {case.benchmark.location[0] for case in cases if _is_matched(case, patterns)}


def _is_matched(case: Case, patterns: Sequence[re.Pattern[str]]) -> bool:
    """By the name that reports show, or by the one that asv or pytest has for it."""
    name, params = case.benchmark.name, case.params
    return any(matches(one, name, params) or matches_name(one, case.own_name) for one in patterns)


def pair_up(base: AsvRunner, head: AsvRunner, theirs: Listing, ours: Listing) -> list[RowState]:
    """`theirs` is base's listing, and `ours` head's."""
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
    return _in_order(rows)


def _failed_import(runner: AsvRunner, listing: Listing, name: str) -> SideState:
    """A row that stands for the unknown benchmarks of a module."""
    benchmark = Benchmark(name=name or listing.root.name, unit="unit", location=_NOWHERE)
    case = Case(listing.root, benchmark)
    return SideState(runner, case, status=Status.FAILED, reason=listing.errors[name])


def _in_order(rows: list[RowState]) -> list[RowState]:
    return sorted(rows, key=lambda row: row.case.key)


def select(rows: Sequence[RowState], patterns: Sequence[re.Pattern[str]]) -> list[RowState]:
    if not rows:
        raise InputError("the suite has no benchmarks; check benchmark_dir in asv.conf.json")
    if not patterns:
        return list(rows)
    cases = {row: cast(Case, row.case) for row in rows}
    chosen = [row for row, case in cases.items() if _is_matched(case, patterns)]
    # What was asked for may be in a module that does not import.
    chosen = chosen or [row for row, case in cases.items() if case.benchmark.location == _NOWHERE]
    if not chosen:
        names = ", ".join(list(dict.fromkeys(row.case.benchmark.name for row in rows))[:8])
        asked = " or ".join(f"'{pattern.pattern}'" for pattern in patterns)
        raise InputError(f"no benchmark matches {asked}; the suite begins with {names}")
    return chosen
