"""Detecting in pictures and videos on disk."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from crabcore.files import staged_folder
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.detect.detections import Detections
from edge.detect.detector import Detector
from edge.media.inputs import MediaClip, find_inputs

_BOX_BGR = (0, 200, 255)


def detect_files(
    source: Path, detector: Detector, out: Path | None = None, progress: Progress = silent
) -> list[dict[str, Any]]:
    """One entry per box, in source pixels. With `out`, copies with the boxes drawn are written there."""
    inputs = find_inputs(source, out)
    classes = detector.model.info.classes
    entries: list[dict[str, Any]] = []

    def drawn_frames(clip: MediaClip) -> Iterator[tuple[float, np.ndarray]]:
        find = detector.stream()
        for number, (time_s, bgr) in enumerate(clip.frames(progress), 1):
            found = find(bgr)
            when = {"frame": number, "time_s": round(time_s, 3)} if clip.video else {}
            entries.extend({"file_name": clip.item.name.as_posix(), **when, **box} for box in _boxes(found, classes))
            yield time_s, draw(bgr, found) if out else bgr

    with staged_folder(out) if out else nullcontext() as scratch:
        for count, clip in enumerate(map(MediaClip, inputs), 1):
            if scratch:
                clip.write(scratch, drawn_frames(clip))
            else:
                deque(drawn_frames(clip), maxlen=0)
            progress(tr("Detecting"), count / len(inputs))
    return entries


def _boxes(found: Detections, classes: list[str]) -> Iterator[dict[str, Any]]:
    for (left, top, right, bottom), score, class_id in zip(
        found.xyxy.round(1).tolist(), found.scores.tolist(), found.class_ids, strict=True
    ):
        bbox = [left, top, round(right - left, 1), round(bottom - top, 1)]
        yield {"category": classes[class_id], "bbox": bbox, "score": round(score, 4)}


def draw(bgr: np.ndarray, found: Detections) -> np.ndarray:
    drawn = bgr.copy()
    line_px = max(1, round(max(bgr.shape) / 500))
    for (left, top, right, bottom), score in zip(found.xyxy.round().astype(int).tolist(), found.scores, strict=True):
        cv2.rectangle(drawn, (left, top), (right, bottom), _BOX_BGR, line_px)
        corner = (left + 2 * line_px, max(top - 3 * line_px, 13 * line_px))
        cv2.putText(
            drawn,
            f"{score:.2f}",
            corner,
            cv2.FONT_HERSHEY_SIMPLEX,
            0.45 * line_px,
            _BOX_BGR,
            line_px,
            cv2.LINE_AA,
        )
    return drawn
