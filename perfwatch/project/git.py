"""The questions that perfwatch asks git."""

import glob
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from perfwatch.model import Place
from perfwatch.model.errors import InputError, OperationError

FETCH_TIMEOUT = 600
MAIN_NAMES = ("main", "master", "trunk")
# Each step deepens a shallow clone further; the last one fetches everything.
DEEPEN_STEPS = ("--deepen=50", "--deepen=1000", "--unshallow")
# git sets these for its hooks. They would turn a command meant for a copy on the user's checkout.
_LOCATING = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|PREFIX|(INDEX|GRAFT|SHALLOW)_FILE|.*OBJECT_DIRECTOR.*)"
)


def unattached_environ() -> dict[str, str]:
    """The environment, without what points git at one particular repository."""
    return {name: value for name, value in os.environ.items() if not _LOCATING.fullmatch(name)}


@dataclass(frozen=True)
class Repository:
    path: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """The repository that holds `folder`, if any."""
        if not folder.is_dir() or not shutil.which("git"):
            return None
        if top := cls(folder).ask("rev-parse", "--show-toplevel"):
            return cls(Path(top))
        return cls(folder) if cls(folder).ask("rev-parse", "--git-dir") else None

    def run(
        self,
        *arguments: str,
        feed: str = "",
        timeout: float | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        try:
            done = subprocess.run(
                ["git", "-C", str(self.path), *arguments],
                input=feed,
                capture_output=True,
                encoding="utf-8",
                errors="surrogateescape",
                timeout=timeout,
                env={**unattached_environ(), "GIT_TERMINAL_PROMPT": "0", **(variables or {})},
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise OperationError(f"git {arguments[0]} failed: {error}") from error
        if done.returncode:
            raise OperationError(f"git {' '.join(arguments)} failed: {done.stderr.strip()}")
        return done.stdout.strip()

    def ask(self, *arguments: str, timeout: float | None = None) -> str | None:
        """Like `run`, for questions whose answer may be no."""
        try:
            return self.run(*arguments, timeout=timeout)
        except OperationError:
            return None

    def find(self, revision: str) -> str | None:
        """The full hash. A CI checkout often has a branch only as `origin/NAME`."""
        for name in (revision, f"origin/{revision}"):
            if found := self.ask("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
                return found
        return None

    def resolve(self, revision: str) -> str:
        """The full hash, fetched first if a shallow clone lacks it."""
        found = self.find(revision)
        if found is None and self.is_shallow():
            found = self._fetch_missing(revision)
        if found is None:
            remedy = (
                "this clone is shallow: run `git fetch --unshallow origin`, and fetch that branch "
                "(in GitHub Actions, check out with `fetch-depth: 0`)"
                if self.is_shallow()
                else "check the spelling, or fetch it"
            )
            raise InputError(f"unknown commit '{revision}' in {self.path}; {remedy}")
        return found

    def _fetch_missing(self, revision: str) -> str | None:
        branch = revision.removeprefix("origin/")
        if self.ask("check-ref-format", f"refs/heads/{branch}") is not None:
            for refspec in (f"+refs/heads/{branch}:refs/remotes/origin/{branch}", branch):
                if self._fetch("--depth=50", refspec):
                    return self.find("FETCH_HEAD")
        for step in DEEPEN_STEPS:
            if self._fetch(step) and (found := self.find(revision)):
                return found
        return None

    def _fetch(self, option: str, *refspecs: str) -> bool:
        command = ("fetch", "--quiet", option, "--end-of-options", "origin", *refspecs)
        return self.ask(*command, timeout=FETCH_TIMEOUT) is not None

    def origin(self) -> str | None:
        return self.ask("remote", "get-url", "origin")

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def merge_base(self, base: str, head: str) -> str:
        """Where `head` branched off `base`. A shallow clone is deepened until that is known."""
        found = self.ask("merge-base", base, head)
        for step in DEEPEN_STEPS:
            if found or not self.is_shallow():
                break
            if not self._fetch(step, base, head):
                self._fetch(step)
            found = self.ask("merge-base", base, head)
        if found:
            return found
        if self.is_shallow():
            raise OperationError(
                f"this shallow clone does not reach the merge base of {base[:8]} and {head[:8]}; "
                "run `git fetch --unshallow` (in GitHub Actions, check out with `fetch-depth: 0`)"
            )
        raise InputError(f"{base[:8]} and {head[:8]} share no history; name another base")

    def date(self, commit: str) -> datetime:
        return datetime.fromtimestamp(int(self.run("log", "-1", "--format=%at", commit)), UTC)

    def place(self, commit: str) -> Place:
        """Without its depth. Unlike `git log`, the object names a parent that the clone lacks."""
        header = self.run("cat-file", "commit", commit).partition("\n\n")[0]
        fields = dict(reversed([line.partition(" ")[::2] for line in header.splitlines()]))
        committed_at = datetime.fromtimestamp(int(fields["committer"].split()[-2]), UTC)
        return Place(committed_at=committed_at, parent=fields.get("parent"))

    def first_parents(self, revisions: str) -> dict[str, datetime]:
        """The first-parent commits of a revision or range, oldest first, with their dates."""
        listing = self.run(
            "log", "--first-parent", "--reverse", "--format=%H %at", "--end-of-options", revisions
        )
        return {
            commit: datetime.fromtimestamp(int(seconds), UTC)
            for commit, seconds in (line.split() for line in listing.splitlines())
        }

    def known(self, commits: Iterable[str]) -> set[str]:
        """Those of the full hashes that this repository has."""
        listing = self.run("cat-file", "--batch-check", feed="\n".join(commits))
        return {line.split()[0] for line in listing.splitlines() if " commit " in line}

    def branch_of(self, revision: str) -> str | None:
        name = self.ask("rev-parse", "--abbrev-ref", "--verify", "--end-of-options", revision)
        return None if name in (None, "", "HEAD") else name

    def default_branch(self) -> str | None:
        """The remote's, else one of the usual names, else the only branch that there is."""
        if found := self.branch_of("origin/HEAD") or next(filter(self.find, MAIN_NAMES), None):
            return found
        branches = self.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
        # A clone of a single branch may be of any branch.
        return branches[0] if len(branches) == 1 and self.origin() is None else None

    def snapshot(self, leave_out: Iterable[Path] = ()) -> str:
        """A commit of the working tree, new files included, that no ref or index knows of.

        The same files give the same commit, so its build is used again.
        """
        inside = [path for path in leave_out if self.path in path.parents]
        outputs = [
            f":(exclude,glob){glob.escape(str(p.relative_to(self.path)))}/**" for p in inside
        ]
        with tempfile.TemporaryDirectory() as folder:
            # The real index says which ignored files are tracked, and which files need no reading.
            index, real = Path(folder, "index"), self.run("rev-parse", "--git-path", "index")
            if (self.path / real).exists():
                shutil.copy2(self.path / real, index)
            variables = {"GIT_INDEX_FILE": str(index)}
            new = ("ls-files", "-z", "--others", "--exclude-standard", "--exclude=__pycache__")
            listing = self.run(*new, "--", *outputs)
            self.run("add", "--update", variables=variables)
            self.run("update-index", "-z", "--add", "--stdin", feed=listing, variables=variables)
            tree = self.run("write-tree", variables=variables)
        if tree == self.run("rev-parse", "HEAD^{tree}"):
            return self.resolve("HEAD")
        date = self.run("log", "-1", "--format=%cI")
        who = {"NAME": "perfwatch", "EMAIL": "", "DATE": date}
        variables = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in who.items()}
        message = ("--no-gpg-sign", "-m", "Changes that are not committed")
        return self.run("commit-tree", tree, "-p", "HEAD", *message, variables=variables)

    def check_out(self, commit: str, target: Path) -> None:
        """Lay `commit` out in `target`, with tags and submodules, and leave this repository alone.

        The copy borrows this repository's objects. Unlike a clone it sees every commit, also
        in a shallow repository and where no branch leads to it.
        """
        source = self.path / self.run("rev-parse", "--git-common-dir")
        if self.ask("config", "--get-regexp", r"\.promisor$"):
            # A partial clone fetches the files that it is asked to read; the copy could not.
            nothing = self.run("hash-object", "-t", "tree", "--stdin")
            self.run("diff", "--shortstat", nothing, commit, timeout=FETCH_TIMEOUT)
        target.mkdir(parents=True, exist_ok=True)
        copy, state = Repository(target), target / ".git"
        copy.run("init", "--quiet")
        (state / "objects/info/alternates").write_bytes(os.fsencode(source.resolve() / "objects"))
        (state / "shallow").unlink(missing_ok=True)
        if (source / "shallow").exists():
            shutil.copy(source / "shallow", state)
        # Builds take their version from tags, and relative submodule addresses from the origin.
        tags = self.run("for-each-ref", "--format=update %(refname) %(objectname)", "refs/tags")
        copy.run("update-ref", "--stdin", feed=tags + "\n" if tags else "")
        copy.run("config", "remote.origin.url", self.origin() or str(self.path))
        copy.ask("submodule", "deinit", "--force", "--all")
        copy.run("checkout", "--quiet", "--force", "--detach", commit)
        copy.run("clean", "-ffdxq")
        if (target / ".gitmodules").exists():
            update = ("submodule", "update", "--init", "--recursive", "--force")
            copy.run("-c", "protocol.file.allow=always", *update, timeout=FETCH_TIMEOUT)
