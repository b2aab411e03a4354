import numpy as np
import pytest
import shapely

from maps.ponds.pond import Pond
from tests.support.stores import PLANE


def ragged_circle_m(radius_m, points, noise_m):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    radii_m = np.random.default_rng(0).normal(radius_m, noise_m, points)
    return shapely.Polygon(np.column_stack([radii_m * np.cos(angles), radii_m * np.sin(angles)]))


@pytest.mark.parametrize(("radius_m", "noise_m"), [(15, 0.02), (60, 0.02), (60, 0), (500, 0.02), (60, 0.05)])
def test_a_ragged_outline_keeps_its_area_and_its_place_with_few_points(radius_m, noise_m):
    island_m = ragged_circle_m(4, 3000, noise_m)
    water_m = shapely.Polygon(ragged_circle_m(radius_m, 46_999, noise_m).exterior, [island_m.exterior])
    pond = Pond("A", PLANE.in_degrees(water_m))
    assert pond.water.is_valid
    assert pond.islands == 1
    assert shapely.get_num_coordinates(pond.water) <= 1000
    assert pond.area_m2 == pytest.approx(water_m.area, abs=0.05)
    bank_m = shapely.get_coordinates(PLANE.in_metres(pond.water).exterior.segmentize(0.5))
    assert np.abs(np.hypot(*bank_m.T) - radius_m).max() < 0.1 + 6 * noise_m
    assert Pond("A", pond.water).water is pond.water


def test_an_ordinary_outline_is_left_as_it_is():
    water = PLANE.in_degrees(ragged_circle_m(60, 1999, 0.02))
    assert Pond("A", water).water is water
