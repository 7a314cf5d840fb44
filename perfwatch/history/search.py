"""The search of one testbed's history, a block of commits at a time.

What it has found by the end of a block depends on nothing later. So old steps stay where they
are, and a later search can go on from there, with the same result as one that starts anew.
"""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perfwatch.history.candidates import SHORTEST_LEVEL, SLACK
from perfwatch.history.common_noise import CommonNoise
from perfwatch.history.ranks import Array
from perfwatch.history.steps import StepFit
from perfwatch.history.stretches import Indices, Mask, gather, medians

BLOCK = 128
# The commits after the last block are settled up to a multiple of this, until they fill a block.
SHORT_BLOCK = 32
# Of each series, so many of the latest values are searched.
WINDOW = 3 * BLOCK
# The common noise is learned from so many of the latest commits.
NOISE_COMMITS = 192
# The commits that are not settled can change only the cuts among so many values before them.
OPEN_VALUES = 32
# The values as measured are searched only for what removing the noise would hide. They need a
# higher score, since chance steps in the common noise would come in all series at once.
MEASURED_MARGIN = 0.7
# A level is taken from cleaned values alone once it has this many.
ENOUGH_CLEANED = 16
# With fewer, numpy holds the interpreter's lock for most of its time.
SERIES_FOR_A_THREAD = 200
_INDEX_BITS = 32


class Cuts(NamedTuple):
    """Found in the values as measured, and in the cleaned ones. Indices, in order."""

    measured: Indices
    cleaned: Indices


class Block(NamedTuple):
    """What the search had found at the end of a block. It is all arrays, for keeping."""

    digest: Indices  # the bytes of a hash of this block's values, and of all before it
    factors: Array  # a row for each of its commits
    loadings: Array  # a row for each series that had started
    weights: Array  # of its commits
    measured_cuts: Indices  # as the series' number << 32 | the value's number
    cleaned_cuts: Indices


class Values:
    """A table's columns without their gaps, end to end, as measured and without common noise."""

    def __init__(self, logs: Array) -> None:
        self.logs, self.is_known = logs, ~np.isnan(logs)
        self.width = len(logs) + 1
        self.first = np.arange(logs.shape[1]) * self.width
        self.end = self.first + self.is_known.sum(axis=0)
        self.measured = np.full((logs.shape[1] + 1) * self.width + 1, np.nan)  # it is `padded`
        table = self.measured[: logs.shape[1] * self.width].reshape(-1, self.width)
        table[:, :-1] = logs.T
        for column in np.flatnonzero(self.end - self.first < len(logs)).tolist():
            known = table[column, ~np.isnan(table[column])]
            table[column, : known.size], table[column, known.size :] = known, np.nan
        self.cleaned = self.measured.copy()
        self.weights = np.ones(len(self.measured), np.float32)
        self.rows = np.zeros(len(self.measured), np.int32)  # of the table

    def clean(
        self, rows: slice, start: Indices, factors: Array, loadings: Array, weights: Array
    ) -> None:
        """`start` is where each series' values in these rows begin."""
        count = len(loadings)
        known = self.is_known[rows, :count].T
        places = (start[:count, None] + np.cumsum(known, axis=1) - 1)[known]
        own = np.broadcast_to(np.arange(len(factors)), known.shape)[known]
        self.cleaned[places] = self.measured[places] - (loadings @ factors.T)[known]
        self.weights[places], self.rows[places] = weights[own], rows.start + own


class _Stage(NamedTuple):
    """A block that is to be searched."""

    rows: slice
    start: Indices  # where each series' values in these rows begin
    end: Indices
    started: int  # how many series have a value by its end
    digest: bytes


def search(values: Values, earlier: Sequence[Block] = ()) -> tuple[Cuts, list[Block]]:
    """The whole history's cuts, and its complete blocks. Those of `earlier` that fit are used."""
    stages, blocks = list(_stages(values)), list[Block]()
    cuts = Cuts(*np.empty((2, 0), np.intp))
    for stage, block in zip(stages, earlier, strict=False):
        if block.digest.tobytes() != stage.digest:
            break
        values.clean(stage.rows, stage.start, block.factors, block.loadings, block.weights)
        blocks.append(block)
    if blocks:
        kept = (np.divmod(one, 1 << _INDEX_BITS) for one in blocks[-1][-2:])
        cuts = Cuts(*(series * values.width + index for series, index in kept))
    stages = stages[len(blocks) :]
    for stage, noise in zip(stages, _noises(values.logs, stages), strict=True):
        cuts, removed = _advance(values, stage, noise, cuts)
        if stage.rows.stop % SHORT_BLOCK == 0:
            found = (np.divmod(one, values.width) for one in cuts)
            to_keep = (series << _INDEX_BITS | index for series, index in found)
            blocks.append(Block(np.frombuffer(stage.digest, np.intp), *removed, *to_keep))
    return cuts, blocks


def _stages(values: Values) -> Iterator[_Stage]:
    commits, end, digest = len(values.logs), values.first, hashlib.sha256()
    ends = {*range(0, commits, BLOCK), commits - commits % SHORT_BLOCK, commits}
    for rows in (slice(*pair) for pair in pairwise(sorted(ends))):
        start, end = end, end + values.is_known[rows].sum(axis=0)
        started = int(np.flatnonzero(end > values.first).max(initial=-1)) + 1
        digest.update(started.to_bytes(8) + values.logs[rows, :started].tobytes())
        yield _Stage(rows, start, end, started, digest.digest())


