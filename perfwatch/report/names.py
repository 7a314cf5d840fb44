"""Long names made short, without losing what tells them apart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from markupsafe import Markup, escape

_NOT_SHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_PARAMETER = re.compile(r"(\((?=\w+=)|, (?=\w+=)|\)(?: \[.*\])?$)")
_WORD = re.compile(r"[^\W_]{1,12}|.", re.DOTALL)
_BREAK = re.compile(r"(?<=[._/])(?=[^\W\d_])|(?=\()")
# A shared start or end that is no longer than this stays.
SHARED_LENGTH = 15


def one_line(text: str, limit: int) -> str:
    """Shortened in the middle, since kernels' names differ at either end."""
    text = _NOT_SHOWABLE.sub(" ", text)
    if len(text) <= limit:
        return text
    return f"{text[: (limit - 1) // 2]}…{text[len(text) - limit // 2 :]}"


def breakable(name: str) -> Markup:
    """For HTML: a long name wraps between its words."""
    return Markup(_BREAK.sub("<wbr>", escape(name)))


def without_shared_params(names: Iterable[str], limit: int) -> dict[str, str]:
    """A name longer than `limit` loses the parameters that all rows of its benchmark share."""
    short = {name: name for name in names}
    for group in _groups({name: name.partition("(")[0] for name in short}):
        parts = [_PARAMETER.split(name) for name in group]
        shared = set(parts[0]).intersection(*parts[1:])
        for name, (stem, *params) in zip(group, parts, strict=True):
            if len(name) > limit:
                kept = ("…" if "=" in part and part in shared else part for part in params)
                short[name] = stem + re.sub("…(, …)+", "…", "".join(kept))
    return short


def without_shared_ends(names: Sequence[str], limit: int) -> dict[str, str]:
    """If any is longer than `limit`, all lose the words that they start and end with."""
    if len(names) < 2 or max(map(len, names)) <= limit:
        return {name: name for name in names}
    words = [_WORD.findall(name) for name in names]
    start = _alike(words)
    end = _alike([own[start:][::-1] for own in words])
    return {
        name: _elided(own[:start])
        + "".join(own[start : len(own) - end])
        + _elided(own[len(own) - end :])
        for name, own in zip(names, words, strict=True)
    }


def shortened(names: Iterable[str], limit: int) -> dict[str, str]:
    """Each within `limit` characters, unless it would then read like another."""
    whole = without_shared_params(names, limit)
    short = {name: one_line(text, limit) for name, text in whole.items()}
    for group in _groups(short):
        middles = without_shared_ends([whole[name] for name in group], limit)
        short |= {name: one_line(middles[whole[name]], limit) for name in group}
    return short | {name: whole[name] for group in _groups(short) for name in group}


def _groups(keys: Mapping[str, str]) -> list[list[str]]:
    """Of names that have the same key."""
    found = defaultdict(list)
    for name, key in keys.items():
        found[key].append(name)
    return [group for group in found.values() if len(group) > 1]


def _alike(words: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))


def _elided(shared: Sequence[str]) -> str:
    text = "".join(shared)
    return text if len(text) <= SHARED_LENGTH else "…"
