"""A comparison as text, as CSV and as one HTML page."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from crabcore.files import write_csv
from crabcore.page import render_page
from crabcore.text import spreadsheet_text
from trainer.research.quality.measure import (
    FULL_REFERENCE,
    LOWER_IS_BETTER,
    METRICS,
    REFERENCE,
    Comparison,
    PicturePreview,
    QualityRow,
)

TITLES = {name: name.upper() for name in METRICS} | {"entropy": "Entropy", "uiconm": "UIConM", "time_ms": "ms"}
_DECIMALS = defaultdict(lambda: 3, mse=0, psnr=2, entropy=2, uicm=2, uism=2, niqe=2, time_ms=1)
_TABLE_2 = ("ssim", "psnr", "uciqe", "entropy", "niqe")
Table = dict[str, dict[str, float]]


def number(metric: str, value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{_DECIMALS[metric]}f}"


def means(rows: Iterable[QualityRow]) -> Table:
    """Average the rows by method.

    A picture for which some method has no value is left out for all, so that the means compare.
    """
    by_method = defaultdict(list)
    for row in rows:
        by_method[row.method].append(list(row.values.values()))
        names = list(row.values)
    values = np.array(list(by_method.values()))
    known = ~np.isnan(values)
    kept = known & (known | ~known.any(axis=1, keepdims=True)).all(axis=0)
    with np.errstate(invalid="ignore"):
        averages = np.where(kept, values, 0).sum(axis=1) / kept.sum(axis=1)
    return {
        method: dict(zip(names, own, strict=True)) for method, own in zip(by_method, averages.tolist(), strict=True)
    }


def columns_of(table: Table) -> list[str]:
    return [name for name in TITLES if any(not math.isnan(own.get(name, math.nan)) for own in table.values())]


def notes(comparison: Comparison, rows: list[QualityRow]) -> list[str]:
    paths = [path for _, path in comparison.pictures]
    lines = []
    if comparison.references:
        lines.append("MSE, PSNR, SSIM and PCQI are against the reference pictures.")
    elif comparison.methods:
        lines.append("MSE, PSNR, SSIM and PCQI are against the raw input, so they show the change and not its worth.")
    lines.append(f"NIQE uses {comparison.pristine.origin}.")
    if lacking := {row.file for row in rows if math.isnan(row.values["niqe"])}:
        lines.append(f"Pictures too small or too flat for NIQE, and left out of its means: {len(lacking)}.")
    for each in comparison.methods:
        if count := each.trained_on(paths):
            lines.append(f"{each.name} was trained on {count} of these pictures, which flatters it.")
    return lines


def as_text(table: Table) -> str:
    columns = columns_of(table)
    width = max(map(len, table))
    lines = [" " * width + "".join(f"{TITLES[name]:>8}" for name in columns)]
    lines += [f"{m:<{width}}" + "".join(f"{number(c, own[c]):>8}" for c in columns) for m, own in table.items()]
    return "\n".join(lines)


def write_rows(path: Path, rows: Sequence[QualityRow], **same: str) -> None:
    """Write the rows as CSV. `same` are further columns, with one value for all rows."""

    def cells(row: QualityRow) -> list[object]:
        values = ("" if math.isnan(value) else f"{value:.6g}" for value in row.values.values())
        return [spreadsheet_text(row.file), spreadsheet_text(row.method), *values, *same.values()]

    names = "".join(row.file + row.method for row in rows) + "".join(same.values())
    # Excel needs the mark to read other letters, and some other readers take it for part of the first name.
    write_csv(
        path, ["file", "method", *rows[0].values, *same], map(cells, rows), "utf-8" if names.isascii() else "utf-8-sig"
    )


def as_html(comparison: Comparison, rows: list[QualityRow]) -> str:
    sheets: dict[str, dict[str, dict[str, object]]] = defaultdict(dict)
    for row in rows:
        if row.shown:
            sheets[row.file][row.method] = _drawn(row.shown)
    for index, (file, _) in enumerate(comparison.pictures):
        if comparison.shows(index) and (reference := comparison.read(index)[1]) is not None:
            sheets[file][REFERENCE] = _drawn(PicturePreview.of(reference))
    table = means(rows)
    titles = dict(TITLES)
    if comparison.against == "raw input":
        titles |= {name: f"{TITLES[name]} to raw" for name in FULL_REFERENCE}
    return render_page(
        __package__,
        "report.html",
        count=len(comparison.pictures),
        notes=notes(comparison, rows),
        table=table,
        columns=columns_of(table),
        tables={file: {row.method: row.values for row in rows if row.file == file} for file in sheets},
        table_2=[name for name in _TABLE_2 if name in columns_of(table)],
        sheets=sheets,
        titles={
            name: f"{title}\N{NO-BREAK SPACE}{'↓' if name in LOWER_IS_BETTER else '↑'}"
            for name, title in titles.items()
        },
        number=number,
        best=_best,
    )


def _best(table: Table, metric: str) -> float:
    values = [own[metric] for own in table.values() if not math.isnan(own[metric])]
    if metric in LOWER_IS_BETTER:
        return min(values, default=math.nan)
    return max(values, default=math.nan)


def _drawn(shown: PicturePreview) -> dict[str, object]:
    """The histograms as lines in a box of 63 by 16. A clipped end is cut off, or it would flatten the rest."""
    heights = np.minimum(shown.histograms / max(shown.histograms[:, 1:-1].max(), 1), 1)
    lines = [" ".join(f"{x},{16 - 15.5 * y:.1f}" for x, y in enumerate(each.tolist())) for each in heights]
    return {"jpeg": base64.b64encode(shown.jpeg).decode(), "lines": lines}
