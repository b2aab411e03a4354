"""LabelMe and X-AnyLabeling: one JSON file of shapes per picture."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.per_picture import PictureLabels, read_per_picture
from trainer.data.formats.reading import DatasetReading, LabelEntry, PixelFrame, label_json

_POINT_COUNTS = {
    "rectangle": (2, 4),
    "circle": (2,),
    "mask": (2, 4),
    "rotation": (4,),
    "oriented_rectangle": (4,),
    "quadrilateral": (4,),
    "cuboid": (8,),
}
"""Of the shapes that enclose an animal, other than polygons. A turned box's points are already turned."""
_NOT_BOXES = {"point", "points", "line", "linestrip"}
NOT_ANIMALS = {"__ignore__", "_background_"}


class _Shape(BaseModel, coerce_numbers_to_str=True):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None
    group_id: str | None = None

    @property
    def kind(self) -> str:
        return (self.shape_type or "polygon").lower()  # the first versions drew only polygons


class _File(BaseModel):
    shapes: list[_Shape]
    picture_name: str | None = Field(None, alias="imagePath")
    picture_data: str | None = Field(None, alias="imageData")
    width_px: float | None = Field(None, alias="imageWidth")
    height_px: float | None = Field(None, alias="imageHeight")


def is_labelme(text: str) -> bool:
    """Whether JSON text holds LabelMe's labels. The picture's name comes late, so a file cut short may lack it."""
    return '"shapes"' in text and any(key in text for key in ('"imagePath"', '"shape_type"', '"flags"'))


def read(root: Path, files: list[Path]) -> DatasetReading:
    unboxed = set[Path]()
    reading = read_per_picture(root, files, partial(_parse, unboxed))
    reading.entries = [entry for entry in reading.entries if entry.path not in unboxed]
    return reading


def _parse(unboxed: set[Path], path: Path) -> PictureLabels:
    file = label_json(path, _File, "LabelMe")
    return PictureLabels(file.picture_name or "", partial(_read_shapes, unboxed, path, file), bool(file.picture_data))


def _read_shapes(unboxed: set[Path], path: Path, file: _File, reading: DatasetReading, entry: LabelEntry) -> None:
    frame = PixelFrame.of(entry.path, (file.width_px or 0, file.height_px or 0), path)
    animals = defaultdict[tuple[int, str | int], list[_Shape]](list)
    others = Counter[str]()
    for number, shape in enumerate(file.shapes):
        if shape.kind in _NOT_BOXES or shape.label in NOT_ANIMALS:
            others[f"{shape.kind} '{shape.label}'"] += 1
        elif not shape.label.strip():
            raise CrabmapError(Code.DATASET_INVALID, f"{path} has a shape with no label")
        else:
            # Shapes with the same label and group are parts of one animal, as where weed lies across it.
            animals[reading.class_id(shape.label), shape.group_id or number].append(shape)
    for (class_id, group), shapes in animals.items():
        parts = [frame.shares(_points_px(shape, path)) for shape in shapes]
        rings = [part for part, shape in zip(parts, shapes, strict=True) if shape.kind == "polygon"]
        reading.add(entry, str(path), class_id, np.vstack(parts), rings if sum(map(len, rings)) > 4 else [])
        if len(parts) - len(rings) > 1:
            reading.warn(f"{path} has {len(parts)} shapes of group_id {group}, which count as one animal", entry.split)
    if others:
        listed = ", ".join(f"{count} {name}" for name, count in others.items())
        if animals:
            reading.warn(f"{path} has shapes that are not boxes, which are left out: {listed}", entry.split)
        else:
            unboxed.add(entry.path)  # it may show an animal, so it must not be learned as empty
            reading.warn(
                f"{path} has only shapes that are not boxes, so its picture is left out: {listed}", entry.split
            )


def _points_px(shape: _Shape, path: Path) -> np.ndarray:
    points = np.array(shape.points)
    if shape.kind != "polygon" and shape.kind not in _POINT_COUNTS:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} has a shape of the unknown type {shape.kind}")
    if not (len(points) > 2 if shape.kind == "polygon" else len(points) in _POINT_COUNTS[shape.kind]):
        raise CrabmapError(Code.DATASET_INVALID, f"{path} has a {shape.kind} of {len(points)} points; draw it again")
    if shape.kind == "circle":  # its centre, and a point on its rim
        return np.asarray(points[0] + np.array([[-1], [1]]) * np.hypot(*(points[1] - points[0])))
    return points
