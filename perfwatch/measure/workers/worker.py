"""Runs benchmarks inside a project's environment, one request at a time.

start_worker.py runs it. It needs only asv_runner, and must work wherever asv_runner does.
Requests and replies are lines of JSON on two descriptors of their own, so that nothing a
benchmark prints can be taken for one.
"""

from __future__ import annotations

import contextlib
import dis
import faulthandler
import gc
import importlib
import importlib.util
import inspect
import io
import json
import os
import pickle
import pkgutil
import re
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from perfwatch.measure.workers import forking, gpu_use
else:
    import forking
    import gpu_use

    # The project may have such modules.
    del sys.modules["forking"], sys.modules["gpu_use"]

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from perfwatch.measure.workers import messages

    Functions = Mapping[str, Sequence[tuple[int, int]]]

HERE = str(Path(__file__).parent)
MAX_TEXT = 2000
WALL_CLOCKS = (time.perf_counter, time.monotonic, time.time)
MONITORING_ID = 4  # one of the two that Python reserves for no kind of tool


class SkipError(Exception):
    pass


def _axes(benchmark: Any) -> list[dict[str, int]]:
    """asv's reprs and their positions, without the addresses that it leaves in compound ones."""
    axes = []
    for axis in benchmark.params:
        texts = [re.sub(r" at 0x[0-9a-fA-F]+", "", text) for text in axis]
        counts, positions = Counter(texts), {}
        seen: Counter[str] = Counter()
        for position, text in enumerate(texts):
            positions[text if counts[text] == 1 else f"{text} ({seen[text]})"] = position
            seen[text] += 1
        axes.append(positions)
    return axes


def _candidates(module: Any) -> Iterator[tuple[str | None, str]]:
    """The class and function names that asv's discovery looks at."""
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(value):
            yield None, name
        elif inspect.isclass(value) and not inspect.isabstract(value):
            for member, function in inspect.getmembers(value):
                if inspect.isfunction(function) or inspect.ismethod(function):
                    yield name, member


