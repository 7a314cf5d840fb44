"""Building the dashboard from the database, and serving it."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from perfwatch.analysis.compare.comparison import build_comparison
from perfwatch.analysis.compare.over_time import AgainstReference
from perfwatch.commands import site_inputs
from perfwatch.commands.change_search import ChangeSearch
from perfwatch.model import Candidate, Comparison, PairedRun, Side, SideRuns
from perfwatch.model.errors import InputError, OperationError
from perfwatch.project import Project
from perfwatch.project.config import Config
from perfwatch.report.site.addresses import INDEX, project_links
from perfwatch.report.site.comparisons import ComparisonPage
from perfwatch.report.site.machines import gather_machines, unknown_retired
from perfwatch.report.site.output import write_site
from perfwatch.report.site.pages import Dashboard
from perfwatch.report.site.series import Catalogue
from perfwatch.store.cache import Cache
from perfwatch.store.database import Connection, Location, read_database
from perfwatch.store.histories import HistoryLoader
from perfwatch.store.reader import paired_commits
from perfwatch.store.sides import Sides
from perfwatch.store.timeline import Timeline, branch_title

SITE_FOLDER = "site"
# An asv project that follows release branches has thousands of commits off main.
MAX_UNPAIRED = 30
_log = logging.getLogger(__name__)


def publish(
    output: str | Path | None = None, *, db: Location = None, config: str | Path | None = None
) -> Path:
    """Build the dashboard in `output`, by default .perfwatch/site. Returns its first page."""
    project = Project.find(config)
    with read_database(db, project) as connection:
        timeline = Timeline(connection, project)
        catalogue = Catalogue([timeline.describe(commit) for commit in timeline.commits()])
        histories = HistoryLoader(connection, project.config, timeline)
        search = ChangeSearch(connection, timeline, project.config, Cache.of(connection, project))
        for history in histories:
            catalogue.add(history, search.add(history))
        report = search.finish()
        search.record_published(report)
        catalogue.finish(report)
        sides, paired = Sides(connection, project, histories=histories), paired_commits(connection)
        last_runs = site_inputs.last_runs(connection, catalogue)
        facts = site_inputs.last_facts(last_runs, project.config, catalogue)
        labelled = site_inputs.labelled_reference(connection, project.config)
        bluelines, warnings = _bluelines(connection, catalogue, labelled, project.config)
        warnings += unknown_retired(project.config.site.retired, catalogue.machines)
        for warning in warnings:
            _log.warning(warning)
        dashboard = Dashboard(
            project=project.name,
            config=project.config,
            links=project_links(project),
            catalogue=catalogue,
            report=report,
            machines=gather_machines(catalogue, facts),
            details=site_inputs.commit_details(
                sides,
                catalogue,
                last_runs,
                {side.commit for pair in paired for side in pair},
                site_inputs.tags_on_main(project, timeline),
            ),
            bluelines=bluelines,
            warnings=warnings,
            tip=timeline.tip,
        )
        folder = project.create_state() / SITE_FOLDER if output is None else Path(output)
        pages = _comparisons(sides, paired, timeline, project.config, labelled)
        write_site(dashboard.files(pages), folder)
    return folder / INDEX


def _bluelines(
    connection: Connection, catalogue: Catalogue, labelled: SideRuns | None, config: Config
) -> tuple[list[AgainstReference], list[str]]:
    """Or why there are none. The rest of the site is published even so."""
    if (label := config.reference_label) and not labelled:
        return [], [
            f"reference: no stored run has the label '{label}'; ingest one with `--label`, or "
            'name a parameter and one of its values, as in reference = "variant=naive"'
        ]
    reference = labelled or config.reference
    try:
        found = site_inputs.bluelines(connection, catalogue, reference, config) if reference else []
    except InputError as error:
        return [], [str(error)]
    return found, []


def _comparisons(
    sides: Sides,
    paired: Sequence[tuple[Side, Side]],
    timeline: Timeline,
    config: Config,
    labelled: SideRuns | None,
) -> Iterator[ComparisonPage]:
    """Paired runs, then other commits off main, each kind with its latest first."""

    def with_reference(candidate: Candidate) -> Comparison | None:
        # The reference and its mapping are for one application, and this may be another.
        with suppress(InputError):
            found = labelled and build_comparison([candidate], config, reference=labelled)
            if found and any(row.reference is not None for row in found.rows):
                return found
        return None

    def compare(base: Side, head: Side) -> Comparison:
        candidate = sides.candidate(SideRuns(base), SideRuns(head))
        return with_reference(candidate) or build_comparison([candidate], config)

    for base, head in paired:
        found = sides.candidate(SideRuns(base), SideRuns(head))
        as_measured = Candidate.of_paired(*found.paired)
        candidate = replace(
            found,
            base=found.base._replace(side=as_measured.base.side),
            head=found.head._replace(side=as_measured.head.side),
        )
        heads = [run.pairs[0][1] for run in reversed(found.paired)]
        named = next((run for run in heads if run.pull_request is not None), heads[0])
        whole = build_comparison([candidate], config)
        parts = (
            build_comparison([replace(as_measured, paired=suite)], config)
            for suite in _suites(found.paired)
        )
        yield ComparisonPage(
            title=branch_title(named) or "Paired run",
            comparison=with_reference(candidate) or whole,
            branch=branch_title(named),
            pull_request=named.pull_request,
            date=heads[0].measured_at or heads[0].date,
            is_paired=True,
            parts=(*parts, whole),
        )
    for run in timeline.branch_tips({head.commit for _, head in paired})[:MAX_UNPAIRED]:
        if fork := timeline.base_of(run):
            head = Side(run.branch or str(run.commit), run.commit)
            yield ComparisonPage(
                title=branch_title(run) or "Commit off main",
                comparison=compare(Side("main", fork), head),
                branch=branch_title(run),
                pull_request=run.pull_request,
                date=run.measured_at or run.date,
            )
    latest = tuple(Side(commit, commit) for commit in timeline.commits()[-2:])
    if len(latest) == 2 and latest not in paired:
        yield ComparisonPage(
            title="Latest commit of main",
            comparison=compare(*latest),
            date=timeline.date(latest[1].name),
            is_of_main=True,
        )


def _suites(runs: Sequence[PairedRun]) -> list[list[PairedRun]]:
    """What one workflow may have measured. Its shards may or may not share a machine."""
    groups: dict[object, list[PairedRun]] = defaultdict(list)
    for run in runs:
        environments = tuple(side.environment for _, side in run.pairs)
        suite = environments, run.settings.patterns, run.shard.parts
        groups[suite].append(run)
        groups[suite, run.pairs[0][1].machine].append(run)
    return [group for group in groups.values() if len(group) < len(runs)]


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: object) -> None:
        pass


def preview(
    output: str | Path | None = None,
    *,
    port: int = 0,
    db: Location = None,
    config: str | Path | None = None,
) -> ThreadingHTTPServer:
    """A server of the dashboard on loopback: call its `serve_forever`.

    Without `output` the project's own site is built afresh. Port 0 takes any free one.
    """
    folder = publish(db=db, config=config).parent if output is None else Path(output)
    if not (folder / INDEX).is_file():
        raise InputError(f"{folder} holds no site; run `perfwatch publish -o {folder}` first")
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(_QuietHandler, directory=folder))
    except OSError as error:
        raise OperationError(f"port {port}: {error.strerror}; choose another --port") from error
