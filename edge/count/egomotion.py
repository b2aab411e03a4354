"""The camera's own motion, from points of the bottom that were matched between two frames."""

from dataclasses import dataclass

import numpy as np

from edge.count.geometry import Geometry, Motion
from edge.count.motion import Matches

_LEAST_DIP = 0.12
"""About 7° below the horizon. A flatter ray may not meet the bottom at all."""
_MIN_POINTS = 8
_RIDGE = 1e-9 * np.eye(8)
"""Points that lie in one line must not make the fit singular."""


@dataclass(frozen=True)
class EgoMotion:
    """A camera's motion between two frames, in units of its height."""

    motion: Motion
    rise: float
    """How far it rose. A camera that is tilted further than thought seems to sink as it goes where it looks."""


def fit_egomotion(matches: Matches, earlier: Geometry, later: Geometry) -> EgoMotion | None:
    """None where too few of the points are on bottom that is near enough to measure by."""
    dips = np.minimum(earlier.dip(matches.before), later.dip(matches.after))
    near = dips > _LEAST_DIP
    if np.count_nonzero(near) < _MIN_POINTS:
        return None
    before = earlier.to_ground(matches.before)
    after = later.to_ground(matches.after)
    # On the ground, an error of a pixel or of a degree of pitch grows as 1 / dip².
    weights = near * (dips * dips) ** 2
    motion = Motion.fit(before, after, weights)
    return EgoMotion(motion, _rise(before, motion(after), motion.shift, weights))


def _rise(before: np.ndarray, moved: np.ndarray, shift: complex, weights: np.ndarray) -> float:
    """The change of scale, fitted together with all else that can bend the picture of a plane."""
    ahead = shift / abs(shift) if shift else 1j
    terms = np.empty((8, len(moved)), complex)
    terms[0] = moved
    terms[1] = 1j * moved  # what the rigid fit left of the turn and the shift
    terms[2] = 1
    terms[3] = 1j
    terms[4] = moved * moved.real  # a change of roll or pitch
    terms[5] = moved * moved.imag
    terms[6] = ahead * moved.real  # a slope, since nearer bottom passes faster
    terms[7] = ahead * moved.imag
    weighted = (terms * (weights / weights.sum())).view(float)
    return float(np.linalg.solve(weighted @ terms.view(float).T + _RIDGE, weighted @ (before - moved).view(float))[0])
