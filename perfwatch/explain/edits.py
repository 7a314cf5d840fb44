"""The functions that a change edits: in their own lines, or through a constant that they read."""

import ast
import difflib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from perfwatch.explain.outline import FORTRAN, PYTHON, is_compiled, outline
from perfwatch.model.profiles import ChangedSource, Dependency, Key, ProfiledFunction

MODULE = "<module>"
# In another file, a plain short word such as `name` more likely means something else.
_DISTINCT = re.compile(r"(?!__)(?=\w{3})(\w*[A-Z]|\w+_\w|\w{8})")
_NAME = re.compile(r"[A-Za-z_]\w*")
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")

Lines = Mapping[int, str]


class Hunk(NamedTuple):
    line: int  # on head: the first that it adds, or the one after those that it removes
    removed: Sequence[str]
    added: Lines


class FunctionEdit(NamedTuple):
    file: str
    hunks: Sequence[Hunk]
    dependency: Dependency | None
    is_one_sided: bool = False  # the change adds or removes the function

    @property
    def is_redecorated(self) -> bool:
        """As by a cache, which changes how often it runs."""
        changed = (line for hunk in self.hunks for line in (*hunk.removed, *hunk.added.values()))
        return any(line.lstrip().startswith("@") for line in changed)


@lru_cache(maxsize=1024)
def edits_in(file: str, source: ChangedSource) -> Mapping[str | None, FunctionEdit]:
    """By function; what lies outside any is under None. Comments and docstrings do not count."""
    base, head = (outline(file, text).code for text in (source.base, source.head))
    return {
        name: FunctionEdit(file, hunks, source.dependency, not (name in base and name in head))
        for name in base | head
        if (hunks := _hunks(file, base.get(name, {}), head.get(name, {})))
    }


def function_edits(
    sources: Mapping[str, ChangedSource],
    on_base: Mapping[Key, ProfiledFunction],
    on_head: Mapping[Key, ProfiledFunction],
) -> dict[Key, FunctionEdit]:
    """Of the functions in either profile."""
    functions, found = {**on_base, **on_head}, dict[Key, FunctionEdit]()
    constants: list[tuple[str, FunctionEdit]] = []
    for file, source in sources.items():
        for name, edit in edits_in(file, source).items():
            if name is None:
                constants += _constants(edit, source)
            if (key := (file, name or MODULE)) not in functions:
                continue
            if not (name and edit.is_one_sided and key in on_base and key in on_head):
                found[key] = edit
            # It has come from another file.
            elif hunks := _hunks(file, _code_of(on_base[key]), _code_of(on_head[key])):
                found[key] = FunctionEdit(file, hunks, source.dependency)
    for key, function in functions.items():
        if key not in found and (read := _constant_read(function, constants)):
            found[key] = read
    return found


def _code_of(function: ProfiledFunction) -> Lines:
    code = max(outline(function.file, function.text).code.values(), key=len, default={})
    return {function.line + number - 1: line for number, line in code.items()}


def _hunks(file: str, base: Lines, head: Lines) -> list[Hunk]:
    before, after, numbers = list(base.values()), list(head.values()), list(head) or [0]
    if before == after or (file.endswith(".py") and _parse_alike(before, after)):
        return []
    changes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [
        Hunk(
            numbers[min(first, len(numbers) - 1)],
            before[start:end],
            {number: head[number] for number in numbers[first:last]},
        )
        for kind, start, end, first, last in changes
        if kind != "equal"
    ]


def _parse_alike(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether only their layout differs."""

    def parsed(lines: Sequence[str]) -> str:
        opening = ["if True:"] if lines[0][0].isspace() else []
        return ast.dump(ast.parse("\n".join([*opening, *lines])))

    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(before and after) and parsed(before) == parsed(after)
    except (SyntaxError, ValueError, RecursionError):  # it may be for a newer Python
        return False


def _constants(edit: FunctionEdit, source: ChangedSource) -> Iterator[tuple[str, FunctionEdit]]:
    """The names that are given another value outside any function."""
    file = edit.file
    base, head = outline(file, source.base), outline(file, source.head)
    known = {name for line in base.code.get(None, {}).values() for name in _values(file, line)}
    removed = [(line, _values(file, line)) for hunk in edit.hunks for line in hunk.removed]
    before = {name: (line, value) for line, values in removed for name, value in values.items()}
    for hunk in edit.hunks:
        for number, line in hunk.added.items():
            for name, value in _values(file, line).items():
                if name in before and before[name][1] != value:
                    own = Hunk(number, [before[name][0]], {number: line})
                    yield name, edit._replace(hunks=[own])
        # A table or a text of several lines has its name on the first.
        if (first := head.statement_at(hunk.line)) < hunk.line:
            whole = _defined(file, head.code.get(None, {}).get(first, ""))
            if whole and whole in known:
                yield whole, edit._replace(hunks=[hunk])


def _values(file: str, line: str) -> dict[str, list[str]]:
    """The words that define each name. A line may have several, as in `int a = 1, b = 2;`."""
    parts = re.split(r",(?=\s*\w+\s*=[^=])", line)
    return {name: part.split() for part in parts if (name := _defined(file, part))}


def _defined(file: str, line: str) -> str | None:
    if macro := _DEFINE.match(line):
        return macro[1]
    if PYTHON.search(file) and not line.lstrip().startswith(("import ", "from ", "class ", "@")):
        first = re.match(r"""\s*(?:["'](\w+)["']\s*:|(\w+)\s*(?::[^=]*)?=)""", line)
        return (first[1] or first[2]) if first else None
    # The type comes first. In a file of settings a colon may stand for the equals sign.
    declared = re.split(r"[=;{]|(?<!:):(?!:)", _BRACKETS.sub("", line))[0]
    names: list[str] = _NAME.findall(declared)
    return names[-1] if names else None


def _constant_read(
    function: ProfiledFunction, constants: Sequence[tuple[str, FunctionEdit]]
) -> FunctionEdit | None:
    if not constants:
        return None
    is_caseless = bool(FORTRAN.search(function.file))
    names = set(_NAME.findall(function.text.lower() if is_caseless else function.text))
    for name, edit in constants:
        # In compiled code, what stands outside any function is seldom anything but a constant.
        is_distinct = _DISTINCT.match(name) or (is_compiled(edit.file) and len(name) > 1)
        is_visible = edit.file == function.file or (is_distinct and _are_related(function, edit))
        if is_visible and (name.lower() if is_caseless else name) in names:
            return edit
    return None


def _are_related(function: ProfiledFunction, edit: FunctionEdit) -> bool:
    """Whether they are of one project."""
    if edit.dependency is None:
        return function.in_repository
    return function.file.partition("/")[0] == edit.file.partition("/")[0]
