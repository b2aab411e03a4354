"""Telemetry and on-board logs, against pymavlink's own readers and what a live link gives."""

import json
import random
import struct
from contextlib import closing, suppress
from dataclasses import replace

import pytest
from pymavlink import DFReader
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.errors import CrabmapError
from firmware_bridge import tracks
from firmware_bridge.mavlink.protocol import MavlinkReader
from firmware_bridge.readings import Attitude, Depth, Fix, Heading, NoFix
from firmware_bridge.tracks import open_track, source
from tests.support import autopilot
from tests.support.tracks import dataflash, declarations, gps_record, record, stamped, tlog

START_S = 1_780_329_600.0
FIXES = [
    Fix(START_S + n, 31.62 + n * 1e-5, 119.74, speed_m_s=1.1, course_deg=0, satellites=14, hdop=0.8) for n in range(20)
]


@pytest.fixture
def read(tmp_path):
    def readings(content, kind=Fix):
        (tmp_path / "log").write_bytes(content)
        return [each for each in open_track(tmp_path / "log").readings() if isinstance(each, kind)]

    return readings


def rows(fixes):
    return [(round(fix.time_s, 3), round(fix.lat, 7), round(fix.lon, 7), round(fix.speed_m_s, 2)) for fix in fixes]


@pytest.mark.parametrize(
    ("clock_error_s", "without"),
    [
        (-3600, ()),
        (-1.7e9, ()),
        (0, ("SYSTEM_TIME",)),
        (77, ("GPS_RAW_INT",)),
        (77, ("GLOBAL_POSITION_INT",)),
        (77, ("HEARTBEAT",)),
        (0, ("SYSTEM_TIME", "GLOBAL_POSITION_INT")),
    ],
)
def test_a_tlog_is_on_the_vehicles_clock_if_it_has_one_whatever_else_it_lacks(read, clock_error_s, without):
    assert rows(read(tlog(FIXES, clock_error_s, without))) == rows(FIXES)


def test_fixes_before_the_vehicles_first_time_are_on_its_clock_too(read):
    content = stamped(START_S + 499, autopilot.raw(-1, 31.6, 119.7), autopilot.fused(-1, 31.6, 119.7)) + tlog(
        FIXES, 500
    )
    assert [fix.time_s - START_S for fix in read(content)] == list(range(-1, 20))


def test_the_ground_stations_messages_are_skipped_and_a_second_boat_is_refused(read):
    place = autopilot.clock(5, 1.7e9), autopilot.raw(5, 30, 120), autopilot.fused(5, 30, 120)
    station = stamped(START_S, autopilot.heartbeat(mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID), *place, system=255)
    assert rows(read(station + tlog(FIXES) + station)) == rows(FIXES)
    with pytest.raises(CrabmapError, match="no position from an autopilot"):
        read(station)
    with pytest.raises(CrabmapError, match="autopilots 1 and 2"):
        read(tlog(FIXES) + stamped(START_S, autopilot.heartbeat(), *place, system=2))


def test_signed_packets(read):
    codec = mav.MAVLink(None, 1, 1)
    codec.signing.secret_key = bytes(32)
    codec.signing.sign_outgoing = True
    messages = autopilot.clock(0, START_S), autopilot.raw(0, 31.62, 119.74), autopilot.fused(0, 31.62, 119.74)
    content = b"".join(struct.pack(">Q", int(START_S * 1e6)) + message.pack(codec) for message in messages)
    assert rows(read(content)) == [(START_S, 31.62, 119.74, 1)]


@pytest.mark.parametrize("name", ["gps-lost", "mavlink1-port", "upload-197-readback-depth"])
def test_ardurovers_own_packets_read_as_they_do_live(read, data, name):
    live = MavlinkReader()
    codecs = {way: mav.MAVLink(None) for way in ("rx", "tx")}
    content = b""
    expected = []
    for time_s, way, text in map(json.loads, (data / "ardupilot" / f"{name}.jsonl").read_text().splitlines()):
        codecs[way].robust_parsing = True
        for message in codecs[way].parse_buffer(bytes.fromhex(text)) or ():
            content += struct.pack(">Q", round((START_S + time_s) * 1e6)) + message.get_msgbuf()
        if way == "rx":
            expected += [each.reading for each in live.feed(bytes.fromhex(text), time_s)]
    assert len(expected) > 100
    # The log also makes use of what came before the first heartbeat, and gives a repeated fix only once.
    expected = list(dict.fromkeys(expected[3:]))
    assert list(dict.fromkeys(read(content, object)))[-len(expected) :] == expected


