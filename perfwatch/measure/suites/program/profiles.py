"""Runs of a command under the samplers: py-spy for each Python in it, another for the rest."""

import json
import shlex
import tempfile
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from perfwatch.measure.stacks import native, python
from perfwatch.measure.stacks.threads import SamplerChangedError, Thread
from perfwatch.measure.workers import variables
from perfwatch.measure.workers.process import FailedError, HungError

MAIN_THREADS = "Only each process's main thread was sampled, since sampling all of them failed."


class ProgramSampling:
    """For both sides, which must be sampled alike."""

    def __init__(self) -> None:
        self._symbols = native.Symbols()

    @cached_property
    def _tool(self) -> native.Tool | None:
        return native.find_tool()

    def sample(
        self,
        run: Callable[[Callable[[str], str]], object],
        home: Path,
        usual: float,
        seconds: float,
    ) -> tuple[list[Thread], list[str]]:
        """One run, or as many as fill `seconds`. `run` takes what rewrites its command line."""
        threads, notes, start = list[Thread](), list[str](), time.monotonic()
        compiled: list[list[native.Process]] = []  # of each run
        while not compiled or time.monotonic() + usual < start + seconds:
            with tempfile.TemporaryDirectory(dir=home) as name:
                folder = Path(name)
                try:
                    run(partial(self._wrapped, folder, usual))
                except FailedError as error:
                    if not isinstance(error, HungError):
                        self._try_other_timer()
                    raise
                pythons = _read_pythons(folder, threads, notes)
                processes = self._tool.processes(folder) if self._tool else ()
                compiled.append([one for one in processes if one.pid not in pythons])
            if not (threads or any(compiled)):
                self._try_other_timer()
        if self._tool is None and not threads:
            notes.append(native.NO_SAMPLER)
        if isinstance(self._tool, native.Gperftools) and self._tool.main_threads_only:
            notes.append(MAIN_THREADS)
        return [*threads, *self._symbols.threads(compiled)], notes

    def _wrapped(self, folder: Path, seconds: float, line: str) -> str:
        spy = shlex.quote(json.dumps([python.program(), str(folder)]))
        line = self._tool.wrapped(line, folder, seconds) if self._tool else line
        return f"export PERFWATCH_SPY={spy}; {line}"

    def _try_other_timer(self) -> None:
        if isinstance(self._tool, native.Gperftools) and not self._tool.main_threads_only:
            self._tool.main_threads_only = True
            raise SamplerChangedError


def _read_pythons(folder: Path, threads: list[Thread], notes: list[str]) -> set[int]:
    """Adds to `threads` and `notes`. Returns the processes that they cover."""
    processes = set[int]()
    for file in folder.glob("python-*"):
        sampled = json.loads(file.read_bytes())
        rank = variables.first_number(variables.RANK, sampled["variables"])
        threads += python.threads_of(sampled, rank)
        processes |= python.processes_of(sampled)
        notes += filter(None, [python.problem(sampled)])
    return processes
