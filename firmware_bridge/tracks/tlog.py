"""A ground station's telemetry log: each MAVLink packet, after the time at which the station received it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.progress import Progress, silent
from crabcore.translation import join_messages, tr
from firmware_bridge.mavlink.protocol import TIMED_KINDS, TelemetryDecoder, is_autopilot
from firmware_bridge.nmea.calendar import EARLIEST_LOG_DATE, EARLIEST_WRAPPED_S, DateResolver, is_dated
from firmware_bridge.readings import Fix, NoFix, Reading
from firmware_bridge.tracks.angles import parse_number
from firmware_bridge.tracks.formats import TLOG_RECORD, tlog_record_size
from firmware_bridge.tracks.source import read_lines, read_records, unusable
from firmware_bridge.tracks.timestamps import parse_time

_POSITION_KINDS = ("GLOBAL_POSITION_INT", "GPS_RAW_INT")
_SURVEYED_KINDS = ("HEARTBEAT", "SYSTEM_TIME", *_POSITION_KINDS)
_GROUND_STATION_ID = 255
_LISTED = re.compile(
    r"(?P<time>.{8,40}?)[, ]f[de][, ].{0,30}?(?P<system>[\da-f]+)[, ]+(?P<component>[\da-f]+)[, ]+[\da-f]+[, ]+"
    r"mavlink_(?P<kind>\w+)_t\b(?P<fields>.*[, ]len\b)"
)
_LISTED_FIELD = re.compile(r"\b([a-z]\w*)[, ]+(-?\d+(?:[.,]\d+)?(?:e[-+]\d+)?)")

_Stamped = tuple[float, tuple[int, int], Any]
"""The ground station's time, the sender's system and component, and the message."""


@dataclass
class _Sender:
    """What a first pass over the log shows of one component."""

    kinds: set[str] = field(default_factory=set)
    is_vehicle: bool | None = None
    """Unknown without a heartbeat."""
    ahead_s: float | None = None
    """How far its GPS time is ahead of the ground station's clock."""


class TelemetryLog:
    """A `.tlog` or Mission Planner's listing of one, whose readings are streamed afresh on each call."""

    def __init__(self, path: Path, progress: Progress = silent, *, is_text: bool = False) -> None:
        self.path = path
        self._messages = _listed_messages if is_text else _packed_messages
        senders = self._survey(progress)
        placed = {key: each for key, each in senders.items() if each.kinds.intersection(_POSITION_KINDS)}
        vehicles = [key for key, each in placed.items() if each.is_vehicle] or [
            key for key, each in placed.items() if each.is_vehicle is None and key[0] != _GROUND_STATION_ID
        ]
        if not vehicles:
            raise unusable(tr("{path} holds no position from an autopilot", path=path))
        if len(systems := sorted({system for system, _ in vehicles})) > 1:
            ids = join_messages(tr(" and "), [str(system) for system in systems])
            message = tr(
                "{path} holds the tracks of autopilots {ids}; give this boat's own .BIN log", path=path, ids=ids
            )
            raise unusable(message)
        self._sender_id = min(vehicles)
        self._sender = senders[self._sender_id]
        if is_text and self._sender.ahead_s is None:
            raise unusable(tr("{path} has only local times, with no time zone; give the .tlog itself", path=path))

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        has_raw = "GPS_RAW_INT" in self._sender.kinds
        has_fused = "GLOBAL_POSITION_INT" in self._sender.kinds
        decoder = TelemetryDecoder(_gps_time_s, needs_raw_fix=has_raw)
        fix_s = math.nan
        for stamp_s, sender_id, message in self._messages(self.path, ("GPS_RAW_INT", *TIMED_KINDS), progress):
            if sender_id != self._sender_id:
                continue
            arrival_s = stamp_s + (self._sender.ahead_s or 0)
            if not has_fused and message.get_type() == "GPS_RAW_INT":
                readings = decoder.decode_raw_fix(message, arrival_s)
            else:
                readings = decoder.decode(message, arrival_s, arrival_is_utc=is_dated(arrival_s))
            for reading in readings:
                if isinstance(reading, Fix | NoFix):
                    if reading.time_s == fix_s:  # it came by two links
                        break
                    fix_s = reading.time_s
                yield reading

    def _survey(self, progress: Progress) -> dict[tuple[int, int], _Sender]:
        senders: dict[tuple[int, int], _Sender] = defaultdict(_Sender)
        for stamp_s, sender_id, message in self._messages(self.path, _SURVEYED_KINDS, progress):
            sender = senders[sender_id]
            kind = message.get_type()
            sender.kinds.add(kind)
            if kind == "HEARTBEAT":
                sender.is_vehicle = is_autopilot(message) and message.type != dialect.MAV_TYPE_ANTENNA_TRACKER
            elif kind != "GLOBAL_POSITION_INT" and sender.ahead_s is None:
                # GPS_RAW_INT's time counts from 1970 on some autopilots, and from the start on others.
                utc_s = _gps_time_s((message.time_unix_usec if kind == "SYSTEM_TIME" else message.time_usec) / 1e6)
                sender.ahead_s = None if utc_s is None else utc_s - stamp_s
        return senders


def _packed_messages(path: Path, kinds: tuple[str, ...], progress: Progress) -> Iterator[_Stamped]:
    """Only these kinds are unpacked, since most of a log is of no use here."""
    wanted = {getattr(dialect, f"MAVLINK_MSG_ID_{kind}") for kind in kinds}
    codec = dialect.MAVLink(None)
    for record in read_records(path, TLOG_RECORD, tlog_record_size, progress):
        message_id = record[13] if record[8] == 0xFE else int.from_bytes(record[15:18], "little")
        if message_id in wanted:
            try:
                message = codec.decode(bytearray(record[8:]))
            except dialect.MAVError:
                continue
            yield (
                int.from_bytes(record[:8], "big") / 1e6,
                (message.get_srcSystem(), message.get_srcComponent()),
                message,
            )


def _listed_messages(path: Path, kinds: tuple[str, ...], progress: Progress) -> Iterator[_Stamped]:
    """A line has a local time, the header in hex, the message's name and its fields. Only the time of day is used."""
    days = DateResolver(EARLIEST_LOG_DATE, None)
    for line in read_lines(path, progress):
        match = _LISTED.match(line.lower())
        written = parse_time(match["time"]) if match and match["kind"].upper() in kinds else None
        if match and written:
            stamp_s = days.nearest(written.time_of_day_s)
            days.advance(stamp_s)
            values = {name: parse_number(text) or 0 for name, text in _LISTED_FIELD.findall(match["fields"])}
            message_class = getattr(dialect, f"MAVLink_{match['kind']}_message")
            message = message_class(*(values.get(name, 0) for name in message_class.fieldnames))
            yield stamp_s, (int(match["system"], 16), int(match["component"], 16)), message


def _gps_time_s(stated_s: float) -> float | None:
    """A clock that was never set counts from 1970, 1980 or 2000."""
    return stated_s if EARLIEST_WRAPPED_S <= stated_s < 2**32 else None
