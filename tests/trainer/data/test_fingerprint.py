"""Checkpoints and a study's cells are found by hashes of these texts, so a renamed class must not change them."""

from pathlib import Path

import pytest

from trainer.data.fingerprint import stable_repr
from trainer.data.provenance import TrainingProvenance
from trainer.research.learn.run import LearningSettings
from trainer.research.study.detectors import BuiltinDetector, ExternalDetector
from trainer.starter.recipe import StarterPlan, TrainingStage
from trainer.train.recipe import Recipe

RECIPE = (
    "Recipe(steps=1, minutes=None, seed=0, learning_rate=0.02, weight_decay=0.05, small_tiles=16, checks=10, "
    "patience=4, teacher=None, checkpoint_s=30, box_loss='diou', anchors='auto', dmcl=False)"
)


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (TrainingProvenance(videos=["a"]), "Seen(videos=['a'], pictures=[], set_aside=[])"),
        (LearningSettings(), "Course(steps=1000, width=64, side_px=96, batch=4, seed=0)"),
        (ExternalDetector(("a",), Path(), "b"), "Command(words=('a',), files_sha256='b')"),
        (
            BuiltinDetector("a", None, "b", Recipe(1)),
            f"Network(architecture='a', init_sha256='b', recipe={RECIPE}, epochs=None)",
        ),
        (
            StarterPlan("a", (TrainingStage("b", Recipe(1)),), architecture="c"),
            f"Plan(name='a', stages=(Stage(name='b', recipe={RECIPE}, imitates=False, every_scene=False),), "
            "ingredients=Ingredients(enhancement='two-step', ponds=100, other_animals=True), "
            "architecture='c', verified=False)",
        ),
    ],
    ids=["train", "learn", "external", "builtin", "starter"],
)
def test_a_run_is_spelled_as_stored_hashes_have_it(value, stored):
    assert stable_repr(value) == stored
