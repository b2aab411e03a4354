"""A number as a farmer types it: with a Chinese keyboard, in 万, or with its unit."""

import re
from typing import Literal

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.farm import units

Unit = Literal["", "crabs", "g", "kg", "c", "%", "mg/l", "m"]
_MULTIPLES = {"": 1, "千": 1e3, "万": 1e4}
_NUMBER = re.compile(r"([-+]?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)) ?(万|千(?!克))? ?(\D*)")
_SPELLINGS: dict[Unit, dict[str, float]] = {
    "": {},
    "crabs": dict.fromkeys(("只", "个", "尾", "crab", "crabs"), 1),
    "g": {name + each: grams for name, grams in units.GRAMS.items() for each in ("", "/只")},
    "kg": {name: grams / 1000 for name, grams in units.GRAMS.items()},
    "c": dict.fromkeys(("c", "°c", "°", "度", "摄氏度"), 1),
    "%": {"%": 1, "成": 10},
    "mg/l": dict.fromkeys(("mg/l", "mg", "ppm", "毫克/升", "毫克"), 1),
    "m": dict.fromkeys(("m", "米"), 1),
}
_PER_WEIGHT = re.compile(r"[只头个尾]/(\w+)")
_LONGEST = 40


def parse_number(text: str, unit: Unit = "") -> float:
    """The number in `unit`. A weight may be typed in another unit, such as 斤 or 两, and is then converted."""
    match = _NUMBER.fullmatch(units.normalized(text).strip().lower()) if len(text) <= _LONGEST else None
    # With a weight or a reading, 1,250 is as likely a decimal comma.
    if not match or ("," in match[1] and unit not in ("", "crabs") and "." not in match[1]):
        raise CrabmapError(Code.NUMBER_INVALID, tr("{text!r} is not a number such as 12.5", text=text[:_LONGEST]))
    value = float(match[1].replace(",", "")) * _MULTIPLES[match[2] or ""]
    typed = match[3].replace(" ", "")
    per = _PER_WEIGHT.fullmatch(typed)
    if unit == "g" and per and per[1] in units.GRAMS and value:
        return units.GRAMS[per[1]] / value
    if typed and typed not in _SPELLINGS[unit]:
        raise CrabmapError(Code.NUMBER_INVALID, tr("{text!r} is not in the unit that is asked for", text=text))
    return round(value * _SPELLINGS[unit].get(typed, 1), 9)


def parse_weights_g(text: str) -> list[float]:
    """Several crabs' weights. A unit after the last alone is that of them all, as in 2.1 2.4 2.2两."""
    text = re.sub(r"(?<=\d) +(?=[^\d\s.,;、])", "", units.normalized(text))
    has_other_separator = re.search(r"\d[^\d,]*[\s;、][^\d,]*\d", text)
    if re.search(r"\d,\d", text) and (has_other_separator or text.count(",") == 1):  # it may be a decimal comma
        raise CrabmapError(Code.NUMBER_INVALID, tr("write each weight such as 12.5, with spaces between them"))
    cells = [cell for cell in re.split(r"[\s,;、]+", text) if cell]
    if not cells:
        return []
    shared = cells[-1].lstrip("0123456789.") if all(cell[-1].isdigit() for cell in cells[:-1]) else ""
    return [parse_number(cell + shared if cell[-1].isdigit() else cell, "g") for cell in cells]
