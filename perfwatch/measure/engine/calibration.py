"""The first run of each row, one side at a time: it compiles, calibrates and finds failures."""

import json
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from perfwatch.measure.engine.budget import BudgetClock
from perfwatch.measure.engine.failures import FailureTest
from perfwatch.measure.engine.pool import WorkerPool
from perfwatch.measure.engine.state import EDITED, Isolation, RowState, SideState
from perfwatch.measure.workers.process import FailedError, HungError, SkippedError, Timeouts
from perfwatch.model import Status
from perfwatch.project.files import write_atomically

# A batch lasts long enough to be worth its processes, and short enough that the budget cannot
# end with only one side done.
BATCH_SECONDS, BATCH_STARTS = 1.0, 5

Batch = list[RowState]


def batches(
    rows: Sequence[RowState], cost: Callable[[RowState], float]
) -> Iterator[list[RowState]]:
    batch: list[RowState] = []
    for row in rows:
        batch.append(row)
        if sum(map(cost, batch)) > batch_seconds(row):
            yield batch
            batch = []
    if batch:
        yield batch


def batch_seconds(row: RowState) -> float:
    return max(BATCH_SECONDS, BATCH_STARTS * row.sides[0].runner.start_time)


class Calibration:
    def __init__(self, clock: BudgetClock, failures: FailureTest, record: Path | None) -> None:
        """`record` keeps how long first calls took, which tells a compile from an endless loop."""
        self._clock, self._failures, self._record = clock, failures, record
        self._unconfirmed: dict[SideState, FailedError] = {}
        self._hung: set[SideState] = set()
        self._longest: dict[str, float] = {}
        if record and record.exists():
            self._longest = json.loads(record.read_text())

    def run(
        self, rows: Sequence[RowState], on_row: Callable[[int], None]
    ) -> Generator[Batch, None, None]:
        """Gives each batch when it is done, and none of its processes is left."""
        waiting = sorted(rows, key=lambda row: row.isolation is Isolation.ALONE)
        try:
            while waiting:
                done = len(rows) - len(waiting)
                batch = self._side(waiting, "base" if waiting[0].base else "head", on_row, done)
                self._side(batch, "head", on_row, done, whole=True)
                for row in batch:
                    self._settle(row)
                del waiting[: len(batch)]
                yield batch
        finally:
            for side in self._unconfirmed:  # the measuring has ended, so they count as not reached
                side.record_fault(None)
            if self._record:
                write_atomically(self._record, json.dumps(self._longest).encode())

    def _side(
        self,
        rows: Sequence[RowState],
        name: str,
        on_row: Callable[[int], None],
        done: int,
        *,
        whole: bool = False,
    ) -> list[RowState]:
        """Calibrate one side of the first rows, and return those."""
        start, batch = self._clock.spent, list[RowState]()
        with WorkerPool(self._clock, forks=rows[0].isolation is not Isolation.ALONE) as pool:
            for row in rows:
                is_full = batch and (
                    self._clock.spent - start > batch_seconds(row)
                    or Isolation.ALONE in (row.isolation, batch[0].isolation)
                    or (name == "head" and row.base is not None)
                    or row.sides[-1].runner is not batch[0].sides[-1].runner
                )
                if is_full and not whole:
                    break
                on_row(done + (len(batch) if name == "head" else 0))
                batch.append(row)
                side: SideState | None = getattr(row, name)
                if side and side.works and side.first_value is None:
                    self._first_try(row, side, pool)
        return batch

    def _first_try(self, row: RowState, side: SideState, pool: WorkerPool) -> None:
        error = self._attempt(side, pool)
        if isinstance(error, FailedError) and row.isolation is not Isolation.ALONE:
            # It may be the fault of the fork, or of another module of the suite.
            pool.stop()
            with self._clock.paused():
                error = self._alone(side)
            if error is None:
                row.isolation = Isolation.ALONE
        side.record_fault(error)
        if isinstance(error, FailedError):
            self._unconfirmed[side] = error

    def _alone(self, side: SideState, timeouts: Timeouts | None = None) -> Exception | None:
        with WorkerPool(self._clock, timeouts, forks=False) as pool:
            return self._attempt(side, pool)

    def _attempt(self, side: SideState, pool: WorkerPool) -> Exception | None:
        return side.runner.checked(lambda: self._calibrate(side, pool), pool.stop)

    def _calibrate(self, side: SideState, pool: WorkerPool) -> Exception | None:
        name = side.case.name
        # Time to compile is given once: a first call that has used it up was not compiling.
        timeouts = side.runner.first_timeouts(side.case, self._longest.get(name))
        if side in self._hung:
            timeouts = Timeouts(side.runner.timeout(side.case))
        start, spent = time.monotonic(), self._clock.spent
        (sampler,) = pool.samplers([side])
        try:
            sampler.calibrate(timeouts)
        except SkippedError as error:
            return error
        except FailedError as error:
            self._clock.charge(spent - self._clock.spent)
            self._hung |= {side} if isinstance(error, HungError) else set()
            return error
        self._longest[name] = max(self._longest.get(name, 0), time.monotonic() - start)
        if sampler.error:
            side.count_visit(sampler.error)
        return None

    def _confirm_failures(self, row: RowState) -> None:
        errors = {side: error for side in row.sides if (error := self._unconfirmed.pop(side, None))}
        with self._clock.paused():
            for side, error in errors.items():
                self._confirm(row, side, error)
            # The first was tried with no working side to set it against.
            if len(errors) == 2 and [side.works for side in errors] == [False, True]:
                self._confirm(row, row.sides[0], errors[row.sides[0]])

    def _confirm(self, row: RowState, side: SideState, error: FailedError) -> None:
        if not self._failures.confirm(row, side, error, self._alone):
            side.record_fault(None)
            side.count_visit(str(error))

    def _settle(self, row: RowState) -> None:
        self._confirm_failures(row)
        base, head = row.base, row.head
        if not (base and head):
            return
        for side, other in ((base, head), (head, base)):
            if side.status is Status.SKIPPED and other.works:
                side.record_fault(self._alone(side))
                row.isolation = Isolation.ALONE if side.works else row.isolation
        if not base.works and base.own_case and base.own_case.root != base.case.root:
            self._use_own_suite(row, base)
        row.sample_alike()

    def _use_own_suite(self, row: RowState, base: SideState) -> None:
        """Head's suite may need head's API. Base's own shows whether base really fails."""
        assert base.own_case is not None
        if base.status is Status.SKIPPED and not (row.head and row.head.works):
            return
        heads_case, base.case = base.case, base.own_case
        with self._clock.paused():
            error = self._alone(base)
        if error is not None:
            base.case = heads_case
            return
        base.record_fault(None)
        if (head := row.head) and head.status is Status.FAILED:
            # Until now there was no working side to set head's failure against.
            with self._clock.paused():
                self._confirm(row, head, FailedError(head.reason or ""))
            if head.works:
                base.case = heads_case  # it fails by chance, so base's failure showed nothing
                return
        for side in row.sides:
            side.warnings.pop(EDITED, None)
        warning = "head's suite does not run on base, so base's own was used"
        base.warn(warning)
        if row.head and row.is_paired:
            # asv's version leaves out constants and helpers, so the two may differ in workload.
            twin = SideState(row.head.runner, base.case)
            with self._clock.paused():
                if self._alone(twin) is None:
                    row.head = twin
                    twin.warn(warning)
