"""A row while it is being measured."""

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import psutil

from perfwatch.measure.engine.cases import Case
from perfwatch.measure.engine.suite import Runner
from perfwatch.measure.workers.messages import Watched
from perfwatch.measure.workers.process import SkippedError
from perfwatch.measure.workers.slices import Call, share_a_file
from perfwatch.model import Fact, Status
from perfwatch.model.ratios import log_ratio

# A number; or for whole runs, whatever the suite makes the values of its rows from.
Sample = Any

MAX_WARNINGS = 4
RECENT_VISITS = 3
# A sample this long needs no warm-up once a first call has been slower by no more than this.
LONG_SECONDS, NO_GAIN = 0.25, 0.01
# Beside a clear change, a first call may be slower by this share of it.
GAIN_BESIDE_CHANGE = 0.1
# Two calls at once may take this share of the memory that is free.
MEMORY_SHARE = 0.8
# A value that this many runs of setup_cache gave alike is a count, and not a measurement.
RUNS_FOR_A_COUNT = 3
EDITED = "the benchmark was edited; both sides ran head's version"
FLAKY = "flaky; only its good samples count"
IN_SLICES = "the sides took short turns inside each call"
IN_WHOLE_CALLS = "the sides took turns of whole calls"
WAITS = "it waits, or uses a device or the network"


class Isolation(IntEnum):
    """What else may be alive while a row is measured."""

    TOGETHER = 0  # the other side's worker, so that the two take turns
    APART = 1  # only the process that it is forked from
    ALONE = 2


@dataclass(eq=False)
class SideState:
    """One side of a row."""

    runner: Runner[Any]
    case: Any  # a Case, of the kind that its runner takes
    own_case: Case | None = None  # base's own version, in case head's does not run on base
    status: Status = Status.OK
    reason: str | None = None
    unit: str | None = None  # as the worker found them: a suite can compute both
    version: str | None = None
    rounds: list[tuple[Sample, ...]] = field(default_factory=list)
    facts: dict[str, Fact] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    device: str | None = None  # as the benchmark reports it
    used_gpu: bool | None = None  # as its process shows; None where that cannot be seen
    # A visit is the row's stay in one process. It has failed if any call raised.
    visits: int = 0
    failed_visits: int = 0
    last_error: str = ""
    watched: Mapping[str, Sequence[tuple[int, int]]] = field(default_factory=dict)  # affected.py
    # What the calibration found. Costs are in seconds.
    first_value: Sample = None
    seen: Watched | None = None
    number: int = 1
    chooses_number: bool = False  # the benchmark leaves `number` to the runner
    is_forked: bool = False  # so each visit has a process of its own at little cost
    shares_its_start: bool = False  # else each visit starts an interpreter, and imports the suite
    first_calls: list[tuple[float, float]] = field(default_factory=list)  # and the second ones
    may_keep_setup: bool = True
    kept_setup_cost: float | None = None  # of a sample, where setup need not be repeated for it
    sample_cost: float = 0  # with the setup that is repeated for it
    set_up_cost: float = 0
    first_cost: float = 0  # setup and the first call, with any compiling
    overheads: list[float] = field(default_factory=list)  # of its visits: all but the samples
    # What was seen of a long call by the wall clock, where its sampler can take one in slices.
    undisturbed: Call | None = None
    has_waited: bool = False  # a later call, in slices
    sliced_rounds: int = 0
    was_paired: bool = False

    @property
    def works(self) -> bool:
        return self.status is Status.OK

    @property
    def cost(self) -> float:
        """Of a sample, as it is taken."""
        return max(1e-6, self.kept_setup_cost or self.sample_cost)

    @property
    def overhead(self) -> float:
        """What a visit costs beside its samples and its process.

        A benchmark may build its workload only in a process's first `setup`, which calibration
        cannot tell from compiling. So this is too high until there has been a round.
        """
        return statistics.median(self.overheads[-RECENT_VISITS:] or [self.first_cost])

    @property
    def warm_up_gain(self) -> float:
        """The least that a process's second call may be faster by than its first, as a log."""
        if not self.first_calls:
            return math.inf
        first, second = zip(*self.first_calls, strict=True)
        return log_ratio(max(second), min(first))

    @property
    def needs_warm_up(self) -> bool:
        return self.cost < LONG_SECONDS or self.warm_up_gain > NO_GAIN

    @property
    def only_computes(self) -> bool:
        is_on_host = not (self.device or self.used_gpu or self.has_waited)
        return is_on_host and self.undisturbed is not None and self.undisturbed.only_computed

    @property
    def turn_notes(self) -> list[str]:
        """How a long call was measured beside the other side's."""
        if not (self.undisturbed and self.was_paired):
            return []
        notes = [IN_SLICES] if self.sliced_rounds else []
        if self.sliced_rounds < len(self.rounds):
            notes.append(IN_WHOLE_CALLS)
            if self.undisturbed.was_followed and not self.only_computes:
                notes.append(WAITS)
        return notes

    def set_number(self, number: int) -> None:
        self.sample_cost *= number / self.number
        self.number = number

    def warn(self, warning: str) -> None:
        # One warning comes back every round, with other figures in it.
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.setdefault(re.sub(r"[\d.]+", "", warning), warning)

    def count_visit(self, error: str | None) -> None:
        self.visits += 1
        self.failed_visits += error is not None
        self.last_error = error or self.last_error

    def record_fault(self, error: Exception | None) -> None:
        if error is None:
            self.status, self.reason = Status.OK, None
        else:
            self.status = Status.SKIPPED if isinstance(error, SkippedError) else Status.FAILED
            self.reason = str(error) or None


