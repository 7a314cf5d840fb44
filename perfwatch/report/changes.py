"""What `changes` and `bisect` found in main's history, as text and as Markdown."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from perfwatch.model import (
    Bisection,
    Cause,
    Change,
    Changes,
    Comparison,
    Incident,
    Row,
    Side,
    State,
    Verdict,
)
from perfwatch.report import count, explanations, wording
from perfwatch.report.escaping import printable
from perfwatch.report.markdown import code

# When a machine changes, hundreds of series move at one commit. The JSON has them all.
ROWS_PER_INCIDENT = 12
LISTED_EDITS = 10
_VERDICT_OF_A_RATE = {True: Verdict.IMPROVED, False: Verdict.REGRESSED}  # by whether it rose
_STATE_WORDS = {State.OPEN: "regressed", State.UNCONFIRMED: "not yet confirmed"}


class Line(NamedTuple):
    change: Change
    name: str
    before: str
    after: str
    size: str
    remark: str


class Section(NamedTuple):
    """An incident, as it is printed."""

    title: str
    lines: list[Line]
    left_out: int


def _sections(report: Changes) -> Iterator[Section]:
    rows = {change.id: as_row(change) for change in report.every}
    label = wording.Labels(Comparison(base=Side("main"), heads=(), rows=tuple(rows.values())))
    for incident, members in report.with_members():
        lines = [
            Line(one, label(row), *wording.format_values(row), size(one), remark(one, incident))
            for one in members[:ROWS_PER_INCIDENT]
            for row in [rows[one.id]]
        ]
        day = f" ({incident.date:%Y-%m-%d})" if incident.date else ""
        if incident.suspects == 1 and not incident.known_to_git:
            day += f", or any unmeasured commit in {format_range(incident.range)}"
        heading = f"{title(incident)}{day}: {tally(members)}"
        yield Section(heading, lines, len(members) - len(lines))


def as_row(change: Change) -> Row:
    return Row(
        benchmark=change.benchmark,
        params=change.params,
        side="main",
        machine=change.machine,
        environment=change.environment,
        unit=change.unit,
        base=change.before,
        head=change.after,
        ratio=change.ratio,
        verdict=change.verdict,
        higher_is_better=change.verdict is _VERDICT_OF_A_RATE[change.after > change.before],
    )


def title(incident: Incident) -> str:
    if incident.is_drift:
        return f"Slow drift over {format_range(incident.range)}"
    if incident.suspects == 1:
        return f"Step at {incident.range[1][:8]}"
    among = f"one of {incident.suspects:,} commits " if incident.known_to_git else ""
    return f"Step in {among}{format_range(incident.range)}"


def format_range(ends: tuple[str, str]) -> str:
    return "..".join(commit[:8] for commit in ends)


def state_word(state: State) -> str:
    return _STATE_WORDS.get(state, state)


def tally(members: Sequence[Change]) -> str:
    counts = Counter(change.state for change in members)
    return ", ".join(f"{number:,} {state_word(state)}" for state, number in counts.items())


def _remarks(change: Change) -> Iterator[str]:
    if change.reason:
        named = change.cause in (Cause.MACHINE, Cause.DEPENDENCIES)
        yield f"{change.cause}: {change.reason}" if named else change.reason
    if not (change.confirmed or change.withdrawn):
        yield "not yet confirmed"
    if change.culprit:
        yield f"paired measurements show it at {change.culprit[:8]}"
    if change.withdrawn:
        yield f"withdrawn: {change.withdrawn}"
    if change.accepted:
        yield f"accepted: {change.accepted}"
    if change.recovered:
        yield "recovered since"
    elif (now := as_of_today(change)) is not change:
        yield f"now {size(now)}"
    if change.ended:
        yield "no longer measured"
    if change.direction_is_guessed and change.stands:
        yield f"that {'lower' if change.after > change.before else 'higher'} is better is a guess"
    if change.informational:
        yield wording.INFORMATIONAL


def as_of_today(change: Change) -> Change:
    """With the size that is left of it. The very same object if that is all of it."""
    if not change.ratio_now or change.ratio_now == change.ratio:
        return change
    return replace(change, ratio=change.ratio_now, after=change.before * change.ratio_now)


def size(change: Change) -> str:
    if change.ratio is None:
        return wording.format_change(as_row(change))
    return wording.format_factor(change.ratio, change.unit)


def size_now(change: Change) -> str:
    """Of a regression that stands, what is left of it."""
    return size(as_of_today(change) if change.stands else change)


def remark(change: Change, incident: Incident) -> str:
    """The incident's range holds for each step, so only a drift has one of its own."""
    is_shorter = change.is_drift and change.range != incident.range
    span = [f"over {format_range(change.range)}"] if is_shorter else []
    return "; ".join((*span, *_remarks(change)))


