"""Finding the rows of a table of feeding rates among its titles and notes."""

import csv
import re

from maps.farm import units

_TYPED_SEPARATOR = re.compile(r"\s*[,;\t|、]\s*|\s+(?=\d)")


def numeric_rows(text: str) -> list[tuple[int, list[str]]]:
    """The line number and the cells of each row that holds a number, from the heading on."""
    lines = text.splitlines()
    splits = [
        [next(csv.reader([line], delimiter=each, skipinitialspace=True), []) for line in lines] for each in "\t;|,"
    ]
    cells = max(splits, key=lambda split: sum(len(number_columns(row)) for row in split))
    rows = [(number, row) for number, row in enumerate(map(_retyped, cells), 1) if number_columns(row)]
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1]):
        del rows[0]
    others = {column for column, cell in enumerate(rows[0][1]) if units.heads_other_column(cell)} if rows else set()
    rows = [(number, ["" if column in others else cell for column, cell in enumerate(row)]) for number, row in rows]
    return [(number, row) for number, row in rows if number_columns(row)]


def number_columns(row: list[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if units.is_numeric(cell)]


def _retyped(row: list[str]) -> list[str]:
    """A row with no number in any cell may have been typed with another separator."""
    if number_columns(row):
        return row
    cells = _TYPED_SEPARATOR.split(",".join(row).strip().rstrip(","))
    return cells if len(cells) > 2 and all(map(units.is_numeric, cells[1:])) else row


def _is_title(row: list[str], below: list[str]) -> bool:
    """A title can hold a number too, but it has no temperatures under its left."""
    columns = number_columns(row)
    return len(columns) == 1 and columns[0] <= number_columns(below)[0]
