"""What an autopilot says that it is doing. It imports no pymavlink, which a boat with a plain receiver may lack."""

import math
from typing import Any

from firmware_bridge.decoder import LinkChunk

_ARDUPILOT = 3
_PX4 = 12
_ARMED = 128
_ROVER_AUTO = 10
_PX4_MISSION = 0x0404_0000
_MISSION_COMPLETE = 5
_MAVLINK_1_MARKER = 0xFE
HEARTBEAT_GOOD_FOR_S = 3.0


class AutopilotState:
    """The autopilot's kind, mode and mission item, as its latest messages give them."""

    def __init__(self) -> None:
        self.heartbeat_s = -math.inf
        """When its last heartbeat came."""
        self.raw_fix_s = -math.inf
        """When it last passed on a new fix from its receiver. Its own estimate runs on without one."""
        self._heartbeat: Any = None
        self._fix_usec: int | None = None
        self._mission_current: Any = None

    def update(self, chunk: LinkChunk) -> None:
        for message in chunk.messages:
            if message.get_type() == "HEARTBEAT":
                self._heartbeat = message
                self.heartbeat_s = chunk.arrival_s
            elif message.get_type() == "GPS_RAW_INT" and message.time_usec != self._fix_usec:
                self._fix_usec = message.time_usec
                self.raw_fix_s = chunk.arrival_s
            elif message.get_type() == "MISSION_CURRENT":
                self._mission_current = message

    @property
    def is_present(self) -> bool:
        return self._heartbeat is not None

    @property
    def is_ardupilot(self) -> bool:
        return self.is_present and self._heartbeat.autopilot == _ARDUPILOT

    @property
    def speaks_mavlink_1(self) -> bool:
        """Whether its port speaks MAVLink 1, which carries no fence, and no servo above 8."""
        return self.is_present and self._heartbeat.get_msgbuf()[0] == _MAVLINK_1_MARKER

    @property
    def is_in_auto(self) -> bool:
        """Whether it is in the mode that follows the mission, armed or not."""
        modes = {_ARDUPILOT: _ROVER_AUTO, _PX4: _PX4_MISSION}
        return self.is_present and self._heartbeat.custom_mode == modes.get(self._heartbeat.autopilot)

    @property
    def is_on_mission(self) -> bool:
        """Whether it is in that mode and armed."""
        return self.is_in_auto and bool(self._heartbeat.base_mode & _ARMED)

    @property
    def current_item(self) -> int | None:
        """The mission item that it is heading for. Home is item 0, though PX4 has none."""
        if not self._mission_current or not self.is_present:
            return None
        seq: int = self._mission_current.seq
        return seq if self.is_ardupilot else seq + 1

    @property
    def has_ended_mission(self) -> bool:
        return self.is_in_auto and getattr(self._mission_current, "mission_state", None) == _MISSION_COMPLETE

    @property
    def item_count(self) -> int | None:
        """The number of items in its mission, with home. MAVLink 1 and old firmware do not say."""
        total = getattr(self._mission_current, "total", 0)
        return total + 1 if total else None
