"""What the page of the blueline over time is given."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from perfwatch.dashboard.incidents import IncidentPage
from perfwatch.dashboard.series import Catalogue
from perfwatch.model import Testbed, units
from perfwatch.model.text import listed
from perfwatch.project.config import Config
from perfwatch.report import changes, wording
from perfwatch.verdicts.over_time import AgainstReference, Table

MOST_NAMED = 100


def describe(
    found: AgainstReference, catalogue: Catalogue, incidents: Sequence[IncidentPage], config: Config
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The testbed, and an entry for each kernel. The first is the total, where there is one."""
    label, testbed = wording.Labels(found.latest), found.kernels[0].testbed
    names = list(map(label, found.kernels))
    values, references = (
        np.where(found.is_measured, table, np.nan) for table in (found.values, found.references)
    )
    positions = [catalogue.positions[commit] for commit in found.commits]
    moved = defaultdict(list)
    for order, one in enumerate(_incidents(found, names, testbed, incidents, config)):
        at = bisect_left(positions, catalogue.positions[one.pop("commit")])
        if 0 < at < len(positions):
            moved[one.pop("kernel")].append(one | {"position": positions[at], "order": order})
    entries = [
        _entry(names[at], row.unit, values[:, at], references[:, at])
        | {"calls": row.head_calls, "higherIsBetter": row.higher_is_better, "inTotal": counted}
        | {"page": catalogue.address_of(row), "incidents": moved[names[at]]}
        for at, (row, counted) in enumerate(zip(found.kernels, found.in_total, strict=True))
    ]
    if totals := found.totals():
        weighted = any(total.weighted for total in found.latest.totals if total.matched)
        about = {"kernels": sum(found.in_total), "weighted": weighted}
        entries.insert(0, _entry("total", units.SECONDS, *totals) | about)
    unmatched = [one.name for one in found.latest.unmatched if not one.in_reference]
    [runs] = (one for one in catalogue.machines[testbed.machine] if one.testbed == testbed)
    return {
        "name": wording.places(found.latest)[0],
        "testbed": ", ".join(testbed),
        "positions": positions,
        "measured": runs.positions.size,
        "marks": [{"position": positions[at], "text": text} for at, text in _marks(found, names)],
        "missing": listed(list(compress(names, ~found.is_measured[-1])), MOST_NAMED),
        "ended": listed(found.ended, MOST_NAMED),
        "unmatched": listed(unmatched, MOST_NAMED),
    }, entries


def _entry(name: str, unit: str, values: Table, references: Table) -> dict[str, Any]:
    own, theirs = (
        np.where(np.isfinite(column), column, 0).tolist() for column in (values, references)
    )
    return {"name": name, "unit": unit, "values": own, "references": theirs}


def _marks(found: AgainstReference, names: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Where the set of kernels changes, or how often they are called."""
    seen = np.logical_or.accumulate(found.is_measured)
    for at in range(1, len(found.commits)):
        before, now = found.is_measured[at - 1 : at + 1]
        kinds = {
            "new": now & ~seen[at - 1],
            "no value for": before & ~now,
            "measured again": now & ~before & seen[at - 1],
            "other numbers of calls": before & now & (found.calls[at - 1] != found.calls[at]),
        }
        for words, chosen in kinds.items():
            if chosen.any():
                yield at, f"{words}: {listed(list(compress(names, chosen)))}"


def _incidents(
    found: AgainstReference,
    names: Sequence[str],
    testbed: Testbed,
    incidents: Sequence[IncidentPage],
    config: Config,
) -> Iterator[dict[str, Any]]:
    """Each incident once for each kernel that it moved on this testbed."""
    by_key = {row.key: name for row, name in zip(found.kernels, names, strict=True)}
    for page in incidents:
        for change in (one for one in page.members if one.testbed == testbed and not one.withdrawn):
            keys = [change.key] + [
                (name, ())
                for name, parts in config.mapping.items()
                if any(p.program == change.benchmark and p.fits(change.params) for p in parts)
            ]
            for kernel in filter(None, map(by_key.get, keys)):
                yield {
                    "kernel": kernel,
                    "commit": change.commit,
                    "rises": change.after > change.before,
                    "state": change.state,
                    "status": changes.state_word(change.state),
                    "levels": f"{change.name} {changes.size(change)}",
                    "where": page.title,
                    "page": page.address,
                }
