"""Tables as loggers and spreadsheets save them. Each holds the same two fixes, unless it must be refused."""

import datetime
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crabcore.errors import CrabmapError
from crabcore.times import iso_utc
from firmware_bridge.readings import Depth, Fix, FixQuality, Heading, NoFix
from firmware_bridge.tracks import is_track, open_lap, open_listing, open_track
from firmware_bridge.tracks.timestamps import parse_time

START_S = datetime.datetime(2026, 6, 1, 16, tzinfo=datetime.timezone.utc).timestamp()
PLACE = "31.62,119.74"


@pytest.fixture
def read(tmp_path):
    def readings(text, encoding="utf-8", kind=Fix, opener=open_listing, **options):
        (tmp_path / "track.dat").write_bytes(text.encode(encoding))
        return [each for each in opener(tmp_path / "track.dat", **options).readings() if isinstance(each, kind)]

    return readings


def table(heading, row, seconds=(0, 1)):
    return "\n".join([heading, *(row.format(s=second) for second in seconds)]) + "\n"


def northwards(heading, cells, count=60):
    """At 1 m/s."""
    rows = (f"{START_S + n:.0f},{31.62 + n / 110_880:.8f},119.74,{cells(n)}" for n in range(count))
    return "\n".join([f"time,lat,lon,{heading}", *rows])


def assert_the_two_fixes(fixes, lat=31.62, lon=119.74):
    assert [fix.time_s - START_S for fix in fixes] == [0, 1]
    assert [(fix.lat, fix.lon) for fix in fixes] == [pytest.approx((lat, lon), abs=1e-8)] * 2


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Time", "2026-06-02T00:00:0{s}+08:00"),
        ("time", "2026-06-01 11:00:0{s}.000 -0500"),
        ("TIME (UTC)", "2026/6/1 16:00:0{s}"),
        ("UTC", "20260601T16000{s}"),
        ("time", "20260601T16000{s}Z"),
        ("TimeUTC", "2026060116000{s}"),
        ("time(UTC+8)", "2026.06.02 0:00:0{s}"),
        ("time (+08:00)", "2026-06-02 00:00:0{s}"),
        ("time (GMT+05:30)", "2026-06-01 21:30:0{s}"),
        ("北京时间", "2026年6月2日 0时00分0{s}秒"),
        ("定位时间（北京时间）", "2026/6/2 上午12:00:0{s}"),
        ("time_utc", '"Jun 1, 2026 4:00:0{s} PM"'),
        ("time_utc", "01-Jun-26 16:00:0{s}"),
        ("time", "Mon Jun 01 16:00:0{s} UTC 2026"),
        ("time", '"Tue, 02 Jun 2026 00:00:0{s} GMT+8"'),
        ("time_utc", "01.06.2026 16:00:0{s}"),
        ("time_utc (DD/MM/YYYY)", "01/06/2026 16:00:0{s}"),
        ("Date (M/D/Y),Time (UTC)", "6/1/26,16:00:0{s}"),
        ("UTC Date (yymmdd),UTC Time", "260601,16000{s}"),
        ("日期,时间(UTC+8)", "20260602,{s}"),
        ("日期,北京时间", "46175,0:00:0{s}"),
        ("date,time,timezone", "2026-06-02,00:00:0{s},+08:00"),
        ("LOCAL DATE,LOCAL TIME,UTC DATE,UTC TIME", "2026/06/02,00:00:0{s},2026/06/01,16:00:0{s}"),
        ("time_utc,timezone", "2026-06-01 16:00:0{s},Asia/Shanghai"),
        ("北京时间", "46175.0000{s}"),
        ("time_utc", "2026:06:01 16:00:0{s}"),
        ("time_utc", "2026-06-01_16-00-0{s}"),
        ("time_utc", "2026-06-01 16:00:0{s}:000"),
        ("北京时间", "2026060200000{s}000"),
        ("日期,北京时间", "2026-06-02,0.0000{s}"),
        ("locationTimestamp_since1970(s)", "178032960{s}.000"),
        ("timestamp", "178032960{s}"),
        ("时间戳", "178032960{s}000"),
        ("time,timestamp_ms", "2026-06-02 00:00:0{s},178032960{s}000"),
        ("timestamp,TimeUS,GMS,GWk", "178032000{s}.25,500{s},1440{t}000,2421"),
    ],
)
def test_times(read, heading, cells):
    rows = [f"{cells.format(s=second, t=18 + second)},{PLACE}" for second in (0, 1)]
    assert_the_two_fixes(read("\n".join([f"{heading},lat,lon", *rows])))


