"""Labelled pictures on disk."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.errors import CrabmapError
from edge.media.images import IMAGE_SUFFIXES, find_files


@dataclass(frozen=True)
class Sample:
    path: Path
    xyxy: np.ndarray
    """As shares of the picture's width and height."""
    class_ids: np.ndarray
    domain: str
    """The video or pond that it came from. A domain is never split between training and scoring."""


def read_yolo(root: Path, split: str) -> list[Sample]:
    """Read `images/SPLIT` and `labels/SPLIT`. Without a `domains.csv`, each picture is its own domain."""
    domains = {}
    if (root / "domains.csv").exists():
        with (root / "domains.csv").open(encoding="utf-8-sig", newline="") as file:
            domains = {row["file"]: row["domain"] for row in csv.DictReader(file)}
    images, samples = root / "images" / split, []
    for path in find_files(images, IMAGE_SUFFIXES):
        labels = root / "labels" / split / path.relative_to(images).with_suffix(".txt")
        lines = labels.read_text(encoding="utf-8-sig").splitlines() if labels.exists() else []
        rows = [line.split() for line in lines if line.strip()]
        try:
            table = np.array(rows, float).reshape(len(rows), 5)
        except ValueError as error:
            raise CrabmapError(f"{labels} has a line that is not 'class x y width height'") from error
        centres, halves = table[:, 1:3], table[:, 3:] / 2
        xyxy = np.hstack([centres - halves, centres + halves]).clip(0, 1)
        samples.append(Sample(path, xyxy, table[:, 0].astype(int), domains.get(path.name, path.stem)))
    if not samples:
        raise CrabmapError(f"there are no pictures in {images}")
    return samples
