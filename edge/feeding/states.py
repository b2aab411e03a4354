"""What feeding can be doing, and how that is said."""

from enum import Enum
from typing import Any

from crabcore.translation import tr


class FeedingState(str, Enum):
    """Why the feeder is stopped, unless it is the last."""

    NO_PLAN = "no-plan"
    LAPSED = "lapsed"
    SPENT = "spent"
    FAULT = "fault"
    NO_FIX = "no-fix"
    AWAITING_REST = "awaiting-rest"
    AT_REST = "at-rest"
    NOT_IN_AUTO = "not-in-auto"
    OUTSIDE_POND = "outside-pond"
    OFF_ROUTE = "off-route"
    NOTHING_DUE = "nothing-due"
    FEEDING = "feeding"


class MissedFeedCause(str, Enum):
    """Why a part of the route was passed and not fed."""

    STOPPED = "stopped"
    FAULT = "fault"
    NO_FIX = "no-fix"
    NOT_IN_AUTO = "not-in-auto"
    OFF_ROUTE = "off-route"
    TOO_FAST = "too-fast"


CAUSES = {
    MissedFeedCause.STOPPED: tr("feeding was stopped"),
    MissedFeedCause.FAULT: tr("there was a fault"),
    MissedFeedCause.NO_FIX: tr("there was no position"),
    MissedFeedCause.NOT_IN_AUTO: tr("the boat was not in Auto"),
    MissedFeedCause.OFF_ROUTE: tr("the boat was off the route"),
    MissedFeedCause.TOO_FAST: tr("the boat went faster than the plan"),
}
_WORDS = {
    FeedingState.NO_PLAN: "no plan is current",
    FeedingState.LAPSED: "the plan has lapsed, and must be made current again",
    FeedingState.SPENT: "the ration is spent",
    FeedingState.FAULT: "stopped by a problem",
    FeedingState.NO_FIX: "stopped, with no fresh fix",
    FeedingState.AWAITING_REST: "stopped until the boat has been at rest with this plan",
    FeedingState.AT_REST: "stopped, as the boat is at rest",
    FeedingState.NOT_IN_AUTO: "stopped, as the autopilot is not armed and in Auto",
    FeedingState.OUTSIDE_POND: "stopped, outside the pond's open water",
    FeedingState.OFF_ROUTE: "stopped, off the route or in a turn",
    FeedingState.NOTHING_DUE: "on the route, with no feed due",
}


def describe_feeding(status: dict[str, Any]) -> str:
    """From the `feeding` of the loop's status."""
    doing = _WORDS.get(FeedingState(status["state"]), f"running at {status['kg_per_min']:g} kg a minute")
    so_far = f"; {status['fed_kg']:.2f} of {status['ration_kg']:g} kg for {status['pond']}" if status["pond"] else ""
    if missed_kg := sum(status["missed_kg"].values()):
        so_far += f", with {missed_kg:.2f} kg missed"
    return ("DRY RUN, " if status["mode"] == "dry-run" else "") + doing + so_far
