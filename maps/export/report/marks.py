"""The lines and labels of a small drawing, which the page writes as SVG and the PDF draws. Its y runs down."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class DrawnLines:
    """Lines in one style. With a `fill`, each is closed."""

    lines: list[np.ndarray]
    fill: str | None = None
    stroke: str | None = None
    width: float = 1.0

    @property
    def svg_path(self) -> str:
        end = "z" if self.fill else ""
        return "".join("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in line.tolist()) + end for line in self.lines)


@dataclass(frozen=True)
class DrawnLabel:
    """A line of text, with the y of its baseline."""

    x: float
    y: float
    text: str
    size: float
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = "#55626b"


@dataclass
class Sketch:
    """A drawing, in the order in which it is drawn. The labels come last."""

    shapes: list[DrawnLines] = field(default_factory=list)
    labels: list[DrawnLabel] = field(default_factory=list)


def box(left: float, top: float, right: float, foot: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, foot], [left, foot]])


def circle(x: float, y: float, radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])
