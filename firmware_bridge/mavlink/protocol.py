"""MAVLink from an ArduPilot or PX4 autopilot. See docs/position.md."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import join_messages, tr
from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE, EARLIEST_TRIP_DATE, midnight_s, unwrapped_s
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
TIMED_KINDS = ("SYSTEM_TIME", "GLOBAL_POSITION_INT", "ATTITUDE", "DISTANCE_SENSOR", "WATER_DEPTH")
"""The messages that are read which carry the time since the autopilot started."""
_UNKNOWN = 65535
_RAW_GOOD_FOR_S = 1.5
_MAX_DIVERGENCE_M = 8.0
"""Further than this from the receiver, the autopilot's filter has stopped believing it and is dead-reckoning."""
_AUTOPILOT_TIMEOUT_S = 10.0
_ASK_EVERY_S = 5.0
_UNIT_OF_LATITUDE_M = 0.0111
"""MAVLink gives places in units of 1e-7 degrees."""


def command_long(command: int, *values: float) -> Any:
    """Make a COMMAND_LONG message. Its target is filled in when it is packed."""
    unused = [0] * (7 - len(values))
    return dialect.MAVLink_command_long_message(0, 0, command, 0, *values, *unused)


def is_for_us(message: Any, mission_type: int = dialect.MAV_MISSION_TYPE_MISSION) -> bool:
    """Whether a message is meant for this computer.

    An answer to a ground station that shares the link is not, nor is one about another `mission_type`.
    """
    return (
        getattr(message, "target_system", 0) in (0, message.get_srcSystem())
        and getattr(message, "target_component", 0) in (0, dialect.MAV_COMP_ID_ONBOARD_COMPUTER)
        and getattr(message, "mission_type", mission_type) == mission_type
    )


def is_autopilot(heartbeat: Any) -> bool:
    return heartbeat.autopilot != dialect.MAV_AUTOPILOT_INVALID and heartbeat.type != dialect.MAV_TYPE_GCS


def _live_utc_s(stated_s: float) -> float | None:
    """A wrapped week number gives a date from 2006 on. A clock that was never set counts from 1970, 1980 or 2000."""
    utc_s = unwrapped_s(stated_s, EARLIEST_TRIP_DATE)
    return utc_s if utc_s >= midnight_s(EARLIEST_LIVE_DATE) else None


