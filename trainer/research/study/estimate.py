"""How long the rest of a study will take, from a moment of each kind of work."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from edge.media.images import read_image
from edge.media.letterbox import fit
from trainer.data.augment import TileSource
from trainer.data.batches import TILE_SIZES_PX
from trainer.nets.precision import best_device
from trainer.research.quality.measure import metrics_of
from trainer.research.quality.niqe import open_pristine
from trainer.research.study.builtin import THRESHOLD_PICTURES, job_of
from trainer.research.study.cell_results import is_finished, read_result
from trainer.research.study.cells import Study, StudyCell
from trainer.research.study.data import StudyDataset
from trainer.research.study.detectors import BuiltinDetector, StudyDetector
from trainer.research.study.screening import QUALITY_PICTURES, samplings
from trainer.research.study.task import StudyTask, prepared_in
from trainer.research.study.treatments import RAW_METHOD, StudyMethod
from trainer.train import loop
from trainer.train.checkpoint import Checkpoint
from trainer.train.distributed import ProcessGroup
from trainer.train.scoring import match_network
from trainer.train.start import starting_network

_TRAINING_OVERHEAD_S = 4.0
"""Anchors, checkpoints and the export."""
_PICTURE_OVERHEAD_S = 0.01
"""Reading, keeping, and the other waters."""


@dataclass(frozen=True)
class TimeEstimate:
    """The seconds that one worker needs for the rest of a study."""

    screening_s: float
    tasks_s: list[float | None]
    """None for an outside detector of which no cell has finished."""


def costs(study: Study, cells: list[StudyCell], tasks: list[StudyTask], out: Path) -> TimeEstimate:
    @cache
    def picture_s(data: StudyDataset, method: StudyMethod, size_px: tuple[int, int]) -> float:
        raw = fit(read_image(data.samples[0].path), size_px)
        method.enhancement.build()(raw[:32, :32].copy())  # its first call loads libraries
        return _PICTURE_OVERHEAD_S + _timed(lambda: method.enhancement.build()(raw))

    screening_s = 0.0
    if left := [each for each in samplings(study) if not each.path(out).exists()]:
        raw = fit(read_image(left[0].data.samples[0].path), left[0].size_px)
        pristine = open_pristine(None)
        metrics_s = QUALITY_PICTURES * _timed(lambda: metrics_of(raw, raw, pristine))
        screening_s = sum(metrics_s + len(s.pictures) * picture_s(s.data, s.method, s.size_px) for s in left)

    @cache
    def external_s(detector: StudyDetector) -> float | None:
        done = [each for each in cells if each.arm.detector == detector and is_finished(each, out)]
        return max((read_result(each, out).training_s for each in done[:5]), default=None)

    paces: dict[object, tuple[float, float]] = {}
    enhanced = set()

    def task_s(task: StudyTask) -> float | None:
        cell = task.cells[0]
        detector = task.cells[0].arm.detector
        network = detector.trainer
        if not isinstance(network, BuiltinDetector):
            return external_s(detector)
        kind = (network.architecture, network.recipe.small_tiles, network.recipe.dmcl, detector.size_px)
        if kind not in paces:
            paces[kind] = _pace(cell, network)
        step_s, inference_s = paces[kind]
        steps = network.recipe_for(len(cell.split.train), detector.size_px, 0).steps or 0
        validation = min(len(cell.split.val or cell.split.train), THRESHOLD_PICTURES)
        inferences = min(validation, steps // 6) * (min(network.recipe.checks, steps // 100) + 1)
        inferences += sum(validation + len(each.split.test) for each in task.cells)
        total_s = _TRAINING_OVERHEAD_S + steps * step_s + inferences * inference_s
        which = (cell.data, cell.arm.treatment.train, detector.size_px)
        if which not in enhanced:
            enhanced.add(which)
            total_s += (1 + TileSource.waters) * len(cell.data.samples) * picture_s(*which)
        return total_s

    return TimeEstimate(screening_s, list(map(task_s, tasks)))


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    if seconds < 48 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.1f} days"


def _timed(work: Callable[[], object]) -> float:
    started_s = time.monotonic()
    work()
    return time.monotonic() - started_s


def _pace(cell: StudyCell, network: BuiltinDetector) -> tuple[float, float]:
    """Seconds for a step and for a picture. Steps go twice through the tile sizes, and the second time counts."""
    with tempfile.TemporaryDirectory() as scratch:
        job = job_of(cell, network, prepared_in(Path(scratch), RAW_METHOD.enhancement, cell.arm.detector.size_px))
        few = [sample for sample in job.data.train if sample.labels][:3]
        mix = replace(job.data, train=few).mix(job.prepared)
        cycle = min(len(TILE_SIZES_PX), job.recipe.steps or 1)
        net = starting_network(None, job.data.classes, mix, 0, 1, network.architecture, "coco")
        ends_s: list[float] = []
        recipe = replace(job.recipe, steps=2 * cycle + 1)
        checkpoint = Checkpoint(Path(scratch) / "pace.pt", "")
        group = ProcessGroup(best_device())

        def note(task: str, done: float) -> None:
            ends_s.append(time.monotonic())

        net, _ = loop.fit(net, mix, recipe, None, checkpoint, group, time.monotonic(), progress=note)
        match_network(net, few[:1], job.prepared)
        inference_s = _timed(lambda: match_network(net, few, job.prepared)) / len(few)
    return (ends_s[-2] - ends_s[cycle - 1]) / cycle, inference_s
