"""`pond import`: a farm's file, with all else that people draw in it."""

import json
import zipfile

import numpy as np
import pytest
import shapely
from shapely import box

import crabmap
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.wiring.ponds import import_ponds
from maps.ponds import gcj02
from maps.store import ponds
from maps.store.database import editing, reading
from tests.support.cli import refused, run
from tests.support.farm import geojson
from tests.support.stores import PLANE, START_S, lane, store

ONE, TWO, TEN = box(0, 0, 60, 80), box(70, 0, 120, 80), box(130, 0, 170, 80)
THREE_PONDS = [("1号塘", ONE), ("2号塘", TWO), ("10号塘", TEN)]
THREE_STORED = {"1号塘": (4800, 0), "2号塘": (4000, 0), "10号塘": (3200, 0)}
ROUND_ALL = box(-10, -10, 180, 90)


def lon_lat(shape_m):
    return shapely.get_coordinates(PLANE.in_degrees(shape_m))


def placemarks(marks, move):
    for name, shape_m in marks:
        if isinstance(shape_m, list):
            yield f"<Folder><name>{name}</name>{''.join(placemarks(shape_m, move))}</Folder>"
            continue
        points = " ".join(f"{lon:.7f},{lat:.7f},0" for lon, lat in move(lon_lat(shape_m)))
        inner = f"<coordinates>{points}</coordinates>"
        if shape_m.geom_type == "Polygon":
            inner = f"<outerBoundaryIs><LinearRing>{inner}</LinearRing></outerBoundaryIs>"
        kind = shape_m.geom_type.replace("LinearRing", "LineString")
        yield f"<Placemark><name>{name}</name><{kind}>{inner}</{kind}></Placemark>"


def kml(path, marks, move=lambda points: points):
    """`marks` are names with shapes in metres, or with lists of marks, which are folders."""
    path.write_text(f"<kml><Document>{''.join(placemarks(marks, move))}</Document></kml>", "utf-8")
    return path


def stored(db):
    """Each pond's water and no-go zones, to the nearest 10 m2."""
    with reading(db) as connection:
        found = ponds.list_ponds(connection)
    return {pond.name: (round(pond.area_m2, -1), round(pond.area_m2 - pond.open_water_m.area, -1)) for pond in found}


@pytest.fixture
def db(tmp_path):
    return tmp_path / "crabs.db"


@pytest.fixture
def load(db, tmp_path):
    return lambda marks, **options: import_ponds(kml(tmp_path / "farm.kml", marks), db=db, **options)


def test_the_command_says_what_it_added_and_what_it_passed_over(db, tmp_path):
    others = [
        ("红星养殖场", ROUND_ALL),
        ("塘边路", box(0, 81, 170, 89)),
        ("Untitled Polygon", box(200, 0, 260, 80)),
        ("去2号塘", shapely.LineString([(-50, 0), (0, -5), (70, -5)])),
        ("老王家", box(-9, -9, -1, -1)),
        *((name, shapely.Point(x, y)) for name, x, y in (("大门", -9, 85), ("井", 65, 5), ("水泵", 125, 70))),
        ("岛", [("", box(10, 10, 20, 20))]),
        ("禁行区", box(110, 0, 140, 10)),
        ("投饵区", box(135, 20, 165, 70)),
    ]
    file = kml(tmp_path / "farm.kml", [*others, ("池塘", THREE_PONDS[::-1])])
    assert "`crabmap pond import`" in refused("pond", "add", "farm", file, "--db", db)
    lines = run("pond", "import", file, "--db", db).splitlines()
    assert [line.partition(":")[0] for line in lines[:3]] == ["Added 1号塘", "Added 2号塘", "Added 10号塘"]
    assert lines[3:] == [
        "Passed over, as drawn round other outlines: 红星养殖场",
        "Passed over, as named like a road, a ditch or a building: 塘边路",
        "Passed over, with no name: Untitled Polygon",
        "Passed over, as too small or too narrow for a pond: 老王家",
        "Taken as part of a pond's water: 投饵区",
        "Passed over, as paths or pins: 去2号塘, outline 12",
        "Ponds added: 3; replaced: 0; in the store already: 0",
    ]
    assert stored(db) == {"1号塘": (4700, 0), "2号塘": (4000, 100), "10号塘": (3200, 100)}