@pytest.mark.parametrize(
    ("heading", "cells", "sign"),
    [
        ("Longitude(deg),Latitude(deg)", "119.74,31.62", 1),
        ("经度,纬度,海拔", "东经119.74°,北纬31.62°,4", 1),
        ("LATITUDE N/S,LONGITUDE E/W", "31.62S\0\0,119.74W", -1),
        ("Latitude,N/S,Longitude,E/W", "3137.2000,S,11944.4000,W", -1),
        ("lat (°S),lon (°W)", PLACE, -1),
        ("lat,lng", "31°37′12″N,119°44.4'E", 1),
        ("纬度(DD.MMSS),经度(DD.MMSS)", "31.3712,119.4424", 1),
        ("GPS.Lat,GPS.Lng", "316200000,1197400000", 1),
        ("经纬度", '"119.74,31.62"', 1),
        ("纬度(度.分),经度(度.分)", "31.372,119.444", 1),
        ("GPS (Lat.) [deg],GPS (Long.) [deg]", PLACE, 1),
        ("locationLatitude(WGS84),locationLongitude(WGS84)", PLACE, 1),
        ("经度,纬度,WGS84经度,WGS84纬度", "119.745,31.618,119.74,31.62", 1),
        ("经度,纬度,原始经度,原始纬度", "119.745,31.618,119.74,31.62", 1),
        ("GCJ02经度,GCJ02纬度,WGS84经度,WGS84纬度", "119.745,31.618,119.74,31.62", 1),
    ],
)
def test_places(read, heading, cells, sign):
    assert_the_two_fixes(read(table(f"time,{heading}", "178032960{s}," + cells)), sign * 31.62, sign * 119.74)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_a_spreadsheets_table_with_a_title_decimal_commas_and_the_newest_first(read, encoding, separator):
    rows = table("序号;时间;纬度;经度\n;;;", "{s};2026/6/2 0:00:0{s},0;31,62;119,74\n", seconds=(1, 0))
    text = f"一号塘轨迹;;;\n时区：UTC+8\n\n{rows}合计;2;;\n".replace(";", separator).replace("\n", "\r\n")
    assert_the_two_fixes(read(text, encoding))


def test_a_long_table_in_chinese_is_recognised_wherever_its_first_bytes_end(read):
    for encoding in ("utf-8", "utf-16", "gbk"):
        for shift in range(3):
            rows = table("时间戳,纬度,经度,备注", f"1780329{{s:03}},{PLACE},{'上塘' * 200}", range(200))
            assert len(read("x" * shift + "\n" + rows, encoding)) == 200


def test_the_two_gps_loggers_for_android(read):
    heading = "type,date time,latitude,longitude,accuracy(m),altitude(m),speed(m/s),bearing(deg),sat_used,sat_inview"
    fixes = read(table(heading, f"T,2026-06-01 16:00:0{{s}},{PLACE},3,4.2,0.9,45,11,20"))
    assert_the_two_fixes(fixes)
    assert (fixes[0].speed_m_s, fixes[0].course_deg, fixes[0].satellites) == (0.9, 45, 11)
    heading = "time,lat,lon,elevation,accuracy,bearing,speed,satellites,provider,hdop,starttimestamp_ms"
    fixes = read(table(heading, f"2026-06-01T16:00:0{{s}}.000Z,{PLACE},4,900,,,0,network,,1780320000000"))
    assert_the_two_fixes(fixes)
    assert fixes[0].quality is FixQuality.ESTIMATED


