"""`compare`: verdicts on what is measured already."""

from pathlib import Path

from perfwatch.analysis.compare.comparison import build_comparison
from perfwatch.model import Comparison, SideRuns
from perfwatch.model.errors import InputError
from perfwatch.project import Project
from perfwatch.project.config.tables import Variant
from perfwatch.project.files import write_atomically
from perfwatch.report.blueline.files import ChartFiles
from perfwatch.store.database import read_database
from perfwatch.store.sides import Sides, UnknownSideError


def compare(
    base: str | Path,
    *heads: str | Path,
    reference: str | Path | None = None,
    threshold: float | None = None,
    unit: str | None = None,
    html: str | Path | None = None,
    image: str | Path | None = None,
    view: str | None = None,
    db: str | Path | None = None,
    config: str | Path | None = None,
) -> Comparison:
    """Judge each of `heads` against `base`.

    A side is a commit, a label, a result file, or repeated runs: a folder, a pattern, or files
    with commas between them. `reference` is a side too, or a parameter's value as "variant=naive".
    `threshold` is in percent. `unit` is for files that name none. `html` and `image` (PNG or SVG)
    are files to write, the image in the `view` "total", "per-call" or "ratio". `config` is asv's.
    """
    if not heads:
        raise InputError("name at least one side to compare with the base")
    files = ChartFiles(html, image, view)
    project = Project.find(config)
    settings = project.config.with_threshold(threshold)
    with read_database(db, project) as connection:
        sides = Sides(connection, project, unit)
        before, *after = (sides.find(str(name)) for name in (base, *heads))
        against = None if reference is None else find_reference(sides, str(reference))
        candidates = [sides.candidate(before, one) for one in {h.side: h for h in after}.values()]
    comparison = build_comparison(
        candidates, settings, reference=against, rejudge=threshold is not None, unit=unit
    )
    if isinstance(against, Variant):
        _check_variant(against, comparison)
    measured = (run.measured_at for candidate in candidates for run in candidate.runs)
    for path, content in files.render(
        comparison, max(filter(None, measured), default=None)
    ).items():
        write_atomically(path, content)
    return comparison


def find_reference(sides: Sides, name: str) -> SideRuns | Variant:
    try:
        return sides.with_runs(sides.find(name))
    except UnknownSideError:
        if variant := Variant.parse(name):
            return variant
        raise


def _check_variant(variant: Variant, comparison: Comparison) -> None:
    values = {row.params.get(variant.parameter) for row in comparison.rows}
    if variant.value in values:
        return
    what, known = "values", sorted(filter(None, values))
    if not known:
        what, known = "parameters", sorted({name for row in comparison.rows for name in row.params})
    raise InputError(
        f"--reference {variant}: it is no side, and no row has that; the {what} are: "
        f"{', '.join(known[:20]) or 'none'}"
    )
