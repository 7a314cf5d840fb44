"""Which rows a change of Python code can reach, by what their first run did on head."""

from collections.abc import Mapping, Sequence

from perfwatch.measure.engine.state import RowState
from perfwatch.project.edited_code import CodeEdit


def watch(rows: Sequence[RowState], edits: Mapping[str, CodeEdit]) -> None:
    """Before their calibration."""
    functions = {name: [*edit.edited, *edit.added] for name, edit in edits.items()}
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
        if any((name, first) not in ran for first, _ in edit.edited)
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
