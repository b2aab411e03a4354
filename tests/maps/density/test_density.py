from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from crabcore.errors import CrabmapError
from crabmap import add_pond, read_map
from maps.density.days import number_of, survey_day
from maps.density.field import FieldCounts, FieldPosterior, GaussianField
from maps.density.mesh import Mesh
from maps.records import Gap, GapCause, HeightSource
from tests.support.farm import DAY_S, cell_of, efforts, geojson, standard_pond, surveyed
from tests.support.stores import PLANE, START_S, lane, store


@pytest.fixture
def db(tmp_path):
    return tmp_path / "crabs.db"


def pond(db, shape_m, name="A"):
    add_pond(name, geojson(db.parent / "pond.geojson", shape_m), db=db)


def density_at(found, east_m, north_m):
    return found.cells.density_per_m2[cell_of(found, PLANE.lat_lon(east_m, north_m))[0]]


@given(st.lists(st.floats(8, 30), min_size=5, max_size=12), st.sampled_from([2.5, 4, 10]))
def test_cells_tile_any_pond_and_are_all_joined(radii_m, cell_m):
    corners = np.array(radii_m) * np.exp(2j * np.pi * np.arange(len(radii_m)) / len(radii_m))
    water_m = shapely.Polygon(np.column_stack([corners.real, corners.imag])).difference(shapely.Point(0, 0).buffer(2))
    mesh = Mesh(water_m, cell_m)
    assert mesh.areas_m2.sum() == pytest.approx(water_m.area, rel=1e-3)
    assert mesh.within_reach(np.arange(len(mesh)) == mesh.areas_m2.argmax(), 1000).all()
    whole = mesh.areas_m2 > 0.999 * cell_m**2
    assert (mesh.locate(mesh.centres_m[whole])[0] == np.flatnonzero(whole)).all()


def test_the_banded_algebra_agrees_with_dense():
    mesh, rng = Mesh(shapely.box(0, 0, 30, 22).difference(shapely.box(10, 0, 12, 15)), 2.5), np.random.default_rng(0)
    field = GaussianField(mesh)
    prior, viewed_m2 = field.prior(15, 0.8), rng.random(len(mesh)) * 3
    fit = FieldPosterior(prior, FieldCounts(rng.poisson(viewed_m2), viewed_m2, field.effects))
    precision = np.array([prior.times(column) for column in np.eye(len(mesh))])
    assert prior.log_det == pytest.approx(np.linalg.slogdet(precision)[1])

    design = np.hstack([np.eye(len(mesh)), field.effects])
    hessian = design.T * (viewed_m2 * np.exp(fit.log_density(field.effects))) @ design
    hessian[:-3, :-3] += precision
    hessian[-2:, -2:] += np.eye(2) / 1.2**2
    covariance = design @ np.linalg.inv(hessian) @ design.T
    assert fit.variances(field.effects) == pytest.approx(np.diag(covariance), rel=0.03)
    assert fit.variance_of_sum(field.effects, viewed_m2) == pytest.approx(viewed_m2 @ covariance @ viewed_m2, rel=0.03)


def test_nothing_is_smoothed_across_a_dyke_thinner_than_a_cell(db):
    pond(db, shapely.box(0, 0, 21, 100).difference(shapely.box(10.1, -1, 10.9, 95)))
    store(db, lane(range(70), crabs=4, east_m=8))
    assert np.isnan(density_at(read_map(db), 11.2, 30))
    store(db, lane(range(70), crabs=0, east_m=18, start_s=START_S + 500))
    found = read_map(db)
    assert density_at(found, 9.8, 30) > 2
    assert density_at(found, 11.2, 30) < 0.3


