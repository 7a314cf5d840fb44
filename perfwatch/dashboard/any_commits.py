"""What compare.html loads: each series' levels and changes, as history/between.py has them."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from perfwatch.dashboard.benchmarks import spans
from perfwatch.dashboard.data_files import File, data_file, data_parts
from perfwatch.dashboard.series import Catalogue, Series, TestbedRuns
from perfwatch.explain import differences
from perfwatch.history.between import SETTLED, Course, Move, moves_by_series
from perfwatch.model import Changes, Run
from perfwatch.model.ratios import log_threshold
from perfwatch.project.config import Config
from perfwatch.report.addresses import incident_page
from perfwatch.verdicts.paired import USEFUL_BOUND

_FACTS = (*differences.HARDWARE_FACTS, *differences.RUN_FACTS)


def files(
    catalogue: Catalogue,
    report: Changes,
    tags: Mapping[str, tuple[int, bool]],
    paired_pages: Mapping[str, str],
    config: Config,
) -> Iterator[File]:
    """The last is the index. A tag has a position, and whether that is its own commit's."""
    moves, described = moves_by_series(report, catalogue.positions), []
    for testbed in catalogue.testbeds:
        own = (_series(one, moves.get((one.id, one.unit), []), config) for one in testbed.series)
        yield from (parts := data_parts(own))
        described.append(_testbed(testbed) | {"files": [path for path, _ in parts]})
    yield data_file(
        {
            "testbeds": described,
            "settled": SETTLED,
            "usefulBound": USEFUL_BOUND,
            "tags": list(tags.items()),
            "paired": paired_pages,
            "reference": config.reference,
        }
    )


def _series(series: Series, moves: list[Move], config: Config) -> dict[str, Any]:
    """Spans count its testbed's commits, and indices its own values. What is empty is left out."""
    criterion = config.criterion(series.benchmark, series.params, series.unit)
    threshold = log_threshold(criterion.threshold)
    course = Course(series.positions, series.values, series.band, series.versions, threshold)
    # For these the level cannot vouch, so the page gets them as they were measured.
    is_apart = course.strays.copy()
    is_apart[1 - SETTLED :] = True
    apart, commits = np.flatnonzero(is_apart), series.testbed.positions
    recounted = (
        np.flatnonzero(np.diff(series.calls, prepend=0)) if series.calls.any() else apart[:0]
    )
    fields = {
        "benchmark": series.benchmark,
        "unit": series.unit,
        "threshold": threshold,
        "leastNet": course.least_net,
        "margin": round(course.margin, 3),
        "knots": series.band.knots,
        "levels": series.band.levels,
    }
    optional = {
        "params": list(series.params.items()),
        "higherIsBetter": criterion.higher_is_better,
        "informational": criterion.informational,
        "needed": course.needed,
        "measured": spans(commits.searchsorted(series.positions)),
        "failed": spans(commits.searchsorted(series.failures)),
        "skipped": spans(commits.searchsorted(series.skips)),
        "versions": series.versions,
        "moves": [move._asdict() | {"incident": incident_page(move.incident)} for move in moves],
        "apart": dict(zip(apart.tolist(), series.values[apart].tolist(), strict=True)),
        "calls": [(at, math.floor(series.calls[at])) for at in recounted.tolist()],
    }
    return fields | {key: value for key, value in optional.items() if value}


def _state(run: Run) -> dict[str, Any]:
    facts = {name: run.facts[name] for name in _FACTS if run.facts.get(name) is not None}
    return {"facts": facts, "packages": run.packages}


def _testbed(testbed: TestbedRuns) -> dict[str, Any]:
    """`states` are the positions from which its facts or packages were others."""
    last_runs = {run.commit: run for run in testbed.runs}.values()
    states = zip(testbed.positions.tolist(), map(_state, last_runs), strict=True)
    return {
        "machine": testbed.machine,
        "environment": testbed.environment,
        "positions": testbed.positions.tolist(),
        "states": [next(same) for _, same in groupby(states, lambda state: state[1])],
        "outsideTotal": testbed.outside_total,
    }
