"""The rows of a `domains.csv`, as people type them and spreadsheets save them."""

import csv
import re
import unicodedata
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.names import PICTURE_SUFFIX
from trainer.data.formats.reading import label_lines

# Where a table has several, the first is taken.
_FILE_HEADINGS = ("file", "image", "picture", "path", "文件", "图片", "图像", "照片")
_DOMAIN_HEADINGS = ("domain", "域", "video", "视频", "来源", "pond", "池塘", "塘口", "塘号")
_SEPARATORS = ",;\t|，；、"
_ANY_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_SPACE_AFTER_PICTURE = re.compile(rf"({PICTURE_SUFFIX})[\s:：]+", re.IGNORECASE)
_SEPARATOR_AFTER_PICTURE = re.compile(rf"({PICTURE_SUFFIX})\s*[，；]", re.IGNORECASE)
_NOT_OF_HEADING = re.compile(r"[\s_]|(?:name|名称?|编号)$")
_AROUND_CELL = " \t\u3000\xa0\u200b“”，；、。"


def read_rows(path: Path) -> list[tuple[str, str]]:
    """Return each row's file and domain. The domain may be empty."""
    lines = label_lines(path)
    try:
        for start, line in enumerate(lines):
            for separator in (*_SEPARATORS, None):
                header = [
                    _NOT_OF_HEADING.sub("", unicodedata.normalize("NFKC", cell).lower())
                    for cell in _cells(line, separator)
                ]
                file = next((header.index(name) for name in _FILE_HEADINGS if name in header), None)
                domain = next((header.index(name) for name in _DOMAIN_HEADINGS if name in header), None)
                if file is not None and domain is not None:
                    rows = [_row(row, separator, len(header), (file, domain)) for row in lines[start + 1 :]]
                    return [row for row in rows if row[0]]
    except csv.Error as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not a table: {error}") from error
    raise CrabmapError(Code.DATASET_INVALID, f"{path} needs a header row with the columns file and domain")


def _cells(line: str, separator: str | None) -> list[str]:
    """With no separator, any will do, and so will spaces where there is no other."""
    if separator is None:
        if not _ANY_SEPARATOR.search(line):
            line = _SPACE_AFTER_PICTURE.sub(r"\1,", line, count=1)
        line = _ANY_SEPARATOR.sub(",", line) if _ANY_SEPARATOR.search(line) else ",".join(line.split())
    cells = next(csv.reader([line], delimiter=separator or ",", skipinitialspace=True), [])
    return [cell.strip(_AROUND_CELL) for cell in cells]


def _row(line: str, separator: str | None, width: int, columns: tuple[int, int]) -> tuple[str, str]:
    """A row that the header's separator leaves short was typed with another, such as a full-width comma."""
    cells = _cells(_SEPARATOR_AFTER_PICTURE.sub(rf"\1{separator or ','}", line), separator)
    if len(cells) < width or not all(cells[column] for column in columns):
        cells = max(cells, _cells(line, None), key=len)
    cells += [""] * width
    return cells[columns[0]], cells[columns[1]]
