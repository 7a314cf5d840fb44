"""One side in one environment: starts its workers, and keeps what they share."""

import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from perfwatch.measure.build.environments import Environment
from perfwatch.measure.build.python import Build
from perfwatch.measure.engine.pool import WorkerPool
from perfwatch.measure.engine.state import SideState
from perfwatch.measure.engine.suite import Runner, Sampler
from perfwatch.measure.suites.asv.listing import IMPORT_SECONDS, Case, Listing, discover
from perfwatch.measure.suites.asv.sampler import AsvSampler
from perfwatch.measure.workers.process import (
    PROFILE_SCRIPT,
    FailedError,
    HungError,
    Interpreter,
    SkippedError,
    Timeouts,
    Worker,
    WorkerProcess,
)
from perfwatch.measure.workers.ranks import Launch, RankGroup
from perfwatch.measure.workers.worker import Server
from perfwatch.model import Fact
from perfwatch.project.config import Config

# A first call may compile without using the processor, by waiting for a licence or a server.
FIRST_CALL_GRACE = 30
# It may fail by chance, and all of its rows would fail with it.
SETUP_CACHE_TRIES = 3
KEPT_SETUP = "setup is slow, so several calls were timed after each; `number = 1` prevents that"


class _Cache(NamedTuple):
    """One run of a setup_cache."""

    folder: str
    error: Exception | None
    seconds: float
    cleanup: ExitStack


class AsvRunner(Runner[Case]):
    sampler_class = AsvSampler
    kept_setup_warning: str | None = KEPT_SETUP

    def __init__(
        self, build: Build, place: Environment, config: Config, cleanup: ExitStack
    ) -> None:
        super().__init__(place.name, place.interpreter.variables, build.own_code)
        self.build, self.place = build, place
        self.facts: dict[str, Fact] = {}  # what its benchmarks say about the run
        self._config, self._cleanup = config, cleanup
        has_ranks = any(override.launcher for override in config.overrides)
        self._scratch = Path(
            tempfile.mkdtemp("", "perfwatch-", build.folder if has_ranks else None)
        )
        cleanup.callback(shutil.rmtree, self._scratch, ignore_errors=True)
        self._caches: dict[tuple[Path, str | None], _Cache] = {}

    def discover(self, root: Path, modules: Collection[str] = ()) -> Listing:
        # One seed, so that a parameter that is a set has the same name on both sides.
        interpreter = self.place.setting(PYTHONHASHSEED="0").interpreter
        return discover(interpreter, root, self._config.compile_timeout, modules)

    def sampler(self, side: SideState, pool: WorkerPool) -> Sampler:
        case: Case = side.case
        launch = self._launch(case)
        is_forkable = self.build.may_fork and not (launch or case.benchmark.needs_own_process)
        worker = pool.worker(side, lambda: self._start(case, launch, pool), is_new=not is_forkable)
        return self.sampler_class(side, self, worker, pool, fork=pool.forks and is_forkable)

    def _launch(self, case: Case) -> Launch | None:
        """How the row's ranks are started, if it has a launcher."""
        benchmark = case.benchmark
        if not (command := self._config.launcher(benchmark.name, case.params)):
            return None
        criterion = self._config.criterion(benchmark.name, case.params, benchmark.unit)
        return Launch(command, criterion.higher_is_better)

    @property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self.place.interpreter.executable, self.variables)

    def _start(self, case: Case, launch: Launch | None, pool: WorkerPool) -> Worker:
        if launch:
            launch = launch._replace(profiles=pool.profiles)
            return RankGroup(launch, self._interpreter, case.root, self._scratch)
        if pool.profiles:
            return WorkerProcess(self._interpreter, case.root, script=(str(PROFILE_SCRIPT),))
        return self._start_process(case)

    def _start_process(self, case: Case, folder: Path | None = None) -> WorkerProcess:
        alone = case.benchmark.needs_own_process
        return WorkerProcess(self._interpreter, case.root, folder, fresh_memory=alone)

    def timeout(self, case: Case) -> float:
        return case.benchmark.timeout or self.build.default_timeout

    def first_timeouts(self, case: Case, usual: float | None = None) -> Timeouts:
        return self._with_time_to_compile(self.timeout(case), usual)

    def import_timeouts(self, case: Case) -> Timeouts:
        return self._with_time_to_compile(max(self.timeout(case), IMPORT_SECONDS))

    def _with_time_to_compile(self, timeout: float, usual: float | None = None) -> Timeouts:
        seconds = timeout + min(FIRST_CALL_GRACE, self._config.compile_timeout)
        limit = timeout + self._config.compile_timeout
        busy = limit if usual is None else min(limit, seconds + 10 * usual)
        return Timeouts(seconds, busy, limit, stated=timeout)

    @contextmanager
    def with_empty_caches(self) -> Iterator[None]:
        """setup_cache runs anew too, since it may fill them."""
        kept = self._caches, self._cleanup
        with super().with_empty_caches(), ExitStack() as cleanup:
            self._caches, self._cleanup = {}, cleanup
            try:
                yield
            finally:
                self._caches, self._cleanup = kept

    def lacks_cache(self, case: Case) -> bool:
        return case.benchmark.cache_key is not None and case.cache not in self._caches

    def cache_cost(self, case: Case) -> float:
        return self._caches[case.cache].seconds if case.cache in self._caches else 0

    def fill_caches(self, cases: Sequence[Case], deadline: float) -> None:
        for case in {case.cache: case for case in cases}.values():
            self.checked(partial(self._fill_cache, case, deadline))

    def _fill_cache(self, case: Case, deadline: float) -> None:
        for _ in range(SETUP_CACHE_TRIES):
            if old := self._caches.pop(case.cache, None):
                old.cleanup.close()
            cache = self._caches[case.cache] = self._run_setup_cache(case, deadline)
            if not isinstance(cache.error, FailedError) or isinstance(cache.error, HungError):
                return

    def folder_for(self, case: Case) -> str | None:
        """The folder that the benchmark's setup_cache filled, if it has one."""
        if case.benchmark.cache_key is None:
            return None
        if error := self._caches[case.cache].error:
            raise error
        return self._caches[case.cache].folder

    def _run_setup_cache(self, case: Case, deadline: float) -> _Cache:
        cleanup, start = self._cleanup.enter_context(ExitStack()), time.monotonic()
        folder = tempfile.mkdtemp(dir=self._scratch)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        timeout = case.benchmark.cache_timeout or self.timeout(case)
        # Closed only with its cache, since setup_cache may start a server for its benchmarks.
        worker = cleanup.enter_context(self._start_process(case, Path(folder)))
        fault: Exception | None = None
        try:
            timeouts = replace(self._with_time_to_compile(timeout), deadline=deadline)
            worker.call(Server.setup_cache, timeouts)(location=case.benchmark.location)
        except FailedError as error:
            fault = type(error)(f"setup_cache failed:\n{error}")
        except SkippedError as error:
            fault = error
        finally:
            worker.wait_for_end()
        return _Cache(folder, fault, time.monotonic() - start, cleanup)
