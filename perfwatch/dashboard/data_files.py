"""Data that pages load on demand. A file is a script, since `fetch` fails on file://."""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

from perfwatch.report.addresses import digest

File = tuple[str, str]  # the relative path, and the text
PART_BYTES = 500_000
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Deferred(NamedTuple):
    """A text that need not be made where the site's folder has it, from the same inputs."""

    inputs: str  # all that it depends on, or a digest of that
    render: Callable[[], str]


SiteFile = tuple[str, str | Deferred]


def data_file(content: object, path: str | None = None) -> File:
    """By default it is named by its content, so no cache can give a new page old data."""
    return _named(_script(_encode(content)), path)


def deferred_data(inputs: str, content: Callable[[], object]) -> SiteFile:
    return f"data/{inputs[:12]}.js", Deferred(inputs, lambda: _script(_encode(content())))


def data_parts(items: Iterable[object]) -> list[File]:
    """A list of any length, in files that each hold a part of it."""
    parts, size = list[list[str]](), 0
    for text in map(_encode, items):
        if not parts or size + len(text) > PART_BYTES:
            parts.append([])
            size = 0
        parts[-1].append(text)
        size += len(text) + 1
    return [_named(_script(f"[{','.join(part)}]")) for part in parts]


def _script(content: str) -> str:
    return f"perfwatch.receive({content});\n"


def _named(text: str, path: str | None = None) -> File:
    return path or f"data/{digest(text)}.js", text
