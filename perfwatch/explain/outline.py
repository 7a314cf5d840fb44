"""Which lines of a source file belong to which function.

Debug information and Python's frames give only a line. This goes by indentation, `end` or braces,
so it needs no compiler, and reads the syntax of any version.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from perfwatch.model.text import without_nested

PYTHON = re.compile(r"\.(py|pyx|pxi|pxd)$")
FORTRAN = re.compile(r"\.(f|for|f77|f90|f95|f03|f08|fpp|cuf)$", re.I)
BRACED = re.compile(r"\.([ch](c|h|pp|xx|\+\+)?|cuh?|hip|inl|inc|[it]pp|tcc|rs|go)$", re.I)

_QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_PYTHON_TEXT = re.compile(
    rf"""(?P<comment>\#[^\n]*)|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|{_QUOTED}""", re.S
)
# Directives look like comments, and change the code.
_FORTRAN_TEXT = re.compile(
    r"""(?:!|^[c*])\w*\$[^\n]*|(?P<comment>![^\n]*|^(?:c[ \t]|\*)[^\n=]*$)|"[^"\n]*"|'[^'\n]*'""",
    re.M | re.I,
)
_BRACED_TEXT = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)|^[ \t]*\#(?:\\\n|[^\n/]|/(?![/*]))*"""
    r"""|R"(\w*)\(.*?\)\2"|"(?:\\.|[^"\\\n])*"|'(?:\\.\w*|[^'\\\n])'""",
    re.S | re.M,
)
_ONLY_STRINGS = re.compile(r"\s*(?:[ru]?\(\s*\)\s*)+")
_PYTHON_START = re.compile(
    r"(?:cdef\s+)?(class)\s+(\w+)|(?:async\s+)?def\s+(\w+)"
    r"|cp?def\s(?!extern)[^=:]*?(\w+)\s*\((?!.*\)\s*$)"
)
_FORTRAN_START = re.compile(
    r"\s*(?!end\b)(?:[\w*]+(?:\s*\(.*?\))?\s+)*?(?:subroutine|function|program)\s+(\w+)", re.I
)
_FORTRAN_END = re.compile(r"\s*end\s*(?:(?:subroutine|function|program)\b.*)?$", re.I)
_SCOPE = re.compile(r"\b(?:namespace|class|struct|union|impl|trait|mod)\b\s*([\w:]*)[^()=]*$")
_CALLED = re.compile(r"((?:\w+\s*::\s*)*(?:operator\s*(?:\(\)|[^\s\w(]+)|~?\w+))\s*\(")
_NO_NAME = re.compile(r"__\w+__|decltype|alignas|noexcept|requires|func|pub|_Pragma")
_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>]*>")


class Span(NamedTuple):
    name: str
    start: int  # with its decorators
    end: int


class Statement(NamedTuple):
    start: int
    end: int
    text: str  # without comments, and with a pair of brackets for each string


class Outline:
    def __init__(self, file: str, text: str) -> None:
        """A file in another language has no functions."""
        self.text, self.spans = text, list[Span]()
        self._pattern, self._statements = None, list[Statement]()
        if PYTHON.search(file):
            self._pattern = _PYTHON_TEXT
            self._statements = list(_statements(_PYTHON_TEXT.sub(_as_brackets, text)))
            self.spans += _by_indentation(self._statements)
        elif FORTRAN.search(file):
            self._pattern = _FORTRAN_TEXT
            self.spans += _by_end(_FORTRAN_TEXT.sub(_blank, text))
        elif BRACED.search(file):
            self._pattern = _BRACED_TEXT
            self.spans += _by_braces(_BRACED_TEXT.sub(_blank, text))
        self.spans.sort(key=lambda span: span.start)

    def at(self, line: int) -> Span | None:
        """The innermost function at this line."""
        before = self.spans[: bisect_right(self.spans, line, key=lambda span: span.start)]
        return next((span for span in reversed(before) if line <= span.end), None)

    def statement_at(self, line: int) -> int:
        """Its first line. Only Python's are known to go on over several."""
        position = bisect_right(self._statements, line, key=lambda statement: statement.start)
        return self._statements[position - 1].start if position else line

    @cached_property
    def code(self) -> dict[str | None, dict[int, str]]:
        """Each function's own lines, without comments. Those outside any are under None."""
        text = self.text
        if self._pattern:
            text = self._pattern.sub(lambda one: _blank(one) if one["comment"] else one[0], text)
        lines = dict(enumerate(map(str.rstrip, text.split("\n")), 1))
        for statement in self._statements:
            if _ONLY_STRINGS.fullmatch(statement.text):  # a docstring
                lines |= dict.fromkeys(range(statement.start, statement.end + 1), "")
        owners: dict[int, str] = {}
        for span in self.spans:
            owners |= dict.fromkeys(range(span.start, span.end + 1), span.name)
        found: dict[str | None, dict[int, str]] = {}
        for number, line in lines.items():
            if line:
                found.setdefault(owners.get(number), {})[number] = line
        return found


