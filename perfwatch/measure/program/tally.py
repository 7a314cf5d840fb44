"""From the runs of each side to its results, which have one sample for each round."""

import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from perfwatch.formats.values import DEFAULT_ENVIRONMENT
from perfwatch.measure.failures import failures_for_broken
from perfwatch.measure.program.command import Output
from perfwatch.measure.state import FLAKY
from perfwatch.measure.workers.process import FailedError, Timeouts
from perfwatch.model import UNKNOWN_MACHINE, CaseKey, Result, Run, Status, units
from perfwatch.model.errors import InputError
from perfwatch.model.text import listed
from perfwatch.project.config import matches

# The row of a command that never worked, so that its own rows are not known.
UNKNOWN_ROWS = Result("command", {}, Status.FAILED, units.SECONDS)
CALLS_VARY = "its number of calls varies from run to run, so its time in all calls is judged"

_Rounds = list[Result | None]  # None where a run lacks the row


@dataclass(eq=False)
class SideTally:
    run: Callable[[Timeouts], Output]
    first: Output | None = None  # it may have compiled, so it is no evidence
    rounds: list[Output] = field(default_factory=list)
    attempts: int = 0
    failures: int = 0
    error: FailedError | None = None  # the last one
    is_broken: bool = False

    @property
    def outputs(self) -> list[Output]:
        """The first run stands in for the rounds, to show a value, until there is one."""
        return self.rounds or ([self.first] if self.first else [])


def writes_files(sides: Sequence[SideTally]) -> bool:
    return all(side.first.written for side in sides if side.first)


def tally(sides: Sequence[SideTally], patterns: Sequence[re.Pattern[str]]) -> list[Run]:
    """A run for each side, base first. Only its results, facts and environment are filled in."""
    tables = [_table(side, with_usage=not writes_files(sides)) for side in sides]
    known = {key: next(filter(None, rows)) for table in tables for key, rows in table.items()}
    chosen = _selected(known, patterns)
    results: list[list[Result]] = [[] for _ in sides]
    for key, like in chosen.items():
        rounds = [table.get(key, []) for table in tables]
        calls = _common_calls(rounds)
        for side, own, found in zip(sides, rounds, results, strict=True):
            if side.is_broken:
                found.append(_failed(like, str(side.error)))
            elif own:
                result = _combined(own, like.unit, calls)
                found.append(result if side.rounds else replace(result, samples=()))
        if len(sides) == 2 and all(rounds) and (why := _fails_on_head(rounds, len(chosen))):
            results[1][-1] = _failed(like, why)
    written = [side.outputs[-1].written if side.first else None for side in sides]
    # Head's name for both, so that a change of backend gives one row and not two.
    environment = next((run.environment for run in written[::-1] if run), DEFAULT_ENVIRONMENT)
    empty = Run(source="", machine="", environment="")
    return [
        replace(
            run or next(filter(None, written), empty),
            source="",
            machine=UNKNOWN_MACHINE,
            environment=environment,
            results=tuple(found or [_failed(UNKNOWN_ROWS, str(side.error))] * side.is_broken),
        )
        for side, run, found in zip(sides, written, results, strict=True)
    ]


def _table(side: SideTally, *, with_usage: bool) -> dict[CaseKey, _Rounds]:
    table: dict[CaseKey, _Rounds] = {}
    for number, output in enumerate(outputs := side.outputs):
        written = output.written.results if output.written else ()
        for result in (*written, *output.usage * with_usage):
            table.setdefault(result.key, [None] * len(outputs))[number] = result
    return table


def _selected(
    known: dict[CaseKey, Result], patterns: Sequence[re.Pattern[str]]
) -> dict[CaseKey, Result]:
    if not (known and patterns):
        return known
    chosen = {
        key: result
        for key, result in known.items()
        if any(matches(pattern, result.benchmark, result.params) for pattern in patterns)
    }
    if not chosen:
        asked = " or ".join(f"'{pattern.pattern}'" for pattern in patterns)
        names = listed(list(dict.fromkeys(name for name, _ in known)), 8)
        raise InputError(f"no row matches {asked}; the command gives {names}")
    return chosen


def _with_status(rounds: _Rounds, status: Status) -> list[Result]:
    return [result for result in rounds if result and result.status is status]


def _failed(like: Result, reason: str) -> Result:
    return Result(like.benchmark, like.params, Status.FAILED, like.unit, reason=reason)


def _common_calls(sides: Sequence[_Rounds]) -> int | None:
    """One count for both sides, if it varies. Two would differ by chance, and in every round."""
    counts = [[one.calls for one in _with_status(side, Status.OK) if one.calls] for side in sides]
    if all(len(set(own)) <= 1 for own in counts):
        return None
    return statistics.median_low(count for own in counts for count in own)


def _combined(rounds: _Rounds, unit: str, calls: int | None) -> Result:
    good, failed = _with_status(rounds, Status.OK), _with_status(rounds, Status.FAILED)
    if not good:
        return (failed or _with_status(rounds, Status.SKIPPED))[-1]
    last = good[-1].in_unit(unit)
    is_by_total = calls is not None and last.unit == units.SECONDS

    def sample(result: Result | None) -> tuple[float, ...]:
        if result is None or result.value is None:
            return ()
        scale = (result.calls or 0) / calls if calls and is_by_total else 1
        return (result.value * (scale or 1) * (units.conversion(result.unit, last.unit) or 1),)

    samples = tuple(map(sample, rounds))
    warnings = [*last.warnings, *[CALLS_VARY] * is_by_total]
    warnings += [f"{FLAKY}: {one.reason or 'it failed'}" for one in failed[-1:]]
    return replace(
        last,
        value=statistics.median(value for group in samples for value in group),
        samples=samples,
        quartiles=None,
        calls=calls or last.calls,
        warnings=tuple(warnings),
    )


def _fails_on_head(sides: Sequence[_Rounds], rows: int) -> str | None:
    """Why a row that works now and then on head is broken all the same."""
    base, head = sides
    failed = _with_status(head, Status.FAILED)
    is_proven = failures_for_broken(rows) <= len(failed) < len(head)
    if is_proven and not _with_status(base, Status.FAILED):
        count = f"{len(failed)} of {len(head)} runs"
        return f"it fails in {count} on head, and in none on base:\n{failed[-1].reason}"
    return None
