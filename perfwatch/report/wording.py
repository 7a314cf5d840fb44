"""The words that the terminal, the comment and the site share."""

import posixpath
import re
import statistics
from collections import Counter
from dataclasses import replace

from perfwatch.explain.differences import IDENTICAL_CODE
from perfwatch.model import (
    DEVICE_PARAMETER,
    UNKNOWN_MACHINE,
    Comparison,
    Mover,
    Row,
    Side,
    Total,
    Verdict,
    case_name,
)
from perfwatch.model.units import SECONDS, format_value

# These need nobody's attention, so reports fold them away.
QUIET = (Verdict.INCONCLUSIVE, Verdict.UNCHANGED)
INFORMATIONAL = "informational: it decides nothing"
MOVED = (Verdict.REGRESSED, Verdict.IMPROVED, Verdict.BROKEN)
# Beyond this a ratio only says that one value is next to nothing.
LARGEST_RATIO = 1000
LONGEST_GPU_NAME = 60
# Each is taken where it still tells the sides apart.
_SHORTER_NAMES = (
    r"(?:^|/)([^/*?]*?[^/*?._-])[._-]*[*?]*(\.bmf)?\.(json|csv|log)$",  # a file's stem
    r"([^/]+)/[^/]+\.(json|csv|log)$",  # its folder
    r"^\.*/(?:.*/)?([^/]+)/?$",  # the end of a folder's path
)


def is_quiet(row: Row) -> bool:
    """A skip matters only where base ran the benchmark."""
    is_quiet = row.verdict in QUIET or (row.verdict is Verdict.SKIPPED and row.base is None)
    return is_quiet and not is_in_doubt(row)


def is_in_doubt(row: Row) -> bool:
    """Whether it keeps the comparison from a verdict, or would if it were not informational."""
    return row.probably_worse or row.missing or (row.unbounded and row.rounds != 0)


def format_side(side: Side) -> str:
    if side.commit is None:
        return side.name
    short = side.commit[:8]
    return short if side.commit.startswith(side.name) else f"{side.name} ({short})"


def sides(comparison: Comparison) -> str:
    heads = ", ".join(map(format_side, comparison.heads))
    reference = comparison.reference and f", with the reference {format_side(comparison.reference)}"
    return f"{format_side(comparison.base)} → {heads}{reference or ''}"


def short_names(comparison: Comparison) -> dict[str, str]:
    """For a legend: each side's name without what makes a path or a hash long."""
    sides = [comparison.base, *comparison.heads, *filter(None, [comparison.reference])]
    names = {s.name: s.name[:8] if s.name == s.commit else s.name for s in sides}
    for pattern in _SHORTER_NAMES:
        short = {
            name: found[1] if (found := re.search(pattern, text)) else text
            for name, text in names.items()
        }
        if len(set(short.values())) == len(short):
            names = short
    # Paths that end alike lose the folders that they share.
    paths = [text for text in names.values() if text.startswith("/")]
    shared = posixpath.commonpath(map(posixpath.dirname, paths)).rstrip("/") + "/" if paths else ""
    return {name: text.removeprefix(shared) for name, text in names.items()}


def without_paths(comparison: Comparison) -> Comparison:
    """For a file that is passed on, and need not tell where its sender keeps results."""
    short = {long: name for long, name in short_names(comparison).items() if "/" in long}
    if not short:
        return comparison
    paths = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))))

    def renamed(text: str) -> str:
        return paths.sub(lambda found: short[found[0]], text)

    def side(one: Side) -> Side:
        return replace(one, name=short.get(one.name, one.name))

    return replace(
        comparison,
        base=side(comparison.base),
        heads=tuple(map(side, comparison.heads)),
        reference=comparison.reference and side(comparison.reference),
        rows=tuple(replace(row, side=renamed(row.side)) for row in comparison.rows),
        totals=tuple(replace(total, side=renamed(total.side)) for total in comparison.totals),
        notes=tuple(map(renamed, comparison.notes)),
        incomplete=comparison.incomplete and renamed(comparison.incomplete),
    )


def format_ratio(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:.1f}x" if ratio <= LARGEST_RATIO else f"over {LARGEST_RATIO}x"
    return f"{round(ratio - 1, 3) + 0.0:+.1%}"


def format_change(row: Row | Total) -> str:
    if row.ratio is None:
        return _change_at_zero(row)
    return format_factor(row.ratio, row.unit if isinstance(row, Row) else SECONDS)


