import json
import zipfile

import eviltransform
import numpy as np
import pyogrio.raw
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer

from crabcore.errors import CrabmapError
from crabmap import add_pond, read_map
from firmware_bridge.readings import Fix, FixQuality
from maps.ponds import gcj02
from maps.records import Gap, GapCause
from pondsim.receiver import sentence
from tests.support import tracks
from tests.support.cli import refused, run
from tests.support.farm import LANES_M, geojson
from tests.support.stores import PLANE, START_S, lane, store

WATER_M, ISLAND_M = shapely.box(-30, -10, 30, 70), shapely.box(10, 10, 20, 20)
WATER, ISLAND = PLANE.in_degrees(WATER_M), PLANE.in_degrees(ISLAND_M)
CORNERS = np.array(WATER.exterior.coords[:-1])


@pytest.fixture
def add(tmp_path):
    def add(content, suffix=".csv", encoding="utf-8", name="A", **options):
        path = content
        if isinstance(content, str):
            (path := tmp_path / f"二号塘{suffix}").write_bytes(content.encode(encoding))
        return add_pond(name, path, db=tmp_path / "crabs.db", replace=True, **options)[0]

    return add


def rows(form, corners=CORNERS):
    return "\n".join(form.format(lon=lon, lat=lat, n=n) for n, (lon, lat) in enumerate(corners, 1))


def written_by_gdal(path, shapes, names=None, crs="EPSG:4326", **options):
    moved = shapely.transform(
        shapes, lambda p: np.column_stack(Transformer.from_crs(4326, crs, always_xy=True).transform(*p.T))
    )
    names = np.array(names or [""] * len(shapes), object)
    pyogrio.raw.write(
        str(path), shapely.to_wkb(moved), [names], ["name"], geometry_type=shapes[0].geom_type, crs=crs, **options
    )
    return path


def zipped(path, *files):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, f"folder/{file.name}")
    return path


