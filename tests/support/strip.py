"""Real crabs, cut out by their masks and laid on a strip of real bottoms, which slides under a camera."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from crabcore.progress import silent
from edge.count.settings import CameraSettings
from edge.media.images import read_image
from edge.pipeline import Frame, Pipeline
from firmware_bridge.readings import Fix
from maps.geo import LocalPlane
from maps.records import Effort
from trainer.data.paste import cut_out, posed

WIDTH_PX, HEIGHT_PX, STEP_PX, FPS = 640, 360, 36, 10
CAMERA = CameraSettings(name="port", hfov_deg=60, height_m=0.8, latency_s=0)
PIXEL_M = 2 * CAMERA.height_m * np.tan(np.radians(30)) / WIDTH_PX
PLANE, START_S = LocalPlane(31.4, 120.8), 1.78e9
_SEAM_PX = 60
_MOST_ENLARGED = 4
"""Beyond it, a cut-out is a blur that no camera would see from close up."""


def sprites_by_scene(samples, folder=None):
    """Crabs that are whole in their picture. With a `folder`, SAM 2 cuts out those that have no mask."""
    scenes = {}
    for sample in samples:
        bgr = read_image(sample.path)
        for label in sample.labels:
            if min(label.xyxy) <= 0.004 or max(label.xyxy) >= 0.996:
                continue
            if label.outline:
                scenes.setdefault(sample.domain, []).append(_over_its_bottom(cut_out(bgr, label), bgr, label))
    if folder:
        from trainer.starter.cutouts import segmented_cutouts

        boxed = {each.path.stem: each for each in samples if each.labels and not each.labels[0].outline}
        for cutout in segmented_cutouts(list(boxed.values()), folder, silent):
            stem, _, number = cutout.path.stem.rpartition("_")
            sample, label = boxed[stem], boxed[stem].labels[int(number)]
            if min(label.xyxy) > 0.004 and max(label.xyxy) < 0.996:
                sprite = _over_its_bottom(cutout.bgra(None), read_image(sample.path), label)
                scenes.setdefault(sample.domain, []).append(sprite)
    return list(scenes.values())


def _over_its_bottom(bgra, bgr, label):
    """Its colours over those of its own bottom, at 100 for the same. So it keeps its contrast."""
    left, top, right, bottom = np.multiply(label.xyxy, bgr.shape[1::-1] * 2).astype(int)
    around = np.median(bgr[max(top - 15, 0) : bottom + 15, max(left - 15, 0) : right + 15], axis=(0, 1))
    return (bgra * [*(100 / np.maximum(around, 1)), 1]).clip(0, 255).astype(np.uint8)


def bottom_strip(paths, length_px, rng):
    """Pictures end to end, faded into each other. Their rims, which may be burnt or black, are left out."""
    strip = None
    while strip is None or len(strip) < length_px:
        bgr = read_image(paths[rng.integers(len(paths))])
        rows, columns = (slice(side // 10, -side // 10) for side in bgr.shape[:2])
        bgr = bgr[rows, columns]
        piece = cv2.resize(bgr, (WIDTH_PX, WIDTH_PX * bgr.shape[0] // bgr.shape[1])).astype(np.float32)
        if strip is not None:
            fade = np.linspace(0, 1, _SEAM_PX, dtype=np.float32)[:, None, None]
            piece[:_SEAM_PX] = fade * piece[:_SEAM_PX] + (1 - fade) * strip[-_SEAM_PX:]
        strip = piece if strip is None else np.vstack([strip[:-_SEAM_PX], piece])
    return strip[:length_px]


@dataclass
class Tally:
    crabs: int
    confidences: np.ndarray
    """Of the sightings."""
    true: np.ndarray
    """Which of those pair with a crab, one to one."""
    credited_share: float

    @classmethod
    def of(cls, tallies):
        confidences, true = (
            np.concatenate([getattr(each, name) for each in tallies]) for name in ("confidences", "true")
        )
        return cls(sum(each.crabs for each in tallies), confidences, true, np.mean([t.credited_share for t in tallies]))

    @property
    def counted_share(self):
        return self.true.sum() / self.crabs

    @property
    def false_share(self):
        return (~self.true).sum() / max(len(self.true), 1)

    def __str__(self):
        return (
            f"{self.counted_share:.0%} of {self.crabs} counted, "
            f"{(~self.true).sum()} of {len(self.true)} sightings false, "
            f"{self.credited_share:.0%} of the bottom credited"
        )


def laid_strip(scenes, bottoms, width_share, count, seed):
    """The strip, and its crabs' middles. The scenes take turns, so that one much-filmed crab is not most of them."""
    rng, side_px = np.random.default_rng(seed), width_share * WIDTH_PX
    scenes = [[each for each in scene if _MOST_ENLARGED * max(each.shape) >= side_px] for scene in scenes]
    scenes = [scene for scene in scenes if scene]
    spacing_px = max(1.5 * side_px, 150)
    strip, middles_px = bottom_strip(bottoms, int(2 * HEIGHT_PX + (count + 1) * spacing_px), rng), []
    for index in range(count):
        scene, angle = scenes[(seed + index) % len(scenes)], rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        sprite = cv2.GaussianBlur(posed(scene[rng.integers(len(scene))], side_px, turn), (0, 0), 0.6)
        height, width = sprite.shape[:2]
        left, top = int(rng.uniform(15, WIDTH_PX - width - 15)), int(HEIGHT_PX + (index + 1) * spacing_px - height / 2)
        region = strip[top : top + height, left : left + width]
        region[:] = region * (1 - sprite[..., 3:]) + sprite[..., :3] * 2.55 * np.median(region, axis=(0, 1))
        middles_px.append((left + width / 2, top + height / 2))
    return strip.clip(0, 255).astype(np.uint8), np.array(middles_px)


