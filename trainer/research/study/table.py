"""A table of figures with their intervals, for a page, a terminal or a CSV file."""

import math
from dataclasses import dataclass
from pathlib import Path

from crabcore.files import write_csv
from crabcore.intervals import Interval
from crabcore.text import spreadsheet_text
from trainer.evaluate.intervals import format_interval
from trainer.research.study.analysis import SeedMean


@dataclass(frozen=True)
class Difference:
    """A difference, which is shown with its sign and its verdict."""

    mean: SeedMean | None


Value = str | int | float | Interval | SeedMean | Difference


@dataclass(frozen=True)
class ResultTable:
    """One table of a study's report."""

    name: str
    titles: dict[str, str]
    """By the column's name in the CSV."""
    rows: list[list[Value]]

    def shown(self) -> list[list[str]]:
        return [list(map(_shown, row)) for row in self.rows]

    def write(self, out: Path) -> None:
        rows = [
            {
                name + ending: cell
                for name, value in zip(self.titles, row, strict=True)
                for ending, cell in _cells(value)
            }
            for row in self.rows
        ]
        header = list(rows[0]) if rows else list(self.titles)
        write_csv(out / f"{self.name}.csv", header, [list(row.values()) for row in rows], "utf-8-sig")

    def as_text(self) -> str:
        lines = [list(self.titles.values()), *self.shown()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _shown(value: Value) -> str:
    if isinstance(value, Difference):
        return f"{_shown_mean(value.mean, signed=True)}: {value.mean.verdict}" if value.mean else ""
    if isinstance(value, SeedMean):
        return _shown_mean(value, signed=False)
    if isinstance(value, Interval):
        return format_interval(value)
    if isinstance(value, float):
        decimals = 3 if abs(value) < 10 else 1
        return "" if math.isnan(value) else f"{value:.{decimals}f}"
    return str(value)


def _shown_mean(mean: SeedMean, signed: bool) -> str:
    text = format_interval(mean.interval, signed)
    return text if math.isnan(mean.deviation) else f"{text}, SD {mean.deviation:.3f}"


def _cells(value: Value) -> list[tuple[str, object]]:
    if isinstance(value, Difference):
        nothing = SeedMean(Interval(math.nan, math.nan, math.nan), math.nan, 0)
        return [*_cells(value.mean or nothing), ("_verdict", value.mean.verdict if value.mean else "")]
    if isinstance(value, SeedMean):
        return [*_cells(value.interval), ("_sd", _number(value.deviation))]
    if isinstance(value, Interval):
        return [("", _number(value.estimate)), ("_low", _number(value.low)), ("_high", _number(value.high))]
    return [("", spreadsheet_text(value) if isinstance(value, str) else _number(value))]


def _number(value: float) -> object:
    return round(value, 4) if math.isfinite(value) else ""
