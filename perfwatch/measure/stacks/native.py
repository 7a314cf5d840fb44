"""Samples a command's compiled programs: with perf where it is allowed, else with gperftools.

gperftools needs no privilege: a timer interrupts the process itself. perf takes four times as many
samples, and also sees static programs and children that only fork.
"""

import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Protocol

from perfwatch.measure.stacks.symbols import TOOLS, Binary
from perfwatch.measure.stacks.threads import Thread, is_mpi

# The kernel checks gperftools' timer only at its own ticks, of which many have no more than this.
GPERFTOOLS, GPERFTOOLS_RATE = "libprofiler.so.0", 250
PERF_RATE, PERF_STACK_BYTES = 1000, 32768
# A longer run gets a lower rate, since perf writes a copy of the stack for each sample.
PERF_MOST_SAMPLES = 3000
NO_SAMPLER = (
    "Compiled programs were not sampled: install gperftools and binutils "
    "(on Debian or Ubuntu: libgoogle-perftools4 and binutils)."
)
_SHELL = ("bash", "-e", "-o", "pipefail", "-c")
_MAPPING = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(/.*)$", re.M)
_PERF_FRAME = re.compile(r"^\s+([0-9a-f]+) \((.*)\)$", re.M)

Addresses = tuple[tuple[str, int], ...]  # a file and an offset into it, the innermost first


@dataclass
class Process:
    pid: int
    stacks: list[tuple[Addresses, float]] = field(default_factory=list)  # with each one's seconds
    uses_mpi: bool = False


class Tool(Protocol):
    def wrapped(self, line: str, folder: Path, seconds: float) -> str:
        """The command line that runs `line`, which takes about `seconds`, and fills `folder`."""

    def processes(self, folder: Path) -> Iterator[Process]: ...


class Perf:
    @staticmethod
    def _record(file: Path, rate: int) -> list[str]:
        options = "--quiet --no-buildid --no-buildid-cache --event cpu-clock:u --call-graph"
        return [
            "perf",
            "record",
            *options.split(),
            f"dwarf,{PERF_STACK_BYTES}",
            f"-F{rate}",
            f"-o{file}",
        ]

    @classmethod
    def works(cls) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            trial = ["env", *cls._record(Path(folder, "trial"), PERF_RATE), "true"]
            return not subprocess.run(trial, capture_output=True).returncode

    def wrapped(self, line: str, folder: Path, seconds: float) -> str:
        rate = max(10, min(PERF_RATE, int(PERF_MOST_SAMPLES / seconds)))
        return shlex.join([*self._record(folder / "perf.data", rate), "--", *_SHELL, line])

    def processes(self, folder: Path) -> Iterator[Process]:
        options = "--fields pid,period,ip,dso --no-inline --show-mmap-events --input"
        # It would ask a server for debug information.
        words = [
            "env",
            "DEBUGINFOD_URLS=",
            "perf",
            "script",
            *options.split(),
            str(folder / "perf.data"),
        ]
        text = subprocess.run(words, capture_output=True, text=True, errors="replace").stdout
        found: dict[int, Process] = {}
        for event in re.finditer(r"^ *(\d+) +(.*)\n((?:\t.*\n)*)", text, re.M):
            process = found.setdefault(int(event[1]), Process(int(event[1])))
            if event[2].strip().isdigit():
                frames = _PERF_FRAME.findall(event[3])
                stack = tuple((file, int(offset, 16)) for offset, file in frames)
                process.stacks.append((stack, int(event[2]) * 1e-9))
            else:
                process.uses_mpi |= is_mpi(event[2])
        return iter(found.values())


