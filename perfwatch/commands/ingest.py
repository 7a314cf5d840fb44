"""Reading result files of any known format into the database."""

import gc
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from perfwatch.formats.asv_folder import is_companion
from perfwatch.formats.sources import result_files
from perfwatch.measure.progress import Progress
from perfwatch.model.errors import InputError
from perfwatch.project import Project
from perfwatch.store.database import Database, Location, open_database
from perfwatch.store.ingestion import FileScanner, Options
from perfwatch.store.writer import Entry, Writer

# About a second's work: other writers get their turn, and a kill loses little.
BATCH_RESULTS = 200_000
# Bounds the memory of files with few results and many samples, and the size of one query.
BATCH_BYTES = 32 * 2**20
BATCH_FILES = 2_000
QUIET_SECONDS = 2  # shorter work shows no progress
AS_THEY_ARE = Options(None, None, None, None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Ingested:
    """What one ingest added."""

    runs: int
    results: int
    values: int  # the results that have a value
    files: int  # result files that were good, stored before or not
    ignored: tuple[str, ...]  # JSON files of no known format that lay among the results
    problems: tuple[str, ...]  # a message for each bad file; nothing of it was stored
    unplaced: int  # runs with neither commit nor label: no history or comparison can show them


def ingest(
    *paths: str | Path,
    commit: str | None = None,
    label: str | None = None,
    machine: str | None = None,
    unit: str | None = None,
    db: Location = None,
    config: str | Path | None = None,
    progress: bool = False,
) -> Ingested:
    """Store result files and folders. A bad file is listed in `problems`, and stops no other.

    `commit`, `label` and `machine` replace what the files say; `unit` is for files that name none.
    """
    for name, given in (("commit", commit), ("label", label), ("machine", machine), ("unit", unit)):
        if given is not None and not (given.strip() and given.isprintable()):
            raise InputError(f"--{name} is empty or not printable; give a value or leave it out")
    project = Project.find(config)
    # A shell's `results/*` names asv's benchmarks.json along with the results.
    named = [Path(path) for path in paths if not is_companion(Path(path))] or map(Path, paths)
    with open_database(db, project, create=True) as database:
        return ingest_into(
            database, project, named, Options(commit, label, machine, unit), progress
        )


def ingest_into(
    database: Database,
    project: Project,
    paths: Iterable[Path],
    options: Options = AS_THEY_ARE,
    progress: bool = False,
) -> Ingested:
    found = {path: list(result_files(path)) for path in paths}
    total, started = sum(map(len, found.values())), time.monotonic()
    with _no_collector(), ExitStack() as end:
        scanner = FileScanner(options, database, project)
        writer, bar = Writer(database), Progress(quiet=not progress)
        end.callback(bar.end)
        for batch in _batches(end.enter_context(closing(scanner.read(found)))):
            writer.store(batch)
            if time.monotonic() - started > QUIET_SECONDS:
                bar.show(
                    f"Read {scanner.good_files:,} of {total:,} files", scanner.good_files, total
                )
        writer.stamp(scanner.new_stamps)
    return Ingested(
        runs=writer.added["runs"],
        results=writer.added["results"],
        values=writer.added["values"],
        files=scanner.good_files,
        ignored=tuple(scanner.ignored),
        problems=tuple(dict.fromkeys(scanner.problems)),
        unplaced=scanner.unplaced,
    )


@contextmanager
def _no_collector() -> Iterator[None]:
    """Results hold no cycles, and searching them for some would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _batches(found: Iterator[tuple[Entry, int]]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    results = size = 0
    for entry, file_size in found:
        batch.append(entry)
        results += entry.size
        size += file_size
        if results >= BATCH_RESULTS or size >= BATCH_BYTES or len(batch) >= BATCH_FILES:
            yield batch
            batch, results, size = [], 0, 0
    if batch:
        yield batch
