"""A pinhole camera on the boat."""

from dataclasses import dataclass

import numpy as np

from pondsim.boat import TrueBoatState
from pondsim.world import CANOPY_SHARE, SimulatedPond

_OBLIQUE_TILT_DEG = 50.0
_LOST_DIP = 0.1
_CLEAR_DIP = 0.16
"""Between these two, which are about ten and six camera heights away, the bottom fades out of the lamp's reach."""
_MARGIN_M = 0.2
"""More than half of anything that lies on the bottom."""


@dataclass(frozen=True)
class Camera:
    """The lens and the mounting of a simulated camera."""

    name: str = "port"
    width_px: int = 640
    height_px: int = 360
    hfov_deg: float = 70.0
    tilt_deg: float = 0.0
    yaw_deg: float = 0.0
    forward_m: float = -1.2
    starboard_m: float = -0.3

    @property
    def oblique(self) -> bool:
        """Whether it is tilted so far that it may see the horizon."""
        return abs(self.tilt_deg) > _OBLIQUE_TILT_DEG


def _rotate(a: np.ndarray, b: np.ndarray, angle_rad: float) -> tuple[np.ndarray, np.ndarray]:
    """Turn two perpendicular axes in their plane, `a` towards `b`."""
    cos = np.cos(angle_rad)
    sin = np.sin(angle_rad)
    return cos * a + sin * b, cos * b - sin * a


class CameraView:
    """One camera's view of the pond at one moment. Pixel coordinates run from 0 to the picture's width and height."""

    def __init__(self, camera: Camera, state: TrueBoatState, pond: SimulatedPond) -> None:
        self.camera = camera
        self.pond = pond
        self._rise_m = state.rise_m
        self.size_px = np.array([camera.width_px, camera.height_px])
        self._focal_px = camera.width_px / 2 / np.tan(np.radians(camera.hfov_deg) / 2)
        east, north, up = np.eye(3)
        bow, starboard = _rotate(north, east, state.heading_rad)
        self.position_m = state.antenna_m + (camera.forward_m * bow + camera.starboard_m * starboard)[:2]
        bow, up = _rotate(bow, up, state.pitch_rad)
        up, starboard = _rotate(up, starboard, state.roll_rad)
        top, right = _rotate(bow, starboard, np.radians(camera.yaw_deg))
        axis, top = _rotate(-up, top, np.radians(camera.tilt_deg))
        self._axes = np.array([right, -top, axis])

    def height_m(self, points_m: np.ndarray) -> np.ndarray:
        """How far the bottom lies below this camera."""
        return self.pond.height_m(points_m) + self._rise_m

    def _seen_m(self, points_m: np.ndarray) -> np.ndarray:
        """Points of the bottom to the camera's right, downwards in its picture, and along its axis."""
        offsets_m = np.concatenate([points_m - self.position_m, -self.height_m(points_m)[..., None]], axis=-1)
        return np.asarray(offsets_m @ self._axes.T)

    def _rays(self, pixels: np.ndarray) -> np.ndarray:
        flat = (pixels - self.size_px / 2) / self._focal_px
        return np.asarray(np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1) @ self._axes)

    def project(self, points_m: np.ndarray) -> np.ndarray:
        """The pixels of points on the bottom."""
        seen = self._seen_m(points_m)
        return self._focal_px * seen[..., :2] / np.maximum(seen[..., 2:], 1e-3) + self.size_px / 2

    def cast(self, pixels: np.ndarray, canopy: bool = False) -> np.ndarray:
        """Where the rays through these pixels meet the bottom, or the top of the weed."""
        rays = self._rays(pixels)
        spread = rays[..., :2] / np.maximum(-rays[..., 2:], _LOST_DIP)
        if canopy:
            spread *= 1 - CANOPY_SHARE
        points_m = self.position_m + 0 * spread
        for _ in range(4):
            points_m = self.position_m + spread * self.height_m(points_m)[..., None]
        return points_m

    def holds(self, pixels: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce((pixels >= 0) & (pixels < self.size_px), axis=-1)

    def reach(self, pixels: np.ndarray) -> np.ndarray:
        """The share of the bottom that shows at these pixels: 1 nearby, and 0 far off and above the horizon."""
        if not self.camera.oblique:
            return np.ones(pixels.shape[:-1])
        return np.asarray(np.clip((-self._rays(pixels)[..., 2] - _LOST_DIP) / (_CLEAR_DIP - _LOST_DIP), 0, 1))

    def hidden(self, pixels: np.ndarray) -> np.ndarray:
        """Whether the bottom at these pixels has half faded, or weed stands between it and the camera."""
        faded = self.reach(pixels) < 0.5
        if not self.pond.settings.weed_share:
            return faded
        return np.asarray(faded | (self.pond.weediness(self.cast(pixels, canopy=True)) > 0))

    def bounds_m(self, margin_m: float) -> tuple[np.ndarray, np.ndarray]:
        """The south-west and north-east corners of a box round the footprint."""
        corners_m = self.cast(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.size_px)
        return corners_m.min(axis=0) - margin_m, corners_m.max(axis=0) + margin_m

    def near(self, points_m: np.ndarray) -> np.ndarray:
        """The indices of the points at which a crab might show."""
        low, high = self.bounds_m(_MARGIN_M)
        indices = np.flatnonzero(((points_m > low) & (points_m < high)).all(axis=1))
        if not self.camera.oblique:
            return indices
        # The box round so long a footprint also takes in bottom beside the camera and behind it.
        seen_m = self._seen_m(points_m[indices])
        edges_m = seen_m[:, 2:] * self.size_px / 2 / self._focal_px + _MARGIN_M
        return indices[(np.abs(seen_m[:, :2]) < edges_m).all(axis=1) & (seen_m[:, 2] > 0.75 * _MARGIN_M)]

    def place(self, outline: np.ndarray, centre_m: np.ndarray, size_m: float, facing_rad: float) -> np.ndarray:
        """The pixels of an outline (x right, y down, in units of `size_m`) that lies on the bottom."""
        right, up = _rotate(np.array([1, 0]), np.array([0, 1]), facing_rad)
        return self.project(centre_m + size_m * outline @ np.array([right, -up]))