class MavlinkReader:
    """A MAVLink codec that turns the messages of this boat's autopilot into readings, and packs messages for it."""

    def __init__(self, system_id: int | None = None) -> None:
        self.message_count = 0
        self.messages: list[Any] = []
        """The autopilot's messages from the last `feed`."""
        self._wanted_id = system_id
        self._codec = dialect.MAVLink(None)
        self._codec.robust_parsing = True
        self._autopilots: dict[tuple[int, int], float] = {}
        """When each one's last heartbeat came, by system and component."""
        self._telemetry = TelemetryDecoder(_live_utc_s)
        self._heartbeat_sent_s = self._asked_s = -math.inf

    @property
    def problem(self) -> Problem | None:
        if len(self._autopilots) > 1:
            ids = join_messages(tr(" and "), [str(system) for system, _ in sorted(self._autopilots)])
            message = tr("autopilots {ids} share the link; set this boat's as system_id under [gps]", ids=ids)
            return Problem(Code.AUTOPILOT_RIVALS, message)
        if self._autopilots:
            return None
        if self._wanted_id:
            message = tr("MAVLink arrives, but no heartbeat from autopilot {system_id}", system_id=self._wanted_id)
        else:
            message = tr("MAVLink arrives, but no heartbeat from autopilot")
        return Problem(Code.AUTOPILOT_SILENT, message)

    def feed(self, data: bytes, arrival_s: float) -> list[ReceivedReading]:
        readings: list[Reading] = []
        self.messages = []
        for message in self._codec.parse_buffer(data) or ():
            if message.get_type() == "BAD_DATA" or message.get_type().startswith("UNKNOWN"):
                continue  # neither has passed a checksum
            self.message_count += 1
            sender = message.get_srcSystem(), message.get_srcComponent()
            if message.get_type() == "HEARTBEAT":
                self._handle_heartbeat(message, sender, arrival_s)
            if list(self._autopilots) == [sender]:
                self.messages.append(message)
                readings += self._telemetry.decode(message, arrival_s)
        return [ReceivedReading(reading, arrival_s) for reading in readings]

    def outgoing(self, now_s: float) -> bytes:
        """Return a heartbeat and requests for messages, when due. Requests repeat, since a restart forgets them."""
        if len(self._autopilots) != 1 or now_s - self._heartbeat_sent_s < 1:
            return b""
        self._heartbeat_sent_s = now_s
        heartbeat = self._codec.heartbeat_encode(
            dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID, 0, 0, dialect.MAV_STATE_ACTIVE
        )
        messages = [heartbeat]
        if now_s - self._asked_s >= _ASK_EVERY_S:
            self._asked_s = now_s
            for name, rate_hz in _WANTED_HZ.items():
                message_id = getattr(dialect, f"MAVLINK_MSG_ID_{name}")
                messages.append(command_long(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 / rate_hz))
        return self.pack(messages)

    def pack(self, messages: Iterable[Any]) -> bytes:
        """Pack messages for the autopilot. Return nothing, unless there is just one autopilot."""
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

    def _handle_heartbeat(self, heartbeat: Any, sender: tuple[int, int], arrival_s: float) -> None:
        if is_autopilot(heartbeat) and self._wanted_id in (None, sender[0]):
            recent = {each: at_s for each, at_s in self._autopilots.items() if arrival_s - at_s < _AUTOPILOT_TIMEOUT_S}
            if sender not in recent:
                self._telemetry = TelemetryDecoder(_live_utc_s)
            self._autopilots = recent | {sender: arrival_s}


