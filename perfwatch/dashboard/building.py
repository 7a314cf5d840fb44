"""From a store to a finished site."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from perfwatch.dashboard import inputs
from perfwatch.dashboard.comparison_pages import PairedPages, UnpairedPages
from perfwatch.dashboard.comparisons import RenderedPage
from perfwatch.dashboard.data_files import SiteFile
from perfwatch.dashboard.incidents import IncidentPage, with_report
from perfwatch.dashboard.machines import gather_machines, unknown_retired
from perfwatch.dashboard.output import is_own_name, write_site
from perfwatch.dashboard.pages import Dashboard
from perfwatch.dashboard.series import Catalogue
from perfwatch.history.change_search import ChangeSearch
from perfwatch.model import SideRuns
from perfwatch.model.errors import InputError, OperationError
from perfwatch.project.config import Config
from perfwatch.report.addresses import INDEX, is_lasting, page_of_pair, project_links
from perfwatch.store.cache import Cache
from perfwatch.store.database import Connection
from perfwatch.store.published import criteria_of
from perfwatch.store.stores import Store
from perfwatch.verdicts.over_time import AgainstReference

_log = logging.getLogger(__name__)


def write_dashboard(store: Store, folder: Path, page_cache: Cache) -> Path:
    """Returns its first page."""
    project, config, connection = store.project, store.project.config, store.connection
    look = inputs.look(project)
    paired, published = PairedPages(store, page_cache, look), store.published()
    search = ChangeSearch(store, config)
    timeline = search.timeline
    catalogue = Catalogue(search.commits)
    unpaired = UnpairedPages(store.sides, paired.pairs(), timeline, config, paired.labelled)
    for history, level_changes in search.search():
        catalogue.add(history, level_changes)
    report = search.finish(published)
    catalogue.finish(report, search.activity)
    last_runs = inputs.last_runs(connection, config, catalogue)
    for testbed in catalogue.testbeds:
        own = [last_runs[run_id] for run_id in last_runs.keys() & testbed.run_ids]
        testbed.outside_total = inputs.outside_total(own, config)
    bluelines, warnings = _bluelines(connection, catalogue, paired.labelled, config)
    warnings += unknown_retired(config.site.retired, catalogue.machines)
    for warning in warnings:
        _log.warning(warning)
    if published.changes is None and len(search.commits) > 1:
        # The first release kept no record, and had a page for main's last two commits.
        last = page_of_pair(*(commit.hash for commit in search.commits[-2:]))
        published = replace(published, addresses=(*published.addresses, last))
    published = with_report(published, report)
    dashboard = Dashboard(
        project=project.name,
        config=config,
        links=project_links(project),
        look=look,
        catalogue=catalogue,
        report=report,
        machines=gather_machines(catalogue, inputs.last_facts(last_runs, catalogue)),
        incidents=[
            IncidentPage(one, members, search.suspects(one), search.ways_to_accept.get(one.id))
            for one, members in report.with_members()
        ],
        published=published,
        tags=inputs.tags_on_main(project, timeline),
        bluelines=bluelines,
        warnings=warnings,
        tip=timeline.tip,
    )
    render = dashboard.comparison_files
    pages = chain(
        paired.rendered(store.sides, timeline, render),
        (
            RenderedPage(page.summary(), list(render(page)), ())
            for page in chain(unpaired.of_branches(), unpaired.of_main())
        ),
    )
    addresses = set(filter(is_own_name, published.addresses))
    write_site(
        _with_old_addresses(dashboard, dashboard.files(pages), addresses),
        folder,
    )
    try:
        store.record(
            replace(published, addresses=tuple(sorted(addresses)), criteria=criteria_of(config))
        )
    except OperationError as error:
        _log.warning("the site is built, but a later one may not keep its addresses: %s", error)
    return folder / INDEX


def _with_old_addresses(
    dashboard: Dashboard, files: Iterable[SiteFile], addresses: set[str]
) -> Iterator[SiteFile]:
    """The files, and a short page at each other address. Theirs are added to `addresses`."""
    names = set()
    for name, text in files:
        names.add(name)
        yield name, text
    yield from map(dashboard.gone, addresses - names)
    addresses.update(filter(is_lasting, names))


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
        found = inputs.bluelines(connection, catalogue, reference, config) if reference else []
    except InputError as error:
        return [], [str(error)]
    return found, []
