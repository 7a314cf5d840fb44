"""Putting a site's files in a folder that may hold other files too."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from perfwatch.dashboard.data_files import Deferred, SiteFile
from perfwatch.model.errors import InputError
from perfwatch.project.files import write_atomically
from perfwatch.report.addresses import INDEX

MANIFEST = ".perfwatch-site.json"
STAGING, LOCK = ".perfwatch-building", ".perfwatch-site.lock"
# A list of files that someone has edited must not lead out of the site's folder.
is_own_name = re.compile(r"([\w-]+/)?\w[\w.-]*").fullmatch
_NAMED_BY_CONTENT = re.compile(r"(data/|static/\w+-)[0-9a-f]{12}\.[\w.]+").fullmatch


def write_site(files: Iterable[SiteFile], folder: Path) -> None:
    """Write each (relative path, text) that has changed, and remove what only the last site had.

    The last site stays as it is until all of the new one is rendered. No other file is
    removed or overwritten.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the site")
    folder.mkdir(parents=True, exist_ok=True)
    # Paths are strings here: pathlib would take most of the time of thousands of small files.
    with _staging(folder) as staging:
        before, stamps, changed, folders = _written_before(folder), {}, set(), {""}
        for name, text in files:
            parent = name.rpartition("/")[0]
            if parent not in folders:
                _check_folder(folder / parent)
                (staging / parent).mkdir()
                folders.add(parent)
            digest = "" if _NAMED_BY_CONTENT(name) else _digest(text)
            stamps[name] = _stamp(f"{folder}/{name}", digest)
            if stamps[name] is None or stamps[name] != before.get(name):
                if stamps[name] and (name not in before or (folder / name).is_dir()):
                    raise _in_the_way(folder / name)
                content = text.render() if isinstance(text, Deferred) else text
                with open(f"{staging}/{name}", "wb") as file:  # noqa: PTH123
                    file.write(content.encode(errors="replace"))
                stamps[name] = _stamp(file.name, digest)
                changed.add(name)
        # Recorded first, so that after a kill the next build still knows its own files.
        _record(folder, before | dict.fromkeys(changed))
        for parent in folders:
            (folder / parent).mkdir(exist_ok=True)
        # What a page loads arrives before the page, and what it loaded goes after it.
        for name in sorted(changed, key=lambda name: (name.endswith(".html"), name == INDEX)):
            os.replace(f"{staging}/{name}", f"{folder}/{name}")  # noqa: PTH105
        for path in (folder / name for name in before.keys() - stamps.keys()):
            if path.is_file() and (path.parent == folder or not path.parent.is_symlink()):
                path.unlink()
        _record(folder, stamps)


def _digest(text: str | Deferred) -> str:
    inputs = text.inputs if isinstance(text, Deferred) else text
    return hashlib.sha256(inputs.encode(errors="replace")).hexdigest()[:16]


def _stamp(path: str, digest: str) -> str | None:
    """It changes if the content that belongs there does, or the file. None if there is no file."""
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        return f"{digest} {status.st_size} {status.st_mtime_ns}"
    return None


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Builds take turns, so whatever lies there was left by one that was killed."""
    staging = folder / STAGING
    with FileLock(folder / LOCK):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging)


def _check_folder(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        raise _in_the_way(path)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and perfwatch did not write it; move it away, or publish to another folder"
    )


def _written_before(folder: Path) -> dict[str, str | None]:
    """The last site's files, with their stamps."""
    path = folder / MANIFEST
    if not path.exists():
        return {}
    try:
        stamps = json.loads(path.read_bytes())
        return {name: stamp for name, stamp in stamps.items() if is_own_name(name)}
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged; remove the old site, and publish again") from error


def _record(folder: Path, stamps: Mapping[str, str | None]) -> None:
    write_atomically(folder / MANIFEST, json.dumps(stamps).encode())
