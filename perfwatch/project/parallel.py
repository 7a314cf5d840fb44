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
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import IO, Any, NoReturn, TypeVar

from threadpoolctl import threadpool_limits

from perfwatch.model.errors import OperationError

Input = TypeVar("Input")
Item = TypeVar("Item")

# With more, the process that takes their results could not keep up.
MAX_WORKERS = 8
# A worker waits once it is so far ahead. The pipe holds the most that Linux grants by default.
AHEAD_BYTES, PIPE_BYTES = 2**25, 2**20


def cores() -> int:
    """A fork keeps the locks that other threads hold, and macOS's libraries have such threads."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), MAX_WORKERS)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small matrices gain nothing from BLAS's threads, which would take the workers' cores."""
    with threadpool_limits(1):
        yield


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


def map_ahead(
    function: Callable[[Input], Item], inputs: Iterable[Input], is_long: Callable[[Input], bool]
) -> Iterator[tuple[Input, Item]]:
    """Each input with its result. For large inputs of any length, of which few fit in memory."""
    # One more than there are cores, so that a long one at the front leaves none of them idle.
    ahead = cores() if cores() > 1 else 0
    pending: deque[tuple[Input, Iterator[Item], ExitStack]] = deque()

    def oldest() -> tuple[Input, Item]:
        one, result, worker = pending.popleft()
        with worker:
            return one, next(result)

    with ExitStack() as workers:
        for one in inputs:
            result, worker = map(function, [one]), workers.enter_context(ExitStack())
            started = worker.enter_context(in_background(result)) if is_long(one) else result
            pending.append((one, started, worker))
            if len(pending) > ahead:
                yield oldest()
        while pending:
            yield oldest()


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
    unsent = bytearray()

    def send(item: object, error: Exception | None) -> None:
        unsent.extend(pickle.dumps((item, error), pickle.HIGHEST_PROTOCOL))
        with suppress(BlockingIOError):
            while unsent:
                os.set_blocking(sink.fileno(), error is not None or len(unsent) > AHEAD_BYTES)
                del unsent[: os.write(sink.fileno(), unsent)]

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
