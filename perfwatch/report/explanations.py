"""A row's causes in words. `quote` makes a name from a profile safe where it is shown."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from perfwatch.explain.device_code import Launches
from perfwatch.explain.differences import VERSIONS_DIFFER
from perfwatch.model import Comparison, KernelChange, KernelTime, Row, RowCause, Verdict
from perfwatch.model.units import SECONDS, format_value
from perfwatch.report import kernel_diff
from perfwatch.report.escaping import prose

Quote = Callable[[str], str]
# The address of a file's lines on head, if it has one.
Link = Callable[[str, int, int], str | None]
MOST_CAUSES, MOST_CALLERS, MOST_NOTES, MOST_CHANGED_LINES = 3, 3, 3, 8
WHAT_NEXT = "`perfwatch profile` takes more samples, and `perfwatch bisect` finds the commit."
NO_CAUSE = "No function or kernel stands out from the profile's noise."


def has_any(row: Row, comparison: Comparison) -> bool:
    return bool(row.profile or row.causes or _changed_kernels(row, comparison))


def alike(rows: Iterable[Row], comparison: Comparison) -> list[list[Row]]:
    """The rows that have an explanation, grouped by it. A timer often has its parent's."""
    groups = defaultdict(list)
    for row in (row for row in rows if has_any(row, comparison)):
        kernels = row.profile and (row.profile.kernels, row.profile.code_diff)
        groups[tuple(describe(row, comparison)), kernels].append(row)
    return list(groups.values())


def _changed_kernels(row: Row, comparison: Comparison | None) -> list[KernelChange]:
    """Those of a row that got slower."""
    diff = comparison and comparison.kernel_diff
    if not diff or not (row.verdict is Verdict.REGRESSED or row.probably_worse):
        return []
    seen = (cause.name for cause in row.causes if cause.kind == "kernel")
    return Launches(diff.differing).of(row.benchmark, row.params, seen)[:MOST_CAUSES]


def describe(
    row: Row, comparison: Comparison | None = None, quote: Quote = str, link: Link | None = None
) -> Iterator[str]:
    """A sentence for each cause, and one on what else to look at."""
    whole_run = bool(row.profile and row.profile.whole_run)
    for cause in row.causes[:MOST_CAUSES]:
        yield _sentence(cause, quote, link, whole_run=whole_run)
    if changed := _changed_kernels(row, comparison):
        title = kernel_diff.Titles(changed, quote)
        yield from (f"Device code: {kernel_diff.sentence(one, title(one))}." for one in changed)
        return
    # A run file may come from a pull request's own code.
    for note in row.profile.notes[:MOST_NOTES] if row.profile else ():
        yield note if prose(note) == note else quote(note)
    if row.profile and all(cause.uncertain for cause in row.causes):
        is_worse = row.verdict is Verdict.REGRESSED or row.probably_worse
        yield f"{NO_CAUSE} {WHAT_NEXT}" if is_worse else NO_CAUSE
    involved = (cause.edited or any(one.edited for one in cause.callers) for cause in row.causes)
    if row.causes and not any(involved):
        start = f"{VERSIONS_DIFFER} {row.environment}: "
        notes = comparison.notes if comparison else ()
        moved = [note.removeprefix(start).rstrip(".") for note in notes if note.startswith(start)]
        packages = f" These packages moved: {quote(moved[0])}." if moved else ""
        if packages or not row.causes[0].uncertain:
            yield f"No edited function or kernel is involved.{packages}"


def _sentence(cause: RowCause, quote: Quote, link: Link | None, *, whole_run: bool) -> str:
    def place(file: str, line: int | None) -> str:
        text = _place(file, line)
        address = addresses(cause, link).get(text) if link else None
        return f"[{quote(text)}]({address})" if address else quote(text)

    where = [place(cause.file, cause.line)] if cause.file else []
    if cause.package and cause.versions:
        where.append(f"edited in {quote(f'{cause.package} {_arrow(*cause.versions)}')}")
    elif cause.edited:
        where.append("edited here")
    base, head = (format_value(seconds, SECONDS) for seconds in (cause.base, cause.head))
    is_bare_kernel = cause.kind == "kernel" and " " not in cause.name
    text = f"The kernel {quote(cause.name)}" if is_bare_kernel else quote(cause.name)
    text += f" ({', '.join(where)})" if where else ""
    text += f" went from {base} to {head}" if cause.base else f" now takes {head}"
    if whole_run:
        text += f" in a run: {cause.share:.0%} of the run's slowdown."
    else:
        text += f": {cause.share:.0%} of the slowdown."
    if cause.uncertain:
        text = f"Uncertain, as the largest growth: {text}"
    is_elsewhere = (cause.edit_file, cause.edit_line) != (cause.file, cause.line)
    if cause.edit_file and cause.edit_line and is_elsewhere:
        text += f" The edit is at {place(cause.edit_file, cause.edit_line)}."
    if calls := _changed_calls(cause.base_calls, cause.head_calls):
        text += f" {'Launches' if cause.kind == 'kernel' else 'Calls'}: {calls}."
    if cause.callees:
        first, *others = map(quote, cause.callees)
        if calls := _changed_calls(*(cause.callee_calls or (None, None))):
            first += f" (calls: {calls})"
        text += f" The time grew in {', '.join([first, *others])}."
    # The nearest edit on the way is worth more than the calls in between.
    edit = next((one for one in cause.callers if one.edited), None)
    callers = [
        quote(one.name)
        + (f" ({quote(_place(one.file, one.line))}, also edited)" if one is edit else "")
        for at, one in enumerate(cause.callers)
        if at < MOST_CALLERS or one is edit
    ]
    return f"{text} Called from {' ← '.join(callers)}." if callers else text


def _place(file: str, line: int | None) -> str:
    return f"{file}:{line}" if line else file


def addresses(cause: RowCause, link: Link) -> dict[str, str]:
    """By the place as its sentence gives it. The forge has no page for a dependency's file."""
    places = (
        (cause.edit_file, cause.edit_line, cause.edit_line),
        (cause.file, cause.line, cause.end_line),
    )
    return {
        _place(file, line): address
        for file, line, end in places
        if file and line and end and not cause.package and (address := link(file, line, end))
    }


def _arrow(base: str, head: str) -> str:
    return f"{base} → {head}"


def _changed_calls(base: float | None, head: float | None) -> str | None:
    if base is None or head is None or _count(base) == _count(head):
        return None
    return _arrow(_count(base), _count(head))


def changed_lines(row: Row) -> tuple[str, ...]:
    """Those of the first cause."""
    return row.causes[0].diff[:MOST_CHANGED_LINES] if row.causes else ()


def _count(calls: float) -> str:
    return f"{calls:,.0f}" if calls >= 100 else f"{calls:.3g}"


def kernel_cells(kernel: KernelTime) -> tuple[str, str]:
    """Base's and head's time, each with its launches."""
    base, head = (
        f"{format_value(seconds, SECONDS)} in {_count(calls)}" if calls else "-"
        for seconds, calls in ((kernel.base, kernel.base_calls), (kernel.head, kernel.head_calls))
    )
    return base, head
