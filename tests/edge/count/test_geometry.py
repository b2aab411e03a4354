import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.count.geometry import Geometry, Motion
from pondsim.boat import BoatState
from pondsim.camera import Camera, View
from pondsim.world import Pond, PondSettings

FLAT = Pond(PondSettings(heights_m=(1.0, 1.0)), 0)
LEVEL = BoatState(np.zeros(2), np.zeros(2), 0, 0, 0, 0)
motions = st.builds(Motion, st.complex_numbers(max_magnitude=5), st.floats(-1.5, 1.5))


def test_straight_down_by_hand():
    corners = Geometry(90, 0, (200, 100)).to_ground(np.array([[0, 0], [1, 1], [0.5, 0.5]]))
    assert corners == pytest.approx([-1 + 0.5j, 1 - 0.5j, 0])


def test_tilt_leans_towards_the_top_of_the_picture():
    assert Geometry(60, 45, (200, 100)).to_ground(np.array([0.5, 0.5])) == pytest.approx(1j)


@given(st.floats(20, 100), st.floats(-40, 40), st.floats(0, 1), st.floats(0, 1))
def test_agrees_with_the_simulators_own_geometry(hfov_deg, tilt_deg, u, v):
    view = View(Camera(hfov_deg=hfov_deg, tilt_deg=tilt_deg, forward_m=0, starboard_m=0), LEVEL, FLAT)
    point = Geometry(hfov_deg, tilt_deg, (640, 360)).to_ground(np.array([u, v]))
    assert view.project(np.array([point.real, point.imag])) == pytest.approx([640 * u, 360 * v], abs=1e-6)


@given(st.floats(10, 140), st.floats(-55, 55), st.sampled_from([(640, 360), (216, 384), (640, 40)]))
def test_the_counting_zone_never_reaches_the_horizon(hfov_deg, tilt_deg, size_px):
    geometry = Geometry(hfov_deg, tilt_deg, size_px)
    assert np.abs(geometry.corners.imag).max() < 1.74
    assert geometry.short_side > 0


@given(motions, motions)
def test_motions_fit_and_chain(first, second):
    points = np.array([0, 1, 1j, -2 + 0.5j])
    fitted = Motion.fit(first(second(points)), points)
    assert fitted(points) == pytest.approx(first.then(second)(points), abs=1e-9)
    assert cmath.exp(1j * fitted.turn_rad) == pytest.approx(cmath.exp(1j * (first.turn_rad + second.turn_rad)))
