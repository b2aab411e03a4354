import csv
import json

import pytest
import shapely
from pyproj import Geod

from crabcore.errors import CrabmapError
from maps.density import read_map
from maps.export import export
from maps.records import Gap, GapCause
from tests.support.stores import PLANE, START_S, lane, store


@pytest.fixture(scope="module")
def density_map(tmp_path_factory):
    """A crowded lane, an empty one 20 m east of it, and a glimpse 20 m further."""
    db = tmp_path_factory.mktemp("store") / "crabs.db"
    rows = lane(range(20), crabs=2, camera="=1+1") + lane(range(20), crabs=0, east_m=20, start_s=START_S + 50)
    rows += lane([0], east_m=40, area_m2=0.1, start_s=START_S + 99)
    store(db, [*rows, Gap("port", START_S, START_S + 4, GapCause.WEED)])
    return read_map(db)


@pytest.fixture
def empty_map(tmp_path):
    store(tmp_path / "crabs.db", [Gap("port", START_S, START_S + 4, GapCause.STUCK_CAMERA)])
    return read_map(tmp_path / "crabs.db")


def exported(density_map, path, **options):
    export(density_map, path, **options)
    text = path.read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines())) if path.suffix == ".csv" else json.loads(text)


def test_the_summary(density_map, tmp_path):
    summary = exported(density_map, tmp_path / "a.JSON")
    assert (summary["crabs_seen"], summary["area_viewed_m2"], summary["gaps_s"]) == (41, 40.1, {"weed": 4})
    assert summary["density_per_m2"] == pytest.approx(41 / 40.1)


def test_no_effort_is_no_density_and_not_zero(empty_map, tmp_path):
    summary = exported(empty_map, tmp_path / "a.json")
    assert (summary["crabs_seen"], summary["area_viewed_m2"], summary["density_per_m2"]) == (0, 0, None)
    assert exported(empty_map, tmp_path / "a.geojson")["features"] == []
    assert exported(empty_map, tmp_path / "a.csv", sightings=True) == []


def test_cells_are_true_squares_in_the_right_place_and_only_where_the_boat_looked(density_map, tmp_path):
    features = exported(density_map, tmp_path / "a.geojson")["features"]
    squares = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    areas_m2 = [Geod(ellps="WGS84").geometry_area_perimeter(square)[0] for square in squares]
    assert areas_m2 == pytest.approx([25] * len(squares), abs=0.02)  # positive, so anticlockwise

    def densities(east_m, north_m):
        point = shapely.Point(PLANE.lat_lon(east_m, north_m)[::-1])
        return [f["properties"]["density_per_m2"] for f, s in zip(features, squares, strict=True) if s.contains(point)]

    assert [densities(0, 10), densities(20, 10), densities(10, 10), densities(40, 0.5)] == [[2], [0], [], [None]]
    for rows in ([feature["properties"] for feature in features], exported(density_map, tmp_path / "a.csv")):
        assert sum(int(row["crabs_seen"]) for row in rows) == 41
        assert sum(float(row["area_viewed_m2"]) for row in rows) == pytest.approx(40.1)


def test_sightings(density_map, tmp_path):
    rows = exported(density_map, tmp_path / "a.csv", sightings=True)
    assert len(rows) == 41
    assert list(rows[0].items())[:4] == [
        ("time_utc", "2026-06-01T13:00:00.500Z"),
        ("lat", "31.62000451"),
        ("lon", "119.74"),
        ("confidence", "0.8"),
    ]
    assert rows[0]["camera"] == "'=1+1"
    point = exported(density_map, tmp_path / "a.geojson", sightings=True)["features"][0]
    assert (point["geometry"]["coordinates"], point["properties"]["camera"]) == ([119.74, 31.62000451], "=1+1")


def test_an_unknown_format_is_refused(density_map, tmp_path):
    with pytest.raises(CrabmapError, match=r"\.html, \.json"):
        export(density_map, tmp_path / "map.xlsx")


def test_farms_far_apart_are_not_drawn_on_one_plane(tmp_path):
    store(tmp_path / "crabs.db", lane([0]) + lane([1], east_m=900_000))
    with pytest.raises(CrabmapError, match="one store per farm"):
        export(read_map(tmp_path / "crabs.db"), tmp_path / "map.html")


@pytest.mark.parametrize("width_px", [360, 1280])
def test_the_page_in_a_browser(browser, density_map, tmp_path, width_px):
    export(density_map, tmp_path / "map.html")
    page, complaints, requests = browser.new_page(viewport={"width": width_px, "height": 800}), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "map.html").as_uri())

    assert page.inner_text("h1").startswith("1.02 visible crabs per m²")
    assert page.evaluate("document.documentElement.scrollWidth") <= width_px
    boxes = {
        text: page.locator(".cell", has_text=text).first.bounding_box()
        for text in ("10 seen on", "0 seen on 3", "on 0.1")
    }
    crowded, empty, glimpse = boxes.values()
    assert crowded["x"] < empty["x"] < glimpse["x"]  # east is to the right
    assert crowded["y"] < glimpse["y"]  # north is up
    assert (empty["x"] - crowded["x"]) / crowded["width"] == pytest.approx(4, abs=0.05)
    assert (complaints, requests) == ([], [page.url])


def test_the_page_never_shows_nothing_seen_as_no_crabs(browser, empty_map, tmp_path):
    export(empty_map, tmp_path / "map.html")
    page = browser.new_page()
    page.goto((tmp_path / "map.html").as_uri())
    assert "does not mean that there are no crabs" in page.inner_text("body")
    assert "Stuck camera" in page.inner_text("table")
