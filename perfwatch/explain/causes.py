"""The one entry: a row and its profiles in, the row with its causes out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from perfwatch.explain.functions import LEAST_SHARE, MOST, Functions
from perfwatch.explain.growth import Yardstick
from perfwatch.explain.kernels import Kernels, source_diff
from perfwatch.explain.moves import under_heads_names
from perfwatch.explain.selection import LEAST_SAMPLES, Selection, selected, under_timer
from perfwatch.explain.stacks import Side, Stacks, flame_frames, rounded
from perfwatch.model import Row, Verdict, units
from perfwatch.model.profiles import (
    ChangedSource,
    Edits,
    Profile,
    RowCause,
    SampledStacks,
    SideProfile,
)

MOST_CAUSES = 5
# The host waits for its kernels, so where they explain this much, it would only repeat them.
SHARE_OF_KERNELS = 0.5
# Causes that explain less than this together may not be why the row is slower.
LEAST_EXPLAINED = 0.25
# A function that grew this many times as much as a timer belongs to another timer.
BEYOND_TIMER = 2
# So many samples a side draw a usable flame graph.
ENOUGH_SAMPLES = 200


class Evidence(NamedTuple):
    profiles: tuple[SideProfile, SideProfile]
    edits: Edits
    sources: Mapping[str, ChangedSource]
    notes: tuple[str, ...] = ()


def with_causes(row: Row, evidence: Evidence) -> Row:
    evidence = _aligned(evidence)
    seconds = _seconds(row, evidence.profiles)
    return _explained(row, evidence, selected(evidence.profiles, seconds), seconds)


def with_causes_in_run(row: Row, evidence: Evidence) -> Row:
    """For one of a program's timers, whose profiles are of whole runs."""
    evidence = _aligned(evidence)
    base, head = evidence.profiles
    run = base.seconds, head.seconds
    selection, own = selected(evidence.profiles, run), None
    if timed := under_timer(selection, row.benchmark, list(head.functions)):
        own = _explained(row, evidence, timed, _seconds(row, evidence.profiles))
        if _has_edited_cause(own):
            return own
    whole = _explained(row, evidence, selection, run, whole_run=True)
    whole = replace(whole, causes=_of_timer(whole.causes, row))
    return whole if own is None or _has_edited_cause(whole) else own


def is_explained(row: Row, profiles: Sequence[SideProfile]) -> bool:
    """Whether another round could add next to nothing."""
    counts = [sum(one.count for one in side.ranks.values()) for side in profiles]
    if not _is_worse(row):
        return min(counts) >= 4 * ENOUGH_SAMPLES
    if not row.causes or row.causes[0].uncertain or row.causes[0].share < MOST:
        return False
    if not row.causes[0].edited:
        # Further samples could only find an edit in what is left.
        return row.causes[0].share > 1 - LEAST_SHARE and min(counts) >= ENOUGH_SAMPLES
    return row.causes[0].kind == "kernel" or not LEAST_SAMPLES <= min(counts) < ENOUGH_SAMPLES


def _aligned(evidence: Evidence) -> Evidence:
    base, head = evidence.profiles
    return evidence._replace(profiles=(under_heads_names(base, head), head))


def _is_worse(row: Row) -> bool:
    return bool(row.ratio) and (row.verdict is Verdict.REGRESSED or row.probably_worse)


def _has_edited_cause(row: Row) -> bool:
    return any(cause.edited and not cause.uncertain for cause in row.causes)


def _seconds(row: Row, profiles: Sequence[SideProfile]) -> tuple[float, float]:
    """What each side's profile is scaled to."""
    if row.unit == units.SECONDS and row.base and row.head and min(row.base, row.head) > 0:
        return row.base, row.head
    base, head = profiles
    if row.higher_is_better and row.ratio and row.ratio > 0:
        return base.seconds, base.seconds / row.ratio  # a throughput
    return base.seconds, head.seconds


def _explained(
    row: Row,
    evidence: Evidence,
    selection: Selection,
    seconds: tuple[float, float],
    *,
    whole_run: bool = False,
) -> Row:
    base, head = evidence.profiles
    samples = (
        (selection.base, selection.head) if selection.fewest else (SampledStacks(), SampledStacks())
    )
    stacks = Stacks(*map(Side, samples, seconds))
    functions = Functions(stacks, evidence.profiles, evidence.sources)
    # A side may have had calls left for more turns than the other.
    rounds = [min(map(len, both)) for both in zip(base.kernels, head.kernels, strict=True)]
    turns = [
        [turn for taken, count in zip(side.kernels, rounds, strict=True) for turn in taken[:count]]
        for side in (base, head)
    ]
    kernels = Kernels(turns, (base.sources, head.sources), evidence.edits)
    profile = Profile(
        frames=flame_frames(stacks, functions.known, _doubt(row)),
        kernels=kernels.times(),
        code_diff=source_diff(base.sources, head.sources),
        whole_run=whole_run,
        notes=(*selection.notes, *evidence.notes),
    )
    slowdown = seconds[1] - seconds[0]
    if not (_is_worse(row) and slowdown > 0 and seconds[0] > 0):
        return replace(row, profile=profile)
    yardstick = Yardstick(slowdown, slowdown / seconds[0], rounds)
    found = list(kernels.causes(yardstick, functions))
    if _growth(found) < SHARE_OF_KERNELS * slowdown:
        on_host = functions.causes(slowdown)
        if kernels.seconds > SHARE_OF_KERNELS * seconds[1]:
            # Otherwise it is only where the host happens to wait.
            on_host = [one for one in on_host if one.edited and not one.uncertain]
            found = found if found or on_host else kernels.likeliest(seconds, functions)
        found += [one for one in on_host if not (one.uncertain and found)]
    if not any(cause.edited for cause in found):
        profile = replace(profile, notes=(*profile.notes, *functions.edits_note()))
    is_too_little = _growth(found) < LEAST_EXPLAINED * slowdown
    whole = max(_growth(found), slowdown)
    causes = [
        replace(
            cause,
            base=rounded(cause.base),
            head=rounded(cause.head),
            share=round((cause.head - cause.base) / whole, 3),
            uncertain=cause.uncertain or is_too_little,
        )
        for cause in found
    ]
    causes.sort(key=lambda cause: (-cause.share, cause.name))
    return replace(
        row, profile=profile, causes=tuple(causes[: 1 if is_too_little else MOST_CAUSES])
    )


def _growth(causes: Sequence[RowCause]) -> float:
    return sum(cause.head - cause.base for cause in causes)


def _doubt(row: Row) -> float:
    """By how much the row's ratio may be off, as a share of base."""
    low, high = row.interval or (1, 1)
    return min((high - low) / 2, 1)


def _of_timer(causes: Sequence[RowCause], row: Row) -> tuple[RowCause, ...]:
    """Where several timers moved, each gets the causes that fit its own growth."""
    if row.unit != units.SECONDS or row.base is None or row.head is None:
        return tuple(causes)
    growth = row.head * (row.head_calls or 1) - row.base * (row.base_calls or 1)
    kept: list[RowCause] = []
    for cause in causes:
        if _growth([cause]) < BEYOND_TIMER * growth and _growth(kept) < MOST * growth:
            kept.append(cause)
    # Too little means that the timer gives the time of one call, and no number of calls.
    return tuple(kept or causes)