@pytest.mark.parametrize(
    "start", ["2026-06-02T00:00:{:02}.120,FE,1E,A4, 1, 1,18,", "02.06.2026 0:00:{:02} FD 1C 0 0 42 1 1 21 "]
)
def test_mission_planners_listing_of_a_tlog(read, start):
    def listing(without=""):
        lines = []
        for n, fix in enumerate(FIXES):
            place = n, fix.lat, fix.lon
            messages = autopilot.heartbeat(), autopilot.clock(n, START_S), autopilot.raw(*place)
            for message in (*messages, autopilot.fused(*place, 0, 1.1)):
                fields = [f"{name}{start[-1]}{getattr(message, name)}" for name in message.ordered_fieldnames]
                cells = [f"mavlink_{message.get_type().lower()}_t", *fields, "", "Len", "38"]
                lines += [start.format(n) + start[-1].join(cells)] * (message.get_type() != without)
        return "\r\n".join(lines).encode()

    assert rows(read(listing())) == rows(FIXES)
    with pytest.raises(CrabmapError, match="no time zone"):
        read(listing(without="SYSTEM_TIME"))


def test_a_tlog_without_the_extra_says_what_to_install(read, monkeypatch):
    monkeypatch.setattr(tracks, "has_mavlink", lambda: False)
    with pytest.raises(CrabmapError, match=r"pip install '.\[mavlink\]'"):
        read(tlog(FIXES))
    assert len(read(dataflash(FIXES))) == len(FIXES)


def test_a_bin_agrees_with_pymavlink_and_so_does_its_text(read, tmp_path):
    fixes = read(dataflash(FIXES))
    with closing(DFReader.DFReader_binary(str(tmp_path / "log"))) as reader:
        messages = list(iter(reader.recv_msg, None))
    theirs = [
        Fix(each._timestamp, each.Lat, each.Lng, speed_m_s=each.Spd) for each in messages if each.fmt.name == "GPS"
    ]
    assert rows(fixes) == rows(theirs) == rows(FIXES)
    lines = [", ".join([each.fmt.name, *(str(getattr(each, name)) for name in each.fmt.columns)]) for each in messages]
    assert rows(read("\r\n".join(lines).encode())) == rows(FIXES)


def test_a_bins_first_receiver_attitude_and_depth(read):
    content = declarations() + record("ATT", 500_000, 0, 0, 0, 0, 0, 10, 3)
    for second, fix in enumerate(FIXES[:2], 1):
        content += gps_record(second * 10**6, replace(fix, lat=30), instance=1) + gps_record(second * 10**6, fix)
    content += record("ATT", 2_250_000, 9, 5, 9, -2, 9, 270, 3) + record("ATT", 2_252_500, 9, 5, 9, -2, 9, 270, 3)
    for status, orientation in ((4, 0), (3, 25), (4, 25)):
        content += record("RFND", 2_500_000, 0, 135, status, orientation, -1)
    content += record("DPTH", 2_500_000, 0, 0, 0, 1.35, 20) + gps_record(3 * 10**6, NoFix(START_S))
    readings = read(content, object)
    assert rows(readings[:2]) == rows(FIXES[:2])
    time_s = START_S + 1.25
    assert readings[2:] == [
        Heading(time_s, 270),
        Attitude(time_s, 5, -2),
        Depth(START_S + 1.5, 1.35),
        NoFix(START_S + 2),
    ]


def test_a_bin_whose_first_receiver_is_dead_gives_the_second_and_one_with_none_is_refused(read):
    dead = declarations() + gps_record(0, NoFix(START_S))
    assert rows(read(dead + b"".join(gps_record(n * 10**6, fix, 1) for n, fix in enumerate(FIXES)))) == rows(FIXES)
    with pytest.raises(CrabmapError, match="no usable GPS fix"):
        read(dead)


def test_a_damaged_week_number_is_not_believed(read):
    fixes = [replace(fix, time_s=fix.time_s + 604_800 * (n in (0, 7))) for n, fix in enumerate(FIXES)]
    content = declarations() + b"".join(gps_record(n * 10**6, fix) for n, fix in enumerate(fixes))
    assert rows(read(content)) == rows(FIXES[1:7] + FIXES[8:])


@pytest.mark.parametrize("write", [tlog, dataflash])
def test_a_log_that_is_cut_short_padded_or_read_in_any_chunks(read, write, monkeypatch):
    content = write(FIXES)
    assert rows(read(content[:-5])) == rows(FIXES[:-1])
    for chunk_bytes in (100, 513, 777):
        monkeypatch.setattr(source, "_CHUNK_BYTES", chunk_bytes)
        assert rows(read(content + b"\xff" * 3000)) == rows(FIXES)


@pytest.mark.parametrize("write", [tlog, dataflash])
def test_damage_costs_a_few_fixes_and_prints_nothing(read, write, capfd):
    rng = random.Random(0)
    count = 0
    for _ in range(100):
        content = bytearray(write(FIXES))
        start = rng.randrange(len(content))
        content[start : start + rng.randrange(60)] = rng.randbytes(rng.randrange(60))
        with suppress(CrabmapError):
            count += len(set(rows(fix for fix in read(content) if fix.speed_m_s)) & set(rows(FIXES)))
    assert count > 1500
    assert capfd.readouterr() == ("", "")
