"""The chance of detection's error in a map's intervals, from simulated rows through the store."""

import numpy as np
import pytest
import shapely

from crabmap import add_pond, read_map
from pondsim import world
from pondsim.boat import BoatSettings, route
from tests.support.farm import DAY_S, cell_of, efforts, geojson, name_pond
from tests.support.stores import PLANE, START_S, lane, store, thinned, with_chance

SIZE_M = np.array([40.0, 60.0])
LANES_M = route(BoatSettings(lane_spacing_m=5), SIZE_M)
CLEAR = 0.9, 0.04
MURKY = 0.4, 0.25


def even_pond(db, seed):
    pond = world.SimulatedPond(world.PondSettings(*SIZE_M, crabs_per_m2=3, clustered_share=0), seed)
    name_pond(db, pond)
    return pond


def counted(rows, rng, water_at, off):
    """The true chance is `off` standard errors from the stated one. `water_at` takes metres north."""
    for row in rows:
        chance, error = water_at(PLANE.east_north_m(row.end_lat, row.end_lon)[1])
        yield with_chance(thinned(row, rng, min(chance * np.exp(off * error), 1)), chance, error)


@pytest.mark.parametrize(
    ("murky_from_m", "murk"), [(30, MURKY), (45, (0.3, 0.6))], ids=["a murky half", "a very murky quarter"]
)
def test_an_even_pond_that_is_partly_murky(tmp_path, full, figure, murky_from_m, murk):
    results = []
    for seed in range(100 if full else 4):
        pond, rng = even_pond(db := tmp_path / f"{seed}.db", seed), np.random.default_rng(seed)
        rows = counted(efforts(pond, LANES_M), rng, lambda m: murk if m > murky_from_m else CLEAR, (-1) ** seed)
        store(db, list(rows))
        found = read_map(db, 5, trend=False)
        truth = found.cells.surveyed[cell_of(found, pond.lat_lon(pond.crabs_m(0)))].sum()
        results.append((found.cells.hot.any(), found.total.low < truth < found.total.high))
    hot, held = np.sum(results, axis=0)
    figure(f"{len(results)} ponds: {hot} with a hot spot, and {held} totals held")
    assert hot <= len(results) / 20
    assert held >= len(results) * 17 / 20


def test_a_murkier_night_is_not_a_change(tmp_path, full, figure):
    changed = []
    for seed in range(100 if full else 4):
        pond, rng = even_pond(db := tmp_path / f"{seed}.db", seed), np.random.default_rng(seed)
        for day, water in enumerate((CLEAR, MURKY)):
            rows = efforts(pond, LANES_M, day=day)
            store(db, list(counted(rows, rng, lambda m, water=water: water, (-1) ** (seed + day))))
        change = read_map(db, 10, compare="2026-06-01", trend=False).change
        changed.append(change.direction != 0 or change.marks.any())
    figure(f"called changed in {sum(changed)} of {len(changed)}")
    assert sum(changed) <= len(changed) / 20


def test_murk_hides_neither_a_real_hot_spot_nor_a_real_change(tmp_path):
    add_pond("A", geojson(tmp_path / "pond.geojson", shapely.box(-4, 0, 4, 200)), db=(db := tmp_path / "crabs.db"))
    store(db, [with_chance(row, 0.4, 0.6) for row in lane(range(40), 12) + lane(range(40, 200), 4)])
    assert read_map(db).summary()["hot_spots_m2"] == pytest.approx(8 * 40, rel=0.25)  # a shared error moves no ratio
    for day, crabs in ((1, 6), (2, 2)):
        store(db, [with_chance(row, *MURKY) for row in lane(range(200), crabs, start_s=START_S + day * DAY_S)])
    assert read_map(db, compare="2026-06-02", trend=False).change.direction == -1


def test_the_error_is_shared_by_a_day_and_independent_between_days(tmp_path):
    def log_errors(error, **request):
        db = tmp_path / f"{error}.db"
        if not db.exists():
            for day in range(4):
                rows = lane(range(40), 10, start_s=START_S + day * DAY_S)
                store(db, [with_chance(row, 0.5, error) for row in rows])
            water = geojson(tmp_path / "pond.geojson", shapely.box(-4, 0, 4, 40))
            add_pond("A", water, db=db)
        found = read_map(db, 4, **request)
        assert found.viewed_share == pytest.approx(1 / 8, rel=0.01)  # of the bottom itself
        ratios = [each.high / each.estimate for each in (found.total, found.trend[0].per_m2)]
        return np.log([*ratios, found.cells.high_per_m2[0] / found.cells.density_per_m2[0]]) / 1.96

    def added(**request):
        return np.sqrt(log_errors(0.2, **request) ** 2 - log_errors(0, **request) ** 2)

    assert added() == pytest.approx([0.2, 0.2, 0.2], abs=0.002)
    assert added(first_day="2026-06-01") == pytest.approx([0.1, 0.2, 0.1], abs=0.002)


def test_a_square_with_no_pond_has_the_error_of_its_own_water(tmp_path):
    rows = [with_chance(row, 0.5, 0.3 * (second > 19)) for second, row in enumerate(lane(range(40), 100))]
    store(tmp_path / "crabs.db", rows)
    cells = read_map(tmp_path / "crabs.db").cells
    assert cells.density_per_m2 == pytest.approx(200)
    assert (cells.high_per_m2 / 200)[[1, -2]] == pytest.approx([1.09, np.exp(1.96 * 0.303)], abs=0.02)
