"""`crabmap train`: from data sets to a model file."""

import hashlib
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import scratch_place, write_bytes
from crabcore.progress import Progress, silent
from edge.count.detectability import CROPS_PER_CRAB, LEAST_CRABS
from edge.detect.model_file import INPUT_SIZE_PX, NMS_IOU, ModelFile, ModelInfo, load_model
from edge.enhance import Enhancement
from trainer.data.augment import TileMix
from trainer.data.fingerprint import stable_repr
from trainer.data.formats.reading import CHECKPOINT_NAME
from trainer.data.prepare import PreparedCache
from trainer.data.provenance import TrainingProvenance
from trainer.data.samples import Sample
from trainer.data.split import subsample
from trainer.evaluate.matching import LEAST_CONFIDENCE
from trainer.evaluate.scores import DetectionMetrics
from trainer.nets.architectures import ARCHITECTURES, SLIM
from trainer.nets.export import as_model_file, load_network
from trainer.nets.yolo import Yolo
from trainer.train.checkpoint import Checkpoint
from trainer.train.curves import write_curves
from trainer.train.data import TrainingData, training_data
from trainer.train.detectability import detectability_on
from trainer.train.distributed import ProcessGroup, join_process_group
from trainer.train.history import TrainingHistory
from trainer.train.imitate import student_of
from trainer.train.int8 import CALIBRATION_PICTURES, calibrated
from trainer.train.loop import fit
from trainer.train.recipe import Recipe
from trainer.train.scoring import match_network
from trainer.train.start import starting_network
from trainer.train.verify import seconds_per_crop, with_verifier

DEFAULT_ENHANCEMENT = "two-step"
_EXPORT_S = 3.0
_STEPS_PER_MINUTE = 200
"""Roughly, on two cores. It only sizes the checks, so that they take a small part of a run."""
_CROPS_RANGE = (120, 20_000)
_CROPS_PER_MINUTE = 80
"""What the verifier looks at, which takes a fifteenth of a run on two cores."""
_CALIBRATED_CRABS_PER_MINUTE = 10
_MOST_CALIBRATED_CRABS = 300


@dataclass(frozen=True)
class TrainingJob:
    """The data, the recipe and the starting network of one run."""

    data: TrainingData
    prepared: PreparedCache
    recipe: Recipe
    init: ModelFile | None
    architecture: str = SLIM
    distil: bool = False
    nms_iou: float = NMS_IOU
    int8: bool = True
    """Whether to try the finished network in INT8."""
    verifier_from: ModelFile | None = None
    """The model whose verifier's network is to be given a last layer for this detector."""


@dataclass(frozen=True)
class TrainingResult:
    """A finished run's model file and history."""

    path: Path
    info: ModelInfo
    history: TrainingHistory


def train(
    datasets: Sequence[Path],
    out: Path,
    recipe: Recipe,
    init: ModelFile | None,
    enhancement: Enhancement | None = None,
    *,
    architecture: str = SLIM,
    distil: bool = False,
    jerlov: bool = False,
    verifier: bool | None = None,
    size_px: tuple[int, int] | None = None,
    nms_iou: float = NMS_IOU,
    started_s: float | None = None,
    progress: Progress = silent,
    tell: Callable[[str], None] = lambda line: None,
) -> TrainingResult | None:
    """Write `out/model.onnx`. The same call carries on after a kill. Only torchrun's leader returns a result.

    `architecture` is for a run with no `init`. With `distil`, a slim network learns to imitate `init`.
    By default there is a `verifier` if `init` has one. Else it is the default starter's.
    """
    started_s = time.monotonic() if started_s is None else started_s
    scratch_place(out)
    if (out / "model.onnx").exists() and not (out / CHECKPOINT_NAME).exists():
        raise CrabmapError(Code.OUTPUT_REFUSED, f"{out} already holds a model; choose another folder")
    if distil and recipe.dmcl:
        raise CrabmapError(Code.OPTION_INVALID, "--dmcl trains the backbone and --distil freezes it; choose one")
    enhancement = enhancement or (init.info.enhancement if init else Enhancement.named(DEFAULT_ENHANCEMENT))
    size_px = size_px or (init.info.input_size_px if init else INPUT_SIZE_PX)
    prepared = PreparedCache(enhancement, size_px, out / ".prepared", jerlov)
    with join_process_group() as group:
        data = training_data(datasets, progress if group.is_leader else silent)
        job = TrainingJob(
            data, prepared, recipe, init, architecture, distil, nms_iou, verifier_from=_donor(init, verifier)
        )
        trained = train_on(job, out, group, started_s, progress, tell)
    if trained:
        shutil.rmtree(prepared.cache, ignore_errors=True)
    return trained


