"""One simulated trip in every format, and the week rollover in each."""

import datetime
from dataclasses import replace

import pytest

from crabcore.errors import CrabmapError
from crabcore.files import write_csv
from crabcore.times import iso_utc
from firmware_bridge.mavlink.protocol import MavlinkReader
from firmware_bridge.nmea.calendar import midnight_s
from firmware_bridge.readings import Depth, Fix, Heading
from firmware_bridge.tracks import is_track, open_listing, open_track, source
from firmware_bridge.tracks.table import COLUMNS, FixTable
from pondsim.receiver import Receiver, sentence
from pondsim.trip import Scenario, Trip
from tests.support import autopilot
from tests.support.cli import refused, run
from tests.support.tracks import write_track

SUFFIXES = ["nmea", "gpx", "csv", "tlog", "BIN"]
ROLLOVER_S = 1024 * 7 * 86400
SCENARIO = Scenario(receiver=Receiver(compass=True, sounder=True), max_duration_s=40)


@pytest.fixture(scope="module")
def trip():
    return Trip(SCENARIO)


def of_kind(track, kind=Fix):
    return [each for each in track.readings() if isinstance(each, kind)]


def first_day(track):
    return iso_utc(of_kind(track)[0].time_s)[:10]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_each_format_gives_the_receivers_readings_whatever_its_name(trip, tmp_path, suffix):
    expected = open_track(write_track(trip, tmp_path / "a.nmea"))
    path = write_track(trip, tmp_path / f"a.{suffix}").rename(tmp_path / "track.txt")
    track = open_track(path)
    assert is_track(path) == (suffix != "gpx")
    wanted = [(Fix, "time_s", 1e-3), (Fix, "lat", 1e-7), (Fix, "lon", 1e-7)]
    if suffix != "gpx":
        wanted += [(Fix, "speed_m_s", 0.01), (Heading, "heading_deg", 0.01), (Depth, "below_transducer_m", 0.01)]
    times_s = {fix.time_s for fix in of_kind(expected)}
    for kind, name, tolerance in wanted:
        got, want = ([getattr(r, name) for r in of_kind(t, kind) if r.time_s in times_s] for t in (track, expected))
        assert len(want) > 30
        assert got == pytest.approx(want, abs=tolerance), name


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_nmea_that_an_editor_has_saved(trip, tmp_path, encoding):
    path = write_track(trip, tmp_path / "a.nmea")
    (tmp_path / "b").write_bytes(("一号塘\r\n" + path.read_bytes().decode()).encode(encoding))
    assert list(open_track(tmp_path / "b").readings()) == list(open_track(path).readings())


def test_a_file_past_its_limit_is_refused_unread(trip, tmp_path):
    path = write_track(trip, tmp_path / "a.gpx")
    with path.open("ab") as file:
        file.truncate(source.MAX_TEXT_BYTES + 1)
    with pytest.raises(CrabmapError, match="limit of 100 MB"):
        open_track(path)


def test_the_command_reads_its_own_table_back_and_spares_its_input(trip, tmp_path):
    log = write_track(trip, tmp_path / "a.tlog")
    run("gps", log, "--csv", tmp_path / "a.csv")
    assert run("gps", tmp_path / "a.csv").splitlines() == (tmp_path / "a.csv").read_text().splitlines()
    assert "overwrite" in refused("gps", tmp_path / "a.csv", "--csv", tmp_path / "a.csv")


def test_real_receivers_tables_are_read_back_as_they_were(data, tmp_path):
    count = 0
    for log in sorted((data / "gnss").glob("*.log")):
        rows = list(FixTable(open_listing(log).readings()))
        if rows:
            write_csv(tmp_path / "a.csv", COLUMNS, rows)
            near_s = of_kind(open_listing(log))[0].time_s
            expected = sorted({row[0]: row for row in reversed(rows)}.values())  # some clocks jump back
            assert list(FixTable(open_listing(tmp_path / "a.csv", near_s).readings())) == expected, log.name
            count += len(rows)
    assert count > 700


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_receiver_that_is_1024_weeks_early(tmp_path, suffix):
    trip = Trip(replace(SCENARIO, max_duration_s=3))
    trip.start_utc_s -= ROLLOVER_S
    path = write_track(trip, tmp_path / f"a.{suffix}")
    for opener in (open_track, open_listing):
        assert of_kind(opener(path))[0].time_s == trip.start_utc_s + ROLLOVER_S
        assert first_day(opener(path, near_s=trip.start_utc_s)) == "2006-10-16"
        assert first_day(opener(path, near_s=trip.start_utc_s + 2 * ROLLOVER_S)) == "2046-01-15"
        assert first_day(opener(path, near_s=midnight_s(datetime.date(2000, 1, 1)))) == "2026-06-01"  # an unset camera


@pytest.mark.parametrize(
    ("tail", "surveyed", "listed"),
    [
        ("161006,,,A", "2026-06-01", "2026-06-01"),
        ("161006,,", "2026-06-01", "2006-10-16"),
        ("010112,,,A", "2031-08-17", "2012-01-01"),
        ("010118,,,A", "2018-01-01", "2018-01-01"),
    ],
)
def test_a_listing_believes_more_old_dates_than_a_survey(tmp_path, tail, surveyed, listed):
    (tmp_path / "a").write_bytes(sentence(f"GPRMC,130000,A,3137.2000,N,11944.4000,E,2.0,90.0,{tail}"))
    assert (first_day(open_track(tmp_path / "a")), first_day(open_listing(tmp_path / "a"))) == (surveyed, listed)


@pytest.mark.parametrize(("stated", "days"), [((2006, 10, 16), ["2026-06-01"]), ((2000, 1, 1), []), ((1980, 1, 6), [])])
def test_a_live_autopilot_that_is_1024_weeks_early_or_has_no_time(stated, days):
    clock = autopilot.clock(0, midnight_s(datetime.date(*stated)))
    data = autopilot.packed(
        autopilot.heartbeat(), clock, autopilot.raw(0, 31, 119), autopilot.fused(0, 31, 119, 0, 0, None)
    )
    assert [iso_utc(each.reading.time_s)[:10] for each in MavlinkReader().feed(data, 0)] == days
