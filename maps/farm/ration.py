"""A suggestion for the day's ration, from a table of feeding rates that the farmer can edit."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr, translate
from maps.farm import units
from maps.farm.rows import number_columns, numeric_rows
from maps.farm.units import Quantity, parse_quantity

MAX_BYTES = 100_000
MAX_STOCK = 10**8
MAX_WEIGHT_G = 600
MAX_PERCENT = 30
MAX_WATER_C = 45
LEAST_WEIGHT_G = 0.5
_LEAST_TOP_PERCENT = 0.3
_LEAST_TOP_WEIGHT_G = 8
_ABOUT_BUILT_IN = tr(
    "The built-in table is a rough guide. Check what is left uneaten, and correct the table to suit your feed."
)


@dataclass(frozen=True)
class RationTable:
    """A table of daily feeding rates, by water temperature and by the weight of a crab."""

    waters_c: np.ndarray
    weights_g: np.ndarray
    percents: np.ndarray
    """Of body weight a day, with a row for each temperature and a column for each weight. Both rise."""


@dataclass(frozen=True)
class RationSuggestion:
    """A suggested daily ration, with the figures that it was worked out from."""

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

    def steps(self, language: str = "en") -> list[str]:
        """The arithmetic in one language, a step to a line."""
        return [translate(step, language) for step in [*self.arithmetic, *self.remarks]]

    @property
    def remarks(self) -> list[Message]:
        return [_ABOUT_BUILT_IN] if self.built_in else []

    @property
    def arithmetic(self) -> list[Message]:
        percent = f"{self.percent:.3g}"
        biomass = f"{round(self.biomass_kg, 2):,g}"
        weight = f"{self.mean_weight_g:g}"
        steps = [
            tr("{stock} crabs x {weight} g = {kg} kg of crabs", stock=f"{self.stock:,}", weight=weight, kg=biomass)
        ]
        for water_c, weight_g, cell_percent in self.cells:
            cell = {"water": f"{water_c:g}", "weight": f"{weight_g:g}", "percent": f"{cell_percent:g}"}
            steps.append(tr("The table gives {percent}% at {water} C and {weight} g", **cell))
        if len(self.cells) > 1:
            own = {"water": f"{self.water_c:g}", "weight": weight, "percent": percent}
            steps.append(tr("In proportion between those, {percent}% at {water} C and {weight} g", **own))
        kg = kg_text(self.ration_kg)
        steps.append(tr("{biomass} kg x {percent}% = {kg} kg a day", biomass=biomass, percent=percent, kg=kg))
        return steps


def kg_text(kg: float) -> str:
    return format(kg, ",.1f" if kg >= 10 else ",.2f")


def suggest_ration(
    stock: int, mean_weight_g: float, water_c: float, table: RationTable | None = None
) -> RationSuggestion:
    """Suggest a daily ration, by interpolating in the table.

    A weight beyond the table takes its nearest column. A temperature beyond it is refused: crabs stop eating.
    """
    rates = table or usual_table()
    if not 1 <= stock <= MAX_STOCK:
        message = tr(
            "the stock is the number of crabs in the pond, from 1 to {limit:,}, not {stock}",
            limit=MAX_STOCK,
            stock=stock,
        )
        raise CrabmapError(Code.STOCK_INVALID, message)
    if not LEAST_WEIGHT_G <= mean_weight_g <= MAX_WEIGHT_G:
        message = tr(
            "the mean weight is of one crab in grams, from {low} to {high}, not {weight_g:g}",
            low=LEAST_WEIGHT_G,
            high=MAX_WEIGHT_G,
            weight_g=mean_weight_g,
        )
        raise CrabmapError(Code.WEIGHT_INVALID, message)
    coldest_c = rates.waters_c[0]
    warmest_c = rates.waters_c[-1]
    if not coldest_c <= water_c <= warmest_c:
        message = tr(
            "the table is for water from {coldest_c:g} to {warmest_c:g} C, not {water_c:g}",
            coldest_c=coldest_c,
            warmest_c=warmest_c,
            water_c=water_c,
        )
        raise CrabmapError(Code.TEMPERATURE_UNLISTED, message)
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


@cache
def usual_table() -> RationTable:
    return parse_table(usual_table_text(), tr("the built-in table"))


def usual_table_text() -> str:
    return files("maps.farm").joinpath("templates/ration.csv").read_text(encoding="utf-8")


def read_table(path: Path) -> RationTable:
    if path.stat().st_size > MAX_BYTES:
        message = tr(
            "{path} is larger than the limit of {limit} kB for a table of rations", path=path, limit=MAX_BYTES // 1000
        )
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    return parse_table(decode_text(path.read_bytes()), str(path))


def parse_table(text: str, name: str) -> RationTable:
    """Read a table as a spreadsheet saves it or a person types it. `name` is what a refusal calls it."""
    if "\0" in text:
        message = tr("{path} is not a table of plain text; save it as CSV UTF-8", path=name)
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    text = units.normalized(text)
    if units.gives_amounts(text):
        message = tr("{name} gives feed by the mu or by the crab; write it as a percentage of body weight", name=name)
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    rows = [(tr("{name} line {number}", name=name, number=number), row) for number, row in numeric_rows(text)]
    first = min((number_columns(row)[0] for _, row in rows), default=0)
    columns = number_columns(rows[0][1]) if rows else []
    if not rows or first in columns:
        message = tr(
            "{name} needs a heading such as water_c,10 g,50 g and a row for each temperature under it; "
            "`crabmap ration --write-table ration.csv` writes one to start from",
            name=name,
        )
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    where, heading = rows[0]
    for cell in heading[first + 1 :]:
        if parse_quantity(cell) is None and re.search(r"\d", cell):
            message = tr(
                "{where}: head each column with one weight in grams, such as 50 g, not {cell!r}",
                where=where,
                cell=cell,
            )
            raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    across = _numbers(heading, columns, where)
    body = [_numbers(row, [first, *columns], where) for where, row in rows if row != heading]
    down = [row[0] for row in body]
    corner = " ".join(heading[: first + 1])
    percents = units.percents([row[1:] for row in body], units.is_per_mille(text))
    weight_unit = units.stated_weight_unit(corner, text)
    usual = RationTable(units.celsius(down, text), units.grams(across, weight_unit), percents)
    turned = RationTable(units.celsius(across, text), units.grams(down, weight_unit), percents.T)
    table = turned if _is_turned(usual, turned, corner, name) else usual
    if fault := range_fault(table, name):
        raise CrabmapError(Code.RATION_TABLE_INVALID, fault)
    has_unit = weight_unit or any(cell.unit for cell in (down if table is turned else across))
    if not has_unit and table.weights_g.max() < _LEAST_TOP_WEIGHT_G:
        message = tr(
            "the weights in {name} could be grams or liang; write each with its unit, such as 2 liang", name=name
        )
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    return sorted_table(table)


def sorted_table(table: RationTable) -> RationTable:
    percents = table.percents[np.ix_(table.waters_c.argsort(), table.weights_g.argsort())]
    return RationTable(np.sort(table.waters_c), np.sort(table.weights_g), percents)


def _is_turned(usual: RationTable, turned: RationTable, corner: str, name: str) -> bool:
    """Whether the temperatures head the columns. `corner` is the text to the left of the headings."""
    usual_fits, turned_fits = (range_fault(table, name) is None for table in (usual, turned))
    if np.isnan([*usual.waters_c, *usual.weights_g]).any():  # the cells' own units say so
        return not np.isnan([*turned.waters_c, *turned.weights_g]).any()
    if not turned_fits:
        return False
    # A larger crab never eats a larger share of its weight.
    usual_falls, turned_falls = ((np.diff(sorted_table(table).percents) <= 0).all() for table in (usual, turned))
    names_weight = units.names_weight_first(corner)
    if not usual_fits:
        return bool(turned_falls or names_weight)
    if names_weight and turned_falls and not usual_falls:
        return True
    if not names_weight and (usual_falls or not turned_falls):
        return False
    message = tr(
        "{name} does not make clear which numbers are temperatures; write them with their unit, such as 20 C",
        name=name,
    )
    raise CrabmapError(Code.RATION_TABLE_INVALID, message)


def _numbers(row: list[str], columns: list[int], where: str) -> list[Quantity]:
    numbers = []
    for column in columns:
        cell = row[column] if column < len(row) else ""
        number = parse_quantity(cell)
        if number is None:
            message = tr("{where} needs one number in each column, and has {cell!r}", where=where, cell=cell)
            raise CrabmapError(Code.RATION_TABLE_INVALID, message)
        numbers.append(number)
    if number_columns(row) != columns:
        message = tr("{where} has more numbers than the heading has weights; write 2.5, not 2,5", where=where)
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    return numbers


def range_fault(table: RationTable, name: str) -> Message | None:
    waters_c = table.waters_c
    weights_g = table.weights_g
    percents = table.percents
    if any(len(set(each)) < len(each) for each in (waters_c, weights_g)):
        message = tr("{name} has a temperature or a weight twice", name=name)
    elif not _within(waters_c, 0, MAX_WATER_C):
        message = tr("{name} must have a row for each temperature, from 0 to {high} C", name=name, high=MAX_WATER_C)
    elif not _within(weights_g, LEAST_WEIGHT_G, MAX_WEIGHT_G):
        message = tr(
            "{name} must have a column for each weight, in grams from {low} to {high}",
            name=name,
            low=LEAST_WEIGHT_G,
            high=MAX_WEIGHT_G,
        )
    elif not _within(percents, 0, MAX_PERCENT) or percents.max() < _LEAST_TOP_PERCENT:
        message = tr(
            "{name} must hold percentages of body weight from 0 to {high}, such as 4 for 4%",
            name=name,
            high=MAX_PERCENT,
        )
    else:
        return None
    return message


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)
