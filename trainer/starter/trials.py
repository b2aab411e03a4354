"""Short runs that each change one ingredient of the starter, scored on train videos that they never see."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from crabcore.progress import Progress, silent
from trainer.data.samples import Sample
from trainer.evaluate.scores import Pool
from trainer.nets.precision import best_device
from trainer.starter.recipe import Stage, crab_free_videos, run_stage
from trainer.starter.sources import Ingredients
from trainer.train.recipe import Recipe
from trainer.train.scoring import match_network
from trainer.train.team import Team

CRAB_VIDEOS_LEFT_OUT = ("vid_000035", "vid_000116", "vid_000442", "vid_000443", "vid_000446")
"""Of `crabs-seabed` train."""
_RECIPE, _USUAL = Recipe(200, seed=5, learning_rate=0.007), Ingredients(gentle=False, mud=False)
_UNTAUGHT = Stage("untaught-base", Recipe(2000), _USUAL)
_TAUGHT = Stage("taught-base", Recipe(2000, teacher="mobilenet"), _USUAL)
_CHANGES = {
    "reference": (_RECIPE, _USUAL),
    "another-seed": (replace(_RECIPE, seed=6), _USUAL),
    "dinov2": (replace(_RECIPE, teacher="dinov2"), _USUAL),
    "no-enhancement": (_RECIPE, replace(_USUAL, enhancement="none")),
    "gentle": (_RECIPE, replace(_USUAL, gentle=True)),
    "no-drawn": (_RECIPE, replace(_USUAL, drawn=False)),
    "no-pasted": (_RECIPE, replace(_USUAL, pasted=False)),
    "no-closeups": (_RECIPE, replace(_USUAL, closeups=False)),
    "no-simulated": (_RECIPE, replace(_USUAL, simulated=False)),
    "no-negatives": (_RECIPE, replace(_USUAL, negatives=False)),
    "soft-labels": (_RECIPE, replace(_USUAL, soft_labels=True)),
}
TRIALS = {stage.name: [stage] for stage in (_UNTAUGHT, _TAUGHT)} | {
    name: [_UNTAUGHT, Stage(f"trial-{name}", *change)] for name, change in _CHANGES.items()
}


def run_trial(
    name: str, crabs: list[Sample], public: Path, work: Path, progress: Progress = silent
) -> dict[str, float]:
    """AP50: pooled, as the mean over videos, and of each."""
    left_out, net = {*CRAB_VIDEOS_LEFT_OUT, *crab_free_videos(crabs, 4)}, None
    used = [sample for sample in crabs if sample.domain not in left_out]
    for stage in TRIALS[name]:
        net, mix = run_stage(stage, net, used, public, work, Team(best_device()), progress)
    assert net
    matched = match_network(net, [sample for sample in crabs if sample.domain in left_out], mix.prepared)
    videos = {video: Pool([m for m in matched if m.sample.domain == video]).ap() for video in CRAB_VIDEOS_LEFT_OUT}
    return {"pooled": Pool(matched).ap(), "mean": float(np.mean(list(videos.values()))), **videos}
