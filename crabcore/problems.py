"""What can be wrong with a boat. Messages may be reworded, so other programs go by the codes, which never change."""

from enum import Enum

from crabcore.errors import CrabmapError


class Code(str, Enum):
    OK = "ok"

    CAMERA_UNSET = "camera-unset"
    CAMERA_CONNECTING = "camera-connecting"
    CAMERA_MISSING = "camera-missing"
    CAMERA_FORBIDDEN = "camera-forbidden"
    CAMERA_PASSWORD = "camera-password"
    CAMERA_ADDRESS = "camera-address"
    CAMERA_GSTREAMER = "camera-gstreamer"
    CAMERA_CLOSED = "camera-closed"
    CAMERA_LOST = "camera-lost"
    CAMERA_STALLED = "camera-stalled"
    CAMERA_FROZEN = "camera-frozen"
    CAMERA_DARK = "camera-dark"
    CAMERA_SLOW = "camera-slow"
    CAMERA_DAEMON = "camera-daemon"
    CAMERA_HIGH = "camera-high"
    WATER_MURKY = "water-murky"
    WATER_DARK = "water-dark"

    PORT_UNSET = "port-unset"
    PORT_MISSING = "port-missing"
    PORT_FORBIDDEN = "port-forbidden"
    PORT_BUSY = "port-busy"
    PORT_LOST = "port-lost"
    PORT_DRIVER = "port-driver"
    LINK_SILENT = "link-silent"
    LINK_BAUD = "link-baud"
    AUTOPILOT_RIVALS = "autopilot-rivals"
    AUTOPILOT_SILENT = "autopilot-silent"

    FIX_NONE = "fix-none"
    FIX_UNDATED = "fix-undated"
    FIX_RECKONED = "fix-reckoned"
    FIX_POOR = "fix-poor"
    FIX_LATE = "fix-late"
    FIX_SELDOM = "fix-seldom"
    CLOCK_UNKNOWN = "clock-unknown"

    MODEL_STARTER = "model-starter"
    """No failure, but worth saying."""
    MODEL_UNUSABLE = "model-unusable"
    MODEL_EARLIER = "model-earlier"
    BACKEND_CPU = "backend-cpu"
    DETECTOR_FAILED = "detector-failed"
    DETECTOR_SLOW = "detector-slow"
    DISK_UNUSABLE = "disk-unusable"
    STORE_UNAVAILABLE = "store-unavailable"
    RECORDING_FAILED = "recording-failed"

    FEEDER_UNCALIBRATED = "feeder-uncalibrated"
    FEEDER_SILENT = "feeder-silent"
    FEEDER_REFUSES = "feeder-refuses"
    FEEDER_CHECKING = "feeder-checking"
    FEEDER_UNSAFE = "feeder-unsafe"
    FEEDER_STUCK = "feeder-stuck"
    FEEDER_TOO_SLOW = "feeder-too-slow"
    PLAN_UNUSABLE = "plan-unusable"
    RATION_UNKEPT = "ration-unkept"
    FEED_MISSED = "feed-missed"
    AUTOPILOT_PARAMETER = "autopilot-parameter"
    FENCE_UNSENT = "fence-unsent"

    # Why a boat may not run a plan.
    POND_REMOVED = "pond-removed"
    ROUTE_BLOCKED = "route-blocked"
    PLAN_UNSUITED = "plan-unsuited"
    WAIT_CRAMPED = "wait-cramped"
    BOAT_MOVING = "boat-moving"
    BOAT_IN_AUTO = "boat-in-auto"
    BOAT_ELSEWHERE = "boat-elsewhere"
    FED_ALREADY = "fed-already"
    PLAN_UNFINISHED = "plan-unfinished"
    PLAN_STALE = "plan-stale"
    PLAN_DROPPED = "plan-dropped"
    UPLOAD_FAILED = "upload-failed"


class Problem(str):
    """A message, with a remedy after a semicolon, that carries its code."""

    code: Code

    def __new__(cls, code: Code, text: str) -> "Problem":
        problem = super().__new__(cls, text)
        problem.code = code
        return problem

    def __reduce__(self) -> tuple[type, tuple[Code, str]]:
        return Problem, (self.code, str(self))


class ProblemError(CrabmapError):
    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.problem = Problem(code, text)
