"""A check's answers as a YOLO data set."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageStat
from sqlalchemy import Connection, select

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_filled, staged_folder, write_csv
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.store import schema
from maps.store.answers import picture_of, read_answers
from maps.store.database import reading
from maps.store.location import Db

_TILE_PX = 160
_TILES = (4, 2)
_LEAST_SIDE_PX = 4


@dataclass(frozen=True)
class _LabelledPicture:
    effort_seq: int
    jpeg: bytes
    crabs_xyxy: list[list[float]]


@dataclass(frozen=True)
class TrainingSetSize:
    """The number of answers of each kind that went into a training set."""

    stretches: int
    sightings: int


def write_training_set(db: Db, out: Path, progress: Progress = silent) -> TrainingSetSize:
    """Write a YOLO data set of every sure answer whose picture the store still has."""
    refuse_filled(out)
    stretches: dict[str, list[_LabelledPicture]] = defaultdict(list)
    sightings: dict[str, list[_LabelledPicture]] = defaultdict(list)
    with reading(db) as connection:
        answers = read_answers(connection)
        videos = _videos(connection)
        for done, (subject, verdict) in enumerate(answers.items()):
            progress(tr("Reading the answers"), done / len(answers))
            if None in verdict.values():
                continue
            picture = picture_of(connection, subject)
            if picture is None:
                continue
            if subject.sighting_seq is None:
                counted = enumerate(picture.counted["crabs_xyxy"])
                boxes = [box for index, box in counted if index not in verdict["not_crabs"]] + verdict["missed_xyxy"]
                stretches[subject.survey_id].append(_LabelledPicture(subject.effort_seq, picture.jpeg, boxes))
            else:
                boxes = picture.boxes_xyxy if verdict["crab"] else []
                sightings[subject.survey_id].append(_LabelledPicture(subject.effort_seq, picture.jpeg, boxes))
    if not stretches and not sightings:
        message = tr("the store has no answers yet; do a field check on the page that `crabmap serve` shows")
        raise CrabmapError(Code.CHECK_EMPTY, message)

    domains = {}
    with staged_folder(out) as scratch:
        for survey_id in sorted(stretches.keys() | sightings.keys()):
            for kind_name, pictures in (("frame", stretches[survey_id]), ("sheet", [*_sheets(sightings[survey_id])])):
                for count, each in enumerate(pictures):
                    # The last number orders a trip's pictures in time, so that its end can be kept for validation.
                    name = f"{survey_id[:8]}_{kind_name}{count:03d}_{each.effort_seq:06d}"
                    _write(scratch, name, each)
                    domains[f"{name}.jpg"] = videos[survey_id]
        write_csv(scratch / "domains.csv", ["file", "domain"], domains.items())
        (scratch / "classes.txt").write_text("crab\n", encoding="utf-8")
    return TrainingSetSize(sum(map(len, stretches.values())), sum(map(len, sightings.values())))


def _videos(connection: Connection) -> dict[str, str]:
    """A name for each survey's footage, which two counts of the same footage share."""
    footage = schema.footage.c
    rows = connection.execute(select(footage.survey_id, footage.fingerprint).order_by(footage.camera.desc()))
    return {row.survey_id: f"trip-{row.fingerprint[:8]}" for row in rows}


def _sheets(crops: list[_LabelledPicture]) -> Iterator[_LabelledPicture]:
    """Training scales a picture to the network's width, so a sighting alone would become a giant."""
    crops = sorted(crops, key=lambda crop: crop.effort_seq)
    across, down = _TILES
    for first in range(0, len(crops), across * down):
        own = crops[first : first + across * down]
        boxes = []
        tiles = [Image.open(io.BytesIO(crop.jpeg)).convert("RGB") for crop in own]
        sheet = Image.new("RGB", (across * _TILE_PX, down * _TILE_PX), tuple(ImageStat.Stat(tiles[0]).median))
        for place, (crop, tile) in enumerate(zip(own, tiles, strict=True)):
            corner_px = (place % across * _TILE_PX, place // across * _TILE_PX)
            sheet.paste(tile, corner_px)
            boxes += [np.add(box, corner_px * 2).tolist() for box in crop.crabs_xyxy]
        jpeg = io.BytesIO()
        sheet.save(jpeg, "JPEG", quality=95)
        yield _LabelledPicture(own[0].effort_seq, jpeg.getvalue(), boxes)


def _write(folder: Path, name: str, picture: _LabelledPicture) -> None:
    size_px = np.tile(Image.open(io.BytesIO(picture.jpeg)).size, 2)
    boxes = np.reshape(picture.crabs_xyxy, (-1, 4)).clip(0, size_px)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= _LEAST_SIDE_PX] / size_px
    rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    labels = "".join("0 {:.5f} {:.5f} {:.5f} {:.5f}\n".format(*row) for row in rows)
    for path, content in ((f"images/{name}.jpg", picture.jpeg), (f"labels/{name}.txt", labels.encode())):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(content)
