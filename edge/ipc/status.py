"""The loop's status. Its fields are the keys that `crabmap status --json` prints."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import computed_field

from edge.ipc.model import IpcModel, ProblemField, TextField
from firmware_bridge.readings import FixQuality
from maps.records import GapCause


class LoopIdentity(IpcModel):
    """The boat and the files that a loop belongs to. The paths are absolute."""

    boat: str
    store: str | None
    """None for `crabmap calibrate-feeder`, which takes a loop's place and has no store."""
    config: str


class FixStatus(IpcModel):
    """The latest usable fix."""

    lat: float
    lon: float
    quality: FixQuality
    speed_m_s: float | None


class CameraStatus(IpcModel):
    """One camera's frame rates and view over the last few seconds."""

    name: str
    fps: float
    counted_fps: float
    delay_s: float
    """From the last frame's capture until its boxes were found."""
    gap: GapCause | None
    """The cause of its latest row, if that is a recent gap."""
    problem: ProblemField | None
    seen_share: float | None
    better_height_m: float | None


class FeedingStatus(IpcModel):
    """The feeder's state, and how far the current feeding has come."""

    mode: Literal["off", "dry-run", "on"]
    state: Literal[
        "no-plan",
        "lapsed",
        "spent",
        "fault",
        "no-fix",
        "awaiting-rest",
        "at-rest",
        "not-in-auto",
        "outside-pond",
        "off-route",
        "nothing-due",
        "feeding",
    ]
    """The values of `edge.feeding.states.FeedingState`, which this package may not import."""
    feeding_id: str | None
    pond: str | None
    ration_kg: float | None
    fed_kg: float
    missed_kg: Mapping[str, float]
    """By the values of `edge.feeding.states.MissedFeedCause`."""
    kg_per_min: float


class LoopStatus(IpcModel):
    """The status of a loop that has started."""

    running: Literal[True] = True
    uptime_s: float
    time_utc: str | None
    """From the fixes. None until the clock is set."""
    survey_id: str | None
    crabs_seen: int
    area_viewed_m2: float
    fix: FixStatus | None
    cameras: tuple[CameraStatus, ...]
    model: str
    backend: str
    fallback: TextField | None
    """Why some of the work is on the CPU."""
    recording: str | None
    rows_waiting: int
    feeding: FeedingStatus | None
    """None if feeding is off."""
    problems: Mapping[str, ProblemField]
    """By the part that has the problem, such as "fix" or "camera port"."""
    contradictions: tuple[TextField, ...]
    """The settings that the pictures contradict."""

    @property
    def time_s(self) -> float | None:
        return datetime.fromisoformat(self.time_utc.replace("Z", "+00:00")).timestamp() if self.time_utc else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def problem_codes(self) -> dict[str, str]:
        return {part: problem.code.value for part, problem in self.problems.items()}


class StartingStatus(IpcModel):
    """The status of a loop that is still opening its devices and loading its model."""

    running: Literal[True] = True
    starting: Literal[True] = True


class StoppedStatus(IpcModel):
    """The status when no loop runs."""

    running: Literal[False] = False


Status = LoopStatus | StartingStatus | StoppedStatus
