"""What the builders of Python suites share: environments that are kept, or given by the user."""

import shutil
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import ClassVar

from perfwatch.formats.asv_names import environment_name
from perfwatch.measure.build import updates
from perfwatch.measure.build.dependencies import digest
from perfwatch.measure.build.environments import Environment, keep_latest, matching_bases
from perfwatch.measure.build.libraries import share_libraries
from perfwatch.measure.build.slots import STALE_SECONDS, Builder, Slot
from perfwatch.measure.own_code import OwnCode
from perfwatch.measure.own_code.copies import Installed
from perfwatch.measure.session import Session
from perfwatch.measure.workers.process import FailedError, Interpreter
from perfwatch.model.errors import InputError
from perfwatch.project.git.command import Git

ENVIRONMENTS_KEPT, CACHES_KEPT = 2, 3


@dataclass(frozen=True)
class Built:
    """One commit's environments, as they are kept between runs."""

    commit: str
    environments: list[Environment]
    suite: Path | None  # the commit's own benchmarks, if it has any
    default_timeout: float
    notes: tuple[str, ...] = ()
    created: float = 0  # when its environments were made
    is_updated: bool = False  # it was built from another commit, and then given this one's edits

    @property
    def prefixes(self) -> set[Path]:
        return {one.prefix for one in self.environments}


@dataclass(frozen=True, kw_only=True)
class Build(Built):
    """One commit, ready to be measured."""

    own_code: OwnCode
    may_fork: bool
    folder: Path  # ranks on other nodes see it too


class PythonBuilder(Builder[Built]):
    is_shared = True
    needs_asv_runner: ClassVar[bool] = False
    runs_checkout: ClassVar[bool] = False  # what is not installed is run from the slot's source

    def __init__(self, session: Session, name: str, sides: Sequence[str]) -> None:
        super().__init__(session, name, Built)
        self._pythons = session.request.pythons(sides)
        self._is_stopping = False

    @abstractmethod
    def install(self, slot: Slot) -> Built:
        """In its fresh checkout, with `updates.BUILD_VARIABLES`."""

    def build(self, slot: Slot) -> Built:
        built = self.install(slot)
        if slot.side == "head":  # no other is updated
            updates.note_imports(slot.home, _checkouts(slot, built))
        return built

    def builds_at_once(self) -> bool:
        return True

    def may_fork(self) -> bool:
        return True

    def _variables(self, slot: Slot) -> dict[str, str]:
        """For its workers."""
        return {}

    def installed(self) -> Installed:
        # `python` and `python3` of one environment are the same.
        folders = [Path(one).parent.resolve() for one in self._pythons.values()]
        if len(set(folders)) < len(folders):
            return Installed.SHARED
        return Installed.GIVEN if folders else Installed.BUILT

    def is_intact(self, slot: Slot, build: Built) -> bool:
        if build.is_updated and not self.session.request.uncommitted:
            return False
        return all(Path(one.interpreter.executable).exists() for one in build.environments)

    def outdated(
        self, slots: Sequence[Slot], builds: Sequence[Built], *, has_built: bool
    ) -> list[Slot]:
        """Old environments, where the sides' packages differ: age may be the only cause."""
        packages = {digest([one.packages for one in build.environments]) for build in builds}
        if not has_built or len(packages) == 1:
            return []
        oldest = time.time() - STALE_SECONDS
        return [slot for slot, build in zip(slots, builds, strict=True) if build.created < oldest]

    def make_alike(self, builds: Sequence[Built]) -> None:
        if len(builds) == 2 and not builds[1].is_updated:
            base, head = (build.environments for build in builds)
            for partner, environment in zip(matching_bases(head, base), head, strict=True):
                if partner:
                    share_libraries(partner, environment)

    def renew(self, slots: Sequence[Slot]) -> None:
        for slot in slots:
            shutil.rmtree(slot.home / "env")
        super().renew(slots)

    def make_all(self, slots: Sequence[Slot]) -> None:
        with ThreadPoolExecutor(2 if self.builds_at_once() else 1) as pool:
            try:
                jobs = [pool.submit(self.make, slot) for slot in slots]
                failures = [job.exception() for job in jobs]
            except BaseException:
                self._is_stopping = True
                raise
        for failure in filter(None, reversed(failures)):
            raise failure

    def update(self, slot: Slot, build: Built) -> Built | None:
        """For the working tree only: an edited module may have had a part in the build."""
        repository, commits = self.session.repository, (build.commit, slot.commit)
        is_asked = self.session.request.uncommitted and slot.side == "head"
        imported = updates.noted_imports(slot.home) if is_asked else None
        if imported is None or not (build.environments and repository.has(build.commit)):
            return None
        names = repository.entries("diff", "--name-only", "--no-renames", *commits, "--")
        checkouts = _checkouts(slot, build)
        if not all(updates.can_be_copied(*one, imported) for one in product(names, checkouts)):
            return None
        sides = (repository.contents(commit, names) for commit in commits)
        edits = dict(zip(names, map(updates.Edit, *sides), strict=True))
        copies: dict[Path, dict[Path, updates.Edit]] = {prefix: {} for prefix in build.prefixes}
        for prefix, (name, edit) in product(copies, edits.items()):
            is_in_suite = build.suite and (slot.source / name).is_relative_to(build.suite)
            if file := updates.installed_copy(prefix, name, edit.before, slot.source):
                copies[prefix][file] = edit
            elif self.runs_checkout or is_in_suite or updates.is_test(name):
                continue
            elif edit.before is None or not updates.is_left_out(prefix, name):
                return None
        for checkout in checkouts:
            # Without --force, which would undo what the build wrote there.
            if Git(checkout).ask("checkout", "--quiet", "--detach", slot.commit, "--") is None:
                return None
            updates.remove_bytecode([checkout / name for name in names])
        for prefix, own in copies.items():
            updates.install(prefix, own)
            updates.compile_copies(prefix, own)
        return replace(build, commit=slot.commit, is_updated=True)

    def _ready(self, slot: Slot, build: Built) -> Build:
        caches = slot.home / "cache" / slot.commit[:12]
        keep_latest(caches, CACHES_KEPT)
        found = build.environments or [self._given_environment(slot, {})]
        found = [one.setting(**self._variables(slot)) for one in found]
        environments = [one.caching_in(caches).running(slot.own_code) for one in found]
        if self._pythons:
            slot.own_code.find_installed(
                [self._pythons[slot.side]], environments[0].interpreter.variables
            )
        return Build(
            **vars(replace(build, environments=environments)),
            own_code=slot.own_code,
            may_fork=self.may_fork(),
            folder=self.folder,
        )

    def _given_environment(self, slot: Slot, variables: Mapping[str, str]) -> Environment:
        executable = self._pythons[slot.side]
        try:
            return self._inspected(slot, Interpreter(executable, variables))
        except (FailedError, OSError) as error:
            raise InputError(f"{executable} is not a usable Python: {error}") from error

    def _inspected(self, slot: Slot, interpreter: Interpreter) -> Environment:
        """Named by its Python."""
        found = Environment("", "", {}, interpreter).inspected(
            self.session.project.name, slot.home, needs_asv_runner=self.needs_asv_runner
        )
        python = found.python_version.rpartition(".")[0]
        return replace(found, name=environment_name(python, {}, ()), python=python)


def _checkouts(slot: Slot, build: Built) -> list[Path]:
    """asv builds in a checkout of its own, in each environment."""
    of_asv = (prefix / "project" for prefix in build.prefixes)
    return [slot.source, *(folder for folder in of_asv if (folder / ".git").exists())]
