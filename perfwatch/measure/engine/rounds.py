"""A round: fresh workers take turns on each row."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, cast

from perfwatch.measure.engine.budget import BudgetClock
from perfwatch.measure.engine.calibration import batches
from perfwatch.measure.engine.failures import FailureTest
from perfwatch.measure.engine.pool import WorkerPool
from perfwatch.measure.engine.state import Isolation, RowState, Sample, SideState
from perfwatch.measure.engine.suite import Runner, Sampler
from perfwatch.measure.engine.visits import Shape, shape_of
from perfwatch.measure.workers.process import FailedError, SkippedError, Timeouts
from perfwatch.measure.workers.slices import Call, Turns, goes_by_clock
from perfwatch.measure.workers.variables import layout
from perfwatch.model.ratios import log_ratio

# After this many faults in a row that do not happen alone, a row is isolated further.
FAULTS_TO_ISOLATE = 2
# After this many such faults, with no row that ran beside the other side, none is tried so.
FAULTS_FOR_EXCLUSIVE = 3

Samples = dict[SideState, list[Sample]]


def side_orders(generator: random.Random) -> Iterator[list[str]]:
    """For each round, the order in which the sides start, set up and take their turns.

    A coin decides it, and the next round reverses it. What the first side gains or loses then
    cannot point one way for more than two rounds.
    """
    while True:
        order = generator.sample(["base", "head"], 2)
        yield order
        yield order[::-1]


def _group(row: RowState) -> tuple[object, str]:
    return row.sides[-1].runner, row.case.benchmark.group


def _runners(rows: Sequence[RowState]) -> set[Runner[Any]]:
    return {side.runner for row in rows for side in row.sides}


def _is_enough(row: RowState, values: Samples, shape: Shape) -> bool:
    if len(values) == 2 and row.case.benchmark.is_timed:
        return shape.is_enough(list(map(log_ratio, *values.values())))
    return min(map(len, values.values())) >= shape.turns


def _methods(sides: Sequence[SideState]) -> list[tuple[int, bool]]:
    """How they are sampled. An error can change that."""
    return [(side.number, bool(side.kept_setup_cost)) for side in sides]


def _in_slices(row: RowState, samplers: Sequence[Sampler], values: Samples) -> bool:
    """One turn of both sides at once. Returns whether it counts."""

    def turn(sampler: Sampler, call: Call) -> None:
        sampler.call = call
        values[sampler.side].append(sampler.turn(1))

    sides = [sampler.side for sampler in samplers]
    turns = Turns(usual := [cast(Call, side.undisturbed) for side in sides])
    is_valid = turns.run(*(partial(turn, sampler) for sampler in samplers))
    has_waited = [
        # Asked only at first, since a change of the machine's speed can look the same.
        call.has_waited or (is_valid and not side.sliced_rounds and goes_by_clock(whole, call))
        for side, whole, call in zip(sides, usual, turns.calls, strict=True)
    ]
    if is_valid and not any(has_waited):
        return True
    # Any call may have to wait for a busy disk, so one wait costs only its round.
    is_outside = any(call.files.reach_outside for call in turns.calls)
    if row.has_waited_once or is_outside or not any(has_waited):
        row.may_overlap = False
        for side, waited in zip(sides, has_waited, strict=True):
            side.has_waited = waited
    row.has_waited_once = True
    return False


class _FaultError(Exception):
    def __init__(self, side: SideState, cause: Exception) -> None:
        self.side, self.cause = side, cause


class Rounds:
    def __init__(
        self,
        rows: Sequence[RowState],
        clock: BudgetClock,
        failures: FailureTest,
        on_row: Callable[[], None],
        generator: random.Random,
        exclusive: bool,
    ) -> None:
        self.exclusive = exclusive
        self._clock, self._failures, self._on_row = clock, failures, on_row
        self._random = generator
        self._orders = side_orders(self._random)
        self._order = ["base", "head"]
        self._plan(rows, math.inf)
        self._conflicts = 0
        self._has_run_together = False

    def run(self, rows: Sequence[RowState], longest_visit: float = math.inf) -> None:
        """Each side of a row is sampled for no more than about `longest_visit` seconds."""
        self._order = next(self._orders)
        self._plan(rows, longest_visit)
        usual = [row for row in rows if not row.needs_empty_caches]
        tuned = [row for row in rows if row.needs_empty_caches]
        with ExitStack() as cleanup:
            # Both sides get one draw, so that they tend to settle on the same level.
            seed = self._random.random()
            for runner in _runners(rows):
                draw = layout(random.Random(seed), runner.variables)
                cleanup.enter_context(runner.with_variables(draw))
            self._renew_caches(usual)
            self._visit_all(usual)
            if tuned:
                for runner in _runners(tuned):
                    cleanup.enter_context(runner.with_empty_caches())
                self._fill_caches(tuned)
                self._visit_all(tuned)

    def _plan(self, rows: Sequence[RowState], longest_visit: float) -> None:
        self._sizes, self._longest_visit = Counter(map(_group, rows)), longest_visit

    def _fill_caches(self, rows: Sequence[RowState]) -> None:
        for name in self._order:
            with WorkerPool(self._clock) as pool:
                for side in (getattr(row, name) for row in rows):
                    self._on_row()
                    with suppress(FailedError, SkippedError):  # its visit will meet that again
                        pool.samplers([side])[0].fill_caches()

    def _visit_all(self, rows: Sequence[RowState]) -> None:
        shuffled = self._random.sample(rows, len(rows))
        groups: dict[object, list[RowState]] = {}
        for row in sorted(shuffled, key=lambda row: not row.is_affected):
            groups.setdefault(_group(row), []).append(row)
        for members in groups.values():
            by_isolation: dict[Isolation, list[RowState]] = {level: [] for level in Isolation}
            for row in members:
                by_isolation[row.isolation].append(row)
            left_over = self._together(by_isolation[Isolation.TOGETHER])
            for batch in batches([*left_over, *by_isolation[Isolation.APART]], self._visit_cost):
                self._apart(batch)
            for row in by_isolation[Isolation.ALONE]:
                if row.is_sliced and not self.exclusive:
                    self._together([row], forks=False)
                else:
                    self._apart([row], forks=False)

    def cost(self, row: RowState) -> float:
        """Seconds that the row adds to a round."""
        seconds = 2 * self._visit_cost(row)
        if row.needs_empty_caches:
            seconds += sum(side.first_cost for side in row.working)
        if row.needs_new_cache or row.needs_empty_caches:
            seconds += sum(side.runner.cache_cost(side.case) for side in row.working)
        return seconds

    def _in_order(self, row: RowState) -> list[SideState]:
        return [side for name in self._order if (side := getattr(row, name)) in row.working]

    def _renew_caches(self, rows: Sequence[RowState]) -> None:
        sides = [side for row in rows if row.needs_new_cache for side in self._in_order(row)]
        for runner in dict.fromkeys(side.runner for side in sides):
            self._on_row()
            cases = [side.case for side in sides if side.runner is runner]
            runner.fill_caches(cases, self._clock.deadline)

    def _start_cost(self, row: RowState) -> float:
        """The row's part in the start of its process."""
        seconds = row.sides[-1].runner.start_time
        return seconds / max(1, self._sizes[_group(row)]) if row.shares_its_start else seconds

    def _shape(self, row: RowState) -> Shape:
        return shape_of(row, self._start_cost(row), self._longest_visit)

    def _visit_cost(self, row: RowState) -> float:
        shape = self._shape(row)
        sides = (side.overhead + shape.turns * shape.samples * side.cost for side in row.working)
        return self._start_cost(row) + shape.visits * max(sides)

    def _together(self, rows: list[RowState], *, forks: bool = True) -> list[RowState]:
        """Returns the rows that are left once it is clear that the sides cannot share."""
        with WorkerPool(self._clock, forks=forks) as pool:
            while rows and not self.exclusive:
                row = rows.pop(0)
                try:
                    self._add(row, self._visit(row, self._in_order(row), pool, self._shape(row)))
                    self._has_run_together |= row.is_paired
                except _FaultError as fault:
                    pool.stop(gently=False)
                    self._after_fault(row, fault)
                    self._conflicts += row.is_paired and not self._has_run_together
                    self.exclusive = self._conflicts >= FAULTS_FOR_EXCLUSIVE
        return rows

    def _apart(self, batch: Sequence[RowState], *, forks: bool = True) -> None:
        shapes = {row: self._shape(row) for row in batch if row.working}
        samples: dict[RowState, Samples] = {row: {} for row in batch}
        faults: dict[RowState, _FaultError] = {}
        for name in self._order:
            with WorkerPool(self._clock, forks=forks) as pool:
                for row in batch:
                    if (side := getattr(row, name)) in row.working and row not in faults:
                        try:
                            samples[row] |= self._visit(row, [side], pool, shapes[row])
                        except _FaultError as fault:
                            faults[row] = fault
        for row in batch:
            if row in faults:
                self._after_fault(row, faults[row])
            else:
                self._add(row, samples[row])

    def _add(self, row: RowState, samples: Samples) -> None:
        if len(samples) == len(row.working):
            row.add_round(samples)
        else:
            row.lost_rounds += 1
        row.sample_alike()
        if self.exclusive and row.isolation is Isolation.TOGETHER:
            row.faults = []  # it was run in another way then
        self._count_faults(row)

    def _count_faults(self, row: RowState) -> None:
        """It has worked as it was run when it failed, so its faults were chance."""
        for side, error in row.faults:
            side.count_visit(error)
        row.faults = []
        self._failures.judge_flaky(row)

    def _after_fault(self, row: RowState, fault: _FaultError) -> None:
        def attempt(side: SideState, timeouts: Timeouts | None) -> Exception | None:
            try:
                with WorkerPool(self._clock, timeouts, forks=False) as pool:
                    self._take_turns(row, [side], pool, self._shape(row), is_counted=False)
            except _FaultError as again:
                return again.cause
            return None

        row.lost_rounds += 1
        row.may_overlap = False
        for side in row.working:
            side.kept_setup_cost = None  # that may have been the cause
        with self._clock.paused():
            if self._failures.confirm(row, fault.side, fault.cause, attempt):
                return
        row.faults.append((fault.side, str(fault.cause)))
        if row.isolation is Isolation.ALONE:
            self._count_faults(row)
        elif len(row.faults) >= FAULTS_TO_ISOLATE:
            row.isolation, row.faults = Isolation(row.isolation + 1), []

    def _visit(
        self, row: RowState, sides: Sequence[SideState], pool: WorkerPool, shape: Shape
    ) -> Samples:
        """The samples of all its visits, or nothing if one gave none."""
        values: Samples = {side: [] for side in sides}
        for _ in range(shape.visits):
            if not (more := self._take_turns(row, sides, pool, shape)):
                return {}
            for side in sides:
                values[side] += more[side]
        return values

    def _take_turns(
        self,
        row: RowState,
        sides: Sequence[SideState],
        pool: WorkerPool,
        shape: Shape,
        *,
        is_counted: bool = True,
    ) -> Samples:
        """Nothing, if an error changed how a side is sampled, or slices turn out not to suit."""
        self._on_row()
        if not sides:
            return {}
        warm_up = row.needs_warm_up
        values: Samples = {side: [] for side in sides}
        methods, spent = _methods(sides), self._clock.spent
        is_sliced = len(sides) == 2 and row.is_sliced
        at_once = len(sides) == 2 and row.sets_up_at_once
        samplers = pool.samplers(sides)
        try:
            for sampler in samplers:
                sampler.load()
            if at_once:
                for sampler in samplers:
                    sampler.begin_set_up()
                for sampler in samplers:
                    sampler.set_up()
            for sampler in samplers:
                sampler.open(warm_up=warm_up)
            counts = True
            while counts and methods == _methods(sides) and not _is_enough(row, values, shape):
                if is_sliced:
                    counts = _in_slices(row, samplers, values)
                    continue
                # A B A B. In A B B A every other turn would find its own data still in the cache.
                for sampler in samplers:
                    values[sampler.side].append(sampler.turn(shape.samples))
            for sampler in samplers:
                sampler.close()
                values[sampler.side] = sampler.final(values[sampler.side])
        except (FailedError, SkippedError) as error:
            self._clock.charge(spent - self._clock.spent)
            if not (is_sliced or at_once):
                raise _FaultError(sampler.side, error) from error
            # It may be the fault of the pauses, or of running at once. The next round shows it.
            row.may_overlap = False
            pool.stop(gently=False)
            return {}
        for sampler in samplers if is_counted else ():
            sampler.side.count_visit(sampler.error)
            sampler.side.overheads.append(sampler.overhead)
        if methods != _methods(sides) or not counts:
            return {}
        for side in sides if is_sliced else ():
            side.sliced_rounds += 1
        return values
