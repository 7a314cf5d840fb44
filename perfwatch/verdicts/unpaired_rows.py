"""From runs that were not taken in pairs to judged rows: which runs meet, and their repeats."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from perfwatch.explain import differences
from perfwatch.model import (
    UNKNOWN_MACHINE,
    Candidate,
    CaseKey,
    Comparison,
    Levels,
    Result,
    Row,
    Run,
    SeriesId,
    Shard,
    Side,
    SideRuns,
    Status,
    Testbed,
    Verdict,
    case_key,
)
from perfwatch.model.ratios import Estimate, log_ratio, log_threshold
from perfwatch.project.config import Config
from perfwatch.verdicts import unpaired
from perfwatch.verdicts.rows import Match, is_unbounded, judged, match_results, without_device

NOT_PAIRED = (
    "{what} not measured in pairs, so the intervals allow for run-to-run noise, {source}. "
    "{remedy} smaller changes."
)
FROM_HISTORY = (
    "{what} judged by main's history: by the levels at both sides, and the steps between."
)
# Runs that name no commit are not repeats if their typical row differs by more than this.
MOST_BETWEEN_REPEATS = log_threshold(50)


class Repeats:
    """One side's runs on one testbed: repeats, shards, or both. `run` has one result a row."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._results: dict[CaseKey, list[Result]] = defaultdict(list)
        self._last_run: dict[CaseKey, Run] = {}
        for run in runs:
            for result in run.results:
                self._results[result.key].append(result)
                self._last_run[result.key] = run
        self.run = replace(runs[-1], results=tuple(map(self._summary, self._results)))

    def good(self, key: CaseKey) -> list[Result]:
        """The good results of the benchmark as it was last defined."""
        good = [result for result in self._results.get(key, ()) if result.status is Status.OK]
        return [r for r in good if (r.version, r.unit) == (good[-1].version, good[-1].unit)]

    def ran_together(self, one: CaseKey, other: CaseKey) -> bool:
        return self._last_run.get(one) is self._last_run.get(other)

    def shared_rows(self, other: "Repeats") -> int:
        return len({key[0] for key in self._results} & {key[0] for key in other._results})

    def _summary(self, key: CaseKey) -> Result:
        # asv writes a deselected combination as a skipped one, so a later skip hides nothing.
        ran = [result for result in self._results[key] if result.status is not Status.SKIPPED]
        last = (ran or self._results[key])[-1]
        if last.status is not Status.OK or len(ran) == 1:
            return last
        return replace(last, value=unpaired.level(self.good(key)))


def by_testbed(runs: Sequence[Run]) -> dict[Testbed, Repeats]:
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.testbed].append(run)
    return {testbed: Repeats(members) for testbed, members in grouped.items()}


def latest_version(found: SideRuns) -> tuple[SideRuns, list[str]]:
    """A label can be given again and again. Only repeats of its latest version count."""
    latest = {run.testbed: run for run in found.runs}
    runs = [r for r in found.runs if r.label is None or _is_repeat(r, latest[r.testbed])]
    if len(runs) == len(found.runs):
        return found, []
    chosen = SideRuns.of(found.side.name, runs)
    at = f", at {chosen.side.commit[:8]}" if chosen.side.commit else ""
    return chosen, [f"{found.side.name} has runs of several versions; the latest counts{at}."]


def _is_repeat(run: Run, latest: Run) -> bool:
    if (run.label, run.commit, run.packages) != (latest.label, latest.commit, latest.packages):
        return False
    values = {result.key: result.value for result in latest.results}
    gaps = [abs(log_ratio(r.value, v)) for r in run.results if r.value and (v := values.get(r.key))]
    return bool(run.commit) or statistics.median(gaps or [0]) <= MOST_BETWEEN_REPEATS


