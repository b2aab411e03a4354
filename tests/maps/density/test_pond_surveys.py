"""A pond's map reads only its own trips, and its trend is the same with or without the cache."""

from datetime import date

import pytest
import shapely

from crabmap import add_pond, read_map
from maps.density import observations, trend
from maps.records import Gap, GapCause
from maps.store.database import editing
from maps.store.surveys import set_excluded
from tests.support.farm import DAY_S, geojson, placed_gap
from tests.support.stores import START_S, lane, store

NEXT_S = START_S + DAY_S


@pytest.fixture
def db(tmp_path):
    """Two ponds, each with a trip on the first of June."""
    db = tmp_path / "crabs.db"
    for name, east_m in (("A", 0), ("B", 100)):
        add_pond(name, geojson(tmp_path / "water.geojson", shapely.box(east_m - 8, 0, east_m + 8, 60)), db=db)
    for east_m in (0, 100):
        store(db, lane(range(60), east_m=east_m, start_s=START_S + east_m))
    return db


def lost(start_s, camera="port", cause=GapCause.NO_FIX):
    return Gap(camera, start_s, start_s + 600, cause, None, None, None, None)


def latest(db, pond):
    found = read_map(db, pond=pond, trend=False)
    return found.days[1].day, found.unmapped_cause


def spy(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or real(*args))
    return calls


def test_another_ponds_rows_are_not_read(db, monkeypatch):
    read = spy(monkeypatch, observations, "read_efforts")
    assert read_map(db, pond="B").crabs_seen == 60
    assert [reel.start_s for _, reel, _ in read] == [START_S + 100]


def test_a_trip_that_never_had_a_fix_counts_for_every_pond(db):
    store(db, [lost(NEXT_S)])
    assert latest(db, "A") == latest(db, "B") == (2, GapCause.NO_FIX.value)


@pytest.mark.parametrize(
    "in_b",
    [
        [lost(NEXT_S - 600), *lane(range(60), east_m=100, start_s=NEXT_S)],
        [lost(NEXT_S, "starboard", GapCause.NO_CAMERA), *lane(range(60), east_m=100, start_s=NEXT_S)],
        [lost(NEXT_S - 600), placed_gap(GapCause.MURKY, NEXT_S, 100, 0, 60)],
    ],
    ids=["before its first fix", "with a dead camera", "in murk"],
)
def test_a_trip_in_another_pond_leaves_this_ones_map_alone(db, in_b):
    store(db, in_b)
    assert latest(db, "A") == (1, None)
    found = read_map(db, pond="B")
    assert (found.days[1], found.observations.gaps_s[in_b[0].cause.value]) == (date(2026, 6, 2), 600)


def test_a_loop_left_running_is_judged_night_by_night(db):
    store(db, [*lane(range(60), east_m=100, start_s=NEXT_S), lost(NEXT_S + DAY_S)])
    assert latest(db, "A") == latest(db, "B") == (3, GapCause.NO_FIX.value)
    assert not read_map(db, pond="A", first_day="2026-06-02", last_day="2026-06-02").observations.gaps_s


def test_the_trend_is_kept_and_follows_the_store(db, monkeypatch):
    def nights_fitted():
        """Checks as well that the trend is the one that is worked out with no cache."""
        fits.clear()
        found, count = read_map(db, pond="A").trend, len(fits)
        cache = db.with_name("crabs.db.cache").rename(db.with_name("aside"))
        db.with_name("crabs.db.cache").mkdir()
        assert read_map(db, pond="A").trend == found
        db.with_name("crabs.db.cache").rmdir()
        cache.rename(db.with_name("crabs.db.cache"))
        return count, [round(each.per_m2.estimate) for each in found]

    monkeypatch.setattr(trend, "_WORTH_KEEPING", 1)
    fits = spy(monkeypatch, trend, "estimate_of")
    for night in (1, 2):
        store(db, lane(range(60), night + 1, start_s=START_S + night * DAY_S), port=f"night {night}")
    assert nights_fitted() == (2, [1, 2, 3])
    assert nights_fitted() == (0, [1, 2, 3])
    replay, _ = store(db, lane(range(60), 5, start_s=NEXT_S), port="night 1")
    assert nights_fitted() == (1, [1, 5, 3])
    with editing(db) as connection:
        set_excluded(connection, replay, True)
    assert nights_fitted() == (1, [1, 2, 3])
