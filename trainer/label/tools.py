"""Proposals in the forms that CVAT and Label Studio import."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from edge.detect.detections import Detections
from trainer.data.formats.coco import MODEL_LABELLED


@dataclass(frozen=True)
class Proposal:
    """One picture's proposed boxes, and how uncertain they are."""

    name: str
    size_px: tuple[int, int]
    found: Detections
    uncertainty: float

    def boxes(self) -> Iterator[tuple[list[float], float, int]]:
        """Each one's x, y, width and height in pixels, its score and its class."""
        for (left, top, right, bottom), score, class_id in zip(
            self.found.xyxy.round(1).tolist(), self.found.scores.tolist(), self.found.class_ids.tolist(), strict=True
        ):
            yield [left, top, round(right - left, 1), round(bottom - top, 1)], round(score, 4), class_id


def coco(proposals: list[Proposal], classes: list[str], model: str) -> dict[str, Any]:
    """Return the proposals as CVAT's "COCO 1.0". Ids start at 1, since it reads category 0 as no label."""
    boxes = [(image_id, *box) for image_id, each in enumerate(proposals, 1) for box in each.boxes()]
    return {
        "info": {"description": f"{MODEL_LABELLED} by {model}"},
        "licenses": [],
        "categories": [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)],
        "images": [
            {"id": number, "file_name": each.name, "width": each.size_px[0], "height": each.size_px[1]}
            for number, each in enumerate(proposals, 1)
        ],
        "annotations": [
            {"id": number, "image_id": image_id, "category_id": class_id + 1, "bbox": xywh, "score": score}
            | {"area": round(xywh[2] * xywh[3], 1), "iscrowd": 0, "segmentation": []}
            for number, (image_id, xywh, score, class_id) in enumerate(boxes, 1)
        ],
    }


def label_studio_tasks(proposals: list[Proposal], classes: list[str], model: str, folder: str) -> list[dict[str, Any]]:
    """Return the proposals as Label Studio's tasks, which count in percent.

    They are predictions and not annotations, so that it knows nobody has checked them.
    """

    def regions(each: Proposal) -> Iterator[dict[str, Any]]:
        for number, (xywh, score, class_id) in enumerate(each.boxes()):
            percents = (100 * value / side for value, side in zip(xywh, each.size_px * 2, strict=True))
            yield {
                "id": f"box{number}",
                "type": "rectanglelabels",
                "from_name": "label",
                "to_name": "image",
                "original_width": each.size_px[0],
                "original_height": each.size_px[1],
                "image_rotation": 0,
                "score": score,
                "value": dict(zip(("x", "y", "width", "height"), percents, strict=True))
                | {"rotation": 0, "rectanglelabels": [classes[class_id]]},
            }

    version = f"{MODEL_LABELLED} by {model}"
    return [
        {
            "data": {"image": "/data/local-files/?d=" + quote(f"{folder}/images/{each.name}")},
            "predictions": [{"model_version": version, "score": 1 - each.uncertainty, "result": list(regions(each))}],
        }
        for each in proposals
    ]


def label_studio_config(classes: list[str]) -> str:
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in classes)
    return (
        '<View>\n  <Image name="image" value="$image"/>\n'
        f'  <RectangleLabels name="label" toName="image">\n{labels}  </RectangleLabels>\n</View>\n'
    )
