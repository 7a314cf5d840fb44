"""Takes an edit of Python files into a finished build, so that no wheel is built for it."""

import json
import os
import re
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from perfwatch.project.files import write_atomically
from perfwatch.project.git.command import Git
from perfwatch.project.installation import installed_in, origin

# A build leaves the bytecode of each module that it imports, whatever the user has set.
BUILD_VARIABLES = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
# These say what a build runs as a script, or reads.
_BUILD_FILES = (
    *("setup.py", "setup.cfg", "*.toml", "*build*.py", "asv*.json*"),
    *("CMakeLists.txt", "*.cmake", "meson.build", "*[Mm]akefile", "*.mk", "*.sh"),
)
_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$")
# asv skips the installation of the commit that this names.
_ASV_STATUS = "asv-install-status.json"
_IMPORTED = "imported.json"


class Edit(NamedTuple):
    """A file's contents. None where a commit lacks it."""

    before: bytes | None
    after: bytes | None


def note_imports(home: Path, checkouts: Iterable[Path]) -> None:
    """Right after a build: the modules that it ran. Earlier ones stay, since asv reuses wheels."""
    names = noted_imports(home) or set()
    for checkout in checkouts:
        cached = (file.relative_to(checkout) for file in checkout.rglob("__pycache__/*.pyc"))
        names |= {str(one.parents[1] / f"{one.name.partition('.')[0]}.py") for one in cached}
    write_atomically(home / _IMPORTED, json.dumps(sorted(names)).encode())


def noted_imports(home: Path) -> set[str] | None:
    file = home / _IMPORTED
    return set(json.loads(file.read_bytes())) if file.exists() else None


def can_be_copied(name: str, checkout: Path, imported: Collection[str]) -> bool:
    """Whether it had no part in the build, which `imported` those files."""
    file = checkout / name
    if file.suffix != ".py" or file.is_symlink() or name in imported or _is_compiled(file):
        return False
    if any(map(file.match, _BUILD_FILES)):
        return False
    places = (f":(glob)**/{pattern}" for pattern in _BUILD_FILES)
    return not Git(checkout).found("grep", "-lwF", "-e", file.name, "--", *places)


def is_test(name: str) -> bool:
    return bool(_TEST.search(name))


def _is_compiled(file: Path) -> bool:
    """Cython, mypyc and Pythran put an extension beside the module that they compile."""
    return any(file.parent.glob(f"{file.stem}.*so"))


def installed_copy(prefix: Path, name: str, before: bytes | None, checkout: Path) -> Path | None:
    """Where the environment has the file as it was; or for a new one, where its package is."""
    if before is None:
        package = PurePosixPath(name).with_name("__init__.py")
        if not (checkout / package).is_file():
            return None
        found = installed_copy(prefix, str(package), (checkout / package).read_bytes(), checkout)
        return found and found.with_name(PurePosixPath(name).name)
    parts = name.split("/")
    # The name below the import path starts at the outermost package, or at a namespace above it.
    inner = len(parts) - 1
    while inner and (checkout.joinpath(*parts[:inner]) / "__init__.py").is_file():
        inner -= 1
    for folder in prefix.glob("lib/*/site-packages"):
        for file in (folder.joinpath(*parts[start:]) for start in range(inner + 1)):
            if file.is_file() and file.read_bytes() == before and not _is_compiled(file):
                return file
    return None


def is_left_out(prefix: Path, name: str) -> bool:
    """Whether the project installed nothing of that name, as with a script or an example."""
    found = installed_in(prefix)
    own = [one for one in found if (at := origin(one)) and at.url.startswith(prefix.as_uri())]
    stems = {file.name.partition(".")[0] for one in own for file in one.files or ()}
    return bool(stems) and PurePosixPath(name).stem not in stems


def install(prefix: Path, copies: Mapping[Path, Edit]) -> None:
    (prefix / _ASV_STATUS).unlink(missing_ok=True)
    for file, edit in copies.items():
        remove_bytecode([file])
        file.unlink(missing_ok=True)  # uv's files are links into its cache
        if edit.after is not None:
            file.write_bytes(edit.after)
        if edit.before is None:
            _record(prefix, file)


def compile_copies(prefix: Path, files: Iterable[Path]) -> None:
    """As pip does. Where Python may not write bytecode, each round would compile them anew."""
    if names := [str(file) for file in files if file.exists()]:
        command = [str(prefix / "bin" / "python"), "-I", "-S", "-m", "py_compile", *names]
        subprocess.run(command, capture_output=True, check=False)  # a run names a syntax error


def remove_bytecode(files: Sequence[Path]) -> None:
    """Python goes by size and whole seconds, and could miss a quick edit."""
    for file in files:
        for cached in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
            cached.unlink()


def _record(prefix: Path, new: Path) -> None:
    """Beside its package, so that pip removes it before the next real installation."""
    for record in prefix.glob("lib/*/site-packages/*.dist-info/RECORD"):
        name = Path(os.path.relpath(new, record.parents[1]))
        lines = record.read_text().splitlines()
        if any(line.startswith(f"{name.with_name('__init__.py')},") for line in lines):
            record.unlink()
            record.write_text("\n".join([*lines, f"{name},,", ""]))
