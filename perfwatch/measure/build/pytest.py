"""Installs each commit, with its test dependencies, in an environment of its side."""

import math
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from perfwatch.measure.build.dependencies import digest, fingerprint
from perfwatch.measure.build.environments import Environment, keep_latest
from perfwatch.measure.build.log import BuildLog
from perfwatch.measure.build.own_settings import OwnSettings
from perfwatch.measure.build.python import ENVIRONMENTS_KEPT, Build, Built, PythonBuilder
from perfwatch.measure.build.slots import Slot, submodule_versions
from perfwatch.measure.build.tools import missing_uv
from perfwatch.measure.build.updates import BUILD_VARIABLES
from perfwatch.measure.session import Session
from perfwatch.measure.workers.process import FailedError, Interpreter, Timeouts
from perfwatch.measure.workers.shell import run_shell
from perfwatch.model.errors import BuildError
from perfwatch.project.pytest import PLUGINS, Requirements, end_search_for_configuration

# pytest has no timeout, and a fixture may fetch its data.
DEFAULT_TIMEOUT = 300


@dataclass(frozen=True, kw_only=True)
class PytestBuild(Build):
    source: Path
    start: Path  # where pytest starts, below the checkout
    arguments: tuple[str, ...]

    def in_checkout(self, file: str) -> Path | None:
        """The name in the repository of a file as pytest names it."""
        name = Path(os.path.normpath(self.start / file))
        return None if name.parts[0] == ".." else name


class PytestBuilder(PythonBuilder):
    runs_checkout = True

    def __init__(self, session: Session, sides: Sequence[str]) -> None:
        super().__init__(session, f"pytest-{session.project.config_file.stem}", sides)
        self._settings = OwnSettings(session)

    @contextmanager
    def builds(self, commits: Mapping[str, str]) -> Iterator[list[PytestBuild]]:
        with self.finished(commits) as found:
            yield [self._with_settings(slot, build) for slot, build in found]

    def request(self, slot: Slot) -> object:
        return self._pythons.get(slot.side), self._settings.request, sys.version

    def install(self, slot: Slot) -> Built:
        folder = self._settings.folder(slot)
        build = Built(slot.commit, [], None, DEFAULT_TIMEOUT)
        if not self._pythons:
            build = self._with_environments(slot, build, folder)
        end_search_for_configuration(folder, slot.source)
        return build

    def _with_environments(self, slot: Slot, build: Built, folder: Path) -> Built:
        needs, command = Requirements(folder, slot.source), self._settings.of(slot).build_command
        if needs.uses_uv and not command and (remedy := missing_uv()):
            raise BuildError(f"the project uses uv, which is missing here; {remedy}", slot.commit)
        steps = command or shlex.join(needs.command())
        key = fingerprint({"install_command": steps}, (needs.top, *needs.members))
        home = slot.home / "env" / digest([key, sys.version])
        keep_latest(home, ENVIRONMENTS_KEPT)
        place, created, whole = home / "venv", home / "created", home / "whole"
        # An installer that was stopped may have left half a package.
        if not whole.exists():
            shutil.rmtree(place, ignore_errors=True)
            created.touch()
            if command or not needs.uses_uv:
                # A module system may supply perfwatch's own dependencies through it.
                path = f"PYTHONPATH={os.environ.get('PYTHONPATH', '')}"
                make = ["env", path, sys.executable, "-m", "virtualenv", "--quiet", str(place)]
                steps = f"{shlex.join(make)} && {{ {steps}\n}}"
        whole.unlink(missing_ok=True)
        log = self.log(slot)
        environment = self._run(slot, log, steps, folder if command else needs.top, place)
        if PLUGINS.isdisjoint(environment.packages or {}):
            add = shlex.join([*needs.installer(), "pytest-benchmark"])
            environment = self._run(slot, log, add, needs.top, place)
        whole.touch()
        packages = {**(environment.packages or {}), **submodule_versions(slot.source)}
        environments = [replace(environment, packages=packages)]
        return replace(build, environments=environments, created=created.stat().st_mtime)

    def _run(
        self, slot: Slot, log: BuildLog, command: str, folder: Path, place: Path
    ) -> Environment:
        """With the environment at `place` activated."""
        activated = {"VIRTUAL_ENV": str(place)}
        variables = {
            **activated,
            **BUILD_VARIABLES,
            "UV_PROJECT_ENVIRONMENT": str(place),
            "PATH": f"{place / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
            "PYTHONPATH": "",  # pip would take what it finds there for installed
        }

        def on_wait() -> None:
            if self._is_stopping:
                raise FailedError("stopped")
            log.show()

        log.restart()
        try:
            run_shell(command, folder, variables, log.path, Timeouts(math.inf), on_wait)
            return self._inspected(slot, Interpreter(str(place / "bin" / "python"), activated))
        except FailedError as error:
            raise log.failure(str(error)) from error

    def _variables(self, slot: Slot) -> dict[str, str]:
        """Unlike asv, pytest keeps the user's PYTHONPATH."""
        variables = {"ASV_PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        if not self._pythons:
            # Neither uv nor an editable install compiles, so every round would.
            variables["PYTHONDONTWRITEBYTECODE"] = ""
        return variables

    def _with_settings(self, slot: Slot, built: Built) -> PytestBuild:
        # A history has the same arguments at every commit.
        own = self._settings.of(slot) if slot.side == "base" else self.session.config
        timeout = self.session.config.command_timeout or DEFAULT_TIMEOUT
        return PytestBuild(
            **vars(replace(self._ready(slot, built), default_timeout=timeout)),
            source=slot.source,
            start=self._settings.start,
            arguments=tuple(self._relative(word, slot) for word in shlex.split(own.pytest or "")),
        )

    def _relative(self, word: str, slot: Slot) -> str:
        """A test that is named in the working tree is meant in the checkout."""
        file, separator, test = word.partition("::")
        top, path = self.session.repository.path, Path(file)
        if not (path.is_absolute() and path.resolve().is_relative_to(top)):
            return word
        name = path.resolve().relative_to(top)
        if not (slot.source / name).exists():
            return word  # data that is not committed
        return os.path.relpath(name, self._settings.start) + separator + test