def _import_runner(module: str) -> Any:
    """Without searching for garbage, of which it leaves next to none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(f"asv_runner.{module}")
    finally:
        if was_enabled:
            gc.enable()


def _instantiate(module: Any, owner: str | None, function: str) -> Any:
    from asv_runner.discovery import _get_benchmark

    class_ = None if owner is None else getattr(module, owner)
    return _get_benchmark(function, module, class_, getattr(class_ or module, function))


class _FunctionWatch:
    """Notes which of some functions are called. They are given by their files and lines."""

    def __init__(self, files: Functions, ran: set[tuple[str, int]]) -> None:
        self._names = dict(zip(_endings(list(files)), files))  # noqa: B905
        self._files, self._ran, self._endings = files, ran, tuple(self._names)
        # Where there is sys.monitoring, each function costs only its first call.
        self._monitoring: Any = getattr(sys, "monitoring", None)
        if self._monitoring:
            self._monitoring.use_tool_id(MONITORING_ID, "perfwatch")
            start = self._monitoring.events.PY_START
            self._monitoring.register_callback(MONITORING_ID, start, self._on_start)
            self._monitoring.restart_events()
            self._monitoring.set_events(MONITORING_ID, start)
        elif any(files.values()):
            sys.settrace(self._tracer())

    def _named(self, path: str) -> list[str]:
        return [name for ending, name in self._names.items() if path.endswith(ending)]

    def _note(self, code: Any) -> None:
        # An import runs a module's and its classes' bodies, but only for a process's first row.
        if code.co_filename.endswith(self._endings) and code.co_flags & inspect.CO_OPTIMIZED:
            for name in self._named(code.co_filename):
                spans = self._files[name]
                self._ran.update((name, a) for a, b in spans if a <= code.co_firstlineno <= b)

    def _on_start(self, code: Any, _: int) -> Any:
        self._note(code)
        return self._monitoring.DISABLE

    def _tracer(self) -> Any:
        """It sees every call, so it does the least that it can for those of other files."""
        others, total = set(), sum(map(len, self._files.values()))

        def on_call(frame: Any, _event: str, _value: Any) -> None:
            if frame.f_code.co_filename in others:
                return
            if not frame.f_code.co_filename.endswith(self._endings):
                others.add(frame.f_code.co_filename)
            self._note(frame.f_code)
            if len(self._ran) == total:
                sys.settrace(None)

        return on_call

    def stop(self) -> list[str]:
        """Returns the files that the process has imported."""
        if self._monitoring:
            self._monitoring.set_events(MONITORING_ID, 0)
            self._monitoring.free_tool_id(MONITORING_ID)
        else:
            sys.settrace(None)
        # A lazy module would load if it were asked for an attribute.
        modules = list(sys.modules.values())
        paths = (inspect.getattr_static(module, "__file__", None) for module in modules)
        return [name for path in paths if isinstance(path, str) for name in self._named(path)]


class Server:
    """Each public method is a request."""

    outlives_errors = True

    def __init__(self, suite: str) -> None:
        self._suite, self._home = Path(suite), Path.cwd()
        self._benchmark: Any = None
        self._timer: Any = None
        self._imports_suite = self.has_set_up = False
        self._watch: _FunctionWatch | None = None
        self._ran: set[tuple[str, int]] = set()
        self._found: dict[str, tuple[Any, list[dict[str, int]]]] = {}

    def packages(self) -> messages.Packages:
        from importlib import metadata

        found: dict[str, messages.Package] = {}
        for record in Path(sys.prefix).glob("conda-meta/*.json"):
            name, version, _ = record.stem.rsplit("-", 2)
            found[name] = {"version": version}
        # The first on the path is the one that is imported.
        for package in reversed(list(metadata.distributions())):
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            found[package.metadata["Name"] or ""] = {
                "version": package.version,
                "url": origin.get("url"),
                "commit": origin.get("vcs_info", {}).get("commit_id"),
            }
        runner = None
        if importlib.util.find_spec("asv_runner"):
            versions = (
                one["version"] for name, one in found.items() if re.match("asv.runner$", name)
            )
            runner = next(versions, "")
        python = ".".join(map(str, sys.version_info[:3]))
        return {"packages": found, "python": python, "runner": runner}

    def _import(self, module: str) -> Any:
        if not self._imports_suite:
            _import_runner("_aux").update_sys_path(str(self._suite))
            self._imports_suite = True
        return importlib.import_module(".".join(filter(None, (self._suite.name, module))))

    def load(self, location: messages.Location) -> messages.Loaded:
        """Do what all rows of a benchmark share. `serve` may then fork for the row."""
        _import_runner("discovery")
        if str(location) not in self._found:
            benchmark = _instantiate(self._import(location[0]), *location[1:])
            self._found[str(location)] = benchmark, _axes(benchmark) if benchmark else []
        return {}

    def discover(self, module: str) -> messages.Discovered:
        loaded = self._import(module)
        benchmarks, errors = [], {}
        for owner, function in _candidates(loaded):
            try:
                benchmark = _instantiate(loaded, owner, function)
            except Exception:
                errors[".".join(filter(None, (module, owner or function)))] = _last_lines()
                continue
            if benchmark is not None:
                benchmarks.append(_definition(benchmark, (module, owner, function)))
        inner = [entry.name for entry in pkgutil.iter_modules(getattr(loaded, "__path__", []))]
        modules = [".".join(filter(None, (module, name))) for name in inner]
        return {"benchmarks": benchmarks, "errors": errors, "modules": modules}

    def _find(self, location: messages.Location) -> Any:
        self.has_set_up = True
        self.load(location)
        benchmark, _ = self._found[str(location)]
        if benchmark is None:
            raise SkipError("marked as skipped")
        return benchmark

    def watch(self, files: Functions) -> messages.Watched:
        """Ends the last watch, and starts one on these functions of the repository, if any."""
        imported = self._watch.stop() if self._watch else []
        self._watch = _FunctionWatch(files, self._ran) if files else None
        return {"ran": sorted(self._ran), "imported": imported}

    def setup_cache(self, location: messages.Location) -> dict[str, Any]:
        cache = self._find(location).do_setup_cache()
        Path(self._home, "cache.pickle").write_bytes(pickle.dumps(cache))
        return {}

    def set_up(
        self,
        location: messages.Location,
        values: Sequence[tuple[str, int, int]],
        folder: str | None,
    ) -> messages.Ready:
        """`values` has each parameter's repr, with its position and its axis's length."""
        os.chdir(folder or self._home)
        benchmark, index = self._find(location), 0
        for axis, (text, position, length) in zip(self._found[str(location)][1], values):  # noqa: B905
            # A repr that changes from process to process is found by its position.
            if text not in axis and len(axis) != length:
                raise SkipError(f"it has no parameter value {text}")
            index = index * len(axis) + axis.get(text, position)
        if values:
            benchmark.set_param_idx(index)
        if benchmark.setup_cache_key is not None:
            cache = pickle.loads(Path("cache.pickle").read_bytes())
            if hasattr(benchmark, "set_cache"):
                benchmark.set_cache(cache)
            elif cache is not None:
                benchmark.insert_param(cache)
        self._benchmark, self._timer = benchmark, None
        if benchmark.do_setup():
            raise SkipError("")
        timing: messages.Timing = (
            self._take_timer() if hasattr(benchmark, "benchmark_timing") else {}
        )
        return {**timing, "unit": str(benchmark.unit), "version": benchmark.version}

    def _take_timer(self) -> messages.Timing:
        """Let asv_runner choose the timer and `number`, and stop it before it takes samples."""
        benchmark = self._benchmark
        settings: messages.Timing = {}

        def capture(timer: Any, *_: Any, number: int, **__: Any) -> tuple[list[float], int]:
            self._timer, settings["number"] = timer, number
            return [], 1

        benchmark.benchmark_timing = capture
        with contextlib.redirect_stderr(io.StringIO()):
            benchmark.do_run()
        warmup_time = benchmark.warmup_time
        if warmup_time < 0 and sys.implementation.name != "cpython":
            warmup_time = 1.0  # a tracing compiler needs more than a few calls
        # `number = 1` is how a benchmark says that each call needs its own setup.
        settings["may_keep_setup"] = benchmark.number == 0 and warmup_time != 0
        settings["has_wall_clock"] = getattr(benchmark, "timer", None) in WALL_CLOCKS
        return {**settings, "sample_time": benchmark.sample_time, "warmup_time": warmup_time}

    def turn(
        self, number: int, samples: int = 1, at_least: float = 0, keep_setup: bool = False
    ) -> messages.Turn:
        """The median of `samples` samples, or of as many as fill `at_least` seconds.

        A call that raises ends the turn, which then has the samples before it, if any.
        """
        start = time.perf_counter()
        values: list[float] = []
        raised = None
        while self._agree(len(values) < samples or time.perf_counter() < start + at_least):
            if keep_setup:
                self._benchmark._redo_setup_next = False
            try:
                value = self._call(number)
            except Exception as error:
                if _is_skip(error) or not self.outlives_errors:
                    raise
                raised = _last_lines()
                break
            values.append(as_sample(value))
        ended = time.monotonic()
        cost = (time.perf_counter() - start) / (len(values) + bool(raised))
        values.sort()
        middle = (values[len(values) // 2] + values[~(len(values) // 2)]) / 2 if values else None
        return {"value": middle, "cost": cost, "raised": raised, "ended": ended}

    def _agree(self, wish: bool) -> bool:
        """Whether to take another sample. The ranks of an MPI job must decide as one."""
        return wish

    def _call(self, number: int) -> Any:
        if self._timer is None:
            self._benchmark.redo_setup()
        return self._timer.timeit(number) / number if self._timer else self._benchmark.do_run()

    def _find_hook(self, name: str) -> Any:
        """The benchmark's class's method of this name, or its module's function."""
        sources = self._benchmark._attr_sources
        return next((getattr(source, name) for source in sources if hasattr(source, name)), None)

    def _hook(self, name: str) -> Any:
        hook = self._find_hook(name)
        return hook() if hook else None

    def has_code(self, location: messages.Location) -> messages.HasCode:
        sources = self._find(location)._attr_sources
        return {"has_code": any(hasattr(source, "perfwatch_code") for source in sources)}

    def code(self) -> messages.Sources:
        code = self._hook("perfwatch_code") or {}
        named = code if isinstance(code, dict) else {"code": code}
        return {"sources": {str(name): str(text) for name, text in named.items()}}

    def tear_down(self) -> messages.Ended:
        try:
            facts = self._hook("perfwatch_facts")
        except Exception as error:
            facts = {"warnings": [f"perfwatch_facts failed: {error!r}"]}
        benchmark, self._benchmark, self._timer = self._benchmark, None, None
        used_gpu = gpu_use.has_opened_gpu()
        if not used_gpu and (benchmark.setup_cache_key or gpu_use.has_had_children()):
            used_gpu = None
        benchmark.do_teardown()
        return {"facts": facts or {}, "used_gpu": used_gpu}

    def _abandon(self, benchmark: Any) -> None:
        """asv tears down after a skip or a failure too; its own faults add nothing here."""
        with contextlib.suppress(Exception):
            benchmark.do_teardown()

    def _dispatch(self, request: dict[str, Any]) -> dict[str, Any]:
        _move_to(request.pop("core", None))
        if watched := request.pop("watched", None):
            self.watch(watched)
        reply: dict[str, Any] = getattr(self, request.pop("do"))(**request)
        if watched:
            self.watch({})
        return reply

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            reply = self._dispatch(request)
        except BaseException as error:
            skips = _is_skip(error)
            reply = {"skipped": str(error)[:MAX_TEXT]} if skips else {"failed": _last_lines()}
            if self._benchmark is not None:
                self._abandon(self._benchmark)
                self._benchmark = self._timer = None
            self.watch({})
        return reply


