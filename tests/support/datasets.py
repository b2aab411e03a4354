"""Small data sets of white boxes and red discs on a mottled bottom, written as labelling tools write them."""

import json
from dataclasses import dataclass

import cv2
import numpy as np

from crabcore.files import write_bytes
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.media.images import write_image

SIZE_PX = (192, 128)
CLASSES = ["box", "disc"]


@dataclass
class Shot:
    stem: str
    split: str
    bgr: np.ndarray
    boxes: list
    """Class, left, top, right and bottom."""


def bottom(rng):
    return cv2.resize(rng.integers(10, 70, (16, 24, 3), np.uint8), SIZE_PX)


def shots(videos=6, frames=6, val_videos=2, classes=1, name="pond", seed=0):
    rng, made = np.random.default_rng(seed), []
    for video in range(videos):
        for frame in range(frames):
            bgr, boxes = bottom(rng), []
            for class_id in range(classes if frame % 6 != 5 else 0):
                x, y, width, height = rng.integers([4, 4, 28, 28], [36, 60, 56, 56]).tolist()
                x += 96 * ((class_id + frame) % 2)
                if class_id:
                    cv2.ellipse(bgr, ((x + width / 2, y + height / 2), (width, height), 0), (40, 40, 255), -1)
                else:
                    bgr[y : y + height, x : x + width] = 255
                boxes.append((class_id, x, y, x + width, y + height))
            split = "val" if video >= videos - val_videos else "train"
            made.append(Shot(f"{name}{video}_frame{frame:03d}", split, bgr, boxes))
    return made


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def yolo_lines(shot):
    width, height = SIZE_PX
    return "".join(
        f"{c} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} {(x2 - x1) / width} {(y2 - y1) / height}\n"
        for c, x1, y1, x2, y2 in shot.boxes
    )


def as_yolo(root, made, split=True):
    for shot in made:
        folder = shot.split if split else ""
        write_image(root / "images" / folder / f"{shot.stem}.png", shot.bgr)
        write(root / "labels" / folder / f"{shot.stem}.txt", yolo_lines(shot))
    write(root / "classes.txt", "\n".join(CLASSES))
    return root


def coco_of(made, file_name="{}.png"):
    boxes = [(number, box) for number, shot in enumerate(made) for box in shot.boxes]
    return {
        "images": [
            {"id": number, "file_name": file_name.format(shot.stem), "width": SIZE_PX[0], "height": SIZE_PX[1]}
            for number, shot in enumerate(made)
        ],
        "categories": [{"id": 7 + number, "name": name} for number, name in enumerate(CLASSES)],
        "annotations": [
            {"id": number, "image_id": image, "category_id": 7 + c, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for number, (image, (c, x1, y1, x2, y2)) in enumerate(boxes, 1)
        ],
    }


def as_coco(root, made, file_name="{}.png"):
    for split in ("train", "val"):
        own = [shot for shot in made if shot.split == split]
        write(root / "annotations" / f"instances_{split}2017.json", json.dumps(coco_of(own, file_name)))
        for shot in own:
            write_image(root / f"{split}2017" / f"{shot.stem}.png", shot.bgr)
    return root


def voc_of(boxes, size_px=SIZE_PX):
    objects = "".join(
        f"<object><name>{CLASSES[c]}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>"
        f"<ymax>{y2}</ymax></bndbox></object>"
        for c, x1, y1, x2, y2 in boxes
    )
    size = "<size><width>{}</width><height>{}</height></size>".format(*size_px)
    return f"<annotation><filename>stale.jpg</filename>{size}{objects}</annotation>"


def as_voc(root, made):
    for shot in made:
        write_image(root / "JPEGImages" / f"{shot.stem}.png", shot.bgr)
        if shot.boxes:
            write(root / "Annotations" / f"{shot.stem}.xml", voc_of(shot.boxes))
    for name, splits in {"train": ["train"], "val": ["val"], "trainval": ["train", "val"]}.items():
        write(root / "ImageSets" / "Main" / f"{name}.txt", "\n".join(s.stem for s in made if s.split in splits))
    return root


def labelme_of(shapes, picture="a.png", size_px=SIZE_PX):
    sizes = {"imageHeight": size_px[1], "imageWidth": size_px[0]}
    return {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": picture, "imageData": None} | sizes


def as_labelme(root, made):
    for shot in made:
        shapes = [
            {"label": CLASSES[c], "points": [[x1, y1], [x2, y2]], "group_id": None, "shape_type": "rectangle"}
            for c, x1, y1, x2, y2 in shot.boxes
        ]
        write_image(root / shot.split / f"{shot.stem}.png", shot.bgr)
        write(root / shot.split / f"{shot.stem}.json", json.dumps(labelme_of(shapes, f"{shot.stem}.png")))
    return root


def export_model(net, info, path):
    from trainer.nets.export import as_model_file  # the boat's tests run without torch

    write_bytes(path, as_model_file(net, info).content)


def small_starter(path):
    """The starter's weights for pictures of this size, so that scoring is quick."""
    from trainer.nets.export import load_network

    starter = load_model()
    changes = {"input_size_px": SIZE_PX, "enhancement": Enhancement.named("none"), "trained_on": {}, "int8_ranges": {}}
    export_model(load_network(starter), starter.info.model_copy(update=changes), path)
    return path