def train_on(
    job: TrainingJob,
    out: Path,
    group: ProcessGroup,
    started_s: float,
    progress: Progress = silent,
    tell: Callable[[str], None] = lambda line: None,
) -> TrainingResult | None:
    """Do what `train` does, for a caller who has split the pictures."""
    data = job.data
    prepared = job.prepared
    init = job.init
    minutes = job.recipe.minutes or (job.recipe.steps or 0) / _STEPS_PER_MINUTE
    recipe = replace(job.recipe, checks=min(max(int(2 * minutes), 2), job.recipe.checks))
    validation = subsample(data.validation or data.train, int(np.clip(30 * minutes, 12, 300)))
    seen = TrainingProvenance.of(data.train, data.validation)
    start = init.sha256 if init else job.architecture
    settings = (recipe, prepared.enhancement, prepared.size_px, prepared.jerlov, start, job.distil, group.size)
    checkpoint = Checkpoint(out / CHECKPOINT_NAME, _fingerprint((settings, data.classes, seen), data))
    if group.is_leader:
        resumes = checkpoint.read() is not None
        for line in [*_last_notes(data.notes), _opening_line(data, resumes, str(group.device), group.size)]:
            tell(line)
    mix = data.mix(prepared)
    teacher = _teacher(init, data.classes, prepared.enhancement) if job.distil else None
    if teacher:
        net = student_of(teacher, len(data.classes), recipe.seed)
    else:
        tiles = int(np.clip(60 * minutes, 20, 400))
        net = starting_network(init, data.classes, mix, recipe.seed, tiles, job.architecture, recipe.anchors)

    def score(candidate: Yolo) -> float:
        return DetectionMetrics(match_network(candidate, validation, prepared)).ap()

    def report(history: TrainingHistory) -> None:
        write_curves(history, out)
        step, ap50 = history.checks[-1]
        tell(f"Step {step}: AP50 {ap50:.3f} on the validation pictures")

    most_crops = int(np.clip(_CROPS_PER_MINUTE * minutes, *_CROPS_RANGE))
    most_crabs = min(int(_CALIBRATED_CRABS_PER_MINUTE * minutes), _MOST_CALIBRATED_CRABS)
    closing_s = _closing_s(job, net, len(validation), most_crops, most_crabs) if recipe.minutes else 0
    shown = progress if group.is_leader else silent
    scorer = score if recipe.checks else None
    net, history = fit(net, mix, recipe, scorer, checkpoint, group, started_s, closing_s, shown, report, teacher)
    if not group.is_leader:
        return None

    info = _model_info(job, net, recipe, history, seen)
    model = _export(job, net, info, mix, validation, most_crops, progress, tell)
    if most_crabs >= LEAST_CRABS:
        model = model.revised(detectability=detectability_on(model, data.validation, most_crabs, progress))
    write_bytes(out / "model.onnx", model.content)
    return TrainingResult(out / "model.onnx", model.info, history)


def _closing_s(job: TrainingJob, net: Yolo, validation_count: int, most_crops: int, most_crabs: int) -> float:
    """Estimate the time that the work after the last step will take."""
    pictures = 3 * validation_count + CALIBRATION_PICTURES
    seconds = _EXPORT_S + pictures * _seconds_per_picture(net, job.data, job.prepared)
    if job.verifier_from:
        seconds += (most_crops + CROPS_PER_CRAB * most_crabs) * seconds_per_crop(job.verifier_from)
    return seconds