def judge(candidate: Candidate, config: Config, candidates: int = 1) -> Comparison:
    """The `candidates` of one report share its error budget."""
    base, head = candidate.base, candidate.head
    before, after = by_testbed(base.runs), by_testbed(head.runs)
    pairs = _pair_testbeds(before, after)
    rows: list[Row] = []
    asked: list[Row] = []
    notes: list[str] = []
    pending: list[tuple[Match, unpaired.Evidence]] = []
    for old, new in pairs:
        history = candidate.history.get(old.run.testbed)
        past = history.latest_values() if history else {}
        notes.extend(differences.run_notes(old.run, new.run))
        if old.run.environment != new.run.environment:
            notes.append(f"The environment differs: {old.run.environment} → {new.run.environment}.")
        for match in _across_devices(list(match_results(old.run, new.run))):
            series = SeriesId(match.subject.key, new.run.testbed)
            levels = candidate.levels.get((series, match.subject.unit))
            if levels and all(one and one.status is Status.OK for one in (match.base, match.head)):
                asked.append(_from_history(match.row(head.side.name, config), levels))
                continue
            if match.settled():
                rows.append(match.row(head.side.name, config))
                continue
            key, threshold = match.subject.key, log_threshold(match.criterion(config).threshold)
            known = old.good(key), new.good(key), past.get(key, ())
            evidence = unpaired.Evidence(*known, threshold, new.run.testbed)
            pending.append((match, evidence))
    rows += asked + _estimated(pending, head.side.name, config, candidates)
    if pending:
        notes.insert(0, _noise_note([one for _, one in pending], bool(candidate.paired or asked)))
    if asked:
        what = (
            f"{len(asked):,} of the rows were" if pending or candidate.paired else "The rows were"
        )
        notes.insert(0, FROM_HISTORY.format(what=what))
    gaps = [*candidate.gaps, *_lost_run_shards(base), *_lost_run_shards(head)]
    for lone in sorted(after.keys() - {new.run.testbed for _, new in pairs}):
        missing = f"{base.side.name} has no results for {lone.environment} on {lone.machine}"
        if pairs or candidate.paired:
            notes.append(f"{missing}.")
        else:
            gaps.append(f"there is no base on this machine: {missing}; measure it there")
            rows += _without_base(after[lone].run, before, head.side, config)
    return Comparison(
        base=base.side,
        heads=(head.side,),
        rows=tuple(rows),
        notes=tuple(notes),
        incomplete="; ".join(gaps) or None,
    )


def _from_history(row: Row, levels: Levels) -> Row:
    """The history has seen whether an edit or other hardware moved the series."""
    row = replace(row, base=levels.base, head=levels.head, missing=False)
    if levels.estimate is None:
        return replace(row, verdict=Verdict.INCOMPARABLE, reason="; ".join(levels.notes))
    row = replace(row, verdict=Verdict.INCONCLUSIVE, reason=None, notes=(*levels.notes, *row.notes))
    return judged(row, levels.estimate)


def _estimated(
    pending: Sequence[tuple[Match, unpaired.Evidence]], side: str, config: Config, candidates: int
) -> list[Row]:
    """The reported intervals widen with the number of rows, which makes no row less measured."""
    matches, evidence = [match for match, _ in pending], [one for _, one in pending]

    def with_estimates(estimates: Sequence[Estimate]) -> list[Row]:
        return [one.row(side, config, e) for one, e in zip(matches, estimates, strict=True)]

    estimated = with_estimates(unpaired.estimate_all(evidence, candidates))
    rows = list(map(_unless_timed_otherwise, estimated, matches))
    if not any(map(is_unbounded, rows)):
        return rows
    return [
        replace(row, unbounded=is_unbounded(row) and is_unbounded(alone))
        for row, alone in zip(rows, with_estimates(unpaired.estimate_each(evidence)), strict=True)
    ]


