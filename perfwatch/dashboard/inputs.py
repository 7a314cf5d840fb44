"""What `publish` reads beyond the histories: whole runs, of a bounded number of commits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np

from perfwatch.dashboard.series import Catalogue, Series, TestbedRuns
from perfwatch.history.activity import MISSED_COMMITS
from perfwatch.model import Facts, Run, SideRuns
from perfwatch.model.errors import InputError
from perfwatch.project import Project
from perfwatch.project.config import Config
from perfwatch.project.config.tables import Variant
from perfwatch.report import assets
from perfwatch.report.addresses import project_links
from perfwatch.store.cache import code_digest, digest
from perfwatch.store.database import Connection
from perfwatch.store.reader import runs_by_id, runs_with_label
from perfwatch.store.retention import WHOLE_COMMITS, WHOLE_RESULTS
from perfwatch.store.timeline import Timeline
from perfwatch.verdicts.over_time import AgainstReference, against_reference


def look(project: Project) -> str:
    """A digest of what every page depends on: the code, the templates and the settings."""
    settings = project.config.model_dump(exclude={"accepted", "bot"})
    sources = [file.read_bytes() for file in sorted(assets.SOURCE.rglob("*.*"))]
    return digest((code_digest(), sources, settings, project.name, project_links(project)))


def last_runs(connection: Connection, config: Config, catalogue: Catalogue) -> dict[int, Run]:
    """Those that hold the current series' last good results."""
    current = (one for one in catalogue.series if not one.is_dropped)
    return runs_by_id(
        connection, config, {one.last_run for one in current if one.last_run is not None}
    )


def last_facts(runs: Mapping[int, Run], catalogue: Catalogue) -> dict[Series, Facts]:
    """Of each current series' last good result, together with those of its run."""
    current = {(one.last_run, one.key): one for one in catalogue.series if not one.is_dropped}
    return {
        series: {**run.facts, **result.facts}
        for run_id, run in runs.items()
        for result in run.results
        if result.facts and (series := current.get((run_id, result.key)))
    }


def outside_total(runs: Sequence[Run], config: Config) -> list[str]:
    """Of one testbed's timers, those that others contain, or may contain."""
    results = [result for run in runs for result in run.results if result.calls is not None]
    names = {result.benchmark for result in results}
    chosen = {name for name in names if any(fnmatchcase(name, one) for one in config.total_timer)}
    chosen = chosen or names & {run.total_timer for run in runs}
    if not chosen and not any(run.timers_may_nest for run in runs):
        chosen = names
    inner = {result.benchmark for result in results if result.parent in chosen}
    return sorted(names - chosen | inner)


def tags_on_main(project: Project, timeline: Timeline) -> dict[str, tuple[int, bool]]:
    """Each one's measured commit, or the last one before it; and whether it is its own."""
    listing = project.repository and project.repository.ask(
        "for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", "refs/tags"
    )
    if not listing:
        return {}
    commits = timeline.commits()
    places: dict[str, tuple[int, bool]] = {}
    for position, (commit, following) in enumerate(pairwise([*commits, str(timeline.tip)])):
        unmeasured = (*(timeline.between(commit, following) or ()), following)
        places |= dict.fromkeys(unmeasured, (position, False)) | {commit: (position, True)}
    lines = (line.split() for line in listing.encode(errors="replace").decode().splitlines())
    return {name: places[hashes[-1]] for name, *hashes in lines if hashes[-1] in places}


def labelled_reference(connection: Connection, config: Config) -> SideRuns | None:
    label = config.reference_label
    runs = runs_with_label(connection, label) if label else []
    return SideRuns.of(label, runs) if label and runs else None


def bluelines(
    connection: Connection, catalogue: Catalogue, reference: SideRuns | Variant, config: Config
) -> list[AgainstReference]:
    """Of each testbed that has the reference's kernels, the one measured last first."""
    found, errors = [], []
    for testbed in sorted(catalogue.testbeds, key=lambda one: -one.positions[-1]):
        try:
            if runs := _spread_runs(connection, config, testbed):
                found.append(against_reference(runs, reference, config, MISSED_COMMITS))
        except InputError as error:
            # The mapping is for one application, and a testbed may run another.
            errors.append(error)
    if errors and not any(found):
        raise errors[0]
    return list(filter(None, found))


def _spread_runs(
    connection: Connection, config: Config, testbed: TestbedRuns
) -> dict[str, list[Run]]:
    """Of the latest commits that have a value, and of as many older ones, evenly spread."""
    by_commit = defaultdict(list)
    for run_id, run in zip(testbed.run_ids, testbed.runs, strict=True):
        by_commit[str(run.commit)].append(run_id)
    commits = [commit for commit, good in zip(by_commit, testbed.good, strict=True) if good]
    half = max(WHOLE_COMMITS, WHOLE_RESULTS // max(int(testbed.good.max()), 1)) // 2
    if len(commits) > 2 * half:
        older = np.linspace(0, len(commits) - half - 1, half).round().astype(int)
        commits = [*(commits[at] for at in older), *commits[-half:]]
    runs = runs_by_id(connection, config, [id_ for commit in commits for id_ in by_commit[commit]])
    return {commit: [runs[id_] for id_ in by_commit[commit]] for commit in commits}
