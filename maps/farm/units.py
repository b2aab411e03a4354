"""The units in a table of feeding rates. A cell whose unit does not suit its place becomes NaN."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

GRAMS = {
    "g": 1,
    "grams": 1,
    "克": 1,
    "钱": 5,
    "錢": 5,
    "两": 50,
    "兩": 50,
    "liang": 50,
    "斤": 500,
    "jin": 500,
    "公斤": 1000,
    "千克": 1000,
    "kg": 1000,
}
_WEIGHT_UNIT = "|".join(GRAMS)
# Young crabs are sold by how many make a jin or a kilogram.
_SIZE_UNIT = rf"[只头个尾]/(?:斤|公斤|千克|kg)|(?:{_WEIGHT_UNIT})(?:/只)?"
_UNIT = rf"[%‰]|{_SIZE_UNIT}|°?\ ?[cf]|°|度|摄氏度"
_RESPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"市(?=[斤两钱])", ""),
        (r"([只头个尾])/500 ?[g克]|每斤([只头个尾])数|(?<=\()(头)(?=\))", r"\1\2\3/斤"),
        (r"(?<=\d) ?o(?=c(?![a-z]))", "°"),
        (r"(?<=\d)。(?=\d)", "."),
    )
]
_CELL = re.compile(
    rf"""'?(?:(?:体重|规格|水温|[^\W\d]蟹)\ ?\(?)?([-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?)
    \s*\(?({_UNIT})?\)?""",
    re.IGNORECASE | re.VERBOSE,
)
_AMOUNT = rf"\d{{1,3}}(?:\.\d+)? ?(?:{_UNIT})?"
_RANGE = re.compile(rf"[<>≤≥]=? ?{_AMOUNT}|{_AMOUNT}(?:以[上下内]| ?[-~—至到] ?{_AMOUNT})", re.IGNORECASE)
_WEIGHT_WORDS = r"规格|[体均蟹只]重|重量|weight|size|mass"
_WATER_WORDS = r"温|temp|water|°c"
_OTHER_COLUMN = re.compile(r"序号|编号|月份|次数|month|^no\.?$", re.IGNORECASE)
_PER_MILLE = re.compile(r"‰|千分|(?<![千a-z])[克g] ?(?:/|per) ?(?:公斤|千克|kg)", re.IGNORECASE)
_SALINITY = re.compile(r"(?:盐度|salinity)[^‰\n]{0,12}‰", re.IGNORECASE)
_FEED_AMOUNT = re.compile(
    rf"(?:投[饵喂料]量|feed)\W{{0,3}}(?:单位\W?)?(?:{_WEIGHT_UNIT}) ?(?:/|per) ?(?:[亩只]|mu|crab)", re.IGNORECASE
)
_LEAST_BARE_PERCENT = 0.1


class Quantity(NamedTuple):
    """A cell's number, and its unit in lower case if it has one."""

    value: float
    unit: str


def normalized(text: str) -> str:
    """The text with one spelling for each digit and unit."""
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def is_numeric(cell: str) -> bool:
    """Whether it is a number or a range. A range is refused, and must not pass for a note."""
    return bool(_CELL.fullmatch(cell.strip()) or _RANGE.fullmatch(cell.strip()))


def heads_other_column(cell: str) -> bool:
    """Whether the numbers under it are neither temperatures, weights nor rates."""
    return bool(_OTHER_COLUMN.search(cell.strip())) and not re.search(_WATER_WORDS, cell.lower())


def gives_amounts(text: str) -> bool:
    """Whether it says that its feed is by the mu or by the crab."""
    return "%" not in text and bool(_FEED_AMOUNT.search(text))


def is_per_mille(text: str) -> bool:
    return "%" not in text and bool(_PER_MILLE.search(_SALINITY.sub("", text)))


def parse_quantity(cell: str) -> Quantity | None:
    match = _CELL.fullmatch(cell.strip())
    return Quantity(float(match[1].replace(",", ".")), (match[2] or "").lower()) if match else None


def stated_weight_unit(corner: str, text: str) -> str:
    """The unit of weight that the table's corner gives, or else a title, a note or a row of units."""
    unit = rf"(?<![a-z百千公0-9])({_SIZE_UNIT})(?![a-z/次]|\))|\(({_SIZE_UNIT})\)"
    after_word = rf"(?:{_WEIGHT_WORDS}|单位|unit)s?(?:[^\w\n]|[_为是以按]|单位|in){{0,6}}?(?:{unit})"
    alone = rf"[,;\t|] ?(?:({_SIZE_UNIT})|\(({_SIZE_UNIT})\))(?=[,;\t|\r\n])"
    match = re.search(unit, corner.lower()) or re.search(after_word, text.lower()) or re.search(alone, text.lower())
    return match[1] or match[2] if match else ""


def names_weight_first(corner: str) -> bool:
    match = re.search(rf"({_WEIGHT_WORDS}|^g$)|{_WATER_WORDS}", corner.strip().lower())
    return bool(match and match[1])


def grams(cells: Sequence[Quantity], stated_unit: str) -> np.ndarray:
    """A bare number takes the stated unit, or else that of its neighbours, as in 1, 2, 3两."""
    usual = stated_unit or next((cell.unit for cell in cells if cell.unit), "g")
    weights_g = np.array([_grams(cell.value, cell.unit or usual) for cell in cells])
    steps_g = np.diff(np.nan_to_num(weights_g))
    is_borrowed = not stated_unit and any(cell.unit for cell in cells) and not all(cell.unit for cell in cells)
    # Weights that are then out of order were not all in that unit.
    return np.full(len(cells), math.nan) if is_borrowed and (steps_g > 0).any() and (steps_g < 0).any() else weights_g


def _grams(value: float, unit: str) -> float:
    first, _, per = unit.partition("/")
    if first in ("只", "头", "个", "尾"):
        return GRAMS[per] / value if value else math.inf
    return value * GRAMS.get(first, math.nan)


def celsius(cells: Sequence[Quantity], text: str) -> np.ndarray:
    usual = "f" if re.search(r"°f|_f\b|\(f\)|华氏", text, re.IGNORECASE) else "c"
    return np.array([_celsius(cell.value, cell.unit.strip("° 度") or usual) for cell in cells])


def _celsius(value: float, unit: str) -> float:
    return {"c": value, "摄氏": value, "f": (value - 32) / 1.8}.get(unit, math.nan)


def percents(rows: Sequence[Sequence[Quantity]], per_mille: bool) -> np.ndarray:
    scales = {"%": 1, "‰": 0.1, "": 0.1 if per_mille else 1}
    cells = [cell for row in rows for cell in row]
    # Beside 2.5%, a spreadsheet's 0.01 is 1% in a cell that has lost its format.
    if any(cell.unit == "%" for cell in cells) and any(
        not unit and 0 < value < _LEAST_BARE_PERCENT for value, unit in cells
    ):
        del scales[""]
    return np.array([[cell.value * scales.get(cell.unit, math.nan) for cell in row] for row in rows])
