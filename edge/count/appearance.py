"""What the bottom looks like in each block of a frame, in the numbers that weed and the chance are told from."""

from functools import cache

import cv2
import numpy as np

from edge.count.texture import FrameTexture, halved
from edge.media.letterbox import size_of

WORKING_SIZE_PX = (320, 320)
"""A frame is fitted to this first."""
_BLOCK_PX = 8
_NINE_PX = np.array([0.75, 1, 1, 1, 0.75], np.float32) / 4.5
"""A mean over that width, in a halved plane."""
_NEAR_BLOCKS = 1.3
_WIDE_BLOCKS = 5.0

Appearance = dict[str, np.ndarray]
"""Grids of blocks, by name. Those of grey levels are logarithms."""


def bare_mask(size_px: tuple[int, int], boxes_xyxy: np.ndarray) -> np.ndarray:
    """0 on the crabs. If they counted as texture, bottom would be credited only where there are crabs."""
    bare = np.ones(size_px[::-1], np.uint8)
    for box in boxes_xyxy.round().astype(int):
        cv2.rectangle(bare, (box[:2] - 3).tolist(), (box[2:] + 3).tolist(), 0, -1)
    return bare


def appearance_of(bands: FrameTexture, bare: np.ndarray) -> Appearance:
    """Pixels where `bare` is 0 are judged by their surroundings."""
    dx, dy = (halved(cv2.Sobel(bands.detail, -1, *order, scale=1 / 8)) for order in ((1, 0), (0, 1)))
    # The structure tensor, as its trace and the two parts that say which way the edges run.
    tensor = dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy
    trace, *ways = (cv2.sepFilter2D(each, -1, _NINE_PX, _NINE_PX) for each in tensor)
    colour = cv2.split(cv2.resize(bands.bgr, size_of(dx), interpolation=cv2.INTER_AREA).astype(np.float32))
    green_excess = colour[1] - 0.5 * (colour[0] + colour[2])
    # A narrow beam's curvature reaches into the detail band, where it would pass for the bottom's texture.
    curvature = cv2.blur(halved(bands.detail), (7, 7))
    detail = cv2.absdiff(halved(bands.detail), curvature)
    noise = np.abs(halved(bands.noise))
    planes = [
        *colour,
        np.sqrt(detail),  # in which a few lit particles weigh little
        detail * detail,
        np.sqrt(noise),
        np.sqrt(np.sqrt(tensor[0])),
        np.abs(curvature),
        np.abs(green_excess - cv2.blur(green_excess, (7, 7))),
        cv2.magnitude(*ways) / (trace + 1e-3),
        *tensor,
    ]
    near, wide = _local_means(planes, halved(bare))
    near_features = _features(near)
    wide_features = _features(wide)
    return near_features | {f"wide_{name}": grid for name, grid in wide_features.items()}


def _features(means: np.ndarray) -> Appearance:
    blue, green, red, root_detail, power, root_noise, root_slope, curvature, mottle, alignment, edges, way_0, way_45 = (
        means
    )
    texture = np.log(root_detail**2 + 0.03)
    return {
        "level": np.log(0.114 * blue + 0.587 * green + 0.299 * red + 2),
        "greenness": np.log((green + 4) / np.sqrt((blue + 4) * (red + 4))),
        "texture": texture,
        "spikiness": 0.5 * np.log(power + 0.002) - texture,
        "noise": np.log(root_noise**2 + 0.03),
        "sharpness": np.log(root_slope**2 + 0.02) - texture,
        "curvature": np.log(curvature + 0.05),
        "mottle": np.log(mottle + 0.1),
        "alignment": alignment,
        "coherence": np.hypot(way_0, way_45) / (edges + 1e-3),
    }


def _local_means(planes: list[np.ndarray], bare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of halved planes, over bare pixels: near each block, and widely round it, which stands in where none are near."""
    weights = bare.astype(np.float32) + 1e-4
    size_px = [(side + 1) // 2 for side in size_of(bare)]
    # Halved again, the products below are small enough that BLAS starts no threads for them.
    weighted = (weights, *(plane * weights for plane in planes))
    stack = np.array([cv2.resize(each, size_px, interpolation=cv2.INTER_AREA) for each in weighted])
    (down, near_down, wide_down), (across, near_across, wide_across) = map(_pooling, stack.shape[1:])
    blocks = down @ stack @ across.T
    wide = wide_down @ blocks @ wide_across.T
    near = near_down @ blocks @ near_across.T + 0.01 * wide
    return near[1:] / near[0], wide[1:] / wide[0]


@cache
def _pooling(side_px: int) -> tuple[np.ndarray, ...]:
    """Along one axis, as matrices: from quartered pixels to blocks, and a near and a wide blur of those."""
    count = max(1, 4 * side_px // _BLOCK_PX)
    blocks = cv2.resize(np.eye(side_px, dtype=np.float32), (side_px, count), interpolation=cv2.INTER_AREA)
    blurs = (cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma) for sigma in (_NEAR_BLOCKS, _WIDE_BLOCKS))
    return blocks, *(cv2.filter2D(np.eye(count, dtype=np.float32), -1, blur) for blur in blurs)
