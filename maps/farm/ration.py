"""A suggestion for the day's ration, from a table of feeding rates that the farmer can edit."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.export.plan.messages import plan_translator

MAX_BYTES = 100_000
MAX_STOCK = 10**8
MAX_WEIGHT_G = 600
MAX_PERCENT = 30
MAX_WATER_C = 45
_LEAST_WEIGHT_G = 0.5
_LEAST_TOP_PERCENT = 0.3
_CELL = re.compile(r"'?([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*(?:%|g|克|°?c|度)?", re.IGNORECASE)


@dataclass(frozen=True)
class RationTable:
    waters_c: np.ndarray
    weights_g: np.ndarray
    percents: np.ndarray
    """Of body weight a day, with a row for each temperature and a column for each weight. Both rise."""


@dataclass(frozen=True)
class RationSuggestion:
    stock: int
    mean_weight_g: float
    water_c: float
    percent: float
    cells: list[tuple[float, float, float]]
    """The temperature, weight and percentage of each cell of the table that went into it."""
    built_in: bool

    @property
    def biomass_kg(self) -> float:
        return self.stock * self.mean_weight_g / 1000

    @property
    def ration_kg(self) -> float:
        return self.biomass_kg * self.percent / 100

    def working(self, language: str = "en") -> list[str]:
        """The arithmetic, a step to a line."""
        say = plan_translator(language)
        percent = f"{self.percent:.3g}"
        biomass = f"{round(self.biomass_kg, 2):,g}"
        weight = f"{self.mean_weight_g:g}"
        water = f"{self.water_c:g}"
        return [
            say("biomass", stock=f"{self.stock:,}", weight=weight, kg=biomass),
            *(say("table_cell", water=f"{c:g}", weight=f"{g:g}", percent=f"{each:g}") for c, g, each in self.cells),
            *([say("between", water=water, weight=weight, percent=percent)] if len(self.cells) > 1 else []),
            say(
                "ration", biomass=biomass, percent=percent, kg=f"{self.ration_kg:,.{1 if self.ration_kg >= 10 else 2}f}"
            ),
            *([say("about_ration")] if self.built_in else []),
        ]


def suggest_ration(
    stock: int, mean_weight_g: float, water_c: float, table: RationTable | None = None
) -> RationSuggestion:
    """A weight beyond the table takes its nearest column. A temperature beyond it is refused: crabs stop eating."""
    rates = table or parse_table(usual_table_text(), "the built-in table")
    if not 1 <= stock <= MAX_STOCK:
        raise CrabmapError(
            Code.STOCK_INVALID,
            tr(
                "the stock is the number of crabs in the pond, from 1 to {max_stock:,}, not {stock}",
                max_stock=MAX_STOCK,
                stock=stock,
            ),
        )
    if not _LEAST_WEIGHT_G <= mean_weight_g <= MAX_WEIGHT_G:
        limits = f"from {_LEAST_WEIGHT_G} to {MAX_WEIGHT_G}"
        raise CrabmapError(
            Code.WEIGHT_INVALID,
            tr(
                "the mean weight is of one crab in grams, {limits}, not {mean_weight_g:g}",
                limits=limits,
                mean_weight_g=mean_weight_g,
            ),
        )
    if not (coldest_c := rates.waters_c[0]) <= water_c <= (warmest_c := rates.waters_c[-1]):
        raise CrabmapError(
            Code.TEMPERATURE_UNLISTED,
            tr(
                "the table is for water from {coldest_c:g} to {warmest_c:g} C, not {water_c:g}",
                coldest_c=coldest_c,
                warmest_c=warmest_c,
                water_c=water_c,
            ),
        )
    shares = np.outer(_shares(water_c, rates.waters_c), _shares(mean_weight_g, rates.weights_g))
    cells = [
        (rates.waters_c[row], rates.weights_g[column], rates.percents[row, column])
        for row, column in np.argwhere(shares)
    ]
    # Rounded as it is shown, so that the arithmetic can be checked by hand.
    percent = float(f"{(shares * rates.percents).sum():.3g}")
    return RationSuggestion(stock, mean_weight_g, water_c, percent, cells, table is None)


def _shares(value: float, marks: np.ndarray) -> list[float]:
    return [float(np.interp(value, marks, only)) for only in np.eye(len(marks))]


def usual_table_text() -> str:
    return files("maps.farm").joinpath("templates/ration.csv").read_text(encoding="utf-8")


def read_table(path: Path) -> RationTable:
    if path.stat().st_size > MAX_BYTES:
        raise CrabmapError(
            Code.RATION_TABLE_INVALID,
            tr(
                "{path} is larger than the limit of {max_bytes} kB for a table of rations",
                path=path,
                max_bytes=MAX_BYTES // 1000,
            ),
        )
    return parse_table(path.read_text(encoding="utf-8-sig", errors="replace"), str(path))


def parse_table(text: str, name: str) -> RationTable:
    if "\0" in text:
        raise CrabmapError(
            Code.RATION_TABLE_INVALID, tr("{name} is not a table of plain text; save it as CSV UTF-8", name=name)
        )
    lines = unicodedata.normalize("NFKC", text).splitlines()
    splits = [
        [next(csv.reader([line], delimiter=each, skipinitialspace=True), []) for line in lines] for each in "\t;|,"
    ]
    cells = max(splits, key=lambda split: sum(len(_numbered(row)) for row in split))
    rows = [(f"{name} line {number}", row) for number, row in enumerate(cells, 1) if _numbered(row)]
    # A title can hold a number too, but it has no temperatures under its left.
    while len(rows) > 1 and len(title := _numbered(rows[0][1])) == 1 and title[0] <= _numbered(rows[1][1])[0]:
        del rows[0]
    first = min((_numbered(row)[0] for _, row in rows), default=0)
    if not rows or first in (columns := _numbered(rows[0][1])):
        raise CrabmapError(
            Code.RATION_TABLE_INVALID,
            tr(
                "{name} needs a heading such as water_c,10 g,50 g and a row for each temperature under it; "
                "`crabmap ration --write-table ration.csv` writes one to start from",
                name=name,
            ),
        )
    where, heading = rows[0]
    for cell in heading[first + 1 :]:
        if _number(cell) is None and re.search(r"\d", cell):
            raise CrabmapError(
                Code.RATION_TABLE_INVALID,
                tr(
                    "{where}: head each column with one weight in grams, such as 50 g, not {cell!r}",
                    where=where,
                    cell=cell,
                ),
            )
    weights_g = np.array([_number(heading[column]) for column in columns])
    table = np.array([_numbers(row, [first, *columns], where) for where, row in rows if row != heading])
    _check(table[:, 0], weights_g, table[:, 1:], name)
    table = table[table[:, 0].argsort()]
    return RationTable(table[:, 0], np.sort(weights_g), table[:, 1:][:, weights_g.argsort()])


def _number(cell: str) -> float | None:
    return float(match[1].replace(",", ".")) if (match := _CELL.fullmatch(cell.strip())) else None


def _numbered(row: list[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if _number(cell) is not None]


def _numbers(row: list[str], columns: list[int], where: str) -> list[float]:
    cells = [row[column] if column < len(row) else "" for column in columns]
    numbers = [number for cell in cells if (number := _number(cell)) is not None]
    if len(numbers) < len(cells):
        raise CrabmapError(
            Code.RATION_TABLE_INVALID,
            tr(
                "{where} needs one number in each column, and has {c!r}",
                where=where,
                c=next(c for c in cells if _number(c) is None),
            ),
        )
    if _numbered(row) != columns:
        raise CrabmapError(
            Code.RATION_TABLE_INVALID,
            tr("{where} has more numbers than the heading has weights; write 2.5, not 2,5", where=where),
        )
    return numbers


def _check(waters_c: np.ndarray, weights_g: np.ndarray, percents: np.ndarray, name: str) -> None:
    faults = {
        "has a temperature or a weight twice": any(len(set(each)) < len(each) for each in (waters_c, weights_g)),
        f"must have a row for each temperature, from 0 to {MAX_WATER_C} C": not _within(waters_c, 0, MAX_WATER_C),
        f"must have a column for each weight, in grams from {_LEAST_WEIGHT_G} to {MAX_WEIGHT_G}": not _within(
            weights_g, _LEAST_WEIGHT_G, MAX_WEIGHT_G
        ),
        f"must hold percentages of body weight from 0 to {MAX_PERCENT}, such as 4 for 4%": not (
            _within(percents, 0, MAX_PERCENT) and percents.max() >= _LEAST_TOP_PERCENT
        ),
    }
    for fault, found in faults.items():
        if found:
            raise CrabmapError(Code.RATION_TABLE_INVALID, tr("{name} {fault}", name=name, fault=fault))


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)
