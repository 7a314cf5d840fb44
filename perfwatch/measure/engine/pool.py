"""The processes of one batch of rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Self

from perfwatch.measure.engine.budget import BudgetClock
from perfwatch.measure.engine.state import SideState
from perfwatch.measure.engine.suite import Sampler
from perfwatch.measure.workers.process import Timeouts, Worker


def _key(side: SideState) -> Hashable:
    return side.runner, side.case.root, side.case.benchmark.group


class WorkerPool:
    """Gives each visit a fork if it can, else a new process unless its suite's rows share one."""

    def __init__(
        self,
        clock: BudgetClock,
        timeouts: Timeouts | None = None,
        *,
        profiles: bool = False,
        forks: bool = True,
    ) -> None:
        """`timeouts` replaces the benchmarks' own."""
        self.clock, self.profiles, self.forks = clock, profiles, forks
        # A VM's cores differ in speed from moment to moment, so each turn starts on the last one's.
        self.last_core: int | None = None
        self._timeouts = timeouts
        self._workers: dict[Hashable, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop(gently=kind is None)

    def limit(self, timeouts: Timeouts) -> Timeouts:
        """What holds for a request whose own limits are these."""
        return replace(self._timeouts or timeouts, deadline=self.clock.deadline, call=timeouts.call)

    def samplers(self, sides: Sequence[SideState]) -> list[Sampler]:
        """For one row. Each has begun to load."""
        usable = set(map(_key, sides))
        usable -= {key for key, one in self._workers.items() if one.is_used or not one.alive}
        self._end(list(self._workers.keys() - usable))
        for side in (side for side in sides if side.runner.lacks_cache(side.case)):
            self.stop()  # it may need the GPU
            with self.clock.paused():
                side.runner.fill_caches([side.case], self.clock.deadline)
        return [side.runner.sampler(side, self) for side in sides]

    def worker(self, side: SideState, start: Callable[[], Worker], *, is_new: bool) -> Worker:
        if (key := _key(side)) in self._workers and is_new:
            self._end([key])
        if key not in self._workers:
            self._workers[key] = start()
        return self._workers[key]

    def stop(self, *, gently: bool = True) -> None:
        self._end(list(self._workers), gently=gently)

    def _end(self, keys: list[Hashable], *, gently: bool = True) -> None:
        workers = [self._workers.pop(key) for key in keys]
        try:
            for worker in workers if gently else ():
                worker.release()
            for worker in workers if gently else ():
                worker.wait_for_end()
        finally:
            for worker in workers:
                worker.close(gently=False)
