"""Rendering each file of the site."""

import json
import re
import shlex
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import jinja2
from pydantic_core import to_json

from perfwatch.dashboard import (
    any_commits,
    benchmarks,
    comparisons,
    overview,
    reference,
    sparklines,
)
from perfwatch.dashboard.badge import format_badge
from perfwatch.dashboard.comparisons import ComparisonPage, ComparisonSummary, RenderedPage
from perfwatch.dashboard.data_files import Deferred, File, SiteFile, data_file, data_parts
from perfwatch.dashboard.incidents import IncidentPage, change_rows, moved_changes
from perfwatch.dashboard.machines import Deadline, Machine, deviation_bars
from perfwatch.dashboard.output import is_own_name
from perfwatch.dashboard.series import RECENT_VALUES, Catalogue
from perfwatch.model import Changes, Comparison, State, units
from perfwatch.project.config import Config
from perfwatch.project.config.tables import Site
from perfwatch.report import addresses, assets, blueline, changes, count, wording
from perfwatch.report.addresses import ForgeLinks
from perfwatch.report.escaping import html_templates
from perfwatch.store.published import Published
from perfwatch.verdicts.over_time import AgainstReference

# The overview holds so many series; the others load when someone searches or reads on.
FIRST_SERIES = 50
# A page holds so many incidents, changes, series or rows, so that none grows without bound.
FIRST_ROWS = 300
FEED_ENTRIES = 50
_GONE_IMAGE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="320" height="24" font-family="sans-serif">'
    '<text y="16" fill="gray">The site no longer keeps this chart.</text></svg>'
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True, kw_only=True)
class Dashboard:
    project: str
    config: Config
    links: ForgeLinks = field(default_factory=ForgeLinks)
    look: str = ""  # of `inputs.look`
    catalogue: Catalogue
    report: Changes
    machines: Sequence[Machine] = ()
    incidents: Sequence[IncidentPage] = ()  # in the report's order
    published: Published = field(default_factory=Published)  # with this report
    tags: Mapping[str, tuple[int, bool]] = field(default_factory=dict)
    bluelines: Sequence[AgainstReference] = ()
    warnings: Sequence[str] = ()  # about the settings
    tip: str | None = None  # main's newest commit, measured or not
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def settings(self) -> Site:
        return self.config.site

    def files(self, pages: Iterable[RenderedPage]) -> Iterator[SiteFile]:
        yield from self._assets.values()
        listed: list[ComparisonSummary] = []
        for summary, files, images in pages:
            yield from files
            if files:
                listed.append(summary)
            else:
                yield self._lasting(summary.page, "gone.html", title=summary.title, summary=summary)
                yield from map(self.gone, images)
        latest = next((one for one in listed if one.is_of_main), None)
        pushes = comparisons.latest_first([one for one in listed if not one.is_of_main])
        current = comparisons.latest_pushes(pushes)
        yield from self._histories(pushes, latest)
        yield from self._lists(pushes, current)
        yield from self._incidents(current)

    def _incidents(self, current: Mapping[str, ComparisonSummary]) -> Iterator[SiteFile]:
        catalogue = self.catalogue
        by_number = {one.pull_request: one.page for one in current.values() if one.pull_request}
        moved = dict(moved_changes(self.published.pages, self.incidents))
        for one in self.incidents:
            merged = {c.hash: by_number.get(c.pull_request or 0) for c in one.suspects}
            yield self._lasting(
                one.address,
                "incident.html",
                page=one,
                rows=change_rows(one.members[:FIRST_ROWS], catalogue),
                merged={commit: page for commit, page in merged.items() if page},
                unmeasured=[c.hash for c in one.suspects if c.hash not in catalogue.positions],
                compare=addresses.compare_page(*catalogue.around(one.members)),
                has_machines=len(catalogue.machines) > 1,
                moved=moved.pop(one.address, ()),
            )
        for address, own in moved.items():
            if is_own_name(address):
                title = "Now part of another incident"
                yield self._lasting(address, "gone.html", title=title, moved=own)

    def _lists(
        self, pushes: Sequence[ComparisonSummary], current: Mapping[str, ComparisonSummary]
    ) -> Iterator[File]:
        for machine in self.machines:
            yield self._page(addresses.machine_page(machine.name), "machine.html", machine=machine)
        yield self._page("machines.html")
        yield self._page("pull-requests.html", pushes=pushes, current=current)
        yield self._news(current.values())
        yield self._feed()
        yield from self._changes()
        yield from self._overview(list(current.values()))

    def _changes(self) -> Iterator[File]:
        leads = [self.catalogue.series_of(one.members[0]) for one in self.incidents]
        names, macros = overview.labels(leads), self._templates.get_template("parts.html").module
        rows = [
            macros.incident_row(one, names[lead])  # type: ignore[attr-defined]
            for one, lead in zip(self.incidents, leads, strict=True)
        ]
        yield from (parts := data_parts(map(IncidentPage.listed, self.incidents, rows)))
        data = {"files": [path for path, _ in parts], "first": FIRST_ROWS}
        yield self._page("changes.html", rows=rows[:FIRST_ROWS], data=data)

    def gone(self, address: str) -> SiteFile:
        """For a page or an image that an earlier site had."""
        if address.endswith(".svg"):
            return address, _GONE_IMAGE
        return self._lasting(address, "gone.html", title="This page is no longer built")

    def _histories(
        self, pushes: Sequence[ComparisonSummary], latest: ComparisonSummary | None
    ) -> Iterator[SiteFile]:
        """The pages that load main's values, and those values."""
        catalogue = self.catalogue
        commits = benchmarks.commits_file(catalogue)
        yield commits
        shared = {"commits": commits[0], "links": self.links._asdict()}
        homes = {change.id: one for one in self.incidents for change in one.members}
        for name, siblings in catalogue.benchmarks.items():
            described, files = benchmarks.describe(siblings, catalogue, homes)
            series = described["series"]
            more = data_parts(series[FIRST_ROWS:])
            yield from (*files, *more)
            data = described | shared | {"name": name, "series": series[:FIRST_ROWS]}
            context = {"name": name, "data": data, "more": more}
            yield self._page(addresses.benchmark_page(name), "benchmark.html", **context)
        paired = {
            f"{one.base.commit} {one.head.commit}": one.page
            for one in pushes
            if one.is_paired and {one.base.commit, one.head.commit} <= catalogue.positions.keys()
        }
        *series, index = any_commits.files(catalogue, self.report, self.tags, paired, self.config)
        yield from (*series, index)
        is_behind = self.tip is not None and self.tip not in catalogue.positions
        yield self._page(
            addresses.COMPARE, data=shared | {"index": index[0], "isBehind": is_behind}
        )
        if self.config.given_reference:
            testbeds = []
            for one in self.bluelines:
                about, entries = reference.describe(one, catalogue, self.incidents, self.config)
                yield from (parts := data_parts(entries))
                yield (file := data_file(about | {"files": [path for path, _ in parts]}))
                testbeds.append(file[0])
            data = shared | {"testbeds": testbeds, "reference": str(self.config.given_reference)}
            yield self._page(addresses.BLUELINE, data=data, latest=latest)

    def _news(self, current: Iterable[ComparisonSummary]) -> File:
        news = {
            "pushes": [[one.branch, one.page, one.head.commit] for one in current if one.branch],
            "benchmarks": [
                [name, addresses.benchmark_page(name)] for name in self.catalogue.benchmarks
            ],
        }
        return data_file(news, addresses.NEWS)

    def comparison_files(self, page: ComparisonPage) -> Iterator[File]:
        comparison = page.comparison
        fragment, rows = blueline.format_fragment(comparison, FIRST_ROWS, self.links)
        yield from (more := data_parts(rows))
        yield self._page(
            addresses.comparison_page(comparison),
            "comparison.html",
            page=page,
            comparison=comparison,
            fragment=fragment,
            more=more,
        )
        when = f"measured {_day(page.date)}" if page.date else None
        for path, one in page.images().items():
            yield path, blueline.format_svg(one, when=when)

    def _overview(self, pull_requests: Sequence[ComparisonSummary]) -> Iterator[File]:
        rows = overview.series_rows(self.catalogue)
        yield from (parts := data_parts(rows))
        still_open = [one for one in self.incidents if one.incident.is_open]
        newest = changes.newest_open(self.report)
        failing = [one for one in self.catalogue.series if one.is_failing and not one.has_ended]
        yield addresses.BADGE, format_badge(len(still_open), len(failing), has_results=bool(rows))
        yield self._page(
            addresses.INDEX,
            still_open=still_open,
            newest=next((one for one in still_open if one.incident is newest), None),
            unconfirmed=[one for one in self.incidents if one.incident.state is State.UNCONFIRMED],
            regressed=sum(one.is_regressed for one in self.catalogue.series),
            failing=failing,
            pull_requests=pull_requests,
            data={"rows": rows[:FIRST_SERIES], "count": len(rows), "files": [p for p, _ in parts]},
        )

    def _feed(self) -> File:
        """It has the costliest of the open incidents, and the newest of all."""

        def identity(page: str) -> str:
            return uuid.uuid5(uuid.NAMESPACE_URL, ascii((self.project, page))).urn

        every = [one for one in self.incidents if one.regressions]
        costliest = {one for one in every[:FEED_ENTRIES] if one.incident.is_open}
        every.sort(key=lambda one: -one.incident.position)
        pages = [one for at, one in enumerate(every) if at < FEED_ENTRIES or one in costliest]
        path, text = self._page(addresses.FEED, pages=pages, identity=identity)
        return path, _NOT_IN_XML.sub("\ufffd", text)

    def _page(self, path: str, template: str | None = None, **context: Any) -> File:
        rendered = self._templates.get_template(template or path).render(
            root="../" * path.count("/"), path=path, **context
        )
        return path, rendered

    def _lasting(self, path: str, template: str, **context: Any) -> SiteFile:
        """A page that shows only its context and the settings. Most new runs leave it as it is."""
        inputs = to_json([self.look, template, context], bytes_mode="base64", fallback=bytes)
        return path, Deferred(inputs.decode(), lambda: self._page(path, template, **context)[1])

    def _attention(self, machines: Iterable[Machine]) -> list[tuple[Machine, Deadline | None]]:
        """Those that are not retired, each with when its next results are due."""
        retired = self.settings.retired
        return [(m, m.deadline(self.now, self.tip)) for m in machines if m.name not in retired]

    @cached_property
    def _assets(self) -> dict[str, File]:
        names = sorted(path.name for path in (assets.SOURCE / "static").iterdir())
        return {name: _asset(name, assets.static(name)) for name in names}

    @cached_property
    def _templates(self) -> jinja2.Environment:
        templates = html_templates(jinja2.FileSystemLoader(assets.SOURCE))
        templates.filters.update(counted=count, day=_day, shell=shlex.quote, toml=_toml)
        templates.globals.update(
            site=self,
            catalogue=self.catalogue,
            assets={name: path for name, (path, _) in self._assets.items()},
            addresses=addresses,
            changes=changes,
            change_rows=change_rows,
            sparklines=sparklines,
            wording=wording,
            format_noise=benchmarks.format_noise,
            format_value=units.format_value,
            label=overview.label,
            labels=overview.labels,
            where=partial(overview.where, catalogue=self.catalogue),
            attention=self._attention,
            recent_values=RECENT_VALUES,
            deviation_bars=deviation_bars,
        )
        return templates


def check_renders(comparison: Comparison) -> None:
    """Render the comparison's own page and chart, on an otherwise empty site."""
    empty = Changes(changes=(), drifts=(), commits=0)
    site = Dashboard(project="", config=Config(), catalogue=Catalogue(()), report=empty)
    list(site.comparison_files(ComparisonPage(title="", comparison=comparison)))


def _asset(name: str, text: str) -> File:
    """Named by its content, so that no cache can give a new page an old script."""
    stem, _, suffix = name.partition(".")
    return f"static/{stem}-{addresses.digest(text)}.{suffix}", text


def _toml(text: str) -> str:
    """A string in JSON is one in TOML too."""
    return json.dumps(text, ensure_ascii=False)


def _day(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}" if moment else ""
