"""`continuous`: measure two commits in pairs, store the rounds, and judge them."""

from collections.abc import Sequence
from pathlib import Path

from perfwatch.measure.paired_run import Options
from perfwatch.measure.paired_suite import PairedSuite
from perfwatch.measure.schedule import check_budget
from perfwatch.measure.session import as_tuple, checked_shard
from perfwatch.measure.sides import Request, Sides
from perfwatch.measure.workers.signals import interruptible
from perfwatch.model import Comparison
from perfwatch.store.saving import NO_DATABASE, RunSaver


def build(
    base: str,
    head: str = "HEAD",
    *,
    uncommitted: bool = False,
    environments: str | Sequence[str] = (),
    config: str | Path | None = None,
    progress: bool = False,
    verbose: bool = False,
) -> None:
    """Prepare everything that `continuous` needs for these commits, so that it runs offline."""
    specs = as_tuple(environments)
    request = Request(base=base, head=head, uncommitted=uncommitted, environments=specs)
    sides = Sides(request, config, progress=progress, verbose=verbose)
    with interruptible(), sides.built():
        sides.session.progress.say("Both sides are built.")


def continuous(
    base: str,
    head: str = "HEAD",
    *,
    bench: str | Sequence[str] = (),
    budget: float | None = None,
    threshold: float | None = None,
    shard: tuple[int, int] = (1, 1),
    exclusive: bool = False,
    uncommitted: bool = False,
    affected: bool = False,
    explain: bool = True,
    environments: str | Sequence[str] = (),
    base_python: str | Path | None = None,
    head_python: str | Path | None = None,
    run_files: str | Path | None = None,
    db: str | Path | None = None,
    config: str | Path | None = None,
    progress: bool = False,
    verbose: bool = False,
) -> Comparison:
    """Measure `head` against its merge base with `base`, and store the result.

    `bench` selects rows by regular expressions, `budget` is in seconds and `threshold` in percent.
    `environments` are asv's -E. With `uncommitted`, head is the working tree, and nothing enters
    the database. After an interrupt the finished rounds are stored and judged, and `incomplete`
    says so.
    """
    check_budget(budget)
    options = Options(
        patterns=as_tuple(bench),
        budget=budget,
        shard=checked_shard(shard),
        exclusive=exclusive,
        only_affected=affected,
        profiles="regressed" if explain else "none",
    )
    request = Request(
        base=base,
        head=head,
        uncommitted=uncommitted,
        environments=as_tuple(environments),
        base_python=base_python,
        head_python=head_python,
    )
    sides = Sides(request, config, progress=progress, verbose=verbose)
    saver = RunSaver(sides.session.project, NO_DATABASE if uncommitted else db, run_files)
    settings = sides.session.config.with_threshold(threshold)
    return PairedSuite(sides, settings, options).run(saver)
