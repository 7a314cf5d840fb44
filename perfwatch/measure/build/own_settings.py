"""perfwatch.toml as each commit has it."""

from contextlib import suppress
from pathlib import Path

from perfwatch.measure.build.slots import Slot
from perfwatch.measure.session import Session
from perfwatch.model.errors import BuildError, InputError
from perfwatch.project.config import Config, load_config


class OwnSettings:
    def __init__(self, session: Session) -> None:
        self._session, project, top = session, session.project, session.repository.path
        # An asv project may be in a folder of its own, which is not the program's.
        start = project.root if project.asv_file is None or project.config.kind != "asv" else top
        self.start = start.relative_to(top) if start.is_relative_to(top) else Path()
        # Edits that are not committed apply to all commits.
        self._commits_configure_themselves = session.is_committed(project.config_file)
        # All that decides a build, beside the commit.
        self.request = session.config.build_command, self._commits_configure_themselves, self.start

    def folder(self, slot: Slot) -> Path:
        """Where its commands run."""
        if not (slot.source / self.start).is_dir():
            raise BuildError(f"{slot.name} has no folder {self.start} to run in", slot.commit)
        return slot.source / self.start

    def committed(self, checkout: Path) -> Config | None:
        """None where it is faulty, or where the working tree's applies."""
        if self._commits_configure_themselves:
            name = self._session.project.config_file.relative_to(self._session.repository.path)
            with suppress(InputError):
                return load_config(checkout / name)
        return None

    def of(self, slot: Slot) -> Config:
        """For a command or a pytest suite."""
        session, own = self._session, self.committed(slot.source)
        if own and own.kind == session.config.kind:
            return session.request.program.applied_to(own)
        return session.config
