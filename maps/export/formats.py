"""Checking a request for a file, and choosing its writer by the file's extension."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.languages import check_language
from crabcore.translation import Message
from maps.export import gdal, text_formats
from maps.export.tables import FeatureTable

_Result = TypeVar("_Result")
Writer = Callable[[_Result, Path, str | None], None]
"""Writes a result to a path, in a language. With none, a page follows its reader's browser and the rest are English."""

TABLE_WRITERS: dict[str, Callable[[FeatureTable, Path], None]] = {
    ".csv": text_formats.write_table_csv,
    ".geojson": text_formats.write_geojson,
    ".kml": text_formats.write_kml,
    ".gpkg": gdal.write_geopackage,
    ".shp": gdal.write_shapefile,
}


@dataclass(frozen=True)
class FileFormats(Generic[_Result]):
    """The formats in which one kind of result can be written."""

    writers: Mapping[str, Writer[_Result]]
    """By extension, in the order in which a refusal lists them."""
    refusal: Message
    """The template for any other extension, with `{name}` and `{suffixes}`."""

    def check(self, path: Path, language: str | None) -> None:
        if path.suffix.lower() not in self.writers:
            values = {"name": path.name, "suffixes": ", ".join(self.writers)}
            raise CrabmapError(Code.OUTPUT_REFUSED, Message(self.refusal.template, values))
        check_language(language)

    def write(self, result: _Result, path: Path, language: str | None) -> None:
        self.check(path, language)
        self.writers[path.suffix.lower()](result, path, language)


def table_writers(
    table_of: Callable[[_Result, str | None], FeatureTable], suffixes: Iterable[str] = TABLE_WRITERS
) -> dict[str, Writer[_Result]]:
    """Writers, by extension, for a result that `table_of` turns into a table."""

    def write(result: _Result, path: Path, language: str | None) -> None:
        TABLE_WRITERS[path.suffix.lower()](table_of(result, language), path)

    return dict.fromkeys(suffixes, write)
