"""Checking a camera's settings against the way the bottom moves through its picture."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from crabcore.translation import tr
from edge.camera.geometry import CameraGeometry
from edge.camera.settings import CameraSettings
from edge.count.egomotion import EgoMotion
from edge.nav.heading import OPPOSITE_DEG

_EVIDENCE_M = 5.0
_STRAIGHT_SHARE = 0.8
"""Of the evidence, which must point one way."""
_LONGEST_ASTERN_M = 9.0
"""A boat with no compass is believed to go this much further astern than ahead, as when it backs off the bank."""
_YAW_MEMORY_M = 30.0
"""So that a camera which is knocked round late in a trip is still noticed."""
_YAW_TOLERANCE_DEG = 30.0
"""Wide, since wind pushes a boat sideways."""
_TILT_TOLERANCES_DEG = (3.0, 8.0)
_WIDTH_TOLERANCE = 0.06
_MAX_TILT_DEG = 85.0
"""A little past the setting's limit, which a camera that is set to it may truly be."""
_HEIGHT_TOLERANCE = 0.25
_SOUNDER_TOLERANCE = 0.15


@dataclass
class _Evidence:
    """Sums over the travel since the mount was last judged."""

    path_m: float = 0.0
    bearing_m: complex = 0j
    """Its phase is the camera's yaw."""
    onward_m: float = 0.0
    """Towards the top of the picture or its bottom."""
    onward: float = 0.0
    """The same in camera heights, as is `sink`."""
    sink: float = 0.0


class MountEstimator:
    """An estimator of the camera's yaw and tilt. It keeps the settings until the picture contradicts them."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self.yaw_deg = settings.yaw_deg
        self.tilt_deg = settings.tilt_deg
        self._evidence = _Evidence()
        self._net_bearing_m = 0j
        """Over the trip, as if the boat always went bow first. Going astern takes away from it."""
        self._height = _MeanRatio()
        self._sounder = _MeanRatio()

    def travel(self, step_m: complex, ego: EgoMotion, geometry: CameraGeometry, astern: bool | None) -> None:
        """`step_m` is to starboard + i forward. `astern` is None with a compass, which leaves no doubt of the bow."""
        shift = ego.motion.shift
        evidence = self._evidence
        if not shift:
            return
        bearing_m = shift / abs(shift) * step_m.conjugate()
        evidence.path_m += abs(step_m)
        evidence.bearing_m += bearing_m
        if astern is not None:
            self._net_bearing_m += -bearing_m if astern else bearing_m
        # Tilted further than thought, the camera moves into its picture, and points spread sideways.
        # A sloping bottom does not do that. It shows only where the tilt is along the direction of travel.
        onward = (step_m * cmath.exp(1j * math.radians(self.yaw_deg))).imag
        sign = math.copysign(1, onward)
        evidence.sink += sign * (ego.lean.imag * shift.imag - ego.rise)
        evidence.onward += sign * shift.imag
        evidence.onward_m += abs(onward)
        if evidence.path_m >= _EVIDENCE_M:
            self._judge_tilt(geometry)
            self._judge_yaw(compass=astern is None)
            self._evidence = _Evidence()

    def _judge_yaw(self, compass: bool) -> None:
        bearing_m = self._evidence.bearing_m if compass else self._net_bearing_m
        yaw_deg = math.degrees(cmath.phase(bearing_m))
        off_deg = abs(math.remainder(yaw_deg - self._settings.yaw_deg, 360))
        if compass and abs(bearing_m) <= _STRAIGHT_SHARE * self._evidence.path_m:
            return
        # With no compass, a camera that is the wrong way round looks just like a boat that goes astern.
        needed_m = _LONGEST_ASTERN_M if off_deg > OPPOSITE_DEG and not compass else _STRAIGHT_SHARE * _EVIDENCE_M
        contradicted = off_deg > _YAW_TOLERANCE_DEG and abs(bearing_m) > needed_m
        self.yaw_deg = yaw_deg if contradicted else self._settings.yaw_deg
        self._net_bearing_m /= max(1, abs(self._net_bearing_m) / _YAW_MEMORY_M)

    def _judge_tilt(self, geometry: CameraGeometry) -> None:
        evidence = self._evidence
        if evidence.onward_m < _STRAIGHT_SHARE * evidence.path_m or evidence.onward < 1:
            return
        error_deg = math.degrees(math.atan(evidence.sink / evidence.onward))
        # The strip's width is out by the error times the distance of its bottom, in camera heights.
        tolerance_deg = np.clip(math.degrees(_WIDTH_TOLERANCE / max(abs(geometry.centre), 1e-3)), *_TILT_TOLERANCES_DEG)
        if abs(error_deg) > tolerance_deg:
            tilt_deg = float(np.clip(self.tilt_deg + error_deg, -_MAX_TILT_DEG, _MAX_TILT_DEG))
            contradicted = abs(tilt_deg - self._settings.tilt_deg) > tolerance_deg
            self.tilt_deg = tilt_deg if contradicted else self._settings.tilt_deg

    def compare_height(self, path_m: float, measured_m: float, sounded_m: float | None) -> None:
        self._height.add(path_m, measured_m, self._settings.height_m)
        if sounded_m is not None:
            self._sounder.add(path_m, measured_m, sounded_m)

    def contradictions(self) -> list[str]:
        settings = self._settings
        found = []
        if self._height.differs(_HEIGHT_TOLERANCE):
            found.append(
                tr(
                    "height_m is {setting:g}, but the picture shows {seen:.2f} m",
                    setting=settings.height_m,
                    seen=self._height.mean(),
                )
            )
        if self._sounder.differs(_SOUNDER_TOLERANCE):
            found.append(
                tr(
                    "hfov_deg or below_sounder_m is wrong: the picture shows {share:.0%} "
                    "of the height that the sounder gives",
                    share=self._sounder.ratio(),
                )
            )
        for key, setting, seen in (
            ("yaw_deg", settings.yaw_deg, self.yaw_deg),
            ("tilt_deg", settings.tilt_deg, self.tilt_deg),
        ):
            if seen != setting:
                found.append(
                    tr("{key} is {setting:g}, but the picture shows {seen:.0f}", key=key, setting=setting, seen=seen)
                )
        return [tr("camera {name}: {text}; the measurement was used", name=settings.name, text=text) for text in found]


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
