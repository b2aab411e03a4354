"""Tables of corners, as people type them."""

# ruff: noqa: RUF001

import eviltransform
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crabcore.errors import CrabmapError
from maps.ponds.boundary import BoundaryOptions, BoundarySource, make_pond
from maps.ponds.datums import Datum
from maps.ponds.formats import read_outlines

WEST = np.array([[120.51, 32.805], [120.5115, 32.805], [120.5115, 32.806], [120.51, 32.806]])
EAST = WEST[[3, 2, 1, 0]] + [0.002, 0]
HEXAGON = WEST[0] + 5e-4 * np.column_stack([np.cos(np.arange(6) * np.pi / 3), np.sin(np.arange(6) * np.pi / 3)])


class Degrees(float):
    """A coordinate whose format is three marks for its degrees, minutes and seconds, or "packed"."""

    def __format__(self, marks):
        minutes, seconds = divmod(round(self * 3600, 4), 60)
        degrees, minutes = divmod(int(minutes), 60)
        if marks == "packed":
            return f"{degrees + minutes / 100 + seconds / 10_000:.8f}".rstrip("0")
        if "|" not in marks:
            return format(float(self), marks or ".8f")
        return "".join(map(str.__add__, (str(degrees), str(minutes), f"{seconds:.4f}"), marks.split("|")))


def rows(form, corners=WEST):
    lines = []
    for number, (lon, lat) in enumerate(corners, 1):
        shifted_lat, shifted_lon = eviltransform.wgs2gcj(lat, lon)
        baidu_lat, baidu_lon = eviltransform.wgs2bd(lat, lon)
        values = {"x": lon, "y": lat, "gx": shifted_lon, "gy": shifted_lat, "bx": baidu_lon, "by": baidu_lat}
        lines.append(form.format(n=number, **{key: Degrees(value) for key, value in values.items()}) + "\n")
    return "".join(lines)


def named(names):
    return "".join(f"{name},{x},{y}\n" for name, (x, y) in zip(names, [*WEST, *EAST], strict=True))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("corners") / "pond.csv"

    def read(text, encoding="utf-8", name="A", feature=None, **options):
        path.write_bytes(text.encode(encoding))
        return make_pond(name, BoundarySource("pond.csv", read_outlines(path)), BoundaryOptions(**options), feature)

    return read


def assert_is(pond, corners, within_deg=1e-6):
    assert pond.water.hausdorff_distance(shapely.Polygon(corners)) < within_deg


MARKS = ["°|′|″", "°|’|”", "º|'|''", "度|分|秒", "° |' |\"", "˚|´|〃", "d|m|s", "°|'|"]
FORMS = [
    *(f"{{y:{marks}}},{{x:{marks}}}" for marks in [*MARKS, " | |", "-|-|"]),
    *(f"{{x:{marks}}} {{y:{marks}}}" for marks in MARKS),
    "{x},{y}",
    "{y} {x}",
    "{x}，{y}；",
    "{x}、{y}。",
    "{n}.{x},{y}",
    "{n}) {y}\t{x}",
    "#{n} {x},{y}",
    "①{x},{y}",
    "角{n}：({x}, {y})",
    "经度：{x}，纬度：{y}",
    "lat={y} lng={x}",
    "北纬{y:度|分|秒}东经{x:度|分|秒}",
    "{n} N{y} E{x}",
    "{y}°N, {x}°E",
    "{y}N{x}E",
    "{y:°|′|″}北,{x:°|′|″}东",
    "{x},{y},3.25",
    "西南角 {x} {y} 水深1.5米",
    '"{x},{y}"',
]
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_to_type_a_corner(read, form):
    assert_is(read(rows(form)), WEST)
    assert_is(read(rows(form).translate(FULL_WIDTH), "gb18030"), WEST)


@given(st.lists(st.sampled_from(FORMS), min_size=6, max_size=6), st.sampled_from(["", "lat,lon\n", "经度\t纬度\n"]))
def test_no_corner_is_lost_when_each_is_typed_in_its_own_way(read, forms, heading):
    first = rows("{y},{x}" if "lat" in heading else "{x}\t{y}", HEXAGON).splitlines(True)
    lines = [rows(form, HEXAGON).splitlines(True)[index] for index, form in enumerate(forms)]
    assert_is(read(heading + "".join(first[:3] + lines[3:] if heading else lines)), HEXAGON)