def test_far_water_is_not_surveyed_and_is_in_no_total(db):
    pond(db, shapely.box(0, 0, 100, 60))
    store(db, lane(range(60), east_m=20) + lane([30], east_m=80, area_m2=0.1, start_s=START_S + 200))
    found = read_map(db, visible_fraction=0.25)
    assert np.isfinite([density_at(found, east_m, 30) for east_m in (12, 28, 35, 80)]).tolist() == [1, 1, 0, 0]
    assert found.surveyed_share == pytest.approx(0.21, abs=0.03)
    assert found.total.estimate == pytest.approx(found.surveyed_m2, rel=0.1)
    assert found.total.estimate == pytest.approx(np.nansum(found.cells.density_per_m2 * found.cells.areas_m2))
    assert found.stock.high == pytest.approx(4 * found.total.high)
    assert found.summary()["mean_per_mu"]["estimate"] == pytest.approx(666.7, rel=0.1)


def test_with_no_crab_seen_there_is_still_an_upper_limit(db):
    pond(db, shapely.box(0, 0, 16, 100))
    store(db, lane(range(100), crabs=0, east_m=8))
    total = read_map(db).total
    assert (total.estimate, total.low) == (0, 0)
    assert 1 < total.high / (chi2.ppf(0.975, 2) / 2 * 16) < 4


@pytest.mark.parametrize(
    ("sides_m", "rows", "cell_m"),
    [
        ((-2, 0, 2, 3), lane(range(3)), None),
        ((-20, 0, 20, 40), lane(range(40)), 100),
        ((-20, 0, 20, 40), lane([20], crabs=500, area_m2=1.1), None),
        ((-20, 0, 20, 40), lane(range(39), crabs=0) + lane([39], crabs=300), 1),
        ((-1.5, 0, 1.5, 2500), lane(range(500)), None),
    ],
)
def test_odd_ponds_and_counts_still_give_sound_intervals(db, sides_m, rows, cell_m):
    pond(db, shapely.box(*sides_m))
    store(db, rows)
    found = read_map(db, cell_m, pond="A")
    cells, total = found.cells, found.total
    assert 0 < total.low < total.estimate < total.high < np.inf
    assert total.high > found.crabs_seen
    assert ((cells.low_per_m2 < cells.density_per_m2) & (cells.density_per_m2 <= cells.high_per_m2))[
        cells.surveyed
    ].all()


def test_seeing_the_same_crabs_again_does_not_narrow_the_interval(db):
    crabs = standard_pond("even", 1)
    once = read_map(surveyed(db, crabs))
    for trip in (1, 2, 3):
        store(db, efforts(crabs, trip=trip))
    again = read_map(db)
    assert again.crabs_seen == 4 * once.crabs_seen
    assert (again.total.high - again.total.low) / (once.total.high - once.total.low) > 0.8
    assert again.viewed_share < 1.4 * once.viewed_share


def test_one_trip_is_shared_out_between_its_ponds(db):
    pond(db, shapely.box(-10, 0, 10, 40), "south")
    pond(db, shapely.box(-10, 44, 10, 90), "north")
    store(db, lane(range(40), crabs=1) + lane(range(44, 90), crabs=3))
    assert [read_map(db, pond=name).crabs_seen for name in ("South", "north")] == [40, 138]
    assert (read_map(db).pond, read_map(db).crabs_seen) == (None, 178)


def test_a_fix_that_drifts_over_the_dyke_does_not_survey_the_pond_next_door(db):
    pond(db, shapely.box(-20, 0, 2, 100), "ours")
    store(db, lane(range(100), east_m=-8))
    next_door = [
        lane(seconds, 5, east_m, start_s=START_S + DAY_S) for seconds, east_m in ((range(70), 7), (range(70, 100), 1.5))
    ]
    store(db, next_door[0] + next_door[1])
    found = read_map(db, pond="ours")
    assert (found.days[0], found.crabs_seen) == (date(2026, 6, 1), 100)


