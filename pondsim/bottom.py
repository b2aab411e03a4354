"""What the bottom looks like: mud, the litter on it, and weed."""

import cv2
import numpy as np

from pondsim.noise import tile
from pondsim.sprite import SPRITE_PX, shade

TILE_PX = 1024
TILE_M = 2.3
"""Mud and weed textures repeat after this far, which is more than a camera sees."""


def mud(rng: np.random.Generator) -> np.ndarray:
    """Reflectance of silty mud, with a film of algae, grit and worm holes."""
    colour = np.array([0.17, 0.23, 0.26]) * rng.uniform(0.75, 1.4) * rng.uniform(0.9, 1.1, 3)
    relief = tile(rng, TILE_PX, rng.uniform(1.6, 2.1), 90)
    lit = np.roll(relief, 2, axis=rng.integers(2)) - relief
    grain = (
        rng.uniform(0.07, 0.2) * tile(rng, TILE_PX, 1.4, 300)
        + rng.uniform(0.04, 0.15) * lit / lit.std()
        + rng.uniform(0.02, 0.06) * tile(rng, TILE_PX, 0.6, 12)
    )
    algae = np.clip(tile(rng, TILE_PX, 1.5, 200) - 0.3, 0, 1.5) * rng.uniform(0, 0.2)
    texture = (colour * np.exp(grain[..., None] - algae[..., None] * [1.2, 0.5, 1.0])).astype(np.float32)
    specks = np.ones((TILE_PX, TILE_PX), np.float32)
    for x, y in rng.integers(TILE_PX, size=(int(rng.uniform(15, 75) ** 2), 2)).tolist():
        axes = (1 + rng.exponential(0.8, 2)).astype(int).tolist()
        cv2.ellipse(specks, (x, y), axes, rng.uniform(0, 180), 0, 360, float(rng.lognormal(0, 0.35)), -1)
    return texture * cv2.GaussianBlur(specks, (0, 0), 0.8)[..., None]


def weed(rng: np.random.Generator) -> np.ndarray:
    """Reflectance of a canopy of ribbon weed from above: blades over the dark between them."""
    green = np.array([0.07, 0.2, 0.115]) * rng.uniform(0.85, 1.2, 3)
    texture = np.tile((green * 0.2).astype(np.float32), (TILE_PX, TILE_PX, 1))
    lean = tile(rng, 64, 3, 64)
    disorder = rng.uniform(0.2, 0.6)
    count = 3200
    for index, root in enumerate(rng.uniform(0, TILE_PX, (count, 2))):
        column, row = (root * 64 / TILE_PX).astype(int)
        angle = lean[row, column] + rng.normal(0, disorder) + rng.normal(0, 0.1) * np.arange(8)
        steps = rng.uniform(8, 24) * np.column_stack([np.cos(angle), np.sin(angle)])
        blade = root + np.cumsum(steps, axis=0)
        colour = green * (0.3 + 1.1 * index / count) * rng.lognormal(0, 0.3) * rng.uniform(0.88, 1.12, 3)
        shifts = {tuple(shift) for shift in np.floor(np.vstack([root, blade]) / TILE_PX) * TILE_PX}
        copies = [(blade - shift).astype(np.int32) for shift in shifts]
        cv2.polylines(texture, copies, False, colour.tolist(), int(rng.integers(2, 6)))
    return cv2.GaussianBlur(texture, (0, 0), 0.8)


def litter(rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """A stone, mussel, snail, twig or tuft of weed, and the side of its sprite in metres."""
    kind = rng.choice(["stone", "mussel", "snail", "twig", "tuft"], p=[0.36, 0.22, 0.22, 0.1, 0.1])
    canvas = np.zeros((SPRITE_PX, SPRITE_PX, 4), np.float32)
    centre = SPRITE_PX / 2
    angle = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])

    def fill(outline: np.ndarray, colour: np.ndarray) -> None:
        cv2.fillPoly(canvas, [(centre + outline).astype(np.int32)], (*colour, 1.0))

    def strand(start: np.ndarray, step_px: float, colour: np.ndarray, width_px: int) -> np.ndarray:
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.22, 7))
        steps = step_px * np.column_stack([np.cos(heading), np.sin(heading)])
        points = np.cumsum(np.vstack([start, steps]), axis=0)
        cv2.polylines(canvas, [(centre + points).astype(np.int32)], False, (*colour, 1.0), width_px)
        return points

    if kind == "stone":
        bumps = np.sum([rng.uniform(0, 0.25) / k * np.sin(k * angle + rng.uniform(0, 7)) for k in range(2, 7)], 0)
        colour = np.array([0.17, 0.2, 0.22]) * rng.lognormal(0, 0.4) * rng.uniform(0.88, 1.12, 3)
        fill(ring * (52 * (1 + bumps))[:, None] * [1, rng.uniform(0.6, 1)], colour)
        side_m = 0.025 + min(0.2, rng.exponential(0.04))
    elif kind == "mussel":
        colour = np.array([0.5, 0.54, 0.55]) if rng.random() < 0.55 else np.array([0.07, 0.1, 0.12])
        outline = ring * [60, 34] * (1 + 0.2 * np.cos(angle))[:, None] ** [0, 1]
        for size in np.linspace(1, 0.2, 6):
            fill((outline - [-35, 20]) * size + [-35, 20], colour * rng.uniform(0.8, 1.15))
        side_m = rng.uniform(0.03, 0.11)
    elif kind == "snail":
        colour = np.array([0.14, 0.2, 0.22]) * rng.lognormal(0.2, 0.5)
        for offset, radius in ((50, 11), (32, 20), (10, 30), (-20, 38)):
            fill(ring * radius + [offset, 0], colour * rng.uniform(0.8, 1.2))
        side_m = rng.uniform(0.02, 0.045)
    elif kind == "twig":
        colour = np.array([0.08, 0.12, 0.16]) * rng.lognormal(0, 0.4)
        for fork in strand(np.zeros(2), 10, colour, int(rng.integers(3, 7)))[: rng.integers(1, 5)]:
            strand(fork, 6, colour, int(rng.integers(2, 4)))
        side_m = rng.uniform(0.12, 0.35)
    else:
        for _ in range(rng.integers(5, 18)):
            colour = np.array([0.06, 0.19, 0.12]) * rng.lognormal(0, 0.3)
            strand(rng.normal(0, 4, 2), rng.uniform(4, 10), colour, int(rng.integers(2, 5)))
        side_m = rng.uniform(0.1, 0.28)
    canvas[..., :3] *= np.exp(rng.uniform(0.05, 0.25) * tile(rng, SPRITE_PX, 1.4, 40))[..., None]
    return shade(canvas, rng), side_m
