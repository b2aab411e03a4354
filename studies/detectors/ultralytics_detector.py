"""YOLOv8 for `crabmap study`. Ultralytics is AGPL, and runs in an environment of your own: pip install ultralytics"""

import argparse
import json
import os
import shutil
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--model", default="yolov8l.pt", help="weights, which it downloads, or a .yaml to train from scratch"
)
parser.add_argument("--epochs", type=int, default=100)
parser.add_argument("--batch", type=int, default=5)
parser.add_argument("--set", action="append", default=[], metavar="KEY=JSON", help="any other of its training settings")
parser.add_argument("job", type=Path)
options = parser.parse_args()
job = json.loads(options.job.read_text(encoding="utf-8"))
work = Path(job["work"])
side_px = max(job["size_px"])
# No usage reports, no installing by itself, and no change to your own settings. It reads these as it is imported.
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(work))
from ultralytics import YOLO  # noqa: E402
from ultralytics.utils import USER_CONFIG_DIR  # noqa: E402

for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # nothing is drawn, so each cell need not download them
    (USER_CONFIG_DIR / font).touch()


def write_as_yolo(split: str) -> list[str]:
    """Write one split in YOLO's layout, and return the classes."""
    coco = json.loads(Path(job[split]).read_text(encoding="utf-8"))
    images = {image["id"]: image | {"lines": ""} for image in coco["images"]}
    for label in coco["annotations"]:
        image = images[label["image_id"]]
        left, top, width, height = label["bbox"]
        box = (left + width / 2, top + height / 2, width, height)
        shares = [value / image[side] for value, side in zip(box, ("width", "height") * 2, strict=True)]
        image["lines"] += " ".join(map(str, [label["category_id"] - 1, *shares])) + "\n"
    for kind in ("images", "labels"):
        (work / "data" / kind / split).mkdir(parents=True, exist_ok=True)
    for number, image in images.items():
        shutil.copyfile(image["file_name"], work / "data" / "images" / split / f"{number}.jpg")
        (work / "data" / "labels" / split / f"{number}.txt").write_text(image["lines"], encoding="utf-8")
    return [category["name"] for category in coco["categories"]]


trained = work / "trained.pt"
if not trained.exists():  # else this is another test of the same training
    write_as_yolo("val")
    data = {"path": str(work / "data"), "train": "images/train", "val": "images/val", "names": write_as_yolo("train")}
    (work / "data.yaml").write_text(json.dumps(data, ensure_ascii=False), encoding="utf-8")
    others = {key: json.loads(value) for key, _, value in (each.partition("=") for each in options.set)}
    place = {"data": work / "data.yaml", "project": work, "name": "run", "exist_ok": True, "plots": False}
    YOLO(options.model).train(
        **place, epochs=options.epochs, batch=options.batch, imgsz=side_px, seed=job["seed"], **others
    )
    (work / "run" / "weights" / "best.pt").replace(trained)
    shutil.rmtree(work / "data")

model = YOLO(trained)
found = []
for image in json.loads(Path(job["detect"]).read_text(encoding="utf-8"))["images"]:
    (result,) = model(image["file_name"], imgsz=side_px, conf=0.001, iou=job["nms_iou"], max_det=100, verbose=False)
    for left, top, right, bottom, score, class_id in result.boxes.data.tolist():
        box = [left, top, right - left, bottom - top]
        found.append({"image_id": image["id"], "category_id": int(class_id) + 1, "bbox": box, "score": score})
Path(job["out"]).write_text(json.dumps(found), encoding="utf-8")
