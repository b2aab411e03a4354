"""Looking in on a running loop from another process, which does all the enhancing and encoding."""

import math
import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from edge.detect.detections import Detections
from edge.detect.files import draw
from edge.detect.model_file import ModelInfo, load_model
from edge.ipc.client import ask, ask_status
from edge.ipc.requests import PictureHeader, PictureRequest, TrackRequest
from edge.ipc.status import LoopStatus
from edge.media.images import encode
from edge.media.letterbox import fit, size_of

REFRESH_S = 1.0
_MOST_BUSY_SHARE = 0.02
"""Of one core for each camera. A slow enhancement or computer gets fewer pictures."""
_JPEG_QUALITY = 75


@dataclass(frozen=True)
class PreviewImages:
    """Two JPEGs of one frame, with its boxes drawn on the enhanced one."""

    raw_jpeg: bytes
    enhanced_jpeg: bytes
    size_px: tuple[int, int]
    boxes: list[list[float]] | None
    """Left, top, right, bottom and score. None if the frame was not searched, as before the first fix."""
    seen_s: float
    """On the monotonic clock."""

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.seen_s


class Onlooker:
    """A viewer of the running loop's cameras and track.

    Share one among any number of threads. It asks the loop for each thing at most once in `REFRESH_S`.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._views: dict[str, tuple[float, PreviewImages]] = {}
        """Each camera's latest images, after the time at which new ones are due."""
        self._track: list[list[float]] = []
        self._track_due_s = -math.inf

    def track(self) -> list[list[float]]:
        """The boat's track, as longitudes and latitudes. Empty if no loop runs."""
        with self._lock:
            if time.monotonic() >= self._track_due_s:
                response = ask(self._store, TrackRequest())
                self._track = [list(point) for point in response.lon_lat] if response else []
                self._track_due_s = time.monotonic() + REFRESH_S
            return self._track

    def view(self, camera: str) -> PreviewImages | None:
        """A camera's latest frame. None if no loop runs, or this camera has sent it nothing."""
        with self._lock:
            due_s, view = self._views.get(camera, (-math.inf, None))
            if time.monotonic() < due_s:
                return view
            self._views.pop(camera, None)
            picture = ask(self._store, PictureRequest(camera=camera))
            if not picture or not picture.header or len(picture.payload) != math.prod(picture.header.shape):
                return None
            status = ask_status(self._store)
            if not isinstance(status, LoopStatus):
                return None
            info = _model_info(status.model)
            began_s = time.thread_time()
            view = _render(picture.header, picture.payload, info)
            pause_s = max(REFRESH_S, (time.thread_time() - began_s) / _MOST_BUSY_SHARE)
            self._views[camera] = time.monotonic() + pause_s, view
            return view


@lru_cache(maxsize=2)
def _model_info(model: str) -> ModelInfo:
    return load_model(model).info


def _render(header: PictureHeader, pixels: bytes, info: ModelInfo) -> PreviewImages:
    bgr = np.frombuffer(pixels, np.uint8).reshape(header.shape)
    raw = fit(bgr, info.input_size_px)
    rows = np.reshape(header.boxes or [], (-1, 5))
    found = Detections(rows[:, :4], rows[:, 4], np.zeros(len(rows), int))
    found = found.rescaled(size_of(bgr), size_of(raw))
    enhance = info.enhancement.build_fast()
    enhanced = draw(enhance(raw), found)
    boxes = None
    if header.boxes is not None:
        boxes = np.column_stack([found.xyxy.round(1), found.scores.round(3)]).tolist()
    return PreviewImages(
        raw_jpeg=encode(raw, ".jpg", _JPEG_QUALITY),
        enhanced_jpeg=encode(enhanced, ".jpg", _JPEG_QUALITY),
        size_px=size_of(raw),
        boxes=boxes,
        seen_s=header.seen_s,
    )
