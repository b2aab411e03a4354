"""Fitting the chance of detection, and calibrating a trained model's."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from edge.count.detectability import VeilTrials, curve_of
from edge.count.fitted import FITTED
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from trainer.starter.chance import fit
from trainer.starter.chance.clips import FIRST_SEED, simulated_clip
from trainer.starter.chance.outcomes import outcome_of
from trainer.starter.simulated import simulated_samples
from trainer.train.detectability import detectability_on


def test_a_known_curve_is_recovered():
    rng = np.random.default_rng(0)
    log_odds = rng.uniform(-4, 7, 4000)
    found = rng.random(len(log_odds)) < 0.8 * expit(log_odds - 1)
    curve = curve_of(VeilTrials(np.ones(len(found)), log_odds, np.where(found, 0.8, np.nan)))
    assert (curve.ceiling, curve.offset) == pytest.approx((0.8, -1), rel=0.15)


def test_a_models_ceiling_is_the_share_of_its_own_crabs_that_it_finds(tmp_path):
    model, samples = load_model("full"), simulated_samples([401], 24, tmp_path, crowded=False)
    own = detectability_on(model, samples * 2, 40)
    # Each box gains a twin on bare bottom, as if half of this pond's crabs were of a kind that the model does not know.
    twins = [
        [
            replace(label, xyxy=(1 - label.xyxy[2], 1 - label.xyxy[3], 1 - label.xyxy[0], 1 - label.xyxy[1]))
            for label in each.labels
        ]
        for each in samples
    ]
    harder = [replace(each, labels=each.labels + more) for each, more in zip(samples, twins, strict=True)]
    halved = detectability_on(model, harder * 2, 80)
    assert own.ceiling > 0.8 and 0.35 < halved.ceiling < 0.65
    assert own.strength and halved.error > own.error
    assert detectability_on(model, samples[:3], 40) is None


def test_from_a_clip_to_a_network_that_tells_its_crabs_chance(tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not on PATH")
    clip = simulated_clip(FIRST_SEED + 1, tmp_path / "clip.mp4", 1.9)
    outcome = outcome_of(clip, Detector(load_model("full")))
    assert outcome.sightings.sum() == len(outcome.strengths) > 10
    exposure = fit.fit_exposure([outcome])
    assert exposure.inputs == FITTED.exposure.inputs
    found = outcome.sightings > 0
    assert expit(fit.log_exposures(exposure, outcome)).mean() == pytest.approx(found.mean(), abs=0.05)
