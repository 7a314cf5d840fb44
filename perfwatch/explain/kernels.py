"""The kernels and copies that take longer, and the edits behind them."""

import difflib
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from perfwatch.explain.functions import MOST_CALLERS, NEARLY_ALL, Functions
from perfwatch.explain.growth import Growth, Yardstick
from perfwatch.explain.stacks import rounded
from perfwatch.model.profiles import (
    MAX_DIFF_LINES,
    MAX_KERNELS,
    MAX_NAME_LENGTH,
    Edits,
    KernelTime,
    ProfiledKernel,
    RowCause,
)

Sources = Mapping[str, str]
Turn = Sequence[ProfiledKernel]
# A template's line and the line that it generates are at least this alike.
ALIKE = 0.6
# Comparing lines costs their product.
MOST_LINES = 200


def source_diff(base: Sources, head: Sources) -> tuple[str, ...]:
    """Kernels that share a source have it listed once."""
    pairs = {(base.get(name, ""), head.get(name, "")): name for name in sorted({*base, *head})}
    lines = [
        line[: 2 * MAX_NAME_LENGTH]
        for (before, after), name in pairs.items()
        if before and after
        for line in difflib.unified_diff(
            before.splitlines(), after.splitlines(), name, name, n=2, lineterm=""
        )
    ]
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"... and {len(lines) - MAX_DIFF_LINES} more lines"]
    return tuple(lines)


def _by_turn(turns: Sequence[Turn], name: str) -> list[ProfiledKernel]:
    absent = ProfiledKernel(name=name, calls=0, seconds=0)
    return [next((one for one in turn if one.name == name), absent) for turn in turns]


class Kernels:
    def __init__(
        self, turns: Sequence[Sequence[Turn]], sources: Sequence[Sources], edits: Edits
    ) -> None:
        """`turns` and `sources` are base's and head's."""
        self._sources, self._edits = sources, edits
        names = sorted({one.name for side in turns for turn in side for one in turn})
        self._launches = {name: [_by_turn(side, name) for side in turns] for name in names}

    def times(self) -> tuple[KernelTime, ...]:
        found = sorted(map(self._time, self._launches), key=lambda one: -max(one.base, one.head))
        return tuple(found[:MAX_KERNELS])

    def _time(self, name: str) -> KernelTime:
        sides = self._launches[name]
        base, head = (rounded(statistics.median(one.seconds for one in side)) for side in sides)
        calls = [rounded(statistics.mean(one.calls for one in side)) for side in sides]
        name = name[:MAX_NAME_LENGTH]
        return KernelTime(name=name, base=base, head=head, base_calls=calls[0], head_calls=calls[1])

    @property
    def seconds(self) -> float:
        """Of all of them, on head."""
        return sum(self._time(name).head for name in self._launches)

    def causes(self, yardstick: Yardstick, functions: Functions) -> Iterator[RowCause]:
        for name, sides in self._launches.items():
            seconds = np.array([[one.seconds for one in side] for side in sides])
            if growth := yardstick.growth(*seconds):
                yield self._cause(name, growth, functions)

    def likeliest(self, seconds: tuple[float, float], functions: Functions) -> list[RowCause]:
        """For a row whose `seconds` are mostly its kernels', where none stands out.

        An edited kernel that is nearly all of them needs no second proof. Else it is the largest
        growth, as uncertain.
        """
        times = {name: self._time(name) for name in self._launches}
        name = max(times, key=lambda name: times[name].head)
        cause = self._cause(name, Growth(*seconds), functions)
        if cause.edited and times[name].head > NEARLY_ALL * self.seconds:
            return [cause]
        name = max(times, key=lambda name: times[name].head - times[name].base)
        growth = Growth(times[name].base, times[name].head)
        cause = replace(self._cause(name, growth, functions), uncertain=True)
        return [cause] if growth.seconds > 0 else []

    def _cause(self, name: str, growth: Growth, functions: Functions) -> RowCause:
        launch = max(self._launches[name][1], key=lambda launch: launch.calls)
        way, time, edit = launch.callers, self._time(name), self._edited_source(name)
        launcher = way[0] if way else None
        if edit is None and time.head_calls > time.base_calls:
            launcher = next((one for one in way if one.key in functions.edited), launcher)
            if not (launcher and launcher.key in functions.edited):
                edit = self._mention(name)
        place = (launcher.file, launcher.line) if launcher else (None, None)
        end = launcher.end_line if launcher and launcher.in_repository else None
        cause = RowCause(
            kind="kernel",
            name=time.name,
            file=(edit or place)[0],
            line=(edit or place)[1],
            end_line=edit[1] if edit else end,
            base=growth.base,
            head=growth.head,
            share=0,
            edited=bool(edit or (launcher and launcher.key in functions.edited)),
            base_calls=time.base_calls,
            head_calls=time.head_calls,
            callers=tuple(functions.caller(one.key) for one in way[:MOST_CALLERS]),
        )
        part = next((one.key for one in launch.parts if one.key in functions.edited), None)
        return functions.placed_at(cause, part) if part else cause

    def _edited_source(self, name: str) -> tuple[str, int] | None:
        """The edited line that is most like a line by which its generated code differs."""
        base, head = (
            {line.strip() for line in sources.get(name, "\n".join(sources.values())).splitlines()}
            for sources in self._sources
        )
        differing = sorted(base ^ head, key=len, reverse=True)[:MOST_LINES]
        edited = [
            (text.strip(), file, number)
            for file, edit in self._edits.items()
            for number, text in (*edit.added.items(), *edit.removed.items())
            if text.strip()
        ]
        scores = (
            (difflib.SequenceMatcher(None, text, near[0]).ratio(), len(text), file, number)
            for text, file, number in edited[:MOST_LINES]
            if (near := difflib.get_close_matches(text, differing, 1, ALIKE))
        )
        best = max(scores, default=None)
        return best and best[2:]

    def _mention(self, name: str) -> tuple[str, int] | None:
        word = re.compile(rf"\b{re.escape(name)}\b")
        added = ((f, n, text) for f, edit in self._edits.items() for n, text in edit.added.items())
        return next(((file, number) for file, number, text in added if word.search(text)), None)
