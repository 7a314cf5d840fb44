"""The controlling end of a worker process."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, cast

import psutil

from perfwatch.measure.workers import addresses
from perfwatch.measure.workers.children import EXIT_SECONDS, Children, process_tree, signal_group
from perfwatch.measure.workers.variables import inherited

if TYPE_CHECKING:
    from perfwatch.measure.workers.slices import Call

P = ParamSpec("P")
R = TypeVar("R")

SCRIPT = Path(__file__).with_name("start_worker.py")
PROFILE_SCRIPT = SCRIPT.with_name("profile_worker.py")
POLL_SECONDS = 0.5
OUTPUT_BYTES, OUTPUT_LINES = 4000, 10
# A process counts as working while it uses a tenth of a core, and as hung after this long without.
BUSY_SHARE, IDLE_SECONDS = 0.1, 5
COMPILER = re.compile(
    r"cc1\w*|f951|lto1|cicc|ptxas|nvcc|hipcc|nvc\+*|nvfortran|i[cf]p?x|clang.*|rustc|ld(\..*)?"
)
_PRINTED_SKIP = re.compile(r"asv: skipped: \w+\(['\"]?(.*?)['\"]?\) $", re.MULTILINE)


class SkippedError(Exception):
    """The benchmark does not apply here."""


class FailedError(Exception):
    """The benchmark raised, crashed or hung. Its worker is gone."""


class HungError(FailedError):
    pass


class OutOfTimeError(Exception):
    """The budget ended while a request was under way."""


@dataclass(frozen=True)
class Interpreter:
    """How to start Python as asv would."""

    executable: str
    variables: Mapping[str, str]

    def inherited(self) -> dict[str, str]:
        return inherited()

    def environ(self) -> dict[str, str]:
        environ = {**self.inherited(), **self.variables}
        environ.pop("PYTHONPATH", None)
        if "ASV_PYTHONPATH" in environ:
            environ["PYTHONPATH"] = environ.pop("ASV_PYTHONPATH")
        environ["PATH"] = f"{Path(self.executable).parent}{os.pathsep}{environ.get('PATH', '')}"
        return environ


@dataclass(frozen=True)
class Timeouts:
    """How long a request may take, in seconds."""

    seconds: float
    while_busy: float = 0  # if it is still computing
    while_compiling: float = 0  # if a compiler is among its children
    stated: float | None = None  # the benchmark's own timeout, for the message
    deadline: float = float("inf")  # on the monotonic clock: the end of the budget
    call: "Call | None" = None  # observes the request, and may pause it

    def begin(self, process: subprocess.Popen[bytes], replies: int) -> float:
        """To wait for a reply. Returns the moment from which the limits count."""
        if self.call is None:
            return time.monotonic()
        self.call.follow(process.pid, replies, self.seconds, self.deadline)
        return time.monotonic() - (self.call.seconds - self.call.paused)


class Worker(ABC):
    """Answers requests, one at a time: a process, or the ranks of an MPI job."""

    alive: bool
    is_fresh: bool  # it has had no request
    started: float  # on the monotonic clock
    is_used = False  # it has run a row in its own process, and no other may follow there

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(gently=kind is None)

    def call(
        self, request: Callable[Concatenate[Any, P], R], timeouts: Timeouts, core: int | None = None
    ) -> Callable[P, R]:
        """`request` is a method of the worker's server, and is given keywords only."""

        def ask(*_: P.args, **keywords: P.kwargs) -> R:
            return cast(R, self.ask(request.__name__, timeouts, core=core, **keywords))

        return ask

    def ask(self, do: str, timeouts: Timeouts, **arguments: object) -> dict[str, Any]:
        self.send(do, **arguments)
        return self.receive(timeouts)

    @abstractmethod
    def send(self, do: str, **arguments: object) -> None: ...

    @abstractmethod
    def receive(self, timeouts: Timeouts) -> dict[str, Any]: ...

    def last_core(self) -> int | None:
        return None

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def wait_for_end(self) -> None: ...

    @abstractmethod
    def close(self, *, gently: bool = True) -> None:
        """End it, and every process that it started."""


