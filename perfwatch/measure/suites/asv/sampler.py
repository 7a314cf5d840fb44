"""One side of a row in one worker: set up, warm up, take turns, tear down."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from perfwatch.measure.engine.pool import WorkerPool
from perfwatch.measure.engine.state import LONG_SECONDS, SideState
from perfwatch.measure.engine.suite import Sampler
from perfwatch.measure.stacks import python
from perfwatch.measure.stacks.threads import Sampled
from perfwatch.measure.suites.asv.listing import Case
from perfwatch.measure.workers.messages import Ended, Loaded, Profiled, Ready
from perfwatch.measure.workers.process import FailedError, Timeouts, Worker
from perfwatch.measure.workers.profile_worker import ProfileServer
from perfwatch.measure.workers.ranks import RankGroup
from perfwatch.measure.workers.slices import Call
from perfwatch.measure.workers.worker import Server
from perfwatch.model import Fact
from perfwatch.model.ratios import log_ratio

if TYPE_CHECKING:
    from perfwatch.measure.suites.asv.runner import AsvRunner

P = ParamSpec("P")
R = TypeVar("R")

# One call this long is warm-up enough.
LONG_CALL_SECONDS = 0.002
MAX_NUMBER = 10**9
PROFILED_TIMEOUTS = 4
# A benchmark that raises is called this often before its process is given up. Where a sample is
# many calls, it first becomes this many times fewer, so that most samples have no failing call.
TRIES, FEWER_CALLS = 3, 8
# A setup is slow if it takes this long, and this many times as long as the call.
SLOW_SETUP_SECONDS, SLOW_SETUP_FACTOR = 0.1, 4
# It is not repeated if further calls take as long as one right after it, within this log ratio.
SAME_CALL, FURTHER_CALLS, SETUPS_TO_COMPARE = 0.1, 7, 5


class _Turn(NamedTuple):
    value: float
    cost: float  # seconds a sample
    own: float  # the value as a turn in slices has it, if its call was followed


class AsvSampler(Sampler):
    # Whether a worker that cannot fork may run further rows itself.
    shares_process = False

    def __init__(
        self, side: SideState, runner: "AsvRunner", worker: Worker, pool: WorkerPool, *, fork: bool
    ) -> None:
        """`fork` spares the worker for further rows, if it can fork."""
        super().__init__(side)
        self._runner, self._worker, self._pool, self._clock = runner, worker, pool, pool.clock
        self._case: Case = side.case
        self._benchmark, self._timeout = self._case.benchmark, runner.timeout(self._case)
        self._first_call: _Turn | None = None  # where it was the whole warm-up
        self._set_up_since: float | None = None
        self._ready: Ready | None = None
        self._is_first, worker.is_used = worker.is_fresh, True
        # Not waited for here, so that both sides import at the same time.
        self._begin_to_load(fork=fork)

    def _begin_to_load(self, **more: object) -> None:
        # An import or a shared fixture may run edited functions for the row.
        watched = self.side.watched if self.side.seen is None else None
        self._worker.send("load", location=self._benchmark.location, watched=watched, **more)

    def _ask(
        self, request: Callable[Concatenate[Any, P], R], timeouts: Timeouts | None = None
    ) -> Callable[P, R]:
        limit = self._pool.limit(timeouts or Timeouts(self._timeout))
        call = self._worker.call(request, limit, core=self._pool.last_core)

        def ask(*arguments: P.args, **keywords: P.kwargs) -> R:
            reply = call(*arguments, **keywords)
            self._pool.last_core = self._worker.last_core()
            return reply

        return ask

    def _sample(
        self,
        timeouts: Timeouts | None = None,
        *,
        calls: int | None = None,
        samples: int = 1,
        at_least: float = 0,
        call: Call | None = None,
    ) -> _Turn:
        """One turn. Calls that raise are left out, unless the next ones raise too."""
        side, tries = self.side, 0
        timeouts = replace(timeouts or Timeouts(self._timeout), call=call)
        while True:
            number, keep_setup = calls or side.number, bool(side.kept_setup_cost)
            reply = self._ask(Server.turn, timeouts)(
                number=number, samples=samples, at_least=at_least, keep_setup=keep_setup
            )
            if (error := reply["raised"]) and keep_setup:
                side.kept_setup_cost, samples, at_least = None, 1, 0  # its input may be used up
            elif error and number > 1 and side.chooses_number:
                self.error = error
                side.set_number(math.ceil(number / FEWER_CALLS))
            elif error:
                self.error, tries = error, tries + 1
            if reply["value"] is not None:
                value = reply["value"]
                own = call.own_seconds(value, reply["ended"]) if call and call.has_ended else value
                return _Turn(value, reply["cost"], own)
            # A second call in the process is no first call, and may see the first one's memory.
            if tries == TRIES or self._benchmark.needs_own_process:
                self._worker.close(gently=False)
                raise FailedError(error)

    def load(self) -> None:
        timeouts = replace(self._runner.import_timeouts(self._case), deadline=self._clock.deadline)
        is_forked = bool(cast(Loaded, self._worker.receive(timeouts)).get("forked"))
        is_shared = is_forked or (self.shares_process and not self._pool.profiles)
        self._worker.is_used = not is_shared
        if self._pool.forks:
            self.side.is_forked, self.side.shares_its_start = is_forked, is_shared
        if self._is_first:
            self._runner.start_times.append(time.monotonic() - self._worker.started)

    def begin_set_up(self) -> None:
        self._send_set_up(core=None)

    def _send_set_up(self, core: int | None) -> None:
        case, self._set_up_since = self._case, time.monotonic()
        where = {"location": self._benchmark.location, "folder": self._runner.folder_for(case)}
        self._worker.send("set_up", core=core, values=case.values, **where)

    def _set_up(self, timeouts: Timeouts) -> Ready:
        if self._set_up_since is None:
            self._send_set_up(self._pool.last_core)
        ready = cast(Ready, self._worker.receive(self._pool.limit(timeouts)))
        self._pool.last_core = self._worker.last_core()
        return ready

    def calibrate(self, timeouts: Timeouts) -> None:
        side = self.side
        side.kept_setup_cost = side.undisturbed = None
        self.load()
        with self._clock.paused():
            if side.watched:
                self._ask(Server.watch)(files=side.watched)
            start = time.monotonic()
            settings = self._set_up(timeouts)
            side.set_up_cost = time.monotonic() - start
            calls = [Call(), Call()] if settings.get("has_wall_clock") else [None, None]
            turn = first = self._sample(timeouts, calls=1, call=calls[0])
            side.first_cost = time.monotonic() - start
            if side.watched:
                side.seen = self._ask(Server.watch)(files={})
        side.unit, side.version = settings["unit"], settings["version"]
        side.number = settings.get("number") or 1
        side.chooses_number = settings.get("number") == 0
        if not self._benchmark.needs_own_process:
            turn = self._sample(call=calls[1] if side.number == 1 else None)
            side.set_up_cost = min(side.set_up_cost, turn.cost)
            side.first_calls = [(first.own, turn.own)]
        if calls[0] and calls[1] and side.number == 1 and turn.value >= LONG_SECONDS:
            # The first call may have waited for a disk, and the second for its repeated setup.
            is_second = calls[1].only_computed and calls[1].seconds > turn.value / 2
            side.undisturbed = calls[1] if is_second else calls[0]
        self._clock.charge(min(turn.cost, side.first_cost, 1.0))
        # A quarter of asv's sample time: the shorter the turns, the more noise the sides share.
        goal = settings.get("sample_time", 0) / 4
        while side.chooses_number and turn.cost < goal and not self.error:
            factor = min(10, 1.1 * goal / max(turn.cost, 1e-9))
            side.number = min(MAX_NUMBER, math.ceil(side.number * factor))
            turn = self._sample()
        is_slow = side.set_up_cost > max(SLOW_SETUP_SECONDS, SLOW_SETUP_FACTOR * turn.value)
        is_allowed = side.may_keep_setup and settings.get("may_keep_setup")
        if is_slow and is_allowed and side.number == 1 and not self.error:
            side.may_keep_setup = False  # should further calls hang or crash, they are not retried
            side.kept_setup_cost = self._cost_without_setup(turn)
        side.first_value, side.sample_cost = turn.value, turn.cost
        self.close()

    def fill_caches(self) -> None:
        self.load()
        timeouts = self._runner.first_timeouts(self._case)
        self._set_up(timeouts)
        self._sample(timeouts, calls=1)
        self.close()

    def _cost_without_setup(self, turn: _Turn) -> float | None:
        """None if further calls are not the same work: the benchmark changes its input."""
        timeouts = Timeouts(min(self._timeout, 1 + FURTHER_CALLS * turn.cost))
        differences: list[float] = []
        for attempt in range(SETUPS_TO_COMPARE):
            turn = self._sample() if attempt else turn
            further = self._ask(Server.turn, timeouts)(
                number=1, samples=FURTHER_CALLS, keep_setup=True
            )
            if further["raised"] or further["value"] is None:
                return None
            differences.append(log_ratio(turn.value, further["value"]))
            # One call after a setup is a noisy sample. Changed input differs one way every time.
            if min(differences) <= SAME_CALL and max(differences) >= -SAME_CALL:
                return further["cost"]
        return None

    @property
    def _opening_timeouts(self) -> Timeouts:
        """Code that is compiled anew in every process stays outside the timeout too."""
        return Timeouts(self._timeout + 2 * self.side.first_cost, stated=self._timeout)

    def set_up(self) -> None:
        self._ready = self._set_up(self._opening_timeouts)
        self.overhead += time.monotonic() - cast(float, self._set_up_since)

    def open(self, *, warm_up: bool) -> None:
        if self._ready is None:
            self.set_up()
        start = time.monotonic()
        self._open(warm_up)
        self.overhead += time.monotonic() - start

    def _open(self, warm_up: bool) -> None:
        side, timeouts, settings = self.side, self._opening_timeouts, cast(Ready, self._ready)
        if not (self._benchmark.is_call and self._benchmark.warms_up):
            return
        wanted = max(0, settings["warmup_time"])
        if warm_up or wanted:
            self._first_call = self._sample(timeouts, calls=1, call=self._observer())
            if side.cost / side.number < max(LONG_CALL_SECONDS, wanted):
                self._sample(
                    Timeouts(self._timeout + wanted, stated=self._timeout), at_least=wanted
                )
                self._first_call = None

    def _observer(self) -> Call | None:
        """So that a warm-up compares with a call in slices."""
        return Call() if self.side.only_computes else None

    def turn(self, samples: int) -> float:
        side, turn = self.side, self._sample(samples=samples, call=self.call)
        value = turn.own if self.call else turn.value
        if self._first_call is not None:
            first = self._first_call.own if self.call else self._first_call.value
            side.first_calls.append((first, value))
            self._first_call = None
        return value

    def has_ranks(self) -> bool:
        return isinstance(self._worker, RankGroup)

    def libraries(self) -> list[str]:
        return self._ask(ProfileServer.libraries)()["libraries"]

    def stacks(self, seconds: float, *, native: bool) -> Sampled:
        side, timeouts = self.side, Timeouts(PROFILED_TIMEOUTS * self._timeout + seconds)
        reply = self._ask(ProfileServer.sample, timeouts)(
            number=side.number,
            keep_setup=bool(side.kept_setup_cost),
            # A further call in its process would not be the same work.
            seconds=0 if self._benchmark.needs_own_process else seconds,
            program=python.program(),
            native=native,
        )
        ranks = dict(enumerate(reply["sampled"]))
        threads = [
            thread
            for rank, sampled in ranks.items()
            for thread in python.threads_of(sampled, rank if len(ranks) > 1 else None)
        ]
        problems = list(filter(None, map(python.problem, ranks.values())))
        return Sampled(threads, reply["seconds"], reply["kernels"], problems)

    def profile(self, samples: int) -> Profiled:
        side, timeouts = self.side, Timeouts(PROFILED_TIMEOUTS * self._timeout)
        profile = self._ask(ProfileServer.profile, timeouts)
        return profile(number=side.number, samples=samples, keep_setup=bool(side.kept_setup_cost))

    def sources(self) -> dict[str, str]:
        sources = self._ask(ProfileServer.sources)()["sources"]
        self._ask(Server.tear_down)()
        return sources

    def code(self) -> dict[str, str]:
        self.load()
        if not self._ask(Server.has_code)(location=self._benchmark.location)["has_code"]:
            return {}
        timeouts = self._runner.first_timeouts(self._case)
        self._set_up(timeouts)
        code = self._ask(Server.code, timeouts)()["sources"]
        self.close()
        return code

    def _tear_down(self) -> Ended:
        return self._ask(Server.tear_down)()

    def close(self) -> None:
        start, side = time.monotonic(), self.side
        reply = self._tear_down()
        self.overhead += time.monotonic() - start
        reported, side.used_gpu = reply["facts"], reply["used_gpu"]
        if not isinstance(reported, dict):
            side.warn("perfwatch_facts must return a dictionary")
            return
        side.facts |= _scalars(reported.get("result"))
        self._runner.facts |= _scalars(reported.get("run"))
        side.device = str(reported.get("device") or "") or side.device
        for warning in reported.get("warnings") or ():
            side.warn(str(warning))


def _scalars(facts: object) -> dict[str, Fact]:
    entries = facts.items() if isinstance(facts, dict) else ()
    return {
        name: value
        for name, value in entries
        if isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e308)
    }
