"""The timer reports in a log of the ICON model.

A log has a table for the time loop, whose outermost timer is `total`. It may have others for
setting up, for the ranks that write output, and for each coupled model. Ranks print at once, so
tables may be mixed with each other and with any other output.
"""

import math
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from perfwatch.formats.limits import check_depth
from perfwatch.formats.nesting import TimerPath, as_tree
from perfwatch.formats.values import DEFAULT_ENVIRONMENT, duration, from_value
from perfwatch.model import UNKNOWN_MACHINE, Params, Result, Run
from perfwatch.model.errors import InputError
from perfwatch.model.units import SECONDS

SOURCE, TOTAL, SETTING_UP = "icon", "total", "model_init"
# Of the tables without `total`. Their timers have the time loop's names, and other times.
OUTSIDE = {"outside": TOTAL}
# The slowest rank's total, as different versions head it. The best comes first.
TIME_COLUMNS = ("total max (s)", "total max", "total (s)", "t_total", "total")
MOST_OPEN_TABLES = 64
# The rule under a table is as wide as its header, give or take the padding.
RULE_SLACK = 12
# Intel's Fortran breaks a line after this many characters, and starts each piece with a blank.
PIECE = 79

_HEADER = re.compile(r"(?<!\S)name[ \t]++(?=# ?calls\b)")
# CI jobs colour their logs, and a copy from a browser has other spaces.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TITLE = re.compile(r"Timer report(?:, ranks? +(\d[\d, -]*).*)?\s*$")
_RANGE = re.compile(r"(\d{1,9})(?: *- *(\d{1,9}))?")
_RULE = re.compile(r"(?<!\S)-{20,}+\s*$")
# As srun and mpiexec put it before a line.
_RANK = re.compile(r"(?:^|(?<=\s))(?:\d{1,6}:(?=\s)|\[(?:\d+,)?\d{1,6}\])")
_ROW_START = re.compile(r"\s*+(L\s++)?[A-Za-z_].*?\s\d++\s++[\d.]++[hms]")
_DECIMALS = re.compile(r"\d*\.(\d+)s?")


@dataclass(eq=False)
class _Table:
    line: int
    rank: str | None  # that printed it, where the lines say
    columns: list[str]  # those after the name
    width: int
    pattern: re.Pattern[str]  # of a row
    ranks: int | None  # whose calls it counts
    rows: dict[TimerPath, dict[str, str]] = field(default_factory=dict)
    seen: Counter[TimerPath] = field(default_factory=Counter)
    last_path: list[tuple[int, str]] = field(default_factory=list)  # indents and names

    def take(self, line: str) -> bool:
        if not (row := self.pattern.match(line)):
            return False
        indent, branch, name, *cells = row.groups()
        level = len(indent) if branch else -1
        self.last_path = [*(one for one in self.last_path if one[0] < level), (level, name)]
        check_depth(len(self.last_path))
        path = tuple(name for _, name in self.last_path)
        self.seen[path] += 1
        if self.seen[path] > 1:  # ICON cuts long names short, which can make two alike
            path = (*path[:-1], f"{name} #{self.seen[path]}")
            self.last_path[-1] = level, path[-1]
        self.rows[path] = dict(zip(self.columns, cells, strict=True))
        return True

    @property
    def time_column(self) -> str:
        for column in TIME_COLUMNS:
            if column in self.columns:
                return column
        raise InputError(
            f"the timer table in line {self.line} has no column '{TIME_COLUMNS[0]}', nor another "
            "with the slowest rank's total"
        )

    def timers(self, params: Params) -> Iterator[tuple[TimerPath, Result]]:
        counts = [float(cells[self.columns[0]]) for cells in self.rows.values()]
        # Every rank counts for at least one call, and enters the outermost timer once.
        ranks = self.ranks or min(counts)
        if not any(map(_is_rank, self.columns)) and min(counts) < ranks:
            ranks = 1  # the title was another table's
        for (path, cells), count in zip(self.rows.items(), counts, strict=True):
            own = int(cells["# pes"]) if "# pes" in cells else ranks
            calls = max(round(count / max(own, 1)), 1)
            time = cells[self.time_column]
            seconds = duration(time if time[-1].isalpha() else f"{time}s")
            value = math.nan if seconds is None else seconds / calls
            yield path, replace(from_value(path[-1], params, SECONDS, value), calls=calls)


def recognises(text: str) -> bool:
    return "calls" in text and bool(_HEADER.search(_plain(text)))


def read(text: str) -> Run:
    tables = [table for table in _tables(_plain(text)) if table.rows]
    if not tables:
        raise InputError("its timer table has no rows, or is cut short; write it again")
    # A run that ended early has only the table of setting up.
    is_split = any((top,) in table.rows for table in tables for top in (TOTAL, SETTING_UP))
    loop = [table for table in tables if (TOTAL,) in table.rows or not is_split]
    others = [table for table in tables if (TOTAL,) not in table.rows and is_split]
    times = (cells[table.time_column] for table in tables for cells in table.rows.values())
    decimals = [len(found[1]) for time in times if (found := _DECIMALS.fullmatch(time))]
    return Run(
        source=SOURCE,
        machine=UNKNOWN_MACHINE,
        environment=DEFAULT_ENVIRONMENT,
        results=(*_slowest(loop, {}), *_slowest(others, OUTSIDE)),
        # A timer such as exch_data stands beside `total`, and runs within it.
        timers_may_nest=True,
        total_timer=TOTAL if loop and is_split else None,
        resolution=10.0 ** -max(decimals, default=0),
    )