def count_strip(detector, scenes, bottoms, width_share, count, seed):
    """`width_share` is a crab's length over the frame's width."""
    strip, middles_px = laid_strip(scenes, bottoms, width_share, count, seed)
    pipeline = Pipeline([CAMERA], detector.crab_finder(), detector.working_size_px)
    tops_px, speed_m_s = range(len(strip) - HEIGHT_PX, -1, -STEP_PX), STEP_PX * FPS * PIXEL_M
    records, rng, fixed_s = [], np.random.default_rng(seed), -3
    for index, top_px in enumerate(tops_px):
        seconds, fixed_s = range(fixed_s, index // FPS + 3), index // FPS + 3
        fixes = [Fix(START_S + s, *PLANE.lat_lon(0, s * speed_m_s), speed_m_s=speed_m_s, course_deg=0) for s in seconds]
        noise = 1.5 * rng.standard_normal((HEIGHT_PX, WIDTH_PX, 1), np.float32)
        bgr = (strip[top_px : top_px + HEIGHT_PX] + noise).clip(0, 255).astype(np.uint8)
        records += pipeline.step([Frame("port", START_S + index / FPS, bgr)], fixes)
    efforts = [record for record in records + pipeline.finish() if isinstance(record, Effort)]
    sightings = [sighting for effort in efforts for sighting in effort.sightings]

    east_m, north_m = PLANE.east_north_m(*np.array([(each.lat, each.lon) for each in sightings]).reshape(-1, 2).T)
    seen_px = np.column_stack([WIDTH_PX / 2 + east_m / PIXEL_M, len(strip) - HEIGHT_PX / 2 - north_m / PIXEL_M])
    within_px = max(0.5 * width_share * WIDTH_PX, 40)
    distances_px = np.linalg.norm(seen_px[:, None] - middles_px, axis=2)
    rows, columns = linear_sum_assignment(np.minimum(distances_px, within_px))
    true = np.isin(np.arange(len(sightings)), rows[distances_px[rows, columns] < within_px])
    credited = sum(effort.area_m2 for effort in efforts) / (strip[..., 0].size * PIXEL_M**2)
    return Tally(count, np.array([each.confidence for each in sightings]), true, credited)
