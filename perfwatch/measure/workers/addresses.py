"""Gives both sides of a round one address layout, drawn anew for each round. Only Linux allows it.

Addresses decide which data and branches evict each other, and can make a whole process 10% slower.
The kernel's draw cannot be shared, so it is switched off. A fixed layout could favour one side in
every round, so empty libraries of drawn sizes shift what is mapped. startup/sitecustomize.py then
shifts the heap, and undoes the rest for the programs that its process starts.
"""

import ctypes
import os
import re
import struct
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from perfwatch.measure.workers.variables import DRAW, STARTUP

ADDR_NO_RANDOMIZE, _ASK = 0x40000, -1
_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}
# Linux aligns a large mapping to this and fills the gap, so it takes a small and a large library.
_HUGE_PAGE, _MOST_HUGE_PAGES, _MOST_HEAP = 2**21, 128, 2**25
_SHELLS = ("bash", "dash", "sh")
_SKIPS_SITECUSTOMIZE = re.compile(r"-[a-zA-Z]*[EIS][a-zA-Z]*")


def can_be_drawn(processes: Sequence[int], thread: int) -> bool:
    """Whether the thread is that of a Python which a shell started. Parents come first.

    A compiled program's own code and heap cannot be moved from outside, and a launcher would not
    pass the libraries on.
    """
    with suppress(psutil.Error):
        for process in map(psutil.Process, processes):
            if (name := Path(process.exe()).name) not in _SHELLS:
                has_thread = Path(f"/proc/{process.pid}/task/{thread}").exists()
                return name.startswith("python") and has_thread and _would_be_shifted(process)
    return False


def _would_be_shifted(python: psutil.Process) -> bool:
    """Its command may replace either variable, or keep it from running sitecustomize.py."""
    environ = python.environ()
    return (
        environ.get("LD_PRELOAD") == os.environ.get("LD_PRELOAD")
        and str(STARTUP) in environ.get("PYTHONPATH", "")
        and not any(map(_SKIPS_SITECUSTOMIZE.fullmatch, python.cmdline()))
    )


@contextmanager
def drawn(environ: Mapping[str, str]) -> Iterator[tuple[dict[str, str], list[int]]]:
    """For a process that this thread starts inside it: more variables, and descriptors to pass.

    There are none without a draw, or where the system refuses, as Docker does by default.
    """
    libc = ctypes.CDLL(None)
    is_possible = sys.platform == "linux" and os.uname().machine in _MACHINES
    persona = libc.personality(_ASK) if DRAW in environ and is_possible else -1
    if persona < 0 or libc.personality(persona | ADDR_NO_RANDOMIZE) < 0:
        yield {}, []
        return
    with ExitStack() as cleanup:
        cleanup.callback(libc.personality, persona)
        page = os.sysconf("SC_PAGE_SIZE")
        large, small = divmod(int(environ[DRAW]), _HUGE_PAGE)
        descriptors = []
        for size in (small // page * page, large % _MOST_HUGE_PAGES * _HUGE_PAGE):
            file = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))
            file.write(_empty_library(max(size, 2 * page), page))
            descriptors.append(file.fileno())
        added = "".join(f" /proc/self/fd/{number}" for number in descriptors)
        preload = environ.get("LD_PRELOAD", "") + added
        rest = f"{int(environ[DRAW]) * page % _MOST_HEAP},{persona},{added}"
        yield {"LD_PRELOAD": preload, "PERFWATCH_FINISH_ADDRESSES": rest}, descriptors


def _empty_library(size: int, page: int) -> bytes:
    """An ELF file with no code and no symbols, which takes `size` bytes of address space."""
    load, dynamic, stack, read_write = 1, 2, 0x6474E551, 6
    tags_at, table_at, end = 0x140, 0x1C0, 0x200
    segments = [  # kind, rights, offset, address twice, size in the file and in memory, alignment
        (load, read_write, 0, 0, 0, end, end, page),
        (load, 0, 0, size - page, size - page, 0, page, page),
        (dynamic, read_write, tags_at, tags_at, tags_at, 0x80, 0x80, 8),
        (stack, read_write, 0, 0, 0, 0, 0, 16),
    ]
    machine = _MACHINES[os.uname().machine]
    header = struct.pack("<HHIQQQIHHH6x", 3, machine, 1, 0, 64, 0, 0, 64, 56, len(segments))
    start = b"\x7fELF\2\1\1".ljust(16, b"\0") + header
    start += b"".join(struct.pack("<II6Q", *segment) for segment in segments)
    # The hash, string and symbol tables. The first has one bucket, and all else is zero.
    tags = struct.pack("<6Q", 4, table_at, 5, table_at + 16, 6, table_at + 16)
    table = struct.pack("<2I", 1, 1)
    return (start.ljust(tags_at, b"\0") + tags).ljust(table_at, b"\0") + table.ljust(64, b"\0")
