"""The doctor's findings and the commands' refusals, in a farmer's words."""

import errno
from dataclasses import dataclass

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import describe_os_error
from crabcore.text import without_passwords
from crabcore.translation import Translator, tr
from edge.feeding.preflight.rules import RULES

_CABLE = tr("Check its cable and power.")
_SKY = tr("Give the antenna a clear view of the sky, and wait a minute.")
_INSTALLER = tr("Ask whoever set up the boat.")
_RESTART = tr("Switch the boat off and on.")
_WAIT = tr("Wait a moment.")
_NOTHING = ""

FINDINGS = {
    Code.CAMERA_UNSET: (tr("It has not been set up."), _INSTALLER),
    Code.CAMERA_CONNECTING: (tr("It is connecting."), _WAIT),
    Code.CAMERA_MISSING: (tr("It is not plugged in."), _CABLE),
    Code.CAMERA_FORBIDDEN: (tr("The boat is not allowed to use it."), _INSTALLER),
    Code.CAMERA_PASSWORD: (tr("It refuses the password in the settings."), _INSTALLER),
    Code.CAMERA_ADDRESS: (tr("It does not answer at its address."), _CABLE),
    Code.CAMERA_GSTREAMER: (tr("Software that it needs is missing."), _INSTALLER),
    Code.CAMERA_CLOSED: (tr("It does not start."), _CABLE),
    Code.CAMERA_LOST: (tr("It was disconnected."), _CABLE),
    Code.CAMERA_STALLED: (tr("It sends no new pictures."), _CABLE),
    Code.CAMERA_FROZEN: (tr("Its picture is frozen."), _RESTART),
    Code.CAMERA_DARK: (tr("Its picture is black. Check the lamp and the lens."), _NOTHING),
    Code.CAMERA_DAEMON: (tr("The camera service is stuck."), _RESTART),
    Code.CAMERA_SLOW: (tr("It sends too few pictures. Check the lamp."), _NOTHING),
    Code.CAMERA_HIGH: (tr("Crabs are too small in the picture to count."), _NOTHING),
    Code.WATER_MURKY: (tr("The water is too murky to count from this height."), _NOTHING),
    Code.WATER_DARK: (tr("The bottom is too dark or too bright to count. Check the lamp and the lens."), _NOTHING),
    Code.PORT_UNSET: (tr("It has not been set up."), _INSTALLER),
    Code.PORT_MISSING: (tr("It is not plugged in."), _CABLE),
    Code.PORT_FORBIDDEN: (tr("The boat is not allowed to use it."), _INSTALLER),
    Code.PORT_BUSY: (tr("Another program is using it."), _RESTART),
    Code.PORT_DRIVER: (tr("The boat has no driver for its USB adapter."), _INSTALLER),
    Code.PORT_LOST: (tr("It was disconnected."), _CABLE),
    Code.LINK_SILENT: (tr("The receiver sends nothing."), _CABLE),
    Code.LINK_BAUD: (tr("The receiver cannot be understood."), _INSTALLER),
    Code.AUTOPILOT_RIVALS: (tr("More than one autopilot is heard."), _INSTALLER),
    Code.AUTOPILOT_SILENT: (tr("The autopilot sends no position."), _CABLE),
    Code.FIX_NONE: (tr("No satellites have been found yet."), _SKY),
    Code.FIX_UNDATED: (tr("The receiver sends no date."), _INSTALLER),
    Code.FIX_RECKONED: (tr("The position is only a guess."), _SKY),
    Code.FIX_POOR: (tr("The position is too rough."), _SKY),
    Code.FIX_LATE: (tr("Positions arrive late."), _INSTALLER),
    Code.FIX_SELDOM: (tr("Positions come too seldom."), _INSTALLER),
    Code.CLOCK_UNKNOWN: (tr("It comes from the satellites, with the position."), _NOTHING),
    Code.MODEL_STARTER: (
        tr("The boat has the starter model, which has never seen a real pond. Check the count before you trust it."),
        _NOTHING,
    ),
    Code.MODEL_UNUSABLE: (tr("It cannot be loaded."), _INSTALLER),
    Code.MODEL_EARLIER: (tr("It is damaged, so an earlier one is in use."), _INSTALLER),
    Code.BACKEND_CPU: (tr("The fast processor is not in use."), _INSTALLER),
    Code.DETECTOR_FAILED: (tr("It fails to search the pictures."), _RESTART),
    Code.DETECTOR_SLOW: (tr("It cannot keep up. Drive slowly."), _INSTALLER),
    Code.DISK_UNUSABLE: (tr("It is full, or cannot be written to."), _INSTALLER),
    Code.STORE_UNAVAILABLE: (tr("Counts are not being saved. Do not switch off."), _INSTALLER),
    Code.RECORDING_FAILED: (tr("Video is not being saved."), _INSTALLER),
    Code.FEEDER_UNCALIBRATED: (tr("It has not been calibrated."), _INSTALLER),
    Code.FEEDER_SILENT: (tr("It does not answer."), _CABLE),
    Code.FEEDER_REFUSES: (tr("It refuses commands."), _INSTALLER),
    Code.FEEDER_CHECKING: (tr("Its safety is being checked."), _WAIT),
    Code.FEEDER_UNSAFE: (tr("It could stick on, so it is not used."), _INSTALLER),
    Code.FEEDER_STUCK: (tr("It has not stopped. Cut its power now."), _NOTHING),
    Code.PLAN_UNUSABLE: (tr("The boat cannot use the plan. Make it again."), _NOTHING),
    Code.RATION_UNKEPT: (tr("The feed given cannot be recorded, so feeding has stopped."), _INSTALLER),
    Code.FEED_MISSED: (tr("Some feed was missed. When the boat has finished, give the rest under Feed."), _NOTHING),
    Code.AUTOPILOT_PARAMETER: (tr("A setting of the autopilot is unsafe."), _INSTALLER),
    Code.FENCE_UNSENT: (tr("The autopilot takes no fence."), _INSTALLER),
    Code.PLAN_DROPPED: (tr("Feeding was stopped meanwhile. Do not start the boat."), _NOTHING),
    Code.UPLOAD_FAILED: (tr("The autopilot did not take the route."), _CABLE),
} | {rule.code: (rule.plain_message, _NOTHING) for rule in RULES}
"""What is wrong with a part of the boat, and what to do about it."""

