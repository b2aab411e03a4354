"""What the loop keeps for onlookers: each camera's latest picture, and the track. It does no work on either."""

import math
from typing import Any

import numpy as np

from crabcore.progress import Progress
from edge.detect.detections import Detections
from edge.ipc.rpc import Answer
from edge.nav.clock import MOST_LATE_S
from firmware_bridge.readings import Fix

MOST_TRACK_POINTS = 2000
_DEGREE_M = 111_000.0
_BOXES_GOOD_FOR_S = MOST_LATE_S


class PreviewBuffer:
    def __init__(self) -> None:
        self.track: list[tuple[float, float]] = []
        """Longitudes and latitudes since the loop began. It thins out as it grows."""
        self._spacing_m = 1.0
        self._latest: dict[str, tuple[float, np.ndarray, Detections | None]] = {}

    def see(self, camera: str, now_s: float, bgr: np.ndarray, found: Detections | None = None) -> None:
        """A picture that was searched is preferred to a slightly newer one that was not."""
        seen_s, _, had = self._latest.get(camera, (-math.inf, None, None))
        if found is not None or had is None or now_s - seen_s > _BOXES_GOOD_FOR_S:
            self._latest[camera] = now_s, bgr, found

    def follow(self, fix: Fix) -> None:
        lon, lat = self.track[-1] if self.track else (math.inf, math.inf)
        if _DEGREE_M * math.hypot(fix.lat - lat, (fix.lon - lon) * math.cos(math.radians(fix.lat))) >= self._spacing_m:
            if len(self.track) >= MOST_TRACK_POINTS:
                self.track, self._spacing_m = self.track[::2], 2 * self._spacing_m
            self.track.append((round(fix.lon, 7), round(fix.lat, 7)))

    def give_track(self, request: dict[str, Any], progress: Progress) -> Answer:
        return {"track": self.track[:]}, b""

    def give_picture(self, request: dict[str, Any], progress: Progress) -> Answer:
        if request["camera"] not in self._latest:
            return {}, b""
        seen_s, bgr, found = self._latest[request["camera"]]
        boxes = None if found is None else np.column_stack([found.xyxy, found.scores]).tolist()
        return {"seen_s": seen_s, "shape": bgr.shape, "boxes": boxes}, bgr.tobytes()
