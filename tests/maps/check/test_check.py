"""The field check, from a miscounted survey through the store to the corrected map."""

import csv
import json
import random
import uuid
from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pytest
import shapely

import crabmap
from crabcore.errors import CrabmapError
from crabmap import export, read_map
from maps.check.sample import questions
from maps.check.stretch import Stretch
from maps.check.verdicts import CheckReply, PictureGoneError, record_reply
from maps.density.read import read_sample_of
from maps.records import Footage, Survey
from maps.store.answers import PictureSubject
from maps.store.appender import SurveyAppender
from maps.store.database import editing
from maps.store.merge import merge
from pondsim import world
from pondsim.boat import BoatSettings, route
from tests.support.checked import TAP_XYXY, answer, miscounted, truthfully
from tests.support.farm import CRABS, DAY_S, LANES_M, cell_of, efforts, geojson, name_pond, standard_pond
from tests.support.stores import START_S, lane, store, with_chance

THIRD = len(LANES_M) // 3
TRIPS = {"one trip": [LANES_M], "a short trip and a long one": [LANES_M[: THIRD + 1], LANES_M[THIRD:]]}


@pytest.fixture(autouse=True)
def seeded_ids(monkeypatch):
    """A survey's id seeds its sample of pictures."""
    rng = random.Random(0)
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=rng.getrandbits(128)))


def miscounted_lane(db, seconds=range(200), missed=0.3, false=0.15, crabs=5, fingerprints=None, **options):
    rows = miscounted(lane(seconds, crabs, **options), np.random.default_rng(len(seconds)), missed, false)
    return store(db, rows, **fingerprints or {})[0]


def test_the_correction_removes_the_bias_and_its_interval_holds(tmp_path, full, figure):
    results = {}
    for seed, (kind, trips) in zip(range(1000, 1200 if full else 1001), cycle(product(CRABS, TRIPS))):
        pond = standard_pond(kind, seed, 0.3 if full else 2)  # one pond can show a bias only if it is crowded
        db, rng = tmp_path / f"{seed}.db", np.random.default_rng(seed)
        name_pond(db, pond)
        for trip, route_m in enumerate(TRIPS[trips]):
            store(db, miscounted(efforts(pond, route_m, trip), rng))
        assert len(answer(db)) == 200
        found = read_map(db, trend=False)
        truth = found.cells.surveyed[cell_of(found, pond.lat_lon(pond.crabs_m(0)))].sum()
        before, after, check = found.uncorrected.total, found.total, found.check.correction
        assert after.high / after.low > before.high / before.low
        pairs = ((before, truth), (after, truth), (check.precision, 0.85), (check.recall, 0.7))
        result = [(each.estimate / true - 1, each.low < true < each.high, each.high / true) for each, true in pairs]
        for group in ("all", kind, trips):
            results.setdefault(group, []).append(result)
        db.unlink()
    for group, rows in results.items():
        (before, after, precision, recall), spreads = np.mean(rows, axis=0), np.std(rows, axis=0)[:, 0]
        figure(
            f"{group}, {len(rows)} ponds: as counted {before[0]:+.1%} (spread {spreads[0]:.1%}), {before[1]:.1%} held; "
            f"corrected {after[0]:+.1%} (spread {spreads[1]:.1%}), {after[1]:.1%} held, up to ×{after[2]:.2f}; "
            f"precision held in {precision[1]:.1%} and recall in {recall[1]:.1%}"
        )
    before, after, precision, recall = np.mean(results["all"], axis=0)
    assert before[0] < -0.1
    assert abs(after[0]) < (0.05 if full else 0.1)
    assert min(after[1], precision[1], recall[1]) >= 0.9


def checked_pond(folder, *trips):
    """Ten crabs to a square metre, of which 30% are missed. A trip is its seconds, and its stated chance or None."""
    db, rng = folder / "crabs.db", np.random.default_rng(0)
    name_pond(db, pond := world.SimulatedPond(world.PondSettings(40, 60, crabs_per_m2=10, clustered_share=0), 0))
    route_m = route(BoatSettings(lane_spacing_m=5), pond.size_m)
    for trip, (seconds, chance) in enumerate(trips):
        rows = miscounted(efforts(pond, route_m, trip)[seconds], rng, missed=0.3, false=0)
        store(db, rows if chance is None else [with_chance(row, chance, 0.25) for row in rows])
    answer(db, 200)
    return read_map(db, trend=False)


