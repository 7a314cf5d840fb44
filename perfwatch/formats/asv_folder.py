"""What an asv result file leaves to its neighbours: units, names, and the shape of the matrix."""

import itertools
import os
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from perfwatch.formats import asv
from perfwatch.model.errors import InputError
from perfwatch.project.files import naming, parse_json, read_bytes

LISTING = "benchmarks.json"
MACHINE = "machine.json"
_RESULT_NAME = re.compile(r"([0-9a-f]{8})-(.+)\.json")


class AsvFolders:
    """Looks at each folder once."""

    def __init__(self) -> None:
        # By the folder's name as text, which is far quicker to look up than a Path.
        self._listings = cache(lambda folder: _read_listing(Path(os.path.abspath(folder))))  # noqa: PTH100
        self._varied = cache(lambda folder: _varied_keys(Path(folder)))

    def context(self, result_file: Path) -> tuple[dict[str, asv.Listed], set[str]]:
        """Its benchmarks' listing, and the matrix keys that name its environment."""
        folder = os.path.dirname(result_file)  # noqa: PTH120
        listing = self._listings(folder)
        if isinstance(listing, InputError):
            # Stored without it, the results would keep wrong units and names for good.
            raise InputError(str(listing))
        return listing, self._varied(folder)


def is_companion(path: Path) -> bool:
    """Whether this is one of the files that asv keeps beside its results."""
    if path.name == LISTING:
        # Other tools' users call their results benchmarks.json too.
        return any(path.parent.glob(f"*/{MACHINE}"))
    return path.name == MACHINE


def is_named_as_result(path: Path) -> bool:
    return bool(_RESULT_NAME.fullmatch(path.name)) and path.with_name(MACHINE).is_file()


def _read_listing(folder: Path) -> dict[str, asv.Listed] | InputError:
    for path in (folder.parent / LISTING, folder / LISTING):
        if path.is_file():
            try:
                with naming(path):
                    return asv.read_listing(parse_json(read_bytes(path)))
            except InputError as error:
                return InputError(f"{error}. The results that it describes were left out")
    return {}


class _Environment(NamedTuple):
    interpreter: str
    settings: frozenset[tuple[str, str]]


def _varied_keys(folder: Path) -> set[str]:
    """The keys that tell apart environments which were measured side by side.

    Environments that follow each other in time are one environment whose pins moved.
    """
    commits = _commits_by_environment(folder)
    at_commit: dict[tuple[str, str], list[_Environment]] = defaultdict(list)
    for environment, own in commits.items():
        for commit in own:
            at_commit[commit, environment.interpreter].append(environment)
    pairs = (pair for group in at_commit.values() for pair in itertools.combinations(group, 2))
    varied: set[str] = set()
    for (one, other), shared in Counter(pairs).items():
        if 2 * shared > min(len(commits[one]), len(commits[other])):
            varied.update(key for key, _ in one.settings ^ other.settings)
    return varied


def _commits_by_environment(folder: Path) -> dict[_Environment, set[str]]:
    """asv's file names give commit and environment, so one file of each is enough to read."""
    by_name: dict[str, _Environment] = {}
    commits: dict[_Environment, set[str]] = defaultdict(set)
    for path in sorted(folder.glob("*.json"), key=lambda path: path.name):
        named = _RESULT_NAME.fullmatch(path.name)
        if named and named[2] in by_name:
            commits[by_name[named[2]]].add(named[1])
        elif path.is_file():
            try:
                header = asv.Header.model_validate(parse_json(read_bytes(path)))
            except (InputError, ValidationError):
                continue  # reported when its turn comes, if it is a result file at all
            environment = _Environment(header.interpreter, frozenset(header.settings.items()))
            commits[environment].add(header.commit_hash[:8])
            if named:
                by_name[named[2]] = environment
    return commits
