"""A report in words and rounded figures, which its page and its PDF share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from crabcore.intervals import Interval
from crabcore.translation import Translator
from maps.export.messages import span_text
from maps.farm.pond_report import PondReport
from maps.farm.report import FarmReport, FarmTotal
from maps.geo import MU_M2

MISSING = "\N{EN DASH}"
_NOTES = ("about_missing", "about_ranges", "about_days", "about_density", "about_stock")


class TableCell(NamedTuple):
    """A figure, and the smaller text under it."""

    text: str
    detail: str = ""


@dataclass(frozen=True)
class ReportColumn:
    """One figure of every pond. Its `name` and its `unit` are keys of messages."""

    name: str
    unit: str | None
    figure: Callable[[PondReport], float | Interval | None]
    form: str | None = None
    """With none, a figure under 100 has one decimal."""
    is_summed: bool = False

    def format(self, value: float, like: float) -> str:
        return format(value, self.form or (",.1f" if abs(like) < 99.95 else ",.0f"))

    def cell(self, value: float | Interval | None, say: Translator) -> TableCell:
        if value is None:
            return TableCell(MISSING)
        if not isinstance(value, Interval):
            return TableCell(self.format(value, value))
        estimate, low, high = (self.format(each, value.estimate) for each in (value.estimate, value.low, value.high))
        return TableCell(estimate, say("days", first=low, last=high) if low != high else "")


COLUMNS = (
    ReportColumn("area", "mu", lambda pond: pond.status.pond.area_m2 / MU_M2, ",.1f", is_summed=True),
    ReportColumn("nights", None, lambda pond: pond.nights_surveyed, "d"),
    ReportColumn("density", "per_m2", lambda pond: pond.visible_per_m2, ".2f"),
    ReportColumn("stock", "crabs", lambda pond: pond.stock, ",.0f", is_summed=True),
    ReportColumn("weight", "g", lambda pond: pond.weight_g),
    ReportColumn("weight_change", "g", lambda pond: pond.weight_change_g, "+.1f"),
    ReportColumn("biomass", "kg", lambda pond: pond.season.biomass_kg, is_summed=True),
    ReportColumn("boat_fed", "kg", lambda pond: pond.boat_fed_kg, is_summed=True),
    ReportColumn("hand_fed", "kg", lambda pond: pond.hand_fed_kg, is_summed=True),
    ReportColumn("season_fed", "kg", lambda pond: pond.season_fed_kg, is_summed=True),
    ReportColumn("conversion", None, lambda pond: pond.season.feed_conversion, ".2f"),
    ReportColumn("lost", "crabs", lambda pond: pond.lost, ",.0f", is_summed=True),
    ReportColumn("harvest", "kg", lambda pond: pond.harvested_kg, is_summed=True),
    ReportColumn("water", "celsius", lambda pond: pond.water_c),
    ReportColumn("oxygen", "mg_l", lambda pond: pond.lowest_oxygen.value if pond.lowest_oxygen else None),
)


def headline(report: FarmReport, say: Translator) -> str:
    period = report.period
    if period.kind == "days":
        return span_text(period.first_day, period.last_day, say)
    return say(period.kind, first=period.first_day, last=period.last_day)


def totals(report: FarmReport, say: Translator) -> list[tuple[str, str, str]]:
    """Each total's label, its value, and the ponds that it covers."""

    def row(column: ReportColumn, total: FarmTotal) -> tuple[str, str, str]:
        if total.value is None:
            return say(column.name), MISSING, ""
        text, detail = column.cell(total.value, say)
        text = say(f"amount {column.unit}", value=text) if column.unit else text
        covers = say("covers", count=total.ponds, ponds=len(report.ponds)) if len(report.ponds) > 1 else ""
        return say(column.name), say("detailed", text=text, detail=detail) if detail else text, covers

    return [
        row(column, report.total(column.figure) if column.is_summed else report.feed_conversion)
        for column in COLUMNS
        if column.is_summed or column.name == "conversion"
    ]


def cells(pond: PondReport, say: Translator) -> list[TableCell]:
    """A pond's row, in the order of `COLUMNS`."""
    details = {}
    if pond.harvested is not None:
        details["harvest"] = say("amount crabs", value=f"{pond.harvested:,.0f}")
    if pond.water_range_c and len(set(pond.water_range_c)) > 1:
        details["water"] = say("days", first=f"{pond.water_range_c[0]:.1f}", last=f"{pond.water_range_c[1]:.1f}")
    if pond.lowest_oxygen:
        details["oxygen"] = f"{pond.lowest_oxygen.day:%m-%d}"
    row = {column.name: column.cell(column.figure(pond), say) for column in COLUMNS}
    return [TableCell(cell.text, details.get(name, cell.detail)) for name, cell in row.items()]


def attention(report: FarmReport, say: Translator) -> list[tuple[bool, str, str]]:
    """Whether each matter is urgent, the ponds that have it, and what it is."""
    return [
        (
            item.urgent,
            say("all_ponds") if len(names) == len(report.ponds) > 3 else say("names").join(names),
            say.text(item.text),
        )
        for item, names in report.attention
    ]


def remarks(pond: PondReport, say: Translator) -> str:
    """What a pond's weight rests on, and why it has no feed conversion."""
    basis = pond.status.growth.basis(pond.status.day)
    return say.joined(say.text(each) for each in (basis, pond.season.no_conversion) if each)


def notes(say: Translator) -> list[str]:
    return [say(key) for key in _NOTES]
