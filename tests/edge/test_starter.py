"""The shipped model, on ponds and crabs that it has never seen."""

import cv2
import numpy as np
import pytest

import crabmap
from crabmap.simulate import simulate
from edge.detect.model_file import load_model
from edge.media.images import read_image
from edge.media.video import Video
from edge.pipeline import Frame, Pipeline
from pondsim.boat import BoatSettings
from pondsim.crab import CANVAS_WIDTHS
from pondsim.receiver import RTK
from pondsim.render import Renderer
from pondsim.sprite import SPRITE_PX
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.ponds import Outcome, density_error, readings_of, settings_for
from trainer.data.dataset import read_dataset
from trainer.data.paste import cut_out, masked_cutouts
from trainer.evaluate.evaluation import evaluate

MUD_REFLECTANCE = 0.22


def count(trip, frames):
    """Visible crabs, those counted, sightings, those that pair with a crab, and the totals for the density."""
    detector = crabmap.open_detector()
    pipeline = Pipeline([settings_for(trip.scenario.cameras[0])], detector.crab_finder(), detector.working_size_px)
    readings, records = readings_of(trip), []
    for time_s, bgr in frames:
        due = [each for each in readings if each.time_s < trip.start_utc_s + time_s + 2]
        del readings[: len(due)]
        records += pipeline.step([Frame("port", trip.start_utc_s + time_s, bgr)], due)
    outcome = Outcome(trip, records + pipeline.finish(), [])
    (truth,), matched = outcome.truths, outcome.matched_crabs(within_m=0.2)
    return (
        len(truth.crabs),
        np.isin(matched, truth.crabs).sum(),
        len(outcome.sightings),
        len(matched),
        *outcome.totals(),
    )


def shares(rows, figure):
    """Of visible crabs that were counted, and of sightings that were false or a crab's second."""
    visible, counted, sightings, real, *totals = np.sum(rows, axis=0)
    figure(
        f"{counted / visible:.1%} of {visible:.0f} visible crabs counted (by pond: "
        f"{', '.join(f'{row[1] / row[0]:.0%}' for row in rows)}); {1 - real / sightings:.1%} of sightings false; "
        f"density {density_error(totals):+.1%}"
    )
    return counted / visible, 1 - real / sightings


def test_counting_on_video_from_unseen_seeds(tmp_path, full, figure):
    rows = []
    for seed in range(100, 108 if full else 101):
        trip = Trip(Scenario(seed, receiver=RTK, fps=(5, 10)[seed % 2] if full else 5))
        simulate(trip.scenario, tmp_path)
        rows.append(count(trip, Video(tmp_path / "port.mp4").frames()))
    counted, false = shares(rows, figure)
    assert counted >= 0.85
    assert false <= 0.05


def real_sprite(cutout):
    """As bright against the mud as the crab was against its own bottom, and with that water's colour taken out."""
    bgr = read_image(cutout.path)
    left, top, right, bottom = np.multiply(cutout.label.xyxy, bgr.shape[1::-1] * 2).astype(int)
    around = np.median(bgr[max(top - 15, 0) : bottom + 15, max(left - 15, 0) : right + 15], axis=(0, 1))
    bgra = cut_out(bgr, cutout.label) / [*np.maximum(around, 1), 255]
    bgra[..., :3] = np.minimum(MUD_REFLECTANCE * bgra[..., :3] ** 2.2, 1) * bgra[..., 3:]
    spare = max(bgra.shape) - np.array(bgra.shape[:2])
    square = np.pad(bgra, [*((each // 2, each - each // 2) for each in spare), (0, 0)])
    return cv2.resize(square.astype(np.float32), (SPRITE_PX, SPRITE_PX), interpolation=cv2.INTER_AREA)


def test_counting_real_crabs_on_plain_mud(data, full, figure):
    """One pond for each val video's crabs, which are 10 to 20 cm across."""
    samples, rows = read_dataset(data / "crabs-seabed").samples("val"), []
    widths_m = (0.1 / CANVAS_WIDTHS, 0.2 / CANVAS_WIDTHS)
    pond = PondSettings(crabs_per_m2=1.5, clustered_share=0, shell_widths_m=widths_m, weed_share=0, litter_per_m2=0)
    for seed, video in enumerate(sorted({sample.domain for sample in samples}), 200):
        if sprites := [real_sprite(each) for each in masked_cutouts([s for s in samples if s.domain == video])]:
            trip = Trip(
                Scenario(seed, pond, BoatSettings(stops=0), receiver=RTK, fps=5, max_duration_s=45 if full else 12)
            )
            renderer, camera = Renderer(trip, sprites), trip.scenario.cameras[0]
            rows.append(count(trip, ((time_s, renderer.frame(camera, time_s)) for time_s in trip.frame_times_s)))
    counted, false = shares(rows, figure)
    assert counted >= 0.4  # a floor under what it reaches; the aim is 0.75
    assert false <= 0.05


@pytest.mark.parametrize(("name", "floor"), [("slim", 0.4), ("full", 0.53)])
def test_real_crabs_on_the_seabed(name, floor, data, figure):
    evaluation = evaluate([data / "crabs-seabed"], [load_model(name)])
    pooled = evaluation.results[0].pooled
    figure(", ".join(f"{name} {estimate}" for name, estimate in pooled.items()))
    assert len(evaluation.samples) == 157  # none was left out as seen in training
    assert pooled["ap50"].value >= floor  # a floor under what it reaches; the aim is 0.6
    assert pooled["video_mean_ap50"].value >= 0.6
    assert pooled["empty_boxed"].value <= 0.05
