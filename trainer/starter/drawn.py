"""Drawn crabs of many builds, and drawn animals that are not crabs, as cut-outs to paste.

The simulator has one species seen from above. These add what a few real crabs cannot: long and short legs,
any colour, and a slanting view. The other animals share their paint, so that only shape tells a crab.
Bodies are in shell widths, with x to the right, y forwards and z up.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from pondsim.noise import tile

_CANVAS_PX = 288
_COLOURS_BGR = np.array(
    [
        (60, 80, 190),
        (70, 115, 205),
        (75, 70, 135),
        (135, 145, 210),
        (205, 215, 220),
        (140, 180, 200),
        (60, 90, 120),
        (60, 90, 85),
        (95, 100, 105),
        (45, 52, 58),
    ]
)


@dataclass(frozen=True)
class _Limb:
    """A tapering rod."""

    start: np.ndarray
    end: np.ndarray
    radii: tuple[float, float]
    shade: float = 1.0


@dataclass(frozen=True)
class _Lump:
    """The convex hull of its points."""

    points: np.ndarray
    shade: float = 1.0


_Part = _Limb | _Lump


def drawn_crab(rng: np.random.Generator) -> np.ndarray:
    """Draw a random crab, as BGRA."""
    squat = rng.random() < 0.15
    length = rng.uniform(1.2, 1.7) if squat else rng.uniform(0.68, 1.15)
    reach = float(np.exp(rng.uniform(np.log(0.9), np.log(2.7))))
    parts: list[_Part] = [_shell(length, rng), *_legs(length, reach, 3 if squat else rng.choice([3, 4, 4, 4]), rng)]
    parts += _claws(length, rng.uniform(1.8, 3.2) if squat else rng.uniform(0.8, 0.9 + 0.45 * reach), squat, rng)
    return _paint(parts, rng)


def drawn_other(rng: np.random.Generator) -> np.ndarray:
    """Draw a random starfish, brittle star, urchin, fish, shrimp, branch or stone, as BGRA."""
    kind = rng.choice(["star", "brittle", "urchin", "fish", "shrimp", "branch", "stone"])
    origin = np.zeros(3)
    parts = list[_Part]()
    if kind in ("star", "brittle", "urchin"):
        arms, radius, bend = {"star": (5, 0.3, 0.12), "brittle": (5, 0.06, 0.35), "urchin": (50, 0.03, 0.1)}[kind]
        radii = radius * rng.uniform(0.6, 1.3) * np.linspace(1, 0.2, 7)
        for turn in np.arange(arms) * 2 * np.pi / arms + rng.normal(0, 0.1, arms):
            turns = turn + np.cumsum(rng.normal(0, bend, 6))
            parts += _chain(origin, np.full(6, rng.uniform(0.2, 0.27)), turns, np.zeros(6), radii)
        parts.append(_Lump(_ball(rng) * (rng.uniform(0.5, 1) if kind == "urchin" else 0.22) + [0, 0, 0.1]))
    elif kind in ("fish", "shrimp"):
        radii = rng.uniform(0.12, 0.45) * np.array([0.4, 0.9, 1, 0.9, 0.7, 0.5, 0.3, 0.15, 0.6])
        parts += _chain(origin, np.full(8, 0.4), np.cumsum(rng.normal(0, 0.15, 8)), np.zeros(8), radii)
        for _ in range(10 if kind == "shrimp" else 0):
            turns = rng.uniform(1.2, 5.1) + np.cumsum(rng.normal(0, 0.2, 3))
            root = np.array([rng.uniform(0, 1), 0, 0])
            parts += _chain(root, np.full(3, rng.uniform(0.1, 0.5)), turns, np.zeros(3), np.full(4, 0.015))
    elif kind == "branch":
        for _ in range(rng.integers(1, 7)):
            turns = rng.normal(0, 0.7) + np.cumsum(rng.normal(0, 0.3, 5))
            limbs = _chain(origin, rng.uniform(0.2, 0.6, 5), turns, np.zeros(5), np.full(6, rng.uniform(0.03, 0.12)))
            parts = parts + list(limbs)
            origin = limbs[rng.integers(3)].end
    else:
        parts += [
            _Lump(_ball(rng, 14) * rng.uniform(0.4, 1, 3) + rng.normal(0, 0.4, 3)) for _ in range(rng.integers(1, 4))
        ]
    return _paint(parts, rng)


def _ball(rng: np.random.Generator, count: int = 160) -> np.ndarray:
    points = rng.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _shell(length: float, rng: np.random.Generator) -> _Lump:
    ball = _ball(rng)
    points = np.sign(ball) * np.abs(ball) ** rng.uniform(0.7, 1.1)
    points[:, 0] *= 1 + rng.uniform(-0.4, 0.3) * points[:, 1]  # from a pear to a shield
    return _Lump(points * [0.5, length / 2, rng.uniform(0.15, 0.3)] + [0, 0, 0.1], rng.uniform(0.75, 1.15))


def _chain(
    root: np.ndarray, lengths: np.ndarray, turns: np.ndarray, rises: np.ndarray, radii: np.ndarray
) -> list[_Limb]:
    steps = np.column_stack([np.cos(turns) * np.cos(rises), np.sin(turns) * np.cos(rises), np.sin(rises)])
    joints = np.cumsum(np.vstack([root, steps * lengths[:, None]]), axis=0)
    return [_Limb(joints[i], joints[i + 1], (radii[i], radii[i + 1])) for i in range(len(lengths))]


def _mirrored(limbs: list[_Limb], side: int, shades: np.ndarray) -> list[_Limb]:
    flip = np.array([side, 1, 1])
    return [_Limb(a.start * flip, a.end * flip, a.radii, shade) for a, shade in zip(limbs, shades, strict=True)]


def _legs(length: float, reach: float, pairs: int, rng: np.random.Generator) -> list[_Limb]:
    radii = rng.uniform(0.045, 0.11) * np.array([1, 1, 0.8, 0.55, 0.12])
    turns = np.linspace(rng.uniform(0.15, 0.8), -rng.uniform(0.3, 1.1), pairs)
    knee = rng.uniform(0, 0.8)
    fold = rng.uniform(0.2, 1.3)
    curl = rng.normal(0.1, 0.3)
    unruly = rng.uniform(0.04, 0.2)
    shades = rng.uniform(0.9, 1.15) * np.exp(rng.normal(0, rng.uniform(0, 0.2), 4))
    limbs = []
    for side in (-1, 1):
        tucked = rng.uniform(0, 0.4)
        for index, turn in enumerate(turns + rng.normal(0, unruly, pairs)):
            if rng.random() < 0.04:
                continue
            lengths = reach * np.array([0.42, 0.16, 0.24, 0.18]) * rng.uniform(0.88, 1.1)
            lengths *= 0.8 if index == 3 else 1
            bends = turn + (curl + 0.4 * turn + rng.normal(0, unruly)) * np.array([0, 0.9, 1.5, 2.0])
            rises = knee + rng.normal(0, unruly) - (fold + tucked) * np.array([0, 0.7, 1.15, 1.4])
            root = np.array([0.36, length * (0.12 - 0.14 * index), 0])
            limbs += _mirrored(_chain(root, lengths, bends, rises, radii), side, shades)
    return limbs


def _claws(length: float, reach: float, outstretched: bool, rng: np.random.Generator) -> list[_Limb]:
    limbs = []
    palm = rng.uniform(0.07, 0.17)
    shade = rng.uniform(0.8, 1.35)
    shut = rng.uniform(0.05, 0.35) if outstretched else rng.uniform(0.5, 1.25)
    for side in (-1, 1):
        turns = rng.uniform(0.9, 1.3) if outstretched else rng.uniform(0.3, 0.9)
        turns = turns + (shut + rng.normal(0, 0.12)) * np.array([0, 1, 1.8, 2.0])
        lengths = reach * np.array([0.33, 0.15, 0.28, 0.24])
        rises = np.array([0.15, 0, -0.3, -0.45])
        radii = np.array([0.07, 0.08, 0.8 * palm, palm, 0.015])
        arm = _chain(np.array([0.3, 0.3 * length, 0]), lengths, turns, rises, radii)
        thumb = _chain(
            arm[2].end, lengths[3:], turns[3:] - rng.uniform(0.1, 0.5), rises[3:], np.array([palm / 2, 0.01])
        )
        limbs += _mirrored(arm + thumb, side, np.array([1, 1, shade, shade**2, shade**2]))
    return limbs


def _paint(parts: list[_Part], rng: np.random.Generator) -> np.ndarray:
    """From a random side, far parts first."""
    yaw = rng.uniform(0, 2 * np.pi)
    tilt = np.radians(rng.choice([rng.uniform(0, 30), rng.uniform(25, 70)]))
    if rng.random() < 0.4:
        yaw = rng.normal(0, 0.4)  # crabs turn to face a lamp
    view = cv2.Rodrigues(np.array([tilt, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, 0, yaw]))[0]
    seen = [(p.points if isinstance(p, _Lump) else np.array([p.start, p.end])) @ view.T for p in parts]
    flat = np.vstack(seen)[:, :2]
    low = flat.min(axis=0) - 0.35
    high = flat.max(axis=0) + 0.35
    scale = _CANVAS_PX / (high - low).max()
    canvas = np.zeros((*((high - low) * scale).astype(int)[::-1], 4), np.uint8)
    colour = _COLOURS_BGR[rng.integers(len(_COLOURS_BGR), size=2)].T @ rng.dirichlet([2, 0.5]) * 0.75
    colour *= rng.uniform(0.9, 1.1, 3)
    light = rng.normal([0, -0.4], 0.4)
    relief = rng.uniform(0.1, 0.6)
    spines = rng.random() < 0.2

    for index in np.argsort([points[:, 2].mean() + 0.15 * (len(points) > 2) for points in seen]):
        part = parts[index]
        points_px = (seen[index][:, :2] - low) * scale
        if isinstance(part, _Limb):
            rims = [point + _RING * radius * scale for point, radius in zip(points_px, part.radii, strict=True)]
        else:
            rims = [cv2.convexHull(points_px.astype(np.float32))[:, 0]]
        shade = part.shade * rng.uniform(0.92, 1.08)
        # Ever smaller and brighter copies, shifted towards the light, round a part off.
        for size in np.linspace(1, 0.25, 4 if isinstance(part, _Limb) else 10):
            shrunk = [(r - r.mean(0)) * size + r.mean(0) + light * (1 - size) * np.ptp(r, axis=0) / 3 for r in rims]
            paint = (colour * shade * (1 + relief * (0.6 - 1.3 * size**2))).tolist()
            hull = cv2.convexHull((np.vstack(shrunk) * 8).astype(np.int32))
            cv2.fillConvexPoly(canvas, hull, [*paint, 255], shift=3)
        if isinstance(part, _Lump) or spines:
            _mark(canvas, np.vstack(rims), colour * shade, spines, scale, rng)

    grain = _grains()[rng.integers(len(_grains()))]
    grain = np.roll(grain, rng.integers(_CANVAS_PX, size=2), (0, 1))[: canvas.shape[0], : canvas.shape[1]]
    mottle = np.exp(grain[..., None] * rng.uniform(0.03, 0.22) * rng.uniform(0.6, 1.4, 3))
    canvas[..., :3] = np.minimum(canvas[..., :3] * mottle, 255)
    left, top, width, height = cv2.boundingRect(canvas[..., 3])
    return canvas[top : top + height, left : left + width]


def _mark(
    canvas: np.ndarray, rim_px: np.ndarray, colour: np.ndarray, spines: bool, scale: float, rng: np.random.Generator
) -> None:
    """Grooves, spots or spines."""
    shade = rng.uniform(0.5, 1.5)
    for _ in range(rng.integers(0, 14)):
        start = rng.dirichlet(np.full(len(rim_px), 2 / len(rim_px))) @ rim_px
        end = start + rng.normal(0, (0.07 if spines else 0.04) * scale, 2)
        width_px = 1 if spines else int(rng.integers(1, 4))
        cv2.line(canvas, start.astype(int).tolist(), end.astype(int).tolist(), [*colour * shade, 255], width_px)


_RING = np.column_stack([np.cos(np.arange(10) * np.pi / 5), np.sin(np.arange(10) * np.pi / 5)])


@cache
def _grains() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [tile(rng, _CANVAS_PX, falloff, 60) for falloff in np.linspace(0.8, 2.2, 12)]