def write_three(path):
    names, shapes = zip(*THREE_PONDS, strict=True)
    corners = {name: lon_lat(shape)[:-1] for name, shape in THREE_PONDS}
    if path.suffix == ".kmz":
        folders = [(name, [("未命名多边形", shape)]) for name, shape in THREE_PONDS]
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(kml(path.with_suffix(".kml"), folders), "doc.kml")
    elif path.suffix == ".kml":
        kml(
            path,
            [
                (name, [(str(n + 1), shapely.Point(xy)) for n, xy in enumerate(shape.exterior.coords[:4])])
                for name, shape in THREE_PONDS
            ],
        )
    elif path.suffix == ".geojson":
        features = [
            {
                "type": "Feature",
                "properties": {"名称": name, "备注": note},
                "geometry": PLANE.in_degrees(shape).__geo_interface__,
            }
            for name, shape, note in zip(names, shapes, ("水草多", "靠近小岛", ""), strict=True)
        ]
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    elif path.suffix == ".shp":
        raw = pytest.importorskip("pyogrio.raw")
        wkb = shapely.to_wkb([PLANE.in_degrees(shape) for shape in shapes])
        raw.write(
            path, wkb, [np.array(names, object)], ["名称"], geometry_type="Polygon", crs="EPSG:4326", encoding="GBK"
        )
        path.with_suffix(".cpg").unlink()
    elif path.suffix == ".gpx":
        points = {
            name: "".join(f'<rtept lat="{lat}" lon="{lon}"/>' for lon, lat in own) for name, own in corners.items()
        }
        path.write_text(
            f"<gpx>{''.join(f'<rte><name>{name}</name>{points[name]}</rte>' for name in names)}</gpx>", "utf-8"
        )
    else:
        rows = [f"{name},{lat:.7f},{lon:.7f}" for name, own in corners.items() for lon, lat in own]
        path.write_text("\r\n".join(["塘号,纬度,经度", *rows]), "gbk")
    return path


@pytest.mark.parametrize("suffix", [".kml", ".kmz", ".geojson", ".shp", ".gpx", ".csv"])
def test_every_format_gives_the_same_ponds(db, load, tmp_path, suffix):
    result = import_ponds(write_three(tmp_path / f"ponds{suffix}"), db=db)
    assert (list(stored(db).items()), result.notes) == (list(THREE_STORED.items()), [])
    assert len(load(THREE_PONDS).unchanged) == 3


@pytest.mark.parametrize("name", ["Smith farm", "东区", "全部池塘", "Boundary", ""])
@pytest.mark.parametrize("shape", [ROUND_ALL, ROUND_ALL.exterior])
def test_an_outline_round_the_ponds_neither_becomes_one_nor_swallows_them(db, load, name, shape):
    (note,) = load([(name, shape), *THREE_PONDS], inside="island").notes
    assert (stored(db), note.endswith(name or "outline 1") or note.endswith("outline 4")) == (THREE_STORED, True)


def test_blocks_within_a_farm_and_ponds_with_plain_names(db, load):
    load(
        [("Everything", box(-20, -20, 200, 99)), ("North", box(-5, -5, 125, 85)), ("A", ONE), ("7", TWO), ("路东", TEN)]
    )
    assert set(stored(db)) == {"A", "7", "路东"}


def test_pins_and_laps_beside_the_polygons_make_no_ponds(db, load):
    labels = [(name, shapely.Point(shape.centroid.x, 20 * n + 10)) for n, (name, shape) in enumerate(THREE_PONDS)]
    round_one = [(name, shapely.Point(xy)) for name, xy in (("门", (-9, 0)), ("井", (-30, 40)), ("泵", (-5, 90)))]
    load([*THREE_PONDS, ("池塘", labels), ("1号塘", round_one), ("Lap", ONE.buffer(-2).exterior)])
    assert stored(db) == THREE_STORED


@pytest.mark.parametrize("names", [["1号塘", "2号塘", "10号塘"], ["A", "B", "C"]])
def test_a_folder_whose_name_ends_in_island_makes_no_islands_of_ponds(db, load, names):
    load([("东区", ROUND_ALL), ("太湖西山岛", list(zip(names, (ONE, TWO, TEN), strict=True)))])
    assert list(stored(db)) == names


def test_a_file_with_no_named_pond_is_refused(db, load):
    with pytest.raises(CrabmapError, match=r"no pond with a name.*with no name: outline 1, outline 2"):
        load([("", ONE), ("", TWO), ("养殖场", ROUND_ALL)])
    load([("养殖场", ONE.buffer(1)), ("1号塘", [("边界", ONE), ("", box(10, 10, 20, 20))])])
    assert stored(db) == {"1号塘": (4700, 0)}


def test_a_doubtful_outline_in_a_pond_is_asked_about(db, load):
    marks = [*THREE_PONDS, ("增氧机", box(10, 10, 20, 20)), ("暂养池", box(30, 30, 50, 50))]
    with pytest.raises(CrabmapError, match="10% of 1号塘: 4 增氧机, 5 暂养池; say what they are with --inside"):
        load(marks)
    load(marks, inside="no-go")
    assert stored(db) == THREE_STORED | {"1号塘": (4800, 500)}


def test_one_name_twice(db, load):
    with pytest.raises(CrabmapError, match="2 outlines are named 1号塘: 1 1号塘, 2 １号塘"):
        load([("1号塘", ONE), ("１号塘", TWO)])
    result = load([("东区", [("1号塘", ONE), ("1号塘", ONE), ("10号塘", TEN)]), ("西区", [("1号塘", TWO)])])
    assert (set(stored(db)), result.notes) == (
        {"东区 1号塘", "西区 1号塘", "10号塘"},
        ["Passed over, as drawn twice: 1号塘"],
    )


