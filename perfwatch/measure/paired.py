"""One paired run from end to end: build, measure, judge, explain and store."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace

from perfwatch.explain.device_code import Launches, abridged
from perfwatch.measure import latest
from perfwatch.measure.device_code import compare_device_code
from perfwatch.measure.engine.affected import code_edits
from perfwatch.measure.engine.schedule import Schedule
from perfwatch.measure.engine.state import RowState
from perfwatch.measure.profiling import Profiling, profiling_budget, shows_in_profile
from perfwatch.measure.session import Session
from perfwatch.measure.sides import Sides
from perfwatch.measure.suites import kind_of, open_suite
from perfwatch.measure.workers.signals import interruptible, uninterrupted
from perfwatch.model import (
    Candidate,
    CaseKey,
    Comparison,
    KernelDiff,
    Measurement,
    Observed,
    PairedRun,
    Row,
    Run,
    Settings,
    SideRuns,
    Verdict,
)
from perfwatch.model.errors import InputError, OperationError, PerfwatchError
from perfwatch.model.text import listed
from perfwatch.project.changed_files import ChangedFiles
from perfwatch.project.config.tables import Variant
from perfwatch.project.deletions import cuts_suite, deleted_rows
from perfwatch.project.renaming import current_series
from perfwatch.project.secrets import masked
from perfwatch.store.saving import RunSaver
from perfwatch.verdicts.comparison import build_comparison
from perfwatch.verdicts.doubts import doubts

REUSED = "The verdict is that of the latest `continuous`."
INTERRUPTED = "interrupted; the finished rounds are stored"


class UnsavedError(OperationError):
    """The measurement has its verdicts, but storing it or writing a report of it failed."""

    def __init__(self, message: str, comparison: Comparison) -> None:
        super().__init__(message)
        self.comparison = comparison


def _save(saver: RunSaver, run: PairedRun) -> None:
    try:
        saver.save(run)
    except OperationError as error:
        raise UnsavedError(str(error), run.comparison) from error


class PairedMeasurement:
    def __init__(
        self, session: Session, base: str, head: str, reference: SideRuns | Variant | None = None
    ) -> None:
        kind_of(session)  # wrong usage is named before anything else is said
        self._session, self._request, self._reference = session, session.request, reference
        self._sides, self._start = Sides(session, base, head), time.monotonic()
        self._config = self._sides.judging.config
        base, head = self._sides.commits.values()
        suite = session.suite or session.repository.path
        self._changed = ChangedFiles(session.repository, base, head, suite)

    def run(self, saver: RunSaver) -> Comparison:
        """Whatever ends the measuring, its finished rounds are judged and stored."""
        saver.check()
        with interruptible(), ExitStack() as cleanup:
            self._prepare(cleanup)
            if self._request.profiles_one_row and (profiled := self._profiled_as_judged()):
                return profiled
            incomplete = fault = None
            try:
                self._schedule.measure_in_pairs(only_affected=self._request.affected)
            except KeyboardInterrupt:
                incomplete = INTERRUPTED
            except PerfwatchError as error:
                if not any(row.rounds for row in self._schedule.rows):
                    raise
                incomplete, fault = "an error ended the measuring", error
            run = None
            try:
                with suppress(KeyboardInterrupt):
                    with uninterrupted():
                        measured = self._measured(incomplete)
                        run = self._judged(measured)
                    if not incomplete and (more := self._explained(measured, run.comparison)):
                        run = self._judged(more)
            finally:
                if run:
                    with suppress(KeyboardInterrupt), uninterrupted():
                        _save(saver, run)
                        if not self._request.profiles_one_row:
                            latest.keep(self._session.project, run)
        if fault:
            raise fault
        if run is None:
            raise KeyboardInterrupt
        return run.comparison

    def _prepare(self, cleanup: ExitStack) -> None:
        session, request = self._session, self._request
        self._suite = open_suite(session, self._sides.commits, cleanup, self._sides.judging)
        if request.profiles_one_row:
            self._suite.rows = _only(self._suite.rows, request.patterns[0].pattern)
        self._kernel_diff = self._compared_kernels()
        self._schedule = Schedule(
            self._suite,
            self._config,
            session.progress,
            shard=request.shard,
            budget=request.budget,
            exclusive=session.is_exclusive,
            edits={} if self._suite.whole_runs else code_edits(self._changed),
        )

    def _compared_kernels(self) -> KernelDiff | None:
        """Marks the rows whose kernels changed. No fault here may cost the measuring."""
        session, commits, is_asked = self._session, self._sides.commits, self._request.kernel_diff
        is_usual = "gpu" in session.machine.facts and commits["base"] != commits["head"]
        if not (is_usual if is_asked is None else is_asked):
            return None
        try:
            found = compare_device_code(session, commits, builds=self._suite.builds)
        except (PerfwatchError, OSError) as error:
            cause = str(error).partition("\n")[0]
            self._sides.notes.append(f"The device code was not compared: {cause}")
            return None
        launches = Launches(found.differing)
        for row in self._suite.rows:
            row.has_changed_kernel = bool(launches.of(row.case.benchmark.name, row.case.params))
        return abridged(found) if found.kernels else None

    def _profiled_as_judged(self) -> Comparison | None:
        """The row with the verdict that the latest run gave it, if that measured the same."""
        run = latest.read(self._session.project)
        commits = tuple(self._sides.commits.values())
        if run is None or run.commits != commits or self._suite.whole_runs:
            return None
        self._schedule.calibrate()
        now, (state,) = masked(self._measured(None)), self._schedule.rows
        series = current_series(now.observed[0], self._config).series
        row = next((row for row in run.comparison.rows if row.series == series), None)
        if not (row and row.rounds and latest.measured_the_same(run, now)):
            return None
        found, notes = self._profiled({state: [row]}, None)
        kept = replace(run.comparison, rows=tuple(masked(found) or [row]), totals=(), unmatched=())
        doubt = "; ".join(doubts(kept, None)) or None
        return replace(kept, notes=masked((*self._sides.notes, REUSED, *notes)), incomplete=doubt)

    def _measured(self, incomplete: str | None) -> Measurement:
        """The finished rounds."""
        session, request, sides, suite = self._session, self._request, self._sides, self._suite
        base, head = sides.base, sides.head
        if suite.side_names:
            base, head = (
                replace(base, name=suite.side_names[0]),
                replace(head, name=suite.side_names[1]),
            )
        branch = session.branch_off_main(sides.head.name, sides.commits["head"])
        pairs = tuple(
            (
                session.filed(old, sides.commits["base"]),
                session.filed(new, sides.commits["head"], branch),
            )
            for old, new in suite.runs(self._schedule.measured)
        )
        machines = {new.environment: new.machine for _, new in pairs}
        listed_rows = () if suite.whole_runs else self._schedule.rows
        found = {result.key for pair in pairs for run in pair for result in run.results}
        settings = Settings(
            threshold=self._config.threshold,
            total_rows=len(found if suite.whole_runs else suite.rows),
            budget=request.budget,
            patterns=request.bench,
            only_affected=request.affected,
            environments=request.specs,
            sufficient_budget=self._schedule.sufficient_budget(),
            command=suite.command,
        )
        return Measurement(
            pairs=pairs,
            shard=request.shard,
            settings=settings,
            base=base,
            head=head,
            observed=tuple(self._observed(row, machines[row.environment]) for row in listed_rows),
            notes=(*sides.notes, *suite.notes(), *self._method_notes()),
            incomplete=incomplete or self._gap([new for _, new in pairs]),
            command_options=() if session.config.kind == "asv" else request.program.words(),
            kernel_diff=self._kernel_diff,
        )

    def _gap(self, heads: list[Run]) -> str | None:
        rows = self._schedule.rows
        if rows and all(row.is_left_out for row in rows) and self._request.shard.parts == 1:
            return "--affected left out every row"
        unused = [run.unused_gpu for run in heads if run.results]
        if unused and all(unused) and os.environ.get("PERFWATCH_REQUIRE_GPU") == "1":
            return f"the benchmarks did not use the {unused[0]}, and PERFWATCH_REQUIRE_GPU is set"
        return None

    def _observed(self, row: RowState, machine: str) -> Observed:
        return Observed(
            benchmark=row.case.benchmark.name,
            params=row.case.params,
            machine=machine,
            environment=row.environment,
            unit=row.case.benchmark.unit,
            has_run=row.is_calibrated and not row.is_left_out,
            is_left_out=row.is_left_out,
            affected=row.is_affected if self._changed.names else None,
        )

    def _method_notes(self) -> Iterator[str]:
        if self._schedule.rounds.exclusive and not self._suite.whole_runs:
            yield f"The sides alternated by process, {self._why_apart()}."
        unseen = [name for name in self._changed.names if not name.endswith(".py")]
        if unseen and any(row.is_left_out for row in self._schedule.rows):
            yield f"--affected cannot see which rows use {listed(unseen)}."

    def _why_apart(self) -> str:
        if self._session.machine.admits_one_process:
            return "since the device admits only one"
        if self._session.is_exclusive:
            return "as `exclusive` asks"
        return "since rows failed while both sides' processes were alive, and not alone"

    def _judged(self, measured: Measurement) -> PairedRun:
        measured = masked(measured)
        candidate = Candidate.of_measured(measured)
        candidates = [replace(candidate, deleted=self._deleted(candidate))]
        config = self._sides.judging.config_for(candidate.head_runs)
        try:
            comparison = build_comparison(
                candidates, config, reference=self._reference, unit=config.unit
            )
        except InputError as error:
            # A fault in `[mapping]` must not cost the rounds.
            comparison = build_comparison(candidates, config)
            notes = (*comparison.notes, f"The reference was left out: {error}.")
            comparison = replace(comparison, notes=notes)
        return measured.with_verdicts(comparison)

    def _deleted(self, candidate: Candidate) -> frozenset[CaseKey]:
        """Where asv lists the rows, one that crashes is still there.

        But its parameters may be whatever the measured code offers, and that may have broken.
        """
        session, (base, head) = self._session, self._sides.commits.values()
        named = deleted_rows(session.repository, candidate)
        if session.suite is None:
            return named
        own = None if session.is_checked_out(head) else head
        is_cut = cuts_suite(session.repository, base, own, session.suite)
        results = (result for run in candidate.runs for result in run.results)
        return named | {result.key for result in results if is_cut or not result.params}

    def _explained(self, measured: Measurement, verdicts: Comparison) -> Measurement | None:
        """`measured` with the profiles of its worst rows; None if no row is to be profiled."""
        if not self._request.explain:
            return None
        is_asked, whole_runs = self._request.profiles_one_row, self._suite.whole_runs
        observed = {current_series(one, self._config).series: one for one in measured.observed}
        states = dict(zip(observed, self._schedule.rows, strict=False))
        if whole_runs:
            states = {
                row.series: self._schedule.rows[0] for row in verdicts.rows if shows_in_profile(row)
            }
        # A row that `[mapping]` made is no benchmark.
        judged = [
            row
            for row in verdicts.rows
            if (is_asked or row.verdict is Verdict.REGRESSED) and row.series in states
        ]
        worst: dict[RowState, list[Row]] = {}
        for row in judged[: 1 if is_asked else self._config.explained_rows]:
            worst.setdefault(states[row.series], []).append(row)
        if not worst:
            return None
        budget = None if is_asked else profiling_budget(time.monotonic() - self._start)
        found, notes = self._profiled(worst, budget)
        for row in found:
            known = observed.get(row.series) or Observed(
                benchmark=row.benchmark,
                params=row.params,
                machine=row.machine,
                environment=row.environment,
                unit=row.unit,
            )
            observed[row.series] = replace(known, causes=row.causes, profile=row.profile)
        return replace(measured, observed=tuple(observed.values()), notes=(*measured.notes, *notes))

    def _profiled(
        self, judged: dict[RowState, list[Row]], budget: float | None
    ) -> tuple[list[Row], list[str]]:
        self._session.progress.end()
        self._session.progress.say("Profiling both sides")
        exclusive, whole_runs = self._schedule.rounds.exclusive, self._suite.whole_runs
        profiling = Profiling(self._changed, budget, exclusive=exclusive, whole_runs=whole_runs)
        return profiling.explain(judged)


def _only(rows: list[RowState], exact: str) -> list[RowState]:
    named = [row for row in rows if re.search(exact, row.case.name)] or rows
    if len(named) > 1:
        names = list(dict.fromkeys(row.case.name for row in named))
        remedy = f"name one of {listed(names)}" if names[1:] else "choose an environment with -E"
        raise InputError(f"a profile is of one row, but {len(named)} match; {remedy}")
    return named
