"""A worker that is a pytest session. Like worker.py, it is started by path.

`load` collects a test and sets up the fixtures that it shares, and the worker then forks for the
row if it can. `set_up` runs the test. When that calls its `benchmark` fixture, the fixture replies,
and answers the next requests. At `tear_down` it returns, and the end of the test is the reply.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from perfwatch.measure.workers import (
        forking,
        gpu_use,
        profile_worker,
        pytest_calls,
        pytest_listing,
        worker,
    )
else:
    import worker  # isort: skip
    import profile_worker
    import pytest_calls
    import pytest_listing

    forking, gpu_use = worker.forking, worker.gpu_use

import pytest
from _pytest import assertion
from _pytest.skipping import evaluate_skip_marks

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from perfwatch.measure.workers import messages

__tracebackhide__ = True
# What would disturb the timing, keep the fixture from measuring, wait for a person, or save files.
OPTIONS = {
    "cov_source": [],
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    "forked": False,
    "codspeed": False,
    "benchmark_disable": False,
    "benchmark_skip": False,
    "benchmark_save": None,
    "benchmark_autosave": None,
    "benchmark_json": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "usepdb": False,
    "trace": False,
    "xmlpath": None,
    "maxfail": 0,
    "tbstyle": "short",
    "color": "no",
    "code_highlight": "no",
}
# Those of asv. `--benchmark-warmup` says that a few calls are not enough.
SAMPLE_SECONDS, WARM_UP_SECONDS = 0.01, 0.1


class Plugin:
    """Keeps the session from running its tests by itself, and notes what it reports."""

    def __init__(self, server: PytestServer, files: Sequence[str]) -> None:
        """Only `files` are collected, if any: the first at once, the others when they are due."""
        self._server, self._files = server, [Path(file).resolve() for file in files]
        self._waiting: list[Any] = []
        self._is_started = False
        self.session: Any = None
        self.errors: dict[str, str] = {}  # of collecting, by file
        self.reports: list[Any] = []
        self._items: dict[str, Any] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        vars(early_config.known_args_namespace).update(OPTIONS)  # coverage starts this early
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        vars(config.option).update(OPTIONS)
        # pytest empties this folder, so the sides cannot share one.
        config.option.basetemp = str(Path(os.environ["PERFWATCH_SCRATCH"], "pytest"))
        yield

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout would count the other side's turns."""
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Iterator[None]:
        self.session, config = session, session.config
        if hasattr(config, "_benchmarksession"):  # a conftest.py may have set the options again
            config._benchmarksession.disabled = config._benchmarksession.skip = False
        config.args = list(map(str, self._files)) or config.args
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        is_later = isinstance(collector, pytest.Module) and collector.path in self._files[1:]
        if self._is_started or not is_later:
            return None
        self._waiting.append(collector)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            path = self.session.config.rootpath / report.nodeid.partition("::")[0]
            self.errors[os.path.relpath(path)] = _last_lines(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        self._is_started = True
        self._items = {item.nodeid: item for item in self.session.items}
        self._server.serve()
        return True

    def find(self, file: str, test: str) -> Any:
        path, config = Path(file).resolve(), self.session.config
        for module in [module for module in self._waiting if module.path == path]:
            self._waiting.remove(module)
            items = list(self.session.genitems(module))
            config.hook.pytest_collection_modifyitems(
                session=self.session, config=config, items=items
            )
            self._items.update({item.nodeid: item for item in items})
        return self._items.get(test)


class PytestServer(worker.Server):
    outlives_errors = False  # the test decides what an error means

    def __init__(self, suite: str) -> None:
        super().__init__(suite)
        self._own_id = os.getpid()
        self._item: Any = None
        self._missing = ""
        self._has_ended = self._has_erred = False
        self._last_reply: Any = None

    def run(self, channel: worker.Channel, arguments: list[str], files: list[str]) -> int:
        self._channel, self._plugin = channel, Plugin(self, files)
        return int(pytest.main(arguments, [self._plugin]))

    def serve(self) -> None:
        self._has_fixture = pytest_calls.take_over(self._measure)
        self.has_set_up = True  # so that the session ends in order
        worker.serve(self, self._channel)
        gc.freeze()  # pytest ends with five collections, which are slow after a large import

    def tests(self) -> messages.Collected:
        return {
            "tests": pytest_listing.describe(self._plugin.session),
            "errors": self._plugin.errors,
            "has_fixture": self._has_fixture,
        }

    def load(self, location: messages.Location, shared: Sequence[str] = ()) -> messages.Loaded:
        file, _, test = location
        self._item = self._plugin.find(file, test)
        if self._item is None:
            self._missing = self._plugin.errors.get(file, f"pytest does not collect {test}")
            return {}
        self._set_up_shared(self._item, shared)
        return {}

    def _set_up_shared(self, item: Any, names: Sequence[str]) -> None:
        """pytest keeps a fixture's error, and raises it again when the test runs."""
        state, module = item.session._setupstate, item.getparent(pytest.Module)
        state.teardown_exact(module)
        item.setup = lambda: None  # which would set up all of its fixtures
        try:
            with contextlib.suppress(Exception, pytest.fail.Exception, pytest.skip.Exception):
                if names and not evaluate_skip_marks(item):
                    state.setup(item)
                    for name in names:
                        item._request.getfixturevalue(name)
        finally:
            del item.setup
            state.teardown_exact(module)
            item._initrequest()

    def set_up(self, location: messages.Location, values: Any, folder: str | None) -> Any:
        """Runs the whole test. Unless that ends early, this is the reply to `tear_down`."""
        item = self._item
        if item is None:
            return {"failed": self._missing}
        self._has_ended = self._has_erred = False
        self._plugin.reports.clear()
        following = item.getparent(pytest.Module)  # which keeps the shared fixtures
        if os.getpid() != self._own_id:
            following = None
            # The shared fixtures are the parent's to tear down.
            for finalizers, _ in item.session._setupstate.stack.values():
                finalizers.clear()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        calls, self._benchmark = self._benchmark, None
        problem = next((report for report in self._plugin.reports if not report.passed), None)
        # A test that got fewer or more rounds than it asks for may well notice.
        is_exact = not (self._has_ended and calls.rounds and (calls.left or self._has_erred))
        if problem and is_exact:
            if not problem.skipped:
                return {"failed": _last_lines(problem)}
            raise worker.SkipError(_reason(problem))
        if not self._has_ended:
            raise worker.SkipError("the call raised" if calls else "it did not call `benchmark`")
        extra = dict(calls.fixture.extra_info)
        return {
            "facts": {"result": {str(name): _plain(value) for name, value in extra.items()}},
            "used_gpu": gpu_use.has_opened_gpu() or (None if gpu_use.has_had_children() else False),
            "on_device": [float(value) for value in extra.get("gtx_metrics", ())],
            "is_repeatable": is_exact or calls.left > 0 or not (problem or calls.has_changed),
        }

    def _measure(self, calls: pytest_calls.Calls) -> Any:
        """In place of the fixture's own timing."""
        if self._benchmark is not None:
            raise RuntimeError("the `benchmark` fixture can be used only once in a test")
        self._benchmark = self._timer = calls
        calls.warm_up()
        warms_up = not calls.rounds and getattr(calls.fixture, "_warmup", False)
        ready: messages.Ready = {
            "unit": "seconds",
            "version": "wall",
            "number": calls.iterations if calls.rounds else 0,
            "sample_time": SAMPLE_SECONDS,
            "warmup_time": WARM_UP_SECONDS if warms_up else -1,
            "has_wall_clock": calls.timer in worker.WALL_CLOCKS,
            "rounds": calls.rounds,
            "is_repeatable": calls.looks_repeatable,
            "usual_seconds": calls.usual_seconds(),
        }
        self._channel.reply(ready)
        while (request := json.loads(self._channel.read() or "{}")).get("do") != "tear_down":
            if not request:
                break
            self._channel.reply(self._dispatch(request))
        if (request.get("completes") or calls.left == 0) and not self._has_erred:
            calls.complete()
        self._has_ended = True
        calls.fill_statistics()
        return calls.result

    def turn(
        self, number: int, samples: int = 1, at_least: float = 0, keep_setup: bool = False
    ) -> messages.Turn:
        """With `keep_setup` it goes past the test's rounds. Else the last turn then stands."""
        left = self._benchmark.left
        if keep_setup or left > 0:
            # An error in a further round is not the test's.
            self.outlives_errors = keep_setup and left < samples
            samples = samples if keep_setup else min(samples, left)
            reply = super().turn(number, samples, at_least)
            reply["ended"] = self._benchmark.ended
            self._has_erred |= bool(reply["raised"])
            if reply["value"] is not None:
                self._last_reply = {**reply, "raised": None}
            return reply
        last: messages.Turn = self._last_reply
        return last

    def _call(self, number: int) -> Any:
        return self._benchmark.round(number)

    def _find_hook(self, name: str) -> None:
        return None

    def _abandon(self, benchmark: Any) -> None:
        pass


class PytestProfileServer(PytestServer, profile_worker.ProfileServer):
    def _has_calls_left(self, keep_setup: bool) -> bool:
        return bool(keep_setup or self._benchmark.left > 0)

    def _profile_timing(self, recording: Any, number: int, samples: int, keep_setup: bool) -> None:
        for _ in range(samples):
            self._benchmark.round(number, recording)


def _last_lines(report: Any) -> str:
    return str(report.longreprtext).strip("\n")[-worker.MAX_TEXT :]


def _reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return ": ".join(filter(None, ("xfail", report.wasxfail)))
    return str(report.longrepr[-1]).replace("Skipped: ", "", 1)


def _plain(value: Any) -> Any:
    """NumPy's numbers become Python's. A fact is a number or a text."""
    value = value.item() if getattr(value, "shape", None) == () else value
    return value if isinstance(value, (str, int, float)) else None


def _keep_own_code() -> None:
    """The finder of startup/sitecustomize.py must come before pytest's, which loads plugins."""
    install = assertion.install_importhook
    finders: list[Any] = [one for one in sys.meta_path if hasattr(one, "keeps_checkout")]
    for finder in finders:
        finder.keeps_checkout = True  # pytest puts it on the path, and expects its tests from there

    def install_behind(config: Any) -> Any:
        hook = install(config)
        sys.meta_path.sort(key=lambda finder: finder not in finders)
        return hook

    assertion.install_importhook = install_behind


def main(mode: str, arguments: str, *rest: str) -> None:
    *files, suite, requests, replies = rest
    channel = worker.Channel(requests, replies)
    # As under `python -m pytest`, but behind an installation, which has the compiled parts.
    sys.path.append(str(Path.cwd()))
    _keep_own_code()
    sys.argv[1:] = json.loads(arguments)
    server = PytestProfileServer(suite) if mode == "profile" else PytestServer(suite)
    code = server.run(channel, sys.argv[1:], files)
    forking.exit_quickly(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
