"""Runs rounds until every row is decided or the time is used."""

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import compress

import numpy as np

from perfwatch.measure.engine import affected, tuning
from perfwatch.measure.engine.budget import BudgetClock, suggested_budget, what_fits
from perfwatch.measure.engine.calibration import Batch, Calibration
from perfwatch.measure.engine.failures import FailureTest
from perfwatch.measure.engine.rounds import Rounds
from perfwatch.measure.engine.state import Isolation, RowState
from perfwatch.measure.engine.suite import Suite
from perfwatch.measure.progress import Progress
from perfwatch.measure.workers.process import OutOfTimeError
from perfwatch.model import Row, SeriesId, Shard, Verdict
from perfwatch.model.ratios import log_ratio
from perfwatch.model.text import listed
from perfwatch.project.config import Config
from perfwatch.report import wording
from perfwatch.report.terminal import decided_lines
from perfwatch.verdicts.allocation import (
    PLAIN_CHANGE,
    allocate,
    clear_change,
    is_urgent,
    missing_rounds,
    tolerances,
)
from perfwatch.verdicts.paired import MIN_ROUNDS
from perfwatch.verdicts.paired_rows import Judged, judge_pairs
from perfwatch.verdicts.rows import in_report_order
from perfwatch.verdicts.sensitivity import PROGRAM_ROUNDS

# A tight budget buys shorter visits, so that about this many rounds fit.
ROUNDS_TO_FIT = 8
# A row is given up once faults have cost it this many rounds more than it has had.
MAX_LOST_ROUNDS = 20


