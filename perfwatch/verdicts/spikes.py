"""How far a runner's values stray on unchanged code, learned from main's history.

Spikes are too rare for one row to show its own, so the rows are pooled. Each commit is scored by
its worst row, as a multiple of that row's record. That keeps what the rows have in common, and
assumes no distribution but the tail's.
Tables have a row for each commit and a column for each benchmark, with NaN where there is no value.
"""

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]

# A level that lasts for more than half of this many commits is a step in the code, and no spike.
WINDOW = 7
# The number of worst commits to which the tail is fitted.
TAIL = 5
# No row's record is taken to be less than this, so that a last digit is no spike.
LEAST_RECORD = 0.01


def residuals(values: Table) -> Table:
    """Log ratios to the level of the commits around."""
    found, known = np.full(values.shape, np.nan), np.abs(values.T) > 0
    # The columns without their gaps, end to end. A window repeats its column's first or last value.
    logs, counts = np.log(np.abs(values.T[known])), known.sum(axis=1)
    ends = np.repeat(np.cumsum(counts), counts)[:, None]
    around = np.arange(len(logs))[:, None] + np.arange(WINDOW) - WINDOW // 2
    windows = logs[around.clip(ends - np.repeat(counts, counts)[:, None], ends - 1)]
    found.T[known] = logs - np.sort(windows, axis=1)[:, WINDOW // 2]
    return found


def without_common_part(table: Table) -> Table:
    """Less each commit's median, which is what a slow runner does to all rows."""
    measured = table[~np.isnan(table).all(axis=1)]
    return np.asarray(measured - np.nanmedian(measured, axis=1, keepdims=True))


def bounds(table: Table, error: float) -> Table:
    """For each column, a distance such that a run strays beyond any with a chance of `error`."""
    known = ~np.isnan(table)
    sizes = np.abs(np.nan_to_num(table))[known.any(axis=1)]
    if len(sizes) <= TAIL:
        return np.zeros(table.shape[1])
    second, record = np.sort(sizes, axis=0)[-2:]
    found = np.full(table.shape[1], _tail_quantile(sizes.max(axis=1), error))
    if (scored := known.sum(axis=0) > TAIL).any():
        # A row that has had no spike yet is not proof against one.
        least = LEAST_RECORD + np.quantile(record[scored], 0.25, method="lower")
        # A new value is not part of the record that it meets, so neither is an old one.
        others = np.maximum(np.where(sizes == record, second, record), least)
        factor = _tail_quantile((sizes / others)[:, scored].max(axis=1), error)
        found[scored] = factor * np.maximum(record[scored], least)
    return found


def _tail_quantile(scores: Table, error: float) -> float:
    """Exact for an exponential tail, with allowance for how little a few commits tell of it."""
    start, *worst = np.sort(scores)[-TAIL - 1 :]
    beyond = (TAIL + 1) / (len(scores) + 1)
    return float(start + np.sum(worst - start) * max((beyond / error) ** (1 / TAIL) - 1, 0))
