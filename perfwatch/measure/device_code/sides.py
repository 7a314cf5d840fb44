"""Where a side's device code is: in the files that its build left, and in what it hands over."""

import math
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from perfwatch.measure.build.command import Checkout, CommandBuilder
from perfwatch.measure.build.environments import cache_variables
from perfwatch.measure.build.own_settings import OwnSettings
from perfwatch.measure.build.python import Build
from perfwatch.measure.build.slots import Slot
from perfwatch.measure.own_code import OwnCode
from perfwatch.measure.session import Session
from perfwatch.measure.workers.process import FailedError, Timeouts
from perfwatch.measure.workers.shell import run_shell
from perfwatch.model.errors import OperationError
from perfwatch.project.installation import origin
from perfwatch.project.secrets import masked

# Without `architectures`, sources are compiled for these.
DEFAULT_ARCHITECTURES = ("sm_90", "gfx942")


class Unbuilt(CommandBuilder):
    """For `build = false`: checkouts alone, in slots of their own."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.folder = self.folder.with_name("unbuilt")

    def _run(self, slot: Slot, command: str, folder: Path) -> None:
        pass


@dataclass(frozen=True)
class BuiltSide:
    """In one environment."""

    side: str
    label: str | None  # the environment's name, if there are several
    files: Mapping[Path, str]  # each with the name that reports give it
    own_code: OwnCode
    variables: Mapping[str, str]

    def hand_over(self, session: Session, folder: Path, architectures: Sequence[str]) -> str | None:
        """Have the project's command fill `folder`. Returns a note, if there is cause for one."""
        home, checkout = session.project.home, self.own_code.checkout
        top, committed = session.repository.path, OwnSettings(session).committed(checkout)
        own = committed and committed.device_code.command
        if not (command := own or session.config.device_code.command):
            return None
        start = checkout / home.relative_to(top) if home.is_relative_to(top) else checkout
        asked = " ".join(architectures or DEFAULT_ARCHITECTURES[:1])
        variables = {**self.variables, "PERFWATCH_KERNELS": str(folder), "PERFWATCH_ARCH": asked}
        # Empty ones: a generator's own cache may not notice that the generator has changed.
        variables |= cache_variables(folder.with_suffix(".caches"), {**os.environ, **variables})
        log = checkout.with_name("kernels.log")

        def empty() -> None:
            shutil.rmtree(folder)
            folder.mkdir()

        try:
            self.own_code.checked(
                lambda: run_shell(command, start, variables, log, Timeouts(math.inf)), empty
            )
        except (FailedError, FileNotFoundError) as error:
            if self.side == "base" and not own:
                empty()
                return "Head's command under [device_code] fails on base."
            cause = f"the command under [device_code] fails on {self.side}; its log is {log}"
            raise OperationError(masked(f"{cause}\n{error}")) from error
        return None


def built_sides(session: Session, side: str, build: Build | Checkout) -> Iterator[BuiltSide]:
    if isinstance(build, Checkout):
        variables = dict(build.variables)
        if not session.config.device_code.build:
            path = variables.get("PATH") or os.environ.get("PATH", "")
            variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{path}"
        files = dict(_files_below(build.slot.source))
        files |= {file: file.name for file in build.built_caches if file.is_file()}
        yield BuiltSide(side, None, files, build.slot.own_code, variables)
        return
    checkout = build.own_code.checkout
    for environment in build.environments:
        prefix = Path(environment.interpreter.executable).parents[1]
        files = dict(_installed(prefix, checkout.parent, session.project.name))
        # asv builds in a checkout of its own, which a project without a package runs from.
        runs_in_place = not files and (prefix / "project").is_dir()
        files |= _files_below(prefix / "project" if runs_in_place else checkout)
        label = environment.name if build.environments[1:] else None
        yield BuiltSide(side, label, files, build.own_code, environment.interpreter.environ())


def _files_below(top: Path) -> Iterator[tuple[Path, str]]:
    for folder, below, names in os.walk(top):
        if "pyvenv.cfg" in names or "conda-meta" in below:
            below.clear()
            yield from _installed(Path(folder), top, "")
            continue
        below[:] = sorted(set(below) - {".git", "site-packages"})
        for file in (Path(folder, name) for name in sorted(names)):
            if file.is_file() and not file.is_symlink():
                yield file, str(file.relative_to(top))


def _installed(prefix: Path, built_in: Path, project: str) -> Iterator[tuple[Path, str]]:
    """The project's own files in an environment. Its dependencies' kernels are not its own."""

    def is_own(package: Distribution) -> bool:
        source = origin(package)
        is_named = canonicalize_name(package.name or "?") == canonicalize_name(project)
        return is_named or bool(source and source.url.startswith(built_in.as_uri()))

    folders = {str(one.resolve()) for one in prefix.glob("lib*/python*/site-packages")}
    for package in filter(is_own, distributions(path=sorted(folders))):
        for name in package.files or ():
            if (file := Path(name.locate())).is_file():
                yield file, str(name)