@pytest.mark.parametrize(
    ("mark", "cause"),
    [
        (("East", shapely.Polygon([(200, 0), (260, 80), (260, 0), (200, 80)])), "East in .* crosses itself"),
        (("4号塘", box(160, 0, 220, 80)), "10号塘 and 4号塘 overlap by 25%"),
        (("4号塘", TEN), "overlap by 100%"),
        (("塘" * 61, box(200, 0, 260, 80)), "1 to 60"),
    ],
)
def test_one_bad_outline_stops_them_all(db, load, mark, cause):
    with pytest.raises(CrabmapError, match=cause):
        load([*THREE_PONDS, mark])
    assert not db.exists()


def test_neighbours_may_share_a_dyke_that_was_drawn_by_hand(load):
    assert len(load([("1号塘", ONE), ("2号塘", box(59, 0, 120, 80))]).added) == 2


def test_importing_again_changes_nothing_even_after_the_farmers_own_changes(any_db, tmp_path):
    file = kml(tmp_path / "farm.kml", THREE_PONDS)
    import_ponds(file, db=any_db)
    zone = geojson(tmp_path / "zone.geojson", box(0, 0, 10, 10))
    crabmap.add_pond("1号塘", file, db=any_db, no_go=[zone], replace=True)
    with editing(any_db) as connection:
        ponds.rename_pond(connection, "2号塘", "东塘")
    for replace in (False, True):
        result = import_ponds(file, db=any_db, replace=replace)
        assert (len(result.unchanged), result.notes) == (3, ["The file's 2号塘 is the store's 东塘."])
    with reading(any_db) as connection:
        assert ponds.pond_edit_count(connection) == 5


def test_a_corrected_file_needs_replace_and_its_ponds_stay_the_same_ponds(db, load):
    load([*THREE_PONDS, ("岛", box(10, 10, 20, 20))])
    with reading(db) as connection:
        pond_id = ponds.pond_id_of(connection, "1号塘")
    before = stored(db)
    corrected = [("1号塘", box(0, 0, 80, 80)), ("2号塘", box(90, 0, 120, 80)), ("3号塘", box(0, 90, 50, 130))]
    with pytest.raises(CrabmapError, match="other boundaries for 1号塘, 2号塘; add --replace"):
        load(corrected)
    with pytest.raises(CrabmapError, match="the file's 1号塘 and the store's 2号塘 overlap by 20%"):
        load(corrected[::2], replace=True)
    assert stored(db) == before
    assert "--drop-zones" in load(corrected, replace=True).notes[0]
    assert stored(db) == {"1号塘": (6300, 0), "2号塘": (2400, 0), "3号塘": (2000, 0), "10号塘": (3200, 0)}
    assert [pond.name for pond in load(corrected, replace=True, drop_zones=True).replaced] == ["1号塘"]
    with reading(db) as connection:
        assert (ponds.pond_id_of(connection, "1号塘"), stored(db)["1号塘"]) == (pond_id, (6400, 0))


def test_the_track_shows_a_wrong_datum_even_where_it_falls_in_other_ponds(db, tmp_path):
    corners_m = [(125 * (number % 10), 125 * (number // 10)) for number in range(80)]
    marks = [(f"{number}号塘", box(x, y, x + 110, y + 110)) for number, (x, y) in enumerate(corners_m)]
    file = kml(tmp_path / "farm.kml", marks, gcj02.from_wgs84)
    for number, east_m in enumerate(range(760, 860, 10)):
        store(db, lane(range(255, 355), 0, east_m, start_s=START_S + 400 * number))
    with pytest.raises(CrabmapError, match="--datum gcj02") as refusal:
        import_ponds(file, db=db)
    assert refusal.value.code is Code.BOUNDARY_GCJ02
    result = import_ponds(file, db=db, datum="gcj02")
    assert (len(result.added), result.remark) == (80, None)
    assert result.added[0].water.hausdorff_distance(PLANE.in_degrees(marks[0][1])) < 1e-6


def test_ponds_that_no_survey_has_entered_get_one_remark(db, load):
    store(db, lane(range(50), east_m=3000))
    assert load(THREE_PONDS).remark.startswith("no survey has entered this group of ponds")


@pytest.mark.parametrize("seed", range(3))
def test_each_pond_is_as_add_makes_it_in_any_order(db, load, tmp_path, seed):
    rng = np.random.default_rng(seed)
    marks = [*THREE_PONDS, ("养殖场", ROUND_ALL)]
    for name in rng.choice(["岛", "", "禁行区", "水草"], 8):
        x, y = rng.choice([10, 80, 135]) + rng.uniform(0, 20), rng.uniform(5, 65)
        marks.append((name, box(x, y, x + 8, y + 8)))
    load([marks[index] for index in rng.permutation(len(marks))])
    for name, _ in THREE_PONDS:
        crabmap.add_pond(name, tmp_path / "farm.kml", db=tmp_path / "added.db")
    assert stored(db) == stored(tmp_path / "added.db") != THREE_STORED