def _export(
    job: TrainingJob,
    net: Yolo,
    info: ModelInfo,
    mix: TileMix,
    validation: list[Sample],
    most_crops: int,
    progress: Progress,
    tell: Callable[[str], None],
) -> ModelFile:
    """Make the model file, with its INT8 ranges, its verifier, its threshold and its scores."""
    data = job.data
    if job.int8:
        info, metrics = calibrated(as_model_file(net, info), mix, validation, progress)
    else:
        metrics = DetectionMetrics(match_network(net, validation, job.prepared, job.nms_iou))
    info.threshold = metrics.curve().threshold()
    model = as_model_file(net, info)
    if job.verifier_from:
        verified = with_verifier(model, job.verifier_from, data.train, validation, most_crops, progress)
        if verified:
            model, metrics = verified
        else:
            tell("The verifier is left out, as it does not help on the validation pictures")
    threshold = metrics.curve().threshold()
    figures = metrics.figures(threshold) if data.validation else {}
    scores = {f"set_aside_{name}": round(value, 3) for name, value in figures.items() if np.isfinite(value)}
    return model.revised(threshold=threshold, scores=scores)


def _donor(init: ModelFile | None, wanted: bool | None) -> ModelFile | None:
    if init and init.info.verifier:
        return None if wanted is False else init
    return load_model() if wanted else None


def _model_info(
    job: TrainingJob, net: Yolo, recipe: Recipe, history: TrainingHistory, seen: TrainingProvenance
) -> ModelInfo:
    data = job.data
    prepared = job.prepared
    init = job.init
    ran = {"steps": history.steps, "kept_step": history.best_check[0]}
    return ModelInfo(
        architecture=net.architecture,
        classes=data.classes,
        input_size_px=prepared.size_px,
        threshold=LEAST_CONFIDENCE,
        nms_iou=job.nms_iou,
        enhancement=prepared.enhancement,
        trained_on={
            "data": data.names,
            "pictures": {"trained": len(data.train), "model-labelled": sum(s.model_labelled for s in data.train)},
            "recipe": asdict(recipe) | ran | {"distilled": job.distil, "jerlov": prepared.jerlov},
            "started_from": init and {"sha256": init.sha256, "data": init.info.trained_on.get("data", [])},
            "seen": (seen | TrainingProvenance.by(init) if init else seen).model_dump(),
        },
    )


def _teacher(init: ModelFile | None, classes: list[str], enhancement: Enhancement) -> Yolo:
    if init is None:
        raise CrabmapError(Code.OPTION_INVALID, "distilling needs a trained model to imitate; give it as --init")
    if [name.casefold() for name in init.info.classes] != [name.casefold() for name in classes]:
        known = ", ".join(init.info.classes)
        wanted = ", ".join(classes)
        raise CrabmapError(
            Code.OPTION_INVALID, f"{init.path} finds {known}, so it cannot teach {wanted}; train it on this data first"
        )
    if ARCHITECTURES.get(init.info.architecture, ARCHITECTURES[SLIM]).backbone is not ARCHITECTURES[SLIM].backbone:
        raise CrabmapError(
            Code.OPTION_INVALID,
            f"{init.path} is a {init.info.architecture}; only a ShuffleNetV2 network can teach a slim one",
        )
    if enhancement != init.info.enhancement:
        raise CrabmapError(
            Code.OPTION_INVALID, f"{init.path} can teach only after its own enhancement; leave out --enhancement"
        )
    return load_network(init)


def _fingerprint(settings: object, data: TrainingData) -> str:
    digest = hashlib.sha256(stable_repr(settings).encode())
    for sample in data.train + data.validation:
        digest.update(sample.xyxy.tobytes() + sample.class_ids.tobytes())
    return digest.hexdigest()


def _last_notes(notes: list[str]) -> list[str]:
    """The last ones are about the whole run."""
    return notes if len(notes) <= 8 else [f"`crabmap check` lists {len(notes) - 8} more remarks", *notes[-8:]]


def _opening_line(data: TrainingData, resumes: bool, device: str, processes: int) -> str:
    verb = "Resuming" if resumes else "Training"
    place = f"{device} in {processes} processes" if processes > 1 else device
    classes = ", ".join(data.classes)
    return (
        f"{verb} on {place}: {len(data.train)} pictures of {classes}, with {len(data.validation)} more for validation"
    )


def _seconds_per_picture(net: Yolo, data: TrainingData, prepared: PreparedCache) -> float:
    match_network(net, data.validation[:1], prepared)  # the first is slow
    start_s = time.monotonic()
    count = len(match_network(net, data.validation[-3:], prepared))
    return (time.monotonic() - start_s) / count
