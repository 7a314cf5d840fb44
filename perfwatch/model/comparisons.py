"""The verdicts on a change, and the paired measurement behind them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar, cast

from perfwatch.model.device_code import KernelDiff
from perfwatch.model.profiles import Profile, RowCause
from perfwatch.model.ratios import Estimate
from perfwatch.model.runs import (
    CaseKey,
    Facts,
    OfCase,
    OfSeries,
    OfTestbed,
    Params,
    Run,
    SeriesId,
    Shard,
    Testbed,
)

if TYPE_CHECKING:
    from perfwatch.model.history import History


# The name of a head that is the working tree.
UNCOMMITTED = "uncommitted"


class Verdict(StrEnum):
    """What happened to a row. Reports list rows in this order."""

    REGRESSED = "regressed"
    BROKEN = "broken"
    IMPROVED = "improved"
    FIXED = "fixed"
    SKIPPED = "skipped"
    INCOMPARABLE = "incomparable"
    FAILED = "failed"
    NEW = "new"
    REMOVED = "removed"
    INCONCLUSIVE = "inconclusive"
    UNCHANGED = "unchanged"


WORSE, BETTER = (Verdict.REGRESSED, Verdict.BROKEN), (Verdict.IMPROVED, Verdict.FIXED)


@dataclass(frozen=True, slots=True)
class Side:
    """One side of a comparison: what the user called it, and its commit if it has one."""

    name: str
    commit: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Row(OfSeries):
    """The verdict on one series, for one candidate against the base."""

    benchmark: str
    params: Params
    side: str
    machine: str
    environment: str
    unit: str
    base_unit: str | None = None  # where it is another, and does not convert to head's
    base: float | None = None
    head: float | None = None
    ratio: float | None = None  # head / base
    interval: tuple[float, float] | None = None
    verdict: Verdict
    reason: str | None = None
    reference: float | None = None
    speedup: float | None = None  # reference / head; its inverse where higher is better
    speedup_interval: tuple[float, float] | None = None
    reference_verdict: Verdict | None = None  # head against the reference; it decides nothing
    base_calls: int | None = None  # how often an application called this kernel
    head_calls: int | None = None
    base_parent: str | None = None  # the name of the timer whose time includes this one's
    head_parent: str | None = None
    rounds: int | None = None  # of a paired measurement
    probably_worse: bool = False  # it is inconclusive, and leaves the comparison with no verdict
    # These leave it with no verdict too.
    unbounded: bool = False  # it is inconclusive, and could hide a large slowdown
    missing: bool = False  # head lacks base's measurement, and nothing accounts for that
    informational: bool = False  # it is shown, and decides nothing
    threshold: float | None = None  # percent
    higher_is_better: bool = False
    notes: tuple[str, ...] = ()  # they explain a verdict, and never decide one
    base_facts: Facts = field(default_factory=dict)
    head_facts: Facts = field(default_factory=dict)
    affected: bool | None = None  # it runs code that the change touches
    causes: tuple[RowCause, ...] = ()  # the largest first
    profile: Profile | None = None

    @property
    def parent(self) -> str | None:
        return self.head_parent or (self.base_parent if self.head is None else None)

    @property
    def bound(self) -> float:
        """The ratio by which head could at most be worse. It is infinite if nothing bounds it."""
        if self.verdict is Verdict.UNCHANGED and self.threshold is not None:
            return 1 + self.threshold / 100
        if self.interval is None or self.interval[0] <= 0:
            return math.inf
        # Between negative values the greater has the smaller size.
        is_lower_worse = self.higher_is_better != ((self.base or 0) < 0)
        return max(1, 1 / self.interval[0] if is_lower_worse else self.interval[1])


@dataclass(frozen=True, slots=True, kw_only=True)
class Mover(OfCase):
    """A row's part in the change of a total."""

    benchmark: str
    params: Params
    change: float  # seconds, over all of its calls
    share: float | None  # of the total's change; negative where it went the other way
    verdict: Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class MatchedTotal:
    """Seconds in the rows that have a reference, which is counted at head's calls."""

    rows: int
    reference: float
    base: float | None  # None unless base has all of these rows
    head: float
    speedup: float
    interval: tuple[float, float] | None  # of the speed-up


