"""A growth curve as an inline SVG, for the boat's page and the report. It needs no style sheet and no script."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta

from markupsafe import Markup

from crabcore.intervals import Interval
from crabcore.translation import Message, tr, translate
from maps.export.numbers import AXIS_STEPS, round_up
from maps.export.palette import COLOURS
from maps.farm.growth import GrowthCurve, GrowthWeek

_LEFT, _RIGHT, _TOP, _BOTTOM = 36, 350, 24, 164
_MOST_DATES = 6
_MIDWEEK = timedelta(days=3)
_Place = Callable[[date, float], tuple[float, float]]


def growth_chart(curve: GrowthCurve, language: str = "en") -> Markup:
    """The mean weight by week, with the weighings. With no weight it shows the span, and with neither it is empty."""
    has_weight = bool(curve.weighings)
    points = _weights(curve) if has_weight else _by_week(curve, lambda week: week.span_cm)
    if not points:
        return Markup()
    first_day = curve.weeks[0].first_day
    days = 7 * len(curve.weeks)
    highest = max(min(figure.high, 4 * figure.estimate) for _, figure in points)
    top = round_up(max([highest, *(entry.value or 0 for entry in curve.weighings)]), AXIS_STEPS)

    def place(day: date, value: float) -> tuple[float, float]:
        across = _LEFT + (_RIGHT - _LEFT) * (day - first_day).days / days
        return round(across, 1), round(_BOTTOM - (_BOTTOM - _TOP) * min(value / top, 1), 1)

    title = translate(tr("Mean weight in g") if has_weight else tr("Span across the legs in cm"), language)
    parts = [
        Markup('<text x="0" y="12">{}</text>').format(title),
        *_axes(curve, top, place),
        *(_band(points, place) if has_weight and len(points) > 1 else _bars(points, place)),
        *_weighings(curve, place),
    ]
    return Markup(
        '<svg class="chart growth" viewBox="0 0 360 186" font-size="12" fill="{}" role="img" aria-label="{}">{}</svg>'
    ).format(COLOURS["ink"], title, Markup().join(parts))


def growth_caption(curve: GrowthCurve) -> Message:
    """The sentences that go under the chart."""
    if curve.doubted:
        return tr("The band is the 95% interval. A ring is one of your weighings, and a cross is one that is left out.")
    if curve.weighings:
        return tr("The band is the 95% interval. A ring is one of your weighings.")
    if curve.weeks:
        return tr("The bars are 95% intervals. Weigh about 30 crabs and enter their mean weight to see it in grams.")
    return tr("No crabs have been weighed or measured this season.")


def _by_week(curve: GrowthCurve, figure_of: Callable[[GrowthWeek], Interval | None]) -> list[tuple[date, Interval]]:
    return [(min(week.first_day + _MIDWEEK, curve.until), each) for week in curve.weeks if (each := figure_of(week))]


def _weights(curve: GrowthCurve) -> list[tuple[date, Interval]]:
    """Each week, and also the last day and those of the weighings, on which the band is at its narrowest."""
    last_day = min(curve.weeks[-1].first_day + timedelta(days=6), curve.until)
    days = {last_day, *(entry.day for entry in curve.weighings)}
    points = {day: each for day, each in _by_week(curve, lambda week: week.weight_g) if day >= curve.earliest_day}
    return sorted((points | {day: each for day in days if (each := curve.weight_g(day))}).items())


def _axes(curve: GrowthCurve, top: float, place: _Place) -> Iterator[Markup]:
    for value in (0, top / 2, top):
        _, y = place(curve.until, value)
        yield Markup('<path d="M{} {}H{}" stroke="#dde2e5"/>').format(_LEFT, y, _RIGHT)
        yield Markup('<text x="{}" y="{}" text-anchor="end">{:g}</text>').format(_LEFT - 6, y + 4, value)
    for week in curve.weeks[:: -(-len(curve.weeks) // _MOST_DATES)]:
        x, y = place(week.first_day, 0)
        yield Markup('<path d="M{} {}v4" stroke="#8a969e"/>').format(x, y)
        label = f"{week.first_day:%m-%d}"
        yield Markup('<text x="{}" y="{}" text-anchor="middle">{}</text>').format(min(x, _RIGHT - 8), y + 18, label)


def _band(points: list[tuple[date, Interval]], place: _Place) -> Iterator[Markup]:
    def line(limit: str, step: int = 1) -> str:
        return " ".join("{} {}".format(*place(day, getattr(figure, limit))) for day, figure in points[::step])

    yield Markup('<path d="M{} {}z" fill="{}" opacity=".55"/>').format(line("low"), line("high", -1), COLOURS["fair"])
    yield Markup('<path d="M{}" fill="none" stroke="{}" stroke-width="2"/>').format(line("estimate"), COLOURS["good"])


def _bars(points: list[tuple[date, Interval]], place: _Place) -> Iterator[Markup]:
    for day, figure in points:
        (x, low), (_, high), (_, y) = (place(day, value) for value in (figure.low, figure.high, figure.estimate))
        yield Markup('<path d="M{} {}V{}" stroke="{}" stroke-width="2"/>').format(x, low, high, COLOURS["fair"])
        yield Markup('<circle cx="{}" cy="{}" r="2.5" fill="{}"/>').format(x, y, COLOURS["good"])


def _weighings(curve: GrowthCurve, place: _Place) -> Iterator[Markup]:
    ring = Markup('<circle cx="{}" cy="{}" r="4" fill="#fff" stroke="{}" stroke-width="2"><title>{}</title></circle>')
    cross = Markup('<path d="M{} {}m-4 -4l8 8m0 -8l-8 8" stroke="{}" stroke-width="2"><title>{}</title></path>')
    for mark, entries in ((ring, curve.weighings), (cross, curve.doubted)):
        for entry in entries:
            yield mark.format(*place(entry.day, entry.value or 0), COLOURS["more"], f"{entry.day}: {entry.value:.4g} g")
