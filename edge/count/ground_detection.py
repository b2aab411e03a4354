"""From a box to the crab's centre and size on the ground, also where the picture's edge cuts it."""

from dataclasses import dataclass

import numpy as np

from edge.count.observation import FrameObservation
from edge.count.odometry import OdometryStep
from edge.count.pictures import Crop, crop

_CUT_WITHIN = 0.008
"""Of the picture. A box that ends this near the edge is taken to be cut by it."""
_CENTRE_ERRORS = (0.06, 0.2, 0.9)
"""In crab sizes, for a whole box, one cut along one axis, and one cut along both."""


@dataclass(frozen=True)
class GroundDetection:
    """A crab in one frame. Lengths are on that frame's ground."""

    step: OdometryStep
    point: complex
    size: float
    cuts: int
    off_centre: float
    crop: Crop | None
    contrast: float
    """As `Visibility.contrast_of` gives it."""

    @property
    def variance(self) -> float:
        return (_CENTRE_ERRORS[self.cuts] * self.size) ** 2


def project_to_ground(
    xyxy: np.ndarray, observation: FrameObservation, step: OdometryStep, least_size: float = 0.0
) -> GroundDetection:
    """A cut box is extended outwards, taking the crab to be as long as it is wide, and at least of `least_size`.

    The middle of a cut box is always inside the picture, even where the middle of its crab is not.
    """
    size_px = np.array(observation.size_px)
    geometry = step.geometry
    middle_px = (xyxy[:2] + xyxy[2:]) / 2
    sides_px = xyxy[2:] - xyxy[:2]
    here, right, below = geometry.to_ground((middle_px + np.array([[0, 0], [1, 0], [0, 1]])) / size_px)
    # Pixels per unit of ground along each axis, as a round thing on the bottom would span them.
    across = right - here
    down = below - here
    scales = np.array([abs(down), abs(across)]) / max(abs((across.conjugate() * down).imag), 1e-12)
    size = float((sides_px / scales).max())

    cut_low, cut_high = np.array([xyxy[:2], size_px - xyxy[2:]]) <= _CUT_WITHIN * size_px.max()
    whole = max(size, least_size)
    centre = (middle_px + (whole * scales - sides_px) / 2 * (cut_high.astype(int) - cut_low)) / size_px
    return GroundDetection(
        step,
        point=complex(geometry.to_ground(centre)),
        size=size,
        cuts=int((cut_low | cut_high).sum()),
        off_centre=float(np.hypot(*(centre - 0.5))),
        crop=None if observation.picture is None else crop(observation.picture, xyxy),
        contrast=observation.visibility.contrast_of(xyxy / (observation.size_px * 2)),
    )
