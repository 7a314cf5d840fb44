"""Work on other cores, in forked processes, which have this one's data without a copy.

A worker must not use a database connection, and what it changes is lost. Where a fork is not safe,
or there is one core, the work is done in this process, with the same result.
"""

import fcntl
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import IO, Any, NoReturn, TypeVar

from perfwatch.model.errors import OperationError

Input = TypeVar("Input")
Item = TypeVar("Item")

# With more, the process that takes their results could not keep up.
MAX_WORKERS = 8
# How far a worker may get ahead. It is the most that Linux grants by default.
PIPE_BYTES = 2**20


def cores() -> int:
    """A fork keeps the locks that other threads hold, and macOS's libraries have such threads."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), MAX_WORKERS)


def in_background(items: Iterable[Item]) -> AbstractContextManager[Iterator[Item]]:
    """The items of a lazy iterable, which a worker starts on at once."""
    return _worker(items) if cores() > 1 else nullcontext(iter(items))


@contextmanager
def parallel_map(
    function: Callable[[Input], Item], inputs: Sequence[Input]
) -> Iterator[Iterator[Item]]:
    """As `map`. The inputs are dealt out in turn, so they should take about equally long."""
    count = min(cores(), len(inputs))
    if count < 2:
        yield map(function, inputs)
        return
    with ExitStack() as stack:
        shares = (map(function, inputs[first::count]) for first in range(count))
        workers = [stack.enter_context(_worker(share)) for share in shares]
        yield (next(workers[index % count]) for index in range(len(inputs)))


@contextmanager
def _worker(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as source:
        with os.fdopen(writing, "wb") as sink:
            with suppress(OSError):
                fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            if (pid := os.fork()) == 0:
                _send(items, source, sink)
        try:
            yield _receive(source)
        finally:
            # Both fail if the caller has the system reap its children.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _send(items: Iterable[object], source: IO[bytes], sink: IO[bytes]) -> NoReturn:
    """Each message is an item, or what to raise. It ends when nobody listens any more."""

    def send(item: object, error: Exception | None) -> None:
        sink.write(pickle.dumps((item, error), pickle.HIGHEST_PROTOCOL))
        sink.flush()

    try:
        source.close()
        for item in items:
            send(item, None)
        send(None, StopIteration())
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        send(None, error)
    finally:
        os._exit(0)  # the clean-up that is pending is the parent's


def _receive(source: IO[bytes]) -> Iterator[Any]:
    while True:
        try:
            item, error = pickle.load(source)
        except (EOFError, pickle.UnpicklingError):
            raise OperationError(
                "a worker process was killed, perhaps for lack of memory; "
                "what was stored before is intact"
            ) from None
        if isinstance(error, StopIteration):
            return
        if error:
            raise error
        yield item
