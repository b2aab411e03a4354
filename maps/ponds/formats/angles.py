"""Finding the angles in a line of text, however they are typed."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

LON_WORDS = r"(?<![a-z])(?:lon|lng|long|longitude)(?![a-z])|经度|[东西]经"
LAT_WORDS = r"(?<![a-z])(?:lat|latitude)(?![a-z])|(?<!经)纬度|[南北]纬"
UNIT_WORDS = r" ?(?:[亩米%]|公顷|平方|(?:mu|k?m2?|ha|kg|c)(?![a-z]))"

# Before NFKC, which would turn some of these into letters and accents.
_MARKS = str.maketrans(
    dict.fromkeys("º˚", "°") | dict.fromkeys("′’‘´`ʹˊ", "'") | dict.fromkeys("″”“〃ʺ˝", '"') | {"−": "-"}  # noqa: RUF001
)
_CIRCLED = re.compile("[①-⑳]")
_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" {2,}", " "),
        (r"''", '"'),
        (r"(?<=\d)[。·](?=\d)", "."),
        (r"^( ?\d{1,3})\.(?=\d+[.°度]\d)", r"\1 "),  # a row's number, as in 1.119.74
        (r"""(['分] ?\d\d?),(\d+ ?["秒])""", r"\1.\2"),
        (r"([°度] ?\d\d?),(\d+ ?['分])", r"\1.\2"),
        (r"(?<![\d.])(\d{1,3}[°度] ?\d\d?) (?=\d\d?(?:\.\d+)?(?!\.?\d| ?[°度]))", r"\1'"),  # no mark for the minutes
        (r"(?<![\d.:])(\d{2,3})[ :-](\d\d?)[ :-](\d\d?\.\d+)(?= ?[NSEW](?![a-z]))", "\\1°\\2'\\3\""),
        (r"(?<![\d.])(\d{1,3})d ?(\d\d?)[m'] ?([\d.]{1,12})[s\"]", "\\1°\\2'\\3\""),
    )
]
_SIXTIETHS = r"\d\d?(?:\.\d+)?(?!\.?\d|\ ?[°度])"
# A lone 南 or 西 more often names a bank, so it is a hemisphere only straight after an angle with marks.
_ANGLE = re.compile(
    rf"""(?:(?P<before>{LON_WORDS}|{LAT_WORDS}|(?<![a-z])[NSEW])["\ :=]{{0,4}})?
    (?P<minus>(?<![\w"'°])-)?(?<![\d.])(?P<degrees>\d+(?:\.\d+)?(?:E[-+]\d\d?(?![\d.]))?)
    (?P<mark>\ ?[°度](?:(?:\ (?=[\d.]+\ ?['"分]))?(?P<minutes>{_SIXTIETHS})
        (?:\ ?['"分](?:(?:\ (?=[\d.]+(?:\ ?['"秒]|\ ?[NSEW,;\t]|\ \d+°|$)))?
        (?P<seconds>{_SIXTIETHS})(?:\ ?["'秒])?)?)?)?)?
    (?(before)|(?P<after>(?:\ (?!\D{{1,2}}\d))?
        (?:[NSEW](?![a-z])|[东西]经|[南北]纬|(?<=[°"'度分秒])[东西南北](?![一-鿿])))?)""",
    re.IGNORECASE | re.VERBOSE,
)
_MISTYPED = re.compile(r"[A-DF-MO-RT-VX-Z.'\"°]{0,2}\d|[OIL](?![A-Z])", re.IGNORECASE)
_UNIT = re.compile(UNIT_WORDS, re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\d.])(?<!\d,)(\d+),(\d+)(?!,?\d|\.)")
_UNMARKED = re.compile(r"(?<![\d.])(\d{2,3})[ ,:\t-]+(\d\d?)[ ,:\t-]+(\d\d?(?:\.\d+)?)(?![\d.])")


class Angle(NamedTuple):
    """A number in a row, which may be a coordinate."""

    degrees: float
    """NaN if it is mistyped."""
    axis: int | None
    """0 if it is marked as a longitude, and 1 as a latitude."""
    is_whole: bool
    """A bare whole number is more likely to be the corner's own."""
    has_minutes: bool


def normalized(line: str) -> str:
    """The line with one spelling for each digit, mark and separator."""
    line = unicodedata.normalize("NFKC", _CIRCLED.sub(r"\g<0> ", line).translate(_MARKS))
    for pattern, replacement in _REPAIRS:
        line = pattern.sub(replacement, line)
    return line


def readings(text: str) -> Iterator[list[Angle]]:
    """The angles of normalized text: as it stands, then with decimal commas, then as in 31 37 12.4."""
    yield _angles(text)
    for other in (_DECIMAL_COMMA.sub(r"\1.\2", text), _UNMARKED.sub("\\1°\\2'\\3\"", text)):
        if other != text:
            yield _angles(other)


def from_parts(degrees: float, minutes: float, seconds: float) -> float:
    return degrees + minutes / 60 + seconds / 3600 if minutes < 60 and seconds <= 60 else math.nan


def _angles(text: str) -> list[Angle]:
    angles = []
    for match in _ANGLE.finditer(text):
        word = (match["before"] or match["after"] or "").strip().upper()
        if not word and _UNIT.match(text, match.end()):
            continue
        degrees = from_parts(*(float(match[part] or 0) for part in ("degrees", "minutes", "seconds")))
        is_whole = match["degrees"].isdigit() and not match["mark"]
        if not is_whole and not match["after"] and _MISTYPED.match(text, match.end()):
            degrees = math.nan
        sign = -1 if match["minus"] or word[:1] in ("S", "W", "南", "西") else 1
        axis = int(word[0] in "NS南北纬" or word.startswith("LAT")) if word else None
        angles.append(Angle(sign * degrees, axis, is_whole, bool(match["minutes"])))
    return angles
