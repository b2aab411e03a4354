"""MAVLink from an ArduPilot or PX4 autopilot. See docs/position.md."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE, midnight_s
from firmware_bridge.readings import Attitude, Depth, Fix, FixQuality, Heading, NoFix, Reading, ReceivedReading

_QUALITIES = {
    dialect.GPS_FIX_TYPE_3D_FIX: FixQuality.STANDALONE,
    dialect.GPS_FIX_TYPE_DGPS: FixQuality.DIFFERENTIAL,
    dialect.GPS_FIX_TYPE_PPP: FixQuality.DIFFERENTIAL,
    dialect.GPS_FIX_TYPE_RTK_FLOAT: FixQuality.RTK_FLOAT,
    dialect.GPS_FIX_TYPE_RTK_FIXED: FixQuality.RTK_FIXED,
    dialect.GPS_FIX_TYPE_STATIC: FixQuality.ESTIMATED,
}
_WANTED_HZ = {
    "GLOBAL_POSITION_INT": 5,
    "GPS_RAW_INT": 2,
    "SYSTEM_TIME": 1,
    "ATTITUDE": 5,
    "DISTANCE_SENSOR": 2,
    "MISSION_CURRENT": 2,
}
_UNKNOWN = 65535
_RAW_GOOD_FOR_S = 1.5
_MOST_APART_M = 8.0
"""Further than this from the receiver, the autopilot's filter has stopped believing it and is dead-reckoning."""
_RIVAL_FOR_S = 10.0
_ASK_EVERY_S = 5.0


def command_long(command: int, *values: float) -> Any:
    """Its target is filled in when it is packed."""
    return dialect.MAVLink_command_long_message(0, 0, command, 0, *values, *[0] * (7 - len(values)))


def is_for_us(message: Any, mission_type: int = dialect.MAV_MISSION_TYPE_MISSION) -> bool:
    """Not an answer to a ground station that shares the link, nor about another of mission, fence and rally points."""
    return (
        getattr(message, "target_system", 0) in (0, message.get_srcSystem())
        and getattr(message, "target_component", 0) in (0, dialect.MAV_COMP_ID_ONBOARD_COMPUTER)
        and getattr(message, "mission_type", mission_type) == mission_type
    )