@dataclass(frozen=True, slots=True, kw_only=True)
class Total(OfTestbed):
    """Seconds in all of a candidate's timed rows, on one machine and in one environment."""

    side: str
    machine: str
    environment: str
    weighted: bool  # by calls. Otherwise it is one call of each row that both sides have
    rows: int
    left_out: int = 0  # timed rows that it does not count
    base: float
    head: float
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    verdict: Verdict
    reason: str | None = None
    movers: tuple[Mover, ...] = ()  # the largest that went its way, then other findings
    matched: MatchedTotal | None = None
    timers: tuple[str, ...] = ()  # those that it is taken from, where they contain the others
    rounds: int | None = None  # where it is judged in pairs, like a row
    probably_worse: bool = False

    @property
    def got_worse(self) -> bool:
        """Only an application's total is a cost that someone pays."""
        return self.weighted and self.verdict is Verdict.REGRESSED


@dataclass(frozen=True, slots=True, kw_only=True)
class Unmatched:
    """A row that has no reference, or a row of the reference that stands for none."""

    name: str
    in_reference: bool
    nearest: tuple[str, ...] = ()  # among the other's unmatched names


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """What the terminal, the comment and the site all render."""

    format: Literal[1] = 1
    base: Side
    heads: tuple[Side, ...]
    rows: tuple[Row, ...]
    paired: bool = False
    notes: tuple[str, ...] = ()
    incomplete: str | None = None  # why rows are missing: an interrupt, a lost shard
    reference: Side | None = None  # named as "variant=naive" where it is a parameter's value
    totals: tuple[Total, ...] = ()
    unmatched: tuple[Unmatched, ...] = ()
    unit: str | None = None  # what the user gave for files that name none
    command_options: tuple[str, ...] = ()  # of a program that perfwatch.toml does not describe
    unused_gpu: str | None = None  # the name of a GPU that head's machine has, and did not use
    kernel_diff: KernelDiff | None = None  # it explains, and decides nothing

    @property
    def worse_rows(self) -> list[Row]:
        """Those that regressed or broke, and are not informational."""
        return [row for row in self.rows if row.verdict in WORSE and not row.informational]

    @property
    def has_regression(self) -> bool:
        return bool(self.worse_rows) or any(total.got_worse for total in self.totals)

    @property
    def got_worse(self) -> bool:
        """Also true where there is no verdict, so that a check of this alone is safe."""
        return self.has_regression or self.shortfall is not None

    @property
    def shortfall(self) -> str | None:
        """Why this comparison cannot vouch for the change, if it cannot."""
        rows = [row for row in self.rows if not row.informational]
        if self.incomplete or not rows:
            # A shard may be empty; the merged report then speaks for it.
            return self.incomplete
        measured = [row for row in rows if row.head is not None]
        if not measured:
            return "nothing was measured"
        if any(row.base is not None for row in measured if row.verdict != Verdict.INCOMPARABLE):
            return None
        if all(row.verdict in (Verdict.NEW, Verdict.FIXED) for row in measured):
            return None
        return "nothing could be compared"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What a paired measurement's verdicts rest on."""

    threshold: float  # percent, before overrides by pattern
    total_rows: int  # over all shards: they share one error budget
    budget: float | None = None  # seconds
    patterns: tuple[str, ...] = ()
    only_affected: bool = False
    environments: tuple[str, ...] = ()  # as given to -E
    sufficient_budget: float | None = None  # seconds that should settle what this run left open
    command: str | None = None  # of a program. Each of its runs measures all rows at once


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed(OfSeries):
    """What the measuring found of one of a suite's rows, beside its rounds."""

    benchmark: str
    params: Params
    machine: str
    environment: str
    unit: str
    has_run: bool = True
    is_left_out: bool = False  # by --affected
    affected: bool | None = None
    causes: tuple[RowCause, ...] = ()
    profile: Profile | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class InPairs:
    """Two commits measured in turns. Group i of a result's samples is round i, on both sides."""

    pairs: tuple[tuple[Run, Run], ...]  # base and head, for each environment
    shard: Shard = field(default_factory=Shard)
    settings: Settings


