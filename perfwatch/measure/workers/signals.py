"""Child processes that never outlive the command, however it ends."""

import contextlib
import os
import secrets
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from perfwatch.measure import mps

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def process_tree(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """The process and its descendants, also those that left its group."""
    try:
        leader = psutil.Process(process.pid)
        return [leader, *leader.children(recursive=True)]
    except psutil.Error:
        return []


def signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    members = process_tree(process) if process.returncode is None else []
    signal_group(process, signal.SIGKILL)
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()
    process.wait()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Children:
    """A process and all that it starts.

    A descendant is found by its process group, by its parent, or by a variable that it inherits:
    a daemon has left the first two.
    """

    def __init__(
        self,
        command: Sequence[str],
        environ: Mapping[str, str],
        folder: Path | str,
        output: IO[bytes],
        descriptors: Sequence[int] = (),
    ) -> None:
        self._mark = f"PERFWATCH_WORKER_{secrets.token_hex(8)}"
        self._remembered: list[psutil.Process] = []
        self.leader = subprocess.Popen(
            command,
            cwd=folder,
            env={**environ, self._mark: "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=descriptors,
            process_group=0,
        )
        self._born = psutil.Process(self.leader.pid).create_time()

    def remember(self) -> None:
        """Call it before the leader ends by itself, which orphans its children."""
        if self.leader.returncode is None:
            self._remembered += process_tree(self.leader)

    def wait(self, seconds: float) -> bool:
        """Whether the leader has ended by then."""
        deadline = time.monotonic() + seconds
        while self.leader.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
        return self.leader.returncode is not None

    def terminate(self, seconds: float) -> None:
        """Ask them all to end, and wait that long for it. `kill` must follow."""
        self.remember()
        if mps.is_running():
            mps.terminate_clients({member.pid for member in self._remembered})
        for member in self._remembered:
            with contextlib.suppress(psutil.Error):
                member.terminate()
        deadline = time.monotonic() + seconds
        while any(map(_is_alive, self._remembered)) and time.monotonic() < deadline:
            time.sleep(0.01)

    def kill(self) -> None:
        if mps.is_running():
            self.remember()
            signal_group(self.leader, signal.SIGCONT)
            mps.terminate_clients({member.pid for member in (*self._remembered, *self._marked())})
        kill_tree(self.leader)
        killed: set[psutil.Process] = set()
        # Again and again, since one may fork between being found and being killed.
        while found := {*self._remembered, *self._marked()} - killed:
            for member in found:
                with contextlib.suppress(psutil.Error):
                    member.kill()
            killed |= found

    def _marked(self) -> Iterator[psutil.Process]:
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.create_time() >= self._born - 1 and self._mark in process.environ():
                    yield from (process, *process.children(recursive=True))


@contextlib.contextmanager
def _handling(handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Under nohup a hang-up is meant to be ignored.
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    numbers = [number for number in STOP_SIGNALS if not (number == signal.SIGHUP and under_nohup)]
    before = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, old in zip(numbers, before, strict=True):
            signal.signal(number, old)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """The first stop signal raises KeyboardInterrupt. Later ones do not disturb the clean-up."""
    if any(limit.has_passed for limit in _limits):
        raise KeyboardInterrupt
    raised = False

    def interrupt(*_: object) -> None:
        nonlocal raised
        if not raised:
            raised = True
            raise KeyboardInterrupt

    with _handling(interrupt):
        yield


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For storing what was measured: a stop signal takes effect only afterwards."""
    received: list[int] = []
    with _handling(lambda number, _: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@dataclass(eq=False)
class TimeLimit:
    has_passed: bool = False


_limits: list[TimeLimit] = []


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[TimeLimit]:
    """When the time is up, the measurement inside ends as on SIGTERM, and no other one starts.

    Like a signal, it reaches only the main thread.
    """
    limit = TimeLimit(has_passed=seconds is not None and seconds <= 0)

    def expire() -> None:
        limit.has_passed = True
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), expire)
    with interruptible():
        _limits.append(limit)
        try:
            if seconds is not None and not limit.has_passed:
                timer.start()
            yield limit
        finally:
            timer.cancel()
            _limits.remove(limit)
