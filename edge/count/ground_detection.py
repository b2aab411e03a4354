"""From a box to the crab's centre and size on the ground, also where the picture's edge cuts it."""

from dataclasses import dataclass

import numpy as np

from edge.count.observation import FrameObservation
from edge.count.odometry import OdometryStep
from edge.count.pictures import Crop, crop

_CUT_WITHIN = 0.008
"""Of the picture. A box that ends this near the edge is taken to be cut by it."""
_MOST_FLATNESS = 3.0
_CENTRE_ERRORS = (0.06, 0.2, 0.9)
"""In crab sizes, for a whole box, one cut along one axis, and one cut along both."""


@dataclass(frozen=True)
class PlacedDetection:
    """A crab in one frame, as a centre and a size on the plane on which it is tracked."""

    point: complex
    size: float
    cuts: int
    off_centre: float
    crop: Crop | None
    flatness: float
    """How many times more the plane is squeezed from top to bottom here than from side to side."""

    @property
    def variance(self) -> float:
        return (_CENTRE_ERRORS[self.cuts] * self.size) ** 2


@dataclass(frozen=True)
class GroundDetection(PlacedDetection):
    """A crab on one frame's ground."""

    step: OdometryStep
    contrast: float
    """As `Visibility.contrast_of` gives it."""


def place_in_picture(xyxy: np.ndarray, observation: FrameObservation) -> PlacedDetection:
    """For a camera of which nothing is known. The plane is the picture's, as x + i y in pixels."""
    centre, size, cuts = _completed(xyxy, observation.size_px, np.ones(2), 0.0)
    point = complex(*centre * observation.size_px)
    width_px, height_px = xyxy[2:] - xyxy[:2]
    flatness = 1.0 if cuts else float(np.clip(width_px / height_px, 1, _MOST_FLATNESS))
    return PlacedDetection(point, size, cuts, float(np.hypot(*(centre - 0.5))), _crop(observation, xyxy), flatness)


def project_to_ground(
    xyxy: np.ndarray, observation: FrameObservation, step: OdometryStep, least_size: float = 0.0
) -> GroundDetection:
    """A crab that the picture's edge cuts is taken to be at least of `least_size`."""
    geometry = step.geometry
    middle_px = (xyxy[:2] + xyxy[2:]) / 2
    here, right, below = geometry.to_ground((middle_px + np.array([[0, 0], [1, 0], [0, 1]])) / observation.size_px)
    # Pixels per unit of ground along each axis, as a round thing on the bottom would span them.
    across = right - here
    down = below - here
    scales = np.array([abs(down), abs(across)]) / max(abs((across.conjugate() * down).imag), 1e-12)
    centre, size, cuts = _completed(xyxy, observation.size_px, scales, least_size)
    return GroundDetection(
        point=complex(geometry.to_ground(centre)),
        size=size,
        cuts=cuts,
        off_centre=float(np.hypot(*(centre - 0.5))),
        crop=_crop(observation, xyxy),
        flatness=1.0,
        step=step,
        contrast=observation.visibility.contrast_of(xyxy / (observation.size_px * 2)),
    )


def _completed(
    xyxy: np.ndarray, picture_px: tuple[int, int], scales: np.ndarray, least_size: float
) -> tuple[np.ndarray, float, int]:
    """The crab's centre in shares of the picture, its size, and the number of axes along which its box is cut.

    A cut box is extended outwards, taking the crab to be as long as it is wide. The middle of a cut box is always
    inside the picture, even where the middle of its crab is not.
    """
    size_px = np.array(picture_px)
    middle_px = (xyxy[:2] + xyxy[2:]) / 2
    sides_px = xyxy[2:] - xyxy[:2]
    size = float((sides_px / scales).max())
    cut_low, cut_high = np.array([xyxy[:2], size_px - xyxy[2:]]) <= _CUT_WITHIN * size_px.max()
    whole = max(size, least_size)
    centre = (middle_px + (whole * scales - sides_px) / 2 * (cut_high.astype(int) - cut_low)) / size_px
    return centre, size, int((cut_low | cut_high).sum())


def _crop(observation: FrameObservation, xyxy: np.ndarray) -> Crop | None:
    return None if observation.picture is None else crop(observation.picture, xyxy)
