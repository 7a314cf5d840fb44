"""What a change touches, and which of the repository's files an installed one is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from perfwatch.model.profiles import ChangedSource, Dependency, Edits, FileEdit
from perfwatch.project.git import Repository
from perfwatch.project.git.command import Git
from perfwatch.project.git.submodules import submodules

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(,\d+)? @@")
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class _Part(NamedTuple):
    """The repository, or a submodule whose clone here has the commits of both sides."""

    clone: Git
    prefix: str
    commits: tuple[str, str]

    def texts(self, names: Iterable[str], side: int) -> list[str]:
        """On base (0) or head (1). One is empty where that side lacks the file."""
        own = [name.removeprefix(self.prefix) for name in names]
        contents = self.clone.contents(self.commits[side], own)
        return [(one or b"").decode("utf-8-sig", errors="replace") for one in contents]

    def with_submodules(self) -> Iterator["_Part"]:
        yield self
        base, head = (submodules(self.clone, commit) for commit in self.commits)
        before = {old.path: old.commit for old in base}
        for new in head:
            clone, old = new.clone_in(self.clone), before.get(new.path)
            if clone and old and clone.has(old) and clone.has(new.commit):
                part = _Part(clone, f"{self.prefix}{new.path}/", (old, new.commit))
                yield from part.with_submodules()


class ChangedFiles:
    def __init__(self, repository: Repository, base: str, head: str, suite: Path) -> None:
        """Head's `suite` runs on both sides, so an edit there changes neither."""
        self._top, self._suite = _Part(repository, "", (base, head)), suite
        self.locate, self.text = cache(self._locate), cache(self._text)

    @cached_property
    def _parts(self) -> list[_Part]:
        return list(self._top.with_submodules())

    def _counts(self, name: str) -> bool:
        top = self._top.clone.path
        is_in_suite = top in self._suite.parents and (top / name).is_relative_to(self._suite)
        # A submodule's files stand for it, where they are known.
        return not is_in_suite and all(part.prefix != f"{name}/" for part in self._parts)

    @cached_property
    def _listings(self) -> dict[_Part, list[str]]:
        diff = ("diff", *_PLAIN_DIFF, "--name-only")
        return {
            part: [part.prefix + name for name in part.clone.entries(*diff, *part.commits, "--")]
            for part in self._parts
        }

    @cached_property
    def names(self) -> list[str]:
        return [name for names in self._listings.values() for name in names if self._counts(name)]

    @cached_property
    def edits(self) -> Edits:
        found: dict[str, str] = {}
        for part, names in self._listings.items():
            diff = part.clone.run("diff", *_PLAIN_DIFF, "--unified=0", *part.commits, "--")
            # git keeps the order of the listing, and quotes unusual names here. A file that
            # becomes a link has two patches under one heading.
            pieces = re.split(r"^(diff --git .*)$", diff, flags=re.M)
            patches = dict(zip(pieces[1::2], pieces[2::2], strict=True))
            found |= dict(zip(names, patches.values(), strict=False))
        return {name: _parse(patch) for name, patch in found.items() if self._counts(name)}

    @cached_property
    def _blobs(self) -> dict[str, set[str]]:
        """Of each file, on either side."""
        found = defaultdict(set)
        for part in self._parts:
            for commit in part.commits:
                for entry in part.clone.entries("ls-tree", "-r", commit):
                    about, _, name = entry.partition("\t")
                    found[part.prefix + name].add(about.split()[2])
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._blobs:
            found[PurePosixPath(name).name].append(name)
        return found

    def _locate(self, installed: str, path: str) -> str | None:
        """`installed` is the file's name below the import path, and `path` where it lies."""
        named = self._by_name[PurePosixPath(installed).name]
        for name in sorted((n for n in named if f"/{n}".endswith(f"/{installed}")), key=len):
            # A module outside any package may only share its name, as copy.py does.
            if "/" in installed or self._has_content(name, path):
                return name
        return None

    def locate_compiled(self, path: str) -> str | None:
        """`path` is from debug information: where a source file lay when it was compiled."""
        named = self._by_name[PurePosixPath(path).name]
        ending = "/" + path.lstrip("./")
        fitting = (n for n in named if ending.endswith(f"/{n}") or f"/{n}".endswith(ending))
        for name in sorted(fitting, key=len, reverse=True):
            if "/" in name or not Path(path).is_file() or self._has_content(name, path):
                return name
        # A build may compile a copy, or a file that it has preprocessed.
        return next((name for name in named if self._has_content(name, path)), None)

    def _part_of(self, name: str) -> _Part:
        inside = (part for part in self._parts if name.startswith(part.prefix))
        return max(inside, key=lambda part: len(part.prefix))

    def _text(self, name: str, side: int) -> str:
        return self._part_of(name).texts([name], side)[0]

    def sources(self, names: Iterable[str]) -> dict[str, ChangedSource]:
        by_part, found = defaultdict(list), {}
        for name in sorted(names):
            by_part[self._part_of(name)].append(name)
        for part, own in by_part.items():
            base, head = (commit[:8] for commit in part.commits)
            submodule = Dependency(part.prefix.rstrip("/"), (base, head)) if part.prefix else None
            for name, old, new in zip(own, part.texts(own, 0), part.texts(own, 1), strict=True):
                found[name] = ChangedSource(old, new, submodule)
        return found

    def _has_content(self, name: str, path: str) -> bool:
        return self._top.clone.ask("hash-object", "--", path) in self._blobs[name]


def _parse(patch: str) -> FileEdit:
    lines: dict[str, dict[int, str]] = {"-": {}, "+": {}}
    numbers: dict[str, int] = {}
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            numbers = {"-": int(hunk[1]), "+": int(hunk[2]) + (hunk[3] == ",0")}
        elif (sign := line[:1]) in numbers:
            lines[sign][numbers[sign]] = line[1:]
            numbers[sign] += 1
    return FileEdit(lines["-"], lines["+"])
