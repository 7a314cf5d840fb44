"""The files of one ingest: which are new, and where their runs belong."""

import hashlib
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path

from perfwatch.formats.sources import NotResultsError, SourceReader
from perfwatch.model import PairedRun, Record, Run
from perfwatch.model.columns import ColumnarRun
from perfwatch.model.errors import InputError
from perfwatch.project import Project
from perfwatch.project.files import naming, read_bytes
from perfwatch.project.main_line import MainLine
from perfwatch.store.database import Database
from perfwatch.store.reader import commits_starting_with, seen_file_stamps
from perfwatch.store.writer import Entry

# A file can change again within its clock's tick, which is this long on the coarsest systems.
SETTLED_SECONDS = 2

_HASH = re.compile(r"[0-9a-f]{4,64}")
_SHORTEST_FULL_HASH = 40


@dataclass(frozen=True)
class Options:
    commit: str | None
    label: str | None
    machine: str | None
    unit: str | None


class FileScanner:
    """Reads the files that are new, and keeps count of all."""

    def __init__(self, options: Options, database: Database, project: Project) -> None:
        self._commits = _Commits(database, project)
        self._options = replace(
            options, commit=options.commit and self._commits.given(options.commit)
        )
        with database.reading() as connection:
            seen = seen_file_stamps(connection)
        self._digests, self._stamps = set(seen), set(seen.values()) - {None}
        self._reader = SourceReader(options.unit)
        self.new_stamps: dict[str, str] = {}
        self.good_files = self.unplaced = 0
        self.ignored: list[str] = []
        self.problems: list[str] = []

    def read(self, given: Path, files: Sequence[Path]) -> Iterator[tuple[Entry, int]]:
        """Each new file's entry, with the file's size. `files` are those found at `given`."""
        before = self.good_files + len(self.problems)
        for file in files:
            try:
                yield from self._read(file)
            except InputError as error:
                is_stray = isinstance(error, NotResultsError) and file != given
                (self.ignored if is_stray else self.problems).append(str(error))
        if self.good_files + len(self.problems) == before:
            self.problems.append(f"{given}: no result files in this folder; check the path")

    def _read(self, file: Path) -> Iterator[tuple[Entry, int]]:
        stamp = self._stamp(file)
        if stamp not in self._stamps:
            with naming(file):
                content = read_bytes(file)
            # The name counts, since AirspeedVelocity.jl keeps the revision there.
            digest = self._digest(file.name, content)
            if digest not in self._digests:
                record, accumulates = self._reader.read_for_storing(file, content)
                record = self._with_options(record, file)
                self._digests.add(digest)
                yield Entry(record, digest, accumulates), len(content)
            if stamp:
                self.new_stamps[digest] = stamp
        self.good_files += 1

    def _stamp(self, file: Path) -> str | None:
        """Changes whenever the file does, as in git's index. None while that is not certain."""
        try:
            status = file.stat()
        except OSError:
            return None
        if time.time() - status.st_ctime < SETTLED_SECONDS or not status.st_size:
            return None
        facts = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        return self._digest(str(file.absolute()), repr(facts).encode())

    def _digest(self, name: str, content: bytes) -> str:
        digest = hashlib.sha256(f"{name!a}{self._options!a}".encode())
        digest.update(content)
        return digest.hexdigest()

    def _with_options(self, record: Record | ColumnarRun, file: Path) -> Record | ColumnarRun:
        options = self._options
        if isinstance(record, ColumnarRun):
            return replace(record, header=self._completed(record.header))
        if isinstance(record, PairedRun):
            if options.commit or options.label or options.machine:
                raise InputError(
                    f"{file}: a paired run names its own commits and machine; "
                    "ingest it without --commit, --label and --machine"
                )
            return record
        return self._completed(record)

    def _completed(self, record: Run) -> Run:
        options = self._options
        commit = options.commit or (record.commit and self._commits.full_hash(record.commit))
        is_own = bool(commit and commit.startswith(record.commit or " "))
        date, place = (record.date, record.place) if is_own else (None, None)
        if commit and not (place and place.depth is not None):
            place = self._commits.line.place(commit) or place
        run = replace(
            record,
            commit=commit,
            date=date or (self._commits.date(commit) if commit else record.date),
            place=place,
            label=options.label or record.label,
            machine=options.machine or record.machine,
        )
        self.unplaced += not (run.commit or run.label)
        return run


class _Commits:
    """Completes hashes and dates, so that one commit is stored under one name."""

    def __init__(self, database: Database, project: Project) -> None:
        self._database, self._project = database, project
        self._repository = project.repository
        self.full_hash = cache(self._full_hash)
        self.date = cache(self._date)

    @cached_property
    def line(self) -> MainLine:
        return MainLine(self._project)

    def given(self, revision: str) -> str:
        if self._repository and (found := self._repository.find(revision)):
            return found
        if not _HASH.fullmatch(revision.lower()):
            raise InputError(
                f"unknown commit '{revision}'; give --commit a hash, or a name that the "
                "repository here knows. For any other name, use --label"
            )
        return self.full_hash(revision.lower())

    def _full_hash(self, prefix: str) -> str:
        if len(prefix) >= _SHORTEST_FULL_HASH:
            return prefix
        if self._repository and (found := self._repository.find(prefix)):
            return found
        with self._database.reading() as connection:
            stored = commits_starting_with(connection, prefix)
        return stored[0] if len(stored) == 1 else prefix

    def _date(self, commit: str) -> datetime | None:
        if commit in self.line.commits:
            return self.line.commits[commit].date
        if self._repository and self._repository.known([commit]):
            return self._repository.date(commit)
        return None
