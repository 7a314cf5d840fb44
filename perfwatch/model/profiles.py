"""Why a row is slower: what the profiles of its two sides show. Times are seconds a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# What a row's profile holds at most, so that it adds no more than about 100 kB to a run file.
MAX_FRAMES, MAX_KERNELS, MAX_DIFF_LINES, MAX_NAME_LENGTH = 400, 30, 80, 120


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    name: str
    file: str
    line: int
    edited: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class RowCause:
    """A function or a kernel that takes longer on head."""

    kind: Literal["function", "kernel"]
    name: str
    file: str | None = None
    line: int | None = None
    base: float
    head: float
    share: float  # of the row's slowdown
    edited: bool  # the change touches it
    end_line: int | None = None  # set where the file is one of the repository's
    base_calls: float | None = None
    head_calls: float | None = None
    callers: tuple[Caller, ...] = ()  # the innermost first
    callees: tuple[str, ...] = ()  # where below it the time went
    callee_calls: tuple[float, float] | None = None  # of the first of them, on base and on head
    edit_file: str | None = None  # of the edited line: another file, if it sets a constant
    edit_line: int | None = None
    diff: tuple[str, ...] = ()  # the few changed lines, each after a - or a +
    package: str | None = None  # the dependency that holds it, if the sides differ in that
    versions: tuple[str, str] | None = None  # of that dependency
    uncertain: bool = False  # only the largest growth, which noise could explain


@dataclass(frozen=True, slots=True, kw_only=True)
class Frame:
    """A box of a flame graph. Its times include the frames that follow it at a greater depth."""

    depth: int
    name: str
    file: str | None = None
    line: int | None = None  # where the function starts on head
    base: float
    head: float
    noise: float = 0  # base and head may differ by this much without a change


@dataclass(frozen=True, slots=True, kw_only=True)
class KernelTime:
    """Of all launches of a kernel, or of all copies in one direction."""

    name: str
    base: float
    head: float
    base_calls: float
    head_calls: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    frames: tuple[Frame, ...] = ()
    kernels: tuple[KernelTime, ...] = ()
    code_diff: tuple[str, ...] = ()  # lines of a unified diff of the generated code
    whole_run: bool = False  # its times and the causes' are those of a program's run, not a row's
    notes: tuple[str, ...] = ()  # on what was sampled, and on what could not be


# A function's file and name: the same on both sides, wherever it has moved to in its file. One
# that is known only by its symbol has no file.
Key = tuple[str, str]
# Each function with the line that it is at, the outermost first.
Stack = tuple[tuple[Key, int], ...]
# These end the stack of a process that waits.
WAITING_FOR_RANKS: Key = ("", "waiting in MPI")
WAITING_FOR_THREADS: Key = ("", "waiting for threads")
WAITING_FOR_DEVICE: Key = ("", "waiting for the device")


@dataclass(frozen=True, kw_only=True)
class ProfiledFunction:
    name: str
    file: str  # in the repository, or else below the import path
    line: int = 0
    end_line: int = 0
    in_repository: bool = False
    text: str = ""  # its source, where that is at hand

    @property
    def key(self) -> Key:
        return self.file, self.name


@dataclass(frozen=True, kw_only=True)
class ProfiledKernel:
    name: str
    calls: float
    seconds: float
    callers: Sequence[ProfiledFunction] = ()  # the innermost first
    parts: Sequence[ProfiledFunction] = ()  # the Python functions that it is compiled from


class Calls(NamedTuple):
    all: float
    outer: float  # without the recursive ones


@dataclass
class SampledStacks:
    """The seconds in each stack. They come in like batches, whose spread shows the noise."""

    batches: list[Mapping[Stack, float]] = field(default_factory=list)
    count: int = 0


@dataclass
class SideProfile:
    ranks: dict[int | None, SampledStacks] = field(default_factory=dict)  # None without MPI
    functions: dict[Key, ProfiledFunction] = field(default_factory=dict)
    calls: dict[Key, Calls] = field(default_factory=dict)  # of Python functions
    calls_by_caller: dict[tuple[Key, Key], float] = field(default_factory=dict)  # caller, callee
    mpi_calls: frozenset[tuple[Key, int]] = frozenset()  # the lines of Python that wait in MPI
    # cProfile's seconds in each turn, for where the samples are too few.
    traced: list[Mapping[Stack, float]] = field(default_factory=list)
    seconds: float = 0  # of a call, or of a program's run
    kernels: list[list[Sequence[ProfiledKernel]]] = field(default_factory=list)  # by round and turn
    sources: Mapping[str, str] = field(default_factory=dict)  # generated code, by name


class Dependency(NamedTuple):
    name: str
    versions: tuple[str, str]


class ChangedSource(NamedTuple):
    """A file's text on both sides. It is empty where a side lacks the file."""

    base: str
    head: str
    dependency: Dependency | None = None


class FileEdit(NamedTuple):
    """The text of the lines that a change touches, by their numbers on each side."""

    removed: Mapping[int, str]
    added: Mapping[int, str]


Edits = Mapping[str, FileEdit]
