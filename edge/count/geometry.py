"""Between a camera's picture and its ground. Picture points are shares of the width and height."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

_FURTHEST_RAY_DEG = 60.0
"""From straight down. Beyond this, a tilted camera sees the bottom too obliquely to count on."""
_NEAR_BAND_DEG, _GRAZING_RAY_DEG = 20.0, 78.0
"""A camera that looks nearly level sees nothing steeper. It counts on this much of its picture, up to this ray."""
_EDGE_MARGIN = 0.015
"""Of the width. The counting zone stops short of the edge, where less than half of a crab would show."""


@dataclass(frozen=True)
class Motion:
    """Where a camera is now, on the ground that it had earlier. `turn_rad` is anticlockwise."""

    shift: complex = 0j
    turn_rad: float = 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """From the camera's ground now to its earlier ground."""
        return self.shift + cmath.exp(1j * self.turn_rad) * points

    def then(self, later: "Motion") -> "Motion":
        return Motion(self.shift + cmath.exp(1j * self.turn_rad) * later.shift, self.turn_rad + later.turn_rad)

    def matrix(self) -> np.ndarray:
        cos, sin = math.cos(self.turn_rad), math.sin(self.turn_rad)
        return np.array([[cos, -sin, self.shift.real], [sin, cos, self.shift.imag], [0, 0, 1]])

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> "Motion":
        """By least squares, from the same points of the bottom on the earlier ground and the later."""
        turn_rad = cmath.phase(np.vdot(after - after.mean(), before - before.mean()))
        return cls(complex(before.mean() - cmath.exp(1j * turn_rad) * after.mean()), turn_rad)


class Geometry:
    def __init__(self, hfov_deg: float, tilt_deg: float, size_px: tuple[int, int]) -> None:
        self.tilt_deg, self.size_px = tilt_deg, size_px
        tilt, aspect = math.radians(tilt_deg), size_px[0] / size_px[1]
        half_width = math.tan(math.radians(hfov_deg) / 2)
        half_height = half_width / aspect
        to_ray = np.array([[2 * half_width, 0, -half_width], [0, -2 * half_height, half_height], [0, 0, 1]])
        tilted = np.array([[1, 0, 0], [0, math.cos(tilt), math.sin(tilt)], [0, -math.sin(tilt), math.cos(tilt)]])
        self.picture_to_ground = tilted @ to_ray

        def row_at(ray_deg: float) -> float:
            return 0.5 - math.tan(math.radians(np.clip(ray_deg - tilt_deg, -89, 89))) / half_height / 2

        nearest_deg = abs(tilt_deg) - math.degrees(math.atan(half_height))
        furthest_deg = float(np.clip(nearest_deg + _NEAR_BAND_DEG, _FURTHEST_RAY_DEG, _GRAZING_RAY_DEG))
        top, bottom = max(0.0, row_at(furthest_deg)), min(1.0, row_at(-furthest_deg))
        self.view_xyxy = np.array([0, top, 1, bottom])
        self.zone_xyxy = self.view_xyxy + _EDGE_MARGIN * np.array([1, aspect, -1, -aspect]) * min(1, 4 / aspect)
        self.corners = self.to_ground(self.zone_xyxy[[[0, 1], [2, 1], [2, 3], [0, 3]]])
        self.centre = complex(self.corners.mean())
        self.short_side = min(self.extent(1), self.extent(1j))

    def to_ground(self, points: np.ndarray) -> np.ndarray:
        rays = points @ self.picture_to_ground[:, :2].T + self.picture_to_ground[:, 2]
        return (rays[..., 0] + 1j * rays[..., 1]) / np.maximum(rays[..., 2], 1e-3)

    def extent(self, direction: complex) -> float:
        """How far the counting zone reaches along a direction."""
        return float(np.ptp((self.corners * cmath.exp(-1j * cmath.phase(direction))).real))

    def travel(self, motion: Motion) -> float:
        """How far the bottom has moved through the picture."""
        return float(np.abs(motion(self.corners) - self.corners).mean())
