"""The starters' recipes: stages of training, and then the verifier, its calibration and the thresholds."""

import copy
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from crabcore.files import write_bytes
from crabcore.progress import Progress, silent
from edge.detect.model_file import INPUT_SIZE_PX, ModelFile, ModelInfo
from trainer.data.augment import TileMix
from trainer.data.fingerprint import stable_repr
from trainer.data.provenance import TrainingProvenance
from trainer.data.samples import Sample
from trainer.evaluate.matching import LEAST_CONFIDENCE
from trainer.evaluate.scores import DetectionMetrics
from trainer.nets.architectures import FULL, SLIM
from trainer.nets.export import as_model_file, load_network
from trainer.nets.yolo import Yolo
from trainer.starter.folds import held_out
from trainer.starter.simulated import simulated_samples
from trainer.starter.sources import FIRST_THRESHOLD_SEED, FRAMES_PER_POND, StarterData, StarterDataSettings, gather
from trainer.starter.verifier import gather_pictures, with_fitted_verifier
from trainer.train.checkpoint import Checkpoint
from trainer.train.distributed import ProcessGroup
from trainer.train.imitate import student_of
from trainer.train.int8 import calibrated
from trainer.train.loop import fit
from trainer.train.recipe import Recipe
from trainer.train.scoring import match_network
from trainer.train.start import starting_network

_LEAST_PRECISION = 0.98
"""Of a detector alone, in simulated ponds. A crab that one frame misses is found in the next; a false stone stays."""


@dataclass(frozen=True)
class TrainingStage:
    """One stage of a starter's training."""

    name: str
    recipe: Recipe
    imitates: bool = False
    """Whether a new slim network learns from the one before."""
    every_scene: bool = False
    """Whether it also learns from the scenes that were held out."""


@dataclass(frozen=True)
class StarterPlan:
    """The stages, data and architecture that one starter is built from."""

    name: str
    stages: tuple[TrainingStage, ...]
    ingredients: StarterDataSettings = StarterDataSettings()  # noqa: RUF009
    architecture: str = SLIM
    verified: bool = False


FULL_STARTER = StarterPlan(
    "full",
    (TrainingStage("full", Recipe(8000, learning_rate=0.017, small_tiles=32, teacher="mobilenet")),),
    architecture=FULL,
)
SLIM_STARTER = StarterPlan(
    "slim",
    (
        TrainingStage("distilled", Recipe(14_000, seed=1, learning_rate=0.017), imitates=True),
        TrainingStage("slim", Recipe(11_160, seed=2, learning_rate=0.012)),
        TrainingStage("every-scene", Recipe(4426, seed=3, learning_rate=0.005), every_scene=True),
        TrainingStage("longer", Recipe(9873, seed=4, learning_rate=0.009), every_scene=True),
    ),
    verified=True,
)
STUDY_BASE = StarterPlan(
    "base",
    (TrainingStage("base", Recipe(8000, learning_rate=0.017, teacher="mobilenet")),),
    StarterDataSettings("none", ponds=40, other_animals=False),
)
"""For studies of the prawns and the urchins, which the starters have seen as background."""


def build_starter(
    plan: StarterPlan,
    init: ModelFile | None,
    underwater: list[Sample],
    public: Path | None,
    work: Path,
    group: ProcessGroup,
    progress: Progress = silent,
) -> Path:
    """Train and write a model into `work`. Run it again after an interruption."""
    path = work / f"{plan.name}.onnx"
    used = held_out(underwater)[0]
    data = group.leader_first(lambda: gather(used, public, plan.ingredients, work, progress))
    net = load_network(init) if init else None
    holdout_net = net
    run = stable_repr((plan, init and init.sha256))
    for stage in plan.stages:
        frames = underwater if stage.every_scene else used
        stage_data = group.leader_first(partial(gather, frames, public, plan.ingredients, work, progress))
        mix = stage_data.mix(plan.ingredients.enhancement, work)
        net = _run_stage(stage, net, plan.architecture, mix, run, work, group, progress)
        if not stage.every_scene:
            holdout_net = copy.deepcopy(net)
    if group.is_leader:
        assert net and holdout_net
        model = _export(plan, init, net, holdout_net, data, mix, underwater, work, progress)
        write_bytes(path, model.content)
    return path


