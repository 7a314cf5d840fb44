"""A comparison as plain text."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from perfwatch.model import Comparison, Row
from perfwatch.model.tree import Node, timer_tree
from perfwatch.model.units import format_value
from perfwatch.report import explanations, kernel_diff, wording
from perfwatch.report.blueline import format_text_chart, total_lines
from perfwatch.report.escaping import printable

WIDTH = 100
# More rows without a finding than this would bury the others.
MAX_QUIET_ROWS, MAX_FOLDED_NOTES, MAX_DIFF_LINES = 10, 5, 20
_REFERENCE_HEADER = ("reference", "speed-up", "interval")


def format_text(comparison: Comparison, *, all_rows: bool = False) -> str:
    label = wording.Labels(comparison)
    lines = [wording.sides(comparison)]
    lines += [f"on {place}" for place in wording.places(comparison)]
    if label.device:
        lines.append(f"device: {label.device}")
    # A speed-up over the reference is what its reader came for.
    quiet = [row for row in comparison.rows if wording.is_quiet(row) and not row.speedup]
    folded = quiet if len(quiet) > MAX_QUIET_ROWS and not all_rows else []
    hidden, tree = set(map(id, folded)), timer_tree(comparison.rows)
    # A timer is shown with those that contain it.
    hidden -= {id(up) for node in tree if id(node.row) not in hidden for up in node.ancestors()}
    folded = [row for row in folded if id(row) in hidden]
    shown = [node for node in tree if id(node.row) not in hidden]
    lines += ["", *_table(shown, label, comparison)]
    lines += [*_summary(folded), *_causes(comparison, label), *_unmatched(comparison)]
    if comparison.reference:
        lines += ["", format_text_chart(comparison, width=WIDTH)]
    if comparison.kernel_diff:
        lines += ["", *kernel_diff.summary(comparison.kernel_diff)]
    lines += ["", *wording.remarks(comparison), *total_lines(comparison)]
    lines += [f"{name}: {said}" for name, said, _ in wording.candidate_headlines(comparison)]
    return printable("\n".join([*lines, wording.headline(comparison)]))


def decided_lines(rows: Sequence[Row]) -> Iterator[str]:
    """Verdicts while the measuring goes on."""
    quiet = [row for row in rows if wording.is_quiet(row)]
    is_folded = len(quiet) > MAX_QUIET_ROWS
    for row in rows:
        if not (is_folded and wording.is_quiet(row)):
            figures = f"{wording.format_change(row)} ({wording.format_interval(row)})"
            words = row.verdict, figures if row.interval else "", row.name
            yield printable("  ".join(filter(None, words)))
    if is_folded:
        yield f"{len(quiet)} more rows are unchanged"


def _summary(folded: Sequence[Row]) -> Iterator[str]:
    if folded:
        yield f"{len(folded)} rows have no finding; --all-rows lists them."
    notes = Counter(note for row in folded for note in wording.details(row))
    for note, rows in notes.most_common(MAX_FOLDED_NOTES):
        yield textwrap.indent(f"{rows} of them: {note}", " " * 4)


def _causes(comparison: Comparison, label: wording.Labels) -> Iterator[str]:
    for rows in explanations.alike(comparison.rows, comparison):
        row = rows[0]
        yield f"\n{', '.join(' '.join(label(one).split()) for one in rows)}:"
        for sentence in explanations.describe(row, comparison):
            yield textwrap.fill(
                sentence,
                WIDTH,
                initial_indent="  - ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        yield from (f"      {line}" for line in explanations.changed_lines(row))
        kernels, diff = (row.profile.kernels, row.profile.code_diff) if row.profile else ((), ())
        for kernel in kernels[:MAX_QUIET_ROWS] if len(kernels) > 1 else ():
            yield "    {:>18} → {:>18}  {}".format(*explanations.kernel_cells(kernel), kernel.name)
        yield from (f"    {line}" for line in diff[:MAX_DIFF_LINES])


def _table(nodes: Sequence[Node], label: wording.Labels, comparison: Comparison) -> Iterator[str]:
    if not nodes:
        return
    header: tuple[str, ...] = "verdict", *wording.value_headings(comparison), "change", "interval"
    if comparison.reference:
        header += _REFERENCE_HEADER
    table = [header, *(_cells(node.row)[: len(header)] for node in nodes)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for node, (verdict, *figures) in zip((None, *nodes), table, strict=True):
        aligned = [text.rjust(width) for text, width in zip(figures, widths[1:], strict=True)]
        name = "  " * node.depth + label(node.row).replace("\n", " ") if node else "benchmark"
        yield "  ".join([verdict.ljust(widths[0]), *aligned, name])
        if node:
            yield from (textwrap.indent(detail, " " * 4) for detail in wording.details(node.row))


def _cells(row: Row) -> tuple[str, ...]:
    return (
        row.verdict,
        *wording.format_values(row),
        wording.format_change(row),
        wording.format_interval(row),
        format_value(row.reference, row.unit),
        wording.format_speedup(row.speedup),
        wording.format_speedup_interval(row.speedup_interval),
    )


def _unmatched(comparison: Comparison) -> Iterator[str]:
    if own := [one for one in comparison.unmatched if not one.in_reference]:
        yield "\nWithout a reference:"
    for one in (one for one in own if one.nearest):
        yield f"  {one.name}\n      nearest: {', '.join(one.nearest)}"
    yield from _paragraph([one.name for one in own if not one.nearest])
    if theirs := [one.name for one in comparison.unmatched if one.in_reference]:
        yield "\nOnly in the reference:"
    yield from _paragraph(theirs)


def _paragraph(names: Sequence[str]) -> Iterator[str]:
    lines = textwrap.wrap(", ".join(names), WIDTH - 2, break_long_words=False)
    return (f"  {line}" for line in lines)
