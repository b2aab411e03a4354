"""Faster R-CNN or SSD for `crabmap study`. It runs in an environment of its own: pip install torchvision pycocotools"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
import torchvision
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.io import decode_image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="fasterrcnn_resnet50_fpn", help="any of torchvision's Faster R-CNNs and SSDs")
parser.add_argument("--from-scratch", action="store_true", help="do not download the COCO weights")
parser.add_argument("--epochs", type=int, default=100)
parser.add_argument("--patience", type=int, default=10, help="stop after so many epochs that do not beat the best")
parser.add_argument("--fixed", action="store_true", help="train on the validation pictures too, and keep the last")
parser.add_argument("--decay-after", type=int, default=10**6, help="the epoch after which the rate falls tenfold")
parser.add_argument("--batch", type=int, default=4)
parser.add_argument("--learning-rate", type=float, default=0.005)
parser.add_argument("job", type=Path)
options = parser.parse_args()
job = json.loads(options.job.read_text(encoding="utf-8"))
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
train, val, wanted = (COCO(job[name]) for name in ("train", "val", "detect"))
WARM_UP_STEPS = 100


def build() -> torch.nn.Module:
    two_stage = options.model.startswith("fasterrcnn")
    settings = {"score_thresh": 0.001, "nms_thresh": job["nms_iou"], "detections_per_img": 100}
    if two_stage:
        settings = {f"box_{name}": value for name, value in settings.items()}
        settings |= {"min_size": min(job["size_px"]), "max_size": max(job["size_px"])}
    fresh = torchvision.models.get_model(
        options.model, weights_backbone=None, num_classes=len(train.cats) + 1, **settings
    )
    if options.from_scratch:
        return fresh
    net = torchvision.models.get_model(options.model, weights="DEFAULT", **settings)
    if two_stage:
        net.roi_heads.box_predictor = fresh.roi_heads.box_predictor
    else:
        net.head.classification_head = fresh.head.classification_head
    return net


def picture(image: dict[str, Any]) -> torch.Tensor:
    return decode_image(image["file_name"], "RGB").to(device) / 255


def example(data: COCO, image: dict[str, Any]) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    pixels = picture(image)
    labels = data.imgToAnns[image["id"]]
    xywh = torch.tensor([label["bbox"] for label in labels], device=device).reshape(-1, 4)
    if torch.rand(1) < 0.5:
        pixels = pixels.flip(2)
        xywh[:, 0] = image["width"] - xywh[:, 0] - xywh[:, 2]
    classes = torch.tensor([label["category_id"] for label in labels], dtype=torch.long, device=device)
    return pixels, {"boxes": torchvision.ops.box_convert(xywh, "xywh", "xyxy"), "labels": classes}


@torch.no_grad()
def detect(net: torch.nn.Module, data: COCO) -> list[dict[str, Any]]:
    net.eval()
    found = []
    for image in data.imgs.values():
        own = net([picture(image)])[0]
        boxes = torchvision.ops.box_convert(own["boxes"], "xyxy", "xywh")
        for box, label, score in zip(boxes.tolist(), own["labels"].tolist(), own["scores"].tolist(), strict=True):
            found.append({"image_id": image["id"], "category_id": label, "bbox": box, "score": score})
    return found


def validate(net: torch.nn.Module) -> float:
    """mAP50-95, by which the domain paper selects."""
    if not (found := detect(net, val)):
        return 0.0
    scoring = COCOeval(val, val.loadRes(found), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return float(scoring.stats[0])


def save(value: object, path: Path) -> None:
    torch.save(value, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


torch.manual_seed(job["seed"])
net = build().to(device)
last = Path(job["work"]) / "last.pt"
best = Path(job["work"]) / "best.pt"
optimizer = torch.optim.SGD(net.parameters(), options.learning_rate, momentum=0.9, weight_decay=1e-4)
trained_on = [train, val] if options.fixed else [train]
images = [(data, image) for data in trained_on for image in data.imgs.values()]
epoch = 0
best_epoch = 0
best_score = -1.0
if last.exists():  # after a kill, or for another test of the same training
    weights, momenta, epoch, best_epoch, best_score = torch.load(last, device)
    net.load_state_dict(weights)
    optimizer.load_state_dict(momenta)

while epoch < options.epochs and epoch - best_epoch < options.patience:
    torch.manual_seed(1000 * job["seed"] + epoch)
    batches = [each for each in torch.randperm(len(images)).split(options.batch) if len(each) > 1]
    rate = options.learning_rate / (10 if epoch >= options.decay_after else 1)
    for step, batch in enumerate(batches, epoch * len(batches) + 1):
        optimizer.param_groups[0]["lr"] = rate * min(1, step / WARM_UP_STEPS)
        pictures, targets = zip(*(example(*images[index]) for index in batch), strict=True)
        loss = sum(net.train()(list(pictures), list(targets)).values())
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 10, error_if_nonfinite=True)
        optimizer.step()
    epoch += 1
    score = epoch if options.fixed else validate(net)
    if score >= best_score:
        best_epoch = epoch
        best_score = score
        save(net.state_dict(), best)
    save((net.state_dict(), optimizer.state_dict(), epoch, best_epoch, best_score), last)

net.load_state_dict(torch.load(best, device))
Path(job["out"]).write_text(json.dumps(detect(net, wanted)), encoding="utf-8")
