"""What a kind of suite gives the engine: its rows, and a way to sample one side of them."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from perfwatch.measure.engine import tuning
from perfwatch.measure.engine.cases import Case
from perfwatch.measure.own_code import OwnCode
from perfwatch.measure.stacks.threads import Sampled
from perfwatch.measure.workers.messages import Profiled
from perfwatch.measure.workers.process import Timeouts
from perfwatch.measure.workers.slices import Call
from perfwatch.model import Run

if TYPE_CHECKING:
    from perfwatch.measure.engine.pool import WorkerPool
    from perfwatch.measure.engine.state import RowState, Sample, SideState
    from perfwatch.measure.session import Session
    from perfwatch.project.judging import Judging

T = TypeVar("T")
C = TypeVar("C", bound=Case)


class Sampler(ABC):
    """One visit to one side of a row. Its steps raise FailedError or SkippedError."""

    def __init__(self, side: "SideState") -> None:
        self.side = side
        self.error: str | None = None  # the last that a call raised, where others gave samples
        self.overhead = 0.0  # the seconds of the visit that gave no sample
        # Set for a turn that is taken in slices. That needs `side.undisturbed` from the sampler.
        self.call: Call | None = None

    @abstractmethod
    def calibrate(self, timeouts: Timeouts) -> None:
        """A whole visit: let it compile, and note in `side` what it gives and costs."""

    @abstractmethod
    def fill_caches(self) -> None:
        """A whole visit, in which it may compile and tune, and which gives no sample."""

    def load(self) -> None:  # noqa: B027
        """Wait until its process is ready. No side opens before both are."""

    def begin_set_up(self) -> None:  # noqa: B027
        """Without waiting for it. Otherwise `set_up` does it all."""

    def set_up(self) -> None:  # noqa: B027
        pass

    def open(self, *, warm_up: bool) -> None:  # noqa: B027
        """Make it ready for its first turn. It is set up, if it has not been."""

    @abstractmethod
    def turn(self, samples: int) -> "Sample": ...

    def close(self) -> None:  # noqa: B027
        pass

    def final(self, values: list["Sample"]) -> list["Sample"]:
        """What its turns gave, once it is closed. A benchmark may report its own times so late."""
        return values

    def code(self) -> dict[str, str]:
        """A whole visit, for the generated code by name, if the benchmark gives any."""
        return {}

    def has_ranks(self) -> bool:
        return False

    def libraries(self) -> list[str]:
        """What tells the compiled code that it has loaded from that of the other side."""
        return []

    @abstractmethod
    def stacks(self, seconds: float, *, native: bool) -> Sampled:
        """Sample it for that long, and at least once. `native` asks for compiled frames too."""

    def profile(self, samples: int) -> Profiled:
        """One more turn, in which calls are counted and kernels timed. Empty if there is none."""
        return {}

    def sources(self) -> dict[str, str]:
        """The generated code that profiling has seen. It ends the visit."""
        return {}


class Runner(ABC, Generic[C]):
    """One side, in one environment."""

    def __init__(
        self,
        environment: str,
        variables: Mapping[str, str],
        own_code: OwnCode | None,
        built_caches: frozenset[Path] = frozenset(),
    ) -> None:
        """`built_caches` are the files that its build left in its caches."""
        self.environment, self.variables = environment, variables
        self.start_times: list[float] = []
        self._own_code, self._built_caches = own_code, built_caches

    @abstractmethod
    def sampler(self, side: "SideState", pool: "WorkerPool") -> Sampler: ...

    @abstractmethod
    def timeout(self, case: C) -> float: ...

    @abstractmethod
    def first_timeouts(self, case: C, usual: float | None = None) -> Timeouts:
        """With time to compile. `usual` is the longest that it is known to have taken."""

    @property
    def start_time(self) -> float:
        """What a process costs before it can visit its first row."""
        return statistics.median(self.start_times or [0.0])

    def checked(self, run: Callable[[], T], reset: Callable[[], object] = lambda: None) -> T:
        """Stops the measuring if `run` uses code that is not this side's."""
        return self._own_code.checked(run, reset) if self._own_code else run()

    @property
    def may_be_tuned(self) -> bool:
        return bool(tuning.cached_files(self.variables) - self._built_caches)

    @contextmanager
    def with_variables(self, more: Mapping[str, str]) -> Iterator[None]:
        """For the processes that start inside it."""
        kept, self.variables = self.variables, {**self.variables, **more}
        try:
            yield
        finally:
            self.variables = kept

    @contextmanager
    def with_empty_caches(self) -> Iterator[None]:
        caches = tuning.empty_caches(self.variables, self._built_caches)
        with caches as empty, self.with_variables(empty):
            yield

    def lacks_cache(self, case: C) -> bool:
        """Whether something must be made for the case once, and with no worker alive."""
        return False

    def fill_caches(self, cases: Sequence[C], deadline: float) -> None:
        """Make that, in place of what was made before."""

    def cache_cost(self, case: C) -> float:
        return 0


class Suite(ABC):
    """The rows of one commit, or of two."""

    # One visit gives the values of all rows. To the engine they are then one row.
    whole_runs: ClassVar[bool] = False
    # The options and commands that it has no use for.
    lacks: ClassVar[frozenset[str]] = frozenset()

    rows: list["RowState"]  # those that -b selects
    builds: Sequence[Any] = ()  # from `built`
    record: Path | None = None  # where the engine may keep what it learns for the next run
    command: str | None = None  # what was run, where the report has to say so
    side_names: tuple[str, str] | None = None  # where they differ in more than a commit's name

    @classmethod
    @abstractmethod
    def built(cls, session: "Session", commits: Mapping[str, str]) -> AbstractContextManager[Any]:
        """`commits` is by side. Nobody changes the builds while they are used."""

    @classmethod
    @abstractmethod
    def of(cls, builds: Any, session: "Session", judging: "Judging", cleanup: ExitStack) -> Self:
        """`builds` are from `built`."""

    def calibrated(self) -> None:  # noqa: B027
        """Check what the first calls gave, before any round."""

    @abstractmethod
    def runs(self, rows: Sequence["RowState"]) -> list[tuple[Run, ...]]:
        """What the rows have given so far: for each environment, a run for each side."""

    @abstractmethod
    def share_of_plan(self, rows: Sequence["RowState"], spent: float) -> float:
        """How much of its usual time is used, which stands for the budget where none is given."""

    @abstractmethod
    def notes(self) -> Iterator[str]:
        """For the report of a paired run."""
