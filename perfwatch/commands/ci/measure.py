"""`ci measure`: the one step that runs the project's code. It has no token."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from perfwatch.commands.continuous import continuous
from perfwatch.commands.run import run
from perfwatch.forge.artifact import write_failure
from perfwatch.forge.commenter import MAX_TEXT_BYTES
from perfwatch.forge.job import add_to_summary
from perfwatch.formats import run_file
from perfwatch.model import Comparison, Status
from perfwatch.model.errors import BuildError, InputError, OperationError, PerfwatchError
from perfwatch.report.markdown import format_markdown
from perfwatch.store.saving import NO_DATABASE


def measure_change(
    base: str,
    commits: Sequence[str],
    folder: Path,
    *,
    shard: tuple[int, int],
    bench: Sequence[str],
    budget: float | None,
    config: Path | None,
) -> Comparison:
    if len(commits) != 1:
        raise InputError("with a base, name one commit to measure against it")
    try:
        comparison = continuous(
            base,
            commits[0],
            bench=bench,
            budget=budget,
            shard=shard,
            run_files=folder,
            db=NO_DATABASE,
            config=config,
            progress=True,
        )
    except PerfwatchError as error:
        write_failure(folder, shard[0], error)
        raise
    if comparison.rows:
        add_to_summary(format_markdown(comparison, MAX_TEXT_BYTES))
    return comparison


def measure_main(
    commits: Sequence[str],
    folder: Path,
    *,
    shard: tuple[int, int],
    bench: Sequence[str],
    config: Path | None,
    checks: str = "",
) -> None:
    """A commit's files appear once it is finished, so an interrupted commit is measured again."""
    unbuilt: list[BuildError] = []
    statuses: set[Status] = set()
    for commit in commits:
        try:
            runs = run(
                commit, bench=bench, shard=shard, db=NO_DATABASE, config=config, progress=True
            )
        except BuildError as error:
            unbuilt.append(error)
            if shard[0] == 1:
                write_failure(folder, f"{error.commit}-{uuid.uuid4().hex[:8]}", error)
            continue
        for measured in runs:
            statuses |= {result.status for result in measured.results}
            if measured.results:
                run_file.write(measured, folder)
    if unbuilt:
        listed = ", ".join(error.commit[:8] for error in unbuilt)
        raise OperationError(f"{listed} did not build; the others are measured. {unbuilt[0]}")
    # One shard's rows may all be skipped, as those of a device that this runner lacks.
    if statuses and Status.OK not in statuses and (shard[1] == 1 or Status.FAILED in statuses):
        raise OperationError("nothing was measured: every benchmark failed or was skipped")
