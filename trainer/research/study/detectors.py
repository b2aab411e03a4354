"""The detectors that a study's `[[detector]]` tables stand for."""

import hashlib
import os
import shutil
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.model_file import INPUT_SIZE_PX, STARTERS, ModelFile, load_model
from trainer.data.batches import PIXELS_PER_TILE
from trainer.nets.architectures import architecture_named, short_name
from trainer.research.study.settings import StudyDetectorSettings, located
from trainer.train.recipe import FINE_TUNING_RATE, FROM_SCRATCH_RATE, Recipe, input_size

_DEFAULT_STEPS = 2000


@dataclass(frozen=True)
class BuiltinDetector:
    """One of crabmap's own networks, with the recipe that trains it."""

    architecture: str
    init: ModelFile | None = field(repr=False)
    init_sha256: str
    recipe: Recipe
    epochs: float | None = None

    def recipe_for(self, pictures: int, size_px: tuple[int, int], seed: int) -> Recipe:
        """Return the recipe for one cell.

        An epoch is as many pixels as the pictures hold, since the network is shown crops.
        """
        per_epoch = pictures * size_px[0] * size_px[1] / (self.recipe.small_tiles * PIXELS_PER_TILE)
        steps = max(1, round(self.epochs * per_epoch)) if self.epochs else self.recipe.steps
        return replace(self.recipe, steps=steps, seed=seed)


@dataclass(frozen=True)
class ExternalDetector:
    """A command that trains and runs somebody else's detector."""

    argv: tuple[str, ...]
    folder: Path = field(repr=False)
    files_sha256: str
    """Of the files that it names, so that an edited script trains again."""


@dataclass(frozen=True)
class StudyDetector:
    """A detector that a study compares, under its name in the report."""

    name: str
    trainer: BuiltinDetector | ExternalDetector
    size_px: tuple[int, int]
    nms_iou: float

    @property
    def validates(self) -> bool:
        """Else the schedule is fixed, and the validation domains are trained on too."""
        return isinstance(self.trainer, ExternalDetector) or self.trainer.recipe.checks > 0


def open_detectors(tables: list[StudyDetectorSettings], folder: Path) -> list[StudyDetector]:
    found = []
    for table in tables:
        found += _external(table, folder) if table.command else _builtin(table, folder)
    names = [each.name for each in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise CrabmapError(Code.STUDY_INVALID, f"two detectors are both called {twice[0]}; give one a name")
    return found


def _builtin(table: StudyDetectorSettings, folder: Path) -> list[StudyDetector]:
    if table.network:
        starts = [_start(name, table.init, folder) for name in table.network]
    else:
        starts = [_start(None, table.init, folder)]
    found = []
    for (architecture, init), box_loss, anchors, dmcl, nms_iou in product(
        starts, table.box_loss, table.anchors, table.dmcl, table.nms_iou
    ):
        recipe = Recipe(
            table.steps or _DEFAULT_STEPS,
            learning_rate=table.learning_rate or (FINE_TUNING_RATE if init else FROM_SCRATCH_RATE),
            small_tiles=table.batch,
            checks=table.checks,
            box_loss=box_loss,
            anchors=anchors,
            dmcl=dmcl,
        )
        name = [table.name] if table.name else []
        if len(starts) > 1 or not table.name:
            name.append(short_name(architecture))
        if table.box_loss != ["diou"]:
            name.append(box_loss)
        if table.anchors != ["auto"]:
            name.append(f"{anchors} anchors")
        if dmcl:
            name.append("DMCL")
        if len(table.nms_iou) > 1:
            name.append(f"NMS {nms_iou:g}")
        size_px = init.info.input_size_px if init else INPUT_SIZE_PX
        if table.size:
            size_px = input_size(table.size)
        network = BuiltinDetector(architecture, init, init.sha256 if init else "", recipe, table.epochs)
        found.append(StudyDetector(", ".join(name), network, size_px, nms_iou))
    return found


def _start(network: str | None, init: str | None, folder: Path) -> tuple[str, ModelFile | None]:
    """With no `init`, a network starts from its starter if it has one."""
    architecture = architecture_named(network or "slim")
    init = init or (short_name(architecture) if short_name(architecture) in STARTERS else "none")
    if init.lower() == "none":
        return architecture, None
    model = load_model(init if init.lower() in STARTERS else located(init, folder), folder)
    if network and model.info.architecture != architecture:
        raise CrabmapError(
            Code.STUDY_INVALID,
            f"{init} holds the network {short_name(model.info.architecture)}, so it cannot start {network}",
        )
    return architecture_named(model.info.architecture), model


def _external(table: StudyDetectorSettings, folder: Path) -> list[StudyDetector]:
    argv = tuple(os.path.expanduser(os.path.expandvars(argument)) for argument in table.command)  # noqa: PTH111
    if not shutil.which(folder / argv[0]) and not shutil.which(argv[0]):
        raise CrabmapError(
            Code.STUDY_INVALID, f"the detector {table.name} runs {argv[0]}, and there is no such program"
        )
    files = [folder / part for argument in argv for part in argument.split("=") if os.path.isfile(folder / part)]  # noqa: PTH113
    digest = hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files)).hexdigest()
    size_px = input_size(table.size) if table.size else INPUT_SIZE_PX
    several = len(table.nms_iou) > 1
    return [
        StudyDetector(
            f"{table.name}, NMS {nms_iou:g}" if several else table.name,
            ExternalDetector(argv, folder.absolute(), digest),
            size_px,
            nms_iou,
        )
        for nms_iou in table.nms_iou
    ]