@given(st.integers(0, 3), st.integers(0, 24), st.sampled_from("Ol,;，。 .?x\t"))
def test_a_slip_of_the_finger_never_costs_a_corner(read, row, column, letter):
    lines = rows("{x},{y}").splitlines()
    lines[row] = lines[row][:column] + letter + lines[row][column:]
    try:
        pond = read("\n".join(lines))
    except CrabmapError:
        return
    assert len(pond.water.exterior.coords) == 5


@pytest.mark.parametrize(
    "text",
    [
        "序号,高程,经度,纬度\n" + rows("{n},3.200{n},{x},{y}"),
        rows("{n},3.200{n},{x},{y}"),
        "名称,经纬度\n" + rows('{n},"{x},{y}"'),
        "名称,经纬度\n" + rows("{n},{x},{y}"),
        "点名,纬度(度.分秒),经度(度.分秒)\n" + rows("{n},{y:packed},{x:packed}"),
        "Format: DD.MMSS\n" + rows("{y:packed} {x:packed}"),
        "经度(度分秒),纬度(度分秒)\n" + rows("{x:°|′|″},{y:°|′|″}"),
        "经度(度分秒),纬度(度分秒),经度,纬度\n" + rows("{x:packed},{y:packed},{x},{y}"),
        "经度,,,纬度,,\n" + rows("{x:,|,|},{y:,|,|}"),
        "X,Y,lat,lon\n" + rows("3631{n}00.125,5477{n}0.250,{y},{x}"),
        rows("{x},{y}").replace("\n", ";"),
        "POLYGON((" + rows("{x} {y}").replace("\n", ", ") + "))",
        "2026-05-31 测量\n面积 23.4 亩，水深 1.5\n" + rows("{x},{y}") + "共 4 点\n// 120.6,32.9\n",
        "经度(高德),纬度(高德)\n" + rows("{gx},{gy}"),
        "坐标系：GCJ-02\n" + rows("{gx},{gy}"),
        "lon,lat,datum\n" + rows("{gx},{gy},GCJ02"),
        "gcj_lon,gcj_lat,wgs_lon,wgs_lat\n" + rows("{gx},{gy},{x},{y}"),
        "GCJ02坐标,WGS84坐标\n" + rows('"{gx},{gy}","{x},{y}"'),
        "B(度分秒),L(度分秒)\n" + rows("{y:packed},{x:packed}"),
        "单位：度分秒\n纬度,经度\n" + rows("{y:packed},{x:packed}"),
        "纬度(°′″),经度(°′″)\n" + rows("{y:packed},{x:packed}"),
        "GCJ02经度,WGS84经度,WGS84纬度,GCJ02纬度\n" + rows("{gx},{x},{y},{gy}"),
        "纬度误差,经度误差,经度,纬度\n" + rows("0.012,0.013,{x},{y}"),
        "名称,经纬度\n" + rows('{n},"g{gx},{gy}"'),
        rows("经度：{x}\n纬度：{y}"),
        "# Surveyed 2026-06-01 21:30\n" + rows("2026-06-01 21:30:0{n},{x},{y}") + "电话 13812345678\n",
        "高德明的塘\n" + rows("{x},{y}"),
        "用高德取的点\n" + rows("{gx},{gy}"),
        "gd_lng,gd_lat\n" + rows("{gx},{gy}"),
        "高德地图搜索王家村可到\n" + rows("{x},{y}"),
        rows("南：{y},{x}"),
        "A,,\n" + rows("{n},{x},{y}"),
        rows("{y},{x}西"),
        "经度,纬度,方位\n" + rows("{x},{y},南"),
        rows("pt{n},0{y::|:|}N,{x::|:|}E,12.2"),
        rows("{y:° | |} {x:° | |}"),
        "lon (DD.MM.SS),lat (DD.MM.SS)\n" + rows("{x:packed},{y:packed}"),
        "格式为度.分秒，小数点后两位为分\n" + rows("{x:packed},{y:packed}"),
        "蟹塘经纬度分布表\n已由度分秒转换为度\n" + rows("{x},{y}"),
        "中央子午线120°00′00″\n面积 23.4012亩，周长 120.5米\n" + rows("{x},{y}"),
        "Base lon,Base lat,lon,lat\n" + rows("120.52,32.81,{x},{y}"),
        rows("{n}. {x},{y}") + "1. 以上各点都在塘埂的内侧测得\n",
    ],
)
def test_tables(read, text):
    for encoding in ("gbk", "utf-16"):
        assert_is(read(text, encoding), WEST)