class TelemetryDecoder:
    """A decoder of one autopilot's messages into readings, on the autopilot's own clock."""

    def __init__(self, to_utc_s: Callable[[float], float | None], *, needs_raw_fix: bool = True) -> None:
        """`to_utc_s` judges the time that the autopilot states. `needs_raw_fix` is off where GPS_RAW_INT is absent."""
        self._to_utc_s = to_utc_s
        self._needs_raw_fix = needs_raw_fix
        self._boot_utc_s: float | None = None
        self._boot_by_arrival_s = math.inf
        self._boot_s = 0.0
        self._raw_fix: Any = None
        self._raw_fix_s = -math.inf

    def decode(self, message: Any, arrival_s: float, *, arrival_is_utc: bool = False) -> list[Reading]:
        """With `arrival_is_utc`, the arrival times stand in for the date until the autopilot states one."""
        kind = message.get_type()
        if kind == "GPS_RAW_INT":
            self._take_raw_fix(message, arrival_s)
        if kind not in TIMED_KINDS:
            return []
        before_s = self._boot_s
        self._boot_s = message.time_boot_ms / 1000
        if self._boot_s < before_s - 2:  # it has restarted
            self._boot_utc_s = None
            self._boot_by_arrival_s = math.inf
        if kind == "SYSTEM_TIME":
            utc_s = self._to_utc_s(message.time_unix_usec / 1e6)
            self._boot_utc_s = None if utc_s is None else utc_s - self._boot_s
        if self._boot_utc_s is not None:
            return self._to_readings(message, self._boot_utc_s + self._boot_s, arrival_s)
        if not arrival_is_utc:
            return []
        # The message that was least delayed gives the truest time.
        self._boot_by_arrival_s = min(self._boot_by_arrival_s, arrival_s - self._boot_s)
        return self._to_readings(message, self._boot_by_arrival_s + self._boot_s, arrival_s)

    def decode_raw_fix(self, raw: Any, arrival_s: float) -> list[Reading]:
        """Give the receiver's own fix, for a log that has no filtered one. `arrival_s` is in UTC."""
        if not self._take_raw_fix(raw, arrival_s):
            return []
        time_s = self._to_utc_s(raw.time_usec / 1e6)
        if time_s is None:
            time_s = self._boot_utc_s + raw.time_usec / 1e6 if self._boot_utc_s and raw.time_usec else arrival_s
        speed_m_s = None if raw.vel == _UNKNOWN else raw.vel / 100
        course_deg = None if raw.cog == _UNKNOWN else raw.cog / 100
        return [self._make_fix(raw, time_s, speed_m_s, course_deg)]

    def _take_raw_fix(self, raw: Any, arrival_s: float) -> bool:
        """Return whether it is new. It is sent again while the receiver is silent, with the time of the last fix."""
        last = self._raw_fix
        self._raw_fix = raw
        if last is not None and (raw.time_usec, raw.lat, raw.lon) == (last.time_usec, last.lat, last.lon):
            return False
        self._raw_fix_s = arrival_s
        return True

    def _to_readings(self, message: Any, time_s: float, arrival_s: float) -> list[Reading]:
        match message.get_type():
            case "GLOBAL_POSITION_INT":
                fix = self._to_fix(message, time_s, arrival_s)
                if message.hdg == _UNKNOWN:
                    return [fix]
                return [fix, Heading(time_s, message.hdg / 100 % 360)]
            case "ATTITUDE" if math.isfinite(message.roll + message.pitch):
                return [Attitude(time_s, math.degrees(message.roll), math.degrees(message.pitch))]
            case "DISTANCE_SENSOR" if message.orientation == dialect.MAV_SENSOR_ROTATION_PITCH_270:
                in_range = message.min_distance < message.current_distance < message.max_distance
                if in_range and message.signal_quality != 1:  # 1 is an invalid signal
                    return [Depth(time_s, message.current_distance / 100)]
            case "WATER_DEPTH" if message.healthy and 0 < message.distance < math.inf:
                return [Depth(time_s, message.distance)]
        return []

    def _make_fix(self, position: Any, time_s: float, speed_m_s: float | None, course_deg: float | None) -> Fix | NoFix:
        raw = self._raw_fix
        lat = position.lat / 1e7
        lon = position.lon / 1e7
        if not (lat or lon) or abs(lat) > 90 or abs(lon) > 180:
            return NoFix(time_s)
        if not self._needs_raw_fix:
            return Fix(time_s, lat, lon, speed_m_s=speed_m_s, course_deg=course_deg)
        if raw is None or raw.fix_type not in _QUALITIES:
            return NoFix(time_s)
        satellites = None if raw.satellites_visible == 255 else raw.satellites_visible
        hdop = None if raw.eph == _UNKNOWN else raw.eph / 100
        return Fix(time_s, lat, lon, _QUALITIES[raw.fix_type], speed_m_s, course_deg, satellites, hdop)

    def _to_fix(self, fused: Any, time_s: float, arrival_s: float) -> Fix | NoFix:
        raw = self._raw_fix
        north_m_s = fused.vx / 100
        east_m_s = fused.vy / 100
        course_deg = math.degrees(math.atan2(east_m_s, north_m_s)) % 360
        fix = self._make_fix(fused, time_s, math.hypot(east_m_s, north_m_s), course_deg)
        if isinstance(fix, NoFix) or raw is None:
            return fix
        north_units = fused.lat - raw.lat
        east_units = (fused.lon - raw.lon) * math.cos(math.radians(fix.lat))
        divergence_m = _UNIT_OF_LATITUDE_M * math.hypot(north_units, east_units)
        dead_reckoned = arrival_s - self._raw_fix_s > _RAW_GOOD_FOR_S or divergence_m > _MAX_DIVERGENCE_M
        return replace(fix, quality=FixQuality.ESTIMATED) if dead_reckoned else fix
