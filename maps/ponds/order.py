"""The order in which a person expects ponds: 2 before 10, and 二号 before 十号."""

import re
import unicodedata

_DIGITS = {letter: value for letters in ("〇一二三四五六七八九", "零一两") for value, letter in enumerate(letters)}
_POWERS = {"十": 10, "百": 100}
_NUMBER = re.compile(rf"(\d+|[{''.join([*_DIGITS, *_POWERS])}]+)")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A key for sorting, in which a number counts by its value, however it is written."""
    parts = _NUMBER.split(unicodedata.normalize("NFKC", name).casefold())
    return [_value(part) if index % 2 else part.strip() for index, part in enumerate(parts)], name


def _value(numeral: str) -> int:
    if numeral.isdecimal():
        return int(numeral)
    total = 0
    digits = 0
    for letter in numeral:
        if letter in _POWERS:
            total += (digits or 1) * _POWERS[letter]
            digits = 0
        else:
            digits = 10 * digits + _DIGITS[letter]
    return total + digits