def test_the_south_and_the_west(read):
    for text in ("lat,ns,lon,ew\n" + rows("{y},S,{x},W"), "南纬,西经\n" + rows("{y},{x}"), rows("{y}S {x}W")):
        assert_is(read(text), -WEST)


def test_baidus_points(read):
    assert_is(read("百度经度,百度纬度\n" + rows("{bx},{by}")), WEST, within_deg=3e-6)


def test_the_option_and_the_file_never_convert_twice(read):
    assert_is(read("GCJ02 lon,GCJ02 lat\n" + rows("{gx},{gy}"), datum=Datum.GCJ02), WEST)
    assert_is(read("GCJ lon,GCJ lat,WGS84 lon,WGS84 lat\n" + rows("{gx},{gy},{x},{y}"), datum=Datum.GCJ02), WEST)
    assert_is(read("Converted from GCJ-02\n" + rows("{x},{y}"), datum=Datum.WGS84), WEST)
    with pytest.raises(CrabmapError, match="says that its points are wgs84"):
        read("WGS84 lon,WGS84 lat\n" + rows("{x},{y}"), datum=Datum.GCJ02)


@pytest.mark.parametrize(
    "text",
    [
        "塘号,经度,纬度\n" + rows("一号塘,{x},{y}") + rows("二号塘,{x},{y}", EAST),
        "lon,lat,pond\n" + rows("{x},{y},1") + rows("{x},{y},2", EAST),
        "池塘,经度,纬度\n1#" + rows(",{x},{y}") + "2#" + rows(",{x},{y}", EAST),
        "点名,经度,纬度\n" + rows("A{n},{x},{y}") + rows("B{n},{x},{y}", EAST),
        rows("{x},{y},一号塘") + rows("{x},{y},二号塘", EAST),
        "lon,lat,note\n" + rows("{x},{y},West") + rows("{x},{y},East", EAST),
        rows("{n}. {x},{y}") + rows("{n}. {x},{y}", EAST),
        "一号塘\n" + rows("{x},{y}") + "二号塘\n" + rows("{x},{y}", EAST),
        "West\nlon,lat\n" + rows("{x},{y}") + "\nEast\nlat,lon\n" + rows("{y},{x}", EAST),
        named("ABCDABCD"),
        named(f"{pond}号塘{side}角" for pond in "一二" for side in ("西南", "东南", "东北", "西北")),
        "一号塘\nWGS84经度,WGS84纬度\n" + rows("{x},{y}") + "二号塘\n高德经度,高德纬度\n" + rows("{gx},{gy}", EAST),
        "一号塘：" + rows("{x},{y}") + "二号塘：" + rows("{x},{y}", EAST),
        rows("{x},{y}", WEST[[0, 1, 2, 3, 0]]) + rows("{x},{y}", EAST),
        rows("{x},{y}").replace("\n", ";") + "\n" + rows("{x},{y}", EAST).replace("\n", ";"),
    ],
)
def test_two_ponds_in_one_table(read, text):
    with pytest.raises(CrabmapError, match="choose one of its 2 outlines"):
        read(text, name="C")
    assert_is(read(text, feature="2"), EAST)


def test_a_pond_is_found_by_its_number_in_any_script(read):
    assert_is(read(rows("11号塘,{x},{y}") + rows("12号塘,{x},{y}", EAST), name="十二号塘"), EAST)
    assert_is(read("1#蟹塘 23亩\n" + rows("{x},{y}") + "2#蟹塘(23亩)\n" + rows("{x},{y}", EAST), name="二号塘"), EAST)


