import cmath

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from edge.camera.geometry import CameraGeometry, GroundMotion
from pondsim.boat import TrueBoatState
from pondsim.camera import Camera, CameraView
from pondsim.world import PondSettings, SimulatedPond

FLAT = SimulatedPond(PondSettings(heights_m=(1.0, 1.0)), 0)
LEVEL = TrueBoatState(np.zeros(2), np.zeros(2), 0, 0, 0, 0)
motions = st.builds(GroundMotion, st.complex_numbers(max_magnitude=5), st.floats(-1.5, 1.5))


def test_straight_down_by_hand():
    corners = CameraGeometry(90, 0, (200, 100)).to_ground(np.array([[0, 0], [1, 1], [0.5, 0.5]]))
    assert corners == pytest.approx([-1 + 0.5j, 1 - 0.5j, 0])


def test_tilt_leans_towards_the_top_of_the_picture():
    assert CameraGeometry(60, 45, (200, 100)).to_ground(np.array([0.5, 0.5])) == pytest.approx(1j)


@given(st.floats(20, 100), st.floats(-80, 80), st.floats(-np.pi, np.pi))
def test_the_zone_overlaps_itself_up_to_its_longest_chord(hfov_deg, tilt_deg, direction_rad):
    geometry = CameraGeometry(hfov_deg, tilt_deg, (640, 360))
    direction = cmath.exp(1j * direction_rad)

    def zone(chords):
        corners = geometry.corners + chords * geometry.longest_chord(direction) * direction
        return shapely.Polygon(np.column_stack([corners.real, corners.imag]))

    assert zone(0).intersects(zone(0.99))
    assert not zone(0).intersects(zone(1.01))


@given(st.floats(20, 100), st.floats(-40, 40), st.floats(0, 1), st.floats(0, 1))
def test_agrees_with_the_simulators_own_geometry(hfov_deg, tilt_deg, u, v):
    view = CameraView(Camera(hfov_deg=hfov_deg, tilt_deg=tilt_deg, forward_m=0, starboard_m=0), LEVEL, FLAT)
    point = CameraGeometry(hfov_deg, tilt_deg, (640, 360)).to_ground(np.array([u, v]))
    assert view.project(np.array([point.real, point.imag])) == pytest.approx([640 * u, 360 * v], abs=1e-6)


@given(st.floats(10, 140), st.floats(-55, 55), st.sampled_from([(640, 360), (216, 384), (640, 40)]))
def test_the_counting_zone_never_reaches_the_horizon(hfov_deg, tilt_deg, size_px):
    geometry = CameraGeometry(hfov_deg, tilt_deg, size_px)
    assert np.abs(geometry.corners.imag).max() < 1.74
    assert geometry.short_side > 0


@given(motions, motions)
def test_motions_fit_and_chain(first, second):
    points = np.array([0, 1, 1j, -2 + 0.5j])
    fitted = GroundMotion.fit(first(second(points)), points)
    assert fitted(points) == pytest.approx(first.then(second)(points), abs=1e-9)
    assert cmath.exp(1j * fitted.turn_rad) == pytest.approx(cmath.exp(1j * (first.turn_rad + second.turn_rad)))


@given(st.floats(10, 140), st.floats(-85, 85), st.sampled_from([(640, 360), (216, 384), (640, 40)]))
def test_at_any_tilt_the_counting_zone_is_some_of_the_bottom(hfov_deg, tilt_deg, size_px):
    geometry = CameraGeometry(hfov_deg, tilt_deg, size_px)
    left, top, right, bottom = geometry.zone_xyxy
    assert right > left
    assert bottom - top > 0.05
    assert np.abs(geometry.corners.imag).max() < np.tan(np.radians(max(78, abs(tilt_deg))))


@given(st.floats(-15, 15), st.floats(-15, 15), st.floats(-360, 360), st.floats(0, 1), st.floats(0, 1))
def test_roll_and_pitch_agree_with_the_simulators(roll_deg, pitch_deg, yaw_deg, u, v):
    state = TrueBoatState(np.zeros(2), np.zeros(2), 0, *np.radians([roll_deg, pitch_deg]), 0)
    view = CameraView(Camera(tilt_deg=30, yaw_deg=yaw_deg, forward_m=0, starboard_m=0), state, FLAT)
    point = CameraGeometry(70, 30, (640, 360)).with_attitude(roll_deg, pitch_deg, yaw_deg).to_ground(np.array([u, v]))
    point *= cmath.exp(-1j * np.radians(yaw_deg))
    assert view.project(np.array([point.real, point.imag])) == pytest.approx([640 * u, 360 * v], abs=1e-6)


def test_starboard_down_looks_to_port_and_bow_up_looks_ahead():
    level, middle = CameraGeometry(70, 0, (640, 360)), np.array([0.5, 0.5])
    assert level.with_attitude(45, 0, 0).to_ground(middle) == pytest.approx(-1)
    assert level.with_attitude(0, 45, 0).to_ground(middle) == pytest.approx(1j)
    assert level.to_ground(middle) == 0


def test_a_point_of_no_weight_does_not_move_the_fit():
    after, motion = np.array([0, 1, 1j, 500j]), GroundMotion(0.2j, 0.1)
    fitted = GroundMotion.fit(motion(after) + np.array([0, 0, 0, 90]), after, np.array([1, 2, 3, 0]))
    assert (fitted.shift, fitted.turn_rad) == pytest.approx((0.2j, 0.1))