@pytest.mark.parametrize(
    ("heading", "row", "cause"),
    [
        ("时间,纬度,经度", f"2026-06-02 00:00:0{{s}},{PLACE}", r"no time zone.*'时间 \(UTC\+8\)'"),
        ("time (UTC8),lat,lon", f"2026-06-02 00:00:0{{s}},{PLACE}", "no time zone"),
        ("GPS time,lat,lon", f"2026-06-02 00:00:0{{s}} CST,{PLACE}", "no time zone"),
        ("time_utc,lat,lon", f"01/06/2026 16:00:0{{s}},{PLACE}", "which number is the day"),
        ("date,time_utc,lat,lon", f"260601,16000{{s}},{PLACE}", "which number is the day"),
        ("time_utc,lat,lon", f"2026/6/1 16:0{{s}},{PLACE}", "no seconds"),
        ("time,纬度(GCJ-02),经度(GCJ-02)", f"178032960{{s}},{PLACE}", "GCJ-02"),
        ("time,高德纬度,高德经度", f"178032960{{s}},{PLACE}", "GCJ-02"),
        ("火星坐标\ntime,lat,lon", f"178032960{{s}},{PLACE}", "GCJ-02"),
        ("time,lat,lon,坐标系", f"178032960{{s}},{PLACE},BD09", "GCJ-02"),
        ("time,lat,lon,坐标系", f"178032960{{s}},{PLACE},高德", "GCJ-02"),
        ("time,lat,lon,备注", f"178032960{{s}},{PLACE},GCJ-02", "GCJ-02"),
        ("坐标系：百度地图\ntime,lat,lon", f"178032960{{s}},{PLACE}", "GCJ-02"),
        ("time_utc,lat,lon", f"59:4{{s}}.0,{PLACE}", "59:40.0, which a spreadsheet has cut short"),
        ("timestamp,lat,lon", f"80202240{{s}}.0,{PLACE}", "line 2 of"),  # Apple counts from 2001
        ("UTC date,local time,lat,lon", f"2026-06-01,00:00:0{{s}},{PLACE}", "no time zone"),
        ("time,经度,纬度", "178032960{s},g119.74,31.62", "GCJ-02"),
        ("time,lat,lon", "178032960{s},119.74,31.62", "line 2 of"),
        ("time,lat,lon", "178032960{s},31620000,119740000", "line 2 of"),
        ("time,lat,lon", f"1.78033E+12,{PLACE}", "line 2 of"),
        ("time,lat,lon", f"0.{{s}},{PLACE}", "line 2 of"),
        ("time,position", '178032960{s},"31.62,19.74"', "line 2 of"),
        ("lat,lon", PLACE, "no column of times"),
        ("time,lat,lon", "", "no row"),
    ],
)
def test_what_is_open_or_wrong_is_refused_with_its_cause(read, heading, row, cause):
    with pytest.raises(CrabmapError, match=cause):
        read(table(heading, row))


@pytest.mark.parametrize("date", ["13/06/2026", "6/13/2026"])
def test_a_day_past_the_twelfth_settles_the_order(read, date):
    assert iso_utc(read(table("utc,lat,lon", f"{date} 16:00:0{{s}},{PLACE}"))[0].time_s).startswith("2026-06-13")


def test_times_of_day_are_dated_by_the_hint_across_midnight(read):
    text = f"time_utc,lat,lon\n23:59:59.000Z,{PLACE}\n00:00:00.000Z,{PLACE}\n"
    assert [iso_utc(fix.time_s)[:13] for fix in read(text, near_s=START_S)] == ["2026-06-01T23", "2026-06-02T00"]
    assert [fix.time_s for fix in read(text)] == [86399, 86400]


def test_a_date_that_was_filled_down_past_midnight_moves_on(read):
    rows = [f"2026-06-01,{clock},{PLACE}" for clock in ("23:59:59", "0:00:00", "0:00:01")]
    assert [fix.time_s - START_S for fix in read("\n".join(["日期,北京时间,lat,lon", *rows]))] == [-1, 0, 1]


@pytest.mark.parametrize("decimals", [5, 7, 11])
def test_a_spreadsheets_count_of_days_gives_every_second(read, decimals):
    rows = [f"{round(46175 + second / 86400, decimals)},{PLACE}" for second in range(-99, 99)]
    times_s = [fix.time_s - START_S for fix in read("\n".join(["北京时间,lat,lon", *rows]))]
    assert times_s == pytest.approx(range(-99, 99), abs=0.01)


def test_microseconds_since_the_logger_started_are_not_unix_time(read):
    rows = [f"{(1500 + n) * 10**6},{(START_S + n) * 10**6:.0f},{PLACE}" for n in range(9)]
    fixes = read("\n".join(["timestamp,time_utc_usec,lat,lon", *rows]))
    assert [fix.time_s - START_S for fix in fixes] == list(range(9))


@pytest.mark.parametrize("seconds", ["", ":00"])
def test_times_cut_to_minutes_serve_a_lap_whole_and_no_survey(read, seconds):
    rows = [f"2026/6/2 0:0{n // 60}{seconds},{31.62 + n / 1e5:.5f},119.74" for n in range(150)]
    text = "\n".join(["北京时间,lat,lon", *rows])
    assert [fix.lat for fix in read(text, opener=open_lap)] == pytest.approx([31.62 + n / 1e5 for n in range(150)])
    with pytest.raises(CrabmapError, match="no seconds"):
        read(text)


def test_a_chinese_trackers_words_for_a_poor_or_lost_fix(read):
    states = ["GPS定位", "LBS", "WIFI定位", "基站定位", "未定位", "V"]
    rows = [f"178032960{n},{PLACE},{state}" for n, state in enumerate(states)]
    qualities = [fix.quality for fix in read("\n".join(["time,lat,lon,定位方式", *rows]))]
    assert qualities == [FixQuality.STANDALONE, *[FixQuality.ESTIMATED] * 3]


