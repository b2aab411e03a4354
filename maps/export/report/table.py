"""A report as a table, with one row for each pond. docs/report.md lists its columns."""

from pathlib import Path
from typing import Any

from crabcore.intervals import Interval
from crabcore.translation import Translator
from maps.export.report.messages import report_translator
from maps.export.text_formats import write_rows_csv
from maps.farm.period import ReportPeriod
from maps.farm.pond_report import PondReport
from maps.farm.report import FarmReport
from maps.geo import MU_M2


def write_table(report: FarmReport, path: Path, language: str | None) -> None:
    rows = [_row(pond, report.period, report_translator(language)) for pond in report.ponds]
    texts = [row[name] for row in rows for name in ("pond", "attention")]
    write_rows_csv(path, list(rows[0]), (row.values() for row in rows), texts)


def _row(pond: PondReport, period: ReportPeriod, say: Translator) -> dict[str, Any]:
    area_m2 = pond.status.pond.area_m2
    lowest_c, highest_c = pond.water_range_c or (None, None)
    attention = pond.status.attention
    row = {
        "pond": pond.name,
        "first_day": period.first_day.isoformat(),
        "last_day": period.last_day.isoformat(),
        "area_m2": area_m2,
        "area_mu": area_m2 / MU_M2,
        "nights_surveyed": pond.nights_surveyed,
        "crabs_seen": pond.crabs_seen,
        "area_viewed_m2": pond.area_viewed_m2,
        **_with_limits("visible{}_per_m2", pond.visible_per_m2),
        "stock_crabs": pond.stock,
        **_with_limits("weight{}_g", pond.weight_g),
        **_with_limits("weight_change{}_g", pond.weight_change_g),
        **_with_limits("biomass{}_kg", pond.season.biomass_kg),
        "boat_fed_kg": pond.boat_fed_kg,
        "hand_fed_kg": pond.hand_fed_kg,
        "season_fed_kg": pond.season_fed_kg,
        **_with_limits("feed_conversion{}", pond.season.feed_conversion),
        "lost_crabs": pond.lost,
        "harvested_crabs": pond.harvested,
        "harvested_kg": pond.harvested_kg,
        "water_mean_c": pond.water_c,
        "water_lowest_c": lowest_c,
        "water_highest_c": highest_c,
        "oxygen_lowest_mg_l": pond.lowest_oxygen and pond.lowest_oxygen.value,
        "urgent": int(any(item.urgent for item in attention)),
        "attention": say.joined(say.text(item.text) for item in attention),
    }
    return {name: round(float(value), 3) if isinstance(value, float) else value for name, value in row.items()}


def _with_limits(name: str, interval: Interval | None) -> dict[str, float | None]:
    fields = {"": "estimate", "_low": "low", "_high": "high"}
    return {name.format(infix): getattr(interval, field, None) for infix, field in fields.items()}