def _noises(logs: Array, stages: Sequence[_Stage]) -> Iterator[CommonNoise]:
    """They depend on no cut, so another core can learn them meanwhile."""
    recent = [logs[: stage.rows.stop, : stage.started][-NOISE_COMMITS:] for stage in stages]
    with ThreadPoolExecutor(1) as thread:
        each = thread.map if logs.shape[1] >= SERIES_FOR_A_THREAD else map
        yield from each(CommonNoise.learned_from, recent)


class _Window:
    """For each series: the stretch that is searched, and from where on its cuts may change."""

    def __init__(self, values: Values, stage: _Stage) -> None:
        rows, start, end, *_ = stage
        self._values, self.start, self.end = values, start, end
        self._first = np.maximum(values.first, end - WINDOW)
        # A cut near the window's edge has lost the values before it, and cannot be judged again.
        reach = WINDOW - 2 * BLOCK + OPEN_VALUES if rows.stop % SHORT_BLOCK == 0 else OPEN_VALUES
        self._opened = np.maximum(values.first, start - reach)
        self._chosen = np.flatnonzero(end > start)
        self._table_width = int((end - self._first)[self._chosen].max(initial=0)) + 1
        self._offsets = (np.cumsum(end > start) - 1) * self._table_width - self._first

    def rough_cuts(self, known: Indices) -> Indices:
        """Cleaned values' cuts, with new ones that are likely, but not tested."""
        fit = self._fit(self._values.cleaned, SLACK)
        return np.union1d(known, self._outside(fit.candidates(self._inside(known)[0])))

    def cuts(self, known: Indices, *, is_cleaned: bool) -> Indices:
        values, owner = self._values, known // self._values.width
        fit = (
            self._fit(values.cleaned, 0)
            if is_cleaned
            else self._fit(values.measured, MEASURED_MARGIN)
        )
        inside, is_inside = self._inside(known)
        is_open = is_inside & (known >= self._opened[owner])
        found = fit.cuts(inside, is_open[is_inside])
        found = self._outside(np.union1d(found, fit.slopes()) if is_cleaned else found)
        # A cut that was open and has moved out of reach must not be lost.
        is_kept = (found >= self._opened[found // values.width]) | np.isin(
            found // values.width, owner[is_open]
        )
        return np.union1d(known[~is_open], found[is_kept])

    def _fit(self, searched: Array, margin: float) -> StepFit:
        first, end = self._first[self._chosen], self.end[self._chosen]
        table = gather(searched, first, end + 1).astype(np.float32)
        table[np.arange(len(table)), end - first] = np.nan
        return StepFit(table, gather(self._values.weights, first, end + 1), end - first, margin)

    def _inside(self, cuts: Indices) -> tuple[Indices, Mask]:
        """The cuts that lie in the window, as indices of its table, and which those are."""
        owner = cuts // self._values.width
        is_inside = (self.end > self.start)[owner] & (cuts >= self._first[owner] + SHORTEST_LEVEL)
        return (cuts + self._offsets[owner])[is_inside], is_inside

    def _outside(self, cuts: Indices) -> Indices:
        found: Indices = cuts - self._offsets[self._chosen[cuts // self._table_width]]
        return found


def _advance(
    values: Values, stage: _Stage, noise: CommonNoise, cuts: Cuts
) -> tuple[Cuts, tuple[Array, Array, Array]]:
    """The cuts with one more block, and that block's factors, loadings and weights."""
    rows, window = stage.rows, _Window(values, stage)
    measured = window.cuts(cuts.measured, is_cleaned=False)

    def clean(cleaned_cuts: Indices) -> tuple[Array, Array, Array]:
        levels = _levels(values, rows, window, np.union1d(measured, cleaned_cuts))
        residuals = (values.logs[rows] - levels)[:, : stage.started]
        factors = noise.factors(residuals)
        found = factors, noise.loadings, noise.weights(residuals, factors)
        values.clean(rows, window.start, *found)
        return found

    # Steps that are not known yet leak into the factors, so those are estimated again after them.
    clean(cuts.cleaned)
    found = clean(window.rough_cuts(cuts.cleaned))
    return Cuts(measured, window.cuts(cuts.cleaned, is_cleaned=True)), found


def _levels(values: Values, rows: slice, window: _Window, cuts: Indices) -> Array:
    """For each value in these rows, the median of the cleaned ones between the cuts around it."""
    bounds = np.union1d(np.concatenate((values.first, window.end)), cuts)
    owner = bounds[:-1] // values.width
    is_met = (bounds[1:] > window.start[owner]) & (bounds[1:] <= window.end[owner])
    low, high, start = bounds[:-1][is_met], bounds[1:][is_met], window.start[owner[is_met]]
    stop = np.where(start - low >= ENOUGH_CLEANED, start, high)
    found = medians(values.cleaned, np.maximum(low, start - BLOCK), stop)
    levels = np.full(values.is_known[rows].shape[::-1], np.nan)
    levels[values.is_known[rows].T] = np.repeat(found, high - np.maximum(low, start))
    return levels.T
