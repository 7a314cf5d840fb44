"""Which rows a change of Python code can reach, by what their first run did on head."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from perfwatch.explain.edits import edits_in
from perfwatch.explain.outline import Span, outline
from perfwatch.measure.engine.state import RowState
from perfwatch.model.profiles import ChangedSource
from perfwatch.project.changed_files import ChangedFiles


class CodeEdit(NamedTuple):
    """Of one file. Its functions are head's."""

    edited: Sequence[Span]
    added: Sequence[Span]
    is_outside: bool  # a constant, an import or a class; or a function is gone


def code_edits(changed: ChangedFiles) -> dict[str, CodeEdit]:
    """Of the Python files in which more than comments and layout differ."""
    sources = changed.sources(name for name in changed.names if name.endswith(".py"))
    return {name: code_edit(name, one) for name, one in sources.items() if edits_in(name, one)}


def code_edit(file: str, source: ChangedSource) -> CodeEdit:
    edits = edits_in(file, source)
    spans = [span for span in outline(file, source.head).spans if span.name in edits]
    # A decorator may register a new function, which then needs no edited caller.
    new = {name for name, edit in edits.items() if edit.is_one_sided and not edit.is_redecorated}
    return CodeEdit(
        [span for span in spans if span.name not in new],
        [span for span in spans if span.name in new],
        is_outside=bool(edits.keys() - {span.name for span in spans}),
    )


def watch(rows: Sequence[RowState], edits: Mapping[str, CodeEdit]) -> None:
    """Before their calibration."""
    functions = {
        name: [(span.start, span.end) for span in (*edit.edited, *edit.added)]
        for name, edit in edits.items()
    }
    for row in rows:
        row.sides[-1].watched = functions


def mark(rows: Sequence[RowState], edits: Mapping[str, CodeEdit]) -> None:
    """An edit outside any function reaches every row that has imported its module.

    So may an edited function that no row is seen to run: a compiler such as Numba or Triton may
    read it, or it runs in another process. What a `setup_cache` runs is not seen either.
    """
    seen = {row: found for row in rows if (found := row.sides[-1].seen)}
    ran = {(name, line) for found in seen.values() for name, line in found["ran"]}
    outside = {name for name, edit in edits.items() if edit.is_outside}
    unseen = {
        name
        for name, edit in edits.items()
        if any((name, span.start) not in ran for span in edit.edited)
    }
    for row in rows:
        if row not in seen:
            row.runs_edit = None if edits else False
        elif seen[row]["ran"] or outside.intersection(seen[row]["imported"]):
            row.runs_edit = True
        else:
            head = row.sides[-1]
            hidden = edits.keys() if head.runner.cache_cost(head.case) else unseen
            has_edit = (name in hidden and edits[name].edited for name in seen[row]["imported"])
            row.runs_edit = None if any(has_edit) else False
