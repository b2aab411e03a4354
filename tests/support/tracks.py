"""A simulated trip's track in each format that crabmap reads. All are made from the same receiver's fixes."""

import math
import struct

from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.files import write_csv
from crabcore.times import iso_utc
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Depth, Fix, FixQuality, Heading, NoFix
from firmware_bridge.tracks.table import COLUMNS, FixTable
from tests.support import autopilot

_FIX_TYPES = {FixQuality.STANDALONE: 3, FixQuality.DIFFERENTIAL: 4, FixQuality.RTK_FLOAT: 5, FixQuality.RTK_FIXED: 6}
_GPS_EPOCH_S = 315_964_800
_LEAP_S = 18
# As ArduPilot 4.6 declares them: the type's number, its format, the same for `struct`, and its columns.
_RECORDS = {
    "FMT": (128, "BBnNZ", "BB4s16s64s", "Type,Length,Name,Format,Columns"),
    "GPS": (130, "QBBIHBcLLeffffB", "QBBIHBhiiiffffB",
            "TimeUS,I,Status,GMS,GWk,NSats,HDop,Lat,Lng,Alt,Spd,GCrs,VZ,Yaw,U"),
    "ATT": (131, "QffffffB", "QffffffB", "TimeUS,DesRoll,Roll,DesPitch,Pitch,DesYaw,Yaw,AEKF"),
    "DPTH": (132, "QBLLff", "QBiiff", "TimeUS,Inst,Lat,Lng,Depth,Temp"),
    "RFND": (133, "QBCBBb", "QBHBBb", "TimeUS,Instance,Dist,Stat,Orient,Quality"),
}  # fmt: skip


def write_track(trip, path, interval_s=None):
    """Write the format that the suffix names, with a fix every `interval_s`, or else at the receiver's rate."""
    every = max(1, round((interval_s or 0) * trip.scenario.receiver.rate_hz))
    nmea = b"".join(list(trip.nmea())[::every])
    reader = NmeaReader()
    readings = reader.feed(nmea) + reader.flush()
    suffix = path.suffix.lower()
    if suffix == ".csv":
        write_csv(path, COLUMNS, FixTable(readings))
    elif suffix == ".nmea":
        path.write_bytes(nmea)
    else:
        path.write_bytes({".gpx": gpx, ".tlog": tlog, ".bin": dataflash}[suffix](readings))
    return path


def gpx(readings):
    """Positions and times only, as a phone gives them."""
    points = "".join(
        f'<trkpt lat="{fix.lat:.8f}" lon="{fix.lon:.8f}"><time>{iso_utc(fix.time_s)}</time></trkpt>\n'
        for fix in readings
        if isinstance(fix, Fix)
    )
    root = '<gpx version="1.1" creator="pondsim" xmlns="http://www.topografix.com/GPX/1/1">'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}<trk><trkseg>\n{points}</trkseg></trk></gpx>\n'.encode()


def stamped(time_s, *messages, **sender):
    return b"".join(struct.pack(">Q", round(time_s * 1e6)) + autopilot.packed(each, **sender) for each in messages)


def tlog(readings, clock_error_s=0.0, without=()):
    """`clock_error_s` is the ground station's, and `without` names the messages to leave out."""
    start_s = readings[0].time_s
    headings_deg = {each.time_s: each.heading_deg for each in readings if isinstance(each, Heading)}
    records = []
    for each in readings:
        time_s = each.time_s - start_s
        messages = []
        if isinstance(each, Fix | NoFix):
            messages = [autopilot.heartbeat(), autopilot.clock(time_s, start_s)]
        if isinstance(each, NoFix):
            messages += [
                autopilot.raw(time_s, 0, 0, mav.GPS_FIX_TYPE_NO_FIX),
                autopilot.fused(time_s, 0, 0, 0, 0, None),
            ]
        elif isinstance(each, Fix):
            course_rad = math.radians(each.course_deg)
            velocity_m_s = each.speed_m_s * math.sin(course_rad), each.speed_m_s * math.cos(course_rad)
            raw = autopilot.raw(time_s, each.lat, each.lon, _FIX_TYPES[each.quality])
            raw.vel = round(each.speed_m_s * 100)
            raw.cog = round(each.course_deg * 100) % 36000
            messages += [raw, autopilot.fused(time_s, each.lat, each.lon, *velocity_m_s, headings_deg.get(each.time_s))]
        elif isinstance(each, Depth):
            boot_ms = autopilot.boot_ms(time_s)
            messages = [mav.MAVLink_water_depth_message(boot_ms, 0, 1, 0, 0, 0, 0, 0, 0, each.below_transducer_m, 20)]
        kept = [message for message in messages if message.get_type() not in without]
        records.append(stamped(each.time_s + clock_error_s, *kept))
    return b"".join(records)


def record(name, *values):
    number, _, layout, _ = _RECORDS[name]
    return struct.pack(f"<3B{layout}", 0xA3, 0x95, number, *values)


def declarations():
    return b"".join(
        record("FMT", number, struct.calcsize(f"<3B{layout}"), name.encode(), letters.encode(), columns.encode())
        for name, (number, letters, layout, columns) in _RECORDS.items()
    )


def gps_record(boot_us, fix, instance=0):
    week, ms = divmod(round((fix.time_s - _GPS_EPOCH_S + _LEAP_S) * 1000), 604_800_000)
    if isinstance(fix, NoFix):
        return record("GPS", boot_us, instance, 1, ms, week, 0, 9999, 0, 0, 0, 0, 0, 0, 0, 1)
    place = round(fix.lat * 1e7), round(fix.lon * 1e7), 0
    quality = _FIX_TYPES[fix.quality], ms, week, fix.satellites, round(fix.hdop * 100)
    return record("GPS", boot_us, instance, *quality, *place, fix.speed_m_s, fix.course_deg, 0, 0, 1)


def dataflash(readings):
    records = [declarations()]
    for each in readings:
        boot_us = autopilot.boot_ms(each.time_s - readings[0].time_s) * 1000
        if isinstance(each, Fix | NoFix):
            records.append(gps_record(boot_us, each))
        elif isinstance(each, Heading):
            records.append(record("ATT", boot_us, 0, 0, 0, 0, 0, each.heading_deg, 3))
        elif isinstance(each, Depth):
            records.append(record("DPTH", boot_us, 0, 0, 0, each.below_transducer_m, 20))
    return b"".join(records)
