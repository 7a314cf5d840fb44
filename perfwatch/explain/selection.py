"""Which of a profile's samples stand for a row: one rank's, or those under a timer's function."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from perfwatch.model import units
from perfwatch.model.profiles import WAITING_FOR_RANKS, Key, SampledStacks, SideProfile, Stack

# Fewer samples than this show next to nothing.
LEAST_SAMPLES = 30
# Traced times are no samples. They count as this many, which allows for the tracing's overhead.
TRACED_AS_SAMPLES = 2000
TOO_FEW = "It gave too few samples to show where its time goes."
TRACED = (
    "There were too few samples, so the times are cProfile's: they overstate code that makes many "
    "calls, and callers beyond the direct one are only the likeliest."
)


class Selection(NamedTuple):
    base: SampledStacks
    head: SampledStacks
    notes: tuple[str, ...] = ()

    @property
    def fewest(self) -> int:
        return min(self.base.count, self.head.count)


def selected(profiles: Sequence[SideProfile], seconds: tuple[float, float]) -> Selection:
    """Of MPI ranks, the one whose work grew most: the others only wait longer for it."""
    base, head = (side.ranks for side in profiles)
    ranks = [rank for rank in head if rank is not None and rank in base]
    if len(ranks) > 1:

        def waiting(rank: int) -> tuple[float, float]:
            return _waiting(base[rank]) * seconds[0], _waiting(head[rank]) * seconds[1]

        ranks.sort(key=lambda rank: waiting(rank)[1] - waiting(rank)[0])
        own, other = (
            " → ".join(units.format_value(time, units.SECONDS) for time in waiting(rank))
            for rank in (ranks[0], ranks[-1])
        )
        note = (
            f"This is rank {ranks[0]} of {len(ranks)}, whose work grew most. Its time waiting in "
            f"MPI: {own}; that of rank {ranks[-1]}: {other}."
        )
        return Selection(base[ranks[0]], head[ranks[0]], (note,))
    rank, none = next(iter(ranks), None), SampledStacks()
    found = Selection(base.get(rank, none), head.get(rank, none))
    if found.fewest < LEAST_SAMPLES and all(side.traced for side in profiles):
        before, after = (SampledStacks(side.traced, TRACED_AS_SAMPLES) for side in profiles)
        return Selection(before, after, (TRACED,))
    return found if found.fewest >= LEAST_SAMPLES else Selection(none, none, (TOO_FEW,))


def _waiting(samples: SampledStacks) -> float:
    return _share(samples, lambda stack: stack[-1][0] == WAITING_FOR_RANKS)


def _share(samples: SampledStacks, counts: Callable[[Stack], bool]) -> float:
    weights = [item for batch in samples.batches for item in batch.items()]
    total = sum(weight for _, weight in weights)
    return sum(weight for stack, weight in weights if counts(stack)) / (total or 1)


def under_timer(selection: Selection, timer: str, functions: Sequence[Key]) -> Selection | None:
    """The samples of the function that has the timer's name, if there is one."""
    names = [name.lower() for name in re.split(r"[/.:<>,\s]+", timer) if name]
    # Of "model/advect" the last part is the timer. Of "BM_copy<float>" the first is the function.
    for name in reversed(names):
        named = {key for key in functions if key[0] and name in _own_names(key[1])}
        base, head = (_under(samples, named) for samples in (selection.base, selection.head))
        if min(base.count, head.count) >= LEAST_SAMPLES:
            return Selection(base, head, selection.notes)
    return None


def _own_names(function: str) -> list[str]:
    """Without its scopes. One that a macro defines has the macro's arguments for names."""
    if macro := re.fullmatch(r"[\w:]+\((.+)\).*", function):
        return re.findall(r"\w+", macro[1].lower())[:2][-1:]
    return re.split(r"\.|::", function.lower())[-1:]


def _under(samples: SampledStacks, roots: set[Key]) -> SampledStacks:
    batches: list[Mapping[Stack, float]] = []
    for batch in samples.batches:
        kept: dict[Stack, float] = defaultdict(float)
        for stack, weight in batch.items():
            if depths := [depth for depth, (key, _) in enumerate(stack) if key in roots]:
                kept[stack[depths[0] :]] += weight
        batches.append(kept)
    share = _share(samples, lambda stack: any(key in roots for key, _ in stack))
    return SampledStacks(batches, round(share * samples.count))
