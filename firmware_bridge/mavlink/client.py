"""Questions to an autopilot, asked again until they are answered."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from firmware_bridge.link import Link, LinkSubscription
from firmware_bridge.mavlink.autopilot import AutopilotState
from firmware_bridge.mavlink.protocol import is_for_us

ANSWER_WAIT_S = 1.5
TRIES = 5


class NoAnswerError(CrabmapError):
    """Nothing that was waited for came."""


class AutopilotClient:
    """One listener's turn on a link. Make it with `autopilot_client`."""

    def __init__(self, link: Link, tap: LinkSubscription, autopilot: AutopilotState, ends_at_start: bool) -> None:
        self.link = link
        self.autopilot = autopilot
        self.ends_at_start = ends_at_start
        """Whether it gives up if the boat is started."""
        self._tap = tap
        self._waiting = deque[Any]()

    def answers(self, outgoing: Any, mission_type: int = dialect.MAV_MISSION_TYPE_MISSION) -> Iterator[Any]:
        """All that comes. The message is sent again until the caller has had enough."""
        for _ in range(TRIES):
            self.link.send(outgoing)
            yield from (each for each in self._heard() if is_for_us(each, mission_type))
        raise NoAnswerError(Code.UPLOAD_FAILED, tr("the mission was not uploaded: the autopilot does not answer"))

    def parameters(self, names: Sequence[str]) -> dict[str, float]:
        """Those that it has. It is silent about any other, so it is asked only twice."""
        found: dict[str, float] = {}
        for _ in range(2):
            wanted = [name for name in names if name not in found]
            self.link.send(*(dialect.MAVLink_param_request_read_message(0, 0, name.encode(), -1) for name in wanted))
            for message in self._heard():
                if message.get_type() == "PARAM_VALUE" and message.param_id in names:
                    found[message.param_id] = message.param_value
                if len(found) == len(names):
                    return found
        return found

    def _heard(self) -> Iterator[Any]:
        deadline_s = time.monotonic() + ANSWER_WAIT_S
        while self._waiting or (left_s := deadline_s - time.monotonic()) > 0:
            if self._waiting:
                yield self._waiting.popleft()
                continue
            for chunk in self._tap.take(left_s):
                self._waiting += chunk.messages
                self.autopilot.hear(chunk)
            if self.ends_at_start and self.autopilot.is_on_mission:
                raise CrabmapError(Code.BOAT_MOVING, tr("the boat was started during the upload"))


@contextmanager
def autopilot_client(link: Link, autopilot: AutopilotState, ends_at_start: bool = False) -> Iterator[AutopilotClient]:
    """About the mission, of which an autopilot holds one at a time. A servo feeder pauses, to read it afresh."""
    with link.mission_turn, closing(link.tap()) as tap:
        yield AutopilotClient(link, tap, autopilot, ends_at_start)


def read_parameters(link: Link, autopilot: AutopilotState, names: Sequence[str]) -> dict[str, float]:
    """It disturbs no feeding."""
    with closing(link.tap()) as tap:
        return AutopilotClient(link, tap, autopilot, ends_at_start=False).parameters(names)
