"""Small charts as SVG paths, which pages draw without any library."""

from functools import cache
from typing import NamedTuple

import numpy as np

from perfwatch.dashboard.series import Series
from perfwatch.history.common_noise import column_medians
from perfwatch.history.ranks import Array

WIDTH, HEIGHT = 120, 28
MAX_POINTS = 40
# The least that the height stands for, as a share of the level: a quiet series must look flat.
MIN_SPAN = 0.1


class Sparkline(NamedTuple):
    path: str
    step: str = ""  # the levels before and after a change


def whole(series: Series) -> Sparkline:
    return Sparkline(_path(_heights(_thinned(series.values))))


def latest(series: Series) -> Sparkline:
    return Sparkline(_path(_heights(series.values[-MAX_POINTS:])))


class Window(NamedTuple):
    """The values on both sides of a change, which lies between `first` and `last` of them."""

    values: Array
    first: int
    last: int

    @classmethod
    def of(cls, series: Series, before: int, after: int) -> "Window":
        first, last = series.positions.searchsorted([before, after]).tolist()
        extent = max(MAX_POINTS, last - first) // 2
        start = max(0, first + 1 - extent)
        return cls(series.values[start : last + extent], first - start, last - start)

    def sparkline(self, before: float, after: float) -> Sparkline:
        """With the change's two levels."""
        heights = _heights(np.append(_thinned(self.values), (before, after)))
        left, right = (WIDTH * at // max(self.values.size - 1, 1) for at in (self.first, self.last))
        step = f"M0 {heights[-2]}H{left}L{right} {heights[-1]}H{WIDTH}"
        return Sparkline(_path(heights[:-2]), step)


def _thinned(values: Array) -> Array:
    """By medians, which keep a long history's steps and drop its outliers."""
    if values.size <= MAX_POINTS:
        return values
    width = -(-values.size // MAX_POINTS)
    padded = np.concatenate([np.full(-values.size % width, np.nan), values])
    return column_medians(padded.reshape(-1, width).T)


def _heights(values: Array) -> list[int]:
    if not values.size:
        return []
    # Scaled first, so that no difference can overflow.
    ordered = np.sort(values)
    low, high = ordered.item(0), ordered.item(-1)
    scale = max(-low, high) or 1.0
    low, high, middle = low / scale, high / scale, ordered.item(len(values) // 2) / scale
    span = max(high - low, MIN_SPAN * abs(middle)) or 1.0
    ys = HEIGHT / 2 - (values / scale - (low + high) / 2) * ((HEIGHT - 4) / span)
    return list(ys.round().astype(int).tolist())


def _path(heights: list[int]) -> str:
    heights = heights * 2 if len(heights) == 1 else heights
    return _outline(len(heights)).format(*heights) if heights else ""


@cache
def _outline(points: int) -> str:
    return "M" + " ".join(f"{index * WIDTH // (points - 1)} {{}}" for index in range(points))
