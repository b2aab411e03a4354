"""A cell with somebody else's detector: a command that trains and returns COCO detections."""

import json
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_text
from edge.detect.detections import Detections
from edge.media.letterbox import size_of
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Sample
from trainer.evaluate.matching import match
from trainer.evaluate.scores import DetectionMetrics
from trainer.research.study.cell_results import CellResult
from trainer.research.study.cells import StudyCell
from trainer.research.study.detectors import ExternalDetector

_Side = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _CocoDetection(BaseModel):
    image_id: int
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, _Side, _Side]
    score: float = Field(ge=0, le=1)


def run_command(
    cell: StudyCell, command: ExternalDetector, training: PreparedCache, testing: PreparedCache, folder: Path
) -> CellResult:
    split = cell.split
    classes = cell.data.classes
    started_s = time.monotonic()
    asked = cell.samples(split.val + split.test)  # the validation pictures choose the threshold
    files = {
        "train": _coco([s for s in cell.samples(split.train) if not s.crowds], training, classes),
        "val": _coco(cell.samples(split.val), training, classes),
        "detect": _coco([sample.as_background() for sample in asked], testing, classes),
    }
    for name, content in files.items():
        write_text(folder / f"{name}.json", json.dumps(content))
    detections_path = folder / "detections.json"
    detections_path.unlink(missing_ok=True)
    work = folder / "work"
    work.mkdir(exist_ok=True)
    job = {name: str(folder / f"{name}.json") for name in files} | {"work": str(work), "out": str(detections_path)}
    settings = {
        "format_version": 1,
        "seed": cell.seed,
        "size_px": training.size_px,
        "nms_iou": cell.arm.detector.nms_iou,
    }
    write_text(folder / "job.json", json.dumps(settings | job, indent=2))

    log = folder / "log.txt"
    with log.open("wb") as log_file:
        argv = [*command.argv, str(folder / "job.json")]
        ended = subprocess.run(argv, cwd=command.folder, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file)
    if ended.returncode or not detections_path.exists():
        lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        last = lines[-1][:200] if lines else ""
        how = f"ended with status {ended.returncode}" if ended.returncode else "wrote no detections"
        raise CrabmapError(Code.TRAINING_FAILED, f"its command {how}: {last} (see {log})")
    matched = list(map(match, asked, _read(detections_path, files["detect"]["images"], len(classes))))
    threshold = DetectionMetrics(matched[: len(split.val)]).curve().threshold()
    return CellResult(matched[len(split.val) :], threshold, [], time.monotonic() - started_s)


def _coco(samples: list[Sample], prepared: PreparedCache, classes: list[str]) -> dict[str, Any]:
    images = []
    annotations = list[dict[str, Any]]()
    for number, sample in enumerate(samples, 1):
        size_px = size_of(prepared.picture(sample.path))
        width, height = size_px
        images.append({"id": number, "file_name": str(prepared.file(sample.path)), "width": width, "height": height})
        for class_id, (left, top, right, bottom) in zip(sample.class_ids, sample.xyxy * (size_px * 2), strict=True):
            box = {"bbox": [left, top, right - left, bottom - top], "area": (right - left) * (bottom - top)}
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": int(class_id) + 1}
            annotations.append(ids | box | {"iscrowd": 0})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}


def _read(path: Path, images: list[dict[str, Any]], class_count: int) -> list[Detections]:
    """In shares of each picture's sides."""
    try:
        found = TypeAdapter(list[_CocoDetection]).validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise CrabmapError(
            Code.TRAINING_FAILED, f"{path} is not a list of COCO detections: {where} {first['msg']}"
        ) from error
    rows = defaultdict(list)
    for each in found:
        if not (1 <= each.image_id <= len(images) and 1 <= each.category_id <= class_count):
            raise CrabmapError(
                Code.TRAINING_FAILED,
                f"{path} has image_id {each.image_id} with category_id {each.category_id}; "
                f"they run from 1 to {len(images)} and from 1 to {class_count}",
            )
        left, top, width, height = each.bbox
        rows[each.image_id].append([left, top, left + width, top + height, each.score, each.category_id - 1])
    tables = [np.reshape(rows[image["id"]], (-1, 6)) for image in images]
    return [
        Detections(table[:, :4], table[:, 4], table[:, 5].astype(int)).rescaled(
            (image["width"], image["height"]), (1, 1)
        )
        for table, image in zip(tables, images, strict=True)
    ]
