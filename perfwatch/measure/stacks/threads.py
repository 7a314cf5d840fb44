"""From the samples of many threads and processes to the stacks that a row's time went to."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from perfwatch.measure.workers.messages import Launched, Place
from perfwatch.model.profiles import WAITING_FOR_DEVICE, WAITING_FOR_RANKS, WAITING_FOR_THREADS

# The outermost first. One without a line has its library for a file, and perhaps no name.
Places = tuple[Place, ...]

BATCHES = 8
# A main thread that seems to wait for less of its time may do so in a way that is not known here.
LEAST_WAIT = 0.05
_FOR_THREADS: Place = (WAITING_FOR_THREADS[1], "", 0)
FOR_DEVICE: Place = (WAITING_FOR_DEVICE[1], "", 0)
_MPI_FILE = re.compile(r"/libmpi(ch\w*|fort|cxx|_\w+)?\.so|/mpi4py/MPI\b")
_OPENMP = re.compile(r"/lib(g|i|nv)?omp[\w-]*\.so")
_STARTS_REGION = re.compile(r"GOMP_parallel|__kmpc_fork_call")
# Frames that only pass a call on.
_PLUMBING_FILE = re.compile(r"/(libffi|_ctypes|libpython|python)[^/]*$")
_PLUMBING = re.compile(
    r"_start|__libc_start.*|start_thread|_*(GI_+)?clone3?|std::(thread::|__inv).*"
)
_RUNNER = re.compile(
    r"/asv_runner/|/timeit\.py$|^<timeit-src>|/perfwatch/(device|measure/workers)/|^<frozen runpy>"
)
_DEVICE_LAYER = re.compile(r"/perfwatch/(device/|measure/workers/kernel_timing)")
# Where Python's own library waits for another thread or process.
_WAITS = re.compile(
    r"/python[\d.t]+/(threading|queue|selectors|subprocess|multiprocessing/\w+"
    r"|concurrent/futures/\w+)\.py$"
)


class SamplerChangedError(Exception):
    """The samples so far are not like those that will follow."""


@dataclass
class Thread:
    stacks: list[tuple[Places, float]] = field(
        default_factory=list
    )  # each sample, with its seconds
    rank: int | None = None
    is_main: bool = False  # the row's time is this thread's
    # A process that waits for a core stands still, so this many samples in a row may be alike.
    alike: int = 1
    queued: float = 0  # of a main thread: the seconds that its process's threads waited for a core


class Sampled(NamedTuple):
    threads: Sequence[Thread]
    seconds: float  # of a call, or of a run
    kernels: Sequence[Launched] = ()
    notes: Sequence[str] = ()


class Batches(NamedTuple):
    weights: list[dict[Places, float]]
    samples: int


def is_runner(place: Place) -> bool:
    return bool(_RUNNER.search(place[1]))


def is_device_layer(place: Place) -> bool:
    return bool(_DEVICE_LAYER.search(place[1]))


def is_mpi(file: str) -> bool:
    return bool(_MPI_FILE.search(file))


def by_rank(threads: Sequence[Thread]) -> dict[int | None, Batches]:
    """What runs outside the ranks, as before they start, holds up each of them."""
    ranks = {thread.rank for thread in threads} - {None} or {None}
    return {
        rank: _batches([thread for thread in threads if thread.rank in (rank, None)])
        for rank in ranks
    }


def _batches(threads: Sequence[Thread]) -> Batches:
    """While the main thread waits for others, their work stands in its place."""
    known = {stack for thread in threads for stack, _ in thread.stacks}
    cleaned = {stack: _cleaned(stack) for stack in known}
    waits = {one for one in known if _waits(one) or cleaned[one][-1:] == (_FOR_THREADS,)}
    waited = worked = 0.0
    for thread in threads:
        for stack, seconds in thread.stacks:
            if thread.is_main and stack in waits:
                waited += seconds
            elif not thread.is_main and not _waits(stack) and cleaned[stack]:
                worked += seconds
    # On a busy machine, threads mostly wait for each other to get a core.
    queued = sum(thread.queued for thread in threads)
    idle = max(0, 1 - (worked + queued) / waited) if waited else 0
    # Threads that work side by side take no more of the row's time than is waited for them.
    own = sum(seconds for thread in threads if thread.is_main for _, seconds in thread.stacks)
    others = waited / worked if worked > waited > LEAST_WAIT * own else 1
    caller = _waiting_caller(threads, waits, cleaned) if waited > LEAST_WAIT * own else ()
    batches: list[dict[Places, float]] = [defaultdict(float) for _ in range(BATCHES)]
    count = 0.0
    for thread in threads:
        for number, (stack, seconds) in enumerate(thread.stacks):
            if thread.is_main:
                weight = idle if stack in waits else 1
            elif _waits(stack):
                weight = 0
            else:
                weight = others
            if weight and cleaned[stack]:
                # A forked process has its parent's callers already.
                is_below = thread.is_main or (caller and cleaned[stack][0][:2] == caller[0][:2])
                places = cleaned[stack] if is_below else caller + cleaned[stack]
                batches[number // thread.alike % BATCHES][places] += weight * seconds
                count += weight if thread.is_main else 1
    return Batches(list(filter(None, batches)), round(count))


def _waiting_caller(
    threads: Sequence[Thread], waits: set[Places], cleaned: Mapping[Places, Places]
) -> Places:
    """The calls that the main thread's waits have in common. The others work on their behalf."""
    sites = Counter(
        tuple(place for place in cleaned[stack] if place[2] and not _WAITS.search(place[1]))
        for thread in threads
        for stack, _ in thread.stacks
        if thread.is_main and stack in waits
    )
    usual = [site for site, count in sites.items() if count > LEAST_WAIT * sites.total()]
    alike = takewhile(
        lambda frames: len({one[:2] for one in frames}) == 1, zip(*usual, strict=False)
    )
    return tuple(frames[0] for frames in alike)


def _waits(stack: Places) -> bool:
    innermost = next((file for _, file, _ in reversed(stack) if file.endswith(".py")), "")
    return bool(_WAITS.search(innermost))


def _cleaned(stack: Places) -> Places:
    """Without the frames that tell a reader nothing. It is empty if the sample does not count."""
    kept: list[Place] = []
    is_master = False
    for position, place in enumerate(stack, 1):
        name, file, line = place
        if is_mpi(file) or name.startswith(("MPI_", "PMPI_")):
            return (*kept, (WAITING_FOR_RANKS[1], "", 0)) if kept else ()
        if _OPENMP.search(file):
            is_master |= bool(_STARTS_REGION.match(name))
            if not (kept or is_master):
                return ()  # the thread that began the region runs the same code for as long
            if position == len(stack):
                kept.append(_FOR_THREADS)
        elif is_device_layer(place) and position == len(stack):
            kept.append(FOR_DEVICE)
        elif is_runner(place) or _PLUMBING.fullmatch(name):
            continue
        elif name:
            kept += [] if not line and _PLUMBING_FILE.search(file) else [place]
        elif position == len(stack) and file.startswith("/"):
            kept.append((PurePosixPath(file).name, file, 0))
    return tuple(kept)
