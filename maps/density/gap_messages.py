"""Why time gave no effort, and what to do about it."""

from typing import NamedTuple

from crabcore.translation import Message, tr
from maps.density.density_map import SHORT_TRIP
from maps.records import GapCause


class CauseMessages(NamedTuple):
    """The text for one cause of lost time."""

    title: Message
    phrase: Message
    """The title as it stands inside a sentence. Changing a message's letter case would lose its translation."""
    remedy: Message


_CHECK_CAMERA = tr("Check the camera's cable and power.")

CAUSE_MESSAGES: dict[str, CauseMessages] = {
    GapCause.NO_FIX.value: CauseMessages(
        tr("No usable fix"), tr("no usable fix"), tr("Give the antenna a clear view of the sky, and wait for a fix.")
    ),
    GapCause.NO_FRAMES.value: CauseMessages(tr("No frames"), tr("no frames"), _CHECK_CAMERA),
    GapCause.NO_LINK.value: CauseMessages(
        tr("Receiver unplugged or silent"),
        tr("receiver unplugged or silent"),
        tr("Check the receiver's cable and power."),
    ),
    GapCause.GARBLED_LINK.value: CauseMessages(
        tr("Garbage from the receiver"),
        tr("garbage from the receiver"),
        tr("Check the receiver's cable and baud rate."),
    ),
    GapCause.NO_CAMERA.value: CauseMessages(tr("Camera disconnected"), tr("camera disconnected"), _CHECK_CAMERA),
    GapCause.SLOW_DETECTOR.value: CauseMessages(
        tr("Detector too slow"), tr("detector too slow"), tr("Drive more slowly, or replay the recording.")
    ),
    GapCause.FAILED_DETECTOR.value: CauseMessages(
        tr("Detector failed"), tr("detector failed"), tr("Switch the boat off and on, or replay the recording.")
    ),
    GapCause.NO_STORE.value: CauseMessages(
        tr("Store full or locked"), tr("store full or locked"), tr("Make room on the boat's disk.")
    ),
    GapCause.HEELED.value: CauseMessages(
        tr("Boat heeled or lifted"), tr("boat heeled or lifted"), tr("Balance the load, and survey in calm water.")
    ),
    GapCause.STUCK_CAMERA.value: CauseMessages(
        tr("Stuck camera"), tr("stuck camera"), tr("Switch the boat off and on.")
    ),
    GapCause.STUCK_RECEIVER.value: CauseMessages(
        tr("Stuck receiver or slow drift"),
        tr("stuck receiver or slow drift"),
        tr("Keep the boat under way, and check the receiver."),
    ),
    GapCause.NO_BOTTOM.value: CauseMessages(
        tr("No bottom in view"),
        tr("no bottom in view"),
        tr("Put the camera under water, facing the bottom and clear of bubbles."),
    ),
    GapCause.DARK.value: CauseMessages(
        tr("Darkness or glare"), tr("darkness or glare"), tr("Check the lamps and their aim, and clean the lens.")
    ),
    GapCause.MURKY.value: CauseMessages(
        tr("Silt or blur"), tr("silt or blur"), tr("Lower the camera, clean its lens, or wait for clearer water.")
    ),
    GapCause.WEED.value: CauseMessages(tr("Weed"), tr("weed"), tr("Drive over the open bottom between the weed beds.")),
    GapCause.TOO_SMALL.value: CauseMessages(
        tr("Crabs too small in the picture"),
        tr("crabs too small in the picture"),
        tr("Lower the camera, or fit a narrower lens."),
    ),
    GapCause.CARRIED.value: CauseMessages(
        tr("Boat carried"), tr("boat carried"), tr("Only a boat that is afloat is counted.")
    ),
    SHORT_TRIP: CauseMessages(tr("Trip too short"), tr("trip too short"), tr("Drive lanes across the pond.")),
}
"""By the cause as it is stored."""