class WorkerProcess(Worker):
    """One worker. It is stopped between requests, so that its threads cannot spin."""

    def __init__(
        self,
        interpreter: Interpreter,
        suite: Path,
        folder: Path | None = None,
        *,
        fresh_memory: bool = False,
        script: Sequence[str] = (str(SCRIPT),),
        output: Path | None = None,
        inherit: Sequence[int] = (),
    ) -> None:
        """Without a `folder` it works in a new one, which goes when it does."""
        self._home = tempfile.TemporaryDirectory(prefix="perfwatch-", ignore_cleanup_errors=True)
        self._output = output.open("a+b") if output else tempfile.TemporaryFile("a+b")  # noqa: SIM115
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        theirs = (their_requests, their_replies)
        command = [interpreter.executable, *script, str(suite), *map(str, theirs)]
        if fresh_memory:
            # A process inherits the peak memory of its parent, so give it a small parent.
            command = ["/bin/sh", "-c", '"$@"; exit $?', "sh", *command]
        environ = interpreter.environ() | {"PERFWATCH_SCRATCH": self._home.name}
        try:
            with addresses.drawn(environ) as (variables, libraries):
                self._children = Children(
                    command,
                    environ | variables,
                    folder or self._home.name,
                    self._output,
                    (*theirs, *inherit, *libraries),
                )
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        self._process = self._children.leader
        self._serving = self._process.pid
        self.alive = self.is_fresh = True
        self.started = time.monotonic()

    def send(self, do: str, **arguments: object) -> None:
        if not self.is_fresh:
            self._output.truncate(0)
        self.is_fresh = False
        signal_group(self._process, signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            os.write(self._requests, json.dumps({"do": do, **arguments}).encode() + b"\n")

    def receive(self, timeouts: Timeouts) -> dict[str, Any]:
        try:
            reply: dict[str, Any] = json.loads(self._read_line(timeouts))
            if "died" in reply:
                raise FailedError(self._with_output(cause_of_death(reply["died"])))
            if "failed" in reply:
                raise FailedError(reply["failed"])
        except BaseException:
            # After a fault on the GPU its context is useless, so no worker is used again.
            self.close(gently=False)
            raise
        signal_group(self._process, signal.SIGSTOP)
        self._serving = reply.get("forked") or self._serving
        if "skipped" in reply:
            # asv_runner prints the reason of a skip in `setup`, and keeps it nowhere.
            printed = _PRINTED_SKIP.findall(_tail(self._output))
            raise SkippedError(reply["skipped"] or "".join(printed[-1:]))
        return reply

    def last_core(self) -> int | None:
        """Where its main thread ran last. The next turn starts there: a VM's cores differ."""
        with contextlib.suppress(psutil.Error):
            return psutil.Process(self._serving).cpu_num() if psutil.LINUX else None
        return None

    def _read_line(self, timeouts: Timeouts) -> bytes:
        start, received = timeouts.begin(self._process, self._replies), b""
        activity = Activity(self._process)
        while not received.endswith(b"\n"):
            now = time.monotonic()
            if now >= timeouts.deadline:
                raise OutOfTimeError
            if now - start > timeouts.seconds and not activity.is_still_working(
                now - start, timeouts
            ):
                limit = timeouts.stated or timeouts.seconds
                raise HungError(self._with_output(f"timed out (timeout {limit:g} s)"))
            wait = min(POLL_SECONDS, timeouts.seconds, timeouts.deadline - now)
            if select.select([self._replies], [], [], wait)[0]:
                if chunk := os.read(self._replies, 1 << 20):
                    received += chunk
                    continue
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(EXIT_SECONDS)
            elif self._process.poll() is None:
                continue
            raise FailedError(self._with_output(cause_of_death(self._process.poll())))
        return received

    def _with_output(self, message: str) -> str:
        return "\n".join([*last_lines(self._output), message])

    def release(self) -> None:
        """Let it end by itself, which runs its exit handlers: they may write caches."""
        if self.alive:
            self.alive = False
            self._children.remember()
            os.close(self._requests)
            signal_group(self._process, signal.SIGCONT)

    def wait_for_end(self) -> None:
        self.release()
        self._children.wait(EXIT_SECONDS)

    def close(self, *, gently: bool = True) -> None:
        if self._output.closed:
            return
        try:
            if gently:
                self.wait_for_end()
        finally:
            self._children.kill()
            self.release()
            os.close(self._replies)
            self._output.close()
            self._home.cleanup()


def _tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_BYTES))
    return output.read().decode(errors="replace")


def last_lines(output: IO[bytes]) -> list[str]:
    noise = re.compile(r"asv_runner|timeit|worker\.py|^Extension modules|^\s*$")
    return [line for line in _tail(output).splitlines() if not noise.search(line)][-OUTPUT_LINES:]


def cause_of_death(code: int | None) -> str:
    if code is not None and code < 0:
        return f"the process was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"the process ended with exit code {code}"


class Activity:
    """Tells a first call that is still compiling from one that hangs."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._used: dict[int, float] = {}
        self._last_busy: float | None = None
        self._saw_compiler = False

    def is_still_working(self, elapsed: float, timeouts: Timeouts) -> bool:
        if elapsed > max(timeouts.while_busy, timeouts.while_compiling):
            return False
        used = {}
        for member in process_tree(self._process):
            with contextlib.suppress(psutil.Error):
                used[member.pid] = sum(member.cpu_times()[:4])
                self._saw_compiler |= bool(COMPILER.fullmatch(member.name()))
        gained = sum(seconds - self._used.get(pid, 0) for pid, seconds in used.items())
        if self._last_busy is None or gained > BUSY_SHARE * POLL_SECONDS:
            self._last_busy = elapsed
        self._used = used
        limit = timeouts.while_compiling if self._saw_compiler else timeouts.while_busy
        return elapsed < limit and elapsed - self._last_busy < IDLE_SECONDS
