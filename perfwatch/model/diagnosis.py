"""What `init` and `doctor` return."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Check:
    subject: str
    health: Health
    finding: str
    advice: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class RowNoise:
    """One row, measured against itself. Figures are in percent."""

    name: str
    rounds: int
    noise: float  # of one round
    smallest_seen: float | None  # None if not even three times as slow would be


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    format: Literal[1] = 1
    checks: tuple[Check, ...]
    rows: tuple[RowNoise, ...] = ()
    seen_within: int | None = None  # the rounds that `smallest_seen` is for

    @property
    def failed(self) -> bool:
        return any(check.health is Health.FAILED for check in self.checks)


@dataclass(frozen=True, slots=True, kw_only=True)
class Initialised:
    written: tuple[Path, ...]
    kept: tuple[Path, ...]  # they were there already, with other content
    imported: int  # values from asv's results
    problems: tuple[str, ...]  # result files that could not be read
    to_do: tuple[str, ...]
