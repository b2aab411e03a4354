"""Small pictures that let a person check the count."""

from dataclasses import dataclass

import numpy as np

from edge.count.observation import FrameObservation
from edge.media.images import encode
from edge.media.letterbox import fit, fitted_size, size_of
from maps.records import Picture

_FRAME_SIZE_PX = (640, 640)
_CROP_SIZE_PX = (160, 160)
_JPEG_QUALITY = 80


@dataclass(frozen=True)
class Crop:
    """A part of a frame round one crab, with the crab's box in the part's own pixels."""

    bgr: np.ndarray
    xyxy: np.ndarray


def crop(bgr: np.ndarray, xyxy: np.ndarray) -> Crop:
    """A box with some bottom round it. It is a copy, so that it does not keep the whole frame alive."""
    margin_px = 0.3 * (xyxy[2:] - xyxy[:2]).max() + 1
    left, top, right, bottom = np.maximum(xyxy + margin_px * np.array([-1, -1, 1, 1]), 0).astype(int)
    return Crop(bgr[top:bottom, left:right].copy(), xyxy - np.array([left, top, left, top]))


def sighting_picture(crab: Crop | None, size_px: tuple[int, int] = _CROP_SIZE_PX) -> Picture | None:
    return None if crab is None else _picture(crab.bgr, crab.xyxy[None], size_px)


def frame_picture(observation: FrameObservation) -> Picture | None:
    return (
        None if observation.picture is None else _picture(observation.picture, observation.crabs.xyxy, _FRAME_SIZE_PX)
    )


def frame_size_px(observation: FrameObservation) -> tuple[int, int]:
    """Of its `frame_picture`."""
    return fitted_size(observation.size_px, _FRAME_SIZE_PX)


def _picture(bgr: np.ndarray, xyxy: np.ndarray, size_px: tuple[int, int]) -> Picture:
    small = fit(bgr, size_px)
    boxes = xyxy * np.tile(np.divide(size_of(small), size_of(bgr)), 2)
    return Picture(encode(small, ".jpg", _JPEG_QUALITY), boxes.round(1).tolist())
