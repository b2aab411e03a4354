"""Tables with shapes, which every table and vector format writes alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maps.store.models import CountingModel

_LONGEST_TEXT_BYTES = 250
"""A Shapefile's limit."""


@dataclass(frozen=True)
class FeatureTable:
    """A table with one shape to each row, and the text that describes it."""

    name: str
    kind: str
    """The type of its shapes: Polygon, LineString or Point."""
    shapes: np.ndarray
    """In WGS-84 longitude and latitude."""
    columns: dict[str, np.ndarray]
    """Floats, with NaN for no data; integers; or text as objects."""
    title: str
    finding: str
    summary: dict[str, Any]
    colours: list[str | None] | None = None

    def rows(self) -> Iterator[dict[str, Any]]:
        """Each row by column name, with None for NaN."""
        for values in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            yield {name: None if value != value else value for name, value in zip(self.columns, values, strict=True)}


def model_columns(models: Sequence[CountingModel], count: int) -> dict[str, np.ndarray]:
    """The columns that name the models behind a count, the same in each of `count` rows."""
    labels = " + ".join(model.label for model in models).encode()[:_LONGEST_TEXT_BYTES].decode(errors="ignore")
    return {
        "model": np.full(count, labels, object),
        "starter": np.full(count, any(model.is_starter for model in models), np.int32),
    }
