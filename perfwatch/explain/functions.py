"""The functions under which the time grew. A sample counts for the innermost edit on its stack."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from perfwatch.explain.edits import MODULE, FunctionEdit, Hunk, function_edits
from perfwatch.explain.stacks import ERRORS, Part, Stacks, rounded
from perfwatch.model.profiles import (
    MAX_NAME_LENGTH,
    Caller,
    ChangedSource,
    Key,
    RowCause,
    SideProfile,
    Stack,
)

# A cause explains at least the first of these shares of the slowdown.
LEAST_SHARE, HALF, MOST = 0.1, 0.5, 0.7
# Its share of the profile must rise too, by this many standard errors. Otherwise anything large
# would be named for a slowdown that the profile does not show.
RISE, NEARLY_ALL = 2, 0.9
# Unedited functions are many, so one of them stands out by chance more often.
ERRORS_UNEDITED = 4.5
OTHER_CALLS = 1.05
MOST_CALLERS, MOST_CALLEES, LEAST_SHARE_OF_CALLEE = 8, 3, 0.2
MOST_UNEDITED, MOST_DIFF_LINES = 3, 8
# A library's unnamed code and its inner functions tell a reader nothing.
_INNER = re.compile(r"\.so\b|(^|::)__\w+::|::_")

# The position of the function that a stack counts for, if it counts.
Position = Callable[[Stack], int | None]


class Owner(NamedTuple):
    """The edit that a stack counts for."""

    position: int
    key: Key


class Functions:
    def __init__(
        self,
        stacks: Stacks,
        profiles: tuple[SideProfile, SideProfile],
        sources: Mapping[str, ChangedSource],
    ) -> None:
        self._stacks, self._calls = stacks, [side.calls for side in profiles]
        self._calls_by_caller = [side.calls_by_caller for side in profiles]
        self.known = profiles[0].functions | profiles[1].functions
        self.edited = function_edits(sources, profiles[0].functions, profiles[1].functions)
        self._whole = stacks.parts(lambda stack: {key for key, _ in stack})
        self._yielding = set(filter(self._yields_to_caller, self.edited.keys() & self._whole))
        self._passing_on = self._find_passing_on()
        self._wrapped = self._find_wrapped()
        self._owner = cache(self._find_owner)

    def caller(self, key: Key) -> Caller:
        function = self.known[key]
        name, file = function.name[:MAX_NAME_LENGTH], function.file
        return Caller(name=name, file=file, line=function.line, edited=key in self.edited)

    def edits_note(self) -> list[str]:
        """For where none is above the growth. An edit can slow other code, as by its result."""
        ran = [self.known[key] for key in sorted(self.edited) if key[1] != MODULE]
        names = ", ".join(f"{one.name} ({one.file}:{one.line})" for one in ran)
        return (
            [f"Edited functions that ran elsewhere: {names}."]
            if 0 < len(ran) <= MOST_CALLEES
            else []
        )

    def _yields_to_caller(self, key: Key) -> bool:
        """An edit answers for the functions that it adds, and for calling one more often."""
        edit, part = self.edited[key], self._whole[key]
        if edit.is_one_sided:
            return True
        if edit.is_redecorated or not all(self._calls):
            return False
        before, after = (calls[key].outer if key in calls else 0 for calls in self._calls)
        if max(before, after) <= OTHER_CALLS * min(before, after):
            return False
        return not before or abs(part.base * (after / before - 1)) > abs(part.growth) / 2

    def _find_passing_on(self) -> set[Key]:
        """The functions of one side that do next to nothing but call another such."""
        sided = {key for key, edit in self.edited.items() if edit.is_one_sided}
        calls = self._stacks.parts(
            lambda stack: {(a, b) for (a, _), (b, _) in pairwise(stack) if {a, b} <= sided}
        )
        return {
            caller
            for (caller, _), part in calls.items()
            if abs(part.growth) > NEARLY_ALL * abs(self._whole[caller].growth)
        }

    def _find_wrapped(self) -> dict[tuple[Key, Key], Key]:
        """By a caller and the wrapper that it now calls: the function with the new decorator."""
        base, head = self._calls_by_caller
        new = head.keys() - base.keys()
        decorated = {key for key, edit in self.edited.items() if edit.is_redecorated}
        wrappers = [(wrapper, key) for wrapper, key in sorted(new) if key in decorated]
        return {
            (caller, wrapper): key
            for wrapper, key in wrappers
            for caller, callee in new
            if callee == wrapper and (caller, key) in base
        }

    def _keys(self, stack: Stack) -> list[Key]:
        """A new decorator's wrapper stands for the function that it wraps."""
        keys = [key for key, _ in stack]
        return keys[:1] + [self._wrapped.get(call, call[1]) for call in pairwise(keys)]

    def _find_owner(self, stack: Stack) -> Owner | None:
        edited = [Owner(at, key) for at, key in enumerate(self._keys(stack)) if key in self.edited]
        if firm := [one for one in edited if one.key not in self._yielding]:
            return firm[-1]
        working = [one for one in edited if one.key not in self._passing_on]
        return next(iter(working or edited), None)

    def causes(self, slowdown: float) -> list[RowCause]:
        """Those that stand out. Where none does, the largest growth, as uncertain."""
        owned = self._stacks.parts(lambda stack: [one.key] if (one := self._owner(stack)) else [])
        found = [(key, part, self._as_owner(key)) for key, part in owned.items()]
        found += self._unedited()
        found = [one for one in found if one[1].growth > LEAST_SHARE * slowdown]
        rising = {key: part.rise for key, part, _ in found if key in self.edited and part.rise > 1}
        if clear := [one for one in found if self._stands_out(*one, slowdown, rising)]:
            return [self._cause(*one) for one in clear]

        def likelihood(key: Key, part: Part) -> tuple[float, float]:
            """An edit is the likelier cause, unless far more has grown elsewhere."""
            return rising.get(key, 0), part.growth * (2 if key in self.edited else 1)

        found.sort(key=lambda one: likelihood(*one[:2]), reverse=True)
        return [self._cause(*one, uncertain=True) for one in found[:1]]

    def _as_owner(self, key: Key) -> Position:
        def position(stack: Stack) -> int | None:
            owner = self._owner(stack)
            return owner.position if owner and owner.key == key else None

        return position

    def _unedited(self) -> Iterator[tuple[Key, Part, Position]]:
        """Outside any edit: the deepest function that has most of the growth, then of the rest."""
        taken: frozenset[Key] = frozenset()
        for _ in range(MOST_UNEDITED):

            def keys(stack: Stack, taken: frozenset[Key] = taken) -> list[Key]:
                found = [key for key, _ in stack]
                return found if self._owner(stack) is None and taken.isdisjoint(found) else []

            parts = self._stacks.parts(lambda stack: set(keys(stack)))
            largest = max((part.growth for part in parts.values()), default=0)
            if largest <= 0:
                return
            depths = {
                key: depth
                for stack, _ in sorted(self._stacks.head.stacks, key=lambda one: one[1])
                for depth, key in enumerate(keys(stack))
            }
            grown = [key for key, part in parts.items() if part.growth >= MOST * largest]
            best = min(
                grown, key=lambda key: (not key[0], round(parts[key].head, 12), -depths[key])
            )

            def position(
                stack: Stack, key: Key = best, keys: Callable[[Stack], list[Key]] = keys
            ) -> int | None:
                return found.index(key) if key in (found := keys(stack)) else None

            yield best, parts[best], position
            taken |= {best}

    def _stands_out(
        self, key: Key, part: Part, position: Position, slowdown: float, rising: Collection[Key]
    ) -> bool:
        """`rising` are the edits whose share of the profile may have risen."""
        if key in self.edited and self._in_added_calls(position) > HALF * slowdown:
            return True
        if part.growth < (ERRORS if key in self.edited else ERRORS_UNEDITED) * part.error:
            return False
        # An edit around most of the work gets most of any growth, so it needs to have no rival.
        is_alone = key in self.edited and all(other == key for other in rising)
        if part.rise > RISE or (is_alone and part.growth > MOST * slowdown):
            return True
        # A share cannot rise where the function's own code is all of the profile.
        own = (
            seconds
            for stack, seconds in self._stacks.head.stacks
            if (at := position(stack)) is not None and not any(k[0] for k, _ in stack[at + 1 :])
        )
        return sum(own) > NEARLY_ALL * self._stacks.head.seconds

    def _in_added_calls(self, position: Position) -> float:
        """The growth that counts show, which have no noise: in calls that it adds, less others."""
        seconds = 0.0
        for side, sign in zip(self._stacks, (-1, 1), strict=True):
            for stack, time in side.stacks:
                if (at := position(stack)) is None or not stack[at + 1 :]:
                    continue
                other, own = (self._counts_from(stack[at][0], stack[at + 1][0]) or (0, 0))[::sign]
                if own > other:
                    seconds += sign * time * (1 - other / own)
        return seconds

    def _cause(self, key: Key, part: Part, position: Position, uncertain: bool = False) -> RowCause:
        way, grown, lines = self._context(position, part.growth)
        grown, calls = [one for one in grown if one != key], self._counts(key)
        cause = RowCause(
            kind="function",
            name=self.known[key].name[:MAX_NAME_LENGTH],
            base=part.base,
            head=part.head,
            share=0,
            edited=False,
            base_calls=calls[0] if calls else None,
            head_calls=calls[1] if calls else None,
            callers=tuple(map(self.caller, way[::-1][:MOST_CALLERS])),
            callees=tuple(self._qualified(one)[:MAX_NAME_LENGTH] for one in grown),
            callee_calls=self._counts_from(key, grown[0]) if grown else None,
            uncertain=uncertain,
        )
        return self.placed_at(cause, key, lines)

    def placed_at(
        self, cause: RowCause, key: Key, lines: Mapping[int, float] | None = None
    ) -> RowCause:
        """With a function's place, and its edit. `lines` has head's seconds in each."""
        function, edit, lines = self.known[key], self.edited.get(key), lines or {}
        hunks = _hunks_by_time(edit, lines) if edit else []
        dependency = edit.dependency if edit else None
        return replace(
            cause,
            file=function.file or None,
            line=function.line or None,
            end_line=function.end_line or None if function.in_repository else None,
            edited=edit is not None,
            edit_file=edit.file if edit else None,
            edit_line=_slowest_line(hunks[0], lines) or None if hunks else None,
            diff=_diff(hunks, lines),
            package=dependency.name if dependency else None,
            versions=dependency.versions if dependency else None,
        )

    def _context(
        self, position: Position, growth: float
    ) -> tuple[tuple[Key, ...], list[Key], dict[int, float]]:
        """The calls that lead to most of the growth, what grew below, and head's time by line."""
        ways: dict[tuple[Key, ...], float] = defaultdict(float)
        lines: dict[int, float] = defaultdict(float)
        callees, below = defaultdict[Key, float](float), defaultdict[Key, float](float)
        depths: dict[Key, int] = {}
        for side, sign in zip(self._stacks, (-1, 1), strict=True):
            for stack, seconds in side.stacks:
                if (at := position(stack)) is None:
                    continue
                keys = [key for key, _ in stack]
                ways[tuple(keys[: keys.index(keys[at])])] += sign * seconds
                if side is self._stacks.head:
                    lines[stack[at][1]] += seconds
                if keys[at + 1 :]:
                    callees[keys[at + 1]] += sign * seconds
                for depth, key in enumerate(dict.fromkeys(keys[at + 1 :])):
                    below[key], depths[key] = below[key] + sign * seconds, depth
        # What it called, and then the narrowest function that still has half of the growth.
        grown = [key for key in callees if callees[key] > LEAST_SHARE_OF_CALLEE * growth]
        grown.sort(key=callees.__getitem__, reverse=True)
        wide = (key for key in below if below[key] > HALF * growth and not _INNER.search(key[1]))
        narrowest = sorted(wide, key=lambda key: (round(below[key], 12), -depths[key]))[:1]
        grown = grown[: MOST_CALLEES - 1] + narrowest
        return max(ways, key=ways.__getitem__), list(dict.fromkeys(grown)), lines

    def _counts(self, key: Key) -> tuple[float, float] | None:
        if not (all(self._calls) and any(key in calls for calls in self._calls)):
            return None
        base, head = (rounded(calls[key].all) if key in calls else 0 for calls in self._calls)
        return base, head

    def _counts_from(self, caller: Key, callee: Key) -> tuple[float, float] | None:
        base, head = (rounded(calls.get((caller, callee), 0)) for calls in self._calls_by_caller)
        return (base, head) if all(self._calls) and (base or head) else None

    def _qualified(self, key: Key) -> str:
        """Another package's Python function has that package's name before its own."""
        file, name = key
        package = re.split(r"[/.>]", file.removeprefix("<frozen "))[0]
        is_foreign = file.endswith((".py", ">")) and not self.known[key].in_repository
        return f"{package}.{name}" if is_foreign and package.isidentifier() else name


