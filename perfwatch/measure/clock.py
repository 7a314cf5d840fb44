"""The time that counts against the budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class BudgetClock:
    """Seconds spent measuring. Compiling and waiting for a failure do not count."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = limit
        self._start = time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._start

    @property
    def deadline(self) -> float:
        return float("inf") if self.limit is None else self._start + self.limit

    def charge(self, seconds: float) -> None:
        self._start -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        spent, limit, self.limit = self.spent, self.limit, None
        try:
            yield
        finally:
            self._start, self.limit = time.monotonic() - spent, limit
