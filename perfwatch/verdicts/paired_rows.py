"""From the rounds of a paired run to judged rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perfwatch.explain import differences
from perfwatch.model import (
    Comparison,
    Measurement,
    Observed,
    PairedRun,
    Row,
    Run,
    SeriesId,
    Total,
    Verdict,
)
from perfwatch.model.ratios import BOUNDLESS, Estimate, Finding, log_threshold
from perfwatch.project.config import Config
from perfwatch.verdicts import paired, totals
from perfwatch.verdicts.rows import Match, is_unbounded, match_results

_OF_A_TOTAL = {
    Finding.HIGHER: Verdict.REGRESSED,
    Finding.LOWER: Verdict.IMPROVED,
    Finding.WITHIN: Verdict.UNCHANGED,
    Finding.OPEN: Verdict.INCONCLUSIVE,
}
UNPROVEN = "probably worse, but not proven"
UNREACHED = "the measuring ended before it ran, so a change of any size could hide"
LEFT_OUT = "left out by --affected: it runs no changed code"


class Judged(NamedTuple):
    rows: list[Row]
    totals: list[Total]  # those that are judged in pairs
    state: paired.Assessment  # of the rows that have two values to compare, then of those totals
    tested: list[SeriesId]  # those rows


def judge(measured: Measurement, config: Config) -> Comparison:
    """The rows of its pairs, and those that the measuring never reached."""
    side, whole_runs = measured.head.name, measured.settings.command is not None
    pairs, shards = measured.pairs, measured.shard.parts
    found = judge_pairs(pairs, side, config, shards=shards, whole_runs=whole_runs)
    observed = {one.series: one for one in measured.observed}
    rows = [_with_observed(row, observed.get(row.series)) for row in found.rows]
    rows += [_not_run(one, side, config) for one in measured.observed if not one.has_run]
    notes = (note for pair in pairs for note in differences.run_notes(*pair))
    return Comparison(
        base=measured.base,
        heads=(measured.head,),
        rows=tuple(rows),
        paired=True,
        notes=(*notes, *measured.notes),
        incomplete=measured.incomplete,
        totals=tuple(found.totals),
        command_options=measured.command_options,
        kernel_diff=measured.kernel_diff,
    )


def judge_anew(run: PairedRun, config: Config) -> Comparison:
    """The rows and totals of a stored run, by other settings."""
    given = run.comparison
    measured = Measurement(
        pairs=run.pairs,
        shard=run.shard,
        settings=run.settings,
        base=given.base,
        head=given.heads[0],
        observed=tuple(map(_observed, given.rows)),
    )
    anew, stored = judge(measured, config), {row.series: row for row in given.rows}
    return replace(anew, rows=tuple(_with_stored(row, stored.get(row.series)) for row in anew.rows))


def judge_pairs(
    pairs: Sequence[tuple[Run, Run]],
    side: str,
    config: Config,
    *,
    shards: int = 1,
    whole_runs: bool = False,
) -> Judged:
    """A program's total is tested as one more row, so it shares the rows' error rate."""
    matches = [match for pair in pairs for match in match_results(*pair)]
    plain: Sequence[Row] = [match.row(side, config) for match in matches]
    sums = []
    if whole_runs:
        plain = totals.with_idle_timers_cleared(plain, (run for pair in pairs for run in pair))
        sums = list(filter(None, (totals.by_round(plain, pair, config) for pair in pairs)))
    rows, measured = [], []
    for match, row in zip(matches, plain, strict=True):
        if row.verdict is Verdict.INCONCLUSIVE:
            measured.append(match)
        else:
            rows.append(row)
    changes = [round_changes(match, keep_gaps=whole_runs) for match in measured]
    values = [_by_round(paired.round_value, match, whole_runs) for match in measured]
    criteria = [match.criterion(config) for match in measured]
    thresholds = [log_threshold(criterion.threshold) for criterion in criteria]
    state = paired.assess(
        paired.as_table([*changes, *(one.changes for one in sums)]),
        np.array([*thresholds, *(one.threshold for one in sums)]),
        shards,
        whole_runs=whole_runs,
        totals=len(sums),
        values=paired.as_table([*values, *([math.nan] * len(one.changes) for one in sums)]),
        informational=[*(one.informational for one in criteria), *(False for _ in sums)],
    )
    found = list(zip(state.estimates(), state.rounds.tolist(), state.is_probable, strict=True))
    rows += [
        _with_levels(_in_pairs(match.row(side, config, one[0]), *one), gap)
        for match, one, gap in zip(measured, found, state.gap, strict=False)
    ]
    judged_totals = [
        _total_in_pairs(one.total, *outcome)
        for one, outcome in zip(sums, found[len(measured) :], strict=True)
    ]
    tested = [SeriesId(match.subject.key, match.head_run.testbed) for match in measured]
    return Judged(rows, judged_totals, state, tested)


def _in_pairs(row: Row, estimate: Estimate, rounds: int, is_probable: bool) -> Row:
    if not rounds:
        row = replace(row, ratio=None)
    elif row.base and row.head and row.ratio and not math.isclose(row.base * row.ratio, row.head):
        # The two medians carry the drift that pairing takes out, and could contradict it.
        row = replace(row, head=row.base * row.ratio)
    if is_probable and (estimate.change > 0) != row.higher_is_better:
        row = replace(row, probably_worse=True, reason=UNPROVEN)
    return replace(row, rounds=rounds, unbounded=is_unbounded(row))


def _with_levels(row: Row, gap: float) -> Row:
    if not 0 < gap < BOUNDLESS / 2:
        return row
    note = f"its processes settle on one of two levels, {math.expm1(gap):.0%} apart"
    return replace(row, notes=(*row.notes, note))


def _total_in_pairs(total: Total, estimate: Estimate, rounds: int, is_probable: bool) -> Total:
    ratio, is_bounded = math.exp(estimate.change), estimate.high - estimate.low < BOUNDLESS
    probably_worse = bool(is_probable and ratio > 1)
    return replace(
        total,
        head=total.base * ratio,
        ratio=ratio,
        interval=(math.exp(estimate.low), math.exp(estimate.high)) if is_bounded else None,
        verdict=_OF_A_TOTAL[estimate.finding],
        reason=UNPROVEN if probably_worse else None,
        rounds=rounds,
        probably_worse=probably_worse,
    )


def _with_observed(row: Row, observed: Observed | None) -> Row:
    if observed is None:
        return row
    causes = observed.causes if row.verdict is Verdict.REGRESSED or row.probably_worse else ()
    return replace(row, affected=observed.affected, causes=causes, profile=observed.profile)


def _not_run(observed: Observed, side: str, config: Config) -> Row:
    criterion = config.criterion(observed.benchmark, observed.params, observed.unit)
    row = Row(
        benchmark=observed.benchmark,
        params=observed.params,
        side=side,
        machine=observed.machine,
        environment=observed.environment,
        unit=observed.unit,
        verdict=Verdict.SKIPPED if observed.is_left_out else Verdict.INCONCLUSIVE,
        reason=LEFT_OUT if observed.is_left_out else UNREACHED,
        rounds=0,
        informational=criterion.informational,
        affected=observed.affected,
    )
    return replace(row, unbounded=is_unbounded(row))


def _observed(row: Row) -> Observed:
    """A stored run keeps it in its rows."""
    return Observed(
        benchmark=row.benchmark,
        params=row.params,
        machine=row.machine,
        environment=row.environment,
        unit=row.unit,
        has_run=row.rounds != 0 or row.head is not None,
        is_left_out=row.rounds == 0 and row.verdict is Verdict.SKIPPED,
        affected=row.affected,
        causes=row.causes,
        profile=row.profile,
    )


def _with_stored(row: Row, known: Row | None) -> Row:
    """With what took the repository or the reference, which may not be at hand."""
    if known is None:
        return row
    return replace(
        row,
        missing=known.missing if known.verdict is Verdict.REMOVED else row.missing,
        reference=known.reference,
        speedup=known.speedup,
        speedup_interval=known.speedup_interval,
        reference_verdict=known.reference_verdict,
    )


def round_changes(match: Match, *, keep_gaps: bool = False) -> list[float]:
    return _by_round(paired.round_change, match, keep_gaps)


def _by_round(
    of: Callable[[Sequence[float], Sequence[float]], float], match: Match, keep_gaps: bool
) -> list[float]:
    assert match.base and match.head
    rounds = zip(match.base.samples, match.head.samples, strict=False)
    return [
        of(base, head) if base and head else math.nan
        for base, head in rounds
        if keep_gaps or (base and head)
    ]
