"""The units in a table of feeding rates. A cell whose unit does not suit its place becomes NaN."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_GRAMS = {
    "g": 1,
    "克": 1,
    "钱": 5,
    "两": 50,
    "liang": 50,
    "斤": 500,
    "jin": 500,
    "公斤": 1000,
    "千克": 1000,
    "kg": 1000,
}
_WEIGHT_UNIT = "|".join(_GRAMS)
# Young crabs are sold by how many make a jin or a kilogram.
_SIZE_UNIT = rf"[只头]/(?:斤|公斤|千克|kg)|(?:{_WEIGHT_UNIT})(?:/只)?"
_CELL = re.compile(
    rf"'?([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([%‰]|{_SIZE_UNIT}|°? ?[cf]|°|度|摄氏度)?", re.IGNORECASE
)
_WEIGHT_WORDS = r"规格|[体均蟹只]重|重量|weight|size|mass"
_WATER_WORDS = r"温|temp|water|°c"


class Quantity(NamedTuple):
    """A cell's number, and its unit in lower case if it has one."""

    value: float
    unit: str


def parse_quantity(cell: str) -> Quantity | None:
    match = _CELL.fullmatch(cell.strip())
    return Quantity(float(match[1].replace(",", ".")), (match[2] or "").lower()) if match else None


def stated_weight_unit(corner: str, text: str) -> str:
    """The unit of weight that the table's corner gives, or else a title or a note."""
    unit = rf"(?<![a-z百千公0-9])({_SIZE_UNIT})(?![a-z/次]|\))|\(({_SIZE_UNIT})\)"
    after_word = rf"(?:{_WEIGHT_WORDS}|单位|unit)s?(?:[^\w\n]|[_为是以按]|单位|in){{0,6}}?(?:{unit})"
    match = re.search(unit, corner.lower()) or re.search(after_word, text.lower())
    return match[1] or match[2] if match else ""


def names_weight_first(corner: str) -> bool:
    match = re.search(rf"({_WEIGHT_WORDS}|^g$)|{_WATER_WORDS}", corner.strip().lower())
    return bool(match and match[1])


def grams(cells: Sequence[Quantity], stated_unit: str) -> np.ndarray:
    """A bare number takes the stated unit, or else that of its neighbours, as in 1, 2, 3两."""
    usual = stated_unit or next((cell.unit for cell in cells if cell.unit), "g")
    return np.array([_grams(cell.value, cell.unit or usual) for cell in cells])


def _grams(value: float, unit: str) -> float:
    first, _, per = unit.partition("/")
    if first in ("只", "头"):
        return _GRAMS[per] / value if value else math.inf
    return value * _GRAMS.get(first, math.nan)


def celsius(cells: Sequence[Quantity], text: str) -> np.ndarray:
    usual = "f" if re.search(r"°f|_f\b|\(f\)|华氏", text, re.IGNORECASE) else "c"
    return np.array([_celsius(cell.value, cell.unit.strip("° 度") or usual) for cell in cells])


def _celsius(value: float, unit: str) -> float:
    return {"c": value, "摄氏": value, "f": (value - 32) / 1.8}.get(unit, math.nan)


def percents(cells: Sequence[Quantity], per_mille: bool) -> list[float]:
    scales = {"%": 1, "‰": 0.1, "": 0.1 if per_mille else 1}
    return [cell.value * scales.get(cell.unit, math.nan) for cell in cells]
