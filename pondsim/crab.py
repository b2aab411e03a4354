"""A mitten crab from above. Lengths are in shell widths; the crab faces up the picture."""

import cv2
import numpy as np

from pondsim.noise import tile
from pondsim.sprite import SPRITE_PX, shade

CANVAS_WIDTHS = 3.6
"""The side of a crab's sprite."""

_SHELLS_BGR = np.array(
    [[0.10, 0.17, 0.17], [0.09, 0.14, 0.19], [0.17, 0.22, 0.23], [0.05, 0.08, 0.09], [0.13, 0.22, 0.36]]
)


def skeleton(rng: np.random.Generator) -> np.ndarray:
    """Joints as (limb, joint, xy). On each side come the claw and then four walking legs."""
    reach = rng.uniform(0.78, 1.1)
    tuck = rng.uniform(0.2, 1.0)
    limbs = []
    for side in (-1, 1):
        # Root, first direction (0 is sideways, positive is backwards), bend at each joint, segment lengths.
        plan = [((0.30, -0.28), -0.6, -rng.uniform(0.7, 1.15), np.array([0.30, 0.30, 0.30]))]
        for root_y, angle, bend, length in (
            (-0.12, -0.45, -0.5, 0.9), (0.04, -0.08, 0.2, 1.05), (0.19, 0.33, 0.55, 1.05), (0.32, 0.8, 0.6, 0.85)
        ):  # fmt: skip
            plan.append(((0.40, root_y), angle, bend * tuck, np.array([0.52, 0.38, 0.28]) * length * reach))
        for root, angle, bend, lengths in plan:
            angles = angle + bend * np.arange(3) + rng.normal(0, 0.13, 3)
            steps = lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
            limbs.append(np.cumsum(np.vstack([root, steps]), axis=0) * [side, 1])
    return np.array(limbs)


def draw(joints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    scale = SPRITE_PX / CANVAS_WIDTHS
    shell = _SHELLS_BGR[rng.integers(len(_SHELLS_BGR))] * rng.uniform(0.5, 1.2) * rng.uniform(0.9, 1.1, 3)
    leg = shell * rng.uniform(0.9, 1.6) * [0.9, 1.0, 1.12]
    canvas = np.zeros((SPRITE_PX, SPRITE_PX, 4), np.float32)

    def px(points: np.ndarray) -> np.ndarray:
        return np.round(points * scale + SPRITE_PX / 2).astype(np.int32)

    stout = rng.uniform(0.8, 1.25)
    for index, limb in enumerate(joints):
        claw = index % 5 == 0
        widths = (0.17, 0.26, 0.11) if claw else (0.14, 0.10, 0.05)
        colours = (leg, shell * 0.45, leg * 0.7 + rng.uniform(0, 0.2)) if claw else (leg, leg * 1.1, leg * 1.25)
        for start, end, width, colour in zip(px(limb), px(limb[1:]), widths, colours, strict=False):
            cv2.line(canvas, start.tolist(), end.tolist(), (*colour, 1.0), max(1, round(width * stout * scale)))

    angle = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    squareness = rng.uniform(2.2, 3.0)
    radius = 0.5 / (np.abs(np.cos(angle)) ** squareness + np.abs(np.sin(angle)) ** squareness) ** (1 / squareness)
    radius *= 1 + 0.035 * np.sin(18 * angle) * (np.sin(angle) < 0)  # the teeth of the front edge
    outline = radius[:, None] * np.column_stack([np.cos(angle), rng.uniform(0.8, 0.95) * np.sin(angle)])
    cv2.fillPoly(canvas, [px(outline)], (*shell, 1.0))
    for side in (-1, 1):
        groove = np.array([[0.2 * side, -0.22], [0.1 * side, 0.0], [0.17 * side, 0.24], [0.1 * side, 0.0], [0, 0]])
        cv2.polylines(canvas, [px(groove)], False, (*shell * 0.7, 1.0), 2)
    canvas[..., :3] *= np.exp(rng.uniform(0.05, 0.25) * tile(rng, SPRITE_PX, 1.3, 20))[..., None]
    return shade(canvas, rng)
