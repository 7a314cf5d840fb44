"""An asv suite, in asv's environments or in ready ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

from perfwatch.formats.asv_names import differing_keys
from perfwatch.measure.build.asv import AsvBuilder
from perfwatch.measure.build.environments import matching_bases, names_by_difference
from perfwatch.measure.build.python import Build
from perfwatch.measure.engine.state import RowState, SideState
from perfwatch.measure.engine.suite import Suite
from perfwatch.measure.session import Session
from perfwatch.measure.suites.asv import plan
from perfwatch.measure.suites.asv.results import run_of
from perfwatch.measure.suites.asv.runner import AsvRunner
from perfwatch.model import Run
from perfwatch.model.errors import InputError
from perfwatch.project.judging import Judging

# What asv spends on a timing: two processes, each with a warm-up and five samples.
ASV_PROCESSES, ASV_WARM_UP, ASV_SAMPLES, ASV_SAMPLE, ASV_LONGEST = 2, 0.1, 5, 0.01, 10.0
# It forks those processes from one that has imported the suite. That one starts, and the project
# is installed, five times in all.
ASV_FORK, ASV_INSTALL, ASV_INSTALLS = 0.05, 3.0, 5
# Somebody waits for the verdict on an edit, so that plan counts one installation a side.
EDIT_INSTALLS = 2


class AsvSuite(Suite):
    def __init__(self, builds: Sequence[Build], session: Session, cleanup: ExitStack) -> None:
        self._builds, self._machine = builds, session.machine
        self._installs = EDIT_INSTALLS if session.request.uncommitted else ASV_INSTALLS
        self._runners: list[tuple[AsvRunner, ...]] = []
        self.record = builds[0].folder / "first_calls.json"
        *base, head = builds
        # One suite for every commit of a history, as under asv: it compares like with like.
        root, found = _folder(session, head if base else None), list[RowState]()
        partners = matching_bases(head.environments, base[0].environments if base else [])
        # That could miss a row that only head's code adds, which a stored run must have.
        narrowing = session.request.patterns if session.request.uncommitted else []
        session.progress.say("Finding the benchmarks")
        for environment, partner in zip(head.environments, partners, strict=True):
            # Under head's name, so that a moved pin gives one row and not two.
            renamed = replace(partner or environment, name=environment.name)
            before = [AsvRunner(build, renamed, session.config, cleanup) for build in base]
            after = AsvRunner(head, environment, session.config, cleanup)
            self._runners.append((*before, after))
            if partner:
                found += plan.plan_pair(before[0], after, root, narrowing)
            else:
                found += plan.plan_one(after, after.discover(root))
        self.rows = plan.select(found, session.request.patterns)
        if base and base[0].commit == head.commit and len(self._runners) == 1:
            self.side_names = names_by_difference(base[0].environments[0], head.environments[0])

    @classmethod
    def built(
        cls, session: Session, commits: Mapping[str, str]
    ) -> AbstractContextManager[list[Build]]:
        return AsvBuilder(session, list(commits)).builds(commits)

    @classmethod
    def of(
        cls, builds: list[Build], session: Session, judging: Judging, cleanup: ExitStack
    ) -> Self:
        return cls(builds, session, cleanup)

    def runs(self, rows: Sequence[RowState]) -> list[tuple[Run, ...]]:
        found = []
        for runners in self._runners:
            sides = [side for row in rows for side in row.sides if side.runner in runners]
            found.append(tuple(run_of(runner, sides, self._machine) for runner in runners))
        return found

    def share_of_plan(self, rows: Sequence[RowState], spent: float) -> float:
        """Of the time that asv would take."""
        starts = {runner: runner.start_time for runners in self._runners for runner in runners}
        seconds = self._installs * (ASV_INSTALL + max(starts.values()))
        for runner, start in starts.items():
            sides = (side for row in rows for side in row.working if side.runner is runner)
            seconds += sum(_cost_under_asv(side, start) for side in sides)
        return spent / seconds

    def notes(self) -> Iterator[str]:
        yield from (note for build in self._builds for note in build.notes)
        for before, after in self._runners:
            old, new = before.place.settings, after.place.settings
            for key in sorted(differing_keys([old, new])):
                values = (settings.get(key, "absent") or "any" for settings in (old, new))
                yield f"The matrix differs in {after.environment}: {key} {' → '.join(values)}."


def _folder(session: Session, build: Build | None) -> Path:
    """The commit's benchmarks. As under asv, edits in the working tree count."""
    own = build.suite if build and not session.is_checked_out(build.commit) else None
    folder = own or session.project.suite
    if not (folder / "__init__.py").is_file():
        raise InputError(f"{folder} has no __init__.py; check benchmark_dir in asv.conf.json")
    return folder


def _cost_under_asv(side: SideState, start_time: float) -> float:
    is_timed = side.case.benchmark.is_timed
    start = start_time if is_timed and not side.is_forked else ASV_FORK
    # The overhead of a visit has a warm-up call in it, which is counted below.
    start += max(side.set_up_cost, side.overhead - side.cost if side.overheads else 0)
    if not is_timed:
        return start + side.sample_cost
    sample = max(side.sample_cost, ASV_SAMPLE if side.chooses_number else 0)
    sampling = min(ASV_SAMPLES * sample, max(ASV_LONGEST, sample))
    return ASV_PROCESSES * (start + max(ASV_WARM_UP, sample - side.set_up_cost) + sampling)
