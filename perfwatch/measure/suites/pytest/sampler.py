"""asv's sampling, within the rounds that `benchmark.pedantic` asks for."""

import statistics
from contextlib import nullcontext
from typing import TYPE_CHECKING, cast

from perfwatch.formats.pytest_benchmark import ON_DEVICE
from perfwatch.measure.engine.visits import MAX_TURNS
from perfwatch.measure.suites.asv.sampler import AsvSampler
from perfwatch.measure.suites.pytest.listing import Case
from perfwatch.measure.workers.messages import Ended, Ready
from perfwatch.measure.workers.process import FailedError, Timeouts

if TYPE_CHECKING:
    from perfwatch.measure.suites.pytest.runner import PytestRunner

# pytest-benchmark takes five samples at least, after one to calibrate, and one for the result.
USUAL_CALLS = 7


class PytestSampler(AsvSampler):
    """`side.kept_setup_cost` is set where a test may get more rounds than it asks for.

    That is given up, with the round, once they raise, fail the test, or are other work.
    """

    shares_process = True  # as under pytest. Its shared fixtures may be what opened the GPU
    _runner: "PytestRunner"
    _case: Case

    def _begin_to_load(self, **more: object) -> None:
        self._is_calibrating = False
        self._on_device: list[float] = []
        self._turns = 0
        super()._begin_to_load(shared=self._case.benchmark.shared, **more)

    def _set_up(self, timeouts: Timeouts) -> Ready:
        self._settings = super()._set_up(timeouts)
        return self._settings

    def calibrate(self, timeouts: Timeouts) -> None:
        self._is_calibrating = True
        super().calibrate(timeouts)
        side, settings = self.side, self._settings
        if self._on_device:
            side.version, side.first_value = ON_DEVICE, statistics.median(self._on_device)
            side.undisturbed = None  # its own timers would count the pauses
        if settings["is_repeatable"] and side.may_keep_setup:
            side.kept_setup_cost = side.sample_cost
        calls = (settings["rounds"] or USUAL_CALLS) * side.sample_cost
        self._runner.usual_seconds[side] = max(calls, settings["usual_seconds"])

    def _open(self, warm_up: bool) -> None:
        """A warm-up would use up the test's rounds. It has its own `warmup_rounds`."""
        super()._open(warm_up and (self.side.chooses_number or bool(self.side.kept_setup_cost)))

    def turn(self, samples: int) -> float:
        if (rounds := self._settings["rounds"]) and not self.side.kept_setup_cost:
            samples = min(samples, max(1, rounds // MAX_TURNS))
            self._turns = rounds // samples
        return super().turn(samples)

    def _tear_down(self) -> Ended:
        """The test makes its remaining calls where its assertions or its device times need them."""
        side, rounds = self.side, self._settings["rounds"] or 0
        completes = self._is_calibrating or side.version == ON_DEVICE
        timeouts = Timeouts(self._timeout + 2 * rounds * side.cost, stated=self._timeout)
        with self._clock.paused() if self._is_calibrating else nullcontext():
            reply = self._worker.ask("tear_down", self._pool.limit(timeouts), completes=completes)
        self._on_device = reply["on_device"]
        if not reply["is_repeatable"]:
            side.kept_setup_cost = None
        elif side.version == ON_DEVICE and not self._on_device:
            raise FailedError("the test gave device times at first, and now none")
        return cast(Ended, reply)

    def final(self, values: list[float]) -> list[float]:
        """Turns past the test's last round took no sample. Device times come in order."""
        values, times = values[: self._turns or None], self._on_device
        if not (times and self.side.version == ON_DEVICE):
            return values
        count = min(len(values), len(times))
        parts = (
            times[n * len(times) // count : (n + 1) * len(times) // count] for n in range(count)
        )
        return list(map(statistics.median, parts))
