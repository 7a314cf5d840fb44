"""Puts back an inlined function that py-spy has lost.

It looks up the address that a call returns to. Where the call is the last thing that an inlined
function does, that lies in its caller, or in the next function that is inlined there.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from perfwatch.explain.outline import is_compiled
from perfwatch.model.profiles import ProfiledFunction

Frame = tuple[ProfiledFunction, int]
# The C library's own names for a function, as __remainder_finite, tanhf64 or qsort_r.
_DECORATION = re.compile(r"^_+|(_finite|f64|_r)$")
# The compiler also calls these where the source does not.
_IMPLICIT = re.compile(r"_*mem(cpy|move|set)")


def with_inlined(frames: Iterable[Frame], defined: Mapping[str, ProfiledFunction]) -> list[Frame]:
    """`defined` has the functions that may be lost, by `bare_name`."""
    kept: list[Frame] = []
    for function, line in frames:
        if kept and _cannot_call(kept[-1][0], function):
            for depth in range(len(kept), max(0, len(kept) - 2), -1):
                inlined = (defined[name] for name in _calls(kept[depth - 1][0]) if name in defined)
                lost = [(one, at) for one in inlined if (at := _line_of_call(one, function))]
                if len(lost) == 1:
                    kept[depth:] = lost
                    break
        kept.append((function, line))
    return kept


def bare_name(function: ProfiledFunction) -> str:
    return function.name.rpartition("::")[2]


def _cannot_call(caller: ProfiledFunction, callee: ProfiledFunction) -> bool:
    is_known = bool(caller.text) and is_compiled(caller.file) and not _IMPLICIT.match(callee.name)
    return is_known and caller.key != callee.key and not _line_of_call(caller, callee)


def _line_of_call(caller: ProfiledFunction, callee: ProfiledFunction) -> int | None:
    calls, name = _calls(caller), bare_name(callee)
    return calls.get(name) or calls.get(_DECORATION.sub("", name))


@lru_cache(maxsize=4096)
def _calls(function: ProfiledFunction) -> dict[str, int]:
    lines = enumerate(function.text.split("\n"), function.line)
    found = {name: at for at, text in lines for name in re.findall(r"(\w+)\s*\(", text)}
    found.pop(bare_name(function), None)
    return found