@dataclass
class Gperftools:
    """Its usual timer outlives an exec, and may kill the next program before that has a handler.

    So it is kept out of the system's programs, such as env, bash or taskset. Where that is not
    enough, there is another timer, which sees only the main thread.
    """

    library: str
    harmless: str  # a library that does nothing by itself
    main_threads_only: bool = False

    @classmethod
    def find(cls) -> "Gperftools | None":
        """The dynamic loader says where it is."""
        own = Path(sys.prefix, "lib", GPERFTOOLS)  # in a conda environment
        asked = {"LD_PRELOAD": str(own) if own.exists() else GPERFTOOLS}
        environ = {**os.environ, **asked, "LD_TRACE_LOADED_OBJECTS": "1"}
        listing = subprocess.run(["true"], env=environ, capture_output=True, text=True).stdout
        paths = {Path(path).name: path for path in re.findall(r"(/\S+) \(0x", listing)}
        return cls(paths[GPERFTOOLS], paths["libm.so.6"]) if GPERFTOOLS in paths else None

    def wrapped(self, line: str, folder: Path, seconds: float) -> str:
        variables = {"CPUPROFILE": folder / "native", "CPUPROFILE_USE_PID": 1}
        variables["CPUPROFILE_FREQUENCY"] = GPERFTOOLS_RATE
        preload = self.library
        if self.main_threads_only:
            variables["CPUPROFILE_PER_THREAD_TIMERS"] = 1
        else:
            # The loader looks first below `system`, in the folder that the program lies in.
            preload = "libperfwatch.so"
            (folder / preload).symlink_to(self.library)
            for system in (folder / "system/usr/bin", folder / "system/bin"):
                system.mkdir(parents=True)
                (system / preload).symlink_to(self.harmless)
            search = shlex.quote(f"{folder}/system/$ORIGIN:{folder}")
            line = (
                f'export LD_LIBRARY_PATH={search}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"; {line}'
            )
        given = os.environ.get("LD_PRELOAD", "")
        line = f"export LD_PRELOAD={shlex.quote(f'{preload} {given}')}; {line}\nexit"
        # This shell takes the name that older versions give no process id.
        words = [f"{name}={value}" for name, value in variables.items()]
        return shlex.join(["env", *words, f"LD_PRELOAD={self.library}", *_SHELL, line])

    def processes(self, folder: Path) -> Iterator[Process]:
        for file in folder.glob("native*"):
            if pid := re.search(r"_(\d+)$", file.name):
                yield _gperftools_process(int(pid[1]), file.read_bytes())


def _gperftools_process(pid: int, content: bytes) -> Process:
    """A header; a count, a depth and addresses for each stack; then /proc's maps."""
    words = struct.unpack_from(f"{len(content) // 8}Q", content)
    records, position = [], 5
    while position + 2 < len(words) and words[position]:
        end = position + 2 + words[position + 1]
        records.append((words[position], words[position + 2 : end]))
        position = end
    mappings = [
        (int(start, 16), int(end, 16), int(offset, 16), file.decode(errors="replace"))
        for start, end, offset, file in _MAPPING.findall(content[8 * (position + 3) :])
    ]

    @cache
    def located(address: int) -> tuple[str, int]:
        inside = (
            (file, address - at + offset)
            for at, end, offset, file in mappings
            if at <= address < end
        )
        return next(inside, ("", 0))

    process = Process(pid, uses_mpi=any(is_mpi(file) for *_, file in mappings))
    for count, addresses in records:
        # All but the first are where a call returns to, which may be on the next line.
        stack = tuple(located(address - bool(depth)) for depth, address in enumerate(addresses))
        process.stacks += [(stack, words[3] * 1e-6)] * count
    return process


def find_tool() -> Tool | None:
    if sys.platform != "linux" or not all(map(shutil.which, TOOLS)):
        return None
    return Perf() if Perf.works() else Gperftools.find()


class Symbols:
    """Binaries stay the same from run to run."""

    def __init__(self) -> None:
        self._binary = cache(Binary)

    def threads(self, runs: Sequence[Sequence[Process]]) -> Iterator[Thread]:
        offsets = defaultdict(set)
        stacks = {stack for run in runs for process in run for stack, _ in process.stacks}
        for file, offset in chain.from_iterable(stacks):
            offsets[file].add(offset)
        files = (file for file in offsets if file.startswith("/"))
        known = {file: self._binary(file).places(offsets[file]) for file in files}
        places = {
            stack: sum((known[file][at] for file, at in stack[::-1] if file in known), ())
            for stack in stacks
        }
        for run in runs:
            # A launcher starts its ranks in their order.
            ranks = sorted(process.pid for process in run if process.uses_mpi)
            for process in run:
                rank = ranks.index(process.pid) if process.uses_mpi and len(ranks) > 1 else None
                yield Thread([(places[stack], seconds) for stack, seconds in process.stacks], rank)
