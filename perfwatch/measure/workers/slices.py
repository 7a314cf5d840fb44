"""Turns inside a call: two long calls are run a slice at a time, so that they meet the same noise.

A sleep, a device or another node would go on while a call is stopped, and that time would be lost.
So a call is stopped only at a moment when it computes, and never once it reaches outside.
"""

import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle

from perfwatch.measure.workers import addresses, threads
from perfwatch.measure.workers.usage import Usage
from perfwatch.model.ratios import log_ratio

# Each slice refills the cache, which costs both sides alike and so dilutes a change in its use.
# Longer ones share less noise. evaluation/slices.py measures both.
SLICE_SECONDS = 0.01
# A look at many processes takes a core from one of them, so a slice is this many times as long.
LOOKS_A_SLICE = 15
# A call may be found waiting once or for this long, and for this share of its time.
WAITING_SECONDS, WAITING_SHARE = 0.04, 0.02
# Addresses are drawn for a program that allows it in this share of its slices.
DRAWN_SHARE = 0.9
# A call waits for a time of day if pauses cut its CPU time by this much, as a log, and by this many
# times more than they change its length.
LESS_WORK, CLOCK_FACTOR = 0.3, 6


class Call:
    """Goes, in its Timeouts, to whatever waits for a call. By itself it only observes that."""

    def __init__(self, turns: "Turns | None" = None) -> None:
        self.has_ended, self.files = False, threads.OpenFiles()
        self.has_waited = False  # so that its turns were given up
        self.memory = 0  # the most that was seen, in bytes
        self._turns, self._root, self._descriptor = turns, 0, 0
        self._tree, self.usage = threads.Tree(), Usage()
        self._could_be_drawn: list[bool] = []  # for each slice, while it is only observed
        self._length = SLICE_SECONDS
        self.paused = 0.0  # seconds
        self._pauses: list[tuple[float, float]] = []
        self._started = self._now = 0.0
        self._stopped_at: float | None = None

    def follow(self, root: int, descriptor: int, limit: float, deadline: float) -> None:
        """Returns once `descriptor` is readable, the time is up, or there is no more to learn.

        `limit` is for its seconds without the pauses, and `deadline` is on the monotonic clock.
        """
        if self.was_followed or not threads.can_be_seen():
            self.has_ended = False  # a second attempt is not the call that was followed
            return
        self._root, self._descriptor = root, descriptor
        self._limit, self._deadline = limit, deadline
        self._started = self._now = time.monotonic()
        self._tree = threads.look_at(root)
        if self._turns:
            self._turns.join(self)
            return
        while not (self.has_ended or self.files.reach_outside or self.is_late):
            self.run_slice()
            if self.usage.busiest not in (0, root):
                started = self._tree.processes[1:]
                self._could_be_drawn.append(addresses.can_be_drawn(started, self.usage.busiest))

    @property
    def was_followed(self) -> bool:
        return bool(self._root)

    @property
    def is_in_turns(self) -> bool:
        return self._turns is not None

    @property
    def allows_draw(self) -> bool:
        """Whether a program may get the round's addresses. In turns both sides do, or neither."""
        if self._turns:
            return all(usual.allows_draw for usual in self._turns.usual.values())
        return sum(self._could_be_drawn) > DRAWN_SHARE * len(self._could_be_drawn)

    @property
    def is_late(self) -> bool:
        return self.seconds - self.paused > self._limit or self._now > self._deadline

    @property
    def seconds(self) -> float:
        """So far, with the pauses."""
        return self._now - self._started

    @property
    def only_computed(self) -> bool:
        """Whether it was followed to its end, and its time was its own CPU time."""
        return self.has_ended and self.keeps_computing()

    def keeps_computing(self, usual_seconds: float = 0) -> bool:
        seconds = max(usual_seconds, self.seconds - self.paused)
        allowed = max(WAITING_SECONDS, 1.5 * self._length) + WAITING_SHARE * seconds
        return self.usage.waited <= allowed and not self.files.reach_outside

    @property
    def core(self) -> int | None:
        """Where its busiest thread ran last."""
        thread = self._tree.threads.get(self.usage.busiest)
        return thread.core if thread else None

    def own_seconds(self, seconds: float, ended: float) -> float:
        """What remains of `seconds` on a wall clock, which `ended` on the monotonic one.

        The pauses go, and where that can be told, the time in which other processes had its core.
        """
        start = ended - seconds
        seconds -= sum(max(0, min(ended, to) - max(start, at)) for at, to in self._pauses)
        other = self._turns.other(self) if self._turns else self
        return seconds * self.usage.own_share(start, ended, other.usage)

    def run_slice(self) -> bool:
        """Whether it may be stopped now: it computes, or has ended."""
        self.has_ended = self._ends_within(self._length)
        looking = time.thread_time()
        before, self._tree = self._tree, threads.look_at(self._root)
        self.files.look_at(self._tree.processes)
        self._length = max(SLICE_SECONDS, LOOKS_A_SLICE * (time.thread_time() - looking))
        self.memory = max(self.memory, self._tree.memory)
        start, self._now = self._now, time.monotonic()
        if self.has_ended:
            return True
        self.usage.add(start, self._now, before, self._tree)
        # Threads are read one by one, so a look can miss the work while it is handed over.
        if self._tree.is_computing or threads.look_at(self._root).is_computing:
            return True
        self.has_ended = self._ends_within(0)
        self.usage.waited += 0 if self.has_ended else self._length
        return self.has_ended

    def _ends_within(self, seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])

    def stop(self) -> None:
        self._stopped_at = time.monotonic()
        self._signal(signal.SIGSTOP)

    def resume(self, core: int | None = None) -> None:
        """A lone thread goes on on `core`, since a VM's cores differ. It is free to leave it."""
        if self._stopped_at is None:
            return
        if not self.has_ended:
            self._now = time.monotonic()
            self._pauses.append((self._stopped_at, self._now))
            self.paused += self._now - self._stopped_at
        self._stopped_at = None
        with ExitStack() as cleanup:
            if core is not None and self.core not in (None, core) and self.usage.runs_one_thread:
                cleanup.enter_context(threads.confined(self.usage.busiest, core))
            self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        """The group has the processes that are new, and the tree those that have left it."""
        for target in (-self._root, *self._tree.processes):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)