@pytest.mark.parametrize("stated", [0.7, 0.9, 0.35])
def test_a_check_corrects_only_what_the_chance_of_detection_left(tmp_path, stated):
    found = checked_pond(tmp_path, (slice(None), stated))
    check, before, after = found.summary()["check"], found.uncorrected.mean_per_m2, found.mean_per_m2
    assert check["factor"]["estimate"] == pytest.approx(stated / 0.7, rel=0.04)
    assert (check["recall"]["estimate"], check["stated_chance"]) == (pytest.approx(0.7, abs=0.03), stated)
    assert [after.estimate, found.corrected_per_m2] == pytest.approx([10, 10], rel=0.04)
    assert after.low < 10 < after.high
    assert after.high / after.low < 1.25 < 2.5 < before.high / before.low  # the check's doubt replaces the chance's
    assert (found.cells.high_per_m2 / found.cells.low_per_m2).max() < 2


@pytest.mark.parametrize(
    ("old", "new"), [(slice(None), slice(None)), (slice(220), slice(220, None))], ids=["the same water", "a half each"]
)
def test_a_check_of_an_old_survey_and_a_new_one(tmp_path, old, new):
    found = checked_pond(tmp_path, (old, None), (new, 0.35))
    assert [found.mean_per_m2.estimate, found.corrected_per_m2] == pytest.approx([10, 10], rel=0.04)


def test_a_short_trip_has_as_many_pictures_as_a_long_one_and_less_weight(tmp_path):
    miscounted_lane(db := tmp_path / "crabs.db", range(900), missed=0, false=0)
    short = miscounted_lane(db, range(100), missed=0.8, false=0.8, east_m=20, start_s=START_S + 3600)
    assert 18 <= sum(subject.survey_id == short for subject in answer(db)) <= 22
    answer(db)  # now half of the stretches are about a tenth of the bottom
    found = read_map(db)
    assert (found.check.sightings, found.check.stretches) == (200, 200)
    assert found.check.correction.precision.estimate == pytest.approx(0.92, abs=0.025)
    assert found.check.correction.recall.estimate == pytest.approx(0.92, abs=0.01)
    assert found.corrected_per_m2 == pytest.approx(5, rel=0.03)


def test_a_frame_from_a_slow_second_stands_for_less_bottom(tmp_path):
    def frames_of(rows, area_m2):
        counted = rows[0].picture.counted | {"area_m2": 0.63}
        return [replace(row, area_m2=area_m2, picture=replace(row.picture, counted=counted)) for row in rows]

    rng = np.random.default_rng(0)
    slow = frames_of(miscounted(lane(range(0, 100, 2), 10), rng, missed=1, false=0), 0.2)
    fast = frames_of(miscounted(lane(range(1, 100, 2), 0), rng, missed=0, false=0), 1.8)
    store(db := tmp_path / "crabs.db", sorted(slow + fast, key=lambda row: row.start_s))
    answer(db)
    assert read_map(db).corrected_per_m2 == pytest.approx(10 * 0.2 / 2, rel=0.1)


def test_a_check_holds_only_for_the_trips_that_it_sampled(tmp_path):
    miscounted_lane(db := tmp_path / "crabs.db", fingerprints={"port": "video"})
    answer(db, 29)
    assert (read_map(db).checked, read_map(db).check.stretches) == (False, 29)
    answer(db, 1)
    assert read_map(db).checked

    miscounted_lane(db, start_s=START_S + DAY_S)
    assert [read_map(db, first_day=first).checked for first in (None, "2026-06-01")] == [False, False]
    assert read_map(db, last_day="2026-06-01").checked

    first_night = {"first_day": "2026-06-01", "last_day": "2026-06-01"}
    later = miscounted_lane(db, east_m=20, start_s=START_S + 3600)
    assert not read_map(db, **first_night).checked
    assert {each.survey_id for each in answer(db, 15, **first_night)} == {later}
    assert read_map(db, **first_night).checked

    miscounted_lane(db, fingerprints={"port": "video"})  # as with another model or threshold
    assert not read_map(db, **first_night).checked


