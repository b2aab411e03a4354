import datetime
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crabcore.errors import CrabmapError
from crabcore.times import iso_utc
from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE, midnight_s
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Depth, Fix, FixQuality, Heading, NoFix
from firmware_bridge.tracks.nmea_log import NmeaLog
from firmware_bridge.tracks.table import FixTable
from pondsim.receiver import sentence

PLACE = "3137.2000,N,11944.4000,E"


def rmc(clock, date="010626", talker="GN", place=PLACE, status="A", tail=",,A"):
    return f"{talker}RMC,{clock},{status},{place},2.0,90.0,{date},{tail}"


def gga(clock, quality=1):
    return f"GPGGA,{clock},{PLACE},{quality},12,0.9,4.0,M,6.0,M,,"


def stream(*bodies):
    return b"".join(map(sentence, bodies))


def read(*bodies, kind=Fix, **options):
    reader = NmeaReader(**options)
    return [each for each in reader.feed(stream(*bodies)) + reader.flush() if isinstance(each, kind)]


def times(fixes):
    return [iso_utc(fix.time_s)[:19] for fix in fixes]


def test_an_epoch_gives_one_fix_with_every_sentences_fields():
    (fix,) = read(rmc("130000.20"), gga("130000.2", 4))
    assert iso_utc(fix.time_s) == "2026-06-01T13:00:00.200Z"
    assert (fix.lat, fix.lon, fix.speed_m_s) == pytest.approx((31.62, 119.74, 1.02889), abs=1e-5)
    assert (fix.quality, fix.course_deg, fix.satellites, fix.hdop) == (FixQuality.RTK_FIXED, 90, 12, 0.9)


@pytest.mark.parametrize("talker", ["GP", "GN", "BD", "GB", "IN", "II", "U1"])
def test_any_talker(talker):
    assert len(read(rmc("130000", talker=talker))) == 1


@pytest.mark.parametrize(
    "bodies",
    [
        [rmc("130000", status="V")],
        [rmc("130000", tail=",,N")],
        [gga("130000", 0)],
        [gga("130000"), rmc("130000", status="V")],
        [rmc("130000", place=",,,")],
        [rmc("130000", place="0000.0000,N,00000.0000,E")],
        [rmc("130000", place="9137.2000,N,11944.4000,E")],
        [rmc("130000", place="3137.2000,,11944.4000,")],
    ],
)
def test_void_and_empty_positions_are_no_fix(bodies):
    assert [type(each) for each in read(*bodies, kind=object)] == [NoFix]


@pytest.mark.parametrize("bodies", [[gga("130000", 6)], [gga("130000"), rmc("130000", tail=",,E")]])
def test_dead_reckoning_is_marked(bodies):
    assert read(*bodies)[0].quality is FixQuality.ESTIMATED


def test_a_wrong_checksum_and_a_proprietary_lookalike_are_dropped():
    reader = NmeaReader()
    damaged = stream(rmc("130000")).replace(b"3137", b"3237")
    assert reader.feed(damaged + stream(rmc("130001", talker="PG"))) + reader.flush() == []


@pytest.mark.parametrize(
    "after", [gga("000000"), rmc("000000", "020626"), rmc("000000", "010626")], ids=["undated", "dated", "late date"]
)
def test_utc_midnight(after):
    expected = ["2026-06-01T23:59:59", "2026-06-02T00:00:00", "2026-06-02T00:00:01"]
    assert times(read(rmc("235959"), after, gga("000001"))) == expected


def test_a_date_from_zda_also_across_midnight():
    assert times(read("GPZDA,235959,31,12,2026,,", gga("000000"))) == ["2027-01-01T00:00:00"]


def test_a_cold_receivers_default_date_is_not_believed():
    fixes = read(rmc("000012", "280316", status="V"), "GPZDA,000012,28,03,2016,,", gga("130000"), rmc("130001"))
    assert times(fixes) == ["1970-01-01T13:00:00", "2026-06-01T13:00:01"]


def test_week_rollover():
    assert times(read(rmc("000231", "220899"))) == ["2019-04-07T00:02:31"]
    assert times(read(rmc("130000", "161006"))) == ["2006-10-16T13:00:00"]
    assert times(read(rmc("130000", "161006"), earliest=EARLIEST_LIVE_DATE)) == ["2026-06-01T13:00:00"]


