"""Which bottom has been looked at, on a small grid that is fixed to the bottom and scrolls along with the camera.

A cell gathers looks and exposure while it is in the picture, and is settled as it leaves. Effort and sightings
are both read from this one grid, so whatever bottom is left out, its crabs are left out with it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from edge.camera.geometry import CameraGeometry, GroundMotion
from edge.count.chance import exposure_of

_CELLS_ACROSS_RADIUS = 40
_FULL_LOOK = 0.2
"""Bottom counts once it has been clear for this share of its way across the picture's short side."""
_MASK_PX = 256


@dataclass(frozen=True)
class SettledPatch:
    """A patch of bottom that has just left the picture. Areas are in square camera heights."""

    centre: complex
    """On the camera's ground."""
    passed: float = 0.0
    searched: float = 0.0
    """What of it was credited."""
    effective: float = 0.0
    """That, times its chance of detection."""


@dataclass(frozen=True)
class CoverageCell:
    """The coverage of one point of the bottom."""

    looks: float
    exposure: float
    judged: bool
    """Whether it has left the picture after a full look, so that its tracks are due."""
    credited: bool


class CoverageGrid:
    """A grid of how well the bottom round one camera has been seen, for as long as its motion is known.

    Coverage is counted in looks: one look is a set share of the bottom's way across the picture.
    `chance` turns exposures into chances of detection.
    """

    def __init__(self, geometry: CameraGeometry, chance: Callable[[np.ndarray], np.ndarray]) -> None:
        self._geometry = self._frame = geometry
        self._chance = chance
        self._cell = float(np.abs(geometry.corners - geometry.centre).max()) / _CELLS_ACROSS_RADIUS
        # Credited bottom is remembered for another picture's radius. Coming back from further is a new pass.
        self._side = 4 * _CELLS_ACROSS_RADIUS
        self._passes, self._looks, self._exposures = np.zeros((3, self._side, self._side), np.float32)
        """Looks whatever the frame showed; looks at clear bottom; and what those were worth for finding a crab."""
        self._passed, self._judged, self._credited = np.zeros((3, self._side, self._side), bool)
        self._view = _mask(geometry.view_xyxy)
        self._zone = _mask(geometry.zone_xyxy)
        self._corner = 0j
        self.camera = GroundMotion()
        """From the camera's ground now to the fixed ground."""
        self._scroll()

    def weight(self, motion: GroundMotion) -> float:
        """What a frame is worth, up to one full look. It goes by travel, so the frame rate does not matter."""
        return min(1.0, self._geometry.travel(motion) / (_FULL_LOOK * self._geometry.short_side))

    def move(self, motion: GroundMotion, geometry: CameraGeometry) -> None:
        """`geometry` is the new frame's, with the boat's roll and pitch."""
        self.camera = self.camera.then(motion)
        self._frame = geometry

    def settle(self, everything: bool = False) -> SettledPatch | None:
        """Credit the bottom that has left the picture, where a crab would probably have been found."""
        due = (self._passes >= 1) & ~self._judged
        if not everything:
            due &= self._project(self._view) == 0
        cells = np.flatnonzero(due)
        passed = cells[~self._passed.flat[cells]]
        judged = cells[self._looks.flat[cells] >= 1]
        if not len(passed) and not len(judged):
            return None
        chances = self._chance(exposure_of(self._exposures.flat[judged], self._looks.flat[judged]))
        credited = judged[chances > 0]
        self._passed.flat[passed] = self._judged.flat[judged] = self._credited.flat[credited] = True
        rows, columns = np.divmod(credited if len(credited) else cells, self._side)
        centre = self._corner + self._cell * complex(columns.mean(), rows.mean())
        cell_counts = len(passed), len(credited), float(chances.sum())
        areas = (count * self._cell**2 for count in cell_counts)
        return SettledPatch((centre - self.camera.shift) * np.exp(-1j * self.camera.turn_rad), *areas)

    def add_frame(self, exposures: np.ndarray, weight: float) -> None:
        """`exposures` is a grid over the picture, with 0 where the bottom does not show."""
        self._scroll()
        if weight:
            within = (self._project(self._zone) > 0) & ~self._judged
            gained = self._project(exposures) * within
            self._passes += np.float32(weight) * within
            self._looks += np.float32(weight) * (gained > 0)
            self._exposures += gained

    def at(self, point: complex) -> CoverageCell | None:
        """Of a point of the fixed ground. None once it is forgotten."""
        cell = (point - self._corner) / self._cell
        index = round(cell.imag), round(cell.real)
        if not 0 <= min(index) <= max(index) < self._side:
            return None
        looks = self._looks[index]
        judged = bool(self._judged[index])
        exposure = float(exposure_of(self._exposures[index], looks)) if judged else 0.0
        return CoverageCell(float(looks), exposure, judged, bool(self._credited[index]))

    def credited(self, points: np.ndarray) -> np.ndarray:
        """Of points of the fixed ground. False once they are forgotten."""
        cells = np.round((points - self._corner) / self._cell)
        rows = cells.imag.astype(int)
        columns = cells.real.astype(int)
        known = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < self._side)
        return np.asarray(known & self._credited[rows % self._side, columns % self._side])

    def _project(self, mask: np.ndarray) -> np.ndarray:
        """From a grid of any size over the picture to this one."""
        rows, columns = mask.shape
        to_picture = np.array([[1 / columns, 0, 0.5 / columns], [0, 1 / rows, 0.5 / rows], [0, 0, 1]])
        to_grid = np.array([[1, 0, -self._corner.real], [0, 1, -self._corner.imag], [0, 0, self._cell]])
        warp = to_grid @ self.camera.matrix() @ self._frame.picture_to_ground @ to_picture
        return cv2.warpPerspective(mask, warp, (self._side, self._side), flags=cv2.INTER_NEAREST)

    def _scroll(self) -> None:
        """By whole cells, so that nothing is resampled."""
        centre = complex(self.camera(np.array(self._geometry.centre)))
        off = (centre - self._corner) / self._cell - self._side / 2 * (1 + 1j)
        columns = round(off.real)
        rows = round(off.imag)
        if max(abs(columns), abs(rows)) >= 4:
            self._corner += self._cell * complex(columns, rows)
            for grid in (self._passes, self._looks, self._exposures, self._passed, self._judged, self._credited):
                grid[:] = _shifted(grid, rows, columns)


def _mask(xyxy: np.ndarray) -> np.ndarray:
    left, top, right, bottom = np.round(xyxy * _MASK_PX).astype(int)
    mask = np.zeros((_MASK_PX, _MASK_PX), np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def _shifted(grid: np.ndarray, rows: int, columns: int) -> np.ndarray:
    moved = np.zeros_like(grid)
    kept = grid[max(rows, 0) :, max(columns, 0) :]
    target = moved[max(-rows, 0) :, max(-columns, 0) :]
    height, width = np.minimum(kept.shape, target.shape)
    target[:height, :width] = kept[:height, :width]
    return moved
