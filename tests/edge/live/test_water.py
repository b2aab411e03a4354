"""What the loop, the doctor and the page say of murky water."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import crabmap
from crabcore.codes import Code
from edge.camera.geometry import CameraGeometry
from edge.count.conditions import conditions_of
from edge.count.observation import FrameAnalyzer
from edge.detect.detections import Detections
from edge.live import doctor
from edge.live.water import water_problem
from edge.pipeline import Frame
from pondsim.render import Renderer
from tests.support.ponds import settings_for, starters_estimator
from tests.support.warp import CAMERA, TRIP, WarpedBoat


@pytest.fixture(scope="module")
def backends():
    return SimpleNamespace(detector=crabmap.open_detector(), fallback=None, poll=lambda: None)


def frames_in(**water):
    renderer, camera = Renderer(TRIP), replace(CAMERA, width_px=640, height_px=360)
    return [(t, renderer.frame(camera, t, replace(TRIP.water, **water))) for t in TRIP.frame_times_s[:25:2]]


def test_the_running_loop_names_murk_and_a_height(tmp_path, backends):
    with WarpedBoat(tmp_path, frames_in(scattering_per_m=3), backends=backends) as boat:
        status = boat.run_until(5).status()
    assert status.problem_codes == {"water port": "water-murky"}
    (camera,) = status.cameras
    assert camera.seen_share == 0
    assert f"lower the camera to {camera.better_height_m:g} m" in status.problems["water port"]
    assert [each.part for each in doctor.check_running(status) if each.code is Code.WATER_MURKY] == ["water port"]


@pytest.mark.parametrize(
    ("water", "codes"),
    [
        ({}, []),
        ({"scattering_per_m": 3}, [Code.WATER_MURKY]),
        ({"exposure": 0.02}, [Code.WATER_DARK]),
    ],
)
def test_the_doctor_judges_the_water_with_no_loop_and_no_fix(backends, water, codes):
    frames = [Frame("port", time_s, bgr) for time_s, bgr in frames_in(**water)[::4]]
    findings = doctor.check_water([settings_for(CAMERA)], frames, backends)
    assert [each.code for each in findings] == codes


def test_small_crabs_in_clear_water_call_for_a_lower_camera():
    estimator, ((_, bgr), *_) = starters_estimator(), frames_in()
    visibility = FrameAnalyzer().analyze(0, bgr, Detections.certain(np.zeros((0, 4)))).visibility
    for _ in range(20):
        estimator.learn(0.04, 1.2, 0.7, exposure=0.5)
    conditions = conditions_of(estimator, visibility, CameraGeometry(70, 0, (640, 360)), 0.8)
    assert water_problem(conditions).code is Code.CAMERA_HIGH
    assert 0.15 <= conditions.better_height_m <= 0.3