def summary(change: Change) -> str:
    return "; ".join((f"{change.verdict} {size(change)}", *_remarks(change)))


def newest_open(report: Changes) -> Incident | None:
    """It is the one that can most easily be reverted, whatever it costs."""
    still_open = (incident for incident in report.incidents if incident.is_open)
    return max(still_open, key=lambda one: (not one.is_drift, one.position), default=None)


def headline(report: Changes) -> str:
    states = Counter(incident.state for incident in report.incidents)
    fresh = states[State.UNCONFIRMED]
    return (
        f"{count(states.total(), 'incident')} in {count(report.commits, 'measured commit')}; "
        f"{count(states[State.OPEN], 'open regression')}"
    ) + (f", {fresh:,} not yet confirmed" if fresh else "")


def _newest(report: Changes, quote: Callable[[str], str]) -> list[str]:
    newest = newest_open(report)
    if newest is None or newest is report.incidents[0]:
        return []
    lead = next(change for change in report.every if change.id == newest.changes[0])
    return [f"The newest open one: {quote(f'{title(newest)}, {lead.name}')} {size_now(lead)}."]


def _edits(report: Changes, quote: Callable[[str], str]) -> list[str]:
    listed = [f"{quote(e.benchmark)} at {quote(e.commit[:8])}" for e in report.edits[:LISTED_EDITS]]
    more = len(report.edits) - len(listed)
    ending = f", and {more:,} more." if more else "."
    return [f"Edited benchmarks: {', '.join(listed)}{ending}"] if listed else []


def format_text(report: Changes) -> str:
    lines = []
    for heading, members, left_out in _sections(report):
        lines.append(heading)
        for line in members:
            name = " ".join(line.name.split("\n"))
            values = f"{line.before:>9} → {line.after:<9}"
            lines.append(f"  {line.change.verdict:<12} {line.size:>12}  {values}  {name}")
            lines += [f"      {line.remark}"] if line.remark else []
        lines += [f"  and {left_out:,} more", ""] if left_out else [""]
    ending = [*_edits(report, str), *report.notes, *_newest(report, str), headline(report)]
    return printable("\n".join([*lines, *ending]))


def format_markdown(report: Changes) -> str:
    blocks = [f"**{headline(report)}**", *_newest(report, code), *report.notes]
    for heading, members, left_out in _sections(report):
        table = ["| | benchmark | before | after | change |", "|---|---|--:|--:|--:|"]
        for line in members:
            name = "<br>".join(code(text) for text in (line.name, line.remark) if text)
            cells = (line.change.verdict, name, code(line.before), code(line.after), line.size)
            table.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        blocks += [f"### {code(heading)}", "\n".join(table)]
        blocks += [f"And {left_out:,} more."] if left_out else []
    return "\n\n".join([*blocks, *_edits(report, code)])


def format_bisection_text(bisection: Bisection) -> str:
    return printable("\n".join(_bisection_lines(bisection, str)))


def format_bisection_markdown(bisection: Bisection) -> str:
    return "\n".join(f"- {line}" for line in _bisection_lines(bisection, code))


def _bisection_lines(bisection: Bisection, quote: Callable[[str], str]) -> Iterator[str]:
    good, bad = bisection.good[:8], bisection.bad[:8]
    yield f"{quote(bisection.step.name)}, {good} → {bad}: {_outcome(bisection.step)}"
    for commit, why in bisection.skipped.items():
        yield f"Stepped over {commit[:8]}: {quote(why)}"
    if bisection.commit and bisection.confirmation:
        yield f"The commit is {bisection.commit}: {_outcome(bisection.confirmation)}"
        if not (bisection.inside and bisection.inside.commit):
            yield from explanations.describe(bisection.confirmation, quote=quote)
            yield from map(quote, explanations.changed_lines(bisection.confirmation))
    elif len(bisection.candidates) > 1:
        yield f"Candidates: {', '.join(commit[:8] for commit in bisection.candidates)}"
    if bisection.reason:
        yield f"{'But' if bisection.commit else 'No commit is named:'} {quote(bisection.reason)}"
    if bisection.inside and bisection.dependency:
        yield f"That commit moves {quote(bisection.dependency)}. Among the commits of that one:"
        yield from _bisection_lines(bisection.inside, quote)


def _outcome(row: Row) -> str:
    if row.ratio is None:
        return row.verdict
    return f"{row.verdict}, {wording.format_change(row)} ({wording.format_interval(row)})"
