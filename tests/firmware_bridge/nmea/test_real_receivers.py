"""Logs from real receivers, against the fixes that gpsd or pynmeagps reports."""

import csv

from pyproj import Geod

from firmware_bridge.tracks import open_listing
from firmware_bridge.tracks.table import COLUMNS, FixTable

WGS84 = Geod(ellps="WGS84")


def rows_of(path):
    return [dict(zip(COLUMNS, row, strict=True)) for row in FixTable(open_listing(path).readings())]


def apart_m(a, b):
    return WGS84.inv(float(a["lon"]), float(a["lat"]), float(b["lon"]), float(b["lat"]))[2]


def test_every_log_gives_its_expected_rows(data, figure):
    logs, matched, wrong = sorted((data / "gnss").glob("*.log")), 0, []
    for log in logs:
        rows = rows_of(log)
        expected = list(csv.DictReader(log.with_suffix(".expected.csv").read_text().splitlines()))
        if not expected:
            assert not rows, log.name
        if log.stem == "humminbird-M37":
            continue
        if log.stem == "ublox8-uniqid-monhw":
            expected = expected[:-2]  # from binary messages only
        limit_m = 3.5 if log.stem == "bundg_zeus_9" else 0.02  # its sentences disagree
        for want in expected:
            moment = want["time_utc"].replace("1999-08-22", "2019-04-07")  # gpsd missed the week rollover
            if any(row["time_utc"] == moment and apart_m(row, want) <= limit_m for row in rows):
                matched += 1
            else:
                wrong.append((log.name, moment))
    figure(f"{matched} rows from {len(logs)} logs")
    assert len(logs) == 19
    assert not wrong


def test_a_boats_compass_and_sounder(data):
    rows = rows_of(data / "gnss" / "bundg_zeus_9.log")
    assert all(220 < float(row["heading_deg"]) < 250 for row in rows if row["heading_deg"])
    assert all(5.2 <= float(row["depth_m"]) <= 6.7 for row in rows if row["depth_m"])
    assert min(sum(bool(row[name]) for row in rows) for name in ("heading_deg", "depth_m")) > 130


def test_a_clock_that_jumps_back_keeps_its_day_and_its_fixes(data):
    rows = rows_of(data / "gnss" / "humminbird-M37.log")
    assert {row["time_utc"][:16] for row in rows} == {"2006-09-16T19:41"}
    assert [row["time_utc"][17:19] for row in rows[22:26]] == ["23", "24", "11", "12"]