def format_factor(ratio: float, unit: str) -> str:
    """A factor says which way it goes, or it would read like a speed-up."""
    if ratio < 2:
        return format_ratio(ratio)
    return f"{format_ratio(ratio)} {'slower' if unit == SECONDS else 'higher'}"


def _change_at_zero(row: Row | Total) -> str:
    if row.base is None or row.head is None or row.base == row.head or row.verdict in QUIET:
        return "-"
    if 0 in (row.base, row.head):
        return "to 0" if row.base else "from 0"
    return "across 0" if (row.base < 0) != (row.head < 0) else "-"


def format_speedup(speedup: float | None) -> str:
    if speedup is None:
        return "-"
    if speedup > LARGEST_RATIO:
        return f"over {LARGEST_RATIO}x"
    if speedup < 1 / LARGEST_RATIO:
        return f"under {1 / LARGEST_RATIO}x"
    return f"{speedup:.2f}x" if 0.1 <= speedup < 10 else f"{float(f'{speedup:.3g}'):g}x"


def format_speedup_interval(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else " to ".join(map(format_speedup, interval))


def format_interval(row: Row | Total) -> str:
    return "-" if row.interval is None else " to ".join(map(format_ratio, row.interval))


def format_values(row: Row) -> tuple[str, str]:
    return format_value(row.base, row.base_unit or row.unit), format_value(row.head, row.unit)


def counts_calls(comparison: Comparison) -> bool:
    """Whether its rows are an application's timers, whose values are for one call of many."""
    return any(row.base_calls or row.head_calls for row in comparison.rows)


def value_headings(comparison: Comparison) -> tuple[str, str]:
    return ("base/call", "head/call") if counts_calls(comparison) else ("base", "head")


def changed_calls(row: Row) -> str | None:
    if None in (row.base_calls, row.head_calls) or row.base_calls == row.head_calls:
        return None
    return f"{row.base_calls:,} → {row.head_calls:,} calls"


def details(row: Row) -> list[str]:
    """What is said under a row."""
    return [*reasons(row), *filter(None, [changed_calls(row)])]


def reasons(row: Row) -> list[str]:
    """Its reason and notes. An inconclusive row's reason only repeats its interval."""
    repeats = row.verdict is Verdict.INCONCLUSIVE and row.interval and not row.probably_worse
    notes = [note for note in row.notes if not (is_quiet(row) and note == IDENTICAL_CODE)]
    if row.informational:
        notes.append(INFORMATIONAL)
    if not row.reason or repeats:
        return notes
    return [row.reason if row.verdict is Verdict.BROKEN else gist(row.reason), *notes]


def gist(error: str) -> str:
    """The line that names an error: the one after a traceback's frames, else the last."""
    after_frames = re.search(
        r'^  File ".*\n(?: .*\n)*(\w[\w.]*(?:Error|Exception)\b.*)', error, re.M
    )
    return after_frames[1] if after_frames else error.strip().rpartition("\n")[2]


def warning(comparison: Comparison) -> str | None:
    return comparison.shortfall and f"Incomplete: {comparison.shortfall}."


def worst_row(comparison: Comparison) -> Row | None:
    return next(iter(comparison.worse_rows), None)


def headline(comparison: Comparison) -> str:
    """The verdict in one line. It holds no name that a user chose."""
    counts = Counter(row.verdict for row in comparison.rows if not row.informational)
    tally = {verdict: f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]}
    if comparison.has_regression:
        verdict = "Worse" if worst_row(comparison) else "Worse in total"
    elif comparison.shortfall:
        verdict = "No verdict"
    else:
        verdict = "No regression found" if counts[Verdict.INCONCLUSIVE] else "No regression"
        for quiet in tally.keys() & QUIET:
            tally[quiet] += f" ({_limit(_bounds(comparison, quiet), quiet)})"
    parts = list(tally.values())
    if informational := len(comparison.rows) - counts.total():
        parts.append(f"{informational} informational")
    if comparison.unused_gpu:
        # The measured code may have chosen the name, so it is cut down to plain words.
        name = " ".join(re.findall(r"[A-Za-z0-9-]+", comparison.unused_gpu))[:LONGEST_GPU_NAME]
        verdict += f", but the GPU ({name}) was not used"
    return f"{verdict}: {', '.join(parts) or 'no benchmarks'}"


