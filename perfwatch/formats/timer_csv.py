"""A table of timers as CSV: a name, a time with its unit, and optionally calls and a parent."""

import csv
import io
import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from perfwatch.formats.limits import check_depth, check_size
from perfwatch.formats.nesting import TimerPath, as_tree
from perfwatch.formats.values import DEFAULT_ENVIRONMENT, duration, from_value
from perfwatch.model import UNKNOWN_MACHINE, Result, Run, Status, units
from perfwatch.model.errors import InputError

DELIMITERS = ",;\t|"
# A title and notes may stand above the header.
MOST_LINES_ABOVE, MOST_CHARACTERS_ABOVE = 50, 2**16
# A heading means a column if it has only these words, beside a unit.
_TIME = "total time times elapsed duration wall clock walltime runtime real inclusive value in"
_HEADINGS = {
    "name": "name timer benchmark kernel stencil region routine function section",
    "calls": "calls call count ncalls instances num number n of",
    "parent": "parent name timer",
    "unit": "unit units time",
}
_PER_CALL = {"mean", "avg", "average", "median", "per", "call"}
_PROCESSORS = {"cpu", "gpu", "device"}
# A time that is headed so counts only where there is no other.
_LAST_CHOICE = {"median", *_PROCESSORS}
# A spreadsheet saves its sum with the digits that it shows.
SUM_TOLERANCE = 1e-4
_WORD = re.compile(r"%|[A-Z]?[a-zµμ]+|[A-Z]+(?![a-z])")
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "null", "none")
_NUMBER = re.compile(r"\d(?:[\d.,'\u2019]|\s(?=\d{3}(?!\d)))*+")
_GROUPING = re.compile(r"['\u2019\s]")
_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
# By the decimal mark.
_STYLES = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, int]  # name, time, and any of calls, parent and unit
    unit: str | None
    is_per_call: bool


class _Line(NamedTuple):
    number: int
    name: str
    time: str
    calls: str = ""
    parent: str = ""
    unit: str = ""


def recognises(text: str) -> bool:
    return _find_header(text) is not None


def read(text: str, unit: str | None) -> Run:
    header = _find_header(text)
    assert header
    lines = list(_lines(text, header))
    if not lines:
        raise InputError("it has a header and no timers; write it again or remove it")
    mark = _decimal_mark(lines, header.delimiter)
    timers: dict[TimerPath, Result] = {}
    for line, path in zip(lines, _paths(lines), strict=True):
        if path in timers:
            raise InputError(
                f"line {line.number}: '{line.name}' stands twice; give each timer a name or a "
                "parent of its own, and write a file for each run or rank"
            )
        timers[path] = _result(line, header, mark, unit)
    if _ends_in_column_sum(timers, header):
        timers.popitem()
    return Run(
        source="csv",
        machine=UNKNOWN_MACHINE,
        environment=DEFAULT_ENVIRONMENT,
        results=tuple(as_tree(timers)),
        timers_may_nest="parent" not in header.columns,
    )


def _ends_in_column_sum(timers: Mapping[TimerPath, Result], header: _Header) -> bool:
    """That is no total where timers contain each other, or where the times are of one call."""
    *others, last = timers
    is_named = len(last) == 1 and last[0].lower() in ("total", "sum")
    if not is_named or not (header.is_per_call or any(path[1:] for path in others)):
        return False
    *cells, cell = (
        (one.value or 0) * (1 if header.is_per_call else one.calls or 1) for one in timers.values()
    )
    is_parent = any(path[0] == last[0] for path in others)
    return not is_parent and math.isclose(cell, sum(cells), rel_tol=SUM_TOLERANCE)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: not valid CSV ({error}); correct it") from error


def _find_header(text: str) -> _Header | None:
    start = text[:MOST_CHARACTERS_ABOVE]
    for delimiter in DELIMITERS:
        for line, cells in islice(_rows(start, delimiter), MOST_LINES_ABOVE):
            if header := _header(line, delimiter, cells):
                return header
    return None


def _header(line: int, delimiter: str, cells: list[str]) -> _Header | None:
    columns: dict[str, int] = {}
    times = []
    for index, cell in enumerate(cells):
        words = {word.lower() for word in _WORD.findall(cell)}
        # "min" is the least time far more often than it is minutes.
        stated = {word for word in words if units.is_time(word) and word not in ("min", "d", "day")}
        if re.search(r"(?i)[(\[]min[)\]]", cell):
            stated.add("min")
        rest = words - stated - set(_TIME.split())
        is_time = rest <= _PER_CALL | _LAST_CHOICE and rest != {"call"}
        if is_time and words - _PROCESSORS and len(stated) < 2:
            order = bool(rest & _LAST_CHOICE), bool(rest & _PER_CALL), "total" not in words
            times.append((*order, index, min(stated, default=None)))
            continue
        kinds = [kind for kind, known in _HEADINGS.items() if words and words <= set(known.split())]
        if kinds and ("name" in words or kinds[0] not in columns):
            columns[kinds[0]] = index
    if "name" not in columns or not times:
        return None
    is_last_choice, is_per_call, _, columns["time"], unit = min(times)
    if is_last_choice and times[1:]:
        raise InputError(
            f"line {line} has several times; head the one that is to be judged as 'time (ms)'"
        )
    return _Header(line, delimiter, cells, columns, unit, is_per_call)