def test_a_check_of_one_pond_says_nothing_of_the_next_on_the_same_trip(tmp_path):
    miscounted_lane(db := tmp_path / "crabs.db", range(210))
    for name, south_m in (("South", 0), ("North", 110)):
        crabmap.add_pond(name, geojson(tmp_path / "pond.geojson", shapely.box(-4, south_m, 4, south_m + 100)), db=db)
    assert max(subject.effort_seq for subject in answer(db, pond="South")) < 105
    assert [read_map(db, pond=pond).checked for pond in ("South", "North", None)] == [True, False, False]


def test_a_survey_that_goes_on_after_its_check_needs_more_answers(tmp_path):
    db, rng = tmp_path / "crabs.db", np.random.default_rng(0)
    footage = [Footage("port", "live", START_S, START_S)]
    live = SurveyAppender(db, Survey(str(uuid.uuid4()), "boat", START_S, "0" * 64, 0.4, "test", {}, footage))
    live.append(miscounted(lane(range(100), 20), rng, missed=0, false=0))
    asked = answer(db)
    assert read_map(db).corrected_per_m2 == pytest.approx(20)

    live.append(miscounted(lane(range(100, 400), 20), rng, missed=0.6, false=0))
    assert not read_map(db).checked
    with editing(db) as connection, pytest.raises(PictureGoneError):
        for subject in asked:
            record_reply(connection, subject, CheckReply(sure=False))
    assert min(subject.effort_seq for subject in answer(db, 60)) >= 90
    assert read_map(db).corrected_per_m2 == pytest.approx(20, rel=0.07)


def test_an_unsure_answer_widens_the_interval_and_is_not_a_no(tmp_path):
    corrections, rng = [], random.Random(0)
    for share in (0, 0.3):
        miscounted_lane(db := tmp_path / f"{share}.db", false=0)
        answer(
            db, reply_to=lambda each, share=share: CheckReply(sure=False) if rng.random() < share else truthfully(each)
        )
        corrections.append(read_map(db).check.correction)
    sure, unsure = corrections
    assert sure.precision.estimate == unsure.precision.estimate == 1
    assert unsure.precision.low < 0.7 < 0.97 < sure.precision.low
    assert unsure.recall.estimate == pytest.approx(0.7, abs=0.06)
    assert unsure.missed_per_m2.high - unsure.missed_per_m2.low > 2 * (sure.missed_per_m2.high - sure.missed_per_m2.low)

    miscounted_lane(db := tmp_path / "murky.db")
    answer(db, reply_to=lambda picture: CheckReply(sure=False))
    assert (read_map(db).checked, read_map(db).check.unsure) == (False, 200)


@pytest.mark.parametrize(
    ("crabs", "missed", "said_crab", "per_m2"),
    [(2, 0, True, 2), (2, 1, True, 2), (0, 0, True, 0), (2, 0, False, 0)],
    ids=["no mistake", "nothing counted", "an empty pond", "nothing but stones"],
)
def test_the_ends_of_the_scale(tmp_path, crabs, missed, said_crab, per_m2):
    miscounted_lane(db := tmp_path / "crabs.db", range(100), missed, 0, crabs)
    crabmap.add_pond("A", geojson(tmp_path / "pond.geojson", shapely.box(-4, 0, 4, 100)), db=db)
    answer(db, reply_to=lambda each: truthfully(each) if each.counted else CheckReply(crab=said_crab))
    found = read_map(db)
    mean, cells = found.mean_per_m2, found.cells
    assert mean.estimate == pytest.approx(per_m2, rel=0.15)
    assert mean.low <= per_m2 < mean.high < 1.5 * per_m2 + 0.5
    assert ((cells.low_per_m2 <= cells.density_per_m2) & (cells.density_per_m2 < cells.high_per_m2)).all()
    export(found, tmp_path / "map.html")
    assert ("No crab was seen in A" in (tmp_path / "map.html").read_text(encoding="utf-8")) == (crabs == 0)
    json.dumps(found.summary(), allow_nan=False)