HOLED = [WATER.difference(ISLAND)]
FILES = {
    "geojson": lambda tmp: written_by_gdal(tmp / "a.geojson", HOLED),
    "geojson in UTM": lambda tmp: written_by_gdal(tmp / "a.geojson", HOLED, crs="EPSG:32650"),
    "an island of its own": lambda tmp: written_by_gdal(tmp / "a.GeoJSON", [ISLAND, WATER], driver="GeoJSON"),
    "kml": lambda tmp: written_by_gdal(tmp / "a.kml", HOLED, driver="KML"),
    "kmz": lambda tmp: zipped(tmp / "a.kmz", written_by_gdal(tmp / "doc.kml", HOLED, driver="KML")),
    "gpx routes": lambda tmp: written_by_gdal(
        tmp / "a.gpx", [shapely.LineString(s.exterior) for s in (WATER, ISLAND)], driver="GPX"
    ),
    "shapefile in Gauss-Krüger": lambda tmp: written_by_gdal(tmp / "二号塘.shp", HOLED, crs="EPSG:4549"),
    "zipped shapefile": lambda tmp: zipped(tmp / "b.zip", *tmp.glob(written_by_gdal(tmp / "a.shp", HOLED).stem + ".*")),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_that_gdal_wrote(add, tmp_path, kind):
    pond = add(FILES[kind](tmp_path))
    assert (pond.area_m2, pond.islands) == (pytest.approx(4700, abs=0.5), 1)
    assert pond.area_m2 == pytest.approx(abs(Geod(ellps="WGS84").geometry_area_perimeter(pond.water)[0]), abs=0.1)
    assert pond.water.hausdorff_distance(HOLED[0]) < 1e-7


def dms(degrees):
    return f"{int(degrees)}°{int(degrees * 60 % 60)}′{degrees * 3600 % 60:.4f}″"


TABLES = {
    "plain": ("lat,lon\n" + rows("{lat},{lon}"), "utf-8"),
    "titled": (
        "二号塘 corners,,\n\nNo., Longitude (°) ,LATITUDE\r\n" + rows("{n},{lon},{lat}\r\n,,") + "\nby Li",
        "utf-8-sig",
    ),
    "semicolons": ("lat;lon\n" + rows("{lat};{lon}").replace(".", ","), "utf-8"),
    "quoted commas": ("lat,lon\n" + rows('"{lat}","{lon}"').replace(".", ","), "utf-8"),
    "chinese excel": ("点名,经度,纬度\n" + rows("角{n},{lon},{lat}"), "gbk"),
    "typed": (rows("{lon}，{lat}"), "utf-8"),
    "spaces": (rows("{n} {lat} {lon}"), "utf-8"),
    "degrees, minutes and seconds": ("\n".join(f"N{dms(lat)}\t{dms(lon)}E" for lon, lat in CORNERS), "utf-8"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_corners_as_people_save_them(add, kind):
    content, encoding = TABLES[kind]
    assert add(content, encoding=encoding).water.hausdorff_distance(WATER) < 1e-7


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        ("lon,lat\n" + rows("{lat},{lon}"), ".csv", "are swapped"),
        (json.dumps({"type": "Polygon", "coordinates": [CORNERS[:, ::-1].tolist()]}), ".geojson", "are swapped"),
        (rows("{lat},{lon}", CORNERS[[0, 2, 1, 3]]), ".csv", r"crosses itself near 31\.620\d+, 119\.7"),
        (rows("{lat},{lon}", CORNERS - [110, 0]), ".csv", "which column is the latitude"),
        (rows("{lat},{lon}", CORNERS[:2]), ".csv", "fewer than three"),
        (rows("{lat},{lon}") + "\n31.62O1,119.74", ".csv", "line 5"),
        (rows("{lat},{lon}") + "\n32.6201,119.74", ".csv", r"32\.620100, 119\.740000 mistyped"),
        (rows("{lat},{lon}", CORNERS[0] + (CORNERS - CORNERS[0]) * 20), ".csv", "limit is 1,500 mu"),
        (rows("{lat},{lon}", CORNERS * 5000), ".csv", "not degrees"),
        ("", ".csv", "no row with"),
        ('{"type": "Polygon", "coordinates": [[[1, 2', ".geojson", "cut short"),
        ('{"type": "Polygon", "coordinates": [[1, 2]]}', ".geojson", "not GeoJSON"),
        ('{"type": "FeatureCollection", "features": []}', ".geojson", "holds no polygon"),
        ("<kml><Placemark>", ".kml", "cut short"),
        ("text", ".kmz", "not a zip"),
        ("text", ".shp", "as a Shapefile"),
        ("text", ".xlsx", "is not a boundary"),
        pytest.param(" " * 10_000_001, ".kml", "limit of 10 MB", id="too large"),
    ],
)
def test_a_bad_boundary_is_named_and_makes_no_store(add, tmp_path, content, suffix, cause):
    with pytest.raises(CrabmapError, match=cause):
        add(content, suffix)
    assert not (tmp_path / "crabs.db").exists()


def test_a_farms_file_with_several_ponds_and_a_no_go_zone(add, tmp_path):
    other, zone = (PLANE.in_degrees(shapely.box(*sides)) for sides in ((30, -10, 60, 70), (-40, 0, -20, 10)))
    farm = written_by_gdal(
        tmp_path / "farm.kml", [WATER, other, zone], ["East", "二号塘", "No-go: aerator"], driver="KML"
    )
    with pytest.raises(CrabmapError, match=r"--feature.*1 East, 2 二号塘"):
        add(farm)
    assert [round(add(farm, **how).area_m2) for how in ({"name": "二号塘"}, {"feature": "2"})] == [2400, 2400]
    pond = add(farm, feature="east", islands=[geojson(tmp_path / "island.geojson", ISLAND_M)])
    assert (round(pond.area_m2), round(PLANE.in_metres(pond.no_go).area)) == (4700, 100)
    with pytest.raises(CrabmapError, match="outside the pond"):
        add(farm, feature="2", no_go=[tmp_path / "island.geojson"])


@given(st.floats(75, 134), st.floats(18, 53))
def test_gcj02_agrees_with_another_library_and_inverts(lon, lat):
    shifted = gcj02.from_wgs84(np.array([[lon, lat]]))
    assert shifted[0, ::-1] == pytest.approx(eviltransform.wgs2gcj(lat, lon), abs=2e-7)
    assert gcj02.to_wgs84(shifted)[0] == pytest.approx([lon, lat], abs=1e-7)


def test_a_boundary_that_misses_the_track(add, tmp_path):
    from_amap = rows("{lat},{lon}", [eviltransform.wgs2gcj(lat, lon)[::-1] for lon, lat in CORNERS])
    add(from_amap)
    store(tmp_path / "crabs.db", lane(range(60)))
    for attempt in (lambda: read_map(tmp_path / "crabs.db", pond="A"), lambda: add(from_amap)):
        with pytest.raises(CrabmapError, match="seem to be GCJ-02"):
            attempt()
    with pytest.raises(CrabmapError, match="seem not to be GCJ-02"):
        add(rows("{lat},{lon}"), datum="gcj02")
    assert add(from_amap, datum="gcj02").water.hausdorff_distance(WATER) < 1e-6
    far = geojson(tmp_path / "far.geojson", shapely.box(-2030, 0, -1970, 60))
    assert "nearest track is 2,000 m" in add_pond("B", far, db=tmp_path / "crabs.db")[1]


def test_a_swap_that_is_still_a_place_on_earth(add, tmp_path):
    store(tmp_path / "crabs.db", lane(range(60), east_m=-4_500_000))
    lat, lon = PLANE.lat_lon(-4_500_000, 30)
    with pytest.raises(CrabmapError, match="are swapped"):
        add("lon,lat\n" + rows("{lat},{lon}", CORNERS - CORNERS.mean(axis=0) + [lon, lat]))


def lap_m(share=1.1):
    """2 m from the bank, after a way out from the middle, with a stop and a receiver's jitter."""
    ring = WATER_M.buffer(-2).exterior
    along = np.concatenate([np.arange(0, 50), np.full(30, 50), np.arange(50, share * ring.length)]) % ring.length
    points_m = shapely.get_coordinates(shapely.line_interpolate_point(ring, along))
    points_m = np.vstack([np.linspace(points_m[0] * 0.7, points_m[0], 10), points_m])
    return np.random.default_rng(0).normal(points_m, 0.15)


def nmea(points_m):
    lines = []
    for second, (lat, lon) in enumerate(zip(*PLANE.lat_lon(*points_m.T), strict=True)):
        place = f"{lat // 1:02.0f}{lat % 1 * 60:09.6f},N,{lon // 1:03.0f}{lon % 1 * 60:09.6f},E"
        lines.append(sentence(f"GNRMC,13{second // 60:02}{second % 60:02},A,{place},2,0,010626,,,A").decode())
    return "".join(lines)


def test_one_lap_of_the_boat(add, tmp_path):
    assert add(nmea(lap_m()), ".nmea").area_m2 == pytest.approx(56 * 76, rel=0.02)
    assert add(nmea(lap_m(0.97)), ".txt", bank_m=2).area_m2 == pytest.approx(4800, rel=0.02)
    places = np.column_stack(PLANE.lat_lon(*lap_m().T)).tolist()
    gaps = [Gap("port", START_S + s, START_S + s + 1, GapCause.WEED, *place, *place) for s, place in enumerate(places)]
    survey_id, _ = store(tmp_path / "crabs.db", gaps)
    assert add(None, survey=survey_id[:8], bank_m=2).area_m2 == pytest.approx(4800, rel=0.02)
    for points_m, cause in ((lap_m(0.7), "finish the lap"), (LANES_M[::20], "not one lap")):
        with pytest.raises(CrabmapError, match=cause):
            add(nmea(points_m), ".nmea")


def test_the_commands(tmp_path):
    db, boundary = ("--db", tmp_path / "crabs.db"), geojson(tmp_path / "a.geojson", WATER_M)
    assert "7.20 mu (4,800 m2)" in run("pond", "add", "a'b", boundary, *db)
    assert "already a pond" in refused("pond", "add", "A'B", boundary, *db)
    run("pond", "rename", "a'b", "二号塘", *db)
    assert run("pond", "list", *db).startswith("二号塘: 7.20 mu")
    run("pond", "remove", "二号塘", *db)
    assert "no pond named" in refused("pond", "remove", "二号塘", *db)


def timed_table(points_m, heading="time,lat,lon"):
    places = enumerate(zip(*PLANE.lat_lon(*np.transpose(points_m)), strict=True))
    lines = [f"2026-06-01 13:{second // 60:02}:{second % 60:02},{lat:.8f},{lon:.8f}" for second, (lat, lon) in places]
    return "\n".join([heading, *lines])


def test_a_table_with_times_is_a_lap_or_a_surveyors_corners(add):
    assert add(timed_table(lap_m()), bank_m=2).area_m2 == pytest.approx(4800, rel=0.02)
    with pytest.raises(CrabmapError, match="finish the lap"):
        add(timed_table(lap_m(0.7)))
    corners_m = shapely.get_coordinates(WATER_M.segmentize(20))[:-3]
    assert add(timed_table(corners_m)).area_m2 == pytest.approx(shapely.Polygon(corners_m).area, abs=0.5)
    with pytest.raises(CrabmapError, match="line 14"):
        add(timed_table(corners_m) + "\n2026-06-01 13:00:59,31.62O1,119.74")
    with pytest.raises(CrabmapError, match="crosses itself"):
        add(timed_table(corners_m[[0, 1, 9, 3, 4, 5, 6, 7, 8, 2, 10, 11]]))


@pytest.mark.parametrize(("name", "encode"), [("lap.tlog", tracks.tlog), ("00000012.BIN", tracks.dataflash)])
def test_a_lap_in_an_autopilots_log(add, tmp_path, name, encode):
    places = enumerate(zip(*PLANE.lat_lon(*lap_m().T), strict=True))
    fixes = [Fix(START_S + s, *place, FixQuality.STANDALONE, 1.0, 0.0, 12, 0.8) for s, place in places]
    (tmp_path / name).write_bytes(encode(fixes))
    assert add(tmp_path / name, bank_m=2).area_m2 == pytest.approx(4800, rel=0.02)