def _plain(text: str) -> str:
    return _COLOUR.sub("", text).replace("\xa0", " ")


def _slowest(tables: Sequence[_Table], params: Params) -> list[Result]:
    """A timer that several groups of ranks report takes as long as the slowest."""
    found: dict[TimerPath, Result] = {}
    for table in tables:
        for path, timer in table.timers(params):
            both = found.get(path, timer), timer
            found[path] = max(both, key=lambda one: (one.value or 0) * (one.calls or 1))
    return as_tree(found)


def _tables(text: str) -> list[_Table]:
    tables: list[_Table] = []
    unfinished: deque[_Table] = deque(maxlen=MOST_OPEN_TABLES)  # the latest first
    titles: dict[str | None, list[int]] = {}  # by the rank that printed them: counts of ranks
    is_row, last_row, last_rule = False, 0, 0
    for number, line in enumerate(lines := _unwrapped(text.splitlines()), start=1):
        if "Timer report" in line and (title := _TITLE.search(line)):
            titles.setdefault(_rank(line), []).append(_count(title[1] or "0"))
        elif "calls" in line and _HEADER.search(line):
            tables.append(table := _table(line, number, titles.get(_rank(line), [])))
            unfinished.appendleft(table)
        elif unfinished:
            rank = _rank(line)
            own = [table for table in unfinished if table.rank == rank] or list(unfinished)
            # A narrow table's pattern may fit the start of a wider one's row.
            own.sort(key=lambda table: -len(table.columns))
            if is_row := any(table.take(line) for table in own):
                last_row = number
            elif rule := _RULE.search(line):
                last_rule, width = number, len(rule[0].rstrip())
                ended = min(own, key=lambda table: abs(table.width - width))
                if ended.rows and abs(ended.width - width) <= RULE_SLACK:
                    unfinished.remove(ended)
    # Not every version has a rule below its tables.
    others_have_one, ends_in_a_line = len(unfinished) < len(tables), text[-1] not in "\r\n"
    if last_rule < last_row and (others_have_one or (ends_in_a_line and not is_row)):
        raise InputError(
            f"cut short in line {len(lines)}, within the timer table of line {tables[-1].line}; "
            "write it again or remove it"
        )
    return tables


def _unwrapped(lines: list[str]) -> list[str]:
    """Each header, row and rule whole, in the place of its first piece."""
    name = next(filter(None, (_HEADER.search(line) for line in lines if "calls" in line)), None)
    if not name or "total max" in name.string or len(name.string.rstrip()) - name.start() > PIECE:
        return lines
    before = name.string[: name.start()]
    blanks = len(before) - len(before.rstrip())
    prefix = re.compile(rf"(?:\s*+\S++){{{len(before.split())}}}\s{{0,{blanks}}}")
    pieces: list[list[str]] = []
    latest: dict[str | None, tuple[list[str], bool]] = {}  # by rank; and whether it is a rule
    for line in lines:
        start = found.end() if (found := prefix.match(line)) else len(line)
        rank, piece = _rank(line[:start]), line[start:].ljust(PIECE)
        is_rule = not piece.strip("- ")
        is_first = _HEADER.match(piece) or _ROW_START.match(piece)
        earlier, follows_rule = latest.pop(rank, ([], False))
        is_text = not piece.strip() or "Timer report" in piece
        if earlier and is_rule == follows_rule and not (is_first or is_text):
            earlier.append(piece)
            latest[rank] = earlier, is_rule
            pieces.append([])
        else:
            pieces.append([line[:start], piece])
            if is_first or (is_rule and not is_text):
                latest[rank] = pieces[-1], is_rule
    return ["".join(one) for one in pieces]


def _rank(line: str) -> str | None:
    # A row has ranks in brackets too, but only after a name and two numbers.
    found = _RANK.search(" ".join(line.split(maxsplit=3)[:3]) + " ")
    return found[0] if found else None


def _count(ranks: str) -> int:
    return sum(int(last or first) - int(first) + 1 for first, last in _RANGE.findall(ranks))


def _table(header: str, line: int, titles: Sequence[int]) -> _Table:
    name = _HEADER.search(header)
    assert name
    columns = re.split(r"\s{2,}|\t", header[name.end() :].strip().lower())
    # A single rank's detailed report repeats the total in seconds, under no heading.
    if header.split()[-1] == "t_total" and "th" in header[: name.start()].split():
        columns.append("total (s)")
    # Rows have as many words before the name as the header has: a time stamp, a rank.
    prefix = rf"(?:\s*+\S++){{{len(header[: name.start()].split())}}}"
    cells = "".join(rf"\s++({_cell(column)})" for column in columns)
    pattern = re.compile(rf"{prefix}(\s*+)(L\s++)?(\S.{{0,200}}?){cells}(?!\S)")
    has_ranks = any(map(_is_rank, columns))
    # The title of a single rank's table may come between another's title and its header.
    counts = [count for count in titles[-MOST_OPEN_TABLES:] if count > 1 or not has_ranks]
    ranks = counts[-1] if counts else None if has_ranks else 1
    width = len(header[name.start() :].rstrip())
    return _Table(line, _rank(header), columns, width, pattern, ranks)


def _is_rank(column: str) -> bool:
    return column.endswith((" rank", " r"))


def _cell(column: str) -> str:
    if column.endswith("calls"):
        return r"\d{1,15}|\d\.\d+E\+(?:0\d|1[0-5])"
    if column == "# pes":
        return r"\d{1,9}"
    return r"\[ *\d+\]|\d+" if _is_rank(column) else r"[\d.>*-]\S*+|negative|NaN"
