"""Pictures of the pond."""

from dataclasses import replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from pondsim import bottom, crab
from pondsim.camera import Camera, CameraView
from pondsim.sprite import paste
from pondsim.trip import Trip
from pondsim.water import Water, photograph
from pondsim.world import CANOPY_SHARE

_COARSE_COLUMNS = 40
_LITTER_KINDS = 60
_SPRITE_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5], [0.5, 0.5]])
_OBLIQUE_SAMPLES = 3
"""To a row of pixels, which at a grazing angle spans many texels."""


class Renderer:
    """A renderer of the frames that a trip's cameras would film."""

    def __init__(self, trip: Trip, crabs: list[np.ndarray] | None = None, mud: np.ndarray | None = None) -> None:
        """`crabs` are sprites to show in place of the simulator's own, and `mud` is a tile in place of its bottom."""
        self._trip = trip
        self._pond = trip.pond
        rng = self._rng(4)
        self._mud = bottom.mud(rng) if mud is None else mud
        self._litter = [bottom.litter(rng) for _ in range(_LITTER_KINDS)]
        self._crabs = crabs or [crab.draw(joints, rng) for joints in self._pond.skeletons]

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._pond.seed, *(part % 2**32 for part in stream)])

    @cached_property
    def _weed(self) -> np.ndarray:
        return bottom.weed(self._rng(5))

    def frame(self, camera: Camera, time_s: float, water: Water | None = None) -> np.ndarray:
        water = water or self._trip.water
        view = self._trip.view(camera, time_s)
        water = replace(water, scattering_per_m=water.scattering_per_m * self._pond.murk(view.position_m))
        size = (camera.width_px, camera.height_px)
        # Rays are cast on a coarse grid that overhangs the picture by one cell, and interpolated.
        columns = 2 * _COARSE_COLUMNS if camera.oblique else _COARSE_COLUMNS
        grid = np.array([columns, round(columns * size[1] / size[0])])
        axes = [(np.arange(-1, cells + 1) + 0.5) * side / cells for cells, side in zip(grid, size, strict=True)]
        pixels = np.stack(np.meshgrid(*axes), axis=-1)

        ground_m = view.cast(pixels)
        if camera.oblique:
            tall = _sample(self._mud, ground_m, (size[0], _OBLIQUE_SAMPLES * size[1]))
            scene = cv2.resize(tall, size, interpolation=cv2.INTER_AREA)
        else:
            scene = _sample(self._mud, ground_m, size)
        self._draw_litter(scene, view)
        self._draw_crabs(scene, view, time_s)
        range_m = np.hypot(np.linalg.norm(ground_m - view.position_m, axis=-1), view.height_m(ground_m))

        canopy_m = view.cast(pixels, canopy=True)
        weediness = self._pond.weediness(canopy_m)
        if weediness.max() > -0.2:
            blades = _sample(self._weed, canopy_m + self._pond.sway_m(canopy_m, time_s), size)
            # The highest, brightest blades reach past the bed's edge, and the gaps reach into it.
            cover = np.clip(60 * (_enlarge(weediness, size) + 0.3 * (blades[..., 1] - 0.2)), 0, 1)
            scene += (blades - scene) * cover[..., None]
            range_m *= 1 - CANOPY_SHARE * np.clip(0.5 + 5 * weediness, 0, 1)

        # The middle of an oblique picture may show no bottom, so its smear is that of its near part.
        row_share = 0.5 + 0.25 * np.sign(camera.tilt_deg) if camera.oblique else 0.5
        centre_m = view.cast(view.size_px * [0.5, row_share])
        smear_px = self._trip.view(camera, time_s + water.shutter_s).project(centre_m) - view.project(centre_m)
        rng = self._rng(6, round(time_s * 1000), *camera.name.encode())
        reach = view.reach(pixels[1:-1, 1:-1]) if camera.oblique else None
        return photograph(scene, range_m[1:-1, 1:-1], water, smear_px, rng, reach)

    def _draw_litter(self, scene: np.ndarray, view: CameraView) -> None:
        low, high = (np.floor(corner).astype(int) for corner in view.bounds_m(0.2))
        for square in product(range(low[0], high[0] + 1), range(low[1], high[1] + 1)):
            rng = self._rng(7, *square)
            count = rng.poisson(self._pond.settings.litter_per_m2 * rng.gamma(2, 0.5))
            places_m = square + rng.random((count, 2))
            facings_rad = rng.uniform(0, 2 * np.pi, count)
            kinds = rng.integers(_LITTER_KINDS, size=count)
            for index in view.near(places_m).tolist():
                sprite, side_m = self._litter[kinds[index]]
                paste(scene, sprite, _corners_px(view, places_m[index], side_m, facings_rad[index]))

    def _draw_crabs(self, scene: np.ndarray, view: CameraView, time_s: float) -> None:
        pond = self._pond
        crabs_m = pond.crabs_m(time_s)
        for index in view.near(crabs_m).tolist():
            side_m = pond.shell_widths_m[index] * crab.CANVAS_WIDTHS
            corners_px = _corners_px(view, crabs_m[index], side_m, pond.facings_rad[index])
            paste(scene, self._crabs[pond.shapes[index] % len(self._crabs)], corners_px)


def _corners_px(view: CameraView, centre_m: np.ndarray, side_m: float, facing_rad: float) -> np.ndarray:
    """Of a sprite. Only an oblique view needs the fourth, for perspective."""
    return view.place(_SPRITE_CORNERS[: 4 if view.camera.oblique else 3], centre_m, side_m, facing_rad)


def _enlarge(coarse: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    cell = np.array(size) / (np.array(coarse.shape[1::-1]) - 2)
    pad_x, pad_y = np.round(cell).astype(int).tolist()
    large = cv2.resize(coarse.astype(np.float32), (size[0] + 2 * pad_x, size[1] + 2 * pad_y))
    return np.ascontiguousarray(large[pad_y:-pad_y, pad_x:-pad_x])


def _sample(texture: np.ndarray, points_m: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    # Whole tiles are taken off first, since remap holds coordinates in 16 bits.
    tiles = points_m / bottom.TILE_M
    texels = _enlarge((tiles - np.floor(tiles.min(axis=(0, 1)))) * bottom.TILE_PX, size)
    return cv2.remap(texture, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
