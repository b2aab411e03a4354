"""The whole pipeline on rendered frames."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.camera.settings import CameraSettings
from edge.detect.detections import Detections
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.pipeline import Frame, Pipeline
from firmware_bridge.readings import Fix
from maps.records import Effort, GapCause
from pondsim.boat import BoatSettings
from pondsim.receiver import Receiver
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.ponds import StandInFinder, count_rendered, density_error, perfect_estimator, starters_estimator
from tests.support.stores import PLANE

POND = PondSettings(crabs_per_m2=3, clustered_share=0, weed_share=0)


def test_area_where_the_height_varies_and_the_setting_does_not(full, figure):
    pond, errors = replace(POND, heights_m=(0.5, 1.5)), []
    for seed in range(8 if full else 1):
        outcome = count_rendered(Trip(Scenario(seed, pond, fps=5, max_duration_s=200 if full else 40)), height_m=0.8)
        _, area_m2, _, true_area_m2 = outcome.totals()
        errors.append(area_m2 / true_area_m2 - 1)
        assert np.ptp([effort.height_m for effort in outcome.efforts]) > 0.6
    figure(f"area {min(errors):+.1%} to {max(errors):+.1%} in {len(errors)} ponds")
    assert np.abs(errors).max() <= 0.1


def test_open_bottom_density_with_half_the_pond_under_weed(full, figure):
    pond, errors, totals = replace(POND, weed_share=0.5), [], np.zeros(4)
    for seed in range(8 if full else 1):
        outcome = count_rendered(Trip(Scenario(seed, pond, fps=5, max_duration_s=200 if full else 50)))
        totals += (each := outcome.totals())
        errors.append(density_error(each))
        assert outcome.gap_s(GapCause.WEED) > 5
    figure(
        f"density {density_error(totals):+.1%} ({min(errors):+.1%} to {max(errors):+.1%} in {len(errors)} ponds), "
        f"on {totals[1] / totals[3]:.0%} of the open bottom"
    )
    assert np.abs(errors).max() <= 0.15
    assert totals[1] > 0.7 * totals[3]


def _silt(trip):
    renderer, water = Renderer(trip), replace(trip.water, scattering_per_m=6)
    return lambda bgr, time_s: renderer.frame(trip.scenario.cameras[0], time_s, water)


def _frozen(trip):
    still = Renderer(trip).frame(trip.scenario.cameras[0], 3.0)
    return lambda bgr, time_s: still


def _ripples(trip):
    rng = np.random.default_rng(0)
    return lambda bgr, time_s: cv2.add(
        bgr.mean(axis=(0, 1), keepdims=True).repeat(360, 0).repeat(640, 1).astype(np.uint8),
        cv2.resize(rng.integers(0, 40, (60, 107, 1), np.uint8).repeat(3, 2), (640, 360)),
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (_silt, GapCause.MURKY),
        (lambda trip: lambda bgr, time_s: cv2.GaussianBlur(bgr, (0, 0), 9), GapCause.MURKY),
        (lambda trip: lambda bgr, time_s: bgr // 20, GapCause.DARK),
        (_frozen, GapCause.STUCK_CAMERA),
        (_ripples, GapCause.NO_BOTTOM),
        (lambda trip: lambda bgr, time_s: None, GapCause.NO_FRAMES),
    ],
    ids=["silt", "blur", "dark", "frozen", "out of the water", "no frames"],
)
def test_what_could_not_be_seen_gives_a_gap_and_no_effort(fault, cause):
    pond = replace(POND, heights_m=(0.8, 0.8))
    trip = Trip(Scenario(0, pond, BoatSettings(stops=0), receiver=Receiver(dropouts=0), fps=5, max_duration_s=11))
    spoil, estimator = fault(trip), lambda: starters_estimator(strength=None)  # true boxes are always sure
    outcome = count_rendered(
        trip, spoil=lambda bgr, time_s: spoil(bgr, time_s) if 3 < time_s < 8 else bgr, estimator=estimator
    )
    assert 3.5 < outcome.gap_s(cause) < 5.5
    assert outcome.searched_m2 == pytest.approx(6.5 * 1.1, rel=0.15)
    assert [effort.height_m for effort in outcome.efforts] == pytest.approx([0.8] * len(outcome.efforts), rel=0.15)


def test_text_on_the_picture_and_repeated_frames_do_not_stop_the_count():
    def stamp(bgr, time_s):
        shown[0] = bgr if round(time_s * 10) % 2 == 0 else shown[0]
        return cv2.putText(shown[0].copy(), "2026-06-01 21:00:00  CAM 1", (20, 40), 0, 1.0, (255, 255, 255), 2)

    shown = [None]
    trip = Trip(Scenario(0, POND, BoatSettings(stops=0), receiver=Receiver(dropouts=0), max_duration_s=10))
    outcome = count_rendered(trip, spoil=stamp)
    _, area_m2, _, true_area_m2 = outcome.totals()
    assert area_m2 == pytest.approx(true_area_m2, rel=0.1)
    assert not outcome.gaps(GapCause.STUCK_CAMERA)


def test_real_bottoms_slid_under_the_camera_give_the_height(data, full, figure):
    folders = ("green-water", "prawn-ponds/images/train", "urchins-voc")
    paths = [path for folder in folders for path in find_files(data / folder, IMAGE_SUFFIXES)[:: 25 if full else 250]]
    fixes = [Fix(second, *PLANE.lat_lon(0, 0.7 * second), speed_m_s=0.7, course_deg=0) for second in range(5)]
    heights_m, shares = [], []
    for path in paths:
        picture = cv2.resize(read_image(path), (640, 480))
        bottom, nothing = np.vstack([picture, picture[::-1]]), Detections.certain(np.zeros((0, 4)))
        camera = CameraSettings(name="port", hfov_deg=70, height_m=1.3)
        pipeline = Pipeline([camera], StandInFinder(lambda frames, found=nothing: [found]), perfect_estimator)
        # 40 px a frame is 0.7 m/s from 0.8 m up.
        frames = (Frame("port", n / 10, bottom[(np.arange(360) - 40 * n) % len(bottom)]) for n in range(40))
        efforts = [r for r in pipeline.step(frames, fixes) + pipeline.finish() if isinstance(r, Effort)]
        heights_m += [effort.height_m for effort in efforts]
        shares.append(sum(effort.area_m2 for effort in efforts) / (1.12 * (2.73 + 0.63)))
    figure(
        f"{len(paths)} pictures: height {min(heights_m):.2f} to {max(heights_m):.2f} m for 0.80; "
        f"median {np.median(shares):.0%} of the strip credited"
    )
    assert heights_m == pytest.approx([0.8] * len(heights_m), rel=0.03)
    assert 0.3 < np.median(shares) <= max(shares) <= 1
