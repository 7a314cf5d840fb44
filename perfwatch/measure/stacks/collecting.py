"""Adds what one visit to one side gave to that side's profile."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from perfwatch.explain.selection import LEAST_SAMPLES
from perfwatch.measure.stacks.inlined import with_inlined
from perfwatch.measure.stacks.sources import SideSources
from perfwatch.measure.stacks.threads import (
    FOR_DEVICE,
    Places,
    Sampled,
    by_rank,
    is_device_layer,
    is_runner,
)
from perfwatch.measure.workers.messages import Launched, Place, Profiled, Traced
from perfwatch.model.profiles import (
    WAITING_FOR_RANKS,
    Calls,
    Key,
    ProfiledFunction,
    ProfiledKernel,
    SampledStacks,
    SideProfile,
    Stack,
)


@dataclass
class Visit:
    sampled: Sampled
    traced: list[Profiled] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def has_few_samples(self) -> bool:
        """As where py-spy cannot attach, or a long setup comes before each call."""
        mains = [len(thread.stacks) for thread in self.sampled.threads if thread.is_main]
        return min(mains, default=0) < LEAST_SAMPLES


def _traced_stacks(entries: Sequence[Traced]) -> Iterator[tuple[Places, float]]:
    """cProfile knows only direct callers. Above one stands whichever spent most time in it."""
    calls = [
        (_place(entry["place"]), _place(called["place"]), called)
        for entry in entries
        for called in entry["callees"]
    ]
    callers = defaultdict(list)
    for caller, callee, _ in sorted(calls, key=lambda call: -call[2]["seconds"]):
        callers[callee].append(caller)

    @cache
    def way_to(place: Place) -> Places:
        way = {place: None}
        while above := [one for one in callers[place] if one not in way]:
            way[place := above[0]] = None
        return tuple(one for one in reversed(way) if not is_runner(one))

    for caller, callee, called in calls:
        if is_device_layer(callee):
            yield (*way_to(caller), FOR_DEVICE), called["own_seconds"]
        elif not is_runner(callee):
            yield (*way_to(caller), callee), called["own_seconds"]


def add_visit(profile: SideProfile, visit: Visit, sources: SideSources) -> None:
    def function(place: Place) -> ProfiledFunction:
        found = sources.function(place)
        return profile.functions.setdefault(found.key, found)

    @cache
    def stack(places: Places) -> Stack:
        """Frames in a row of one function, as with a comprehension, become the last."""
        found = [(function(place), place[2]) for place in places]
        if any(file.endswith(".py") for _, file, _ in places):  # so they are py-spy's
            found = with_inlined(found, sources.in_changed_files)
        frames: list[tuple[Key, int]] = []
        for one, line in found:
            profile.functions.setdefault(one.key, one)
            if frames and frames[-1][0] == one.key:
                frames.pop()
            frames.append((one.key, line))
        return tuple(frames)

    def kernel(launched: Launched) -> ProfiledKernel:
        places = (place for place in map(_place, launched["callers"]) if not is_runner(place))
        return ProfiledKernel(
            name=launched["name"],
            calls=launched["calls"],
            seconds=launched["seconds"],
            callers=list(dict.fromkeys(map(function, places))),
            parts=[function(_place(part)) for part in launched["parts"]],
        )

    def is_whole(place: Place) -> bool:
        """A comprehension's or a lambda's calls are not those of the function that it is in."""
        return function(place).name.rpartition(".")[2] == place[0]

    def count(entries: Sequence[Traced]) -> None:
        for entry in entries:
            if is_runner(place := _place(entry["place"])):
                continue
            key = function(place).key
            if is_whole(place):
                known = profile.calls.get(key, Calls(0, 0))
                outer = entry["calls"] - entry["recursive"]
                profile.calls[key] = Calls(known.all + entry["calls"], known.outer + outer)
            for called in entry["callees"]:
                if not is_runner(callee := _place(called["place"])) and is_whole(callee):
                    pair, counts = (key, function(callee).key), profile.calls_by_caller
                    counts[pair] = counts.get(pair, 0) + called["calls"]

    def trace(entries: Sequence[Traced]) -> dict[Stack, float]:
        weights: dict[Stack, float] = defaultdict(float)
        for places, seconds in _traced_stacks(entries):
            weights[stack(places)] += seconds
        return weights

    for rank, (batches, samples) in by_rank(visit.sampled.threads).items():
        taken = profile.ranks.setdefault(rank, SampledStacks())
        taken.count += samples
        for batch in batches:
            weights: dict[Stack, float] = defaultdict(float)
            for places, weight in batch.items():
                frames = stack(places)
                if frames[-1] in profile.mpi_calls:
                    frames += ((WAITING_FOR_RANKS, 0),)
                weights[frames] += weight
            taken.batches.append(weights)
    if visit.traced and not profile.calls:
        count(visit.traced[0].get("functions", ()))
    profile.traced += filter(None, (trace(turn.get("functions", ())) for turn in visit.traced))
    turns = visit.sampled.kernels, *(turn["kernels"] for turn in visit.traced)
    profile.kernels.append([list(map(kernel, turn)) for turn in turns])
    profile.seconds, profile.sources = visit.sampled.seconds, visit.sources


def keep_only_mpi_calls(profile: SideProfile) -> None:
    """Of samples with compiled frames, so that later ones need none to show where a rank waits.

    Each such sample stops its rank, for which the others wait: most of their waiting is not real.
    """
    balance: dict[tuple[Key, int], float] = defaultdict(float)
    for batch in (batch for samples in profile.ranks.values() for batch in samples.batches):
        for stack, weight in batch.items():
            for frame in [frame for frame in stack if frame[0][0].endswith(".py")][-1:]:
                balance[frame] += weight if stack[-1][0] == WAITING_FOR_RANKS else -weight
    profile.mpi_calls = frozenset(frame for frame, waited in balance.items() if waited > 0)
    profile.ranks = {}


def _place(listed: Place) -> Place:
    """JSON has made a list of it."""
    name, file, line = listed
    return name, file, line
