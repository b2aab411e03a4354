"""The bottom's motion through the picture, for a camera whose lens, tilt and height are unknown."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.count.observation import FrameObservation

_BEHIND_DEPTH = 0.05
_SHIFT_MEMORY_S = 0.3


@dataclass(frozen=True)
class PictureStep:
    """The way from one frame to the next."""

    time_s: float
    """Of the later frame."""
    span_s: float
    warp: np.ndarray
    """A homography in pixels, with a determinant of 1."""
    travel_px: float
    measured: bool
    """If not, the picture is taken to have gone on as before."""


@dataclass(frozen=True)
class CarriedPoint:
    """A place on the bottom with a size, which can be carried out of the picture, behind the camera, and back."""

    ray: np.ndarray
    """In homogeneous pixels."""
    first_size_px: float

    @classmethod
    def at(cls, point_px: complex, size_px: float) -> "CarriedPoint":
        return cls(np.array([point_px.real, point_px.imag, 1.0]), size_px)

    def through(self, warp: np.ndarray) -> "CarriedPoint":
        return CarriedPoint(warp @ self.ray, self.first_size_px)

    @property
    def point_px(self) -> complex:
        """Far outside the picture, if it is behind the camera."""
        return complex(*self.ray[:2]) / self._depth

    @property
    def size_px(self) -> float:
        """A homography with a determinant of 1 scales areas by the inverse cube of the depth."""
        return self.first_size_px * min(self._depth**-1.5, 4.0)

    @property
    def _depth(self) -> float:
        return max(float(self.ray[2]), _BEHIND_DEPTH)


class PictureOdometry:
    """An odometry from the picture alone, which gives each frame's step from the one before."""

    def __init__(self) -> None:
        self._last_s: float | None = None
        self._velocity_px_s = 0j

    def step(self, observation: FrameObservation) -> PictureStep:
        span_s = 0.0 if self._last_s is None else observation.time_s - self._last_s
        self._last_s = observation.time_s
        if matches := observation.matches:
            before_px = matches.before * observation.size_px
            after_px = matches.after * observation.size_px
            warp = cv2.findHomography(before_px, after_px)[0]
            if warp is not None and (determinant := np.linalg.det(warp)):
                shifts_px = (after_px - before_px) @ [1, 1j]
                self.correct(complex(shifts_px.mean()) - self._velocity_px_s * span_s, span_s)
                travel_px = float(np.abs(shifts_px).mean())
                return PictureStep(observation.time_s, span_s, warp / np.cbrt(determinant), travel_px, True)
        shift_px = self._velocity_px_s * span_s
        warp = np.array([[1, 0, shift_px.real], [0, 1, shift_px.imag], [0, 0, 1]])
        return PictureStep(observation.time_s, span_s, warp, abs(shift_px), False)

    def correct(self, error_px: complex, span_s: float) -> None:
        """Things went this much further in the last step than the picture's speed foretold."""
        self._velocity_px_s += error_px / max(span_s, _SHIFT_MEMORY_S)