class MavlinkReader:
    def __init__(self, system_id: int | None = None) -> None:
        self.message_count = 0
        self.messages: list[Any] = []
        """The autopilot's, from the last `feed`."""
        self._wanted_id = system_id
        self._codec = dialect.MAVLink(None)
        self._codec.robust_parsing = True
        self._autopilots: dict[tuple[int, int], float] = {}
        """When each was last heard, by system and component."""
        self._boot_utc_s: float | None = None
        self._boot_s = 0.0
        self._raw: Any = None
        self._raw_s = self._beat_s = self._asked_s = -math.inf

    @property
    def problem(self) -> Problem | None:
        if len(self._autopilots) > 1:
            ids = " and ".join(str(system) for system, _ in sorted(self._autopilots))
            return Problem(
                Code.AUTOPILOT_RIVALS,
                tr("autopilots {ids} share the link; set this boat's as system_id under [gps]", ids=ids),
            )
        if not self._autopilots:
            text = f"MAVLink arrives, but no heartbeat from autopilot {self._wanted_id or ''}"
            return Problem(Code.AUTOPILOT_SILENT, text.strip())
        return None

    def feed(self, data: bytes, arrival_s: float) -> list[ReceivedReading]:
        readings: list[Reading] = []
        self.messages = []
        for message in self._codec.parse_buffer(data) or ():
            if message.get_type() == "BAD_DATA" or message.get_type().startswith("UNKNOWN"):
                continue  # neither has passed a checksum
            self.message_count += 1
            sender = message.get_srcSystem(), message.get_srcComponent()
            if message.get_type() == "HEARTBEAT":
                self._greet(message, sender, arrival_s)
            if list(self._autopilots) == [sender]:
                self.messages.append(message)
                readings += self._read(message, arrival_s)
        return [ReceivedReading(reading, arrival_s) for reading in readings]

    def outgoing(self, now_s: float) -> bytes:
        """A heartbeat and requests for messages, when due. Requests repeat, since a restart forgets them."""
        if len(self._autopilots) != 1 or now_s - self._beat_s < 1:
            return b""
        self._beat_s = now_s
        kind = (dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID)
        messages = [self._codec.heartbeat_encode(*kind, 0, 0, dialect.MAV_STATE_ACTIVE)]
        if now_s - self._asked_s >= _ASK_EVERY_S:
            self._asked_s = now_s
            for name, rate_hz in _WANTED_HZ.items():
                message_id = getattr(dialect, f"MAVLINK_MSG_ID_{name}")
                messages.append(command_long(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 / rate_hz))
        return self.pack(messages)

    def pack(self, messages: Iterable[Any]) -> bytes:
        """For the autopilot. Nothing, unless there is just one."""
        if len(self._autopilots) != 1:
            return b""
        system, component = next(iter(self._autopilots))
        codec = self._codec
        packed = b""
        # As a part of the vehicle. System 255's heartbeat would keep the ground-station failsafe from firing.
        codec.srcSystem = system
        codec.srcComponent = dialect.MAV_COMP_ID_ONBOARD_COMPUTER
        for message in messages:
            if hasattr(message, "target_system"):
                message.target_system = system
                message.target_component = component
            packed += message.pack(codec)
            codec.seq = (codec.seq + 1) % 256
        return packed

    def _greet(self, heartbeat: Any, sender: tuple[int, int], arrival_s: float) -> None:
        if heartbeat.autopilot == dialect.MAV_AUTOPILOT_INVALID or heartbeat.type == dialect.MAV_TYPE_GCS:
            return
        if self._wanted_id in (None, sender[0]):
            recent = {each: at_s for each, at_s in self._autopilots.items() if arrival_s - at_s < _RIVAL_FOR_S}
            if sender not in recent:
                self._boot_utc_s = self._raw = None
            self._autopilots = recent | {sender: arrival_s}

    def _read(self, message: Any, arrival_s: float) -> list[Reading]:
        kind = message.get_type()
        if kind == "GPS_RAW_INT":
            # It is sent again while the receiver is silent, with the time of the last fix.
            if self._raw is None or message.time_usec != self._raw.time_usec:
                self._raw_s = arrival_s
            self._raw = message
        if kind not in ("SYSTEM_TIME", "GLOBAL_POSITION_INT", "ATTITUDE", "DISTANCE_SENSOR", "WATER_DEPTH"):
            return []
        before_s = self._boot_s
        self._boot_s = message.time_boot_ms / 1000
        if self._boot_s < before_s - 2:  # it has restarted
            self._boot_utc_s = None
        if kind == "SYSTEM_TIME":
            utc_s = message.time_unix_usec / 1e6
            self._boot_utc_s = utc_s - self._boot_s if utc_s >= midnight_s(EARLIEST_LIVE_DATE) else None
        if self._boot_utc_s is None:
            return []
        time_s = self._boot_utc_s + self._boot_s
        match kind:
            case "GLOBAL_POSITION_INT":
                heading = [] if message.hdg == _UNKNOWN else [Heading(time_s, message.hdg / 100 % 360)]
                return [self._fix(message, time_s, arrival_s), *heading]
            case "ATTITUDE" if math.isfinite(message.roll + message.pitch):
                return [Attitude(time_s, math.degrees(message.roll), math.degrees(message.pitch))]
            case "DISTANCE_SENSOR" if message.orientation == dialect.MAV_SENSOR_ROTATION_PITCH_270:
                sound = message.min_distance < message.current_distance < message.max_distance
                return [Depth(time_s, message.current_distance / 100)] if sound and message.signal_quality != 1 else []
            case "WATER_DEPTH" if message.healthy and 0 < message.distance < math.inf:
                return [Depth(time_s, message.distance)]
        return []

    def _fix(self, fused: Any, time_s: float, arrival_s: float) -> Fix | NoFix:
        raw = self._raw
        lat = fused.lat / 1e7
        lon = fused.lon / 1e7
        if raw is None or raw.fix_type not in _QUALITIES or not (lat or lon) or abs(lat) > 90 or abs(lon) > 180:
            return NoFix(time_s)
        north_m_s = fused.vx / 100
        east_m_s = fused.vy / 100
        fix = Fix(
            time_s,
            lat,
            lon,
            _QUALITIES[raw.fix_type],
            speed_m_s=math.hypot(east_m_s, north_m_s),
            course_deg=math.degrees(math.atan2(east_m_s, north_m_s)) % 360,
            satellites=None if raw.satellites_visible == 255 else raw.satellites_visible,
            hdop=None if raw.eph == _UNKNOWN else raw.eph / 100,
        )
        apart_m = 0.0111 * math.hypot(fused.lat - raw.lat, (fused.lon - raw.lon) * math.cos(math.radians(lat)))
        reckoned = arrival_s - self._raw_s > _RAW_GOOD_FOR_S or apart_m > _MOST_APART_M
        return replace(fix, quality=FixQuality.ESTIMATED) if reckoned else fix
