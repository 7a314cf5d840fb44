"""Times each kernel and copy that a benchmark queues, by its runtime's own events or timers.

It runs in the project's environment, beside profile_worker.py, and never in a process whose
samples are judged. Each runtime is patched right after its import, before the suite can use it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

TO_DEVICE, TO_HOST, ON_DEVICE = "copy to the device", "copy to the host", "copy on the device"
OPENCL_COMMANDS = {
    "_enqueue_write_buffer": TO_DEVICE,
    "_enqueue_write_buffer_rect": TO_DEVICE,
    "_enqueue_read_buffer": TO_HOST,
    "_enqueue_read_buffer_rect": TO_HOST,
    "_enqueue_copy_buffer": ON_DEVICE,
    "_enqueue_copy_buffer_rect": ON_DEVICE,
    "_enqueue_fill_buffer": "fill on the device",
}
GT4PY_METRICS = "gt4py.next.instrumentation.metrics"


class _AfterImport:
    """A finder that patches some modules once they have run."""

    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, *_: Any) -> Any:
        patch = self._patches.pop(name, None)
        spec: Any = patch and importlib.util.find_spec(name)
        if patch and spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                patch(module)

            spec.loader.exec_module = exec_module
        return spec


class KernelTiming:
    def __init__(self) -> None:
        self.is_on = False
        self.sources: dict[str, str] = {}  # by kernel
        self.parts: dict[str, list[Any]] = {}  # the code objects that a kernel is compiled from
        # Each has a name, what gives its seconds once it is done, and the calls that led to it.
        self._launches: list[tuple[str, Callable[[], float], list[Any]]] = []
        self._gt4py_seen: dict[str, int] = {}

    def install(self) -> None:
        os.environ["GT4PY_COLLECT_METRICS_LEVEL"] = "10"
        patches: dict[str, Callable[[Any], None]] = {
            "pyopencl": self._patch_opencl,
            "cupy": self._patch_cupy,
            "gt4py.cartesian.stencil_object": self._patch_stencils,
            "gt4py.next.ffront.decorator": self._patch_programs,
        }
        sys.meta_path.insert(0, _AfterImport(patches))

    def start(self) -> None:
        list(self._gt4py_calls())
        self.is_on = True

    def stop(self) -> None:
        self.is_on = False
        for name, seconds in self._gt4py_calls():
            self._launches.append((name, functools.partial(float, seconds), []))

    def take(self) -> list[tuple[str, float, list[Any]]]:
        """Each launch since the last call: its name, seconds, and callers' code objects."""
        launches, self._launches = self._launches, []
        return [(name, seconds(), callers) for name, seconds, callers in launches]

    def _add(self, name: str, seconds: Callable[[], float]) -> None:
        frame: Any = sys._getframe()
        callers = []
        while frame:
            callers.append(frame.f_code)
            frame = frame.f_back
        self._launches.append((name, seconds, callers))

    def _patch_opencl(self, cl: Any) -> None:
        def timed(enqueue: Any, name: str | None) -> Any:
            def wrapper(*arguments: Any, **options: Any) -> Any:
                if not self.is_on:
                    return enqueue(*arguments, **options)
                queue = arguments[0] if arguments else options["queue"]
                label = name or (arguments[1:] or [options["kernel"]])[0].function_name
                if queue.properties & cl.command_queue_properties.PROFILING_ENABLE:
                    event = enqueue(*arguments, **options)
                    self._add(label, lambda: _opencl_seconds(event))
                    return event
                # This queue's events carry no times, so the command runs by itself.
                queue.finish()
                start = time.perf_counter()
                event = enqueue(*arguments, **options)
                event.wait()
                self._add(label, functools.partial(float, time.perf_counter() - start))
                return event

            return wrapper

        for function, name in OPENCL_COMMANDS.items():
            setattr(cl._cl, function, timed(getattr(cl._cl, function), name))
        launch = timed(cl.enqueue_nd_range_kernel, None)
        cl.enqueue_nd_range_kernel = cl._cl.enqueue_nd_range_kernel = launch
        build = cl.Program.build

        def build_and_keep_source(program: Any, /, *arguments: Any, **options: Any) -> Any:
            source = getattr(program, "_source", None)
            built = build(program, *arguments, **options)
            if isinstance(source, str):
                self.sources.update(dict.fromkeys(program.kernel_names.split(";"), source))
            return built

        cl.Program.build = build_and_keep_source

    def _patch_cupy(self, cupy: Any) -> None:
        def timed(call: Any, name: str | None = None, keyword: str | None = None) -> Any:
            """`keyword` names the data of a function that copies only what is on the host."""

            @functools.wraps(call, assigned=("__name__", "__doc__"))
            def wrapper(*arguments: Any, **options: Any) -> Any:
                first: Any = arguments[0] if arguments else options.get(keyword or "")
                if not self.is_on or (keyword and isinstance(first, cupy.ndarray)):
                    return call(*arguments, **options)
                start, stop = cupy.cuda.Event(), cupy.cuda.Event()
                start.record()
                self.is_on = False  # one of these may call another
                try:
                    result = call(*arguments, **options)
                finally:
                    self.is_on = True
                stop.record()
                if name is None:
                    source = getattr(first, "code", None) or getattr(first, "operation", "")
                    self.sources[first.name] = source
                self._add(name or first.name, lambda: _cupy_seconds(cupy, start, stop))
                return result

            return wrapper

        # These are extension types, so a subclass takes their place.
        for kind in ("RawKernel", "ElementwiseKernel", "ReductionKernel"):
            real = getattr(cupy, kind)
            setattr(cupy, kind, type(kind, (real,), {"__call__": timed(real.__call__)}))
        cupy.ndarray.set = timed(cupy.ndarray.set, TO_DEVICE)
        cupy.ndarray.get = timed(cupy.ndarray.get, TO_HOST)
        cupy.asarray = timed(cupy.asarray, TO_DEVICE, "a")
        cupy.array = timed(cupy.array, TO_DEVICE, "obj")

    def _patch_stencils(self, module: Any) -> None:
        def timed(call: Any) -> Any:
            def wrapper(owner: Any, /, *arguments: Any, **options: Any) -> None:
                if not self.is_on or options.get("exec_info") is not None:
                    call(owner, *arguments, **options)
                    return
                times: dict[str, float] = {}
                call(owner, *arguments, **{**options, "exec_info": times})
                clock = "run_cpp" if "run_cpp_end_time" in times else "run"
                seconds = times[f"{clock}_end_time"] - times[f"{clock}_start_time"]
                name = getattr(owner, "stencil_object", owner).options["name"]
                self._add(name, functools.partial(float, seconds))

            return wrapper

        module.StencilObject._call_run = timed(module.StencilObject._call_run)
        module.FrozenStencil.__call__ = timed(module.FrozenStencil.__call__)

    def _patch_programs(self, module: Any) -> None:
        """Their Python functions never run, so no stack shows that one was edited."""

        def noting(call: Any) -> Any:
            def wrapper(program: Any, /, *arguments: Any, **options: Any) -> Any:
                with contextlib.suppress(AttributeError, ValueError):  # it may have no source
                    if self.is_on and program.backend and program.__name__ not in self.parts:
                        self.parts[program.__name__] = _definitions(program)
                return call(program, *arguments, **options)

            return wrapper

        for kind in (module.Program, module.FieldOperator):
            kind.__call__ = noting(kind.__call__)

    def _gt4py_calls(self) -> Iterator[tuple[str, float]]:
        """The calls of gt4py.next programs that its metrics have gained."""
        for key, source in getattr(sys.modules.get(GT4PY_METRICS), "sources", {}).items():
            samples = source.metrics["compute"].samples
            for seconds in samples[self._gt4py_seen.get(key, 0) :]:
                yield source.metadata.get("name", key), seconds
            self._gt4py_seen[key] = len(samples)


def _definitions(program: Any) -> list[Any]:
    """Of a GT4Py program and of the operators that it names, the innermost first."""
    functions = [program.definition_stage.definition]
    for function in functions:
        found = inspect.getclosurevars(function)
        for value in (*found.nonlocals.values(), *found.globals.values()):
            inner = getattr(getattr(value, "definition_stage", None), "definition", None)
            if inner and inner not in functions:
                functions.append(inner)
    return [function.__code__ for function in reversed(functions)]


def _opencl_seconds(event: Any) -> float:
    event.wait()
    return float(event.profile.end - event.profile.start) * 1e-9


def _cupy_seconds(cupy: Any, start: Any, stop: Any) -> float:
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop)) * 1e-3
