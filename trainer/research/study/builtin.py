"""A cell with one of crabmap's own networks, through the code of `crabmap train`."""

import json
import time
from pathlib import Path

from crabcore.files import write_text
from edge.detect.model_file import load_model
from trainer.data.formats.reading import CHECKPOINT_NAME
from trainer.data.prepare import PreparedCache
from trainer.data.split import subsample
from trainer.evaluate.scores import DetectionMetrics
from trainer.nets.export import load_network
from trainer.nets.precision import best_device
from trainer.research.study.cell_results import CellResult
from trainer.research.study.cells import StudyCell
from trainer.research.study.detectors import BuiltinDetector
from trainer.train.data import TrainingData
from trainer.train.distributed import ProcessGroup
from trainer.train.run import TrainingJob, train_on
from trainer.train.scoring import match_network

MODEL_NAME = "model.onnx"
THRESHOLD_PICTURES = 300


def job_of(cell: StudyCell, network: BuiltinDetector, prepared: PreparedCache) -> TrainingJob:
    train = [sample for sample in cell.samples(cell.split.train) if not sample.crowds]
    data = TrainingData([cell.data.name], cell.data.classes, train, cell.samples(cell.split.val), [])
    recipe = network.recipe_for(len(train), prepared.size_px, cell.seed)
    return TrainingJob(data, prepared, recipe, network.init, network.architecture, int8=False)


def run_network(
    cell: StudyCell, network: BuiltinDetector, training: PreparedCache, testing: PreparedCache, folder: Path
) -> CellResult:
    record = folder / "training.json"
    job = job_of(cell, network, training)
    if not (record.exists() and (folder / MODEL_NAME).exists()):
        trained = train_on(job, folder, ProcessGroup(best_device()), time.monotonic())
        assert trained
        losses = [(int(row["step"]), round(sum(row.values()) - row["step"], 4)) for row in trained.history.losses]
        write_text(record, json.dumps({"losses": losses, "training_s": trained.history.spent_s}))
    (folder / CHECKPOINT_NAME).unlink(missing_ok=True)
    net = load_network(load_model(folder / MODEL_NAME)).to(best_device())
    nms_iou = cell.arm.detector.nms_iou
    validation = subsample(job.data.validation or job.data.train, THRESHOLD_PICTURES)
    threshold = DetectionMetrics(match_network(net, validation, testing, nms_iou)).curve().threshold()
    matched = match_network(net, cell.samples(cell.split.test), testing, nms_iou)
    return CellResult(matched, threshold, **json.loads(record.read_text(encoding="utf-8")))
