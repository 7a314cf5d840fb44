"""Profiles rows on both sides, after their verdicts and in processes of their own."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress

from perfwatch.explain.causes import Evidence, is_explained, with_causes, with_causes_in_run
from perfwatch.measure.engine.budget import BudgetClock
from perfwatch.measure.engine.pool import WorkerPool
from perfwatch.measure.engine.rounds import side_orders
from perfwatch.measure.engine.state import Isolation, RowState, SideState
from perfwatch.measure.stacks.collecting import Visit, add_visit, keep_only_mpi_calls
from perfwatch.measure.stacks.sources import Sources
from perfwatch.measure.stacks.threads import SamplerChangedError
from perfwatch.measure.suites.program.command import WALL_TIME
from perfwatch.measure.workers.process import FailedError, OutOfTimeError, SkippedError
from perfwatch.model import Row, units
from perfwatch.model.errors import OperationError
from perfwatch.model.profiles import SideProfile
from perfwatch.model.text import listed
from perfwatch.project.changed_files import ChangedFiles

# Profiling takes at most this share of the run before it, or this long if that is more. But each
# row gets its first round, however long that takes.
SHARE_OF_RUN, LEAST_SECONDS = 0.2, 10.0
# Kept back for ending the workers, and for the analysis.
CLOSING_SECONDS = 1.0
# The longest that a side is sampled in each round. A round follows only while the cause is unclear.
SAMPLING_SECONDS = (0.4, 1.2, 3.0, 10.0)
USUAL_OPENING = 0.6
# Kernels are timed in this many more turns, each of about this long. A longer round has more.
KERNEL_TURNS, TURN_SECONDS = 5, 0.01
# cProfile makes Python code slower, by about this much.
SLOWER = 2
# Counts and kernels' times are worth this many seconds, also where the budget is spent.
QUICK_TURNS = 1.0


def profiling_budget(run_seconds: float) -> float:
    return max(LEAST_SECONDS, SHARE_OF_RUN * run_seconds) - CLOSING_SECONDS


class _Subject:
    """What is profiled as one: a benchmark's row, or all of a program's rows."""

    def __init__(self, state: RowState, rows: Sequence[Row], sources: Sources) -> None:
        self.state, self.rows, self.sources = state, rows, sources
        self.profiles = SideProfile(), SideProfile()
        self.notes: dict[str, None] = {}
        self.explained: list[Row] = []
        self.failure: str | None = None
        self.is_native: bool | None = None  # its stacks have compiled frames; decided once
        self.is_finding_waits = False  # they have them for this round only, to show MPI's calls

    @property
    def is_settled(self) -> bool:
        if self.failure:
            return True
        if not self.explained or self.is_finding_waits:
            return False
        return all(is_explained(row, self.profiles) for row in self.explained)


class Profiling:
    def __init__(
        self, changed: ChangedFiles, budget: float | None, *, exclusive: bool, whole_runs: bool
    ) -> None:
        self._changed, self._clock = changed, BudgetClock(budget)
        self._exclusive, self._whole_runs = exclusive, whole_runs

    def explain(self, judged: Mapping[RowState, Sequence[Row]]) -> tuple[list[Row], list[str]]:
        """The rows that got a profile, with their causes, and notes. The worst comes first."""
        sources = {state.environment: Sources(self._changed) for state in judged}
        subjects = [_Subject(one, rows, sources[one.environment]) for one, rows in judged.items()]
        notes = []
        try:
            self._run(subjects)
        except (OperationError, OSError, ValueError) as error:
            notes.append(f"Profiling failed, and the verdicts stand: {error}")
        failed = [subject for subject in subjects if subject.failure and not subject.explained]
        for reason in dict.fromkeys(subject.failure for subject in failed):
            names = [row.name for one in failed if one.failure == reason for row in one.rows]
            notes.append(f"No profile of {listed(names)}: {reason}.")
        return [row for subject in subjects for row in subject.explained], notes

    def _run(self, subjects: Sequence[_Subject]) -> None:
        for subject in subjects:
            state = subject.state
            subject.failure = state.case.benchmark.why_no_profile
            if not state.is_paired:
                subject.failure = "it has no value on one of the sides"
        orders = side_orders(random.SystemRandom())
        with suppress(OutOfTimeError):
            for number, longest in enumerate(SAMPLING_SECONDS):
                waiting, order = [one for one in subjects if not one.is_settled], next(orders)
                with WorkerPool(self._clock if number else BudgetClock(), profiles=True) as pool:
                    for position, subject in enumerate(waiting):
                        sides = [getattr(subject.state, name) for name in order]
                        # Those that follow need no time that they would not use.
                        others = min(len(waiting) - position, max(1, self._clock.left // longest))
                        self._visit(subject, sides, pool, longest, self._clock.left / others)

    def _visit(
        self,
        subject: _Subject,
        sides: list[SideState],
        pool: WorkerPool,
        longest: float,
        share: float,
    ) -> None:
        """`share` is the seconds of the budget that are its due."""
        opening = sum(side.runner.start_time + side.overhead for side in sides)
        left, a_call = share - opening, sum(side.cost for side in sides)
        if subject.explained and left < max(a_call, longest / 2):
            return
        if subject.is_finding_waits:
            for profile in subject.profiles:
                keep_only_mpi_calls(profile)
        most_turns = KERNEL_TURNS * longest / SAMPLING_SECONDS[0]
        if any(cause.kind == "kernel" for row in subject.explained for cause in row.causes):
            longest = SAMPLING_SECONDS[0] / 2  # the host's stacks would add little
        # Where processes are slow to start, a longer round is cheaper than another one.
        longest *= max(1, opening / USUAL_OPENING)
        seconds = min(longest, max(left / 3, SAMPLING_SECONDS[0] / 2))
        turns = int(min(most_turns, max(left - 2 * seconds, QUICK_TURNS) / (SLOWER * a_call)))
        try:
            try:
                visits = self._both_sides(subject, sides, pool, seconds, turns)
            except SamplerChangedError:
                subject.profiles = SideProfile(), SideProfile()
                visits = self._both_sides(subject, sides, pool, seconds, turns)
        except (FailedError, SkippedError) as error:
            pool.stop(gently=False)
            subject.failure = str(error).strip().rpartition("\n")[2] or "it was skipped"
            return
        known = zip(subject.state.sides, subject.profiles, subject.sources.sides, strict=True)
        for side, profile, sources in known:
            add_visit(profile, visits[side], sources)
            subject.notes |= dict.fromkeys(visits[side].sampled.notes)
        self._explain(subject)

    def _both_sides(
        self,
        subject: _Subject,
        sides: list[SideState],
        pool: WorkerPool,
        seconds: float,
        turns: int,
    ) -> dict[SideState, Visit]:
        if subject.state.isolation is Isolation.TOGETHER and not self._exclusive:
            return self._take_turns(subject, sides, pool, seconds, turns)
        visits: dict[SideState, Visit] = {}
        for side in sides:
            pool.stop()
            with WorkerPool(pool.clock, profiles=True, forks=False) as own:
                visits |= self._take_turns(subject, [side], own, seconds, turns)
        return visits

    def _take_turns(
        self,
        subject: _Subject,
        sides: list[SideState],
        pool: WorkerPool,
        seconds: float,
        turns: int,
    ) -> dict[SideState, Visit]:
        samplers, benchmark = pool.samplers(sides), subject.state.case.benchmark
        for sampler in samplers:
            sampler.load()
        for sampler in samplers:
            sampler.open(warm_up=sampler.side.needs_warm_up)
        if subject.is_native is None:
            # Compiled frames cost samples, so they are taken only where the sides may differ there.
            is_alike = len(samplers) > 1 and samplers[0].libraries() == samplers[1].libraries()
            subject.is_native = subject.sources.changes_compiled_code or not is_alike
        subject.is_finding_waits = samplers[0].has_ranks() and not (
            subject.is_native or subject.explained
        )
        native = subject.is_native or subject.is_finding_waits
        visits = {one.side: Visit(one.stacks(seconds, native=native)) for one in samplers}
        if any(visit.has_few_samples for visit in visits.values()):
            turns = max(turns, 1)  # cProfile's times may be all that it gets
        elif not any(visit.sampled.kernels for visit in visits.values()):
            turns = 0 if subject.profiles[0].calls else min(turns, 1)
        samples = max(1, int(TURN_SECONDS / max(side.cost for side in subject.state.sides)))
        for sampler in samplers * turns:
            if turn := sampler.profile(samples if benchmark.warms_up else 1):
                visits[sampler.side].traced.append(turn)
        for sampler in samplers:
            visits[sampler.side].sources.update(sampler.sources())
        return visits

    def _explain(self, subject: _Subject) -> None:
        notes = *subject.notes, *subject.sources.notes()
        evidence = Evidence(subject.profiles, self._changed.edits, subject.sources.changed(), notes)
        subject.explained = [
            with_causes_in_run(row, evidence)
            if self._whole_runs and row.benchmark != WALL_TIME
            else with_causes(row, evidence)
            for row in subject.rows
        ]


def shows_in_profile(row: Row) -> bool:
    """Whether a program's row is a time, or a throughput."""
    return row.unit == units.SECONDS or row.higher_is_better
