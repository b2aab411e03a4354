"""Tables with shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class FeatureTable:
    name: str
    kind: str
    """Of its shapes: Polygon or Point."""
    shapes: np.ndarray
    """In WGS-84 longitude and latitude."""
    columns: dict[str, np.ndarray]
    """Floats, with NaN for no data; integers; or text as objects."""
    title: str
    finding: str
    summary: dict[str, Any]
    colours: list[str | None] | None = None

    def rows(self) -> Iterator[dict[str, Any]]:
        for values in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            yield {name: None if value != value else value for name, value in zip(self.columns, values, strict=True)}