@pytest.mark.parametrize(
    ("bodies", "expected_deg"),
    [
        (["HEHDT,12.5,T"], [12.5]),
        (["GNTHS,12.5,A", "HCHDG,99.0,,,,"], [12.5]),
        (["GNTHS,12.5,V"], []),
        (["GPHDT,,T"], []),
        (["HCHDG,1.0,2.0,W,3.0,W"], [356.0]),
        (["HCHDG,1.0,2.0,E,0.0,E"], [3.0]),
        (["HCHDM,100.0,M"], [94.0]),
    ],
)
def test_headings_are_true(bodies, expected_deg):
    headings = read(rmc("130000", tail="6.0,W,A"), *bodies, kind=Heading)
    assert [each.heading_deg for each in headings] == expected_deg


def test_headings_are_spread_over_their_epoch():
    headings = read(rmc("130000"), *(f"HEHDT,{n},T" for n in range(4)), rmc("130001"), kind=Heading)
    assert [each.time_s % 1 for each in headings] == [0, 0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("body", "expected_m"),
    [("SDDPT,1.2,0.3,", [1.2]), ("SDDBT,3.9,f,1.2,M,0.6,F", [1.2]), ("SDDPT,,,", []), ("SDDPT,0.0,0.3", [])],
)
def test_depth_is_below_the_transducer(body, expected_m):
    assert [each.below_transducer_m for each in read(rmc("130000"), body, kind=Depth)] == expected_m


@given(st.lists(st.binary(max_size=300), min_size=8, max_size=8), st.integers(1, 200))
def test_noise_between_sentences_and_any_chunking_change_nothing(noise, chunk):
    bodies = [make(f"13000{second}") for second in range(4) for make in (rmc, gga)]
    data = b"".join(junk + b"\xb5b$GP" + sentence(body).strip() for junk, body in zip(noise, bodies, strict=True))
    reader = NmeaReader()
    readings = [each for start in range(0, len(data), chunk) for each in reader.feed(data[start : start + chunk])]
    assert readings + reader.flush() == read(*bodies)


def test_any_nonsense_in_a_field_gives_sound_readings_or_none():
    rng, reader, readings = random.Random(0), NmeaReader(), []
    bodies = [rmc("130000"), gga("130001"), f"GPGLL,{PLACE},130002,A,A", f"GNGNS,130003,{PLACE},AN,9,1.0,4,6,,"]
    bodies += ["GPZDA,130000,01,06,2026,,", "GPVTG,90,T,,M,2,N,3.7,K,A", "HCHDG,1,2,W,3,W", "SDDPT,1.2,0.3"]
    junk = ["", "nan", "inf", "-1", "1e999", "x", ".", "999999", "9" * 30, "nan.", "2208-1", "-9999.9", "235960"]
    for _ in range(4000):
        head, *fields = rng.choice(bodies).split(",")
        fields[rng.randrange(len(fields))] = rng.choice(junk)
        readings += reader.feed(sentence(",".join([head, *fields[: rng.choice([99, 99, rng.randint(1, 9)])]])))
    fixes = [each for each in readings if isinstance(each, Fix)]
    assert len(fixes) > 300
    assert all(abs(fix.lat) <= 90 and abs(fix.lon) <= 180 and 0 <= (fix.speed_m_s or 0) < 600 for fix in fixes)
    assert len(list(FixTable(readings))) == len(fixes)


def test_a_log_dates_its_first_fixes_from_later_ones_and_skips_comments(tmp_path):
    log = tmp_path / "轨迹.log"
    log.write_bytes(b"# like " + stream(rmc("120000"), gga("235959"), gga("000000"), rmc("000001", "020626")))
    assert times(NmeaLog(log).readings()) == ["2026-06-01T23:59:59", "2026-06-02T00:00:00", "2026-06-02T00:00:01"]


def test_a_log_with_no_date_is_given_none_unless_told(tmp_path):
    log = tmp_path / "gga.log"
    log.write_bytes(stream(gga("130000")))
    assert [row[0] for row in FixTable(NmeaLog(log).readings())] == ["13:00:00.000Z"]
    noon_s = midnight_s(datetime.date(2026, 6, 1)) + 43200
    assert times(NmeaLog(log, noon_s).readings()) == ["2026-06-01T13:00:00"]


@pytest.mark.parametrize("content", [b"", b"time,lat,lon\n1,2,3\n"])
def test_a_file_with_no_nmea_is_refused(tmp_path, content):
    (tmp_path / "x.log").write_bytes(content)
    with pytest.raises(CrabmapError, match="not a GPS log"):
        NmeaLog(tmp_path / "x.log")
