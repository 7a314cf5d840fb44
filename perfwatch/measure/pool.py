"""The workers of one batch of rows."""

from pathlib import Path
from typing import Self

from perfwatch.measure.clock import BudgetClock
from perfwatch.measure.factory import WorkerFactory
from perfwatch.measure.sampler import LastCore, Sampler
from perfwatch.measure.state import SideState
from perfwatch.measure.workers.process import Timeouts, Worker
from perfwatch.measure.workers.ranks import Launch


class WorkerPool:
    """Starts a worker for each side, suite and launcher when needed, and replaces a dead one."""

    def __init__(
        self, clock: BudgetClock, timeouts: Timeouts | None = None, *, profiles: bool = False
    ) -> None:
        """`timeouts` replaces the benchmarks' own."""
        self._profiles = profiles
        self._clock, self._core, self._timeouts = clock, LastCore(), timeouts
        self._workers: dict[tuple[WorkerFactory, Path, Launch | None], Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop(gently=kind is None)

    @property
    def has_workers(self) -> bool:
        return any(worker.alive for worker in self._workers.values())

    def sampler(self, side: SideState) -> Sampler:
        key = side.factory, side.case.root, side.factory.launch(side.case)
        if side.factory.lacks_cache(side.case):
            # setup_cache may need the GPU, so it runs with no worker beside it.
            self.stop()
            with self._clock.paused():
                side.factory.fill_cache(side.case)
        if key not in self._workers or not self._workers[key].alive:
            self._workers[key] = side.factory.start(side.case, profiles=self._profiles)
        return Sampler(side, self._workers[key], self._clock, self._core, self._timeouts)

    def stop(self, *, gently: bool = True) -> None:
        workers = list(self._workers.values())
        self._workers.clear()
        try:
            for worker in workers if gently else ():
                worker.release()
            for worker in workers if gently else ():
                worker.wait_for_end()
        finally:
            for worker in workers:
                worker.close(gently=False)
