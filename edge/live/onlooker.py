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
from edge.ipc.instance_lock import ask_status
from edge.ipc.rpc import ask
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
    """Share one among any number of threads. It asks the loop for each thing at most once in `REFRESH_S`."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._views: dict[str, tuple[float, PreviewImages]] = {}
        self._track: tuple[float, list[list[float]]] = -math.inf, []

    def track(self) -> list[list[float]]:
        """Longitudes and latitudes. Empty if no loop runs."""
        with self._lock:
            if time.monotonic() >= self._track[0]:
                answer = ask(self._store, {"ask": "track"})
                self._track = time.monotonic() + REFRESH_S, answer[0]["track"] if answer else []
            return self._track[1]

    def view(self, camera: str) -> PreviewImages | None:
        """None if no loop runs, or this camera has sent it nothing."""
        with self._lock:
            due_s, view = self._views.get(camera, (-math.inf, None))
            if time.monotonic() < due_s:
                return view
            self._views.pop(camera, None)
            header, pixels = ask(self._store, {"ask": "picture", "camera": camera}) or ({}, b"")
            model = ask_status(self._store).get("model") if header else None
            if not model or len(pixels) != math.prod(header["shape"]):
                return None
            info = _info(model)
            began_s = time.thread_time()
            bgr = np.frombuffer(pixels, np.uint8).reshape(header["shape"])
            view = _view(bgr, header["boxes"], header["seen_s"], info)
            pause_s = max(REFRESH_S, (time.thread_time() - began_s) / _MOST_BUSY_SHARE)
            self._views[camera] = time.monotonic() + pause_s, view
            return view


@lru_cache(maxsize=2)
def _info(model: str) -> ModelInfo:
    return load_model(model).info


def _view(bgr: np.ndarray, boxes: list[list[float]] | None, seen_s: float, info: ModelInfo) -> PreviewImages:
    raw = fit(bgr, info.input_size_px)
    rows = np.reshape(boxes or [], (-1, 5))
    found = Detections(rows[:, :4], rows[:, 4], np.zeros(len(rows), int)).rescaled(size_of(bgr), size_of(raw))
    enhanced = draw(info.enhancement.build_fast()(raw), found)
    fitted = None if boxes is None else np.column_stack([found.xyxy.round(1), found.scores.round(3)]).tolist()
    return PreviewImages(
        encode(raw, ".jpg", _JPEG_QUALITY), encode(enhanced, ".jpg", _JPEG_QUALITY), size_of(raw), fitted, seen_s
    )
