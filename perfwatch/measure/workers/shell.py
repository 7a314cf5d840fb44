"""Runs one of the user's commands to its end, and leaves none of its processes."""

import os
import select
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from perfwatch.measure.workers import addresses
from perfwatch.measure.workers.children import EXIT_SECONDS, Children
from perfwatch.measure.workers.process import (
    POLL_SECONDS,
    Activity,
    FailedError,
    HungError,
    OutOfTimeError,
    Timeouts,
    cause_of_death,
    last_lines,
)
from perfwatch.measure.workers.variables import inherited

SCRIPT = Path(__file__).with_name("timed_shell.py")


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int  # of the largest process
    ended: float  # on the monotonic clock


def run_shell(
    command: str,
    folder: Path,
    variables: Mapping[str, str],
    log: Path,
    timeouts: Timeouts,
    on_wait: Callable[[], None] = lambda: None,
) -> Usage:
    """Raises FailedError, with the last lines of `log`, unless every part of it exits with 0."""
    environ = {**inherited(), **variables, "PWD": str(folder)}
    # Debian's /bin/sh has no pipefail.
    shell = shutil.which("bash") or "/bin/sh"
    log.unlink(missing_ok=True)
    with ExitStack() as cleanup:
        output = cleanup.enter_context(log.open("a+b"))
        report, theirs = os.pipe()
        cleanup.callback(os.close, report)
        try:
            words = [sys.executable, "-I", "-S", str(SCRIPT), shell, command, str(theirs)]
            is_drawn = timeouts.call and timeouts.call.allows_draw
            with addresses.drawn(environ if is_drawn else {}) as (more, libraries):
                children = Children(words, environ | more, folder, output, (theirs, *libraries))
        finally:
            os.close(theirs)
        cleanup.callback(children.kill)
        try:
            reported = _wait(report, children, timeouts, on_wait).split()
        except BaseException as error:
            # srun and mpiexec end their ranks on other nodes only if they are given the chance.
            lines = last_lines(output)
            children.terminate(EXIT_SECONDS)
            if isinstance(error, HungError):
                raise HungError("\n".join([*lines, str(error)])) from None
            raise
        code = int(reported[0]) if reported else children.leader.wait() or 1
        if code:
            raise FailedError("\n".join([*last_lines(output), cause_of_death(code)]))
        return Usage(float(reported[1]), int(reported[2]), float(reported[3]))


def _wait(
    report: int, children: Children, timeouts: Timeouts, on_wait: Callable[[], None]
) -> bytes:
    start, activity = timeouts.begin(children.leader, report), Activity(children.leader)
    while True:
        now = time.monotonic()
        if now >= timeouts.deadline:
            raise OutOfTimeError
        if now - start > timeouts.seconds and not activity.is_still_working(now - start, timeouts):
            limit = timeouts.stated or timeouts.seconds
            raise HungError(f"timed out (command_timeout {limit:g} s)")
        wait = min(POLL_SECONDS, timeouts.seconds, timeouts.deadline - now)
        has_ended = select.select([report], [], [], wait)[0]
        on_wait()
        if has_ended:
            return os.read(report, 1024)