def _endings(files: Sequence[str]) -> list[str]:
    """How their paths end once they are installed: by their names below the import path."""
    roots = [Path(root) for root in sys.path if root]
    found = []
    for parts in (file.split("/") for file in files):
        names = ("/".join(parts[start:]) for start in range(len(parts)))
        installed = (root / name for name in names for root in roots if (root / name).is_file())
        found.append(str(next(installed, "/" + "/".join(parts[-2:]))))
    return found


def _is_skip(error: BaseException) -> bool:
    kinds = [kind.__name__ for kind in type(error).__mro__]
    return "SkipNotImplemented" in kinds or isinstance(error, SkipError)


def as_sample(value: Any) -> float:
    """What a benchmark gave, as a sample."""
    if isinstance(value, dict) and len(value.get("samples", ())):
        value = sorted(value["samples"])[len(value["samples"]) // 2]
    if not hasattr(value, "__float__"):
        raise TypeError(f"the benchmark returned {value!r:.80}, which is not a number")
    if value != value:
        raise SkipError("it returned NaN")
    if not abs(float(value)) < 1e300:
        raise ValueError(f"the benchmark returned {value}")
    return float(value)


def _move_to(core: int | None) -> None:
    """Start on this core, but stay free to leave it: the benchmark may use threads."""
    if core is not None and sys.platform == "linux":
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(0)
            if core in allowed:
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)


