"""Which outline of a file is the pond, and what the others are."""

import json
import zipfile

import eviltransform
import numpy as np
import pyogrio.raw
import pytest
import shapely
from shapely import box

from crabcore.errors import CrabmapError
from maps.ponds.boundary import BoundaryOptions, BoundarySource, make_pond
from maps.ponds.datums import Datum
from maps.ponds.formats import read_outlines
from tests.support.stores import PLANE

WATER_M = box(0, 0, 60, 80)
NEXT_M = box(70, 0, 120, 80)
SMALL_M = box(10, 10, 20, 20)
HALF_M = box(5, 5, 55, 45)
FARM_M = box(-5, -5, 125, 85)


def degrees(shape_m, shifted=False):
    lon_lat = shapely.get_coordinates(PLANE.in_degrees(shape_m)).tolist()
    return [eviltransform.wgs2gcj(lat, lon)[::-1] for lon, lat in lon_lat] if shifted else lon_lat


def coordinates(shape_m, shifted=False):
    return "<coordinates>" + " ".join(f"{lon},{lat},0" for lon, lat in degrees(shape_m, shifted)) + "</coordinates>"


def polygon(name, shape_m, extra="", shifted=False):
    ring = f"<outerBoundaryIs><LinearRing>{coordinates(shape_m, shifted)}</LinearRing></outerBoundaryIs>"
    return f"<Placemark><name>{name}</name>{extra}<Polygon>{ring}</Polygon></Placemark>"


def line(name, shape_m):
    return f"<Placemark><name>{name}</name><LineString>{coordinates(shape_m)}</LineString></Placemark>"


def kml(*marks):
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(marks)}</Document></kml>'


def pond_in(path, name="A", **options):
    return make_pond(name, BoundarySource(path.name, read_outlines(path)), BoundaryOptions(**options))


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".kml", encoding="utf-8", **options):
        path = tmp_path / f"farm{suffix}"
        path.write_bytes(text.encode(encoding))
        return pond_in(path, **options)

    return read


def assert_is_the_water(pond):
    assert PLANE.in_metres(pond.water).hausdorff_distance(WATER_M) < 0.1


def pin(name, point_m, extra=""):
    return f"<Placemark><name>{name}</name>{extra}<Point>{coordinates(shapely.Point(point_m))}</Point></Placemark>"


def pins(name, shape_m):
    return "".join(pin(name.format(number), each) for number, each in enumerate(shape_m.exterior.coords[:-1], 1))


def folder(name, *marks):
    return f"<Folder><name>{name}</name>{''.join(marks)}</Folder>"


POND = polygon("Boundary", WATER_M)
PINS = [f"<Placemark><Point>{coordinates(shapely.Point(each))}</Point></Placemark>" for each in WATER_M.exterior.coords]


@pytest.mark.parametrize(
    ("marks", "name", "area_m2"),
    [
        ([POND, polygon("WorkedArea", HALF_M)], "A", 4800),
        ([POND, polygon("二号塘作业区", SMALL_M)], "A", 4800),
        ([POND, f"<Folder><name>Worked area</name>{polygon('Monday', SMALL_M)}</Folder>"], "A", 4800),
        ([POND, polygon("Untitled Polygon", SMALL_M)], "A", 4700),
        ([polygon("Island pond", WATER_M), polygon("二号塘小岛", HALF_M)], "A", 2800),
        ([POND, line("Road", shapely.LineString([(-9, 0), (-9, 90), (70, 90)])), line("", HALF_M), *PINS], "A", 4800),
        ([line("East", WATER_M), polygon("island", SMALL_M)], "A", 4700),
        ([line("", shapely.LineString(WATER_M.exterior.coords[:-1])), polygon("", SMALL_M)], "A", 4700),
        ([*PINS, polygon("island", SMALL_M)], "A", 4700),
        ([polygon("West", NEXT_M), line("East", WATER_M)], "east", 4800),
        ([polygon("Fence", FARM_M), polygon("1号塘", WATER_M), polygon("2号塘", NEXT_M)], "二号塘", 4000),
        ([polygon("养殖场", FARM_M), polygon("东塘", WATER_M)], "A", 4800),
        ([folder("一号塘", pins("{}", WATER_M)), folder("二号塘", pins("{}", NEXT_M))], "二号塘", 4000),
        ([folder("作业地块", polygon("", WATER_M), polygon("", SMALL_M))], "A", 4700),
        ([pins("A{}", WATER_M), pins("B{}", NEXT_M)], "B", 4000),
        ([pins("角{}", WATER_M), pin("增氧机", (20, 20)), pin("二号塘", (30, 40))], "A", 4800),
        ([pins("角{}", WATER_M).replace("角1", "二号塘")], "A", 4800),
        ([folder("一号塘", POND), folder("二号塘", polygon("Boundary", NEXT_M))], "二号塘", 4000),
    ],
)
def test_the_pond_among_other_outlines(read, marks, name, area_m2):
    assert read(kml(*marks), name=name).area_m2 == pytest.approx(area_m2, abs=0.5)


