"""Sending a mission or a fence to an autopilot, and reading one back. Nothing here arms it or changes its mode."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.mission_item import MissionItem
from crabcore.progress import Progress, silent
from crabcore.translation import Message, tr
from firmware_bridge.mavlink.client import TRIES, AutopilotClient, NoAnswerError
from firmware_bridge.mavlink.protocol import command_long

_MISSION = dialect.MAV_MISSION_TYPE_MISSION
_FENCE = dialect.MAV_MISSION_TYPE_FENCE
_REQUESTS = "MISSION_REQUEST", "MISSION_REQUEST_INT"
_STAY_HERE = MissionItem(dialect.MAV_CMD_NAV_DELAY, dialect.MAV_FRAME_MISSION, (86_400, 0, 0, 0))
"""A boat stops and holds its place. It would overrun any waypoint, and loop to come back."""


class _RefusedError(CrabmapError):
    """The error for an upload that the autopilot refused before it had taken any item."""


def upload(
    client: AutopilotClient,
    items: Sequence[MissionItem],
    fence: Sequence[MissionItem] | None,
    first: int = 1,
    progress: Progress = silent,
) -> int:
    """Upload a mission, and a fence if there is one. Return how many mission items were sent.

    Item 0 is home, which only ArduPilot takes, and the boat is to begin at `first`.
    """
    has_home = client.autopilot.is_ardupilot
    if not has_home:
        items = items[1:]
    written = False
    try:
        _send_items(client, items, _MISSION, progress, current=None if has_home else first - 1)
        written = True
        if has_home:
            _set_current_item(client, first)
        if fence is not None:
            _send_items(client, fence, _FENCE, progress)
    except CrabmapError as error:
        if isinstance(error, _RefusedError) and not written:
            raise
        # ArduPilot overwrites in place, so it may have the start of one mission and the end of another.
        outcome = tr("it may hold part of a mission, so do not start it")
        with suppress(CrabmapError):
            client.abort_if_started = False
            _send_items(client, [], _MISSION, silent)
            outcome = tr("its mission was cleared")
        raise CrabmapError(error.code, tr("{error}; {outcome}", error=error, outcome=outcome)) from None
    return len(items)


def withdraw(client: AutopilotClient) -> None:
    """Take the mission away, even under way. ArduPilot would finish its leg, so it is given a wait in its place."""
    if client.autopilot.is_ardupilot:
        home = MissionItem(dialect.MAV_CMD_NAV_WAYPOINT, dialect.MAV_FRAME_GLOBAL)
        _send_items(client, [home, _STAY_HERE], _MISSION, silent)
        _set_current_item(client, 1)
    else:
        _send_items(client, [], _MISSION, silent)


def read_fence(client: AutopilotClient) -> list[MissionItem] | None:
    """Download the autopilot's fence. Return None if the autopilot, or its port, has no fences."""
    if client.autopilot.speaks_mavlink_1:
        return None
    try:
        answers = client.request(dialect.MAVLink_mission_request_list_message(0, 0, _FENCE), _FENCE)
        listed = next(each for each in answers if each.get_type() in ("MISSION_COUNT", "MISSION_ACK"))
    except NoAnswerError:
        return None
    if listed.get_type() == "MISSION_ACK":
        if listed.type == dialect.MAV_MISSION_UNSUPPORTED:
            return None
        cause = _explain_refusal(listed.type, 0, _FENCE)
        raise _upload_error(tr("its fence cannot be read: {cause}", cause=cause))
    items = []
    for seq in range(listed.count):
        answers = client.request(dialect.MAVLink_mission_request_int_message(0, 0, seq, _FENCE), _FENCE)
        item = next(each for each in answers if each.get_type() == "MISSION_ITEM_INT" and each.seq == seq)
        params = item.param1, item.param2, item.param3, item.param4
        items.append(MissionItem(item.command, item.frame, params, item.x / 1e7, item.y / 1e7))
    client.link.send(dialect.MAVLink_mission_ack_message(0, 0, dialect.MAV_MISSION_ACCEPTED, _FENCE))
    return items


def speed_command(speed_m_s: float) -> Any:
    """Make the command that the mission's own DO_CHANGE_SPEED gives.

    It lasts until the boat leaves Auto, and is no parameter.
    """
    return command_long(dialect.MAV_CMD_DO_CHANGE_SPEED, dialect.SPEED_TYPE_GROUNDSPEED, speed_m_s, -1)


def _send_items(
    client: AutopilotClient,
    items: Sequence[MissionItem],
    mission_type: int,
    progress: Progress,
    current: int | None = None,
) -> None:
    """PX4 keeps the last mission's index, unless an item is marked as `current`."""
    outgoing = dialect.MAVLink_mission_count_message(0, 0, len(items), mission_type)
    task = tr("Uploading the fence") if mission_type == _FENCE else tr("Uploading the mission")
    last_sent = -1
    for _ in range(TRIES * (len(items) + 1)):
        for message in client.request(outgoing, mission_type):
            if message.get_type() in _REQUESTS and message.seq < len(items):
                last_sent = message.seq
                outgoing = _item_message(message.seq, items[message.seq], mission_type, message.seq == current)
                progress(task, message.seq / len(items))
                break
            if message.get_type() != "MISSION_ACK" or message.type == dialect.MAV_MISSION_INVALID_SEQUENCE:
                continue  # that one answers an item which was sent twice
            if message.type != dialect.MAV_MISSION_ACCEPTED:
                error_type = CrabmapError if last_sent >= 0 else _RefusedError
                raise _upload_error(_explain_refusal(message.type, len(items), mission_type), error_type)
            if last_sent == len(items) - 1:
                return
    raise _upload_error(tr("the link to the autopilot loses too much"))


def _set_current_item(client: AutopilotClient, seq: int) -> None:
    """Or else ArduPilot would head straight for the item that it had reached in the last mission."""
    command = dialect.MAV_CMD_DO_SET_MISSION_CURRENT
    answers = client.request(command_long(command, seq))
    ack = next(each for each in answers if each.get_type() == "COMMAND_ACK" and each.command == command)
    if ack.result != dialect.MAV_RESULT_ACCEPTED:
        raise _upload_error(tr("the autopilot would not go back to the first item, which takes ArduPilot 4.1 or later"))


def _item_message(seq: int, item: MissionItem, mission_type: int, current: bool) -> Any:
    param1, param2, param3, param4 = item.params
    return dialect.MAVLink_mission_item_int_message(
        target_system=0,
        target_component=0,
        seq=seq,
        frame=item.frame,
        command=item.command,
        current=current,
        autocontinue=1,
        param1=param1,
        param2=param2,
        param3=param3,
        param4=param4,
        x=round(item.lat * 1e7),
        y=round(item.lon * 1e7),
        z=0,
        mission_type=mission_type,
    )


def _explain_refusal(result: int, count: int, mission_type: int) -> Message:
    if result == dialect.MAV_MISSION_NO_SPACE and mission_type == _FENCE:
        return tr("the autopilot has no room for a fence of {count} corners", count=count)
    if result == dialect.MAV_MISSION_NO_SPACE:
        return tr(
            "the autopilot has no room for {count} items; lower max_mission_items under [baiting], and plan again",
            count=count,
        )
    known = dialect.enums["MAV_MISSION_RESULT"].get(result)
    return tr("the autopilot answered {result}", result=known.name if known else result)


def _upload_error(cause: Message, error_type: type[CrabmapError] = CrabmapError) -> CrabmapError:
    return error_type(Code.UPLOAD_FAILED, tr("the mission was not uploaded: {cause}", cause=cause))
