"""A pond's three small charts, of growth, feed and visible density. They share their days."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from crabcore.intervals import Interval
from maps.density.days import date_of, number_of
from maps.density.track_density import track_density
from maps.export.numbers import AXIS_STEPS, round_up
from maps.export.palette import COLOURS
from maps.export.report.marks import DrawnLabel, DrawnLines, Sketch, box, circle
from maps.farm.period import ReportPeriod
from maps.farm.pond_report import PondReport

CHART_SIZE = (240, 86)
_LEFT, _RIGHT, _TOP, _FOOT = 24, 236, 5, 72
_TEXT = 8.5
_MOST_NIGHTS = 42
_Point = tuple[float, Interval]
"""A day's number, which may have a fraction, and its figure."""


def pond_charts(pond: PondReport, period: ReportPeriod) -> list[tuple[str, Sketch | None]]:
    """The key of each chart's title, and the chart, or None where there is nothing to draw."""
    days = range(number_of(min(pond.season.first_day, period.first_day)), number_of(period.last_day) + 1)
    shaded = range(number_of(period.first_day), days.stop)
    return [chart(pond, days, shaded) for chart in (_growth, _feed, _density)]


class _Chart(Sketch):
    """Axes from 0 up, on which a day is the stretch from its number to the next."""

    def __init__(self, days: range, shaded: range, highest: float) -> None:
        super().__init__()
        self._days = days
        self._top = round_up(highest or 1, AXIS_STEPS)
        if shaded != days:
            self.shapes.append(DrawnLines([box(self.x(shaded.start), _TOP, _RIGHT, _FOOT)], fill="#fff0d6"))
        values = (0, self._top / 2, self._top)
        rules = [np.array([[_LEFT, self.y(value)], [_RIGHT, self.y(value)]]) for value in values]
        self.shapes.append(DrawnLines(rules, stroke="#d3dade", width=0.6))
        self.labels += [DrawnLabel(_LEFT - 3, self.y(value) + 3, f"{value:g}", _TEXT, "end") for value in values]
        self.labels.append(DrawnLabel(_LEFT, _FOOT + 11, str(date_of(days[0])), _TEXT))
        self.labels.append(DrawnLabel(_RIGHT, _FOOT + 11, str(date_of(days[-1])), _TEXT, "end"))

    def x(self, day: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * min(max((day - self._days.start) / len(self._days), 0), 1)

    def y(self, value: float) -> float:
        return _FOOT - (_FOOT - _TOP) * min(value / self._top, 1)

    def line(self, points: Sequence[_Point], limit: str) -> np.ndarray:
        return np.array([(self.x(day), self.y(getattr(figure, limit))) for day, figure in points])

    def add_band(self, points: Sequence[_Point]) -> None:
        band = np.vstack([self.line(points, "low"), self.line(points, "high")[::-1]])
        self.shapes.append(DrawnLines([band], fill="#c3dbee"))
        self.shapes.append(DrawnLines([self.line(points, "estimate")], stroke=COLOURS["good"], width=1.3))

    def add_bars(self, points: Sequence[_Point]) -> None:
        bars = np.stack([self.line(points, "low"), self.line(points, "high")], axis=1)
        self.shapes.append(DrawnLines(list(bars), stroke=COLOURS["fair"], width=1.5))
        self.shapes.append(DrawnLines([circle(x, y, 1.6) for x, y in self.line(points, "estimate")], COLOURS["good"]))

    def add_steps(self, values: np.ndarray, colour: str) -> None:
        """Columns side by side, one for each day, as one outline."""
        edges = [self.x(day) for day in range(self._days.start, self._days.stop + 1)]
        heights = [_FOOT, *np.repeat([self.y(value) for value in values.tolist()], 2), _FOOT]
        self.shapes.append(DrawnLines([np.column_stack([np.repeat(edges, 2), heights])], fill=colour))


def _highest(points: Sequence[_Point]) -> float:
    """One wide range must not flatten the rest."""
    return max(min(figure.high, 1.5 * figure.estimate) for _, figure in points)


def _growth(pond: PondReport, days: range, shaded: range) -> tuple[str, Sketch | None]:
    curve = pond.status.growth
    weeks = [(min(number_of(week.first_day) + 3, days[-1]) + 0.5, week) for week in curve.weeks]
    if not curve.weighings or not pond.weight_g:
        spans = [(day, week.span_cm) for day, week in weeks if week.span_cm]
        if not spans:
            return "chart weight", None
        chart = _Chart(days, shaded, _highest(spans))
        chart.add_bars(spans)
        return "chart span", chart
    points = [(day, week.weight_g) for day, week in weeks if week.weight_g and days[0] + 1 < day < days[-1]]
    first = max(curve.weighings[0].day, date_of(days[0]))
    if (weight_g := curve.weight_g(first)) and number_of(first) + 0.5 < (points[0][0] if points else days[-1]):
        points.insert(0, (number_of(first) + 0.5, weight_g))
    points.append((days[-1] + 0.5, pond.weight_g))
    weighed = [(number_of(entry.day) + 0.5, entry.value or 0) for entry in curve.weighings]
    chart = _Chart(days, shaded, max(_highest(points), *(weight_g for _, weight_g in weighed)))
    (chart.add_band if len(points) > 1 else chart.add_bars)(points)
    rings = [circle(chart.x(day), chart.y(weight_g), 2.3) for day, weight_g in weighed]
    chart.shapes.append(DrawnLines(rings, "#ffffff", COLOURS["more"], 1.2))
    return "chart weight", chart


def _feed(pond: PondReport, days: range, shaded: range) -> tuple[str, Sketch | None]:
    def daily(kg_by_day: dict[date, float]) -> np.ndarray:
        return np.array([kg_by_day.get(date_of(day), 0.0) for day in days])

    boat_kg = daily(pond.boat_kg_by_day)
    all_kg = boat_kg + daily(pond.hand_kg_by_day)
    if not all_kg.any():
        return "chart feed", None
    chart = _Chart(days, shaded, 1.05 * all_kg.max())
    if (all_kg > boat_kg).any():
        chart.add_steps(all_kg, "#ec7014")
    chart.add_steps(boat_kg, "#4f8cc0")
    return "chart feed", chart


def _density(pond: PondReport, days: range, shaded: range) -> tuple[str, Sketch | None]:
    nights = pond.nights[pond.nights["day"] >= days.start]
    span, title = (1, "chart nightly") if len(days) <= _MOST_NIGHTS else (7, "chart weekly")
    # Weeks are counted back from the last day, so that a week's report has its own figure as the last point.
    groups = np.split(nights, np.flatnonzero(np.diff((days[-1] - nights["day"]) // span)) + 1)
    points = [(group["day"].mean() + 0.5, figure) for group in groups if (figure := track_density(group))]
    if not points:
        return title, None
    chart = _Chart(days, shaded, _highest(points))
    chart.add_bars(points)
    return title, chart
