"""Why time gave no effort, and what to do about it, in English and in Chinese."""

from crabcore.translation import tr
from maps.density.density_map import SHORT_TRIP
from maps.records import GapCause

_RECEIVER = tr("Check the receiver's cable and power.")
_CAMERA = tr("Check the camera's cable and power.")

_CAUSES = {
    GapCause.NO_FIX: (
        tr("No usable fix"),
        tr("Give the antenna a clear view of the sky, and wait for a fix."),
    ),
    GapCause.NO_FRAMES: (tr("No frames"), _CAMERA),
    GapCause.NO_LINK: (tr("Receiver unplugged or silent"), _RECEIVER),
    GapCause.GARBLED_LINK: (
        tr("Garbage from the receiver"),
        tr("Check the receiver's cable and baud rate."),
    ),
    GapCause.NO_CAMERA: (tr("Camera disconnected"), _CAMERA),
    GapCause.SLOW_DETECTOR: (
        tr("Detector too slow"),
        tr("Drive more slowly, or replay the recording."),
    ),
    GapCause.FAILED_DETECTOR: (
        tr("Detector failed"),
        tr("Switch the boat off and on, or replay the recording."),
    ),
    GapCause.NO_STORE: (
        tr("Store full or locked"),
        tr("Make room on the boat's disk."),
    ),
    GapCause.HEELED: (
        tr("Boat heeled or lifted"),
        tr("Balance the load, and survey in calm water."),
    ),
    GapCause.STUCK_CAMERA: (tr("Stuck camera"), tr("Switch the boat off and on.")),
    GapCause.STUCK_RECEIVER: (
        tr("Stuck receiver or slow drift"),
        tr("Keep the boat under way, and check the receiver."),
    ),
    GapCause.NO_BOTTOM: (
        tr("No bottom in view"),
        tr("Put the camera under water, facing the bottom and clear of bubbles."),
    ),
    GapCause.DARK: (
        tr("Darkness or glare"),
        tr("Check the lamps and their aim, and clean the lens."),
    ),
    GapCause.MURKY: (
        tr("Silt or blur"),
        tr("Lower the camera, clean its lens, or wait for clearer water."),
    ),
    GapCause.WEED: (
        tr("Weed"),
        tr("Drive over the open bottom between the weed beds."),
    ),
    GapCause.TOO_SMALL: (
        tr("Crabs too small in the picture"),
        tr("Lower the camera, or fit a narrower lens."),
    ),
    GapCause.CARRIED: (
        tr("Boat carried"),
        tr("Only a boat that is afloat is counted."),
    ),
}
_NAMED = {cause.value: texts for cause, texts in _CAUSES.items()} | {
    SHORT_TRIP: (tr("Trip too short"), tr("Drive lanes across the pond."))
}

CAUSE_WORDS = {cause: name for cause, (name, _) in _NAMED.items()} | {
    f"remedy {cause}": remedy for cause, (_, remedy) in _NAMED.items()
}
