"""Sprites: square float32 BGRA pictures of reflectance, with premultiplied alpha."""

import cv2
import numpy as np

SPRITE_PX = 160


def shade(flat: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round a flat shape off, light it from one side and give it a soft shadow."""
    alpha = flat[..., 3]
    relief = np.sqrt(cv2.distanceTransform((alpha > 0.5).astype(np.uint8), cv2.DIST_L2, 3))
    slope_y, slope_x = np.gradient(cv2.GaussianBlur(relief, (0, 0), 1.2))
    towards = rng.uniform(0, 2 * np.pi)
    facing = slope_x * np.cos(towards) + slope_y * np.sin(towards)
    light = np.clip(1.1 + rng.uniform(0.4, 1.3) * facing - 0.5 * np.hypot(slope_x, slope_y), 0.3, 2)
    shift = np.array([[1, 0, 3 * np.cos(towards)], [0, 1, 3 * np.sin(towards)]])
    shadow = cv2.GaussianBlur(cv2.warpAffine(alpha, shift, alpha.shape), (0, 0), 2.5) * rng.uniform(0.2, 0.65)
    shaded = np.dstack([flat[..., :3] * light[..., None], np.maximum(alpha, shadow)])
    return cv2.GaussianBlur(shaded.astype(np.float32), (0, 0), 0.6)


def paste(picture: np.ndarray, sprite: np.ndarray, corners_px: np.ndarray) -> None:
    """Draw `sprite` with its top-left, top-right and bottom-left corners at `corners_px`.

    With the bottom-right corner as a fourth, it is drawn in perspective.
    """
    origin = corners_px[0]
    across = corners_px[1] - corners_px[0]
    down = corners_px[2] - corners_px[0]
    outline = corners_px if len(corners_px) == 4 else np.vstack([corners_px, origin + across + down])
    low = np.maximum(np.floor(outline.min(axis=0)), 0).astype(int)
    high = np.minimum(np.ceil(outline.max(axis=0)), picture.shape[1::-1]).astype(int)
    if (high <= low).any():
        return
    while len(sprite) > max(10.0, 1.6 * float(np.hypot(*across))):
        sprite = cv2.pyrDown(sprite)
    if len(corners_px) == 4:
        square = len(sprite) * np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)
        matrix = cv2.getPerspectiveTransform(square, (corners_px - low).astype(np.float32))
        warped = cv2.warpPerspective(sprite, matrix, (high - low).tolist())
    else:
        matrix = np.column_stack([across / len(sprite), down / len(sprite), origin - low])
        warped = cv2.warpAffine(sprite, matrix, (high - low).tolist())
    region = picture[low[1] : high[1], low[0] : high[0]]
    region *= 1 - warped[..., 3:]
    region += warped[..., :3]