class Schedule:
    def __init__(
        self,
        suite: Suite,
        config: Config,
        progress: Progress,
        *,
        shard: Shard = Shard(),  # noqa: B008
        budget: float | None = None,
        exclusive: bool = False,
        edits: Mapping[str, affected.CodeEdit] | None = None,
        generator: random.Random | None = None,
    ) -> None:
        self.rows = suite.rows[shard.part - 1 :: shard.parts]
        for row in self.rows:
            benchmark = row.case.benchmark
            row.may_overlap = not config.isolates(benchmark.name, row.case.params)
            if benchmark.needs_own_process or not row.may_overlap:
                row.isolation = Isolation.ALONE
        self._edits = edits or {}
        affected.watch(self.rows, self._edits)
        self._suite, self._config, self._progress = suite, config, progress
        self._shards, self._clock = shard.parts, BudgetClock(budget)
        self._shown, self._has_announced = ("", 0, 0), False
        self._latest: tuple[Judged, list[RowState]] | None = None
        self._said: dict[SeriesId, Verdict] = {}
        self._failures = FailureTest(len(self.rows) * shard.parts)
        self.rounds = Rounds(
            self.rows,
            self._clock,
            self._failures,
            self._show,
            generator or random.SystemRandom(),
            exclusive,
        )

    @property
    def measured(self) -> list[RowState]:
        """The rows of which each side has a value or a fault."""
        return [row for row in self.rows if row.is_calibrated and not row.is_left_out]

    def measure_evenly(self, rounds: int) -> None:
        # A history needs one method at every commit, whatever the calibration happens to find.
        for side in (side for row in self.rows for side in row.sides if not row.base):
            side.may_keep_setup = False
        with suppress(OutOfTimeError):
            self.calibrate()
            while rows := self._feasible([row for row in self.rows if row.rounds < rounds]):
                done = min(row.rounds for row in rows)
                self._shown = f"Round {done + 1} of {rounds}", done, rounds
                self.rounds.run(rows)

    def measure_in_pairs(self, *, only_affected: bool = False) -> None:
        def after_batch(batch: Batch) -> None:
            affected.mark(batch, self._edits)
            if self._clock.limit is not None and not self._suite.whole_runs:
                asked = [row for row in batch if row.is_affected is not False or not only_affected]
                self._prove_first([row for row in asked if _looks_plain(row)])

        try:
            with suppress(OutOfTimeError):
                self.calibrate(after_batch)
                affected.mark(self.rows, self._edits)
                for row in self.rows:
                    row.is_left_out = only_affected and row.is_affected is False
                a_side, number = self._clock.left / 2 / ROUNDS_TO_FIT, 0
                while self._next_round(number := number + 1, a_side):
                    pass
        finally:
            self._doubt_tuned_rows()

    def judged(self) -> tuple[Judged, list[RowState]]:
        """What the rounds show so far, and the row behind each entry of its state."""
        self._latest = self._latest or self._judge()
        return self._latest

    def _run(self, rows: Sequence[RowState], longest_visit: float = math.inf) -> None:
        self._latest = None
        self.rounds.run(rows, longest_visit)

    def _prove_first(self, rows: list[RowState]) -> None:
        """Before further rows are calibrated, which could use up the budget."""
        while rows := self._feasible(rows):
            self._shown = "Proving a plain change first", *self._shown[1:]
            self._run(rows, self._clock.left / 2 / ROUNDS_TO_FIT / len(self.rows))
            judged, owners = self._take_stock()
            urgent = set(compress(owners, is_urgent(judged.state)))
            rows = [row for row in rows if row in urgent or not row.rounds]
        self._latest = None

    def _take_stock(self) -> tuple[Judged, list[RowState]]:
        self._doubt_tuned_rows()
        judged, owners = self.judged()
        found = clear_change(judged.state).tolist(), tolerances(judged.state).tolist()
        for row, change, tolerance in zip(owners, *found, strict=True):
            row.clear_change, row.tolerance = change, tolerance
        self._say([row for row in judged.rows if row.verdict in wording.MOVED])
        return judged, owners

    def _say(self, rows: Sequence[Row]) -> None:
        """The verdicts that are new."""
        new = [row for row in rows if self._said.get(row.series) is not row.verdict]
        self._said |= {row.series: row.verdict for row in new}
        for line in decided_lines(in_report_order(new)):
            self._progress.say(line)

    def _judge(self) -> tuple[Judged, list[RowState]]:
        rows = self.measured
        pairs = [(base, head) for base, head in self._suite.runs(rows)]
        whole_runs = self._suite.whole_runs
        judged = judge_pairs(pairs, "", self._config, shards=self._shards, whole_runs=whole_runs)
        if whole_runs:
            return judged, rows * len(judged.state.rounds)
        by_key = {(row.case.key, row.environment): row for row in rows}
        return judged, [by_key[one.case, one.testbed.environment] for one in judged.tested]

    def sufficient_budget(self) -> float:
        """Seconds that should be enough to give a verdict, where this run has none."""
        judged, owners = self.judged()
        least = PROGRAM_ROUNDS if self._suite.whole_runs else 0
        missing = {row: max(0, least - row.rounds) for row in owners}
        for row, rounds in zip(owners, missing_rounds(judged.state).tolist(), strict=True):
            missing[row] = max(missing[row], rounds)
        costs = {row: self.rounds.cost(row) for row in missing}
        sides = [side for row in self.rows for side in row.sides]
        # All that is known of a row that the budget cut short is that it took that long.
        longest = max([0, *(side.first_cost for side in sides)])
        usual = statistics.mean(costs.values()) if costs else 4 * longest
        seconds = sum(costs[row] * missing[row] for row in costs)
        seconds += sum(not row.is_calibrated for row in self.rows) * usual * (MIN_ROUNDS + 2)
        start = max([0, *(runner.start_time for runner in {side.runner for side in sides})])
        seconds += 2 * start * max([MIN_ROUNDS, *missing.values()])
        return suggested_budget(self._clock.spent + seconds)

    def _show(self) -> None:
        message, done, total = self._shown
        if self._clock.limit is not None:
            message += f", {max(0, self._clock.left):.0f} s left"
        self._progress.show(message, done, total)

    def calibrate(self, after_batch: Callable[[Batch], None] = lambda _: None) -> None:
        """Of the rows that have not had it."""

        def on_row(done: int) -> None:
            self._shown = f"Calibrating: {done} of {len(self.rows)} rows", done, len(self.rows)
            self._show()

        calibration = Calibration(self._clock, self._failures, self._suite.record)
        with closing(calibration.run(self.rows, on_row)) as batches:
            for batch in batches:
                after_batch(batch)
        self._latest = None
        self._progress.end()
        self._suite.calibrated()

    def _next_round(self, number: int, a_side: float) -> bool:
        """Whether there was one to run. It samples each side for about `a_side` seconds at most."""
        judged, owners = self._take_stock()
        total = len(judged.rows) + len(judged.totals)
        decided = total - int(judged.state.is_open.sum())
        self._shown = f"Round {number}: {decided} of {total} rows decided", decided, total
        if self._suite.whole_runs and (paired := [row for row in self.measured if row.is_paired]):
            self._announce(*paired)
            if self._failures.is_unconfirmed(judged.rows, *paired):
                with self._clock.paused():
                    self._run(paired)
                return True
        if chosen := self._feasible(self._wanted(judged, owners)):
            # After the last round the report says it.
            self._say([row for row in judged.rows if row.verdict is Verdict.UNCHANGED])
            self._run(chosen, a_side / len(chosen))
        return bool(chosen)

    def _wanted(self, judged: Judged, owners: list[RowState]) -> list[RowState]:
        rows, state, limit = self.measured, judged.state, self._clock.limit
        used = (
            self._clock.spent / limit
            if limit
            else self._suite.share_of_plan(rows, self._clock.spent)
        )
        is_affected = np.array([bool(row.is_affected) for row in owners], bool)
        wanted = allocate(state, used, is_strict=limit is not None, affected=is_affected)
        chosen = set(compress(owners, wanted))
        # A row with nothing to compare needs a value to show, and no more.
        return [r for r in rows if r in chosen or not r.rounds or self._failures.needs_rounds(r)]

    def _feasible(self, rows: Sequence[RowState]) -> list[RowState]:
        rows = [r for r in rows if r.working and r.lost_rounds < MAX_LOST_ROUNDS + r.rounds]
        if self._suite.whole_runs:
            # A run that is cut short gives nothing. The first is tried: its cost may be compiling.
            return [r for r in rows if not r.rounds or self.rounds.cost(r) <= self._clock.left]
        return list(rows)

    def _announce(self, row: RowState) -> None:
        """Only after a round, since the first runs may have compiled."""
        if row.rounds and not self._has_announced:
            self._has_announced = True
            self._progress.say(what_fits(self.rounds.cost(row), self._clock.limit))

    def _doubt_tuned_rows(self) -> None:
        judged, owners = self.judged()
        changed = dict.fromkeys(compress(owners, tuning.looks_changed(judged.state)))
        suspects = [row for row in changed if not row.needs_empty_caches]
        runners = {side.runner for row in suspects for side in row.sides}
        tuned = {runner for runner in runners if runner.may_be_tuned}
        if rows := [row for row in suspects if any(side.runner in tuned for side in row.sides)]:
            self._progress.say(
                f"{listed([row.case.name for row in rows])}: {tuning.STARTING_AGAIN}"
            )
        for row in rows:
            row.start_again_with_empty_caches()
            self._latest = None


def _looks_plain(row: RowState) -> bool:
    """Whether its first values are far apart. They are no evidence, but may set the order."""
    if not row.is_paired:
        return False
    return abs(log_ratio(*(side.first_value for side in row.working))) > PLAIN_CHANGE
