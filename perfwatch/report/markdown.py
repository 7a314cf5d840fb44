"""A comparison as Markdown, for a pull request's comment or a job summary."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from perfwatch.model import BETTER, WORSE, Comparison, Row, Verdict
from perfwatch.model.tree import timer_tree
from perfwatch.report import blueline, count, explanations, kernel_diff, wording
from perfwatch.report.addresses import ForgeLinks
from perfwatch.report.escaping import block, folded, prose
from perfwatch.report.escaping import code as code
from perfwatch.report.repeating import repeat_commands
from perfwatch.verdicts.rows import in_report_order

MAX_LISTED = 10
MAX_ERRORS, MAX_REASON_LINES, MAX_FAILURE_LINES = 5, 12, 25
CHART_ROWS, MAX_CHART_BYTES = 6, 8_000
MAX_COMMAND_BYTES, MAX_TOTAL_BYTES, MAX_CAUSE_BYTES = 1_500, 800, 12_000
_WORSE, _BETTER, _UNWATCHED, _REST = range(4)
_SIGNS = {_WORSE: "🔴 ", _BETTER: "🟢 ", _UNWATCHED: "⚠️ ", _REST: ""}
_PLAIN_VALUE = re.compile(r"[\d.,e+-]+( [A-Za-zµ]{1,6}(/s)?)?")


@dataclass(frozen=True, kw_only=True)
class Links:
    page: str | None = None  # on the dashboard
    image: str | None = None


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a comment says beyond the comparison."""

    links: Links = field(default_factory=Links)
    log: str | None = None
    fetch: str | None = None  # the ref that has the head
    config: str | None = None  # asv's file, where a command must name it
    accept_label: str | None = None
    failure: str | None = None  # the error that ended the measuring
    forge: ForgeLinks = field(default_factory=ForgeLinks)
    with_kernels: bool = True  # a comment has them in a part of its own


def format_markdown(
    comparison: Comparison, max_bytes: int | None = None, setting: Setting | None = None
) -> str:
    """Within `max_bytes`, by leaving out the least important rows."""
    report = _Report(comparison, setting or Setting())
    shown = len(comparison.rows)
    if max_bytes and len(report.render(shown).encode()) > max_bytes:
        sizes = range(1, shown)
        shown = bisect_right(sizes, max_bytes, key=lambda rows: len(report.render(rows).encode()))
    return report.render(shown)


def _group(row: Row) -> int:
    if row.verdict in WORSE:
        return _UNWATCHED if row.informational else _WORSE
    if row.verdict in BETTER:
        return _BETTER
    is_lost = row.verdict is Verdict.SKIPPED and row.base is not None
    is_in_doubt = is_lost or wording.is_in_doubt(row) or row.verdict is Verdict.INCOMPARABLE
    return _UNWATCHED if is_in_doubt else _REST


