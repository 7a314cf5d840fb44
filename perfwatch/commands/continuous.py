"""`continuous`: measure two commits in pairs, store the rounds, and judge them."""

from collections.abc import Sequence
from pathlib import Path

from perfwatch.measure.paired import PairedMeasurement, UnsavedError
from perfwatch.measure.request import Request
from perfwatch.measure.session import Session
from perfwatch.measure.sides import Sides
from perfwatch.measure.suites import kind_of
from perfwatch.measure.workers.signals import interruptible
from perfwatch.model import Comparison, Side, SideRuns
from perfwatch.project.config.tables import Variant
from perfwatch.report.blueline.files import ChartFiles
from perfwatch.store.saving import NO_DATABASE, RunSaver


def build(
    base: str,
    head: str = "HEAD",
    *,
    uncommitted: bool = False,
    environments: str | Sequence[str] = (),
    pytest: str | None = None,
    command: str | None = None,
    build_command: str | None = None,
    config: str | Path | None = None,
    progress: bool = False,
    verbose: bool = False,
) -> None:
    """Prepare everything that `continuous` needs for these commits, so that it runs offline."""
    session = Session(Request.of(locals()))
    with interruptible(), kind_of(session).built(session, Sides(session, base, head).commits):
        session.progress.say("Both sides are built.")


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
    kernel_diff: bool | None = None,
    environments: str | Sequence[str] = (),
    base_python: str | Path | None = None,
    head_python: str | Path | None = None,
    pytest: str | None = None,
    command: str | None = None,
    build_command: str | None = None,
    command_timeout: float | None = None,
    reference: str | Path | None = None,
    unit: str | None = None,
    html: str | Path | None = None,
    image: str | Path | None = None,
    view: str | None = None,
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
    says so. Where the change edits thresholds and the like in perfwatch.toml, base's judge it.
    `kernel_diff` compares the device code first; by default, on a machine with a GPU.

    In place of the asv suite, `pytest` has the arguments that select pytest-benchmark tests, or
    `command` is a shell command. `build_command` comes before either.
    `reference`, `unit`, `html`, `image` and `view` are those of `compare`.
    """
    request, files = Request.of(locals()), ChartFiles(html, image, view)
    session = Session(request)
    against = _reference(session, reference, None if db == NO_DATABASE else db)
    saver = RunSaver(session.project, NO_DATABASE if uncommitted else db, run_files)
    comparison = PairedMeasurement(session, base, head, against).run(saver)
    try:
        files.write(comparison)
    except OSError as error:
        raise UnsavedError(f"{error.filename}: {error.strerror}", comparison) from error
    return comparison


def _reference(
    session: Session, given: str | Path | None, db: str | Path | None
) -> SideRuns | Variant | None:
    """It is read first, so that a wrong name costs no measuring."""
    project, file = session.project, session.config.reference_file
    if given is None and file is None:
        return None
    # Late, since SQLAlchemy is slow to import.
    from perfwatch.commands.compare import find_reference
    from perfwatch.store.database import read_database
    from perfwatch.store.sides import SideFinder

    with read_database(db, project) as connection:
        sides = SideFinder(connection, project, session.config.unit)
        if given is not None:
            return find_reference(sides, str(given))
        return SideRuns(Side(str(file)), sides.find(str(project.home / str(file))).runs)
