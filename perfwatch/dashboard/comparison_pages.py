"""The comparisons that the site shows. Those of paired runs are rendered once, and cached."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from perfwatch.dashboard.comparisons import ComparisonPage, ComparisonSummary, RenderedPage
from perfwatch.dashboard.data_files import File
from perfwatch.dashboard.inputs import labelled_reference
from perfwatch.model import Candidate, Comparison, PairedRun, Side, SideRuns, branch_title
from perfwatch.model.errors import InputError
from perfwatch.project.config import Config
from perfwatch.store.cache import Cache, digest
from perfwatch.store.data_branch import head_of
from perfwatch.store.reader import paired_heads
from perfwatch.store.retention import Pair, Push, expired
from perfwatch.store.sides import SideFinder
from perfwatch.store.stores import Store
from perfwatch.store.timeline import Timeline
from perfwatch.verdicts.comparison import build_comparison

# An asv project that follows release branches has thousands of commits off main.
MAX_UNPAIRED = 30
# Of a comparison, each with a chart whose address is kept for good. A fork could make thousands.
MAX_PARTS = 40
_INDEX, _PAGE = "paired comparisons", "page of "

Render = Callable[[ComparisonPage], Iterator[File]]


@dataclass(frozen=True)
class _Entry:
    inputs: list[str]  # what its files depend on, besides the settings
    summary: ComparisonSummary
    images: list[str]


@dataclass(frozen=True)
class _Index:
    entries: list[_Entry] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # of `Store.load_pull_requests`


class PairedPages:
    """A comparison that is kept need not be in the database: CI fetches only the new ones."""

    def __init__(self, store: Store, kept: Cache, look: str) -> None:
        project, self._config, self._cache = store.project, store.project.config, kept
        self.labelled = labelled_reference(store.connection, project.config)
        self._settings = digest((look, self.labelled))
        stored = kept.read(_INDEX, self._settings)
        index = _indices().validate_json(stored) if stored else _Index()
        self._sources = store.load_pull_requests(index.sources)
        self._heads = paired_heads(store.connection, project.config)
        removed = set(map(head_of, index.sources.keys() - self._sources.keys()))
        self._entries = {
            _pair(entry.summary): entry
            for entry in index.entries
            if str(entry.summary.head.commit)[:8] not in removed
        }

    def rendered(
        self, sides: SideFinder, timeline: Timeline, render: Render
    ) -> Iterator[RenderedPage]:
        heads, kept = self._heads, (entry.summary for entry in self._entries.values())
        pushes = {_pair(one): Push(one.branch, one.pull_request, one.date) for one in kept}
        pushes |= {pair: Push.of(own.values()) for pair, own in heads.items()}
        old = expired(pushes, self._config.site.comparisons)
        plain = defaultdict(list)
        for run in (*timeline.runs.values(), *timeline.off_main.values()):
            plain[run.commit].append(f"{run.testbed} {run.measured_at}")
        for pair, push in pushes.items():
            name, entry = _name(pair), self._entries.get(pair)
            inputs = sorted([*heads[pair], *plain[pair[1]]]) if pair in heads else None
            stored = None if pair in old else self._cache.read(name, self._settings)
            files: list[File] = [(path, text) for path, text in from_json(stored or b"[]")]
            if inputs and not (entry and entry.inputs == inputs and (files or pair in old)):
                page = _paired_page(sides, pair, push, self._config, self.labelled)
                entry = self._entries[pair] = _Entry(inputs, page.summary(), list(page.images()))
                if files := [] if pair in old else list(render(page)):
                    self._cache.write(name, self._settings, to_json(files))
            if entry:
                yield RenderedPage(entry.summary, files, entry.images)
        index = _Index(list(self._entries.values()), self._sources)
        self._cache.keep_only(_PAGE, (_name(pair) for pair in pushes.keys() - old))
        self._cache.write(_INDEX, self._settings, _indices().dump_json(index))

    def pairs(self) -> set[Pair]:
        return {*self._entries, *self._heads}


@cache
def _indices() -> TypeAdapter[_Index]:
    return TypeAdapter(_Index)


def _name(pair: Pair) -> str:
    return _PAGE + " ".join(pair)


def _pair(summary: ComparisonSummary) -> Pair:
    return str(summary.base.commit), str(summary.head.commit)


def _with_reference(
    candidate: Candidate, config: Config, labelled: SideRuns | None
) -> Comparison | None:
    # The reference and its mapping are for one application, and this may be another.
    with suppress(InputError):
        found = labelled and build_comparison([candidate], config, reference=labelled)
        if found and any(row.reference is not None for row in found.rows):
            return found
    return None


def _paired_page(
    sides: SideFinder, pair: Pair, push: Push, config: Config, labelled: SideRuns | None
) -> ComparisonPage:
    found = sides.candidate(*(SideRuns(Side(commit, commit)) for commit in pair))
    as_measured = Candidate.of_paired(*found.paired)
    candidate = replace(
        found,
        base=found.base._replace(side=as_measured.base.side),
        head=found.head._replace(side=as_measured.head.side),
    )
    whole = build_comparison([candidate], config)
    parts = (
        build_comparison([replace(as_measured, paired=suite)], config)
        for suite in _suites(found.paired)
    )
    # A mapping judges the rounds anew, and those of a pruned run are gone.
    is_pruned = not any(r.samples for one in found.paired for r in one.pairs[0][1].results)
    return ComparisonPage(
        title=push.branch or "Paired run",
        comparison=_with_reference(candidate, config, None if is_pruned else labelled) or whole,
        branch=push.branch,
        pull_request=push.pull_request,
        date=push.date,
        is_paired=True,
        parts=(*parts, whole),
    )


def _suites(runs: Sequence[PairedRun]) -> list[list[PairedRun]]:
    """What one workflow may have measured. Its shards may or may not share a machine."""
    groups: dict[object, list[PairedRun]] = defaultdict(list)
    for run in runs:
        environments = tuple(side.environment for _, side in run.pairs)
        suite = environments, run.settings.patterns, run.shard.parts
        groups[suite].append(run)
        groups[suite, run.pairs[0][1].machine].append(run)
    return [group for group in groups.values() if len(group) < len(runs)][:MAX_PARTS]


@dataclass(frozen=True)
class UnpairedPages:
    """The comparisons that have no paired run. They are judged anew for each site."""

    sides: SideFinder
    paired: Collection[Pair]
    timeline: Timeline
    config: Config
    labelled: SideRuns | None

    def of_branches(self) -> Iterator[ComparisonPage]:
        """The latest first."""
        for run in self.timeline.branch_tips({head for _, head in self.paired})[:MAX_UNPAIRED]:
            if fork := self.timeline.base_of(run):
                head = Side(run.branch or str(run.commit), run.commit)
                candidate = self.sides.candidate(SideRuns(Side("main", fork)), SideRuns(head))
                yield ComparisonPage(
                    title=branch_title(run) or "Commit off main",
                    comparison=_judged(candidate, self.config, self.labelled),
                    branch=branch_title(run),
                    pull_request=run.pull_request,
                    date=run.measured_at or run.date,
                )

    def of_main(self) -> Iterator[ComparisonPage]:
        """Its last commit beside a labelled reference. Without one, the page Compare shows it."""
        last = next(reversed(self.timeline.runs.values()), None)
        # The commit before it may have been measured on another machine.
        base = self.labelled and last and self.timeline.base_of(last)
        if base and last and last.commit and (base, last.commit) not in self.paired:
            ends = (SideRuns(Side(one, one)) for one in (base, last.commit))
            yield ComparisonPage(
                title="Latest commit of main",
                comparison=_judged(self.sides.candidate(*ends), self.config, self.labelled),
                date=self.timeline.date(last.commit),
                is_of_main=True,
            )


def _judged(candidate: Candidate, config: Config, labelled: SideRuns | None) -> Comparison:
    return _with_reference(candidate, config, labelled) or build_comparison([candidate], config)
