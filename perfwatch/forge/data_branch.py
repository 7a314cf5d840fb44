"""A branch of run files, as a store that needs no server. A job fetches only the files it reads."""

import random
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from perfwatch.forge.base import Remote
from perfwatch.forge.cache_ref import CacheRef
from perfwatch.forge.scratch_clone import ScratchClone
from perfwatch.formats import run_file
from perfwatch.model import Record, Run
from perfwatch.model.errors import InputError, OperationError
from perfwatch.project.files import write_atomically
from perfwatch.project.git import Repository

# Main's runs; paired runs of main's own commits; and those of pull requests.
MAIN_FOLDER, CHECK_FOLDER, PULL_FOLDER = "main", "checks", "pull-requests"
# A push that loses a race has let another through, so this many jobs can all finish at once.
MAX_RACES = 30
MAX_FAILURES, PAUSE_SECONDS = 3, 1
_NO_FILES = "--filter=blob:none"


class DataBranch(ScratchClone):
    def __init__(self, remote: Remote, name: str) -> None:
        super().__init__(remote, f"refs/heads/{name}")
        self._name = name
        self._tip: str | None = None
        if Repository(Path.cwd()).ask("check-ref-format", self.ref) is None:
            raise InputError(f"[bot] data_branch: '{name}' is not a valid name for a branch")

    def cache(self, name: str) -> CacheRef:
        return CacheRef(self.remote, f"refs/perfwatch/{self._name}/{name}")

    def fetch(self) -> None:
        """Learn which files the branch has now."""
        self._tip = self._fetch(_NO_FILES)

    def files(self, *folders: str) -> dict[str, str]:
        """The hash of each file's content, by its path. Without `folders`, of all."""
        entries = self._git("ls-files", "-z", "--stage", "--", *folders).split("\0")
        return {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry}

    def check_out(self, files: Mapping[str, str]) -> list[Path]:
        if files:
            # As git fetches missing files itself, but all in one request.
            command = "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags"
            wanted = "".join(f"{blob}\n" for blob in files.values())
            self._git(
                *command, "--no-write-fetch-head", _NO_FILES, "--stdin", "origin", feed=wanted
            )
            self._git("checkout-index", "--force", "-z", "--stdin", feed="\0".join(files))
        return [self.folder / name for name in files]

    def add(self, records: Sequence[Record], subject: str) -> None:
        files = {}
        for record in records:
            name, content = run_file.packed(record)
            files[f"{_folder_of(record)}/{name}"] = content
        self.add_files(files, subject)

    def add_files(self, files: Mapping[str, bytes], subject: str) -> str:
        """`files` are keyed by their path. Without any, the commit is empty. Returns the new tip.

        No two jobs write the same file name, so after a lost race it is safe to start over.
        """
        self.fetch()
        failures = 0
        for race in range(1, MAX_RACES + 1):
            if self._tip and files and files.keys() <= self.files().keys():
                return self._tip
            self._stage(files)
            commit = self._commit(subject, self._tip)
            try:
                self._push(commit)
            except OperationError as error:
                time.sleep(random.uniform(0, PAUSE_SECONDS))
                before = self._tip
                self.fetch()
                failures += self._tip == before
                if failures == MAX_FAILURES or race == MAX_RACES:
                    raise OperationError(
                        f"{error}\nNothing reached {self._name}: the token needs to push there "
                        "(`contents: write`). Nothing is lost if this job is run again"
                    ) from None
            else:
                break
        self._tip = commit
        return commit

    def rewrite(self, files: Mapping[str, bytes], subject: str) -> None:
        """Replace these files, and the branch's history, which would still hold the old ones."""
        self.check_out(self.files())
        self._stage(files)
        self._push(self._commit(subject, None), f"--force-with-lease={self.ref}:{self._tip}")

    def _stage(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            write_atomically(self.folder / name, content)
        self._git("update-index", "--add", "-z", "--stdin", feed="\0".join(files))


def _folder_of(record: Record) -> str:
    if isinstance(record, Run):
        return MAIN_FOLDER
    return CHECK_FOLDER if record.pairs[0][1].pull_request is None else PULL_FOLDER
