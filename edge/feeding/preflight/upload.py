"""Getting the boat ready for a new plan. Whichever process holds the link does this."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.mission_item import MissionItem, as_waypoints_file
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.feeding.latest import read_latest
from edge.feeding.ledger import FeedingFolder
from edge.feeding.preflight import parameters
from edge.feeding.preflight.rules import PreflightContext, require_clearance
from edge.ipc.requests import (
    BoatStateRequest,
    BoatStateResponse,
    ParametersRequest,
    ParametersResponse,
    Router,
    UploadRequest,
    UploadResponse,
)
from edge.nav.estimator import BoatState, NavEstimator
from firmware_bridge.link import SILENT_AFTER_S, Link
from maps.baiting.fence import fence_items
from maps.baiting.missions import mission_items
from maps.baiting.plan import Plan
from maps.baiting.settings import BaitingSettings

_LISTEN_S = SILENT_AFTER_S + 2
_NO_FENCE = Problem(
    Code.FENCE_UNSENT, tr("the autopilot takes no fence on this port; on ArduPilot, set its SERIALn_PROTOCOL to 2")
)
_NOTHING_HEARD = Problem(Code.AUTOPILOT_SILENT, tr("no autopilot or receiver was heard"))


class Preflight:
    """The handlers of the requests that need the boat's link.

    An upload takes a plan and no mission, so it can send no servo command.
    """

    def __init__(self, link: Link, baiting: BaitingSettings, store: Path) -> None:
        self._link = link
        self._baiting = baiting
        self._folder = FeedingFolder(store)

    def add_routes(self, router: Router) -> None:
        router.add(BoatStateRequest, self._answer_state)
        router.add(ParametersRequest, self._answer_parameters)
        router.add(UploadRequest, self._upload)

    def _answer_state(self, request: BoatStateRequest, progress: Progress) -> BoatStateResponse:
        nav = self._listen(self._has_position, progress)
        if request.to_upload:
            self._require_link(nav)
        return BoatStateResponse(**asdict(nav.boat_state(time.monotonic())))

    def _answer_parameters(self, request: ParametersRequest, progress: Progress) -> ParametersResponse:
        autopilot = self._listen(self._is_identified, progress).autopilot
        if not autopilot.is_ardupilot:
            return ParametersResponse(wrong=None)
        from firmware_bridge.mavlink.client import read_parameters  # it needs pymavlink

        values = read_parameters(self._link, autopilot, parameters.NAMES)
        wrong = parameters.wrong_parameters(values, self._baiting)
        if autopilot.speaks_mavlink_1:
            wrong.append(_NO_FENCE)
        return ParametersResponse(wrong=tuple(wrong))

    def _upload(self, request: UploadRequest, progress: Progress) -> UploadResponse:
        """A running loop's settings may not be those that the client read, so the rules are applied with its own."""
        from firmware_bridge.mavlink import mission
        from firmware_bridge.mavlink.client import autopilot_client

        plan = Plan.from_json(request.plan_json)
        nav = self._listen(self._is_identified, progress)
        self._require_link(nav)
        boat = BoatState(in_auto=nav.boat_state(time.monotonic()).in_auto)
        require_clearance(PreflightContext(plan, self._baiting, boat=boat))
        items = mission_items(plan)
        fence = fence_items(plan)
        saved_fence = None
        with autopilot_client(self._link, nav.autopilot, abort_if_started=True) as client:
            values = client.parameters(parameters.NAMES) if nav.autopilot.is_ardupilot else {}
            old_fence = mission.read_fence(client)
            takes_fence = old_fence is not None
            if old_fence and not _is_same_fence(old_fence, fence) and not self._is_latest_fence(old_fence):
                saved_fence = str(self._folder.save_fence(as_waypoints_file(old_fence)))
            item_count = mission.upload(client, items, fence if takes_fence else None, request.first_item, progress)
        advice = parameters.wrong_parameters(values, self._baiting)
        if not takes_fence:
            advice.append(_NO_FENCE)
        return UploadResponse(item_count=item_count, fenced=takes_fence, saved_fence=saved_fence, advice=tuple(advice))

    def _is_latest_fence(self, fence: list[MissionItem]) -> bool:
        """Whether this is the fence of the plan before."""
        latest = read_latest(self._folder)
        return latest is not None and _is_same_fence(fence, fence_items(latest.plan))

    def _listen(self, is_enough: Callable[[NavEstimator], bool], progress: Progress) -> NavEstimator:
        nav = NavEstimator()
        began_s = time.monotonic()
        with closing(self._link.subscribe()) as subscription:
            while (spent_s := time.monotonic() - began_s) < _LISTEN_S and not is_enough(nav):
                progress(tr("Listening to the boat"), spent_s / _LISTEN_S)
                for chunk in subscription.drain(0.2):
                    nav.update(chunk)
        return nav

    def _is_identified(self, nav: NavEstimator) -> bool:
        """Whether the link is known to have a plain receiver or an autopilot."""
        return self._link.decoder.protocol == "NMEA" or nav.autopilot.is_present

    def _has_position(self, nav: NavEstimator) -> bool:
        return nav.nav_state(time.monotonic()) is not None and self._is_identified(nav)

    def _require_link(self, nav: NavEstimator) -> None:
        problem = self._link.problem
        if not problem and not self._is_identified(nav):
            problem = _NOTHING_HEARD
        if problem:
            message = tr("the mission was not uploaded: {problem}; or add --no-upload", problem=problem)
            raise CrabmapError(problem.code, message)


def _is_same_fence(a: list[MissionItem], b: list[MissionItem]) -> bool:
    def as_sent(items: list[MissionItem]) -> list[tuple[int, float, int, int]]:
        return [(each.command, each.params[0], round(each.lat * 1e7), round(each.lon * 1e7)) for each in items]

    return as_sent(a) == as_sent(b)