def test_lost_fixes_a_glitch_and_a_last_row_cut_short(read):
    rows = [f"1780329600,{PLACE},1", "1780329601,,,", "1780329602,0,0,0", '178"03x,3', "1780329604,31.62,119.7"]
    readings = read("\n".join(["time,lat,lon,hdop", *rows]), kind=object)
    assert [type(each) for each in readings] == [Fix, NoFix, NoFix]


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("Speed (km/h)", 3.6),
        ("speed_kmh", 3.6),
        ("Speed M S", 1),
        ("speed", "3.6 km/h"),
        ("速度(公里/小时)", 3.6),
        ("SOG [knots]", 1.944),
        ("speed_mph", 2.237),
        ("速度(米/秒)", 1),
        *(("speed", value) for value in (1, 1.944, 3.6)),
    ],
)
def test_a_speeds_unit_comes_from_its_heading_or_the_distance_covered(read, heading, value):
    fixes = read(northwards(f"{heading},heading", lambda n: f"{value},0"), opener=open_track)
    assert [(fix.speed_m_s, fix.course_deg) for fix in fixes] == [pytest.approx((1, 0), abs=1e-3)] * 60


@pytest.mark.parametrize(
    "cells",
    [lambda n: "0,0", lambda n: "1.1,0", lambda n: "1,90", lambda n: "1,", lambda n: f"{int(n > 40)},0"],
    ids=["zero", "too high", "wrong course", "no course", "zero at times"],
)
def test_a_survey_gets_no_velocity_that_the_places_contradict(read, cells):
    text = northwards("speed (m/s),bearing", cells, count=150)
    assert {(fix.speed_m_s, fix.course_deg) for fix in read(text, opener=open_track)} == {(None, None)}
    assert read(text)[0].speed_m_s is not None


def test_a_heading_is_the_bows_only_beside_a_course_and_a_depth_needs_its_unit(read):
    others = read(northwards("course,heading,depth (ft)", lambda n: "0,5,10", 1), kind=Heading | Depth)
    assert others == [Heading(START_S, 5), Depth(START_S, pytest.approx(3.048))]
    assert read(northwards("heading,depth", lambda n: "5,10", 1), kind=Heading | Depth) == []


def test_a_lap_needs_no_zone_and_a_list_of_corners_is_no_lap(read, tmp_path):
    assert len(read(table("时间,纬度,经度", f"1/6/26 8:{{s:02}},{PLACE}", range(20)), opener=open_lap)) == 20
    assert is_track(tmp_path / "track.dat")
    for text in (table("time,lat,lon", f"178032960{{s}},{PLACE}", range(4)), table("lat,lon", PLACE, range(20))):
        (tmp_path / "corners.csv").write_text(text)
        assert not is_track(tmp_path / "corners.csv")


@settings(derandomize=True, max_examples=100)
@given(
    st.datetimes(datetime.datetime(1981, 1, 1), datetime.datetime(2099, 1, 1)),  # noqa: DTZ001
    st.integers(-48, 56),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "%Y%m%dT%H%M%S.%f%z", "%a %d %B %Y %I:%M:%S.%f %p %Z"]),
)
def test_times_that_the_standard_library_writes(naive, quarter_hours, spelling):
    moment = naive.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=15 * quarter_hours)))
    assert parse_time(moment.strftime(spelling).lower()).utc_s("ymd", 1) == pytest.approx(moment.timestamp(), abs=1e-5)


def test_any_nonsense_in_a_cell_gives_sound_fixes_or_one_line(read):
    rng = random.Random(0)
    junk = [
        "",
        "nan",
        "inf",
        "-1",
        "1e999",
        "1e99",
        '"',
        "9" * 400,
        "24:61:61",
        "0/0/0",
        "٣",
        "²",
        "\0",
        "1 2 3 4",
        "+99",
    ]
    count = 0
    for _ in range(300):
        rows = [["2026-06-01", f"16:00:0{n}", "utc", "31.62", "119.74", "1", "0", "9"] for n in range(3)]
        for row in rows[: rng.randint(1, 3)]:
            row[rng.randrange(len(row))] = rng.choice(junk)
        with suppress(CrabmapError):
            fixes = read("\n".join(["date,time,tz,lat,lon,speed,course,sats", *map(",".join, rows)]), opener=open_track)
            assert all(abs(fix.lat) <= 90 and abs(fix.lon) <= 180 for fix in fixes)
            count += len(fixes)
    assert count > 300
