"""Real crabs, cut out by their masks and laid on a strip of real bottoms, which slides under a camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from crabcore.progress import silent
from edge.camera.settings import CameraSettings
from edge.count.detectability import veiled
from edge.media.images import read_image
from firmware_bridge.readings import Fix
from maps.geo import LocalPlane
from trainer.data.paste import cut_out, pose_cutout
from trainer.data.samples import Label, Sample, clear_of_edge

WIDTH_PX = 640
HEIGHT_PX = 360
FPS = 10
CAMERA = CameraSettings(name="port", hfov_deg=60, height_m=0.8, latency_s=0)
PIXEL_M = 2 * CAMERA.height_m * np.tan(np.radians(30)) / WIDTH_PX
PLANE = LocalPlane(31.4, 120.8)
START_S = 1.78e9
_SEAM_PX = 60
_MOST_ENLARGED = 4
"""Beyond it, a cut-out is a blur that no camera would see from close up."""


@dataclass(frozen=True)
class BottomStrip:
    """A long picture of the bottom. The camera goes north, from its last row to its first."""

    bgr: np.ndarray
    crabs_xyxy: np.ndarray
    step_px: int = 36
    """From one frame to the next."""

    @property
    def tops_px(self) -> range:
        """The first row of each frame."""
        return range(len(self.bgr) - HEIGHT_PX, -1, -self.step_px)

    @property
    def area_m2(self) -> float:
        return float((self.tops_px[0] - self.tops_px[-1] + HEIGHT_PX) * WIDTH_PX * PIXEL_M**2)

    @property
    def crabs_m(self) -> np.ndarray:
        """East and north on `PLANE`."""
        middles_px = (self.crabs_xyxy[:, :2] + self.crabs_xyxy[:, 2:]) / 2
        return np.asarray((middles_px - [WIDTH_PX / 2, len(self.bgr) - HEIGHT_PX / 2]) * [PIXEL_M, -PIXEL_M])

    def fixes(self) -> list[Fix]:
        speed_m_s = self.step_px * FPS * PIXEL_M
        return [
            Fix(START_S + second, *PLANE.lat_lon(0, second * speed_m_s), speed_m_s=speed_m_s, course_deg=0)
            for second in range(-3, len(self.tops_px) // FPS + 3)
        ]

    def frames(self, rng: np.random.Generator, passed: float = 1.0, noise_levels: float = 1.5) -> Iterator[np.ndarray]:
        """Yield the frames, each behind a veil of its own mean colour that lets `passed` of the contrast through."""
        for top_px in self.tops_px:
            yield veiled(self.bgr[top_px : top_px + HEIGHT_PX], passed, noise_levels, rng)


def sprites_by_scene(samples: Sequence[Sample], folder: Path | None = None) -> list[list[np.ndarray]]:
    """Cut out the crabs that are whole in their picture. With a `folder`, SAM 2 cuts out those that have no mask."""
    scenes: dict[str, list[np.ndarray]] = {}

    def add(sample: Sample, label: Label, bgra: np.ndarray | None) -> None:
        if clear_of_edge(label.xyxy):
            bgr = read_image(sample.path)
            sprite = _over_its_bottom(cut_out(bgr, label) if bgra is None else bgra, bgr, label)
            scenes.setdefault(sample.domain, []).append(sprite)

    for sample in samples:
        for label in (label for label in sample.labels if label.outline):
            add(sample, label, None)
    if folder:
        from trainer.starter.cutouts import segmented_cutouts

        boxed = {each.path.stem: each for each in samples if each.labels and not each.labels[0].outline}
        for cutout in segmented_cutouts(list(boxed.values()), folder, silent):
            stem, _, number = cutout.path.stem.rpartition("_")
            add(boxed[stem], boxed[stem].labels[int(number)], cv2.imread(str(cutout.path), cv2.IMREAD_UNCHANGED))
    return list(scenes.values())


def _over_its_bottom(bgra: np.ndarray, bgr: np.ndarray, label: Label) -> np.ndarray:
    """Its colours over those of its own bottom, at 100 for the same. So it keeps its contrast."""
    left, top, right, bottom = np.multiply(label.xyxy, bgr.shape[1::-1] * 2).astype(int)
    around = np.median(bgr[max(top - 15, 0) : bottom + 15, max(left - 15, 0) : right + 15], axis=(0, 1))
    return np.asarray((bgra * [*(100 / np.maximum(around, 1)), 1]).clip(0, 255).astype(np.uint8))


def bottom_strip(paths: Sequence[Path], length_px: int, rng: np.random.Generator) -> np.ndarray:
    """Pictures end to end, faded into each other. Their rims, which may be burnt or black, are left out."""
    strip = None
    while strip is None or len(strip) < length_px:
        bgr = read_image(paths[int(rng.integers(len(paths)))])
        rows, columns = (slice(side // 10, -side // 10) for side in bgr.shape[:2])
        bgr = bgr[rows, columns]
        piece = cv2.resize(bgr, (WIDTH_PX, WIDTH_PX * bgr.shape[0] // bgr.shape[1])).astype(np.float32)
        if strip is not None:
            fade = np.linspace(0, 1, _SEAM_PX, dtype=np.float32)[:, None, None]
            piece[:_SEAM_PX] = fade * piece[:_SEAM_PX] + (1 - fade) * strip[-_SEAM_PX:]
        strip = piece if strip is None else np.vstack([strip[:-_SEAM_PX], piece])
    return strip[:length_px]


def laid_strip(
    scenes: list[list[np.ndarray]], bottoms: Sequence[Path], width_share: float, count: int, seed: int
) -> BottomStrip:
    """Lay `count` crabs on a strip of bottoms. `width_share` is a crab's length over the frame's width.

    The scenes take turns, so that one much-filmed crab is not most of them.
    """
    rng = np.random.default_rng(seed)
    side_px = width_share * WIDTH_PX
    scenes = [[each for each in scene if _MOST_ENLARGED * max(each.shape) >= side_px] for scene in scenes]
    scenes = [scene for scene in scenes if scene]
    spacing_px = max(1.5 * side_px, 150)
    strip = bottom_strip(bottoms, int(2 * HEIGHT_PX + (count + 1) * spacing_px), rng)
    boxes = []
    for index in range(count):
        scene = scenes[(seed + index) % len(scenes)]
        angle = rng.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        sprite = cv2.GaussianBlur(pose_cutout(scene[rng.integers(len(scene))], side_px, rotation), (0, 0), 0.6)
        height, width = sprite.shape[:2]
        left = int(rng.uniform(15, WIDTH_PX - width - 15))
        top = int(HEIGHT_PX + (index + 1) * spacing_px - height / 2)
        region = strip[top : top + height, left : left + width]
        region[:] = region * (1 - sprite[..., 3:]) + sprite[..., :3] * 2.55 * np.median(region, axis=(0, 1))
        boxes.append((left, top, left + width, top + height))
    return BottomStrip(strip.clip(0, 255).astype(np.uint8), np.array(boxes, float).reshape(-1, 4))
