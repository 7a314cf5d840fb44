"""The tests of a pytest suite that use the `benchmark` fixture."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self

from perfwatch.measure.build.environments import names_by_difference
from perfwatch.measure.build.pytest import PytestBuild, PytestBuilder
from perfwatch.measure.engine.state import RowState
from perfwatch.measure.engine.suite import Suite
from perfwatch.measure.session import Session
from perfwatch.measure.suites.asv import plan
from perfwatch.measure.suites.asv.results import run_of
from perfwatch.measure.suites.pytest.listing import Listing
from perfwatch.measure.suites.pytest.runner import PytestRunner
from perfwatch.model import Run
from perfwatch.model.errors import BuildError, InputError
from perfwatch.model.text import listed
from perfwatch.project.judging import Judging

# The usual time is that of this many ordinary sessions a side, and never less than this.
SESSIONS, LEAST_SECONDS = 3, 20
# Where a session is mostly its imports, three would end before any row had the rounds for a proof.
LEAST_STARTS = 16


class PytestSuite(Suite):
    lacks = frozenset({"-E", "`determinism`"})

    def __init__(self, builds: Sequence[PytestBuild], session: Session, cleanup: ExitStack) -> None:
        *base, head = builds
        # Under head's name, so that a new Python gives one row and not two.
        name = head.environments[0].name
        self._runners = [PytestRunner(build, name, session.config, cleanup) for build in builds]
        self._machine, self._edited = session.machine, list[Path]()
        self.record = head.folder / "first_calls.json"
        session.progress.say("Finding the benchmarks")
        sessions = [cleanup.enter_context(runner.begin_to_collect()) for runner in self._runners]
        listings = [one.collected(its) for one, its in zip(self._runners, sessions, strict=True)]
        if not any(listing.cases() for listing in listings):
            problem = _why_none(listings[-1], head)
            # A range of commits steps over one that has no suite yet.
            raise InputError(problem) if base else BuildError(problem, head.commit)
        found = self._paired(*listings) if base else plan.plan_one(self._runners[0], listings[0])
        self.rows = plan.select(found, session.request.patterns)
        if base and base[0].commit == head.commit:
            self.side_names = names_by_difference(base[0].environments[0], head.environments[0])

    def _paired(self, theirs: Listing, ours: Listing) -> list[RowState]:
        """Head's tests run on both sides, as an asv suite's do. Base's own are the fallback."""
        base, head = self._runners
        own, others = base.build.source, head.build.source
        tests = set(filter(None, map(head.build.in_checkout, theirs.files | ours.files)))
        if not theirs.files and not any((own / name).exists() for name in tests):
            theirs = Listing(own)  # the change adds the suite
        names = tests | {folder / "conftest.py" for name in tests for folder in name.parents}
        differing = [name for name in names if _content(own / name) != _content(others / name)]
        base.take_tests(others, differing)
        head.take_tests(own, differing)
        self._edited = sorted(n for n in differing if (own / n).exists() and (others / n).exists())
        rows = plan.pair_up(base, head, theirs, ours)
        if not differing and base.build.arguments == head.build.arguments:
            for side in (row.base for row in rows if row.base):
                side.own_case = None
        return rows

    @classmethod
    def built(
        cls, session: Session, commits: Mapping[str, str]
    ) -> AbstractContextManager[list[PytestBuild]]:
        return PytestBuilder(session, list(commits)).builds(commits)

    @classmethod
    def of(
        cls, builds: list[PytestBuild], session: Session, judging: Judging, cleanup: ExitStack
    ) -> Self:
        return cls(builds, session, cleanup)

    def runs(self, rows: Sequence[RowState]) -> list[tuple[Run, ...]]:
        sides = [side for row in rows for side in row.sides]
        return [tuple(run_of(runner, sides, self._machine) for runner in self._runners)]

    def share_of_plan(self, rows: Sequence[RowState], spent: float) -> float:
        seconds = 0.0
        for runner in self._runners:
            sides = [side for row in rows for side in row.working if side.runner is runner]
            tests = sum(side.overhead + runner.usual_seconds.get(side, 0) for side in sides)
            seconds += max(SESSIONS * (runner.start_time + tests), LEAST_STARTS * runner.start_time)
        return spent / max(LEAST_SECONDS, seconds)

    def notes(self) -> Iterator[str]:
        if self._edited:
            names = listed([name.as_posix() for name in self._edited])
            yield f"The change edits {names}; both sides ran head's version."
        base, head = (runner.build.arguments for runner in self._runners)
        if base != head:
            yield f"Both sides ran `pytest {shlex.join(head)}`; base has `{shlex.join(base)}`."


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _why_none(listing: Listing, build: PytestBuild) -> str:
    command = f"`{shlex.join(['pytest', *build.arguments])}` at {build.commit[:8]}"
    if error := next(iter(listing.errors.values()), None):
        return f"{command} collects no benchmark:\n{error}"
    return f"{command} selects no test that uses the `benchmark` fixture"
