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
    """The error for a request that the autopilot never answered."""


class AutopilotClient:
    """A client that sends requests over a link and waits for the answers. Make it with `autopilot_client`."""

    def __init__(
        self, link: Link, subscription: LinkSubscription, autopilot: AutopilotState, abort_if_started: bool
    ) -> None:
        self.link = link
        self.autopilot = autopilot
        self.abort_if_started = abort_if_started
        """Whether it gives up if the boat is started."""
        self._subscription = subscription
        self._queue = deque[Any]()

    def request(self, outgoing: Any, mission_type: int = dialect.MAV_MISSION_TYPE_MISSION) -> Iterator[Any]:
        """Send a message, and yield all that comes for us. It is sent again until the caller has had enough."""
        for _ in range(TRIES):
            self.link.send(outgoing)
            yield from (each for each in self._receive() if is_for_us(each, mission_type))
        raise NoAnswerError(Code.UPLOAD_FAILED, tr("the mission was not uploaded: the autopilot does not answer"))

    def parameters(self, names: Sequence[str]) -> dict[str, float]:
        """Read those of these parameters that it has. It is silent about any other, so it is asked only twice."""
        found: dict[str, float] = {}
        for _ in range(2):
            wanted = [name for name in names if name not in found]
            self.link.send(*(dialect.MAVLink_param_request_read_message(0, 0, name.encode(), -1) for name in wanted))
            for message in self._receive():
                if message.get_type() == "PARAM_VALUE" and message.param_id in names:
                    found[message.param_id] = message.param_value
                if len(found) == len(names):
                    return found
        return found

    def _receive(self) -> Iterator[Any]:
        deadline_s = time.monotonic() + ANSWER_WAIT_S
        while True:
            while self._queue:
                yield self._queue.popleft()
            left_s = deadline_s - time.monotonic()
            if left_s <= 0:
                return
            for chunk in self._subscription.drain(left_s):
                self._queue += chunk.messages
                self.autopilot.update(chunk)
            if self.abort_if_started and self.autopilot.is_on_mission:
                raise CrabmapError(Code.BOAT_MOVING, tr("the boat was started during the upload"))


@contextmanager
def autopilot_client(
    link: Link, autopilot: AutopilotState, abort_if_started: bool = False
) -> Iterator[AutopilotClient]:
    """Open a client for mission transfers, of which an autopilot handles one at a time.

    A servo feeder pauses, to read the mission afresh.
    """
    with link.mission_lock, closing(link.subscribe()) as subscription:
        yield AutopilotClient(link, subscription, autopilot, abort_if_started)


def read_parameters(link: Link, autopilot: AutopilotState, names: Sequence[str]) -> dict[str, float]:
    """Read parameters without the mission lock, so that no feeding is disturbed."""
    with closing(link.subscribe()) as subscription:
        return AutopilotClient(link, subscription, autopilot, abort_if_started=False).parameters(names)
