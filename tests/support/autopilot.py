"""What an ArduPilot boat would send on a simulated trip, packed by pymavlink, and a stand-in that answers."""

import json
import math
from typing import ClassVar

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mav

BOOTED_S = 100


def packed(*messages, system=1, component=1):
    codec = mav.MAVLink(None, system, component)
    return b"".join(message.pack(codec) for message in messages)


def heartbeat(kind=mav.MAV_TYPE_SURFACE_BOAT, autopilot=mav.MAV_AUTOPILOT_ARDUPILOTMEGA):
    return mav.MAVLink_heartbeat_message(kind, autopilot, 0, 0, mav.MAV_STATE_ACTIVE, 3)


def clock(time_s, start_utc_s):
    return mav.MAVLink_system_time_message(round((start_utc_s + time_s) * 1e6), boot_ms(time_s))


def boot_ms(time_s):
    return round((BOOTED_S + time_s) * 1000)


def raw(time_s, lat, lon, fix_type=mav.GPS_FIX_TYPE_3D_FIX):
    place = round(lat * 1e7), round(lon * 1e7)
    return mav.MAVLink_gps_raw_int_message(boot_ms(time_s) * 1000, fix_type, *place, 0, 80, 120, 100, 0, 14)


def fused(time_s, lat, lon, east_m_s=0, north_m_s=1, heading_deg=0):
    place = round(lat * 1e7), round(lon * 1e7)
    velocity = round(north_m_s * 100), round(east_m_s * 100)
    heading = 65535 if heading_deg is None else round(heading_deg * 100) % 36000
    return mav.MAVLink_global_position_int_message(boot_ms(time_s), *place, 0, 0, *velocity, 0, heading)


def attitude(time_s, roll_rad, pitch_rad):
    return mav.MAVLink_attitude_message(boot_ms(time_s), roll_rad, pitch_rad, 0, 0, 0, 0)


def bursts(trip, roll_rad=lambda time_s: 0):
    """Five a second, each with its time from the start of the trip."""
    for index in range(int(trip.duration_s * 5) + 1):
        time_s = index / 5
        state = trip.boat.at(time_s)
        lat, lon = trip.pond.lat_lon(state.antenna_m)
        messages = [] if index % 5 else [heartbeat(), clock(time_s, trip.start_utc_s)]
        messages += [raw(time_s, lat, lon), attitude(time_s, state.roll_rad + roll_rad(time_s), state.pitch_rad)]
        yield time_s, packed(*messages, fused(time_s, lat, lon, *state.velocity_m_s, np.degrees(state.heading_rad)))


