"""The geometry of the charts. Coordinates are percentages, so that a chart fills any width and its text stays sharp."""

import functools
import itertools
import math
from dataclasses import dataclass
from datetime import date, timedelta

from gateway.http.console.periods import Period
from gateway.measures import measuring
from gateway.store.transaction import Transaction
from shadow.bounds import upper95
from shadow.measures import Measure, Measures

_MOST_DAYS, _MOST_POINTS, _WEEK = 366, 31, 7
_HANDFUL = 20
_TOPS = (0.002, 0.01, 0.02, 0.04, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Series:
    window: int  # Each point covers so many days, which end on its own.
    days: list[tuple[date, Measures]]


@dataclass(frozen=True)
class Point:
    day: date
    measure: Measure
    low: float
    high: float
    x: float


@dataclass(frozen=True)
class Chart:
    series: Series
    runs: list[list[Point]]  # A day without data ends a run: a line across it would invent a rate.
    top: float
    threshold: float | None

    @property
    def points(self) -> list[Point]:
        return [point for run in self.runs for point in run]

    @property
    def slot(self) -> float:
        return round(100 / len(self.series.days), 2)

    def y(self, rate: float) -> float:
        return round(100 - 100 * min(rate / self.top, 1), 2)

    def line(self, run: list[Point]) -> str:
        return " ".join(f"{point.x},{self.y(point.measure.rate or 0)}" for point in run)

    def band(self, run: list[Point]) -> str:
        half = self.slot / 2
        edges = [(run[0].x - half, run[0]), *((point.x, point) for point in run), (run[-1].x + half, run[-1])]
        outline = [(x, point.high) for x, point in edges] + [(x, point.low) for x, point in reversed(edges)]
        return " ".join(f"{x:.2f},{self.y(rate)}" for x, rate in outline)


def series_of(tx: Transaction, action: str, period: Period) -> Series:
    first = period.first or min(measuring.first_day(tx), period.last - timedelta(_WEEK - 1))
    first = max(first, period.last - timedelta(_MOST_DAYS - 1))
    step = math.ceil(((period.last - first).days + 1) / _MOST_POINTS)
    window = max(_WEEK, step)
    return Series(window, measuring.daily(tx, action, first, period.last, window)[::-step][::-1])


@functools.lru_cache(4096)
def _bounds(measure: Measure) -> tuple[float, float]:
    """Each one-sided at 95%: the upper one promotes, the lower one demotes."""
    return 1 - (upper95(measure.of - measure.count, measure.of) or 1), measure.upper95 or 1


def top_for(rate: float) -> float:
    return next((top for top in _TOPS if top >= rate), 1.0)


def chart(series: Series, rate: str, threshold: float | None = None) -> Chart:
    points = [
        Point(day, measure, *_bounds(measure), round(100 * (index + 0.5) / len(series.days), 2))
        if (measure := measures.rates[rate]).of
        else None
        for index, (day, measures) in enumerate(series.days)
    ]
    runs = [list(filter(None, run)) for has_data, run in itertools.groupby(points, bool) if has_data]
    known = list(filter(None, points))
    # The bounds of a mere handful would flatten all the rest, so they may leave the chart. A rate never does.
    firm = [point for point in known if point.measure.of >= _HANDFUL] or known
    highest = max([(threshold or 0) * 1.5, *(each.high for each in firm), *(each.measure.rate or 0 for each in known)])
    return Chart(series, runs, top_for(highest), threshold)
