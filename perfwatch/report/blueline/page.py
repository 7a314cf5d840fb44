"""A comparison in HTML: its answer, and a table that site/static/comparison.js draws bars in."""

from typing import Any

from markupsafe import Markup

from perfwatch.model import WORSE, Comparison, Row, Verdict
from perfwatch.model.tree import timer_tree
from perfwatch.model.units import format_value
from perfwatch.report import assets, explanations, flame, kernel_diff, wording
from perfwatch.report.addresses import ForgeLinks
from perfwatch.report.blueline.canvas import colour_of, hex_of
from perfwatch.report.blueline.chart import FIRST_HEAD
from perfwatch.report.blueline.sentences import summaries
from perfwatch.report.blueline.svg import format_svg
from perfwatch.report.escaping import templates
from perfwatch.report.names import without_shared_params

SCRIPTS = ("common.js", "format.js", "bars.js", "comparison.js")
STYLES = ("style.css", "comparison.css")
NAME_LENGTH = 100


def format_fragment(
    comparison: Comparison, most_rows: int | None = None, links: ForgeLinks | None = None
) -> tuple[Markup, list[dict[str, Any]]]:
    """What follows a page's title, and the rows beyond `most_rows`, which the page is to load.

    The page must have SCRIPTS and STYLES.
    """
    label = wording.Labels(comparison, with_side=False)
    labels = [label(row) for row in comparison.rows]
    short = without_shared_params(labels, NAME_LENGTH)
    named = [(row, short[name]) for row, name in zip(comparison.rows, labels, strict=True)]
    names = {id(row): name for row, name in named}
    tree = [(node.row, names[id(node.row)], node.depth) for node in timer_tree(comparison.rows)]
    data, shown = _data(comparison, tree), tree[:most_rows]
    data["rows"], rest = data["rows"][: len(shown)], data["rows"][len(shown) :]
    rendered = (
        templates(str(__package__))
        .get_template("fragment.html")
        .render(
            comparison=comparison,
            tree=shown,
            most_rows=most_rows,
            findings=[one for one in named if one[0].verdict in WORSE or one[0].probably_worse],
            sides=wording.short_names(comparison),
            totals=list(summaries(comparison)),
            data=data,
            explanations=explanations,
            flame=flame,
            kernel_diff=kernel_diff,
            links=links or ForgeLinks(),
            wording=wording,
            format_value=format_value,
        )
    )
    return Markup(rendered), rest


def format_page(comparison: Comparison, when: str | None = None) -> str:
    """One file that needs nothing else. Without scripts it has a plain table, and the image."""
    comparison = wording.without_paths(comparison)
    script = "\n".join(map(assets.static, SCRIPTS))
    return (
        templates(str(__package__))
        .get_template("page.html")
        .render(
            comparison=comparison,
            when=when,
            fragment=format_fragment(comparison)[0],
            image=Markup(format_svg(comparison, when=when)),
            names=wording.short_names(comparison),
            script=Markup(script),
            style=Markup("\n".join(map(assets.static, STYLES))),
            hashes=map(assets.script_hash, (script, flame.SCRIPT)),
            wording=wording,
        )
    )


def _data(comparison: Comparison, tree: list[tuple[Row, str, int]]) -> dict[str, Any]:
    names = wording.short_names(comparison)
    heads = {side.name: at for at, side in enumerate(comparison.heads)}
    return {
        "base": names[comparison.base.name],
        "reference": comparison.reference and names[comparison.reference.name],
        "heads": [
            {"name": names[name], "colour": hex_of(colour_of(FIRST_HEAD + at))}
            for name, at in heads.items()
        ],
        "rows": [_row(row, name, depth, heads.get(row.side, 0)) for row, name, depth in tree],
    }


def _row(row: Row, name: str, depth: int, side: int) -> dict[str, Any]:
    """Without what is absent or false: a site has a page for each push."""
    fields = {
        "name": name,
        "depth": depth or None,
        "benchmark": row.benchmark,
        "params": row.params or None,
        "machine": row.machine,
        "environment": row.environment,
        "side": side,
        "verdict": row.verdict,
        "isFinding": not wording.is_quiet(row),
        "unit": row.unit,
        "baseUnit": row.base_unit,
        "higherIsBetter": row.higher_is_better,
        "base": row.base,
        "head": row.head,
        "ratio": row.ratio,
        "interval": row.interval,
        "baseCalls": row.base_calls,
        "headCalls": row.head_calls,
        "reference": row.reference,
        "speedup": row.speedup,
        "speedupInterval": row.speedup_interval,
        "differsFromReference": row.reference_verdict in (Verdict.REGRESSED, Verdict.IMPROVED),
        "details": wording.reasons(row) or None,
    }
    return {key: value for key, value in fields.items() if value is not None and value is not False}