def test_a_datum_that_is_said_of_one_pond_converts_no_other(read):
    text = "一号塘\n" + rows("{x},{y}") + "二号塘(GCJ-02)\n" + rows("{gx},{gy}", EAST)
    assert_is(read(text, feature="2"), EAST)
    with pytest.raises(CrabmapError, match="datum clear"):
        read(text, feature="1")


def test_a_break_within_one_pond(read):
    assert_is(read(rows("{x},{y}", HEXAGON[:3]) + "\n" + rows("{x},{y}", HEXAGON[3:])), HEXAGON)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (rows("{x},{y}") + last, "line 5 may be a corner")
            for last in ("120.5101", "12051,32806", "12O.51,3Z.806", "120点51，32点806", "#VALUE!,32.806")
        ),
        ("120.51,32.8O5\n" + rows("{x},{y}"), "line 1 may be a corner"),
        (rows("{x},{y}") + "120°30′96″,32°48′18″\n", "line 5 may be a corner"),
        ("no,lon,lat\n" + rows("{n},{x},{y}", HEXAGON[:3]) + "4,,\n" + rows("5,{x},{y}", HEXAGON[4:5]), "line 5"),
        *(
            (rows(form, HEXAGON[:3]) + lost + rows(form, HEXAGON[4:]), "line 4 may be a corner")
            for form, lost in (
                ("东北角,{x},{y}", "西南角,,\n"),
                ("{x},{y}", "#N/A,#N/A\n"),
                ("{x},{y}", "########,########\n"),
                ("{x},{y}", "120.5095,32.80 5\n"),
            )
        ),
        (rows("J{n},{x},{y}") + "J5,待测,待测\n", "line 5 may be a corner"),
        (rows("J{n},{x},{y}") + "基站,120.5095,32.8055\n", "line 5 may be a corner"),
        (rows("https://uri.amap.com/marker?position={gx},{gy}"), "datum clear"),
        ("中心点 120.5107,32.8055\n" + rows("{x},{y}"), "line 1 may be a corner"),
        (rows("{x},{y}").replace("\n", ";") + "120.5101,32.8O5", "line 1 may be a corner"),
        ("lat (DD.MMSS),lon (DD.MMSS)\n" + rows("{y},{x}"), "line 2 is not a corner in the degrees, minutes"),
        (rows("{gx},{gy},{x},{y}"), "two positions in each row"),
        ("lon,lat,lon2,lat2\n" + rows("{gx},{gy},{x},{y}"), "two positions in each row"),
        (rows("{n},41.25,{x},{y}"), "which column is the latitude"),
        ("Converted from GCJ-02\n" + rows("{x},{y}"), "--datum wgs84 or --datum gcj02"),
        ("pond,lon,lat\n" + rows("East,{x},{y}", HEXAGON).replace("East", "Eats", 1), "line 2 names a pond"),
        ("lat,lon,height\n" + rows("{y},{x},3.2") + ",120.5101,3.2", "line 6 may be a corner"),
        pytest.param(rows("{x},{y}") * 13_000, "limit of 50,000 corners", id="too long"),
        ("西安80\n" + rows("{x},{y}"), "Xian 1980"),
        (rows("{x},{y}", WEST[[1, 0, 3, 2]]) + "\n" + rows("{x},{y}", EAST), "break before line 6"),
    ],
)
def test_a_doubtful_table_is_refused(read, text, cause):
    with pytest.raises(CrabmapError, match=cause):
        read(text)


@given(
    st.lists(st.sampled_from([*"0139.,;\n\t\r °'\"-NE#塘", "120.51", "32.805", "lon,lat\n", "度.分秒"]), max_size=40)
)
def test_any_text_gives_a_pond_or_a_refusal(read, pieces):
    for text in ("".join(pieces), rows("{x},{y}") + "".join(pieces)):
        try:
            assert read(text).water.is_valid
        except CrabmapError as error:
            assert "\n" not in str(error)


def test_a_datum_in_the_files_name_alone_is_asked_about(tmp_path):
    path = tmp_path / "东塘_高德坐标.csv"
    path.write_text(rows("{gx},{gy}"), encoding="utf-8")
    source = BoundarySource(path.name, read_outlines(path))
    with pytest.raises(CrabmapError, match="datum clear"):
        make_pond("East", source)
    assert_is(make_pond("East", source, BoundaryOptions(Datum.GCJ02)), WEST)
