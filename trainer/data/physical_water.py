"""The physical model, with a range for each pixel that is given or estimated."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.enhance.methods.pixels import most, stretched, to_bytes, to_float
from edge.media.images import read_header
from pondsim.jerlov import LEFT_PER_M_BGR, under_water

RANGE_SUFFIXES = {".png", ".tif", ".tiff", ".npy"}
RANGES_M = (0.5, 3.0)
DEPTH_M = 4.0
_MOST_RANGE_M = 1000.0


def estimated_range_m(bgr: np.ndarray, limits_m: tuple[float, float] = RANGES_M) -> np.ndarray:
    """Guess each pixel's range from the illumination, as WaterPairs does: the dimmest part is furthest."""
    coarse = cv2.resize(most(to_float(bgr)), (32, 32), interpolation=cv2.INTER_AREA)
    nearness = cv2.resize(stretched(cv2.GaussianBlur(coarse, (0, 0), 2)), bgr.shape[1::-1])
    return np.asarray(limits_m[1] - (limits_m[1] - limits_m[0]) * nearness)


def read_range_m(path: Path, size_px: tuple[int, int]) -> np.ndarray:
    """Read a depth map: metres in a .npy file, or millimetres in a 16-bit picture.

    Holes, which sensors write as 0, take the furthest range.
    """
    if path.suffix.lower() == ".npy":
        try:
            range_m = np.load(path, mmap_mode="r").squeeze().astype(np.float32)
        except (ValueError, EOFError, AttributeError) as error:
            raise CrabmapError(Code.DATASET_INVALID, f"{path} is not a NumPy array of numbers") from error
    else:
        read_header(path)
        with Image.open(path) as image:
            if not image.mode.startswith("I"):
                raise CrabmapError(
                    Code.DATASET_INVALID,
                    f"{path} has no unit: a depth map is 16-bit millimetres, or metres in a .npy file",
                )
            range_m = np.asarray(image, np.float32) / 1000
    known = np.isfinite(range_m) & (range_m > 0)
    if range_m.ndim != 2 or not known.any() or range_m[known].max() > _MOST_RANGE_M:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} must be one plane of distances, of up to {_MOST_RANGE_M:g} m")
    if abs(range_m.shape[1] / range_m.shape[0] / (size_px[0] / size_px[1]) - 1) > 0.02:
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} does not have the shape of its picture, which is {size_px[0]}x{size_px[1]}"
        )
    return cv2.resize(np.where(known, range_m, range_m[known].max()), size_px)


def in_random_water(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Put a training picture under a random Jerlov water. It is shallow, since the picture has water of its own."""
    water = str(rng.choice(list(LEFT_PER_M_BGR)))
    range_m = estimated_range_m(bgr, (0.2, rng.uniform(0.5, 1.5)))
    return to_bytes(under_water(to_float(bgr), range_m, water, rng.uniform(0.5, 3), rng.uniform(0.6, 1)))