def goes_by_clock(undisturbed: Call, in_turns: Call) -> bool:
    """Whether it did less work for being paused, and took no longer, like a loop on a clock."""
    work = log_ratio(in_turns.usage.cpu_seconds, undisturbed.usage.cpu_seconds)
    length = abs(log_ratio(undisturbed.seconds, in_turns.seconds))
    return work > max(LESS_WORK, CLOCK_FACTOR * length)


def share_a_file(calls: Sequence[Call]) -> bool:
    """Whether both write to one, so that they must not run at once."""
    return bool(calls[0].files.written & calls[1].files.written)


class Turns:
    """Two calls in turns. The second is started and awaited while the first is awaited."""

    def __init__(self, undisturbed: Sequence[Call]) -> None:
        """`undisturbed` has an observed call of each side."""
        self.calls = Call(self), Call(self)
        self.usual = dict(zip(self.calls, undisturbed, strict=True))
        self._is_given_up = False

    def run(self, first: Callable[[Call], None], second: Callable[[Call], None]) -> bool:
        """Each makes its side's call. If this is False, those ran together and show nothing."""
        self._start_second = partial(second, self.calls[1])
        first(self.calls[0])
        has_ended = all(call.has_ended for call in self.calls)
        return has_ended and not self._is_given_up

    def join(self, started: Call) -> None:
        try:
            if started is self.calls[0]:
                self._take_turn(started)
                if not self._is_given_up:
                    self._start_second()
                return
            for call in cycle(reversed(self.calls)):
                if self._is_given_up or all(one.has_ended for one in self.calls):
                    return
                if not call.has_ended:
                    self._take_turn(call)
        finally:
            for call in self.calls:
                call.resume()

    def other(self, call: Call) -> Call:
        return self.calls[call is self.calls[0]]

    def _take_turn(self, call: Call) -> None:
        other = self.other(call)
        call.resume(other.core)
        while not self._is_given_up:
            may_stop = call.run_slice()
            call.has_waited = not call.keeps_computing(self.usual[call].seconds)
            self._is_given_up = call.is_late or call.has_waited or share_a_file(self.calls)
            if may_stop and not self._is_given_up:
                if not other.has_ended:
                    call.stop()  # also at its end, since its threads may spin
                return