def _lines(text: str, header: _Header) -> Iterator[_Line]:
    follows_a_gap = False
    for number, cells in _rows(text, header.delimiter):
        filled = [cell for cell in cells if cell]
        if number <= header.line or cells == header.cells:
            continue
        is_comment = bool(filled) and filled[0].startswith("#") and filled[0] != "#N/A"
        if not filled or is_comment or (follows_a_gap and len(filled) == 1):
            follows_a_gap = True  # a comment, or a note below the table
            continue
        follows_a_gap = False
        check_size(number, 0, 0)
        if any(cells[len(header.cells) :]):
            raise InputError(
                f"line {number} has more cells than the header; "
                f"put quotes around a name or number that has a '{header.delimiter}'"
            )
        own = {kind: cells[at] if at < len(cells) else "" for kind, at in header.columns.items()}
        if not own["name"] or header.columns["time"] >= len(cells):
            raise InputError(f"line {number} has no {'time' if own['name'] else 'name'}; add it")
        yield _Line(number, **own)


def _decimal_mark(lines: Sequence[_Line], delimiter: str) -> str:
    """One for the whole column, since 1,234 alone can be read in two ways."""
    marks, with_comma = set(_STYLES), None
    for line in lines:
        for number in (_GROUPING.sub("", found) for found in _NUMBER.findall(line.time)):
            marks = {mark for mark in marks if _STYLES[mark].fullmatch(number)}
            with_comma = with_comma or (line if "," in number else None)
        if not marks:
            raise InputError(
                f"line {line.number}: '{line.time:.40}' is no number, or has another decimal mark "
                "than the times above it; write them all as 1234.5"
            )
    if len(marks) == 1 or not with_comma:
        return max(marks)
    # Spreadsheets separate by semicolons just where the comma is the decimal mark.
    if delimiter == ";":
        return ","
    raise InputError(
        f"line {with_comma.number}: the comma in '{with_comma.time:.40}' may mark decimals or "
        "thousands; write the times as 1234.5"
    )


def _paths(lines: Sequence[_Line]) -> Iterator[TimerPath]:
    """A parent is the nearest line above that has its name, or else the first below."""
    places = defaultdict(list)
    for index, line in enumerate(lines):
        places[line.name].append(index)
    parents: list[int | None] = []
    for index, line in enumerate(lines):
        if known := places.get(line.parent):
            parents.append(known[max(bisect_left(known, index) - 1, 0)])
        elif line.parent.lower() in _NO_VALUE:
            parents.append(None)
        else:
            raise InputError(
                f"line {line.number}: no timer is called '{line.parent}'; "
                "correct this parent, or leave it empty"
            )
    for index, line in enumerate(lines):
        chain = [index]
        while (parent := parents[chain[-1]]) is not None:
            if parent == index:
                raise InputError(f"line {line.number}: '{line.name}' lies within itself")
            chain.append(parent)
            check_depth(len(chain))
        yield tuple(lines[at].name for at in reversed(chain))


def _result(line: _Line, header: _Header, mark: str, given_unit: str | None) -> Result:
    calls, unit = _calls(line), line.unit or header.unit or given_unit
    if line.time.lower() in _NO_VALUE or calls == 0:
        reason = "never called" if calls == 0 else "the file gives no time"
        return Result(line.name, {}, Status.SKIPPED, units.SECONDS, calls=calls, reason=reason)
    plain = _NUMBER.sub(lambda found: _plain(found[0], mark), line.time)
    try:
        value = float(plain)
    except ValueError:
        if (seconds := duration(plain)) is None:
            raise InputError(
                f"line {line.number}: '{line.time:.40}' is no time; write it as 0.25 or 250 ms"
            ) from None
        value, unit = seconds, units.SECONDS
    if not unit:
        raise InputError(
            f"line {line.number}: the time has no unit; state it in the header, as in "
            "'time (ms)', or give --unit ms"
        )
    unit, factor = units.canonical(unit)
    if unit != units.SECONDS:
        return from_value(line.name, {}, unit, value)
    if -math.inf < value < 0:
        raise InputError(f"line {line.number}: the time {line.time:.40} is negative; correct it")
    share = 1 if header.is_per_call else calls or 1
    return replace(from_value(line.name, {}, unit, value * factor / share), calls=calls)


def _plain(number: str, mark: str) -> str:
    return _GROUPING.sub("", number).replace("," if mark == "." else ".", "").replace(",", ".")


def _calls(line: _Line) -> int | None:
    text = _GROUPING.sub("", line.calls)
    if text.lower() in _NO_VALUE:
        return None
    plain = re.sub("[.,]", "", text) if _GROUPED_COUNT.fullmatch(text) else text.replace(",", ".")
    try:
        calls = float(plain)
    except ValueError:
        calls = math.nan
    if not (0 <= calls < 2**63 and calls.is_integer()):
        raise InputError(
            f"line {line.number}: '{line.calls:.40}' is no number of calls; give a whole number"
        )
    return int(calls)
