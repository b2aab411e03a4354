"""Checking a camera's settings against the way the bottom moves through its picture."""

import cmath
import math

import numpy as np

from edge.count.geometry import Motion
from edge.count.settings import CameraSettings

_EVIDENCE_M = 5.0
_YAW_TOLERANCE_DEG = 30.0
"""Wide, since wind pushes a boat sideways."""
_TILT_TOLERANCE_DEG = 8.0
_HEIGHT_TOLERANCE = 0.25
_SOUNDER_TOLERANCE = 0.15


class Mount:
    """The yaw and tilt in use: the settings, until the picture contradicts them."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self.yaw_deg, self.tilt_deg = settings.yaw_deg, settings.tilt_deg
        self._path_m, self._bearing_m = 0.0, 0j
        self._spread, self._spread_weight = 0.0, 0.0
        self._height, self._sounder = _MeanRatio(), _MeanRatio()

    def travel(self, step_m: complex, motion: Motion, before: np.ndarray, after: np.ndarray) -> None:
        """`step_m` is to starboard + i forward. `before` and `after` are the matched points on the ground."""
        if not motion.shift:
            return
        ahead = motion.shift / abs(motion.shift)
        self._path_m += abs(step_m)
        self._bearing_m += ahead * step_m.conjugate()
        # Tilted further than thought, the camera moves into its picture, and points spread sideways.
        # A sloping bottom does not do that. It shows only where the tilt is along the direction of travel.
        across_before, across_after = ((points - points.mean()).real for points in (before, after))
        if abs(ahead.imag) > 0.9 and abs(motion.turn_rad) < 0.1 * abs(motion.shift):
            self._spread += float(across_before @ (across_after - across_before)) * ahead.imag
            self._spread_weight += float(across_before @ across_before) * abs(motion.shift)
        if self._path_m >= _EVIDENCE_M:
            self._conclude()

    def _conclude(self) -> None:
        yaw_deg = math.degrees(cmath.phase(self._bearing_m))
        if abs(self._bearing_m) > 0.8 * self._path_m:
            contradicted = abs(math.remainder(yaw_deg - self._settings.yaw_deg, 360)) > _YAW_TOLERANCE_DEG
            self.yaw_deg = yaw_deg if contradicted else self._settings.yaw_deg
        if self._spread_weight > 10:
            tilt_deg = float(
                np.clip(self.tilt_deg + math.degrees(math.atan(self._spread / self._spread_weight)), -80, 80)
            )
            if abs(tilt_deg - self.tilt_deg) > _TILT_TOLERANCE_DEG:
                contradicted = abs(tilt_deg - self._settings.tilt_deg) > _TILT_TOLERANCE_DEG
                self.tilt_deg = tilt_deg if contradicted else self._settings.tilt_deg
        self._path_m, self._bearing_m, self._spread, self._spread_weight = 0.0, 0j, 0.0, 0.0

    def compare_height(self, path_m: float, measured_m: float, sounded_m: float | None) -> None:
        self._height.add(path_m, measured_m, self._settings.height_m)
        if sounded_m is not None:
            self._sounder.add(path_m, measured_m, sounded_m)

    def contradictions(self) -> list[str]:
        settings, found = self._settings, []
        if self._height.differs(_HEIGHT_TOLERANCE):
            found.append(f"height_m is {settings.height_m:g}, but the picture shows {self._height.mean():.2f} m")
        if self._sounder.differs(_SOUNDER_TOLERANCE):
            found.append(
                f"hfov_deg or below_sounder_m is wrong: the picture shows {self._sounder.ratio():.0%} "
                "of the height that the sounder gives"
            )
        if self.yaw_deg != settings.yaw_deg:
            found.append(f"yaw_deg is {settings.yaw_deg:g}, but the picture shows {self.yaw_deg:.0f}")
        if self.tilt_deg != settings.tilt_deg:
            found.append(f"tilt_deg is {settings.tilt_deg:g}, but the picture shows {self.tilt_deg:.0f}")
        return [f"camera {settings.name}: {text}; the measurement was used" for text in found]


class _MeanRatio:
    """A measurement against a reference, averaged along the boat's path."""

    def __init__(self) -> None:
        self._path_m = self._measured = self._reference = 0.0

    def add(self, path_m: float, measured: float, reference: float) -> None:
        self._path_m += path_m
        self._measured += path_m * measured
        self._reference += path_m * reference

    def mean(self) -> float:
        return self._measured / self._path_m

    def ratio(self) -> float:
        return self._measured / self._reference

    def differs(self, tolerance: float) -> bool:
        return self._path_m >= _EVIDENCE_M / 2 and self._reference > 0 and abs(self.ratio() - 1) > tolerance