@pytest.mark.parametrize(
    "marks",
    [
        [polygon("", FARM_M), polygon("", WATER_M), polygon("", NEXT_M)],
        [polygon("Farm", FARM_M), polygon("Pond 1", WATER_M), polygon("Pond 2", NEXT_M)],
        [polygon("West", NEXT_M), line("East", WATER_M)],
        [POND, polygon("", HALF_M)],
        [polygon("", FARM_M.buffer(100)), polygon("", WATER_M), polygon("", NEXT_M)],
        [polygon("Farm", FARM_M), line("Pond 1", WATER_M), line("Pond 2", NEXT_M)],
        [pins("{}", NEXT_M), polygon("Shed", SMALL_M)],
        [polygon("半岛", NEXT_M), polygon("Shed", SMALL_M)],
    ],
)
def test_outlines_that_could_mean_two_things_are_refused(read, marks):
    with pytest.raises(CrabmapError, match="--feature"):
        read(kml(*marks))


def test_an_option_says_what_an_outline_inside_is(read):
    text = kml(POND, polygon("Plot B", SMALL_M))
    with pytest.raises(CrabmapError, match=r"2 Plot B; .*--inside"):
        read(text)
    ponds = [read(text, inside=each) for each in ("island", "no-go", "water")]
    areas_m2 = [(round(pond.area_m2), round(pond.open_water_m.area)) for pond in ponds]
    assert areas_m2 == [(4700, 4700), (4800, 4700), (4800, 4800)]