def _number(setting: Any) -> float | None:
    """A module's global of the same name, such as itertools.repeat, is no setting."""
    return float(setting) if hasattr(setting, "__float__") else None


def _cache_key(benchmark: Any) -> str | None:
    """asv's is the place of the function, which subclasses share whatever their attributes."""
    key: str | None = benchmark.setup_cache_key
    method = benchmark._setup_cache
    if not inspect.ismethod(method):
        return key
    code = method.__func__.__code__
    own = code.co_varnames[0] if code.co_argcount else None
    names = (instruction.argval for instruction in dis.get_instructions(code))
    is_used = own is None or "super" in code.co_names or own in code.co_cellvars
    if is_used or any(own in (name if isinstance(name, tuple) else (name,)) for name in names):
        owner = method.__self__ if inspect.isclass(method.__self__) else type(method.__self__)
        return f"{key} of {owner.__module__}.{owner.__qualname__}"
    return key


def _definition(benchmark: Any, location: messages.Location) -> messages.Definition:
    repeat = getattr(benchmark, "repeat", 0)
    classes = type(benchmark._attr_sources[1]).__mro__ if location[1] else ()
    return {
        "name": benchmark.name,
        "location": location,
        "has_init": any("__init__" in vars(one) for one in classes if one is not object),
        "kind": type(benchmark).__name__,
        "unit": str(benchmark.unit),
        "version": benchmark.version,
        "param_names": benchmark.param_names,
        "axes": list(map(list, _axes(benchmark))),
        "timeout": _number(benchmark.timeout),
        "cache_key": _cache_key(benchmark),
        "cache_timeout": _number(benchmark.setup_cache_timeout),
        "repeat": _number(repeat[1] if isinstance(repeat, (tuple, list)) else repeat) or 0,
        "warms_up": getattr(benchmark, "warmup_time", 0) != 0,
    }


