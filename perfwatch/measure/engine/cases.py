"""What a suite lists, and the choice among it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from perfwatch.model import CaseKey, Params, case_key, case_name
from perfwatch.model.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """What the engine needs to know of one. A suite's own subclass says how to find it."""

    name: str
    unit: str
    version: str = ""
    is_timed: bool = False  # so that a visit takes many samples
    warms_up: bool = False  # else it may depend on being called no more often than `repeat`
    repeat: float = 0
    group: str = ""  # those of one may be forked from one process, since they would load the same
    needs_own_process: bool = False  # a new one for each sample
    may_read_measurement: bool = False  # its value may come from what `Runner.fill_cache` made
    runs_elsewhere: bool = False  # so which files it runs cannot be seen
    why_no_profile: str | None = None


@dataclass(frozen=True)
class Case:
    """One parameter combination of a benchmark, in the suite at `root`."""

    root: Path
    benchmark: Benchmark
    params: Params = field(default_factory=dict)

    @property
    def key(self) -> CaseKey:
        return case_key(self.benchmark.name, self.params)

    @property
    def name(self) -> str:
        return case_name(self.benchmark.name, self.params)


def compile_patterns(patterns: Sequence[str]) -> list[re.Pattern[str]]:
    return list(map(_compiled, patterns))


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        if re.fullmatch(r"[\w./:-]+\[.+\]", pattern):  # pytest's id, as in test_step[64-3]
            return re.compile(re.escape(pattern))
        raise InputError(f"-b {pattern!r} is not a regular expression: {error}") from error


def name_or_pattern(benchmark: str) -> tuple[str, ...]:
    """The pattern for a row's name, with or without its module, first. It may be no regex."""
    exact = rf"(^|\.|::){re.escape(benchmark)}$"
    with suppress(re.error):
        return exact, re.compile(benchmark).pattern
    return (exact,)