def _unless_timed_otherwise(row: Row, match: Match) -> Row:
    """As in main's history: one cold call of `asv run --quick` is no change of the code."""
    sides = [(one.number or 0, one.value or 0) for one in (match.base, match.head) if one]
    reason = differences.timing_difference(*sides)
    if not reason or row.verdict not in (Verdict.REGRESSED, Verdict.IMPROVED):
        return row
    return replace(
        row,
        verdict=Verdict.INCOMPARABLE,
        reason=reason,
        ratio=None,
        interval=None,
        missing=row.verdict is Verdict.REGRESSED,  # it may be one even so
        notes=tuple(note for note in row.notes if note != reason),
    )


def _pair_testbeds(
    before: dict[Testbed, Repeats], after: dict[Testbed, Repeats]
) -> list[tuple[Repeats, Repeats]]:
    """Like with like. Failing that, another environment, but never another machine."""
    if common := [testbed for testbed in after if testbed in before]:
        return [(before[testbed], after[testbed]) for testbed in common]
    pairs = []
    for (machine, environment), new in after.items():
        fitness = {
            old: (old.machine == machine, old.environment == environment, shared)
            for old, repeats in before.items()
            if old.machine == machine or UNKNOWN_MACHINE in (old.machine, machine)
            if (shared := new.shared_rows(repeats))
        }
        if fitness:
            pairs.append((before[max(fitness, key=fitness.__getitem__)], new))
    return pairs


def _without_base(run: Run, bases: Iterable[Testbed], head: Side, config: Config) -> Iterator[Row]:
    others = ", ".join(sorted({testbed.machine for testbed in bases} - {run.machine})[:3])
    reason = "there is no base on this machine" + (f": {others} → {run.machine}" if others else "")
    for result in run.results:
        row = Match(run, run, None, result).row(head.name, config)
        yield replace(row, verdict=Verdict.INCOMPARABLE, reason=reason)


def _across_devices(matches: Sequence[Match]) -> list[Match]:
    """A row that names its device in a parameter is still the same row on another device."""

    def key(match: Match) -> CaseKey:
        run = match.head_run if match.head else match.base_run
        return case_key(match.subject.benchmark, without_device(match.subject.params, run))

    removed = {key(match): match for match in matches if match.head is None}
    joined = []
    for match in matches:
        if match.base is None and (old := removed.pop(key(match), None)):
            joined.append(replace(match, base=old.base))
        elif match.head is not None:
            joined.append(match)
    taken = {id(match.base) for match in joined}
    return joined + [m for m in matches if m.head is None and id(m.base) not in taken]


def _noise_note(rows: Sequence[unpaired.Evidence], has_other_rows: bool) -> str:
    what = "Some rows were" if has_other_rows else "The sides were"
    source = f"taken to be at least {unpaired.FLOOR:.0%} a run where there is no history"
    remedy = "Five runs a side, or `perfwatch continuous`, can prove"
    if unpaired.timers_among(rows):
        source = "learned from how closely the timers that are called often agree"
    if all(row.shows_its_noise for row in rows):
        has_history = all(len(row.recent) >= unpaired.MIN_HISTORY for row in rows)
        source = "learned from " + ("main's history" if has_history else "the repeated runs")
        remedy = "`perfwatch continuous` sees"
    return NOT_PAIRED.format(what=what, source=source, remedy=remedy)


def lost_shards(present: set[int], parts: int) -> list[str]:
    lost = [f"{part}/{parts}" for part in range(1, parts + 1) if part not in present]
    return [f"no results from shard {', '.join(lost)}"] if lost else []


def _lost_run_shards(found: SideRuns) -> list[str]:
    """Of `run --shard`. One whole run, or one whole set of shards, is enough."""
    present: dict[int, set[int]] = defaultdict(set)
    for run in found.runs:
        part, parts = run.shard or Shard()
        present[parts].add(part)
    gaps = [lost_shards(numbers, parts) for parts, numbers in present.items()]
    return [f"{gap} of {found.side.name}" for gap in gaps[-1]] if all(gaps) else []