class Rover:
    """A stand-in that answers as ArduRover 4.6 does, traps and all. It has no clock, port or hull of its own."""

    HOLD = 4
    AUTO = 10
    DEFAULTS: ClassVar = {
        "FRAME_CLASS": 2,
        "WP_SPEED": 2,
        "WP_RADIUS": 2,
        "LOIT_RADIUS": 2,
        "MIS_RESTART": 0,
        "FS_ACTION": 2,
        "FENCE_ENABLE": 0,
        "FENCE_TYPE": 6,
        "FENCE_ACTION": 1,
    }

    def __init__(self, trim=1000, function=0, kind=mav.MAV_AUTOPILOT_ARDUPILOTMEGA, room=650, mavlink_1=False):
        self.parameters = {"SERVO9_TRIM": trim, "SERVO9_FUNCTION": function} | self.DEFAULTS
        self.kind = kind
        self.room = room
        self.mavlink_1 = mavlink_1
        self.armed = False
        self.mode = self.HOLD
        self.mission = []
        self.fence = []
        self.current_item = 7
        self.state = mav.MISSION_STATE_ACTIVE
        self.pwm = {9: 0}
        self.speed_m_s = 0
        self.received = []
        self.loses = lambda message: False
        self._codec = mav.MAVLink(None)
        self._codec.robust_parsing = True
        self._repeat = None
        self._upload = None
        self._output_every_s = self._item_every_s = math.inf
        self._beat_s = self._output_s = self._item_s = -math.inf

    def start(self):
        """Entering Auto forgets the mission's speed, and is told at once."""
        self.armed = True
        self.mode = self.AUTO
        self.speed_m_s = self.parameters["WP_SPEED"]
        self._beat_s = -math.inf

    def commands(self):
        return [each for each in self.received if each.get_type() == "COMMAND_LONG"]

    def repeat(self, channel, pwm, count, cycle_s, now_s):
        """There is one timer for all channels."""
        assert count == 1
        self.pwm[channel] = pwm
        self._repeat = channel, now_s + cycle_s / 2

    def turn(self, data, now_s):
        """What it sends, given what has come."""
        if self._repeat and now_s >= self._repeat[1]:
            channel = self._repeat[0]
            self._repeat = None
            self.pwm[channel] = self.parameters.get(f"SERVO{channel}_TRIM", 1500)
        out = []
        for message in self._codec.parse_buffer(data) or ():
            if message.get_type() != "BAD_DATA" and not self.loses(message):
                assert (getattr(message, "target_system", 1), getattr(message, "target_component", 1)) == (1, 1)
                self.received.append(message)
                out += self._answer(message, (message.get_srcSystem(), message.get_srcComponent()), now_s)
        if now_s - self._beat_s >= 1:
            self._beat_s = now_s
            base = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | (mav.MAV_MODE_FLAG_SAFETY_ARMED if self.armed else 0)
            out.append(mav.MAVLink_heartbeat_message(mav.MAV_TYPE_SURFACE_BOAT, self.kind, base, self.mode, 4, 3))
        if now_s - self._output_s >= self._output_every_s < math.inf:
            self._output_s = now_s
            out.append(mav.MAVLink_servo_output_raw_message(0, 0, *[1500] * 8, 0 if self.mavlink_1 else self.pwm[9]))
        if now_s - self._item_s >= self._item_every_s < math.inf and self.mission:
            self._item_s = now_s
            has_home = self.kind == mav.MAV_AUTOPILOT_ARDUPILOTMEGA
            total = len(self.mission) - 1 if has_home else len(self.mission)
            out.append(
                mav.MAVLink_mission_current_message(self.current_item, 0 if self.mavlink_1 else total, self.state)
            )
        codec = mav.MAVLink(None, 1, 1)
        return b"".join(each.pack(codec, force_mavlink1=self.mavlink_1) for each in out if not self.loses(each))

    def _answer(self, message, sender, now_s):
        kind = getattr(message, "mission_type", 0)
        items = self.fence if kind == mav.MAV_MISSION_TYPE_FENCE else self.mission

        def ack(result):
            return [mav.MAVLink_mission_ack_message(*sender, result, kind)]

        def next_item(seq, count):
            self._upload = (seq, count) if seq < count else None
            return [mav.MAVLink_mission_request_message(*sender, seq, kind)] if self._upload else ack(0)

        match message.get_type():
            case "COMMAND_LONG":
                return [mav.MAVLink_command_ack_message(message.command, self._obey(message, now_s), 0, 0, *sender)]
            case "PARAM_REQUEST_READ" if message.param_id in self.parameters:
                value = self.parameters[message.param_id]
                return [mav.MAVLink_param_value_message(message.param_id.encode(), value, 4, 900, 65535)]
            case "MISSION_REQUEST_LIST" | "MISSION_REQUEST_INT" if self._upload:
                return ack(mav.MAV_MISSION_DENIED)
            case "MISSION_REQUEST_LIST":
                return [mav.MAVLink_mission_count_message(*sender, len(items), kind)]
            case "MISSION_REQUEST_INT" if message.seq < len(items):
                return [mav.MAVLink_mission_item_int_message(*sender, message.seq, *items[message.seq], kind)]
            case "MISSION_COUNT" if message.count > self.room:
                return ack(mav.MAV_MISSION_NO_SPACE)
            case "MISSION_COUNT":
                del items[message.count :]
                return next_item(0, message.count)
            case "MISSION_ITEM_INT" if not self._upload:
                return ack(mav.MAV_MISSION_ERROR)
            case "MISSION_ITEM_INT" if message.seq != self._upload[0]:
                # The real one asks again after a second.
                return ack(mav.MAV_MISSION_INVALID_SEQUENCE) + next_item(*self._upload)
            case "MISSION_ITEM_INT":
                items[message.seq : message.seq + 1] = [[getattr(message, name) for name in message.fieldnames[3:14]]]
                if message.current and self.kind == mav.MAV_AUTOPILOT_PX4:
                    self.current_item = message.seq
                return next_item(message.seq + 1, self._upload[1])
        return []

    def _obey(self, command, now_s):
        channel = int(command.param1)
        match command.command:
            case mav.MAV_CMD_DO_REPEAT_SERVO | mav.MAV_CMD_DO_SET_SERVO if self.parameters["SERVO9_FUNCTION"] > 1:
                return mav.MAV_RESULT_FAILED
            case mav.MAV_CMD_DO_REPEAT_SERVO:
                self.repeat(channel, int(command.param2), command.param3, command.param4, now_s)
            case mav.MAV_CMD_DO_SET_SERVO:
                self.pwm[channel] = int(command.param2)
                self._repeat = None if self._repeat and self._repeat[0] == channel else self._repeat
            case mav.MAV_CMD_DO_SET_MISSION_CURRENT:
                self.current_item = max(channel, 1)
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL if channel == mav.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW:
                self._output_every_s = command.param2 / 1e6
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL if channel == mav.MAVLINK_MSG_ID_MISSION_CURRENT:
                self._item_every_s = command.param2 / 1e6
            case mav.MAV_CMD_DO_CHANGE_SPEED if self.mode != self.AUTO:
                return mav.MAV_RESULT_FAILED
            case mav.MAV_CMD_DO_CHANGE_SPEED:
                self.speed_m_s = command.param2
        return mav.MAV_RESULT_ACCEPTED


def held(items):
    """A plan's mission, as `Rover.mission` holds it."""
    return [[i.frame, i.command, 0, 1, *i.params, round(i.lat * 1e7), round(i.lon * 1e7), 0] for i in items]


def captured(path, direction="rx"):
    """What the real autopilot sent, or with "tx" what it was sent, with its times."""
    rows = map(json.loads, path.read_text().splitlines())
    return [(time_s, bytes.fromhex(data)) for time_s, each, data in rows if each == direction]


def mission_item(command, param1=0, param2=0):
    """As `Rover.mission` holds it."""
    return [mav.MAV_FRAME_MISSION, command, 0, 1, param1, param2, 0, 0, 0, 0, 0]
