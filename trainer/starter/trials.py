"""Short runs that each change one ingredient of the starter, scored on train videos that they never see."""

from dataclasses import replace
from pathlib import Path
from typing import Any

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
TRIALS: dict[str, dict[str, Any]] = {
    "reference": {},
    "another-seed": {"seed": 6},
    "no-enhancement": {"enhancement": "none"},
    "no-drawn": {"drawn": False},
    "no-pasted": {"pasted": False},
    "no-closeups": {"closeups": False},
    "closeups-as-published": {"taught_closeups": False},
    "no-simulated": {"simulated": False},
    "no-negatives": {"negatives": False},
    "soft-labels": {"soft_labels": True},
    "mobilenet": {"teacher": "mobilenet"},
    "dinov2": {"teacher": "dinov2"},
}


def run_trial(
    name: str, crabs: list[Sample], public: Path, work: Path, progress: Progress = silent
) -> dict[str, float]:
    """AP50 after 200 more steps from a shared base. Only the MobileNet trial's base had a teacher."""
    changes = dict(TRIALS[name])
    recipe = replace(_RECIPE, **{key: changes.pop(key) for key in ("teacher", "seed") if key in changes})
    untaught = replace(STAGES[0], name="untaught-base", recipe=replace(STAGES[0].recipe, teacher=None))
    left_out, net = {*CRAB_VIDEOS_LEFT_OUT, *crab_free_videos(crabs, 4)}, None
    used = [sample for sample in crabs if sample.domain not in left_out]
    for stage in (
        STAGES[0] if name == "mobilenet" else untaught,
        Stage(f"trial-{name}", recipe, Ingredients(**changes)),
    ):
        net, mix = run_stage(stage, net, used, public, work, Team(best_device()), progress)
    assert net
    matched = match_network(net, [sample for sample in crabs if sample.domain in left_out], mix.prepared)
    videos = {video: Pool([m for m in matched if m.sample.domain == video]).ap() for video in CRAB_VIDEOS_LEFT_OUT}
    return {"pooled": Pool(matched).ap(), "mean": float(np.mean(list(videos.values()))), **videos}