class _Report:
    def __init__(self, comparison: Comparison, setting: Setting) -> None:
        self._rows = sorted(in_report_order(comparison.rows), key=_group)
        self._comparison = replace(comparison, rows=tuple(self._rows))
        self._setting, self._label = setting, wording.Labels(comparison)
        self._has_speedups = any(row.speedup for row in self._rows)
        self._within = {
            id(node.row): " > ".join(reversed([up.benchmark for up in node.ancestors()]))
            for node in timer_tree(self._rows)
        }
        self._lines = [self._line(row) for row in self._rows]
        self._opening = [self._title(), *self._sides(), *self._failure()]
        self._causes = self._explanations()
        self._middle = [*self._totals(), *self._chart(), *self._kernels()]
        self._closing = [*self._repeat(), *self._remarks(), *self._footer()]

    def render(self, shown: int) -> str:
        groups: list[list[str]] = [[], [], [], []]
        for row, line in zip(self._rows[:shown], self._lines, strict=False):
            groups[_group(row)].append(line)
        blocks = [*self._opening, self._table(groups[_WORSE]), *self._causes, *self._errors(shown)]
        blocks += [self._table(groups[_BETTER] + groups[_UNWATCHED]), *self._middle]
        if rest := groups[_REST]:
            blocks.append(folded(count(len(rest), "other row"), self._table(rest)))
        if left_out := len(self._rows) - shown:
            blocks.append(f"There is no room here for {count(left_out, 'more row')}.")
        return "\n\n".join(filter(None, blocks + self._closing))

    def _title(self) -> str:
        comparison = self._comparison
        title = wording.headline(comparison)
        if worst := wording.worst_row(comparison):
            change = wording.format_change(worst) if worst.ratio else worst.verdict
            title = f"{title}. Worst: {code(self._label(worst))} {change}"
        elif total := next((total for total in comparison.totals if total.got_worse), None):
            title = f"{title}. Total time {wording.format_change(total)}"
        is_fine = self._rows and not comparison.shortfall
        return f"**{'🔴' if comparison.has_regression else '✅' if is_fine else '⚠️'} {title}**"

    def _sides(self) -> Iterator[str]:
        comparison = self._comparison
        heads = ", ".join(code(wording.format_side(side)) for side in comparison.heads[:MAX_LISTED])
        places = [*wording.places(comparison)[:MAX_LISTED], *filter(None, [self._label.device])]
        where = f" on {'; '.join(map(code, places))}" if places else ""
        method = ", measured in pairs" if comparison.paired else ""
        if reference := comparison.reference:
            method += f", with the reference {code(wording.format_side(reference))}"
        yield f"{code(wording.format_side(comparison.base))} → {heads}{where}{method}."
        if warning := wording.warning(comparison):
            yield prose(warning)
        each = wording.candidate_headlines(comparison)[:MAX_LISTED]
        yield "\n".join(f"- {code(name)}: {headline}" for name, headline, _ in each)

    def _failure(self) -> Iterator[str]:
        if lines := (self._setting.failure or "").strip().splitlines():
            yield "The measuring ended with an error:"
            yield block([lines[0], *lines[1:][-MAX_FAILURE_LINES:]])

    def _table(self, lines: Sequence[str]) -> str:
        figures = [*wording.value_headings(self._comparison), "change", "interval"]
        if self._has_speedups:
            figures.append("speed-up")
        head = f"| | benchmark | {' | '.join(figures)} |\n|---|---|{'--:|' * len(figures)}"
        return "\n".join([head, *lines]) if lines else ""

    def _line(self, row: Row) -> str:
        details = wording.details(row)
        if row.verdict is Verdict.BROKEN and row.reason:
            details[0] = wording.gist(row.reason)
        if within := self._within[id(row)]:
            details.append(f"in {within}")
        cells = [
            f"{_SIGNS[_group(row)]}{row.verdict}",
            "<br>".join(map(code, (self._label(row), *details[:MAX_LISTED]))),
            *(v if _PLAIN_VALUE.fullmatch(v) else code(v) for v in wording.format_values(row)),
            wording.format_change(row),
            wording.format_interval(row),
            *([wording.format_speedup(row.speedup)] if self._has_speedups else []),
        ]
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    def _explanations(self) -> list[str]:
        """The worst row's first. Its kernels and generated code are folded, where there is room."""
        commit = next((side.commit for side in self._comparison.heads), None)
        room, parts = MAX_CAUSE_BYTES, []

        def link(file: str, line: int, end_line: int) -> str | None:
            return self._setting.forge.lines(commit, file, line, end_line)

        for rows in explanations.alike(self._rows, self._comparison):
            row, names = rows[0], ", ".join(code(self._label(one)) for one in rows[:MAX_LISTED])
            said = explanations.describe(row, self._comparison, code, link)
            text = f"**Why** {names}:\n" + "".join(f"\n- {one}" for one in said)
            for part in (text, *_profile_details(row)):
                if len(part.encode()) > room:
                    break
                room -= len(part.encode())
                parts.append(part)
        return parts

    def _errors(self, shown: int) -> Iterator[str]:
        """Each error once, where the table's one line is not all of it."""
        first_with: dict[str, Row] = {}
        for row in self._rows[:shown]:
            if row.verdict is Verdict.BROKEN and row.reason and "\n" in row.reason.strip():
                first_with.setdefault(row.reason, row)
        for reason, row in list(first_with.items())[:MAX_ERRORS]:
            yield f"{code(self._label(row))} fails:"
            yield block(reason.splitlines()[-MAX_REASON_LINES:])

    def _totals(self) -> Iterator[str]:
        lines = blueline.total_lines(self._comparison)[:MAX_LISTED]
        yield "<br>".join(prose(line, MAX_TOTAL_BYTES) for line in lines)

    def _chart(self) -> Iterator[str]:
        image = self._setting.links.image if self._rows else None
        if image:
            yield f"![The blueline chart]({_address(image)})"
        # Without a reference the text would only repeat the table.
        if self._has_speedups:
            text = blueline.format_text_chart(self._comparison, max_rows=CHART_ROWS)
            chart = block(text.splitlines()).encode()
            if len(chart) > MAX_CHART_BYTES:
                chart = chart[:MAX_CHART_BYTES].rpartition(b"\n")[0]
            yield folded("As text", chart.decode()) if image else chart.decode()

    def _kernels(self) -> Iterator[str]:
        if self._comparison.kernel_diff and self._setting.with_kernels:
            yield kernel_diff.format_markdown(self._comparison.kernel_diff, MAX_CAUSE_BYTES)

    def _repeat(self) -> Iterator[str]:
        if not self._rows:
            return
        row, setting = self._rows[0], self._setting
        commands = repeat_commands(
            self._comparison, row, fetch=setting.fetch, config=setting.config
        )
        # A command that had to be clipped or cleaned would be another command.
        text = " ".join(commands)
        if text and text.isprintable() and len(text.encode()) <= MAX_COMMAND_BYTES:
            yield f"To repeat {code(self._label(row))} on your machine:"
            yield block(commands, MAX_COMMAND_BYTES)

    def _remarks(self) -> Iterator[str]:
        remarks = wording.small_print(self._comparison)
        yield "\n".join(f"- {prose(remark)}" for remark in remarks[-MAX_LISTED:])

    def _footer(self) -> Iterator[str]:
        setting = self._setting
        named = (("Dashboard", setting.links.page), ("Log", setting.log))
        parts = [f"[{name}]({_address(address)})" for name, address in named if address]
        if setting.accept_label:
            parts.append(f"The label {code(setting.accept_label)} accepts this regression.")
        yield " · ".join(parts)


def _profile_details(row: Row) -> Iterator[str]:
    kernels, diff = (row.profile.kernels, row.profile.code_diff) if row.profile else ((), ())
    if changed := explanations.changed_lines(row):
        yield f"The edit:\n\n{block(changed)}"
    if len(kernels) > 1:
        lines = ["| | base, in launches | head |", "|---|--:|--:|"]
        for kernel in kernels[:MAX_LISTED]:
            cells = code(kernel.name).replace("|", "\\|"), *explanations.kernel_cells(kernel)
            lines.append(f"| {' | '.join(cells)} |")
        yield folded("Kernels and copies", "\n".join(lines))
    if diff:
        yield folded("The generated code's difference", block(diff[: 3 * MAX_LISTED]))


def _address(address: str) -> str:
    return quote(address, safe="/:%?=&#~@+,;", errors="replace")
