"""What feeding can be doing, and how that is said."""

from enum import Enum

from crabcore.translation import tr
from edge.ipc.status import FeedingStatus


class FeedingState(str, Enum):
    """The state of the feeder. Every state but the last is a reason why it is stopped."""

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
    """The reason why a part of the route was passed and not fed."""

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
_STOPPED_STATES = {
    FeedingState.NO_PLAN: tr("no plan is current"),
    FeedingState.LAPSED: tr("the plan has lapsed, and must be made current again"),
    FeedingState.SPENT: tr("the ration is spent"),
    FeedingState.FAULT: tr("stopped by a problem"),
    FeedingState.NO_FIX: tr("stopped, with no fresh fix"),
    FeedingState.AWAITING_REST: tr("stopped until the boat has been at rest with this plan"),
    FeedingState.AT_REST: tr("stopped, as the boat is at rest"),
    FeedingState.NOT_IN_AUTO: tr("stopped, as the autopilot is not armed and in Auto"),
    FeedingState.OUTSIDE_POND: tr("stopped, outside the pond's open water"),
    FeedingState.OFF_ROUTE: tr("stopped, off the route or in a turn"),
    FeedingState.NOTHING_DUE: tr("on the route, with no feed due"),
}


def describe_feeding(status: FeedingStatus) -> str:
    """One line on what the feeder is doing, and how much it has given."""
    state = FeedingState(status.state)
    if state is FeedingState.FEEDING:
        text = tr("running at {kg_per_min:g} kg a minute", kg_per_min=status.kg_per_min)
    else:
        text = _STOPPED_STATES[state]
    if status.pond:
        text = tr(
            "{state}; {fed_kg:.2f} of {ration_kg:g} kg for {pond}",
            state=text,
            fed_kg=status.fed_kg,
            ration_kg=status.ration_kg,
            pond=status.pond,
        )
    missed_kg = sum(status.missed_kg.values())
    if missed_kg:
        text = tr("{state}, with {missed_kg:.2f} kg missed", state=text, missed_kg=missed_kg)
    if status.mode == "dry-run":
        text = tr("DRY RUN, {state}", state=text)
    return text
