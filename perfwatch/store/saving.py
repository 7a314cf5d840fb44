"""Where the commands that measure put their runs."""

import os
import shlex
import tempfile
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from perfwatch.formats import run_file
from perfwatch.model import Record
from perfwatch.model.errors import OperationError, PerfwatchError
from perfwatch.project import Project

if TYPE_CHECKING:
    from perfwatch.store.database import Database, Location

# For a CI job, which hands on run files and keeps nothing.
NO_DATABASE = os.devnull


@dataclass(frozen=True)
class RunSaver:
    project: Project
    db: "Location"
    run_files: str | Path | None

    def check(self) -> None:
        """Fail before the measuring, and not after it."""
        if self.db != NO_DATABASE:
            with self._database() as database:
                database.check_writable()
        if self.run_files is not None:
            Path(self.run_files).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.run_files).close()

    def save(self, record: Record) -> None:
        try:
            if self.run_files is not None:
                run_file.write(record, Path(self.run_files))
            if self.db != NO_DATABASE:
                from perfwatch.store.writer import Entry, Writer

                with self._database() as database:
                    Writer(database).store([Entry(record)])
        except (PerfwatchError, OSError) as error:
            raise OperationError(f"{error}. {self._save_elsewhere(record)}") from error

    def _database(self) -> "AbstractContextManager[Database]":
        """SQLAlchemy is slow to import, and a run that stores nothing need not wait for it."""
        from perfwatch.store.database import open_database

        return open_database(self.db, self.project, create=True)

    def _save_elsewhere(self, record: Record) -> str:
        """The project's disk may be the full one, and temporary files are often on another."""
        for folder in (self._project_folder, _temporary_folder):
            with suppress(OSError):
                command = ["perfwatch", "ingest", str(run_file.write(record, folder()))]
                return f"The measurement is safe: `{shlex.join(command)}` stores it"
        return "The measurement could not be saved anywhere else either"

    def _project_folder(self) -> Path:
        return self.project.create_state() / "unstored"


def _temporary_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="perfwatch-unstored-"))
