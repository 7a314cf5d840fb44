"""Makes both sides run one copy of the compiled libraries that they have in common.

A file keeps its place in physical memory for as long as it is cached. So one copy of NumPy can be
a few percent slower than another in every process, which looks like a change.
"""

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from perfwatch.measure.build.environments import Environment
from perfwatch.project.installation import installed_in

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
    for package in installed_in(environment.prefix):
        if canonicalize_name(package.metadata["Name"] or "") in (environment.packages or {}):
            names = _LIBRARY.findall(package.read_text("RECORD") or "")
            yield from ((name, Path(str(package.locate_file(name)))) for name in names)
