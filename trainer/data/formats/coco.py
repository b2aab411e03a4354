"""COCO: one JSON file per split."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.finder import PictureFinder
from trainer.data.formats.names import split_named_in
from trainer.data.formats.reading import (
    DatasetReading,
    LabelEntry,
    PixelFrame,
    label_json,
    label_text,
    pictures_in,
    turned_corners,
)
from trainer.data.samples import Label

MODEL_LABELLED = "model-labelled"
"""In a file's description, it marks boxes that no person has checked."""


class _Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    category_id: str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | Any = None
    iscrowd: bool | None = False
    attributes: Any = None


class _Category(BaseModel, coerce_numbers_to_str=True):
    id: str
    name: str


class _File(BaseModel):
    info: Any = None
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def is_coco(text: str) -> bool:
    """Whether JSON text holds COCO labels. One that is cut short still does, so that it gets its own message."""
    return '"images"' in text and ('"file_name"' in text or '"categories"' in text)


def is_proposal(path: Path) -> bool:
    return MODEL_LABELLED in label_text(path)


def read(root: Path, files: list[Path]) -> DatasetReading:
    reading = DatasetReading()
    find = PictureFinder(pictures_in(root, by_every_path=True))
    # A file that links also lead to is read once for each split that its paths name.
    distinct = {(path.resolve(), split_named_in(path.relative_to(root))): path for path in reversed(files)}
    for (_, split), path in sorted(distinct.items(), key=lambda item: item[1]):
        with reading.noting_faults(split):
            _read_file(reading, root, path, split, find)
    for (picture, split), count in Counter((entry.path, entry.split) for entry in reading.entries).items():
        if count > 1:
            reading.fault(f"{picture} is listed {count} times; give the one JSON file that should be read", split)
    return reading


def _read_file(reading: DatasetReading, root: Path, path: Path, split: str, find: PictureFinder) -> None:
    file = label_json(path, _File, "COCO")
    by_image = defaultdict(list)
    for annotation in file.annotations:
        by_image[annotation.image_id].append(annotation)
    image_ids = {image.id for image in file.images}
    if len(image_ids) < len(file.images):
        raise CrabmapError(Code.DATASET_INVALID, f"{path} gives two pictures the same id")
    if strays := by_image.keys() - image_ids:
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} has boxes for the image id {min(strays)}, which it does not list"
        )
    boxes = [annotation.bbox for annotation in file.annotations if annotation.bbox and any(annotation.bbox[2:])]
    if boxes and all(max(box) <= 1 for box in boxes):
        raise CrabmapError(Code.DATASET_INVALID, f"{path} has boxes in shares of the picture; COCO wants pixels")
    class_ids = {category.id: reading.class_id(category.name) for category in file.categories}
    for image in file.images:
        with reading.noting_faults(split):
            picture = find(image.file_name, path)
            where = f"{path}, for {image.file_name},"
            if picture is None:
                raise CrabmapError(
                    Code.DATASET_INVALID, f"{path} lists the picture {image.file_name}, which is missing"
                )
            frame = PixelFrame.of(picture, (image.width or 0, image.height or 0), path)
            own_split = split or split_named_in(picture.relative_to(root).parent)  # one file may serve every split
            entry = LabelEntry(picture, own_split, model_labelled=MODEL_LABELLED in str(file.info))
            reading.entries.append(entry)
            for annotation in by_image[image.id]:
                if annotation.category_id not in class_ids:
                    raise CrabmapError(
                        Code.DATASET_INVALID,
                        f"{where} uses the category {annotation.category_id}, which it does not list",
                    )
                _add(reading, entry, where, class_ids[annotation.category_id], annotation, frame)


def _add(
    reading: DatasetReading, entry: LabelEntry, where: str, class_id: int, annotation: _Annotation, frame: PixelFrame
) -> None:
    polygons = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    rings = [frame.shares(ring) for ring in polygons if isinstance(ring, list) and len(ring) > 5 and not len(ring) % 2]
    box = annotation.bbox or []
    if len(box) == 4 and min(box[2:]) >= 0 and (any(box) or not rings):
        corners_px = [box[0], box[1], box[0] + box[2], box[1] + box[3]]
        points = frame.shares(corners_px)
        # CVAT gives a turned box as it was before the turn. A mask or an outline is already where the animal is.
        angle_deg = _rotation_deg(annotation, where)
        if angle_deg and not isinstance(annotation.segmentation, dict):
            if rings and not _only_corners(np.vstack(rings), points):
                points = np.vstack(rings)
            else:
                points = frame.shares(turned_corners(corners_px, np.radians(angle_deg)))
    elif rings:
        points = np.vstack(rings)
    else:
        raise CrabmapError(Code.DATASET_INVALID, f"{where} has neither a box of x, y, width and height nor a polygon")
    # CVAT sets iscrowd on every single animal that was drawn with its brush, and gives those attributes too.
    if annotation.iscrowd and annotation.attributes is None:
        entry.crowds.append(Label(class_id, (*points.min(axis=0), *points.max(axis=0))))
    else:
        # Some tools write the box again as a four-cornered polygon, which is no mask.
        reading.add(entry, where, class_id, points, rings if sum(map(len, rings)) > 5 else [])


def _rotation_deg(annotation: _Annotation, where: str) -> float:
    rotation = annotation.attributes.get("rotation") if isinstance(annotation.attributes, dict) else None
    try:
        return float(rotation or 0)
    except (ValueError, TypeError, OverflowError) as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{where} has a rotation that is not a number of degrees") from error


def _only_corners(points: np.ndarray, corners: np.ndarray) -> bool:
    """Whether a polygon is just the upright box that has these two opposite corners."""
    return bool((np.abs(points[:, None] - corners).min(axis=1) < 0.005).all())
