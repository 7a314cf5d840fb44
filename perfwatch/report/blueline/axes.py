"""Where values lie along a chart's bars, from 0 to 1, and where the ticks are."""

import math
from dataclasses import dataclass

from perfwatch.model.units import scale_for
from perfwatch.report import wording
from perfwatch.report.blueline.chart import Section, ratio_of

_RATIO_STEPS = (1.01, 1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 100, 1000)
_MOST_TICKS = 6
_OVERHANG = 1.1  # a whisker may reach so far beyond the longest bar
_WIDEST_RATIO = math.log(1e6)


@dataclass(frozen=True)
class ValueAxis:
    longest: float
    unit: str

    @property
    def origin(self) -> float:
        return 0.0

    def place(self, value: float) -> float:
        return min(abs(value) / self.longest, _OVERHANG)

    def holds(self, value: float) -> bool:
        return abs(value) / self.longest <= _OVERHANG

    def ticks(self) -> list[tuple[float, str]]:
        if not 1e-300 < self.longest < 1e300:
            return []
        divisor, symbol = scale_for(self.longest, self.unit)
        power = 10.0 ** math.floor(math.log10(self.longest / 5))
        step = next(n * power for n in (1, 2, 5, 10, 20) if 5 * n * power > self.longest)
        values = [step * index for index in range(int(self.longest / step) + 1)]
        # A unit with no scales is in the section's title, and may be long.
        suffix = "" if symbol == self.unit else f" {symbol}"
        return [(self.place(v), f"{v / divisor:.4g}{suffix}" if v else "0") for v in values]


@dataclass(frozen=True)
class RatioAxis:
    """Logarithmic, so that twice and half are equally long. Worse is to the right."""

    low: float
    high: float
    speedups: bool
    higher_is_better: bool

    @classmethod
    def of(cls, section: Section) -> "RatioAxis":
        found = [ratio_of(bar, section) for group in section.groups for bar in group.bars]
        ratios = [math.log(ratio) for ratio, _ in found if ratio and ratio > 0]
        bounds = [math.log(end) for _, ends in found for end in ends or () if end > 0]
        # One vague row must not squeeze the others.
        reach = min(max(3 * max(map(abs, ratios), default=0), 0.3), _WIDEST_RATIO)
        ends = [min(max(end, -reach), reach) for end in (*ratios, *bounds, -0.025, 0.025)]
        return cls(min(ends), max(ends), section.has_reference, section.higher_is_better)

    @property
    def origin(self) -> float:
        return self.place(1)

    def place(self, ratio: float) -> float:
        log = math.log(ratio) if ratio > 0 else self.low
        share = min(max((log - self.low) / (self.high - self.low), 0), 1)
        return 1 - share if self.higher_is_better else share

    def holds(self, ratio: float) -> bool:
        return ratio > 0 and self.low <= math.log(ratio) <= self.high

    def ticks(self) -> list[tuple[float, str]]:
        span = self.high - self.low
        step = next(step for step in _RATIO_STEPS if span / math.log(step) < _MOST_TICKS)
        even = [step**n if step >= 2 else 1 + n * (step - 1) for n in range(-12, 13)]
        ticks = [(self.place(1), "1x" if self.speedups else "0")]
        for ratio in sorted(even, key=lambda ratio: abs(ratio - 1)):
            if self.holds(ratio) and all(
                abs(self.place(ratio) - place) > 0.13 for place, _ in ticks
            ):
                percent = wording.format_ratio(ratio).replace(".0", "")
                speedup = f"{ratio:,.4f}".rstrip("0").rstrip(".") + "x"
                ticks.append((self.place(ratio), speedup if self.speedups else percent))
        return ticks
