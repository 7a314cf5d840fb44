"""Lets py-spy sample this process and its Python children. It runs in the project's environment.

startup/sitecustomize.py runs it too, in each Python of a command that is profiled.
"""

import atexit
import contextlib
import ctypes
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Dict  # noqa: UP035

# A sampler that falls behind catches up wherever the process next stands still, as at a lock. It
# keeps up with the higher rate only on a core of its own, and without compiled frames.
RATE, LOWER_RATE = 1000, 300
RUNNING, QUEUED = 0, 1
PR_SET_PTRACER = 0x59616D61
SCHED_SETATTR, SHORTEST_SLICE_NS = {"x86_64": 314, "aarch64": 274, "ppc64le": 355}, 100_000
# It takes a moment to begin, and may take long to write its file.
START_SECONDS, END_SECONDS = 0.02, 20
# A thread that has less of the process's CPU time than this only waits, wherever it stands.
IDLE_SHARE = 0.02
# These belong to the sampler of compiled programs.
_NOT_INHERITED = ("LD_PRELOAD", "CPUPROFILE")


class Spy:
    """It samples from when it is made. With `native`, stacks have compiled frames too."""

    def __init__(self, program: str, native: bool) -> None:
        self._folder = tempfile.mkdtemp(prefix="perfwatch-")
        self._file = Path(self._folder, "samples.json")
        has_one_core = sys.platform == "linux" and len(os.sched_getaffinity(0)) == 1
        rate = LOWER_RATE if native or has_one_core or _ranks() else RATE
        words = [program, "record", f"--pid={os.getpid()}", f"--rate={rate}", "--subprocesses"]
        words += ["--idle", "--full-filenames", "--format=speedscope", f"--output={self._file}"]
        # Without native frames it need not stop the process, which is slow on a busy machine.
        words.append("--native" if native else "--nonblocking")
        if sys.platform == "linux":
            # Where Yama allows only ancestors, this adds its own descendants.
            ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getpid()), 0, 0, 0)
        self._process = subprocess.Popen(
            ["env", *words],  # which says so if it is missing, as py-spy does of its own faults
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
        )
        assert self._process.stdout
        # It says one line once it has begun, or why it cannot.
        self._said = self._process.stdout.readline()
        _let_interrupt(self._process.pid)
        self._start, self._before = time.monotonic(), [_scheduled(RUNNING), _scheduled(QUEUED)]

    def stop(self) -> Dict[str, Any]:  # noqa: UP006
        """What measure/stacks/python.py reads."""
        time.sleep(max(0, self._start + START_SECONDS - time.monotonic()))
        seconds = time.monotonic() - self._start
        used, queued = (
            {thread: now - before.get(thread, 0) for thread, now in _scheduled(column).items()}
            for column, before in enumerate(self._before)
        )
        about = {
            "pid": os.getpid(),
            "spy": self._process.pid,
            "seconds": seconds,
            "queued": queued.get(str(os.getpid()), 0),
            "all_queued": sum(queued.values()),
            "idle": [thread for thread in used if used[thread] < IDLE_SHARE * sum(used.values())],
        }
        try:
            self._end()
            return {**about, **json.loads(self._file.read_bytes())}
        except (OSError, ValueError):
            return {**about, "problem": self._said.decode(errors="replace")[:1000]}
        finally:
            with contextlib.suppress(OSError):
                self._file.unlink()
            Path(self._folder).rmdir()

    def _end(self) -> None:
        """A signal that comes before its handler may be ignored, so it is sent again."""
        for number in [signal.SIGINT] * END_SECONDS + [signal.SIGKILL]:
            self._process.send_signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._said += self._process.communicate(timeout=1)[0]
                return


def _let_interrupt(pid: int) -> None:
    """Since Linux 6.12, a thread that asks for short time slices gets a busy core when it wakes."""
    number = SCHED_SETATTR.get(os.uname().machine)
    attributes = struct.pack("IIQiIQQQ", 48, 0, 0, os.nice(0), 0, SHORTEST_SLICE_NS, 0, 0)
    for thread in Path(f"/proc/{pid}/task").glob("*") if number else ():
        ctypes.CDLL(None).syscall(number, int(thread.name), attributes, 0)


def _scheduled(column: int) -> Dict[str, float]:  # noqa: UP006
    """Each thread's seconds on a core, or in the queue for one. Only Linux tells them."""
    found = {}
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            found[file.parent.name] = int(file.read_text().split()[column]) * 1e-9
    return found


def sample_until_exit(program: str, folder: str) -> None:
    signal.setitimer(signal.ITIMER_PROF, 0)  # one sampler is enough
    spy, pid = Spy(program, native=True), os.getpid()

    def write() -> None:
        if os.getpid() == pid:
            found = {**spy.stop(), "variables": _ranks()}
            Path(folder, f"python-{os.uname().nodename}-{pid}").write_text(json.dumps(found))

    atexit.register(write)


def _ranks() -> Dict[str, str]:  # noqa: UP006
    endings = ("RANK", "RANKID", "PROCID")
    return {name: value for name, value in os.environ.items() if name.endswith(endings)}


if __name__ == "perfwatch_spy":
    # py-spy follows this process's children, so they start none of their own.
    sample_until_exit(*json.loads(os.environ.pop("PERFWATCH_SPY")))
