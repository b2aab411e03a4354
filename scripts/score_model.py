"""Score a model on the val split of a YOLO data set, pooled and per video. For reporting, never for choosing."""

import argparse
from pathlib import Path

from crabmap.cli.console import one_line_errors
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from trainer.data.samples import read_yolo
from trainer.evaluate.scores import evaluate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder with images/val and labels/val")
parser.add_argument("--model", type=Path, help="in place of the starter")
options = parser.parse_args()

with one_line_errors():
    model, samples = load_model(options.model), read_yolo(options.data, "val")
    detector, videos = Detector(model, 0.001), sorted({sample.domain for sample in samples if len(sample.xyxy)})
    for name, group in [("pooled", samples), *((video, [s for s in samples if s.domain == video]) for video in videos)]:
        curve, boxes = evaluate(detector, group), sum(len(sample.xyxy) for sample in group)
        precision, recall = curve.at(model.info.threshold)
        print(f"{name}: {boxes} boxes, AP50 {curve.ap():.2f}, precision {precision:.2f}, recall {recall:.2f}")
