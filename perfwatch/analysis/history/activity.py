"""Which series and machines are still measured. Positions count main's measured commits."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import cached_property

from perfwatch.model.history import Commit

# A series that was left out of so many of its machine's latest commits is dropped.
MISSED_COMMITS = 10
# A machine that is so far behind main counts as abandoned.
ABANDONED_AFTER = timedelta(days=180)


class Activity:
    """Add every testbed first, and then ask."""

    def __init__(self, commits: Sequence[Commit], retired: Collection[str]) -> None:
        self._commits, self._retired = commits, retired
        self._measured: dict[str, set[int]] = defaultdict(set)

    def add(self, machine: str, positions: Sequence[int]) -> None:
        self._measured[machine].update(positions[-MISSED_COMMITS:])

    @cached_property
    def abandoned(self) -> set[str]:
        newest = self._commits[-1].date if self._commits else None
        last = {name: self._commits[max(at)].date for name, at in self._measured.items()}
        return {
            name for name, day in last.items() if day and newest and newest - day > ABANDONED_AFTER
        }

    def is_dropped(self, machine: str, last_position: int) -> bool:
        """Whether the machine went on without a series whose last result is there."""
        return sum(at > last_position for at in self._measured[machine]) >= MISSED_COMMITS

    def has_ended(self, machine: str, last_position: int) -> bool:
        is_gone = machine in self._retired or machine in self.abandoned
        return is_gone or self.is_dropped(machine, last_position)
