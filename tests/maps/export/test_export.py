"""Every format is read back by another program."""

import csv
import json
import re
import resource
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from matplotlib import font_manager
from PIL import Image
from pyproj import Geod, Transformer

from crabcore.errors import CrabmapError
from crabmap import add_pond, export, read_map
from maps.export.gdal import SHAPEFILE_NAMES
from maps.records import Gap, GapCause
from tests.support.cli import refused, run
from tests.support.farm import geojson, small_farm
from tests.support.stores import PLANE, START_S, lane, store

NAMES = ["<script>", "=1+1", "a'b", "二号塘"]
VECTORS = [".geojson", ".kml", ".gpkg", ".shp"]
ALL = [*VECTORS, ".tif", ".csv", ".json", ".html", ".png", ".pdf"]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return small_farm(tmp_path_factory.mktemp("farm"), NAMES)


@pytest.fixture(scope="module")
def density_map(db):
    return read_map(db, 5, pond="a'b", compare="2026-06-01")


@pytest.fixture
def written(tmp_path):
    def written(density_map, suffix, **options):
        export(density_map, tmp_path / f"图{suffix}", **options)
        return tmp_path / f"图{suffix}"

    return written


def layer(path):
    about, _, shapes, columns = pyogrio.raw.read(path, force_2d=True)
    long_names = {short: name for name, short in SHAPEFILE_NAMES.items()}
    return (
        about,
        shapely.from_wkb(shapes),
        {long_names.get(n, n): c for n, c in zip(about["fields"], columns, strict=True)},
    )


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def pdf_text(path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    return subprocess.run(["pdftotext", path, "-"], capture_output=True, encoding="utf-8", check=True).stdout


@pytest.mark.parametrize("suffix", VECTORS)
def test_gdal_reads_the_cells(density_map, written, suffix):
    about, shapes, columns = layer(written(density_map, suffix))
    assert about["crs"] == "EPSG:4326"
    areas_m2 = np.array([Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in shapes])
    assert np.abs(areas_m2) == pytest.approx(columns["water_m2"], abs=0.01)
    assert (np.sign(areas_m2) == (-1 if suffix == ".shp" else 1)).all()  # anticlockwise, but a Shapefile's clockwise
    assert np.nansum(columns["crabs"]) == pytest.approx(density_map.total.estimate, abs=0.01)
    assert columns["crabs_seen"].sum() == density_map.crabs_seen

    def at(east_m, north_m):
        return columns["density_per_m2"][shapely.contains_xy(shapes, *PLANE.lat_lon(east_m, north_m)[::-1])].tolist()

    assert at(11, 51) == pytest.approx([4], rel=0.3)
    assert at(11, 11)[0] < 1
    assert np.isnan(at(56, 31)).tolist() == [True]  # not surveyed
    assert at(45, 15) == []  # the island


@pytest.mark.parametrize("suffix", VECTORS)
def test_gdal_reads_the_sightings(density_map, written, suffix):
    _, shapes, columns = layer(written(density_map, suffix, sightings=True))
    assert shapely.get_coordinates(shapes) == pytest.approx(
        np.array(density_map.sightings[["lon", "lat"]].tolist()), abs=1e-8
    )
    assert set(columns["camera"]) == {"=port"}


def test_gdal_reads_the_geotiff(density_map, written):
    with rasterio.open(written(density_map, ".tif")) as raster:
        assert (raster.crs.linear_units, raster.res, raster.units[0], raster.nodata) == (
            "metre",
            (5, 5),
            "crabs/m2",
            -9999,
        )
        bands = dict(zip(raster.descriptions, raster.read(masked=True), strict=True))
        to_raster = Transformer.from_crs(4326, raster.crs.to_wkt()).transform
        pixels = [raster.index(*to_raster(*PLANE.lat_lon(*place_m))) for place_m in ((11, 51), (11, 11), (56, 31))]
    crowded, sparse, unseen = (bands["density_per_m2"][pixel] for pixel in pixels)
    assert (crowded, sparse < 1, unseen is np.ma.masked) == (pytest.approx(4, rel=0.3), True, True)
    assert (bands["density_per_m2"] * bands["water_m2"]).sum() == pytest.approx(density_map.total.estimate, abs=0.05)
    assert (bands["low_per_m2"] < bands["density_per_m2"]).all()


def test_the_other_formats_agree_on_the_total(density_map, written):
    total = json.loads(written(density_map, ".JSON").read_text())["total"]
    assert total["estimate"] == pytest.approx(density_map.total.estimate, abs=0.01)
    rows = table(written(density_map, ".csv"))
    assert sum(float(row["crabs"] or 0) for row in rows) == pytest.approx(total["estimate"], abs=0.01)
    assert sum(row["density_per_m2"] == "" for row in rows) == (~density_map.cells.surveyed).sum() > 0
    said = "{estimate:,.0f} ({low:,.0f} to {high:,.0f})".format(**vars(density_map.total))
    assert said in written(density_map, ".html").read_text(encoding="utf-8")
    with Image.open(written(density_map, ".png")) as picture:
        assert said in picture.text["Title"]
    text = pdf_text(written(density_map, ".pdf"))
    assert (said in text, text.count("\f")) == (True, 1)


@pytest.mark.parametrize("name", NAMES)
def test_a_ponds_name_stays_text(db, written, name):
    found = read_map(db, 10, pond=name, trend=False)
    for suffix in VECTORS:
        assert set(layer(written(found, suffix))[2]["pond"]) == {name}
    assert ElementTree.parse(written(found, ".kml")).findtext("{*}Document/{*}name") == name
    assert json.loads(written(found, ".json").read_text())["pond"] == name
    with rasterio.open(written(found, ".tif")) as raster:
        assert raster.tags()["POND"] == name
    assert table(path := written(found, ".csv"))[0]["pond"] == name.replace("=", "'=")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") != name.isascii()
    if name.isascii() or any("wqy" in font for font in font_manager.findSystemFonts()):
        assert name in pdf_text(written(found, ".pdf", language="en" if name.isascii() else "zh"))


def test_with_no_chinese_font_the_message_names_one(density_map, written, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.raises(CrabmapError, match="fonts-wqy-microhei"):
        written(density_map, ".png", language="zh")


def test_sightings_as_csv(density_map, written):
    rows = table(written(density_map, ".csv", sightings=True))
    assert list(rows[0])[:4] == ["time_utc", "lat", "lon", "confidence"]
    assert (len(rows), rows[0]["time_utc"], rows[0]["camera"]) == (
        density_map.crabs_seen,
        "2026-06-02T13:00:00.500Z",
        "'=port",
    )


def test_with_no_pond_only_visited_squares_are_written(tmp_path, written):
    glimpse = lane([0], east_m=40, area_m2=0.1, start_s=START_S + 99)
    store(tmp_path / "crabs.db", lane(range(20), 2) + lane(range(20), 0, 20, start_s=START_S + 50) + glimpse)
    found = read_map(tmp_path / "crabs.db")
    for suffix in ALL:
        written(found, suffix)
    _, shapes, columns = layer(written(found, ".geojson"))
    places = [PLANE.lat_lon(*place_m)[::-1] for place_m in ((0, 10), (20, 10), (10, 10), (40, 0.5))]
    assert (
        str([columns["density_per_m2"][shapely.contains_xy(shapes, *place)].tolist() for place in places])
        == "[[2.0], [0.0], [], [nan]]"
    )


def test_no_effort_is_no_density_and_every_format_says_so(tmp_path, written):
    db = tmp_path / "crabs.db"
    store(db, [Gap("port", START_S, START_S + 4, GapCause.STUCK_CAMERA)])
    assert "No clear bottom was seen" in run("export", "--db", db, "--out", tmp_path / "a.json")
    summary = json.loads((tmp_path / "a.json").read_text())
    assert (summary["crabs_seen"], summary["area_viewed_m2"], summary["density_per_m2"]) == (0, 0, None)
    assert [len(layer(written(read_map(db), suffix))[1]) for suffix in (".geojson", ".gpkg", ".shp")] == [0, 0, 0]

    add_pond("A", geojson(tmp_path / "pond.geojson", shapely.box(0, 0, 50, 50)), db=db)
    paths = {suffix: written(read_map(db), suffix) for suffix in ALL}
    assert {row["density_per_m2"] for row in table(paths[".csv"])} == {""}
    assert json.loads(paths[".json"].read_text())["total"] is None
    assert "does not mean that there are no crabs" in pdf_text(paths[".pdf"])


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on file size")
@pytest.mark.parametrize(("suffix", "percent"), [*((suffix, 90) for suffix in ALL), (".pdf", 1)])
def test_a_full_disk_leaves_the_earlier_file_whole(density_map, written, tmp_path, suffix, percent):
    written(density_map, suffix)
    before, limits = {path: path.read_bytes() for path in tmp_path.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) * percent // 100, limits[1]))
    try:
        with pytest.raises((OSError, CrabmapError)):
            written(density_map, suffix)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_command(db, tmp_path):
    options = "--pond", "二号塘", "--date", "2026/6/1", "--visible-fraction", 0.5
    said = run("export", "--db", db, "--out", tmp_path / "a.json", *options)
    assert re.search(r"About [\d,]+ \(.*\) visible crabs in the surveyed \d+% of 二号塘", said)
    summary = json.loads((tmp_path / "a.json").read_text())
    assert summary["stock"]["low"] == pytest.approx(2 * summary["total"]["low"], abs=0.02)
    assert ".html, .png" in refused("export", "--db", db, "--out", tmp_path / "map.xlsx")


def test_farms_far_apart_are_not_drawn_on_one_plane(tmp_path):
    store(tmp_path / "crabs.db", lane([0]) + lane([1], east_m=900_000))
    with pytest.raises(CrabmapError, match="one pond at a time"):
        read_map(tmp_path / "crabs.db")
