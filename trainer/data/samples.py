"""Labelled pictures on disk."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

Outline = list[np.ndarray]
"""The rings of one animal's mask, as shares of the picture's width and height. Empty where only the box is known."""


def clear_of_edge(xyxy: ArrayLike) -> np.ndarray:
    """Whether each box, in shares of the picture's sides, holds an animal that the picture's edge does not cut."""
    return np.asarray((np.min(xyxy, axis=-1) > 0.004) & (np.max(xyxy, axis=-1) < 0.996))


@dataclass(frozen=True)
class Label:
    """One labelled animal: its class, its box and perhaps its outline."""

    class_id: int
    xyxy: tuple[float, float, float, float]
    """As shares of the width and height of the upright picture."""
    outline: Outline = field(default_factory=list)
    certainty: float = 1.0
    """Below 1 for a teacher's soft label."""


@dataclass(frozen=True)
class Sample:
    """A picture on disk, with its labels and its domain."""

    path: Path
    labels: list[Label]
    domain: str
    """The video or pond that it came from. A domain is never split between training and scoring."""
    model_labelled: bool = False
    crowds: list[Label] = field(default_factory=list)
    """Regions of animals too many to box. A detection there is neither right nor wrong."""

    @property
    def xyxy(self) -> np.ndarray:
        return np.array([label.xyxy for label in self.labels], float).reshape(-1, 4)

    @property
    def class_ids(self) -> np.ndarray:
        return np.array([label.class_id for label in self.labels], int)

    def as_background(self) -> "Sample":
        return replace(self, labels=[])
