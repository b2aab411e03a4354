"""Between a camera's picture and its ground. Picture points are shares of the width and height."""

import cmath
import copy
import math
from dataclasses import dataclass

import numpy as np

_FURTHEST_RAY_DEG = 60.0
"""From straight down. Beyond this, a tilted camera sees the bottom too obliquely to count on."""
_NEAR_BAND_DEG = 20.0
"""A camera that looks nearly level sees little that is so steep. It counts on this much of its picture's near side."""
_GRAZING_RAY_DEG = 78.0
_PAST_AXIS_DEG = 5.0
"""That band ends at the grazing ray, and no further than this past the middle of the picture."""
_EDGE_MARGIN = 0.015
"""Of the width. The counting zone stops short of the edge, where less than half of a crab would show."""


@dataclass(frozen=True)
class GroundMotion:
    """A camera's rigid motion over the bottom: where it is now, on the ground that it had earlier.

    `turn_rad` is anticlockwise.
    """

    shift: complex = 0j
    turn_rad: float = 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Map points from the camera's ground now to its earlier ground."""
        return self.shift + cmath.exp(1j * self.turn_rad) * points

    def then(self, later: "GroundMotion") -> "GroundMotion":
        """Compose this motion with the one that follows it."""
        return GroundMotion(self.shift + cmath.exp(1j * self.turn_rad) * later.shift, self.turn_rad + later.turn_rad)

    def matrix(self) -> np.ndarray:
        cos = math.cos(self.turn_rad)
        sin = math.sin(self.turn_rad)
        return np.array([[cos, -sin, self.shift.real], [sin, cos, self.shift.imag], [0, 0, 1]])

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray, weights: np.ndarray | None = None) -> "GroundMotion":
        """Fit a motion by least squares, to the same points of the bottom on the earlier ground and the later."""
        shares = np.full(len(before), 1 / len(before)) if weights is None else weights / weights.sum()
        centre_before = complex(shares @ before)
        centre_after = complex(shares @ after)
        turn_rad = cmath.phase(np.vdot(after - centre_after, shares * (before - centre_before)))
        return cls(centre_before - cmath.exp(1j * turn_rad) * centre_after, turn_rad)


class CameraGeometry:
    """The projection of a pinhole camera over flat ground.

    Ground points are right + i ahead, in camera heights from straight below the camera.
    """

    def __init__(self, hfov_deg: float, tilt_deg: float, size_px: tuple[int, int]) -> None:
        self.tilt_deg = tilt_deg
        self.size_px = size_px
        tilt = math.radians(tilt_deg)
        aspect = size_px[0] / size_px[1]
        half_width = math.tan(math.radians(hfov_deg) / 2)
        half_height = half_width / aspect
        to_ray = np.array([[2 * half_width, 0, -half_width], [0, -2 * half_height, half_height], [0, 0, 1]])
        tilted = np.array([[1, 0, 0], [0, math.cos(tilt), math.sin(tilt)], [0, -math.sin(tilt), math.cos(tilt)]])
        self.picture_to_ground = tilted @ to_ray

        def row_at(ray_deg: float) -> float:
            return 0.5 - math.tan(math.radians(np.clip(ray_deg - tilt_deg, -89, 89))) / half_height / 2

        furthest_deg = _furthest_ray_deg(abs(tilt_deg), math.degrees(math.atan(half_height)))
        top = max(0.0, row_at(furthest_deg))
        bottom = min(1.0, row_at(-furthest_deg))
        self.view_xyxy = np.array([0, top, 1, bottom])
        self.zone_xyxy = self.view_xyxy + _EDGE_MARGIN * np.array([1, aspect, -1, -aspect]) * min(1, 4 / aspect)
        x1, y1, x2, y2 = self.zone_xyxy
        self.corners = self.to_ground(np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]]))
        self.centre = complex(self.corners.mean())
        self.short_side = min(self.extent(1), self.extent(1j))
        across = 1j * (self.corners - np.roll(self.corners, 1))
        self._normals = [complex(each / abs(each) / self.extent(each)) for each in across]
        """Of the zone's sides, each divided by the zone's width across that side."""

    def with_attitude(self, roll_deg: float, pitch_deg: float, yaw_deg: float) -> "CameraGeometry":
        """The same camera on a boat that leans: starboard down and bow up are positive, as in MAVLink.

        Only the projection changes. The zone and its measures stay those of the level camera.
        """
        if not roll_deg and not pitch_deg:
            return self
        roll = cmath.exp(1j * math.radians(roll_deg))
        pitch = cmath.exp(1j * math.radians(pitch_deg))
        yaw = cmath.exp(1j * math.radians(yaw_deg))
        # The boat's axes are starboard, forward and down.
        to_boat = np.array([[yaw.real, yaw.imag, 0], [-yaw.imag, yaw.real, 0], [0, 0, 1]])
        rolled = np.array([[roll.real, 0, -roll.imag], [0, 1, 0], [roll.imag, 0, roll.real]])
        pitched = np.array([[1, 0, 0], [0, pitch.real, pitch.imag], [0, -pitch.imag, pitch.real]])
        heeled = copy.copy(self)
        heeled.picture_to_ground = to_boat.T @ pitched @ rolled @ to_boat @ self.picture_to_ground
        return heeled

    def in_view(self, boxes_xyxy: np.ndarray) -> np.ndarray:
        """Which boxes, in pixels, reach the rows that count. One that lies wholly beyond is too far off to place."""
        top, bottom = self.view_xyxy[1::2] * self.size_px[1]
        return np.asarray((boxes_xyxy[:, 3] >= top) & (boxes_xyxy[:, 1] <= bottom))

    def dip(self, points: np.ndarray) -> np.ndarray:
        """How far each point's ray descends for a unit along the camera's axis. It is 0 at the horizon."""
        return np.asarray(points @ self.picture_to_ground[2, :2] + self.picture_to_ground[2, 2])

    def to_ground(self, points: np.ndarray) -> np.ndarray:
        rays = points @ self.picture_to_ground[:, :2].T + self.picture_to_ground[:, 2]
        return (rays[..., 0] + 1j * rays[..., 1]) / np.maximum(rays[..., 2], 1e-3)

    def extent(self, direction: complex) -> float:
        """How far the counting zone reaches along a direction."""
        return float(np.ptp((self.corners * cmath.exp(-1j * cmath.phase(direction))).real))

    def longest_chord(self, direction: complex) -> float:
        """How far the counting zone can move in a direction and still overlap where it was."""
        heading = cmath.exp(-1j * cmath.phase(direction))
        return 1 / max(abs((normal * heading).real) for normal in self._normals)

    def travel(self, motion: GroundMotion) -> float:
        """How far the bottom has moved through the picture."""
        return float(np.abs(motion(self.corners) - self.corners).mean())


def _furthest_ray_deg(tilt_deg: float, half_vfov_deg: float) -> float:
    nearest_deg = tilt_deg - half_vfov_deg
    band_end_deg = min(nearest_deg + _NEAR_BAND_DEG, tilt_deg + _PAST_AXIS_DEG, _GRAZING_RAY_DEG)
    # However narrow the lens, the nearest quarter of the picture counts.
    return max(_FURTHEST_RAY_DEG, band_end_deg, nearest_deg + half_vfov_deg / 2)