def _hunks_by_time(edit: FunctionEdit, lines: Mapping[int, float]) -> list[Hunk]:
    """Those whose lines take much of the time; else all, from the nearest before the slowest."""
    slowest, total = max(lines, key=lines.__getitem__, default=0), sum(lines.values())

    def seconds(hunk: Hunk) -> float:
        return sum(lines.get(number, 0) for number in hunk.added)

    def order(hunk: Hunk) -> tuple[bool, bool, int]:
        is_reindented = [*map(str.strip, hunk.removed)] == [*map(str.strip, hunk.added.values())]
        return is_reindented, hunk.line > slowest, abs(hunk.line - slowest)

    slow = [one for one in edit.hunks if seconds(one) > LEAST_SHARE * total and not order(one)[0]]
    return sorted(slow, key=seconds, reverse=True) or sorted(edit.hunks, key=order)


def _slowest_line(hunk: Hunk, lines: Mapping[int, float]) -> int:
    return max(hunk.added, key=lambda number: lines.get(number, 0), default=hunk.line)


def _diff(hunks: list[Hunk], seconds: Mapping[int, float]) -> tuple[str, ...]:
    """The first of them, in part if need be, and as many more as fit."""
    signs, lines, half = "", list[str](), MOST_DIFF_LINES // 2
    for hunk in hunks:
        removed = hunk.removed[: max(half, MOST_DIFF_LINES - len(hunk.added))]
        room, slowest = MOST_DIFF_LINES - len(removed), _slowest_line(hunk, seconds)
        start = max(0, sum(number <= slowest for number in hunk.added) - room)
        added = list(hunk.added.values())[start : start + room]
        if len(lines) + len(removed) + len(added) > MOST_DIFF_LINES:
            break
        signs += "-" * len(removed) + "+" * len(added)
        lines += [*removed, *added]
    texts = textwrap.dedent("\n".join(lines)).split("\n")
    return tuple(
        f"{sign} {text}"[:MAX_NAME_LENGTH] for sign, text in zip(signs, texts, strict=False)
    )
