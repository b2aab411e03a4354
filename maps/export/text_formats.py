"""CSV, GeoJSON and KML, which need no GDAL."""

import html
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from shapely.geometry import mapping

from crabcore.files import atomic_path, write_csv, write_text
from crabcore.page import render_page
from crabcore.text import spreadsheet_text
from maps.export.tables import FeatureTable

_KML_TYPES = {"f": "double", "i": "int", "O": "string"}


def write_table_csv(table: FeatureTable, path: Path) -> None:
    texts = {text for column in table.columns.values() if column.dtype == object for text in column.tolist()}
    write_rows_csv(path, list(table.columns), (row.values() for row in table.rows()), texts)


def write_rows_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], texts: Iterable[str]) -> None:
    """Write rows for a spreadsheet. `texts` are the users' own words among them, which settle the encoding."""
    safe = ([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    # Excel reads Chinese only after a byte order mark, and many scripts trip over one.
    write_csv(path, header, safe, "utf-8" if all(text.isascii() for text in texts) else "utf-8-sig")


def write_geojson(table: FeatureTable, path: Path) -> None:
    """Write RFC 7946 GeoJSON: WGS-84, longitude first, rings anticlockwise. It is streamed, since a season is large."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "summary": {json.dumps(table.summary)}, "features": [')
        for index, (shape, row) in enumerate(zip(table.shapes, table.rows(), strict=True)):
            properties = {name: value for name, value in row.items() if name not in ("lat", "lon")}
            feature = {"type": "Feature", "geometry": mapping(shape), "properties": properties}
            file.write(("," if index else "") + "\n" + json.dumps(feature, ensure_ascii=False))
        file.write(f'\n], "description": {json.dumps(table.finding, ensure_ascii=False)}}}\n')


def write_kml(table: FeatureTable, path: Path) -> None:
    colours = table.colours or [None] * len(table.shapes)
    text = render_page(
        "maps.export",
        "map.kml",
        table=table,
        description=html.escape(table.finding),  # twice in all, since Google Earth reads it as HTML
        fields={name: _KML_TYPES[column.dtype.kind] for name, column in table.columns.items()},
        styles=sorted({colour[1:] for colour in colours if colour}),
        marks=zip(table.shapes, table.rows(), colours, strict=True),
    )
    write_text(path, text)
