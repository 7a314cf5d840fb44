"""Makes a side run its own commit's code, and stops the measuring where it is seen not to.

An editable install, a search path or a suite can lead to another copy of the project: the working
tree, or the other side's checkout. Python's imports are redirected. What else a side's first run
opens in those copies is observed.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from perfwatch.measure.own_code import files
from perfwatch.measure.own_code.copies import Copies, Installed, with_parents
from perfwatch.measure.own_code.faults import fault
from perfwatch.measure.own_code.opened import OpenedFiles
from perfwatch.measure.workers.variables import STARTUP, inherited
from perfwatch.model.errors import OperationError

T = TypeVar("T")
_FIND = "import importlib.util, sys; [importlib.util.find_spec(name) for name in sys.argv[1:]]"
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class OwnCode:
    def __init__(self, copies: Copies) -> None:
        self._copies, self._source = copies, copies.source

    @property
    def checkout(self) -> Path:
        return self._source

    def __enter__(self) -> Self:
        # Beside the checkout, which ranks on other nodes see too.
        self._source.parent.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp("", "run-", self._source.parent))
        self._report, self._opened = self._folder / "loaded", OpenedFiles()
        self._is_watching = False
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def variables(
        self, given: Mapping[str, str], python_path: str = "PYTHONPATH"
    ) -> dict[str, str]:
        """What to set in the environment `given`. The checkout must be there by now."""
        found = {
            "PERFWATCH_OWN_CODE": str(self._plan),
            python_path: os.pathsep.join(filter(None, (str(STARTUP), given.get(python_path)))),
        }
        for name in given.keys() & _SEARCH_PATHS:
            entries = given[name].split(os.pathsep)
            own = (self._counterpart(Path(entry)) for entry in entries if entry.startswith("/"))
            if first := [str(folder) for folder in own if folder and folder.is_dir()]:
                found[name] = os.pathsep.join([*first, *entries])
        return found

    def find_installed(self, pythons: Iterable[str], variables: Mapping[str, str]) -> None:
        """Once all is built: where these interpreters have the project, so that it is watched."""
        (self._folder / "installed").unlink(missing_ok=True)
        self._is_watching = False
        names = sorted(
            {package.stem for package in self._copies.packages if package.stem.isidentifier()}
        )
        environ = {**inherited(), **variables, "PYTHONPATH": str(STARTUP)}
        for python in pythons if names else ():
            with suppress(OSError, subprocess.TimeoutExpired):
                command = [python, "-c", _FIND, *names]
                subprocess.run(command, cwd="/", env=environ, capture_output=True, timeout=60)

    def in_checkout(self, command: str) -> str:
        """With the side's own programs for those that the command names in the working tree."""
        if shlex.quote(str(STARTUP)) == str(STARTUP):  # the command may have it in quotes
            command = re.sub(r"(?<![\w${])PYTHONPATH=(?=[^\s;])", rf"\g<0>{STARTUP}:", command)

        def own(found: re.Match[str]) -> str:
            file = self._source / found[1]
            return str(file) if file.is_file() and files.is_code(file) else found[0]

        pattern = rf"""(?<![\w/.-]){re.escape(str(self._copies.tree))}/([^\s'";&|<>()]+)"""
        return re.sub(pattern, own, command) if self._copies.tree else command

    def checked(self, run: Callable[[], T], reset: Callable[[], object] = lambda: None) -> T:
        """`run` starts the side, and after `reset` does so anew. Nothing else may be running."""
        suspects: dict[Path, str] = {}
        while True:
            if suspects or not self._is_watching:
                self._watch()  # the first run may have made a __pycache__
            self._opened.take()
            result = run()
            stale = self._stale()
            faults = {
                file: why for file in self._used() if (why := fault(file, self._copies, stale))
            }
            for file in sorted(faults.keys() & suspects.keys()):
                name = self._copies.own.name
                raise OperationError(f"{name} would not run its own code: {faults[file]}")
            if not faults:
                return result
            # An editor may have opened the file, so it must happen twice.
            suspects |= faults
            reset()

    def _stale(self) -> dict[Path, Path]:
        """The installed packages that are not this commit's, each with its name in the checkout."""
        record = self._folder / "installed"
        lines = os.fsdecode(record.read_bytes()).split("\0\0")[:-1] if record.exists() else []
        found = (line.split("\0") for line in lines)
        return {
            Path(place): Path(own).relative_to(self._source)
            for place, own, state in found
            if state == "stale"
        }

    @cached_property
    def _plan(self) -> Path:
        """What sitecustomize.py reads."""
        is_shared = self._copies.installed is Installed.SHARED and self._copies.others
        replaced = with_parents(self._copies.change) if is_shared else set()
        plan: dict[str, list[object]] = {
            "checkout": [self._source],
            "copy": [self._source, *self._copies.folders],
            "suite": [self._source / suite for suite in self._copies.suites],
            "changed": [self._source / name for name in self._copies.changed],
            "package": [self._source / package for package in self._copies.packages],
            # One installation cannot be both sides'. Neither uses it, so that they start alike.
            "replaced": [self._source / package for package in self._copies.packages & replaced],
            "installed": [self._folder / "installed"],
            "environment": [self._copies.installed],
            "report": [self._report] if self._copies.compiled else [],
        }
        text = "\0\0".join("\0".join([key, *map(str, values)]) for key, values in plan.items())
        (self._folder / "plan").write_bytes(os.fsencode(text))
        return self._folder / "plan"

    def _watch(self) -> None:
        folders = {
            copy / name.parent for copy in self._copies.folders for name in self._copies.changed
        }
        for place in self._stale():
            folders.update(files.own_folders(place) if place.is_dir() else [place.parent])
        folders |= {folder / "__pycache__" for folder in folders}
        if self._copies.compiled:
            folders.update(
                folder for copy in self._copies.folders for folder in files.own_folders(copy)
            )
        self._opened.watch(folders)
        self._is_watching = True

    def _used(self) -> set[Path]:
        reported = self._report.read_bytes().split(b"\0")[:-1] if self._report.exists() else []
        self._report.unlink(missing_ok=True)
        loaded = (Path(os.fsdecode(name)) for name in reported)
        return {*map(files.source_of, self._opened.take()), *loaded}

    def _counterpart(self, file: Path) -> Path | None:
        copy = self._copies.holding(file := file.resolve())
        return copy and self._source / file.relative_to(copy)