def test_the_latest_answer_holds_and_answers_merge(tmp_path):
    miscounted_lane(boat := tmp_path / "boat.db", false=0)
    merge([boat], farm := tmp_path / "farm.db")
    first = questions(read_sample_of(boat).sightings)[0]
    assert answer(boat)[0] == first
    with editing(farm) as connection:
        record_reply(connection, first, CheckReply(crab=False))
    merge([boat], farm)
    check = read_map(farm).check
    assert check.sightings == 100
    assert check.correction.precision.estimate == pytest.approx(0.99, abs=0.002)


def test_a_run_with_no_picture_does_not_keep_a_map_unchecked(tmp_path):
    rows = miscounted(lane(range(100), 1), np.random.default_rng(0))
    store(db := tmp_path / "crabs.db", [replace(row, picture=None) for row in rows[:30]] + rows[30:])
    answer(db, 30)
    assert read_map(db).checked


def test_a_frame_that_does_not_say_what_was_counted_is_not_asked_about(tmp_path):
    rows = miscounted(lane(range(100), 2), np.random.default_rng(0))
    survey_id, _ = store(
        db := tmp_path / "db", [replace(row, picture=replace(row.picture, counted=None)) for row in rows]
    )
    assert all(subject.sighting_seq is not None for subject in answer(db))
    assert not read_map(db).checked  # to take off the false ones and add no miss would only make the count lower
    with editing(db) as connection, pytest.raises(CrabmapError, match="replay"):
        record_reply(connection, PictureSubject(survey_id, 0), CheckReply(missed_xyxy=[TAP_XYXY]))


@pytest.mark.parametrize(
    ("x", "y", "held"), [(20, 20, True), (60, 20, False), (60, 40, True), (5, 20, False), (60, 52, False)]
)
def test_only_a_crab_on_credited_bottom_is_a_miss(x, y, held):
    assert Stretch([], [10, 10, 90, 50], ["10", "11"], 1).holds([x - 9, y - 9, x + 9, y + 9]) is held


def test_every_format_says_whether_it_was_checked(tmp_path):
    import rasterio
    from PIL import Image
    from pyogrio import raw

    miscounted_lane(db := tmp_path / "crabs.db", range(100))
    crabmap.add_pond("A", geojson(tmp_path / "pond.geojson", shapely.box(-4, 0, 4, 100)), db=db)
    for checked, words in ((False, "Not checked"), (True, "Checked on 40 sightings and 40 stretches")):
        found = read_map(db)
        paths = {
            s: tmp_path / f"map.{s}" for s in ("html", "kml", "json", "geojson", "csv", "gpkg", "shp", "tif", "png")
        }
        for path in paths.values():
            export(found, path)
        texts = {suffix: path.read_text(encoding="utf-8", errors="ignore") for suffix, path in paths.items()}
        assert f"<td>{words}" in texts["html"]
        assert words in texts["kml"]
        assert words in Image.open(paths["png"]).info["Title"]
        with rasterio.open(paths["tif"]) as raster:
            summaries = [json.loads(texts["json"]), json.loads(texts["geojson"])["summary"]]
            assert [each["checked"] for each in (*summaries, json.loads(raster.tags()["SUMMARY"]))] == [checked] * 3
        for suffix in ("gpkg", "shp"):
            about, _, _, columns = raw.read(paths[suffix])
            assert set(columns[list(about["fields"]).index("checked")]) == {checked}
        rows = list(csv.DictReader(texts["csv"].splitlines()))
        assert {row["checked"] for row in rows} == {str(int(checked))}
        assert sum(float(row["crabs"]) for row in rows) == pytest.approx(summaries[0]["total"]["estimate"], abs=0.1)
        answer(db, 40)
    summary = summaries[0]
    assert summary["density_per_m2"] == pytest.approx(summary["crabs_seen"] / summary["area_viewed_m2"])
    factor, before = summary["check"]["factor"]["estimate"], summary["check"]["total_as_counted"]["estimate"]
    assert summary["total"]["estimate"] == pytest.approx(factor * before, rel=1e-3)
    assert found.cells.density_per_m2 == pytest.approx(factor * found.cells_as_counted.density_per_m2, rel=1e-3)
