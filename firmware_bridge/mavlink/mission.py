"""Sending a mission or a fence to an autopilot, and reading one back. Nothing here arms it or changes its mode."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.mission_item import MissionItem
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.mavlink.client import TRIES, AutopilotClient, NoAnswerError
from firmware_bridge.mavlink.protocol import command_long

_MISSION = dialect.MAV_MISSION_TYPE_MISSION
_FENCE = dialect.MAV_MISSION_TYPE_FENCE
_REQUESTS = "MISSION_REQUEST", "MISSION_REQUEST_INT"
_STAY_HERE = MissionItem(dialect.MAV_CMD_NAV_DELAY, dialect.MAV_FRAME_MISSION, (86_400, 0, 0, 0))
"""A boat stops and holds its place. It would overrun any waypoint, and loop to come back."""


class _RefusedError(CrabmapError):
    """The autopilot said no before it had taken any item."""


def upload(
    dialogue: AutopilotClient,
    items: Sequence[MissionItem],
    fence: Sequence[MissionItem] | None,
    first: int = 1,
    progress: Progress = silent,
) -> int:
    """Item 0 is home, which only ArduPilot takes, and the boat is to begin at `first`. Returns how many were sent."""
    skipped = 0 if dialogue.autopilot.is_ardupilot else 1
    written = False
    try:
        _send(dialogue, items[skipped:], _MISSION, progress, current=first - 1 if skipped else None)
        written = True
        if not skipped:
            _go_to(dialogue, first)
        if fence is not None:
            _send(dialogue, fence, _FENCE, progress)
    except CrabmapError as error:
        if isinstance(error, _RefusedError) and not written:
            raise
        # ArduPilot overwrites in place, so it may have the start of one mission and the end of another.
        left = "it may hold part of a mission, so do not start it"
        with suppress(CrabmapError):
            dialogue.ends_at_start = False
            _send(dialogue, [], _MISSION, silent)
            left = "its mission was cleared"
        raise CrabmapError(error.code, tr("{error}; {left}", error=error, left=left)) from None
    return len(items) - skipped


def withdraw(dialogue: AutopilotClient) -> None:
    """Take the mission away, even under way. ArduPilot would finish its leg, so it is given a wait in its place."""
    items = [MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, dialect.MAV_FRAME_GLOBAL), _STAY_HERE]
    _send(dialogue, items if dialogue.autopilot.is_ardupilot else [], _MISSION, silent)
    if dialogue.autopilot.is_ardupilot:
        _go_to(dialogue, 1)


def read_fence(dialogue: AutopilotClient) -> list[MissionItem] | None:
    """None if the autopilot, or its port, has no fences."""
    if dialogue.autopilot.speaks_mavlink_1:
        return None
    try:
        answers = dialogue.answers(dialect.MAVLink_mission_request_list_message(0, 0, _FENCE), _FENCE)
        listed = next(each for each in answers if each.get_type() in ("MISSION_COUNT", "MISSION_ACK"))
    except NoAnswerError:
        return None
    if listed.get_type() == "MISSION_ACK":
        if listed.type == dialect.MAV_MISSION_UNSUPPORTED:
            return None
        raise _failed(f"its fence cannot be read: {_refusal(listed.type, 0, _FENCE)}")
    items = []
    for seq in range(listed.count):
        answers = dialogue.answers(dialect.MAVLink_mission_request_int_message(0, 0, seq, _FENCE), _FENCE)
        item = next(each for each in answers if each.get_type() == "MISSION_ITEM_INT" and each.seq == seq)
        params = item.param1, item.param2, item.param3, item.param4
        items.append(MissionItem(item.command, item.frame, params, item.x / 1e7, item.y / 1e7))
    dialogue.link.send(dialect.MAVLink_mission_ack_message(0, 0, dialect.MAV_MISSION_ACCEPTED, _FENCE))
    return items


def speed_command(speed_m_s: float) -> Any:
    """What the mission's own DO_CHANGE_SPEED does. It lasts until the boat leaves Auto, and is no parameter."""
    return command_long(dialect.MAV_CMD_DO_CHANGE_SPEED, dialect.SPEED_TYPE_GROUNDSPEED, speed_m_s, -1)


def _send(
    dialogue: AutopilotClient, items: Sequence[MissionItem], kind: int, progress: Progress, current: int | None = None
) -> None:
    """PX4 keeps the last mission's index, unless an item is marked as `current`."""
    outgoing = dialect.MAVLink_mission_count_message(0, 0, len(items), kind)
    last_sent = -1
    for _ in range(TRIES * (len(items) + 1)):
        for message in dialogue.answers(outgoing, kind):
            if message.get_type() in _REQUESTS and message.seq < len(items):
                last_sent = message.seq
                outgoing = _packed(message.seq, items[message.seq], kind, message.seq == current)
                progress("Uploading the fence" if kind == _FENCE else "Uploading the mission", message.seq / len(items))
                break
            if message.get_type() != "MISSION_ACK" or message.type == dialect.MAV_MISSION_INVALID_SEQUENCE:
                continue  # that one answers an item which was sent twice
            if message.type != dialect.MAV_MISSION_ACCEPTED:
                raise _failed(
                    _refusal(message.type, len(items), kind), CrabmapError if last_sent >= 0 else _RefusedError
                )
            if last_sent == len(items) - 1:
                return
    raise _failed("the link to the autopilot loses too much")


def _go_to(dialogue: AutopilotClient, seq: int) -> None:
    """Or else ArduPilot would head straight for the item that it had reached in the last mission."""
    command = dialect.MAV_CMD_DO_SET_MISSION_CURRENT
    answers = dialogue.answers(command_long(command, seq))
    ack = next(each for each in answers if each.get_type() == "COMMAND_ACK" and each.command == command)
    if ack.result != dialect.MAV_RESULT_ACCEPTED:
        raise _failed("the autopilot would not go back to the first item, which takes ArduPilot 4.1 or later")


def _packed(seq: int, item: MissionItem, kind: int, current: bool) -> Any:
    place = round(item.lat * 1e7), round(item.lon * 1e7), 0
    return dialect.MAVLink_mission_item_int_message(
        0, 0, seq, item.frame, item.command, current, 1, *item.params, *place, kind
    )


def _refusal(result: int, count: int, kind: int) -> str:
    if result == dialect.MAV_MISSION_NO_SPACE and kind == _FENCE:
        return f"the autopilot has no room for a fence of {count} corners"
    if result == dialect.MAV_MISSION_NO_SPACE:
        return f"the autopilot has no room for {count} items; lower max_mission_items under [baiting], and plan again"
    known = dialect.enums["MAV_MISSION_RESULT"].get(result)
    return f"the autopilot answered {known.name if known else result}"


def _failed(why: str, kind: type[CrabmapError] = CrabmapError) -> CrabmapError:
    return kind(Code.UPLOAD_FAILED, f"the mission was not uploaded: {why}")
