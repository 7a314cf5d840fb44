"""Main's changes, from the statistics, git, the configuration, paired runs and earlier reports."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property
from itertools import pairwise

from perfwatch.history.acceptance import Acceptance
from perfwatch.history.cached_search import search_all
from perfwatch.history.candidates import SHORTEST_LEVEL
from perfwatch.history.changes import ChangeFinder
from perfwatch.history.drift import LevelChange
from perfwatch.history.identity import first_id, followed, incident_ids
from perfwatch.history.incidents import Group, group_changes, ranked, summarised
from perfwatch.history.paired_evidence import with_paired_evidence
from perfwatch.model import Change, Changes, Edit, Incident, Row, SeriesId, State
from perfwatch.model.history import Commit, History
from perfwatch.project.config import Config
from perfwatch.project.parallel import one_blas_thread, workers
from perfwatch.store.published import Published, criteria_of
from perfwatch.store.reader import paired_rows, unnamed_pairs
from perfwatch.store.stores import Store

# Fewer are searched in the time that a worker takes to start.
RUNS_FOR_A_WORKER = 50


def find_changes(store: Store) -> Changes:
    """As if nothing had been published."""
    search = ChangeSearch(store, store.project.config)
    for _ in search.search():
        pass
    return search.finish(Published())


def _by_series(rows: Iterable[Row]) -> dict[tuple[SeriesId, str], Row]:
    return {(row.series, row.unit): row for row in rows}


class ChangeSearch:
    """Go through `search`, and then finish."""

    def __init__(self, store: Store, config: Config) -> None:
        connection, self._histories = store.connection, store.sides.histories
        self.timeline = timeline = store.sides.timeline
        self._config, self._cache = config, store.cache
        self._describe = cache(timeline.describe)
        self.commits = [self._describe(commit) for commit in timeline.commits()]
        self._finder = ChangeFinder(config, self.commits)
        self.activity, self._positions = self._finder.activity, self._finder.positions
        self._pairs = [
            ends for ends in unnamed_pairs(connection) if timeline.between(*ends) is not None
        ]
        self._rows = cache(lambda ends: _by_series(paired_rows(connection, config, *ends)))
        self._edits: set[Edit] = set()
        self._series: set[tuple[SeriesId, str]] = set()
        self._longest = 0
        # By the id of each incident that stands: the commit and the pattern that accept it.
        self.ways_to_accept: dict[str, tuple[str, str | None]] = {}

    def search(self) -> Iterator[tuple[History, list[list[LevelChange]]]]:
        """Each history with every level change of each column, those under the threshold too."""
        runs = self.timeline.runs.values()
        most = min(len(runs) // RUNS_FOR_A_WORKER, len({run.testbed for run in runs}))
        with one_blas_thread(), workers(most) as submit:
            for history, found in search_all(self._histories, self._cache, submit):
                self._note(history)
                yield history, self._finder.add(history, found)

    def _note(self, history: History) -> None:
        self._longest = max(self._longest, len(history.commits))
        for column, (benchmark, _, unit) in enumerate(history.columns):
            self._series.add((history.series(column), unit))
            for row in history.edits(column):
                self._edits.add(Edit(benchmark=benchmark, commit=history.commits[row]))

    def finish(self, published: Published) -> Changes:
        """Published changes and incidents keep their identities, or are said to be withdrawn."""
        found = list(map(self._completed, self._finder.finish(self._with_paired_evidence)))
        groups = [group for group in self._groups(found) if not found[group.members[0]].withdrawn]
        for group in groups:
            for index in (at for at in group.members if not found[at].is_drift):
                found[index] = self._within_reach(found[index], group)
        acceptance = Acceptance(groups, found, self._ranks)
        reasons = acceptance.reasons(self._config.accepted, self.commits, self._describe)
        for index, reason in reasons.items():
            found[index] = replace(found[index], accepted=reason)
        before = published.changes or Changes(changes=(), drifts=(), commits=0)
        # With other criteria a change would come or go, though no result said so.
        is_alike = published.criteria == criteria_of(self._config)
        found = followed(
            found,
            before,
            self._positions,
            self.activity.positions,
            lambda one: is_alike and (one.series, one.unit) in self._series,
            datetime.now(UTC),
        )
        withdrawn = sorted(
            (one for one in found if one.withdrawn), key=lambda one: -self._positions[one.commit]
        )
        incidents = [self._incident(group, found) for group in groups]
        incidents += [self._incident(group, withdrawn) for group in self._groups(withdrawn)]
        ids = incident_ids(incidents, {one.id: one for one in found}, before, set(published.pages))
        for name, group in zip(ids, groups, strict=False):
            if any(found[index].stands for index in group.members):
                self.ways_to_accept[name] = acceptance.entry_for(group)
        named = (replace(one, id=name) for one, name in zip(incidents, ids, strict=True))
        incidents = sorted(named, key=lambda one: (-one.position, -one.cost, one.id))
        return Changes(
            incidents=ranked(one for one in incidents if one.state is not State.WITHDRAWN),
            changes=tuple(one for one in found if not (one.is_drift or one.withdrawn)),
            drifts=tuple(one for one in found if one.is_drift and not one.withdrawn),
            withdrawn=tuple(withdrawn),
            withdrawn_incidents=tuple(one for one in incidents if one.state is State.WITHDRAWN),
            edits=tuple(
                sorted(self._edits, key=lambda e: (-self._positions[e.commit], e.benchmark))
            ),
            commits=len(self.commits),
            notes=tuple(self._notes()),
        )

    @cached_property
    def _line(self) -> list[str]:
        """Main's measured commits, and those between them that git knows."""
        line = [commit.hash for commit in self.commits[:1]]
        for older, newer in pairwise(commit.hash for commit in self.commits):
            line += (*(self.timeline.between(older, newer) or ()), newer)
        return list(dict.fromkeys(line))

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {commit: rank for rank, commit in enumerate(self._line)}

    def suspects(self, incident: Incident) -> list[Commit]:
        """The commits in its range, oldest first."""
        good, bad = (self._ranks[commit] for commit in incident.range)
        return list(map(self._describe, self._line[good + 1 : bad + 1]))

    def _groups(self, changes: list[Change]) -> list[Group]:
        ranks = [self._ranks[commit.hash] for commit in self.commits]
        measured = {one: [ranks[at] for at in own] for one, own in self.activity.positions.items()}
        return group_changes(changes, self._ranks, measured)

    def _within_reach(self, step: Change, group: Group) -> Change:
        """With a range that holds its incident's, where other steps have placed that beside it."""
        good, bad = (self._ranks[commit] for commit in step.range)
        if good < group.first and group.last <= bad:
            return step
        earlier, later = (
            self._line[min(good, group.first - 1) :: -1],
            self._line[max(bad, group.last) :],
        )
        ends = (next(filter(self._positions.__contains__, one)) for one in (earlier, later))
        return replace(step, range=(next(ends), next(ends)))

    def _incident(self, group: Group, changes: list[Change]) -> Incident:
        good, bad = self._line[group.first - 1], self._line[group.last]
        placed = Incident(
            range=(good, bad),
            suspects=group.width,
            known_to_git=self.timeline.between(good, bad) is not None,
            date=self.timeline.date(bad),
            position=group.last,
        )
        return summarised(placed, (changes[index] for index in group.members))

    def _with_paired_evidence(self, step: Change) -> Change:
        if not self._pairs or (between := self.timeline.between(*step.range)) is None:
            return step
        commits = (step.range[0], *between, step.range[1])
        inside, key = set(commits), (step.series, step.unit)
        within = (ends for ends in self._pairs if inside.issuperset(ends))
        rows = {ends: row for ends in within if (row := self._rows(ends).get(key))}
        return with_paired_evidence(step, commits, rows)

    def _completed(self, change: Change) -> Change:
        criterion = self._config.criterion(change.benchmark, change.params, change.unit)
        return replace(
            change,
            id=first_id(change),
            date=self.timeline.date(change.commit),
            unmeasured=self.timeline.between(change.previous_commit, change.commit),
            informational=criterion.informational,
            direction_is_guessed=criterion.direction_is_guessed,
        )

    def _notes(self) -> Iterable[str]:
        if not self.commits:
            yield "No results of main are stored; run `perfwatch run` or `perfwatch ingest` first."
        elif self._longest < 2 * SHORTEST_LEVEL:
            yield (
                f"A step needs {SHORTEST_LEVEL} commits on each side, and no machine has more than "
                f"{self._longest}. If one machine has many names, join them in perfwatch.toml."
            )
        if left_out := self.timeline.left_out:
            reasons = ", ".join(f"{number:,} {why}" for why, number in left_out.most_common())
            total = left_out.total()
            yield f"{total:,} {'run is' if total == 1 else 'runs are'} left out: {reasons}."
