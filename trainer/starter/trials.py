"""Short runs that each change one ingredient of the starter, scored on train videos that they never see."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from crabcore.progress import Progress, silent
from trainer.data.samples import Sample
from trainer.evaluate.scores import Pool
from trainer.nets.precision import best_device
from trainer.starter.recipe import CRAB_VIDEOS_LEFT_OUT, STAGES, Stage, crab_free_videos, run_stage
from trainer.starter.sources import Ingredients
from trainer.train.recipe import Recipe
from trainer.train.scoring import match_network
from trainer.train.team import Team

_RECIPE = Recipe(200, seed=5, learning_rate=0.007)
_UNTAUGHT = replace(STAGES[0], name="untaught-base", recipe=replace(STAGES[0].recipe, teacher=None))
_CHANGES = {
    "reference": (_RECIPE, Ingredients()),
    "another-seed": (replace(_RECIPE, seed=6), Ingredients()),
    "dinov2": (replace(_RECIPE, teacher="dinov2"), Ingredients()),
    "no-enhancement": (_RECIPE, Ingredients(enhancement="none")),
    "gentle": (_RECIPE, Ingredients(gentle=True)),
    "no-drawn": (_RECIPE, Ingredients(drawn=False)),
    "no-pasted": (_RECIPE, Ingredients(pasted=False)),
    "no-closeups": (_RECIPE, Ingredients(closeups=False)),
    "no-simulated": (_RECIPE, Ingredients(simulated=False)),
    "no-negatives": (_RECIPE, Ingredients(negatives=False)),
    "soft-labels": (_RECIPE, Ingredients(soft_labels=True)),
}
TRIALS = {"base": [STAGES[0]], "untaught-base": [_UNTAUGHT]} | {
    name: [_UNTAUGHT, Stage(f"trial-{name}", *change)] for name, change in _CHANGES.items()
}


def run_trial(
    name: str, crabs: list[Sample], public: Path, work: Path, progress: Progress = silent
) -> dict[str, float]:
    """AP50: pooled, as the mean over videos, and of each."""
    left_out, net = {*CRAB_VIDEOS_LEFT_OUT, *crab_free_videos(crabs, 4)}, None
    used = [sample for sample in crabs if sample.domain not in left_out]
    for stage in (
        untaught,
        Stage(f"trial-{name}", recipe, Ingredients(**changes)),
    ):
        net, mix = run_stage(stage, net, used, public, work, Team(best_device()), progress)
    assert net
    matched = match_network(net, [sample for sample in crabs if sample.domain in left_out], mix.prepared)
    videos = {video: Pool([m for m in matched if m.sample.domain == video]).ap() for video in CRAB_VIDEOS_LEFT_OUT}
    return {"pooled": Pool(matched).ap(), "mean": float(np.mean(list(videos.values()))), **videos}