@pytest.mark.parametrize(
    ("noon", "lon"),
    [
        ("2026-11-03T11:43:35+00:00", 0),
        ("2026-02-11T12:14:12+00:00", 0),
        ("2026-06-13T12:00+08:00", 120),
        ("2026-06-13T12:00-08:00", -120),
    ],
)
def test_the_day_turns_at_solar_noon(noon, lon):
    moment = datetime.fromisoformat(noon)
    before, after = (survey_day(moment.timestamp() + seconds, lon) for seconds in (-60, 60))
    assert (after, (after - before).days) == (moment.date(), 1)


@pytest.mark.parametrize("text", ["2026-06-01", "2026/6/1", "2026.06.01", "20260601", " 2026年6月1日"])
def test_dates_as_people_write_them(text):
    assert number_of(text) == number_of(date(2026, 6, 1))


def test_days_ranges_and_the_trend(db):
    pond(db, shapely.box(-8, 0, 8, 60))
    for hours, crabs in ((0, 1), (8, 1), (48, 2), (96, 3)):  # 21:00, and 05:00 the next morning
        store(db, lane(range(60), crabs, start_s=START_S + 3600 * hours))
    assert (read_map(db).days, read_map(db).crabs_seen) == ((date(2026, 6, 5),) * 2, 180)
    assert read_map(db, first_day="2026-06-01", last_day="2026-06-01").surveys == 2
    assert [read_map(db, **days).crabs_seen for days in ({"first_day": "2026-06-02"}, {"last_day": "2026-06-04"})] == [
        300,
        240,
    ]
    found = read_map(db, compare="2026-06-01")
    assert [(each.day.day, round(each.per_m2.estimate)) for each in found.trend] == [(1, 1), (3, 2), (5, 3)]
    assert (found.trend[-1].per_m2, found.change.direction) == (found.mean_per_m2, 1)
    assert found.change.total.estimate == pytest.approx(2 * 16 * 60, rel=0.15)
    for cause, options in {
        "not surveyed on 2026-06-02": {"compare": "2026-06-02"},
        "must be before": {"compare": "2026-06-05"},
        "year first": {"first_day": "01/06/2026"},
        "is after the last": {"first_day": "2026-06-05", "last_day": "2026-06-01"},
        "0.3 for 30%": {"visible_fraction": 30},
        "the store has A": {"pond": "B"},
    }.items():
        with pytest.raises(CrabmapError, match=cause):
            read_map(db, **options)


def test_a_night_that_saw_nothing_is_not_passed_off_as_the_night_before(db):
    pond(db, shapely.box(-8, 0, 8, 60))
    store(db, lane(range(60)))
    ends = (*PLANE.lat_lon(0, 20), *PLANE.lat_lon(0, 23))
    store(db, [Gap("port", START_S + DAY_S, START_S + DAY_S + 3, GapCause.MURKY, *ends)])
    found = read_map(db)
    assert (found.days[0], found.last_effort_day, found.total) == (date(2026, 6, 2), date(2026, 6, 1), None)
    assert (found.observations.gaps_s, found.cells.surveyed.any()) == ({"silt or blur": 3}, False)


def test_with_no_pond_each_square_has_its_own_exact_interval(db):
    store(db, lane(range(20), crabs=2))
    found = read_map(db)
    cells, index = found.cells, cell_of(found, PLANE.lat_lon(0, 10))[0]
    exact = chi2.ppf([0.025, 0.975], 2 * cells.crabs_seen[index] + np.array([0, 2])) / 2 / cells.viewed_m2[index]
    assert [cells.low_per_m2[index], cells.high_per_m2[index]] == pytest.approx(exact.tolist(), rel=0.03)


def test_sizes_come_only_from_a_measured_height(db):
    guessed = [replace(row, height_source=HeightSource.SETTING) for row in lane(range(10, 30))]
    store(db, lane(range(10)) + guessed)
    summary = read_map(db).summary()
    assert summary["spans_by_cm"] == [0] * 15 + [10]
    assert summary["shells_by_cm"] == [0, 0, 0, 0, 0, 10]  # as release 0.3.0 gave it