@lru_cache(maxsize=1024)
def _outline(ending: str, text: str) -> Outline:
    return Outline(ending, text)


def outline(file: str, text: str) -> Outline:
    """Most files are the same on both sides, and are read once."""
    return _outline(PurePosixPath(file).suffix, text)


def is_compiled(file: str) -> bool:
    return not file.endswith(".py") and any(one.search(file) for one in (PYTHON, FORTRAN, BRACED))


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _as_brackets(found: re.Match[str]) -> str:
    return "" if found["comment"] else f"({_blank(found)})"


def _statements(code: str) -> Iterator[Statement]:
    lines, start, depth = code.split("\n"), 0, 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        start = start or number
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        if depth <= 0 and not line.rstrip().endswith("\\"):
            yield Statement(start, number, "\n".join(lines[start - 1 : number]))
            start = depth = 0


def _by_indentation(statements: Sequence[Statement]) -> Iterator[Span]:
    opened: list[tuple[int, bool, Span]] = []  # each with its indentation, and if it is a class
    last = decorated = 0
    for start, end, text in (*statements, Statement(0, 0, "end")):
        words = text.lstrip()
        indentation = len(text) - len(words)
        while opened and indentation <= opened[-1][0]:
            _, is_class, span = opened.pop()
            if not is_class:
                yield span._replace(end=last)
        if found := _PYTHON_START.match(words):
            outer = f"{opened[-1][2].name}." if opened else ""
            span = Span(outer + (found[2] or found[3] or found[4]), decorated or start, 0)
            opened.append((indentation, bool(found[1]), span))
        decorated, last = (decorated or start) if words[0] == "@" else 0, end


def _by_end(code: str) -> Iterator[Span]:
    opened: list[tuple[str, int]] = []
    for number, line in enumerate(code.split("\n"), 1):
        if opened and _FORTRAN_END.match(line):
            name, start = opened.pop()
            yield Span(name, start, number)
        elif found := _FORTRAN_START.match(line):
            opened.append((found[1], number))


def _by_braces(code: str) -> Iterator[Span]:
    """A lambda and an OpenMP region count as the function that they stand in."""
    scopes: list[str] = []
    function: Span | None = None
    depth = begin = 0  # of the braces in a function or in a value; where the declaration begins
    line_starts = [0, *(one.end() for one in re.finditer("\n", code))]
    for mark in re.finditer(r"[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            # A constructor's `: size{n}` has braces before the body.
            if depth or code[mark.end() : mark.end() + 200].lstrip().startswith(("{", ",")):
                continue
            if function:
                yield function._replace(end=bisect_right(line_starts, mark.end()))
        elif mark[0] == "{":
            header = re.sub(r"\b(public|private|protected):", "", code[begin : mark.start()])
            plain = without_nested(_ARGUMENTS, header)
            if (scope := _SCOPE.search(plain)) or plain.split() == ["extern"]:
                scopes.append(scope[1] if scope else "")
            else:
                line = bisect_right(line_starts, mark.start()) - header.lstrip().count("\n")
                name, depth = _declared(plain), 1
                name = name and "::".join(filter(None, (*scopes, name)))
                function = Span(name, line, 0) if name else None
                continue
        elif mark[0] == "}" and scopes:
            scopes.pop()
        begin = mark.end()


def _declared(header: str) -> str | None:
    names = [one for one in _CALLED.finditer(header) if not _NO_NAME.fullmatch(one[1])]
    # A macro is either an attribute, or defines the function, as in TEST(suite, name).
    named = next((one for one in names if not one[1].isupper()), None)
    if named:
        return None if "=" in header[: named.start()] else "".join(named[1].split())
    return " ".join(header[names[-1].start() :].split()) if names else None
