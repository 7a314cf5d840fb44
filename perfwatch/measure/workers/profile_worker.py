"""A worker that profiles benchmarks. Like worker.py, it is started by path.

py-spy samples it from outside, and cProfile counts its calls, so a project installs nothing.
"""

from __future__ import annotations

import cProfile
import linecache
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from perfwatch.measure.workers import kernel_timing, messages, spy, worker
else:
    import kernel_timing
    import spy
    import worker

    # The project may have such modules.
    del sys.modules["worker"], sys.modules["kernel_timing"], sys.modules["spy"]


class Recording:
    """Marks the work that counts. `with recording:` does so for its block."""

    def __init__(self, kernels: kernel_timing.KernelTiming, *, traces: bool) -> None:
        self.kernels: kernel_timing.KernelTiming | None = kernels
        self.trace = cProfile.Profile(builtins=False) if traces else None
        self.timer: Any = None  # asv's, with a clock that begins and ends this
        self.is_on, self.seconds, self._start, self._line = False, 0.0, 0.0, 0
        # The lines that it began and ended at. py-spy's stacks show whether they lie between.
        self.places: set[tuple[str, int, int]] = set()

    def __enter__(self) -> None:
        self.begin(sys._getframe(1))

    def __exit__(self, *_: object) -> None:
        self.end(sys._getframe(1))

    def begin(self, frame: Any) -> None:
        self.is_on, self._line = True, frame.f_lineno
        if self.kernels:
            self.kernels.start()
        self._start = time.perf_counter()
        if self.trace:
            self.trace.enable()

    def end(self, frame: Any) -> None:
        if self.trace:
            self.trace.disable()
        self.seconds += time.perf_counter() - self._start
        if self.kernels:
            self.kernels.stop()
        self.is_on = False
        self.places.add((frame.f_code.co_filename, self._line, frame.f_lineno))


class ProfileServer(worker.Server):
    """A kind of suite overrides `_profile_timing`, and `_has_calls_left` if they are limited."""

    def __init__(self, suite: str) -> None:
        super().__init__(suite)
        self._kernels = kernel_timing.KernelTiming()
        self._kernels.install()

    def libraries(self) -> messages.Libraries:
        files = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
        paths = [Path(file) for file in files if isinstance(file, str) and file.endswith(".so")]
        return {"libraries": sorted(f"{p.name} {p.stat().st_size}" for p in paths if p.exists())}

    def sample(
        self, number: int, keep_setup: bool, seconds: float, program: str, native: bool
    ) -> messages.Profiled:
        """Stacks of at least one sample, and of as many as fill `seconds`."""
        recording, sampler = Recording(self._kernels, traces=False), spy.Spy(program, native)
        end = time.perf_counter() + seconds
        try:
            first = calls = self._record(recording, number, 1, keep_setup)
            recording.kernels = None  # timing them changes the host's work
            while self._agree(time.perf_counter() < end and self._has_calls_left(keep_setup)):
                calls += self._record(recording, number, 1, keep_setup)
        finally:
            sampled = sampler.stop()
        sampled["places"] = [
            (file, at, _block_end(file, at, to)) for file, at, to in recording.places
        ]
        return {
            "sampled": [sampled],
            "seconds": recording.seconds / calls,
            "kernels": self._launches(first),
        }

    def profile(self, number: int, samples: int, keep_setup: bool) -> messages.Profiled:
        """One turn under cProfile. Its counts and times are for one call."""
        if not self._has_calls_left(keep_setup):
            return {}
        recording = Recording(self._kernels, traces=True)
        calls = self._record(recording, number, samples, keep_setup)
        assert recording.trace
        entries: list[Any] = recording.trace.getstats()
        return {
            "functions": [_traced(entry, calls) for entry in entries],
            "kernels": self._launches(calls),
        }

    def _has_calls_left(self, keep_setup: bool) -> bool:
        return True

    def _record(self, recording: Recording, number: int, samples: int, keep_setup: bool) -> int:
        """Without the setup before each sample. Returns the number of calls."""
        if hook := self._find_hook("perfwatch_profile"):
            for _ in range(samples):
                hook(recording)
        elif self._timer is None:
            for _ in range(samples):
                self._benchmark.redo_setup()
                with recording:
                    self._benchmark.do_run()
        else:
            self._profile_timing(recording, number, samples, keep_setup)
            return samples * number
        return samples

    def _profile_timing(
        self, recording: Recording, number: int, samples: int, keep_setup: bool
    ) -> None:
        """asv reads the benchmark's clock right before and right after the calls that it times."""
        clock = self._benchmark.timer

        def switch() -> Any:
            if recording.is_on:
                recording.end(sys._getframe(1))
                return clock()
            now = clock()
            recording.begin(sys._getframe(1))
            return now

        if recording.timer is None:
            plain, self._benchmark.timer = self._timer, switch
            self._take_timer()
            recording.timer, self._timer, self._benchmark.timer = self._timer, plain, clock
        for _ in range(samples):
            self._benchmark._redo_setup_next &= not keep_setup
            recording.timer.timeit(number)

    def _launches(self, calls: int) -> list[messages.Launched]:
        found: dict[str, messages.Launched] = {}
        for name, seconds, callers in self._kernels.take():
            parts = list(map(_place, self._kernels.parts.get(name, ())))
            kernel = found.setdefault(
                name, {"name": name, "calls": 0, "seconds": 0, "callers": [], "parts": parts}
            )
            kernel["calls"] += 1 / calls
            kernel["seconds"] += seconds / calls
            kernel["callers"] = list(dict.fromkeys([*kernel["callers"], *map(_place, callers)]))
        return list(found.values())

    def sources(self) -> messages.Sources:
        return {"sources": self.code()["sources"] or self._kernels.sources}


def _place(code: Any) -> messages.Place:
    return code.co_name, code.co_filename, code.co_firstlineno


def _traced(entry: Any, calls: int) -> messages.Traced:
    return {
        "place": _place(entry.code),
        "calls": entry.callcount / calls,
        "recursive": entry.reccallcount / calls,
        "callees": [
            {
                "place": _place(one.code),
                "calls": one.callcount / calls,
                "own_seconds": one.inlinetime / calls,
                "seconds": one.totaltime / calls,
            }
            for one in entry.calls or ()
        ],
    }


def _block_end(file: str, first: int, last: int) -> int:
    """A `with` ends at the line that it began at, so its block is found by indentation."""
    lines = linecache.getlines(file)[first - 1 :]
    indentations = [len(line) - len(line.lstrip()) for line in lines]
    for offset, line in enumerate(lines[1:], 1):
        if line.strip() and not line.lstrip().startswith(("#", ")")):
            if indentations[offset] <= indentations[0]:
                break
            last = max(last, first + offset)
    return last


if __name__ == "__main__":
    worker.serve(ProfileServer(sys.argv[1]), worker.Channel(*sys.argv[2:]))