def _export(
    plan: StarterPlan,
    init: ModelFile | None,
    net: Yolo,
    holdout_net: Yolo,
    data: StarterData,
    mix: TileMix,
    underwater: list[Sample],
    work: Path,
    progress: Progress,
) -> ModelFile:
    """Give the trained network its threshold, its INT8 ranges and its verifier.

    `holdout_net` is `net` as it was before it saw the scenes that were held out. `data` is without them too.
    """
    seeds = range(FIRST_THRESHOLD_SEED, FIRST_THRESHOLD_SEED + max(1, plan.ingredients.ponds // 8))
    ponds = simulated_samples(seeds, FRAMES_PER_POND, work / "frames", False, progress)
    info = _model_info(plan, net, mix)
    info.threshold = _threshold(DetectionMetrics(match_network(net, ponds, mix.prepared)))
    seen = TrainingProvenance.of([*underwater, *data.bottoms, *data.photographs], [])
    # The other data sets' scenes have names such as scene_001, which a user's own could have too.
    seen.videos = sorted({sample.domain for sample in underwater if not sample.domain.startswith("scene_")})
    info.trained_on["seen"] = (seen | TrainingProvenance.by(init) if init else seen).model_dump()
    info.trained_on["started_from"] = init and {"sha256": init.sha256, "data": init.info.trained_on.get("data", [])}
    info = calibrated(as_model_file(net, info), mix, [*ponds, *(s for s in underwater if s.labels)], progress)[0]
    model = as_model_file(net, info)
    if not plan.verified:
        return model
    pictures = gather_pictures(as_model_file(holdout_net, info), data, underwater, work, progress)
    return with_fitted_verifier(model, pictures, progress)


def _run_stage(
    stage: TrainingStage,
    net: Yolo | None,
    architecture: str,
    mix: TileMix,
    run: str,
    work: Path,
    group: ProcessGroup,
    progress: Progress,
) -> Yolo:
    """A finished stage is read back from its checkpoint. The group's processes share the stage's batch."""
    teacher = net if stage.imitates else None
    net = student_of(teacher, 1, stage.recipe.seed) if teacher else net
    tiles = min(500, 10 * (stage.recipe.steps or 0))
    net = net or starting_network(None, ["crab"], mix, stage.recipe.seed, tiles, architecture)
    if not teacher:  # an earlier stage may have frozen its backbone, of which only the edge filters stay fixed
        net.requires_grad_(True).get_submodule("backbone.conv1.0").requires_grad_(False)
    recipe = replace(stage.recipe, small_tiles=max(1, stage.recipe.small_tiles // group.size), checkpoint_s=60)
    sizes = [(source.name, len(source.samples)) for source in mix.sources]
    checkpoint = Checkpoint(work / "stages" / f"{stage.name}.pt", repr((run, sizes)))
    shown = (lambda _, done: progress(f"Training {stage.name}", done)) if group.is_leader else silent
    return fit(net.train(), mix, recipe, None, checkpoint, group, time.monotonic(), progress=shown, imitated=teacher)[0]


def _model_info(plan: StarterPlan, net: Yolo, mix: TileMix) -> ModelInfo:
    return ModelInfo(
        architecture=net.architecture,
        classes=["crab"],
        input_size_px=INPUT_SIZE_PX,
        threshold=LEAST_CONFIDENCE,
        enhancement=mix.prepared.enhancement,
        trained_on={
            "data": [source.name for source in mix.sources],
            "pictures": {source.name: len({each.path for each in source.samples}) for source in mix.sources},
            "cut-outs": {each.name: len(each.items) for each in mix.cutouts},
            "stages": [asdict(stage) for stage in plan.stages],
            "ingredients": asdict(plan.ingredients),
        },
    )


def _threshold(ponds: DetectionMetrics) -> float:
    curve = ponds.curve()
    precise = curve.scores[curve.precision >= _LEAST_PRECISION].min(initial=0.9)
    return float(np.clip(np.ceil(100 * precise) / 100, 0.01, 0.95))
