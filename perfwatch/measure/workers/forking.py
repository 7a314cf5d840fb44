"""A process for each row, forked from one that has imported the suite. It is part of worker.py.

Suites rely on what asv gives them: whatever a row sets, the next one does not see it.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import NoReturn

# pyarrow, and so pandas, starts this thread. It only returns memory, and is prepared for a fork.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)
# For a row's exit handlers. The next row waits for them, and would be blamed for one that hangs.
_EXIT_SECONDS = 5


def is_safe() -> bool:
    """Whether a fork would lack no thread that it needs. Only Linux shows that."""
    if sys.platform != "linux":
        return False
    if _has_threads():
        # A pool that is made for forks, as OpenBLAS's, ends its threads before one.
        pid = _fork()
        if not pid:
            os._exit(0)
        os.waitpid(pid, 0)
    return not _has_threads()


def _has_threads() -> bool:
    names = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((task / "comm").read_text().strip())
    return sum(name not in _HARMLESS_THREADS for name in names) > 1


def _fork() -> int:
    sys.stdout.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads, which is_safe judges
        return os.fork()


class Child:
    """Forks. The child reads the requests until one is for another row, and hands that back."""

    def __init__(self) -> None:
        random = sys.modules.get("random")
        state = random and random.getstate()
        self._from_child, self._to_parent = os.pipe()
        self.pid = _fork()
        if self.pid:
            os.close(self._to_parent)
            return
        os.close(self._from_child)
        if random:
            random.setstate(state)  # a fork seeds it anew, and the suite may have chosen a seed
        atexit._clear()  # the parent's would remove what the later rows need

    def wait(self) -> tuple[bytes, int | None]:
        """In the parent: the request that the child left; or, if it died, its exit code."""
        _, status = os.waitpid(self.pid, 0)
        os.set_blocking(self._from_child, False)  # the child's own children may hold it open
        with os.fdopen(self._from_child, "rb", buffering=0) as pipe:
            if left := pipe.read():
                return left[1:], None
        return b"", -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def end(self, request: bytes) -> NoReturn:
        """In the child. `request` is empty if there are no more."""
        with contextlib.suppress(OSError):
            os.write(self._to_parent, b">" + request)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_EXIT_SECONDS)
        exit_quickly()


def exit_quickly(code: int = 0) -> NoReturn:
    """With the exit handlers, which may write caches, but without taking every module apart."""
    try:
        # These end the pools of concurrent.futures, whose processes a later handler waits for.
        for handler in reversed(getattr(sys.modules.get("threading"), "_threading_atexits", [])):
            handler()
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        os._exit(code)
