"""Makes both sides run one copy of the compiled libraries that they have in common.

A file keeps its place in physical memory for as long as it is cached. So one copy of NumPy can be
a few percent slower than another in every process, which looks like a change.
"""

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from perfwatch.measure.build.environments import Environment

_LIBRARY = re.compile(r"^([^,\n]+\.(?:so|dylib)[.\d]*),", re.MULTILINE)


def share_libraries(base: Environment, head: Environment) -> None:
    """By hard links, as uv does. The project's own stay apart, since a build may write to them."""
    originals = dict(_libraries(base))
    for name, copy in _libraries(head):
        with suppress(OSError):  # such as a file system without links
            original = originals.get(name, copy)
            if not copy.samefile(original) and filecmp.cmp(original, copy, shallow=False):
                link = copy.with_name(f"{copy.name}.{os.getpid()}")
                link.hardlink_to(original)
                link.replace(copy)


def _libraries(environment: Environment) -> Iterator[tuple[str, Path]]:
    """Those of its dependencies, by their names below the import path."""
    for folder in Path(environment.interpreter.executable).parents[1].glob("lib/*/site-packages"):
        for package in metadata.distributions(path=[str(folder)]):
            if canonicalize_name(package.metadata["Name"] or "") in (environment.packages or {}):
                names = _LIBRARY.findall(package.read_text("RECORD") or "")
                yield from ((name, folder / name) for name in names)