def _last_lines() -> str:
    """The traceback, without the frames of this folder and of what it calls benchmarks through."""
    kind, error, trace = sys.exc_info()
    machinery = re.compile(r"asv_runner|timeit|importlib|" + re.escape(HERE))
    frames = [f for f in traceback.extract_tb(trace) if not machinery.search(f.filename)]
    lines = traceback.format_list(frames[-3:]) + traceback.format_exception_only(kind, error)
    text = re.sub(r'File "[^"]*/site-packages/', 'File "', "".join(lines))
    return text.strip("\n")[-MAX_TEXT:]


class Channel:
    """The worker's end of its two descriptors. Opening it makes the process a worker."""

    def __init__(self, requests: str, replies: str) -> None:
        if sys.path[0] == str(Path(HERE).resolve()):
            del sys.path[0]
        # multiprocessing would run this script again in each process that a benchmark spawns.
        vars(sys.modules["__main__"]).pop("__file__", None)
        faulthandler.enable()
        for descriptor in (requests, replies):
            os.set_inheritable(int(descriptor), False)
        self._incoming = os.fdopen(int(requests), "rb")
        self._outgoing = os.fdopen(int(replies), "wb")
        self.owner = os.getpid()  # the process that replies

    def read(self) -> bytes:
        """Empty once there are no more requests."""
        return self._incoming.readline()

    def reply(self, reply: object) -> None:
        if os.getpid() != self.owner:
            os._exit(0)  # a benchmark forked, and its child came back here
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        text = json.dumps(reply, default=str, ensure_ascii=False)
        self._outgoing.write(text.encode(errors="replace") + b"\n")
        self._outgoing.flush()


def serve(server: Server, channel: Channel) -> None:
    line = channel.read()
    child: forking.Child | None = None
    while line:
        request = json.loads(line)
        if child and request["do"] == "load":
            break
        wants_fork = request.pop("fork", False)
        reply = server.answer(request)
        may_fork = wants_fork and not reply and os.getpid() == channel.owner
        if may_fork and not gpu_use.has_opened_gpu() and forking.is_safe():
            child = forking.Child()
            if child.pid:
                line, code = child.wait()
                child = None
                if code is None:
                    continue
                reply = {"died": code}
            else:
                reply["forked"] = channel.owner = os.getpid()
        channel.reply(reply)
        line = channel.read()
    if child:
        child.end(line)
    if not server.has_set_up:
        forking.exit_quickly()
