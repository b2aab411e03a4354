import pytest

from crabcore.errors import CrabmapError
from crabcore.times import iso_utc
from firmware_bridge.readings import Fix, FixQuality, NoFix
from firmware_bridge.tracks import is_track, open_listing


def point(time="2026-06-01T16:00:00Z", inside="", lat=31.62, lon=119.74, tag="trkpt"):
    return f'<{tag} lat="{lat}" lon="{lon}">{f"<time>{time}</time>" if time else ""}{inside}</{tag}>\n'


def track(*segments):
    return "<trk><name>一号塘 & 二号塘</name>" + "".join(f"<trkseg>{each}</trkseg>" for each in segments) + "</trk>"


def gpx(*parts, prolog=""):
    return f'{prolog}<gpx version="1.1"><metadata><time>2026-07-01T00:00:00Z</time></metadata>{"".join(parts)}</gpx>'


@pytest.fixture
def read(tmp_path):
    def readings(text, encoding="utf-8"):
        (tmp_path / "track.xml").write_bytes(text.encode(encoding))
        return list(open_listing(tmp_path / "track.xml").readings())

    return readings


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "UTF-8"), ("gbk", "GB2312"), ("utf-16", "UTF-16")])
def test_tracks_and_segments_in_any_order_with_any_spelling_of_time(read, tmp_path, encoding, name):
    later = track(point("2026-06-02T00:00:02.5+08:00"), point("\n  2026-06-01T16:00:03\n") + point(None))
    earlier = track(point() + point() + point("2026-06-01T16:00:01Z", lat=0, lon=0) + point("1970-01-01T00:00:00Z"))
    prolog = f'\n<?xml version="1.0" encoding="{name}"?>'
    readings = read(gpx(point("2026-06-01T15:00:00Z", tag="wpt"), later, earlier, prolog=prolog), encoding)
    assert [(type(each), iso_utc(each.time_s)) for each in readings] == [
        (Fix, "2026-06-01T16:00:00.000Z"),
        (NoFix, "2026-06-01T16:00:01.000Z"),
        (Fix, "2026-06-01T16:00:02.500Z"),
        (Fix, "2026-06-01T16:00:03.000Z"),
    ]
    assert not is_track(tmp_path / "track.xml")


@pytest.mark.parametrize(
    "motion",
    [
        "<course>45</course><speed>0.9</speed>",
        "<extensions><ns3:TrackPointExtension><ns3:speed>0.9</ns3:speed><ns3:course>45</ns3:course>"
        "</ns3:TrackPointExtension></extensions>",
        "<extensions><osmand:speed>0.9</osmand:speed><bearing>45</bearing></extensions>",
    ],
)
def test_what_else_a_point_says(read, motion):
    (fix,) = read(
        gpx(track(point(inside=f"<name>7a-bd09-4e GCJ4X</name><fix>dgps</fix><sat>9</sat><hdop>1.2</hdop>{motion}")))
    )
    assert fix == Fix(fix.time_s, 31.62, 119.74, FixQuality.DIFFERENTIAL, 0.9, 45, 9, 1.2)


def test_a_file_that_is_cut_short_gives_the_points_before_the_cut(read):
    text = gpx(track("".join(point(f"2026-06-01T16:00:0{second}Z") for second in range(3))))
    for end in range(text.index("</trkpt>") + 8, len(text), 7):
        assert len(read(text[:end])) == text[:end].count("</trkpt>")


def test_an_emoji_a_control_character_and_an_appended_document_do_no_harm(read):
    prolog = '<?xml version="1.0"?>'
    first = gpx(track(point(inside="<name>&#55357;&#56832;\x0b</name>")), prolog=prolog)
    assert len(read(first + gpx(track(point("2026-06-01T16:00:01Z&#13;")), prolog=prolog))) == 2


def test_a_time_that_gpx_does_not_specify_is_read_once_it_has_its_zone(read):
    text = gpx(track(point("2026-06-02 00:00:00")))
    with pytest.raises(CrabmapError, match="no time zone"):
        read(text)
    (fix,) = read(text.replace("</time>", "+08:00</time>"))
    assert iso_utc(fix.time_s) == "2026-06-01T16:00:00.000Z"


def test_no_entity_is_expanded_or_fetched(read, tmp_path):
    (tmp_path / "hdop.txt").write_text("2")
    prolog = f'<!DOCTYPE gpx [<!ENTITY a "9"><!ENTITY b SYSTEM "{(tmp_path / "hdop.txt").as_uri()}">]>'
    (fix,) = read(gpx(track(point(inside="<sat>&a;</sat><hdop>&b;</hdop>")), prolog=prolog))
    assert (fix.satellites, fix.hdop) == (None, None)


def two_boats():
    return [track("".join(point(f"2026-06-01T16:00:{n:02}Z", lat=lat) for n in range(50))) for lat in (31.62, 31.621)]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([track(point(None))], "no point with a time"),
        ([track(point(inside="<extensions><OvCoordType>GCJ02</OvCoordType></extensions>"))], "GCJ-02"),
        ([track(point() + "<trkpt <"), track(point())], "damaged at line 2"),
        ([track("".join(point(lat=31.62 + n / 1e5) for n in range(20)))], "not a drawn route"),
        (two_boats(), "run at the same time"),
    ],
)
def test_refusals_name_their_cause(read, parts, cause):
    with pytest.raises(CrabmapError, match=cause):
        read(gpx(*parts))
