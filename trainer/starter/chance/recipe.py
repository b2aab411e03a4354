"""What the chance of detection is fitted to, and in what order. Finished clips and outcomes are kept on disk."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from crabcore.files import write_bytes
from crabcore.parallel import in_parallel
from crabcore.progress import Progress
from edge.count.chance import LEAST_CHANCE
from edge.count.fitted import FittedNetworks
from edge.detect.detector import Detector
from edge.detect.model_file import STARTERS, Detectability, load_model
from trainer.data.dataset import read_dataset
from trainer.starter.chance import fit, weed
from trainer.starter.chance.clips import FIRST_SEED, TruthClip, real_clip, saved_clip, simulated_clip
from trainer.starter.chance.outcomes import ClipOutcome, outcome_of
from trainer.starter.chance.strips import sprites_by_scene
from trainer.starter.sources import UNDERWATER_SETS, real_frames

_CLIPS = {"sim": 440, "real": 270}
_ANY_WATER_CLIPS = {"sim": 100, "real": 150}
"""The rest are in water that a farmer would survey in."""
_USUAL_WATER_PRIOR = 3.0
_ANY_WATER_PRIOR = 0.15
"""For real clips. Half of those in any water are behind veils that few people would survey through."""
_FRAMES_TAKEN = (1, 1, 1, 1, 1, 1, 2, 3)
_FOLDS = 4
_NEW_POND_ERRORS = {"slim": 0.1, "full": 0.25}
"""Of the ceiling's logarithm. The starters have learned from these clips' real crabs, and not from a user's."""


@dataclass(frozen=True)
class ChanceRecipe:
    """The settings of a fit.

    They say where the public data is, where work is kept, and what share of the usual amount is made.
    """

    public: Path
    work: Path
    share: float = 1.0


def fitted(recipe: ChanceRecipe, progress: Progress) -> tuple[FittedNetworks, list[str]]:
    """Fit all the networks. Also returns lines on how well they predict clips that were left out of the fit."""
    outcomes = {name: _outcomes(recipe, name, progress) for name in STARTERS}
    progress("Fitting", 0)
    exposure = fit.fit_exposure(outcomes["slim"])
    starters = {}
    lines = []
    for name, own in outcomes.items():
        by_clip = _left_out(own) if name == "slim" else [fit.log_exposures(exposure, each) for each in own]
        model = fit.fit_detectability(by_clip, own, _NEW_POND_ERRORS[name])
        starters[load_model(name).sha256[:16]] = model
        lines += [f"{name}, after {crabs} sightings: {scatter(model, by_clip, own, crabs)}" for crabs in (0, 10)]
    result = FittedNetworks(
        weed=fit.fit_weed(*_weed_blocks(recipe, progress)),
        exposure=exposure,
        optical_depth=fit.fit_optical_depth(outcomes["slim"]),
        starters=starters,
    )
    return result, lines


def scatter(model: Detectability, by_clip: Sequence[np.ndarray], outcomes: Sequence[ClipOutcome], after: int) -> str:
    """Describe the clips' densities about the truth, beyond counting noise, where a tenth or more is credited."""
    rows = []
    for logs, outcome in zip(by_clip, outcomes, strict=True):
        chances = fit.chances(model, logs, outcome)
        credited = (chances >= LEAST_CHANCE * fit.ceiling_in(model, outcome)) & (outcome.order >= after)
        if credited.mean() >= 0.1:
            rows.append(
                (outcome.sightings[credited].sum(), chances[credited].sum(), credited @ (chances - chances**2).clip(0))
            )
    seen, due, noise = np.array(rows).T
    deviation = np.sqrt(max(np.sum(((seen - due) ** 2 - noise) / due) / due.sum(), 0))
    return f"in {len(rows)} clips the density is off by {seen.sum() / due.sum() - 1:+.1%}, scattered by {deviation:.1%}"


def _left_out(outcomes: list[ClipOutcome]) -> list[np.ndarray]:
    """Each clip's log exposures, by a network that has not learned from it."""
    nets = [
        fit.fit_exposure([each for index, each in enumerate(outcomes) if index % _FOLDS != fold])
        for fold in range(_FOLDS)
    ]
    return [fit.log_exposures(nets[index % _FOLDS], each) for index, each in enumerate(outcomes)]


def _outcomes(recipe: ChanceRecipe, starter: str, progress: Progress) -> list[ClipOutcome]:
    """`full` has only a few numbers to fit, so a third of the clips is enough for it."""
    step = 1 if starter == "slim" else 3
    names = [(kind, index) for kind, count in _CLIPS.items() for index in range(0, round(count * recipe.share), step)]
    _crabs_and_bottoms(recipe)  # before the workers, so that each cut-out is made once
    outcomes = []
    for count, outcome in enumerate(in_parallel(partial(_outcome, recipe, starter), names), 1):
        if outcome:
            outcomes.append(outcome)
        progress(f"Counting clips with {starter}", count / len(names))
    return outcomes


def _outcome(recipe: ChanceRecipe, starter: str, name: tuple[str, int]) -> ClipOutcome | None:
    kind, index = name
    path = recipe.work / "clips" / f"{kind}{index}.o{starter}"
    if not path.exists():
        every = _FRAMES_TAKEN[index // 2 % len(_FRAMES_TAKEN)]
        write_bytes(path, pickle.dumps(outcome_of(_clip(recipe, kind, index), _detector(starter), every)))
    outcome: ClipOutcome | None = pickle.loads(path.read_bytes())
    if outcome and kind == "real":
        any_water = index < _ANY_WATER_CLIPS[kind]
        return replace(outcome, prior=_ANY_WATER_PRIOR if any_water else _USUAL_WATER_PRIOR)
    return outcome


def _clip(recipe: ChanceRecipe, kind: str, index: int) -> TruthClip:
    video = recipe.work / "clips" / f"{kind}{index}.mp4"
    if clip := saved_clip(video):
        return clip
    any_water = index < _ANY_WATER_CLIPS[kind]
    if kind == "real":
        return real_clip(FIRST_SEED + index, video, *_crabs_and_bottoms(recipe), 0.06 if any_water else 0.6)
    return simulated_clip(FIRST_SEED + index, video, 5 if any_water else 1.9)


@cache
def _detector(starter: str) -> Detector:
    return Detector(load_model(starter))


@cache
def _crabs_and_bottoms(recipe: ChanceRecipe) -> tuple[list[list[np.ndarray]], list[list[Path]]]:
    """Real crabs by scene, and real bottoms by kind. Silt is most like a pond's, so it is half of them."""
    sets = [real_frames([recipe.public / name]) for name in UNDERWATER_SETS]
    seabed, rov = ([sample.path for sample in frames if not sample.labels] for frames in sets)
    silt = [sample.path for sample in read_dataset(recipe.public / "bottom-silt").for_training()]
    scenes = sprites_by_scene([sample for frames in sets for sample in frames], recipe.work / "cut")
    return scenes, [silt, seabed, silt, rov, weed.weed_pictures(recipe.public)[1], silt]


def _weed_blocks(recipe: ChanceRecipe, progress: Progress) -> tuple[dict[str, np.ndarray], np.ndarray]:
    path = recipe.work / "weed.npz"
    if not path.exists():
        blocks, covered = weed.labelled_blocks(recipe.public, recipe.share, progress)
        np.savez(path, allow_pickle=False, covered=covered, **blocks)
    saved = dict(np.load(path))
    covered = saved.pop("covered")
    return saved, covered