def geojson(*features, **more):
    listed = [
        {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        for properties, ring in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": listed, **more})


@pytest.mark.parametrize(
    "zone", [{"type": "no-go"}, {"MC": "禁行区"}, {"name": "", "备注": "禁行区"}, {"name": "二号塘", "类型": "禁行区"}]
)
def test_any_property_may_say_what_an_outline_is(read, zone):
    text = geojson(
        ({"TKMC": "一号塘"}, degrees(NEXT_M)), ({"TKMC": "二号塘"}, degrees(WATER_M)), (zone, degrees(SMALL_M))
    )
    pond = read(text, ".geojson", name="二号塘")
    assert (round(pond.area_m2), round(pond.open_water_m.area)) == (4800, 4700)


def test_a_datum_in_a_comment_or_in_metadata(read):
    assert_is_the_water(read("<!-- GCJ-02 -->" + kml(polygon("", WATER_M, shifted=True))))
    for more in ({"metadata": {"crs": "GCJ-02"}}, {"crs": "GCJ-02"}):
        assert_is_the_water(read(geojson(({}, degrees(WATER_M, shifted=True)), **more), ".geojson"))


def test_points_that_cannot_be_placed_are_refused(read):
    with pytest.raises(CrabmapError, match="Xian 1980"):
        read(geojson(({}, degrees(WATER_M)), crs={"properties": {"name": "EPSG:4610"}}), ".geojson")
    with pytest.raises(CrabmapError, match="not a longitude and a latitude"):
        read(kml(POND.replace(",0 ", ",0, ", 1)))
    tagged = [
        pin("", (x, x * x), f"<OvCoordType>{tag}</OvCoordType>") for x, tag in enumerate(["GCJ02", "CGCS2000"] * 2)
    ]
    with pytest.raises(CrabmapError, match="different datums"):
        read(kml(*tagged))


def test_a_datum_that_the_file_states(read, tmp_path):
    shifted = polygon("Pond", WATER_M, "<OvCoordType>GCJ02</OvCoordType>", shifted=True)
    assert_is_the_water(read(kml(shifted), ".ovkml"))
    assert_is_the_water(read(kml(shifted), datum=Datum.GCJ02))
    assert_is_the_water(read(kml("<description>GCJ-02</description>", polygon("", WATER_M, shifted=True))))
    assert read(kml(shifted, polygon("island", SMALL_M, "<OvCoordType>CGCS2000</OvCoordType>"))).islands == 1
    with zipfile.ZipFile(tmp_path / "a.ovkmz", "w") as archive:
        archive.writestr("doc.kml", kml(shifted))
    assert_is_the_water(pond_in(tmp_path / "a.ovkmz"))
    shape = {"type": "Polygon", "coordinates": [degrees(WATER_M, shifted=True)]}
    feature = {"type": "Feature", "geometry": shape, "properties": {"坐标系": "火星坐标"}}
    for content in (feature, shape | {"crs": {"properties": {"name": "GCJ-02"}}}):
        assert_is_the_water(read(json.dumps(content, ensure_ascii=False), ".geojson", "gbk"))


@pytest.mark.parametrize(("declared", "encoding"), [("GB2312", "gbk"), ("UTF-8", "gbk"), ("UTF-16", "utf-16")])
def test_xml_in_other_encodings_and_with_undeclared_prefixes(read, declared, encoding):
    marks = polygon("西塘", NEXT_M), polygon("东塘", WATER_M, '<atom:link xsi:type="a"/>')
    text = f'<?xml version="1.0" encoding="{declared}"?>{kml(*marks)}'
    assert_is_the_water(read(text, encoding=encoding, name="东塘"))


def test_xml_entities_are_never_expanded(read, tmp_path):
    (tmp_path / "name.txt").write_text("island")
    for entity in ('"island"', f'SYSTEM "{(tmp_path / "name.txt").as_uri()}"'):
        with pytest.raises(CrabmapError, match="declares XML entities"):
            read(f"<!DOCTYPE kml [<!ENTITY e {entity}>]>{kml(POND, polygon('&e;', SMALL_M))}")


@pytest.mark.parametrize("lost", ['lat="" lon=""', 'lat="0" lon="0.0"', ""])
def test_gpx_points_with_no_fix(read, lost):
    def points(tag, shape_m):
        found = [f'<{tag} lat="{lat}" lon="{lon}"/>' for lon, lat in degrees(shape_m)]
        return "".join([*found[:2], f"<{tag} {lost}/>", *found[2:]])

    lap = points("trkpt", WATER_M.buffer(-2).segmentize(2))
    assert_is_the_water(read(f"<gpx><wpt {lost}/><trk><trkseg>{lap}</trkseg></trk></gpx>", ".gpx", bank_m=2))
    with pytest.raises(CrabmapError, match="corner 3 has no position"):
        read(f"<gpx><rte>{points('rtept', WATER_M)}</rte></gpx>", ".gpx")


@pytest.mark.parametrize("encoding", ["GBK", "UTF-8"])
@pytest.mark.parametrize("has_cpg", [True, False])
def test_a_shapefiles_chinese_names(tmp_path, encoding, has_cpg):
    path = tmp_path / "farm.shp"
    shapes = shapely.to_wkb(PLANE.in_degrees([NEXT_M, WATER_M, SMALL_M, HALF_M.centroid.buffer(1)]))
    names = np.array(["一号塘", "二号塘", "禁行区", None], object)
    pyogrio.raw.write(str(path), shapes, [names], ["名称"], geometry_type="Polygon", crs="EPSG:4326", encoding=encoding)
    if not has_cpg:
        path.with_suffix(".cpg").unlink()
    pond = pond_in(path, "二号塘")
    assert (round(pond.area_m2), round(pond.open_water_m.area)) == (4797, 4697)
