"""Gives both sides of a round one address layout, drawn anew for each round. Only Linux allows it.

Addresses decide which data and branches evict each other, and can make a whole process 10% slower.
The kernel's draw cannot be shared, so it is switched off. A fixed layout could favour one side in
every round, so empty libraries of drawn sizes shift what is mapped, and the worker shifts its heap.

worker.py imports this too, in the project's environment.
"""

from __future__ import annotations

import os
import struct
import sys
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

# The first has the round's draw, and the second what a worker needs to finish its start.
DRAW, _UNDO = "PERFWATCH_ADDRESSES", "PERFWATCH_ADDRESSES_UNDO"
ADDR_NO_RANDOMIZE, _ASK = 0x40000, -1
_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}
# Linux aligns a large mapping to this and fills the gap, so it takes a small and a large library.
_HUGE_PAGE, _MOST_HUGE_PAGES, _MOST_HEAP = 2**21, 128, 2**25


def _libc() -> Any:
    import ctypes  # late, since a worker with no draw has no use for it

    return ctypes.CDLL(None)


@contextmanager
def drawn(environ: Mapping[str, str]) -> Iterator[tuple[dict[str, str], list[int]]]:
    """For a worker that this thread starts inside it: more variables, and descriptors to pass.

    There are none without a draw, or where the system refuses, as Docker does by default.
    """
    import tempfile

    is_possible = sys.platform == "linux" and os.uname().machine in _MACHINES
    persona = _libc().personality(_ASK) if DRAW in environ and is_possible else -1
    if persona < 0 or _libc().personality(persona | ADDR_NO_RANDOMIZE) < 0:
        yield {}, []
        return
    with ExitStack() as cleanup:
        cleanup.callback(_libc().personality, persona)
        page = os.sysconf("SC_PAGE_SIZE")
        large, small = divmod(int(environ[DRAW]), _HUGE_PAGE)
        descriptors = []
        for size in (small // page * page, large % _MOST_HUGE_PAGES * _HUGE_PAGE):
            file = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))
            file.write(_empty_library(max(size, 2 * page), page))
            descriptors.append(file.fileno())
        given = environ.get("LD_PRELOAD", "")
        preload = " ".join([given, *(f"/proc/self/fd/{number}" for number in descriptors)])
        yield {"LD_PRELOAD": preload, _UNDO: f"{persona} {given}"}, descriptors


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


def finish_start() -> None:
    """In a worker. The programs that it starts get the system's own draws again.

    The descriptors stay open, or a library that is later loaded by that path would be skipped.
    """
    if _UNDO not in os.environ:
        return
    persona, _, preload = os.environ.pop(_UNDO).partition(" ")
    os.environ["LD_PRELOAD"] = preload
    if not preload:
        del os.environ["LD_PRELOAD"]
    with suppress(ImportError):  # a Python that was built without ctypes
        _libc().personality(int(persona))
        _libc().sbrk(int(os.environ[DRAW]) * 4096 % _MOST_HEAP)
