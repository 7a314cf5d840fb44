"""Measures one commit against itself, and says what size of change that noise lets through."""

import json
import math
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from perfwatch import starter
from perfwatch.analysis.compare import sensitivity
from perfwatch.analysis.compare.paired import MIN_ROUNDS, as_table, assess
from perfwatch.analysis.ratios import Finding, log_threshold
from perfwatch.measure import plan
from perfwatch.measure.schedule import Schedule
from perfwatch.measure.session import Session, find_python
from perfwatch.measure.state import RowState
from perfwatch.measure.workers.signals import interruptible
from perfwatch.model import Status
from perfwatch.model.diagnosis import Check, Diagnosis, Health, RowNoise
from perfwatch.model.text import listed
from perfwatch.project import Project
from perfwatch.project.git import Repository
from perfwatch.report import count

# Few rows, so that each gets enough rounds to show its noise.
MAX_ROWS = 8
# A runner that sees less than this, in percent, is worth improving.
GOOD_ENOUGH = 5
REMEDIES = (
    "run one job at a time, on cores or a GPU that nothing else uses",
    "give benchmarks 1 to 20 ms a call, with their data made in `setup`",
    "give `continuous` a larger --budget, for more rounds",
)
GPU_REMEDY = "lock the clocks (`nvidia-smi --lock-gpu-clocks`), and time with perfwatch.device"


def examine(
    project: Project,
    patterns: Sequence[re.Pattern[str]],
    budget: float,
    python: str | Path | None,
    *,
    progress: bool,
) -> Diagnosis:
    with interruptible(), ExitStack() as cleanup:
        config = project.asv_file
        if config is None:
            config = _example_project(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
            python = python or sys.executable
        session = Session(config, progress=progress)
        cleanup.callback(session.progress.end)
        sides = dict.fromkeys(("base", "head"), session.repository.resolve("HEAD"))
        pythons = dict.fromkeys(sides, find_python(python))
        base, head = cleanup.enter_context(session.builder.built(sides, pythons))
        rows_by_factories = session.plan_pairs(base, head, cleanup)
        suite = plan.select([row for rows in rows_by_factories.values() for row in rows], patterns)
        # Rows that only the working tree has are run on both sides too.
        rows = _spread([row for row in suite if row.base and row.head] or suite)
        plan.isolate(rows, session.config)
        Schedule(
            rows,
            session.progress,
            session.first_calls,
            session.config,
            exclusive=session.is_exclusive,
            budget=budget,
        ).measure_evenly(sensitivity.ROUNDS)
    measured = [row for row in rows if len(row.changes) >= MIN_ROUNDS]
    figures = tuple(_figures(session, row, len(suite)) for row in measured)
    checks = (
        *_suite_checks(session, rows),
        *_bias(session, measured),
        _verdict(figures, rows, on_gpu="gpu" in session.machine.facts),
    )
    return Diagnosis(checks=checks, rows=figures)


def _example_project(folder: Path) -> Path:
    """Where there is no suite yet, the one that `init` would write."""
    (folder / "benchmarks").mkdir()
    for name, text in starter.suite(folder).items():
        (folder / "benchmarks" / name).write_text(text)
    config = folder / "asv.conf.json"
    config.write_text(json.dumps({"version": 1, "project": "example", "repo": "."}))
    repository = Repository(folder)
    repository.run("init", "--quiet")
    repository.run("add", "--force", "--all")
    settings = ("user.name=perfwatch", "user.email=", "commit.gpgsign=false", "core.hooksPath=")
    repository.run(*(word for pair in settings for word in ("-c", pair)), "commit", "-m", "Example")
    return config


def _spread(suite: Sequence[RowState]) -> list[RowState]:
    """Timings from all over the suite. Counts and sizes say nothing of the runner."""
    timed = [row for row in suite if row.case.benchmark.is_timed] or suite
    return list(timed[:: math.ceil(len(timed) / MAX_ROWS)])


def _threshold(session: Session, row: RowState) -> float:
    benchmark = row.case.benchmark
    return session.config.criterion(benchmark.name, row.case.params, benchmark.unit).threshold


def _figures(session: Session, row: RowState, total_rows: int) -> RowNoise:
    return RowNoise(
        name=row.name,
        rounds=len(row.changes),
        noise=sensitivity.round_noise(row.changes),
        smallest_seen=sensitivity.smallest_seen(row.changes, _threshold(session, row), total_rows),
    )


def _suite_checks(session: Session, rows: Sequence[RowState]) -> Iterator[Check]:
    sides = [row.sides[-1] for row in rows]
    for device in dict.fromkeys(filter(None, (p.factory.facts.get("device") for p in sides))):
        gpu = session.machine.facts.get("gpu")
        if gpu and str(gpu) not in str(device):
            advice = "install the GPU's runtime through asv's matrix, and set PERFWATCH_DEVICE"
            yield Check("suite", Health.WARNING, f"it runs on {device}, not on the {gpu}", advice)
        else:
            yield Check("suite", Health.OK, f"it runs on {device}")
    by_remark: dict[tuple[Health, str], list[str]] = {}
    for row, side in zip(rows, sides, strict=True):
        remarks = [(Health.WARNING, warning) for warning in side.warnings.values()]
        if side.status is Status.FAILED:
            remarks.append((Health.FAILED, (side.reason or "it fails").strip().splitlines()[-1]))
        for remark in remarks:
            by_remark.setdefault(remark, []).append(row.name)
    for (health, text), names in by_remark.items():
        yield Check("suite", health, f"{listed(names, 1)}: {text}")


def _bias(session: Session, rows: Sequence[RowState]) -> Iterator[Check]:
    """Pairing cannot see through a lasting difference between two builds of one commit."""
    thresholds = np.array([log_threshold(_threshold(session, row)) for row in rows])
    state = assess(as_table([row.changes for row in rows]), thresholds)
    for row, finding, change in zip(rows, state.finding, state.change, strict=True):
        if finding in (Finding.HIGHER, Finding.LOWER):
            yield Check(
                "builds",
                Health.FAILED,
                f"{row.name} differs by {math.expm1(abs(change)):.1%} between two builds of one "
                "commit, so it would be flagged falsely",
                "look for the cause with `perfwatch determinism`, or raise this row's threshold",
            )


def _verdict(figures: Sequence[RowNoise], rows: Sequence[RowState], *, on_gpu: bool) -> Check:
    if not figures:
        if any(row.is_paired for row in rows):
            finding = f"no row got {MIN_ROUNDS} rounds"
            return Check("noise", Health.FAILED, finding, "raise --budget, or choose rows with -b")
        advice = "commit the suite if it is new, or choose rows that run with -b"
        return Check("noise", Health.FAILED, "no row ran on both sides", advice)
    seen = statistics.median_high(row.smallest_seen or math.inf for row in figures)
    noise = statistics.median_high(row.noise for row in figures)
    sight = f"a slowdown of {seen:g}% is seen" if seen < math.inf else "any slowdown may be missed"
    finding = (
        f"on identical code a round varies by {noise:.1f}%, and {sight} "
        f"(the median of {count(len(figures), 'row')})"
    )
    if seen <= GOOD_ENOUGH or noise < 1:
        return Check("noise", Health.OK, finding)
    return Check("noise", Health.WARNING, finding, "; ".join([GPU_REMEDY] * on_gpu + [*REMEDIES]))
