"""`changes`: the incidents, steps and drifts in main's history."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perfwatch.history.change_search import ChangeSearch
from perfwatch.history.incidents import ranked, summarised
from perfwatch.measure.engine.cases import compile_patterns
from perfwatch.model import Change, Changes, Params, State
from perfwatch.model.errors import InputError
from perfwatch.project import Project
from perfwatch.project.config import matches
from perfwatch.store.database import Location
from perfwatch.store.stores import Store


def changes(
    *,
    bench: str | Sequence[str] = (),
    threshold: float | None = None,
    db: Location = None,
    config: str | Path | None = None,
) -> Changes:
    """The incidents in main's history, the costliest first, and their steps and drifts.

    `bench` selects series by regular expressions, and `threshold` is in percent.
    """
    patterns = compile_patterns([bench] if isinstance(bench, str) else bench)
    project = Project.find(config)
    settings = project.config.with_threshold(threshold)

    def is_asked(benchmark: str, params: Params) -> bool:
        return any(matches(pattern, benchmark, params) for pattern in patterns)

    def chosen(found: Sequence[Change]) -> tuple[Change, ...]:
        return tuple(change for change in found if is_asked(change.benchmark, change.params))

    asked = set[str]()
    with Store(project, db) as store:
        # Series that were not asked for still show what noise the others share.
        search = ChangeSearch(store, settings)
        for history, _ in search.search():
            asked.update(name for name, params, _ in history.columns if is_asked(name, params))
        report = search.finish(store.published())
    if not patterns:
        return report
    if report.commits and not asked:
        listed = " or ".join(f"'{pattern.pattern}'" for pattern in patterns)
        raise InputError(f"no benchmark in main's history matches {listed}; check -b")
    narrowed = ((incident, chosen(members)) for incident, members in report.with_members())
    incidents = [summarised(incident, members) for incident, members in narrowed if members]
    incidents.sort(key=lambda one: -one.position)
    return replace(
        report,
        incidents=ranked(one for one in incidents if one.state is not State.WITHDRAWN),
        withdrawn_incidents=tuple(one for one in incidents if one.state is State.WITHDRAWN),
        changes=chosen(report.changes),
        drifts=chosen(report.drifts),
        withdrawn=chosen(report.withdrawn),
        edits=tuple(edit for edit in report.edits if edit.benchmark in asked),
    )
