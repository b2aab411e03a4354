"""Which bottom has been looked at, on a small grid that is fixed to the bottom and scrolls along with the camera.

A cell gathers looks while it is in the picture and is settled as it leaves. Effort and sightings are both
read from this one grid, so whatever bottom is left out, its crabs are left out with it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.count.geometry import Geometry, Motion

_CELLS_ACROSS_RADIUS = 40
_FULL_LOOK = 0.2
"""Bottom counts once it has been clear for this share of its way across the picture's short side."""
_MASK_PX = 256


@dataclass(frozen=True)
class Patch:
    """Newly credited bottom, on the camera's ground."""

    area: float
    centre: complex


class Coverage:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = self._frame = geometry
        self._cell = float(np.abs(geometry.corners - geometry.centre).max()) / _CELLS_ACROSS_RADIUS
        # Credited bottom is remembered for another picture's radius. Coming back from further is a new pass.
        self._side = 4 * _CELLS_ACROSS_RADIUS
        self._looks = np.zeros((self._side, self._side), np.float32)
        self._credited = np.zeros((self._side, self._side), bool)
        self._view, self._zone = _mask(geometry.view_xyxy), _mask(geometry.zone_xyxy)
        self._corner = 0j
        self.camera = Motion()
        """From the camera's ground now to the fixed ground."""
        self._scroll()

    def weight(self, motion: Motion) -> float:
        """What a frame is worth, up to one full look. It goes by travel, so the frame rate does not matter."""
        return min(1.0, self._geometry.travel(motion) / (_FULL_LOOK * self._geometry.short_side))

    def move(self, motion: Motion, geometry: Geometry) -> None:
        """`geometry` is the new frame's, with the boat's roll and pitch."""
        self.camera, self._frame = self.camera.then(motion), geometry

    def settle(self, everything: bool = False) -> Patch | None:
        """Credit the bottom that has left the picture after a full look."""
        due = (self._looks >= 1) & ~self._credited
        if not everything:
            due &= ~self._project(self._view)
        self._credited |= due
        rows, columns = np.divmod(np.flatnonzero(due), self._side)
        if not len(rows):
            return None
        centre = self._corner + self._cell * complex(columns.mean(), rows.mean())
        return Patch(len(rows) * self._cell**2, (centre - self.camera.shift) * np.exp(-1j * self.camera.turn_rad))

    def look(self, clear: np.ndarray, weight: float) -> None:
        self._scroll()
        if weight:
            seen = cv2.resize(clear.astype(np.uint8), (_MASK_PX, _MASK_PX), interpolation=cv2.INTER_NEAREST)
            self._looks[self._project(seen & self._zone) & ~self._credited] += weight

    def at(self, point: complex) -> tuple[bool, float] | None:
        """Whether a point of the fixed ground is credited, and its looks. None once it is forgotten."""
        cell = (point - self._corner) / self._cell
        row, column = round(cell.imag), round(cell.real)
        if not (0 <= row < self._side and 0 <= column < self._side):
            return None
        return bool(self._credited[row, column]), float(self._looks[row, column])

    def credited(self, points: np.ndarray) -> np.ndarray:
        """Of points of the fixed ground. False once they are forgotten."""
        cells = np.round((points - self._corner) / self._cell)
        rows, columns = cells.imag.astype(int), cells.real.astype(int)
        known = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < self._side)
        return np.asarray(known & self._credited[rows % self._side, columns % self._side])

    def _project(self, mask: np.ndarray) -> np.ndarray:
        """From a mask over the picture to one over the grid."""
        to_picture = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, _MASK_PX]])
        to_grid = np.array([[1, 0, -self._corner.real], [0, 1, -self._corner.imag], [0, 0, self._cell]])
        warp = to_grid @ self.camera.matrix() @ self._frame.picture_to_ground @ to_picture
        return cv2.warpPerspective(mask, warp, (self._side, self._side), flags=cv2.INTER_NEAREST) > 0

    def _scroll(self) -> None:
        """By whole cells, so that nothing is resampled."""
        centre = complex(self.camera(np.array(self._geometry.centre)))
        off = (centre - self._corner) / self._cell - self._side / 2 * (1 + 1j)
        columns, rows = round(off.real), round(off.imag)
        if max(abs(columns), abs(rows)) >= 4:
            self._corner += self._cell * complex(columns, rows)
            self._looks, self._credited = (
                _shifted(self._looks, rows, columns),
                _shifted(self._credited, rows, columns),
            )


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
