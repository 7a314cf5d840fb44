"""What a call's threads did in each of its slices, and how much of that time was its own."""

from operator import add
from typing import NamedTuple

from perfwatch.measure.workers.threads import Tree

# A call is serial if one thread alone is ready for this share of it. A pool's threads may spin for
# a moment, as OpenBLAS's do at an import. The sides' other threads may differ by the second share.
SERIAL_SHARE, OTHERS_SHARE = 0.9, 0.02


class _Slice(NamedTuple):
    start: float
    end: float
    ran: float  # the seconds of its busiest thread
    queued: float  # in which that waited for a core
    others: float  # those of all other threads
    shared: float  # the most of its length in which those can have run

    @property
    def busy(self) -> float:
        """The most of its length in which any of its threads can have run."""
        return max(self.ran, min(self.ran + self.others, self.end - self.start))


class Usage:
    def __init__(self) -> None:
        self.busiest = 0  # the thread, in the last slice
        self.waited = 0.0  # the seconds of the slices that ended with no thread computing
        self._slices: list[_Slice] = []
        self._sums = _Slice(0, 0, 0, 0, 0, 0)

    def add(self, start: float, end: float, before: Tree, after: Tree) -> None:
        gains = {0: (0.0, 0.0)}
        for tid, thread in after.threads.items():
            old = before.threads.get(tid, thread._replace(ran=0, queued=0))
            gains[tid] = thread.ran - old.ran, thread.queued - old.queued
        self.busiest = max(gains, key=lambda tid: gains[tid][0])
        ran, queued = gains[self.busiest]
        others = sum(gain for gain, _ in gains.values()) - ran
        self._slices.append(_Slice(start, end, ran, queued, others, min(others, end - start)))
        self._sums = _Slice(*map(add, self._sums, self._slices[-1]))

    @property
    def cpu_seconds(self) -> float:
        return self._sums.ran + self._sums.others

    @property
    def runs_one_thread(self) -> bool:
        """In the last slice."""
        return all(last.others <= OTHERS_SHARE * last.ran for last in self._slices[-1:])

    def _is_serial_like(self, other: "Usage") -> bool:
        sums, seconds = self._sums, self._sums.end - self._sums.start
        ready = min(seconds, sums.ran + sums.queued + self.waited)
        is_alike = abs(sums.shared - other._sums.shared) <= OTHERS_SHARE * seconds
        return is_alike and ready - sums.shared >= SERIAL_SHARE * seconds

    def own_share(self, start: float, end: float, other_side: "Usage") -> float:
        """Of its slices between these moments, the part in which no other process had its core.

        It is 1 unless both sides are serial alike: threads may also wait for each other's cores.
        """
        inside = [one for one in self._slices if start < one.end and one.start < end]
        if not (inside and self._is_serial_like(other_side) and other_side._is_serial_like(self)):
            return 1
        given = sum(one.end - one.start for one in inside)
        # `queued` is too high, since a thread needs a core to stop. `busy` lacks the short sleeps.
        busy = sum(one.busy for one in inside) + self.waited
        return min(1, max(busy, given - sum(one.queued for one in inside)) / given)
