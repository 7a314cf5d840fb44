"""The commands that repeat one row of a comparison on the reader's machine."""

import re
import shlex

from perfwatch.model import DEVICE_PARAMETER, UNCOMMITTED, Comparison, Row


def repeat_commands(
    comparison: Comparison, row: Row, *, fetch: str | None = None, config: str | None = None
) -> list[str]:
    """`fetch` is the ref that has the head, and `config` asv's file where it must be named."""
    base = comparison.base
    head = next((side for side in comparison.heads if side.name == row.side), None)
    if head is None:
        return []
    options = ["--config", config] if config else []
    if not (base.commit and head.commit) or (base.commit == head.commit and not comparison.paired):
        options += ["--reference", comparison.reference.name] if comparison.reference else []
        options += ["--unit", comparison.unit] if comparison.unit else []
        return [shlex.join(["perfwatch", "compare", base.name, head.name, *options])]
    sides = base.commit[:12], "--uncommitted" if head.name == UNCOMMITTED else head.commit[:12]
    measure = ["perfwatch", "continuous", *sides, "-b", row_pattern(row), *options]
    measure += comparison.command_options
    return [*([f"git fetch origin {shlex.quote(fetch)}"] if fetch else []), shlex.join(measure)]


def row_pattern(row: Row) -> str:
    """It matches this row alone, on whatever device the reader has."""

    def escape(text: str) -> str:
        return re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", text)

    params = [
        f"{escape(name)}={'.*' if name == DEVICE_PARAMETER else escape(value)}"
        for name, value in row.params.items()
    ]
    return f"^{escape(row.benchmark)}" + (rf"\({', '.join(params)}\)$" if params else "$")
