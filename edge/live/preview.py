"""What the loop keeps for onlookers: each camera's latest picture, and the track. It does no work on either."""

import math
from dataclasses import dataclass

import numpy as np

from crabcore.progress import Progress
from edge.detect.detections import Detections
from edge.ipc.requests import PictureHeader, PictureRequest, PictureResponse, Router, TrackRequest, TrackResponse
from edge.nav.clock import MOST_LATE_S
from firmware_bridge.readings import Fix

MOST_TRACK_POINTS = 2000
_DEGREE_M = 111_000.0
_BOXES_GOOD_FOR_S = MOST_LATE_S


@dataclass(frozen=True)
class _Picture:
    seen_s: float
    bgr: np.ndarray
    found: Detections | None


class PreviewBuffer:
    """The latest picture of each camera, and the boat's track, held for other processes."""

    def __init__(self) -> None:
        self.track: list[tuple[float, float]] = []
        """Longitudes and latitudes since the loop began. It thins out as it grows."""
        self._spacing_m = 1.0
        self._latest: dict[str, _Picture] = {}

    def add_picture(self, camera: str, now_s: float, bgr: np.ndarray, found: Detections | None = None) -> None:
        """Keep a camera's picture. One that was searched is preferred to a slightly newer one that was not."""
        held = self._latest.get(camera)
        has_fresh_boxes = held and held.found is not None and now_s - held.seen_s <= _BOXES_GOOD_FOR_S
        if found is not None or not has_fresh_boxes:
            self._latest[camera] = _Picture(now_s, bgr, found)

    def add_fix(self, fix: Fix) -> None:
        """Add a fix to the track, if the boat has moved far enough."""
        if self.track:
            lon, lat = self.track[-1]
            moved_deg = math.hypot(fix.lat - lat, (fix.lon - lon) * math.cos(math.radians(fix.lat)))
            if _DEGREE_M * moved_deg < self._spacing_m:
                return
        if len(self.track) >= MOST_TRACK_POINTS:
            self.track = self.track[::2]
            self._spacing_m *= 2
        self.track.append((round(fix.lon, 7), round(fix.lat, 7)))

    def add_routes(self, router: Router) -> None:
        router.add(TrackRequest, self._answer_track)
        router.add(PictureRequest, self._answer_picture)

    def _answer_track(self, request: TrackRequest, progress: Progress) -> TrackResponse:
        return TrackResponse(lon_lat=self.track[:])

    def _answer_picture(self, request: PictureRequest, progress: Progress) -> PictureResponse:
        picture = self._latest.get(request.camera)
        if picture is None:
            return PictureResponse(header=None)
        found = picture.found
        boxes = None if found is None else np.column_stack([found.xyxy, found.scores]).tolist()
        header = PictureHeader(seen_s=picture.seen_s, shape=picture.bgr.shape, boxes=boxes)
        return PictureResponse(header=header, payload=picture.bgr.tobytes())