def candidate_headlines(comparison: Comparison) -> list[tuple[str, str, bool]]:
    """Of several candidates: each one's name, headline and whether it is worse, those first."""
    names, found = short_names(comparison), []
    for side in comparison.heads if len(comparison.heads) > 1 else ():
        own = replace(
            comparison,
            rows=tuple(row for row in comparison.rows if row.side == side.name),
            totals=tuple(total for total in comparison.totals if total.side == side.name),
        )
        found.append((names[side.name], headline(own), own.has_regression))
    return sorted(found, key=lambda one: not one[2])


def _bounds(comparison: Comparison, verdict: Verdict) -> list[float]:
    return [
        row.bound for row in comparison.rows if row.verdict is verdict and not row.informational
    ]


def _limit(bounds: list[float], verdict: Verdict) -> str:
    finite = [bound for bound in bounds if bound <= LARGEST_RATIO]
    if not finite:
        return "with no bound"
    most = format_ratio(max(finite)).removeprefix("+")
    limit = f"within {most}" if verdict is Verdict.UNCHANGED else f"at most {most} worse"
    unbounded = len(bounds) - len(finite)
    return f"{unbounded} with no bound, the rest {limit}" if unbounded else limit


def sensitivity(comparison: Comparison) -> str | None:
    """How much worse the inconclusive rows could be."""
    bounds = _bounds(comparison, Verdict.INCONCLUSIVE)
    finite = [bound for bound in bounds if bound <= LARGEST_RATIO]
    parts = []
    if finite:
        typical, most = format_ratio(statistics.median(finite)), format_ratio(max(finite))
        spread = most if typical == most else f"{most} (typically {typical})"
        parts.append(f"Inconclusive rows could be worse by up to {spread}.")
    if unbounded := len(bounds) - len(finite):
        parts.append(f"For {unbounded} of the inconclusive rows there is too little data to say.")
    return " ".join(parts) or None


def identical_code(comparison: Comparison) -> str | None:
    count = sum(IDENTICAL_CODE in row.notes for row in comparison.rows)
    total = len(comparison.rows)
    return f"The generated code is identical in {count} of {total} rows." if count else None


def coverage(comparison: Comparison) -> str | None:
    known = [row.affected for row in comparison.rows if row.affected is not None]
    if any(known):
        return f"Changed code runs in {sum(known)} of {len(comparison.rows)} rows."
    if not known:
        return None
    seen = "runs changed Python code, and no generated code differs"
    if moved := [row for row in comparison.rows if row.verdict in MOVED]:
        if any(cause.edited for row in moved for cause in row.causes):
            return None  # it is in a dependency, or in compiled code
        return f"No benchmark {seen}: look at data, the build and dependencies."
    return f"No benchmark covers the change, as far as can be seen: none {seen}."


def remarks(comparison: Comparison) -> list[str]:
    """What the terminal says about the comparison as a whole. The headline has the bounds."""
    found = (say(comparison) for say in (coverage, identical_code, warning))
    return [*comparison.notes, *filter(None, found)]


def small_print(comparison: Comparison) -> list[str]:
    """For a report that has the warning under its headline."""
    found = (say(comparison) for say in (coverage, identical_code, sensitivity))
    return [*comparison.notes, *filter(None, found)]


def places(comparison: Comparison) -> list[str]:
    places = dict.fromkeys(row.testbed for row in comparison.rows)
    return [where if name == UNKNOWN_MACHINE else f"{name}, {where}" for name, where in places]


class Labels:
    """Row names without what all of the rows have in common, and with what tells them apart."""

    def __init__(self, comparison: Comparison, *, with_side: bool = True) -> None:
        rows = comparison.rows
        # Where the sides stand next to each other, a place that only tells them apart is theirs.
        sides = 1 if with_side else len({row.side for row in rows})
        self._varying = [
            field
            for field in ("side", "machine", "environment")
            if len({(with_side or row.side, getattr(row, field)) for row in rows}) > sides
        ]
        devices = {row.params.get(DEVICE_PARAMETER) for row in rows}
        self.device = devices.pop() if len(devices) == 1 else None

    def __call__(self, row: Row) -> str:
        place = self.place(row)
        return f"{self.name(row)} [{place}]" if place else self.name(row)

    def name(self, row: Row | Mover) -> str:
        shown = {
            k: v for k, v in row.params.items() if k != DEVICE_PARAMETER or self.device is None
        }
        return case_name(row.benchmark, shown)

    def place(self, row: Row | Total) -> str:
        return ", ".join(getattr(row, field) for field in self._varying)
