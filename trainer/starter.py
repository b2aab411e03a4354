"""The starter model's recipe. docs/detector.md describes the data and the result."""

from dataclasses import asdict, replace
from pathlib import Path

from crabcore.progress import Progress, silent
from edge.detect.detector import Detector
from edge.detect.model_file import ModelInfo, load_model
from edge.enhance import Enhancement
from trainer.data.augment import Source
from trainer.data.prepare import prepare
from trainer.data.samples import Sample, read_yolo
from trainer.data.simulated import simulated_samples
from trainer.evaluate.scores import evaluate
from trainer.nets.export import export_model
from trainer.nets.yolo import ARCHITECTURE
from trainer.train.loop import Recipe, train

INPUT_SIZE_PX = (640, 384)
# Seeds below a million are left for tests and users, as ponds that the model has never seen.
FIRST_TRAINING_SEED = 1_000_000
FIRST_THRESHOLD_SEED = 2_000_000
FRAMES_PER_POND = 30
FRAME_PRECISION = 0.99
"""High, since a crab that one frame misses is found in the next, while a false stone is false in all of them."""


def real_sources(data: Path) -> list[Source]:
    """The train splits of the public data sets."""
    seabed = read_yolo(data / "crabs-seabed", "train")
    prawns = read_yolo(data / "prawn-ponds", "train")
    return [
        Source("crabs-seabed, with crabs", [s for s in seabed if len(s.xyxy)], 0.07, scales=(0.45, 1.8)),
        Source("crabs-seabed, without", [s for s in seabed if not len(s.xyxy)], 0.08),
        Source("crabs-closeup", read_yolo(data / "crabs-closeup", "train"), 0.10, scales=(0.3, 0.6), until=0.8),
        Source("prawn-ponds, as background", [_as_background(s) for s in prawns], 0.06, scales=(0.5, 1.2)),
    ]


def _as_background(sample: Sample) -> Sample:
    return replace(sample, xyxy=sample.xyxy[:0], class_ids=sample.class_ids[:0])


def build_starter(real: list[Source], ponds: int, recipe: Recipe, work: Path, progress: Progress = silent) -> Path:
    """Train and write `work/model.onnx`. Run it again to carry on after an interruption."""
    enhancement = Enhancement.named("two-step")

    def simulated(first_seed: int, count: int, crowded: bool) -> list[Sample]:
        return simulated_samples(
            range(first_seed, first_seed + count), FRAMES_PER_POND, work / "frames", crowded, progress
        )

    sources = [
        replace(source, samples=prepare(source.samples, enhancement, INPUT_SIZE_PX, work / "prepared", progress))
        for source in [Source("pondsim", simulated(FIRST_TRAINING_SEED, ponds, crowded=True), 0.69), *real]
    ]
    net, _ = train(sources, 1, recipe, work / "checkpoint.pt", progress)

    info = ModelInfo(
        architecture=ARCHITECTURE,
        classes=["crab"],
        input_size_px=INPUT_SIZE_PX,
        threshold=0.001,
        enhancement=enhancement,
        trained_on={
            "pictures": {source.name: len(source.samples) for source in sources},
            "recipe": asdict(recipe),
        },
    )
    export_model(net, info, work / "unscored.onnx")
    set_aside = simulated(FIRST_THRESHOLD_SEED, max(1, ponds // 8), crowded=False)
    curve = evaluate(Detector(load_model(work / "unscored.onnx")), set_aside, progress)
    info.threshold = min(max(round(curve.threshold_for(FRAME_PRECISION), 2), 0.01), 0.99)
    precision, recall = curve.at(info.threshold)
    scores = {"ap50": curve.ap(), "precision": precision, "recall": recall}
    info.scores = {f"pondsim_set_aside_{name}": round(value, 3) for name, value in scores.items()}
    export_model(net, info, work / "model.onnx")
    return work / "model.onnx"