@dataclass(eq=False)
class RowState:
    """A side is None where its suite lacks the row, or where there is no such side."""

    base: SideState | None
    head: SideState | None
    isolation: Isolation = Isolation.TOGETHER
    clear_change: float = 0  # the size of its change as a log, if that is far out of its noise
    tolerance: float = 0  # the error of a visit's log ratio that is not worth further turns
    # Whether both sides may be inside their calls, or their setups, at the same time.
    may_overlap: bool = True
    has_waited_once: bool = False  # in slices
    # The errors of its last rounds, if they did not happen again alone.
    faults: list[tuple[SideState, str]] = field(default_factory=list)
    lost_rounds: int = 0
    runs_edit: bool | None = False  # of Python code. None where that cannot be seen
    is_left_out: bool = False  # by --affected
    has_changed_kernel: bool = False  # by the device code
    needs_empty_caches: bool = False  # see tuning.py

    @property
    def sides(self) -> list[SideState]:
        return [side for side in (self.base, self.head) if side]

    @property
    def working(self) -> list[SideState]:
        return [side for side in self.sides if side.works]

    @property
    def is_paired(self) -> bool:
        """Whether it has two values that can be compared."""
        definitions = [(side.unit, side.version) for side in self.working]
        return len(definitions) == 2 and definitions[0] == definitions[1]

    @property
    def shares_its_start(self) -> bool:
        is_alone = self.isolation is Isolation.ALONE
        return not is_alone and all(side.shares_its_start for side in self.working)

    @property
    def is_forked(self) -> bool:
        return self.shares_its_start and all(side.is_forked for side in self.working)

    @property
    def is_calibrated(self) -> bool:
        return all(side.first_value is not None for side in self.working)

    @property
    def needs_warm_up(self) -> bool:
        harmless = GAIN_BESIDE_CHANGE * self.clear_change
        return any(
            side.needs_warm_up and (side.cost < LONG_SECONDS or side.warm_up_gain > harmless)
            for side in self.working
        )

    @property
    def sets_up_at_once(self) -> bool:
        """Whether its setup is slow, and the other side's cannot disturb a device or a tuner."""
        return self.may_overlap and all(
            side.set_up_cost >= LONG_SECONDS
            and not (side.device or side.used_gpu or side.runner.may_be_tuned)
            for side in self.working
        )

    @property
    def is_sliced(self) -> bool:
        """Whether its next round takes turns inside the calls."""
        sides = self.working
        if not (self.may_overlap and self.is_paired and all(s.only_computes for s in sides)):
            return False
        calls = [side.undisturbed for side in sides if side.undisturbed]
        fits = sum(call.memory for call in calls) < MEMORY_SHARE * psutil.virtual_memory().available
        return fits and not share_a_file(calls)

    @property
    def is_affected(self) -> bool | None:
        """Whether it runs what the change touches. None where that cannot be seen."""
        base, head, benchmark = self.base, self.head, self.case.benchmark
        if not (base and head and self.is_paired and self.is_calibrated):
            return None
        if self.has_changed_kernel:
            return True
        if self.runs_edit or base.facts.get("code_hash") != head.facts.get("code_hash"):
            return True
        is_hidden = benchmark.runs_elsewhere or benchmark.may_read_measurement
        return None if is_hidden else self.runs_edit

    @property
    def case(self) -> Case:
        case: Case = self.sides[-1].case
        return case

    @property
    def environment(self) -> str:
        return self.sides[-1].runner.environment

    @property
    def rounds(self) -> int:
        return min((len(side.rounds) for side in self.working), default=0)

    @property
    def needs_new_cache(self) -> bool:
        """Whether the value may be one that setup_cache measured, and the benchmark only reads.

        It is then the same in every process. So is a count, but that outlasts a new cache too.
        """
        if not (self.case.benchmark.may_read_measurement and self.is_paired):
            return False
        if self.working[0].rounds == self.working[1].rounds:
            return False
        repeats = [side.rounds[0] == (side.first_value,) for side in self.working]
        varies = any(len(set(side.rounds)) > 1 for side in self.working)
        return any(repeats) and (varies or self.rounds < RUNS_FOR_A_COUNT)

    def sample_alike(self) -> None:
        """Both sides must time the same number of calls, after the same setup."""
        if not self.is_paired:
            return
        if all(side.chooses_number for side in self.working):
            number = min(side.number for side in self.working)
            for side in self.working:
                side.set_number(number)
        if not all(side.kept_setup_cost for side in self.working):
            for side in self.working:
                side.kept_setup_cost = None

    def start_again_with_empty_caches(self) -> None:
        self.needs_empty_caches = True
        for side in self.sides:
            side.rounds, side.sliced_rounds = [], 0

    def add_round(self, samples: dict[SideState, list[Sample]]) -> None:
        for side, values in samples.items():
            side.rounds.append(tuple(values))
            side.was_paired = len(samples) == 2
