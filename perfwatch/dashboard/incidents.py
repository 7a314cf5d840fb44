"""Incidents as the pages show them, and where the addresses that were published lead now."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from perfwatch.dashboard import overview
from perfwatch.dashboard.series import Catalogue
from perfwatch.dashboard.sparklines import Window
from perfwatch.model import Change, Changes, Incident, Verdict
from perfwatch.model.history import Commit
from perfwatch.report import changes
from perfwatch.report.addresses import incident_page, step_page
from perfwatch.store.published import Published

# Of a long range, the search finds an incident by so many of the commits.
MOST_SEARCHED = 200


@dataclass(frozen=True, eq=False)
class IncidentPage:
    incident: Incident
    members: Sequence[Change]  # the most notable first
    suspects: Sequence[Commit]  # the commits in its range, oldest first
    way_to_accept: tuple[str, str | None] | None  # a commit and a pattern

    @property
    def address(self) -> str:
        return incident_page(self.incident.id)

    @property
    def title(self) -> str:
        return changes.title(self.incident)

    @property
    def commit(self) -> Commit | None:
        """The one that holds it, if only one can."""
        is_alone = len(self.suspects) == 1 and not self.incident.is_drift
        return self.suspects[0] if is_alone else None

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.members if change.verdict is Verdict.REGRESSED]

    @property
    def examples(self) -> list[tuple[Change, int]]:
        """For each row in the incident's own state: its largest change, and their number."""
        by_row = defaultdict(list)
        for change in self.members:
            if change.state is self.incident.state:
                by_row[change.key, change.unit].append(change)
        return [(own[0], len(own)) for own in by_row.values()]

    @property
    def updated(self) -> datetime | None:
        """When it happened, or when the last of its regressions closed."""
        moments = self.incident.date, *(change.closed_at for change in self.regressions)
        return max(filter(None, moments), default=None)

    def listed(self, row: str) -> dict[str, object]:
        """For the page Changes: its row there, and what that is found and ordered by."""
        words = [self.incident.cause, self.incident.reason or "", self.incident.id]
        for commit in self.suspects[-MOST_SEARCHED:]:
            words += (commit.hash, commit.subject)
        for one in self.members:
            words += (one.benchmark, *map("=".join, one.params.items()), one.machine, one.commit)
        return {
            "row": row,
            "words": " ".join(dict.fromkeys(words)),
            "isOpen": self.incident.is_open,
            "position": self.incident.position,
            "size": self.members[0].size,
        }


class ChangeRow(NamedTuple):
    """A change, with all that a list shows of its series."""

    change: Change
    name: str
    address: str
    where: str
    has_ended: bool
    window: Window


def change_rows(listed: Sequence[Change], catalogue: Catalogue) -> list[ChangeRow]:
    every, at = list(map(catalogue.series_of, listed)), catalogue.positions
    names = overview.labels(every)
    return [
        ChangeRow(
            change,
            names[series],
            series.address(change.commit),
            overview.where(series, catalogue),
            series.has_ended,
            Window.of(series, at[change.previous_commit], at[change.commit]),
        )
        for change, series in zip(listed, every, strict=True)
    ]


class Moved(NamedTuple):
    """Changes that a page once showed, and the incident that has them now."""

    address: str
    title: str
    first: str  # the name of one
    others: int
    tally: str


def with_report(published: Published, report: Changes) -> Published:
    """With what each page has shown so far, and what the entries in the feed are named for."""
    if not published.pages:
        # The first release kept no record, so today's changes stand for those that it showed.
        published = _from_step_pages(published, (published.changes or report).every, report)
    pages = dict(published.pages)
    for incident in report.every_incident:
        pages[incident.id] = tuple(dict.fromkeys((*pages.get(incident.id, ()), *incident.changes)))
    return replace(published, changes=report, pages=pages)


def _from_step_pages(published: Published, shown: Sequence[Change], report: Changes) -> Published:
    """Older sites had a page for each commit with a change, and a feed entry named for it."""
    now: dict[str, list[Change]] = defaultdict(list)
    pages: dict[str, list[str]] = defaultdict(list)
    for change in sorted(shown, key=lambda one: (not one.stands, -one.size)):
        now[step_page(change.anchor, is_drift=change.is_drift)].append(change)
        for commit in {change.anchor, change.first_commit or change.anchor}:
            pages[step_page(commit, is_drift=change.is_drift)].append(change.id)
    homes = {name: one.id for one in report.every_incident for name in one.changes}
    names: dict[str, str] = {}
    for page, own in now.items():
        regressions = [one for one in own if one.verdict is Verdict.REGRESSED and one.id in homes]
        firsts = [step_page(c.first_commit or c.anchor, is_drift=c.is_drift) for c in regressions]
        if regressions:
            # Regressions that had moved together kept the entry of their first page.
            has_moved = page not in firsts and firsts[0] not in {*now, *names.values()}
            names.setdefault(homes[regressions[0].id], firsts[0] if has_moved else page)
    return replace(
        published,
        addresses=(*published.addresses, *pages),
        pages={address: tuple(ids) for address, ids in pages.items()},
        feed_names=names,
    )


def moved_changes(
    pages: Mapping[str, Sequence[str]], incidents: Sequence[IncidentPage]
) -> Iterator[tuple[str, list[Moved]]]:
    """Each address that has shown changes which are now on other pages, and those pages."""
    homes = {change.id: (one, change) for one in incidents for change in one.members}
    for name, shown in pages.items():
        found = defaultdict(list)
        for incident, change in (homes[one] for one in shown if one in homes):
            if incident.incident.id != name:
                found[incident].append(change)
        moved = [
            Moved(page.address, page.title, own[0].name, len(own) - 1, changes.tally(own))
            for page, own in found.items()
        ]
        if moved:
            yield name if "/" in name else incident_page(name), moved
