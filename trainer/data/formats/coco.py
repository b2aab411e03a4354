"""COCO: one JSON file per split."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.reading import (
    DatasetReading,
    LabelEntry,
    PictureFinder,
    PixelFrame,
    label_bytes,
    pictures_in,
    split_named_in,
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


def is_coco(path: Path) -> bool:
    """Whether a JSON file holds COCO labels. One that is cut short still does, so that it gets its own message."""
    text = label_bytes(path).replace(b"\0", b"")
    return b'"images"' in text and (b'"file_name"' in text or b'"categories"' in text)


def is_proposal(path: Path) -> bool:
    return MODEL_LABELLED.encode() in label_bytes(path)


def read(root: Path, files: list[Path]) -> DatasetReading:
    reading = DatasetReading()
    find = PictureFinder(pictures_in(root))
    for path in files:
        split = split_named_in(path.relative_to(root))
        with reading.noting_faults(split):
            _read_file(reading, path, split, find)
    for (picture, split), count in Counter((entry.path, entry.split) for entry in reading.entries).items():
        if count > 1:
            with reading.noting_faults(split):
                raise CrabmapError(
                    Code.DATASET_INVALID,
                    f"{picture} is listed {count} times; give the one JSON file that should be read",
                )
    return reading


def _parse(path: Path) -> _File:
    try:
        return _File.model_validate(json.loads(label_bytes(path)))
    except ValidationError as error:
        first = error.errors()[0]
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} is not COCO: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from error
    except UnicodeDecodeError as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except ValueError as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not valid JSON, or is cut short: {error}") from error


def _read_file(reading: DatasetReading, path: Path, split: str, find: PictureFinder) -> None:
    file = _parse(path)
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
            entry = LabelEntry(picture, split, model_labelled=MODEL_LABELLED in str(file.info))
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
        points = frame.shares([box[:2], np.add(box[:2], box[2:])])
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