REFUSALS = {
    Code.POND_NAME_TAKEN: tr("A pond has that name already."),
    Code.POND_NAME_INVALID: tr("A pond needs a name of at most 60 characters."),
    Code.POND_UNKNOWN: tr("There is no such pond."),
    Code.BOUNDARY_MISSING: tr("Choose a lap or a file."),
    Code.BOUNDARY_FORMAT: tr("That kind of file cannot be a boundary."),
    Code.BOUNDARY_TOO_LARGE: tr("The file is larger than 10 MB."),
    Code.BOUNDARY_GCJ02: tr("Its points seem to come from Amap or Tencent. Say so under “More”."),
    Code.BOUNDARY_NOT_GCJ02: tr("Its points do not seem to come from Amap or Tencent. Choose GPS under “More”."),
    Code.BOUNDARY_SWAPPED: tr("Latitude and longitude are swapped."),
    Code.BOUNDARY_CROSSED: tr("The outline crosses itself. List the corners in order."),
    Code.BOUNDARY_NOT_A_LAP: tr("That trip is not one lap. Drive once round the bank, and back past the start."),
    Code.BOUNDARY_AMBIGUOUS: tr(
        "The file has several outlines. Under “More”, name the pond, or say what lies inside it."
    ),
    Code.BANK_DISTANCE_INVALID: tr("The distance from the bank must be 0 to 20 m."),
    Code.POND_UNSURVEYED: tr("The boat has not been in this pond yet."),
    Code.NUMBER_INVALID: tr("Enter a number such as 12.5."),
    Code.RATION_INVALID: tr("The ration must be more than 0 kg."),
    Code.RATION_TOO_SMALL: tr("That is too little to spread over this pond."),
    Code.RATION_TOO_LARGE: tr("That is too much for one feeding."),
    Code.POND_IMPASSABLE: tr("The boat cannot get round this pond. Check its boundary."),
    Code.PLAN_IMPOSSIBLE: tr("No route can be planned. If the dock is out of the boat's reach, choose another."),
    Code.REFILL_IMPOSSIBLE: tr(
        "The boat has no room to wait for a refill. Choose another dock, or feed one hopper at a time."
    ),
    Code.NOTHING_LEFT: tr("Nothing is left to give."),
    Code.EXTRA_MISSING: tr("The boat lacks the software for that kind of file. Use another kind."),
    Code.MISSION_TOO_LONG: tr("The route is too long for the autopilot."),
    Code.DRAFT_EXPIRED: tr("That plan is no longer held. Make it again."),
    Code.STOCK_INVALID: tr("Enter how many crabs the pond holds."),
    Code.WEIGHT_INVALID: tr("Enter the weight of one crab, in grams."),
    Code.TEMPERATURE_UNLISTED: tr("The table has no rate for that temperature."),
    Code.LOOP_STARTING: tr("The boat is starting. Try again in a moment."),
    Code.CHECK_EMPTY: tr("No check has been done yet."),
    Code.FONT_MISSING: tr("This computer has no Chinese font. Save the web page."),
    Code.STORE_MISSING: tr("There is no trip yet."),
    Code.STORE_EMPTY: tr("There is no trip yet."),
    Code.STORE_UNUSABLE: tr("The storage is busy or full. Try again."),
}
"""For errors whose own message names a command or an option. Any other error is shown by its own message."""


@dataclass(frozen=True)
class Explanation:
    """A problem as the page shows it, in the reader's language."""

    text: str
    detail: str = ""
    """The command line's own words, for whoever is asked to help."""


def explain_problem(code: Code, detail: str, say: Translator, otherwise: str | None = None) -> Explanation:
    """The code's own sentence, above the detail.

    For a code with none, it is the page's message with the key `otherwise`, or else the detail alone.
    """
    detail = say.text(without_passwords(detail))
    if code in FINDINGS:
        return Explanation(say.joined(map(say.text, FINDINGS[code])).strip(), detail)
    if code in REFUSALS:
        return Explanation(say.text(REFUSALS[code]), detail)
    return Explanation(say(otherwise), detail) if otherwise else Explanation(detail)


def explain_error(error: Exception, say: Translator, otherwise: str | None = None) -> Explanation:
    """As `explain_problem`, for any exception."""
    if isinstance(error, CrabmapError):
        return explain_problem(error.code, error.problem, say, otherwise)
    detail = describe_os_error(error) if isinstance(error, OSError) else str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return explain_problem(Code.STORE_UNUSABLE, detail, say)
    return Explanation(say(otherwise or "failed"), say.text(without_passwords(detail)))


def part_name(part: str, say: Translator) -> str:
    """The page's name for a part that the doctor checks, such as "camera port"."""
    kind, _, camera = part.partition(" ")
    if kind == "camera" and camera:
        return say("camera", name=camera)
    if kind == "water" and camera:
        return say("view_of_camera", name=camera)
    return say.all.get(f"part {part}", part)
