"""What a suite holds, as asv's discovery sees it. A module that fails costs only its own rows."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfwatch.formats.asv_names import plain_values
from perfwatch.measure.engine import cases
from perfwatch.measure.workers.messages import Definition, Location
from perfwatch.measure.workers.process import (
    FailedError,
    Interpreter,
    SkippedError,
    Timeouts,
    WorkerProcess,
)
from perfwatch.measure.workers.worker import Server
from perfwatch.model import CaseKey, units

IMPORT_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Benchmark(cases.Benchmark):
    location: Location
    is_call: bool = False  # a `time_` benchmark, whose calls are timed in the worker itself
    param_names: tuple[str, ...] = ()
    axes: tuple[tuple[str, ...], ...] = ()
    timeout: float | None = None
    cache_key: str | None = None
    cache_timeout: float | None = None
    unstable_axes: frozenset[int] = frozenset()  # their reprs differ from process to process


def _benchmark(found: Definition) -> Benchmark:
    kind, warms_up = found["kind"].removesuffix("Benchmark"), found["warms_up"]
    module, owner, function = found["location"]
    # Peak memory needs a process of its own; so may whatever `track_` reads, and a first call.
    is_first_call = not warms_up and found["repeat"] == 1
    obstacle = "it runs in an interpreter of its own" if kind == "Timeraw" else None
    if kind not in ("Time", "Timeraw", "Track") or units.is_size(found["unit"]):
        obstacle = "it does not measure time"
    return Benchmark(
        name=found["name"],
        unit=found["unit"],
        version=found["version"],
        is_timed=kind in ("Time", "Timeraw"),
        warms_up=warms_up,
        repeat=found["repeat"],
        group=f"{module}.{owner}" if found["has_init"] else module,
        needs_own_process=is_first_call if kind == "Time" else kind not in ("Timeraw", "Mem"),
        may_read_measurement=bool(found["cache_key"])
        and kind not in ("Time", "Timeraw", "Mem", "PeakMem"),
        runs_elsewhere=kind == "Timeraw",
        why_no_profile=obstacle,
        location=(module, owner, function),
        is_call=kind == "Time",
        param_names=tuple(map(str, found["param_names"])),
        axes=tuple(map(tuple, found["axes"])),
        timeout=found["timeout"],
        cache_key=found["cache_key"],
        cache_timeout=found["cache_timeout"],
    )


@dataclass(frozen=True)
class Case(cases.Case):
    benchmark: Benchmark
    values: tuple[tuple[str, int, int], ...] = ()  # repr, position, and the length of the axis

    @property
    def cache(self) -> tuple[Path, str | None]:
        """The same for all cases that share a setup_cache."""
        return self.root, self.benchmark.cache_key

    @property
    def own_name(self) -> str:
        """What asv's own --bench is matched against."""
        reprs = ", ".join(text for text, _, _ in self.values)
        return f"{self.benchmark.name}({reprs})" if self.values else self.benchmark.name


@dataclass
class Listing:
    root: Path
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # by module or class; "" is the suite

    def cases(self) -> dict[CaseKey, Case]:
        found = (case for benchmark in self.benchmarks.values() for case in self._of(benchmark))
        return {case.key: case for case in found}

    def _of(self, benchmark: Benchmark) -> Iterator[Case]:
        given = benchmark.param_names
        names = [n if given.count(n) == 1 else f"{n} ({i + 1})" for i, n in enumerate(given)]
        axes = benchmark.axes
        shown = [
            [f"#{i}" for i in range(len(axis))]
            if n in benchmark.unstable_axes
            else plain_values(axis)
            for n, axis in enumerate(axes)
        ]
        for positions in itertools.product(*(range(len(axis)) for axis in axes)):
            params = {names[n]: shown[n][i] for n, i in enumerate(positions)}
            values = tuple((axes[n][i], i, len(axes[n])) for n, i in enumerate(positions))
            yield Case(self.root, benchmark, params, values)

    def only(self, modules: Collection[str]) -> "Listing":
        found = {name: one for name, one in self.benchmarks.items() if one.location[0] in modules}
        # A class that fails is named after its module.
        errors = {
            name: error
            for name, error in self.errors.items()
            if name in modules or name.rpartition(".")[0] in modules
        }
        return Listing(self.root, found, errors)

    def error_behind(self, benchmark: Benchmark) -> str | None:
        """The failed import that would have hidden `benchmark` in this suite."""
        path = ".".join(filter(None, benchmark.location))
        hiding = (name for name in self.errors if not name or f"{path}.".startswith(f"{name}."))
        return next(hiding, None)

    def mark_unstable(self, first: "Listing", again: "Listing") -> None:
        """Name by position the parameters that two listings of one suite disagree on."""
        for name in self.benchmarks.keys() & first.benchmarks.keys() & again.benchmarks.keys():
            pairs = zip(first.benchmarks[name].axes, again.benchmarks[name].axes, strict=False)
            unstable = frozenset(n for n, (a, b) in enumerate(pairs) if set(a) != set(b))
            self.benchmarks[name] = replace(self.benchmarks[name], unstable_axes=unstable)


def discover(
    interpreter: Interpreter, root: Path, compile_timeout: float, modules: Collection[str] = ()
) -> Listing:
    """Of these `modules`, or else of all."""
    listing, pending = Listing(root), sorted(modules) or [""]
    timeouts = Timeouts(IMPORT_SECONDS, compile_timeout, compile_timeout)
    while pending:
        with WorkerProcess(interpreter, root) as worker:
            while pending and worker.alive:
                module = pending.pop(0)
                try:
                    reply = worker.call(Server.discover, timeouts)(module=module)
                except SkippedError:
                    continue
                except FailedError as error:
                    listing.errors[module] = str(error)
                    continue
                pending += [] if modules else reply["modules"]
                listing.errors |= reply["errors"]
                for benchmark in map(_benchmark, reply["benchmarks"]):
                    listing.benchmarks.setdefault(benchmark.name, benchmark)
    return listing
