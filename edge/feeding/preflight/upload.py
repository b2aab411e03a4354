"""Getting the boat ready for a new plan. Whichever process holds the link does this."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.mission_item import MissionItem, as_waypoints_file
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.feeding.ledger import FeedingFolder
from edge.feeding.preflight import parameters
from edge.feeding.preflight.rules import PreflightContext, require_clearance
from edge.ipc.rpc import Answer, Handler
from edge.nav.estimator import BoatState, NavEstimator
from firmware_bridge.link import SILENT_AFTER_S, Link
from maps.baiting.fence import fence_items
from maps.baiting.missions import mission_items
from maps.baiting.plan import Plan
from maps.baiting.settings import BaitingSettings

_LISTEN_S = SILENT_AFTER_S + 2
NO_FENCE = Problem(
    Code.FENCE_UNSENT, tr("the autopilot takes no fence on this port; on ArduPilot, set its SERIALn_PROTOCOL to 2")
)


class Preflight:
    """What may be asked of the boat's link. It takes a plan and no mission, so it can send no servo command."""

    def __init__(self, link: Link, baiting: BaitingSettings, store: Path) -> None:
        self._link = link
        self._baiting = baiting
        self._folder = FeedingFolder(store)

    @property
    def handlers(self) -> dict[str, Handler]:
        return {"boat": self._tell_state, "parameters": self._tell_parameters, "upload": self._upload}

    def _tell_parameters(self, request: dict[str, Any], progress: Progress) -> Answer:
        """Those that are wrong, or None with no ArduPilot on the link."""
        autopilot = self._listen(self._is_known, progress).autopilot
        if not autopilot.is_ardupilot:
            return {"wrong": None}, b""
        from firmware_bridge.mavlink.client import read_parameters  # it needs pymavlink

        wrong = parameters.wrong_parameters(read_parameters(self._link, autopilot, parameters.NAMES), self._baiting)
        return {"wrong": _coded(wrong + [NO_FENCE] * autopilot.speaks_mavlink_1)}, b""

    def _tell_state(self, request: dict[str, Any], progress: Progress) -> Answer:
        heard = self._listen(lambda heard: bool(heard.way(time.monotonic())) and self._is_known(heard), progress)
        if request["to_upload"]:
            self._require_link(heard)
        return asdict(heard.state(time.monotonic())), b""

    def _upload(self, request: dict[str, Any], progress: Progress) -> Answer:
        """A running loop's settings may not be those that the asker read, so the rules are applied with its own."""
        from firmware_bridge.mavlink import mission
        from firmware_bridge.mavlink.client import autopilot_client

        plan = Plan.from_json(request["plan"])
        heard = self._listen(self._is_known, progress)
        self._require_link(heard)
        require_clearance(
            PreflightContext(plan, self._baiting, boat=BoatState(in_auto=heard.state(time.monotonic()).in_auto))
        )
        items = mission_items(plan)
        fence = fence_items(plan)
        saved = None
        with autopilot_client(self._link, heard.autopilot, ends_at_start=True) as dialogue:
            values = dialogue.parameters(parameters.NAMES) if heard.autopilot.is_ardupilot else {}
            if (old := mission.read_fence(dialogue)) and not any(_is_same(old, own) for own in (fence, self._last())):
                saved = self._folder.save_fence(as_waypoints_file(old))
            count = mission.upload(dialogue, items, None if old is None else fence, request["first"], progress)
        advice = parameters.wrong_parameters(values, self._baiting) + [NO_FENCE] * (old is None)
        return {
            "items": count,
            "fenced": old is not None,
            "saved_fence": saved and str(saved),
            "advice": _coded(advice),
        }, b""

    def _last(self) -> list[MissionItem]:
        """The fence of the plan before."""
        try:
            latest = self._folder.latest()
        except CrabmapError:
            return []
        return fence_items(Plan.from_json(latest.feeding.plan)) if latest else []

    def _listen(self, enough: Callable[[NavEstimator], bool], progress: Progress) -> NavEstimator:
        heard = NavEstimator()
        began_s = time.monotonic()
        with closing(self._link.tap()) as tap:
            while (spent_s := time.monotonic() - began_s) < _LISTEN_S and not enough(heard):
                progress(tr("Listening to the boat"), spent_s / _LISTEN_S)
                for chunk in tap.take(0.2):
                    heard.hear(chunk)
        return heard

    def _is_known(self, heard: NavEstimator) -> bool:
        return self._link.decoder.protocol == "NMEA" or heard.autopilot.is_present

    def _require_link(self, heard: NavEstimator) -> None:
        if (problem := self._link.problem) or not self._is_known(heard):
            why = problem or "no autopilot or receiver was heard"
            code = problem.code if problem else Code.AUTOPILOT_SILENT
            raise CrabmapError(code, tr("the mission was not uploaded: {why}; or add --no-upload", why=why))


def _coded(problems: list[Problem]) -> list[tuple[str, str]]:
    return [(each.code.value, str(each)) for each in problems]


def _is_same(a: list[MissionItem], b: list[MissionItem]) -> bool:
    def essence(items: list[MissionItem]) -> list[tuple[int, float, int, int]]:
        return [(each.command, each.params[0], round(each.lat * 1e7), round(each.lon * 1e7)) for each in items]

    return essence(a) == essence(b)
