"""Gives each side a folder with its checkout and its build, and keeps them for the next run."""

import fcntl
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, ClassVar, Generic, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from perfwatch.measure.build.dependencies import digest
from perfwatch.measure.build.log import BuildLog
from perfwatch.measure.own_code import OwnCode
from perfwatch.measure.own_code.copies import Copies, Differences, Installed, SideFolder
from perfwatch.measure.session import Session
from perfwatch.project.files import write_atomically
from perfwatch.project.git import Repository

T = TypeVar("T")
# Raise it when builds that earlier versions left must not be used.
LAYOUT = 2
# Unpinned packages and compilers move on, so a build this old may differ for no reason.
STALE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Slot(SideFolder):
    own_code: OwnCode


class Builder(ABC, Generic[T]):
    """`T` describes a finished build, and is kept beside it."""

    # Whether several runs may use a build at once, as the shards of a job array do.
    is_shared: ClassVar[bool]

    def __init__(self, session: Session, name: str, product: type[T]) -> None:
        self.session, self.folder = session, session.project.create_state() / "build" / name
        self._stamp = TypeAdapter[tuple[str, T]](tuple[str, product])  # type: ignore[valid-type]

    @abstractmethod
    def request(self, slot: Slot) -> object:
        """All that decides its build, beside the commit."""

    @abstractmethod
    def build(self, slot: Slot) -> T:
        """In its fresh checkout."""

    @abstractmethod
    def outdated(
        self, slots: Sequence[Slot], builds: Sequence[T], *, has_built: bool
    ) -> list[Slot]:
        """Those that must be built again, or they could differ for no reason in the commits."""

    def installed(self) -> Installed:
        return Installed.SHARED

    @contextmanager
    def finished(self, commits: Mapping[str, str]) -> Iterator[list[tuple[Slot, T]]]:
        """`commits` is by side. Nobody changes the builds while they are used."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock, ExitStack() as cleanup:
            places = [SideFolder(s, commit, self.folder / s) for s, commit in commits.items()]
            differences, slots = Differences(self.session.repository), []
            for own in places:
                others = [other for other in places if other is not own]
                copies = Copies(differences, own, others, self.installed(), self.session.suite)
                slots.append(Slot(**vars(own), own_code=cleanup.enter_context(OwnCode(copies))))
            yield list(zip(slots, self._bring_up_to_date(slots, lock), strict=True))

    def _bring_up_to_date(self, slots: list[Slot], lock: IO[str]) -> list[T]:
        has_built = False
        while True:
            self._lock(lock, shared=self.is_shared)
            builds = [build for slot in slots if (build := self._kept(slot)) is not None]
            if len(builds) == len(slots) and not self.outdated(slots, builds, has_built=has_built):
                if has_built:
                    self.make_alike(builds)
                return builds
            self._lock(lock, shared=False)
            # Another run may have built them while this one waited.
            kept = list(map(self._kept, slots))
            if missing := [slot for slot, build in zip(slots, kept, strict=True) if build is None]:
                self.make_all(missing)
            else:
                builds = [build for build in kept if build is not None]
                self.renew(self.outdated(slots, builds, has_built=has_built))
            has_built = True

    def make_alike(self, builds: Sequence[T]) -> None:
        """After a build, remove what would set the sides apart for no reason."""

    def renew(self, slots: Sequence[Slot]) -> None:
        self.make_all(slots)

    def make_all(self, slots: Sequence[Slot]) -> None:
        for slot in slots:
            self.make(slot)

    def update(self, slot: Slot, build: T) -> T | None:
        """Bring the build of another commit to the slot's, if that takes less than building."""
        return None

    def make(self, slot: Slot) -> None:
        earlier = self._earlier(slot)
        (slot.home / "ready.json").unlink(missing_ok=True)
        if (build := earlier and self.update(slot, earlier)) is None:
            self.session.repository.check_out(slot.commit, slot.source)
            build = self.build(slot)
        write_atomically(slot.home / "ready.json", to_json([self._key(slot), build]))

    def _earlier(self, slot: Slot) -> T | None:
        """What the slot holds, if only the commit is another."""
        if not (slot.source / ".git").exists():
            return None
        commit = Repository(slot.source).ask("rev-parse", "HEAD")
        if commit is None or commit == slot.commit:
            return None
        return self._kept(replace(slot, commit=commit))

    def log(self, slot: Slot, steps: re.Pattern[str] | None = None) -> BuildLog:
        path = slot.home / "build.log"
        return BuildLog(slot.side, slot.commit, path, self.session.progress, steps)

    def is_intact(self, slot: Slot, build: T) -> bool:
        return slot.source.is_dir()

    def _key(self, slot: Slot) -> str:
        # The path is in it because builds cannot be moved.
        return digest([LAYOUT, slot.commit, str(slot.home), self.request(slot)])

    def _kept(self, slot: Slot) -> T | None:
        with suppress(OSError, ValueError):
            key, build = self._stamp.validate_json((slot.home / "ready.json").read_bytes())
            if key == self._key(slot) and self.is_intact(slot, build):
                return build
        return None

    def _lock(self, file: IO[str], *, shared: bool) -> None:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            self.session.progress.say(
                "Waiting for another perfwatch that uses this project's builds"
            )
            fcntl.flock(file, kind)


def submodule_versions(source: Path) -> dict[str, str]:
    if not (source / ".gitmodules").exists():
        return {}
    listing = Repository(source).run("submodule", "status", "--recursive").splitlines()
    return {f"submodule {line.split()[1]}": line.strip()[:8] for line in listing}