@dataclass(frozen=True, slots=True, kw_only=True)
class Measurement(InPairs):
    """All that was measured, with no verdict."""

    base: Side
    head: Side
    observed: tuple[Observed, ...] = ()
    notes: tuple[str, ...] = ()
    incomplete: str | None = None  # why rows or rounds are missing
    command_options: tuple[str, ...] = ()
    kernel_diff: KernelDiff | None = None

    def with_verdicts(self, comparison: Comparison) -> "PairedRun":
        return PairedRun(
            pairs=self.pairs, shard=self.shard, settings=self.settings, comparison=comparison
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class PairedRun(InPairs):
    """What is stored of a measurement: its rounds, and the verdicts that were given."""

    comparison: Comparison

    @property
    def commits(self) -> tuple[str | None, str | None]:
        """Of base and head."""
        return self.comparison.base.commit, self.comparison.heads[0].commit


Record = Run | PairedRun
_Holder = TypeVar("_Holder", bound=Run | InPairs)


def runs_in(record: Record) -> list[Run]:
    return [record] if isinstance(record, Run) else [run for pair in record.pairs for run in pair]


def with_runs(record: _Holder, change: Callable[[Run], Run]) -> _Holder:
    """With `change` applied to the run, or to each run of the pairs."""
    if isinstance(record, Run):
        return cast(_Holder, change(record))
    return replace(record, pairs=tuple((change(old), change(new)) for old, new in record.pairs))


class SideRuns(NamedTuple):
    """A side, and its runs that count as unpaired, oldest first."""

    side: Side
    runs: Sequence[Run] = ()

    @classmethod
    def of(cls, name: str, runs: Sequence[Run]) -> "SideRuns":
        commits = {run.commit for run in runs}
        return cls(Side(name, commits.pop() if len(commits) == 1 else None), runs)


class Levels(NamedTuple):
    """What main's history says of a series at two of its commits."""

    base: float
    head: float
    estimate: Estimate | None  # None where a change between them is not the code's
    notes: tuple[str, ...]  # the changes between them


@dataclass(frozen=True)
class Candidate:
    """All that is known of one head and its base, from which a Comparison is built."""

    base: SideRuns
    head: SideRuns
    paired: Sequence[PairedRun] = ()  # shards and repeats, oldest first
    history: Mapping[Testbed, "History"] = field(default_factory=dict)  # of main, up to the base
    notes: tuple[str, ...] = ()
    measured: Measurement | None = None  # just now. It stands alone: no other shard is due
    deleted: frozenset[CaseKey] = frozenset()  # base's rows that the change is known to delete
    levels: Mapping[tuple[SeriesId, str], Levels] = field(default_factory=dict)  # by unit too
    gaps: tuple[str, ...] = ()  # why its runs cannot clear head

    @classmethod
    def of_paired(cls, *runs: PairedRun) -> "Candidate":
        named = runs[-1].comparison
        return cls(SideRuns(named.base), SideRuns(named.heads[0]), runs)

    @classmethod
    def of_measured(cls, measured: Measurement) -> "Candidate":
        return cls(SideRuns(measured.base), SideRuns(measured.head), measured=measured)

    @property
    def pairs(self) -> list[tuple[Run, Run]]:
        return [pair for one in (*self.paired, self.measured) if one for pair in one.pairs]

    @property
    def head_runs(self) -> list[Run]:
        return [*self.head.runs, *(new for _, new in self.pairs)]

    @property
    def runs(self) -> list[Run]:
        return [*self.base.runs, *self.head.runs, *(run for pair in self.pairs for run in pair)]
