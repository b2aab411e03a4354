"""NIQE (Mittal, Soundararajan and Bovik, 2013): how far a picture's local statistics are from those of clean ones."""

import io
import math
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import scipy.io
import skimage
from scipy.special import gamma

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from trainer.research.quality.full_reference import grey_levels

_PATCH_PX = 96
_FEATURES = 36
_SHARP_SHARE = 0.75
_MOST_FILE_BYTES = 1_000_000
_SHAPES = np.arange(200, 10_001) / 1000
_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))
_HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256
"""MATLAB's `imresize` by a half: bicubic, and widened against aliasing."""
_SAMPLES = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")


@dataclass(frozen=True)
class NiqeModel:
    """The mean and covariance of the features of clean pictures, which NIQE measures against."""

    mean: np.ndarray
    covariance: np.ndarray
    origin: str


def open_pristine(source: Path | None, progress: Progress = silent) -> NiqeModel:
    """Load NIQE's model from the standard parameter file, or fit it to a folder of clean pictures.

    With no source, it is fitted to scikit-image's photographs.
    """
    if source is None:
        photographs = (getattr(skimage.data, name)() for name in _SAMPLES)
        greys = (grey_levels(each[..., ::-1]) if each.ndim == 3 else each.astype(float) for each in photographs)
        return _fit(greys, "scikit-image's sample photographs")
    if not source.is_dir():
        return _load(source)
    paths = find_files(source, IMAGE_SUFFIXES)

    def read(index: int) -> np.ndarray:
        progress("Fitting NIQE", (index + 1) / len(paths))
        return grey_levels(read_image(paths[index]))

    return _fit(map(read, range(len(paths))), f"the {len(paths)} pictures of {source}")


def niqe(bgr: np.ndarray, pristine: NiqeModel) -> float:
    """Return a picture's NIQE, or NaN if fewer than two of its patches have texture."""
    rows, _ = _patches(grey_levels(bgr))
    whole = rows[np.isfinite(rows).all(axis=1)]
    if len(whole) < 2:
        return math.nan
    offset = pristine.mean - np.nanmean(rows, axis=0)
    return math.sqrt(max(offset @ np.linalg.pinv((pristine.covariance + np.cov(whole.T)) / 2) @ offset, 0))


def _load(path: Path) -> NiqeModel:
    """The authors' `modelparameters.mat`, or BasicSR's `niqe_pris_params.npz`."""
    refusal = CrabmapError(
        Code.FILE_UNREADABLE, f"{path} is not NIQE's parameter file, as .mat or .npz, nor a folder of clean pictures"
    )
    if path.stat().st_size > _MOST_FILE_BYTES:
        raise refusal
    try:
        is_mat = path.suffix.lower() == ".mat"
        content = io.BytesIO(path.read_bytes())
        stored, ending = (scipy.io.loadmat(content), "prisparam") if is_mat else (np.load(content), "pris_param")
        mean = stored[f"mu_{ending}"].reshape(_FEATURES)
        covariance = stored[f"cov_{ending}"].reshape(_FEATURES, _FEATURES)
    except (ValueError, LookupError, EOFError, OSError, zipfile.BadZipFile, scipy.io.matlab.MatReadError) as error:
        raise refusal from error
    return NiqeModel(mean, covariance, f"the parameters in {path.name}")


def _fit(greys: Iterable[np.ndarray], what: str) -> NiqeModel:
    kept = [np.empty((0, _FEATURES))]
    for rows, sharpness in map(_patches, greys):
        kept.append(rows[(sharpness > _SHARP_SHARE * sharpness.max(initial=0)) & np.isfinite(rows).all(axis=1)])
    rows = np.vstack(kept)
    if len(rows) <= _FEATURES:
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"NIQE needs over {_FEATURES} sharp patches of {_PATCH_PX} px, and {what} have {len(rows)}",
        )
    origin = f"a model fitted to {what}, so it cannot be compared with published figures"
    return NiqeModel(rows.mean(axis=0), np.cov(rows.T), origin)


def _patches(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole patch's features at two scales, and its sharpness."""
    down, across = (side // _PATCH_PX for side in grey.shape)
    if not down * across:
        return np.empty((0, _FEATURES)), np.empty(0)
    grey = grey[: down * _PATCH_PX, : across * _PATCH_PX]
    half = cv2.sepFilter2D(grey, -1, _HALVING, _HALVING, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)[::2, ::2]

    def cut(plane: np.ndarray) -> np.ndarray:
        side = len(plane) // down
        return plane.reshape(down, side, across, side).swapaxes(1, 2).reshape(-1, side, side)

    fine, deviation = _normalised(grey)
    coarse, _ = _normalised(half)
    return np.column_stack([*_features(cut(fine)), *_features(cut(coarse))]), cut(deviation).mean(axis=(1, 2))


def _normalised(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Less the local mean and over the local deviation, and that deviation."""
    mean, square = (cv2.GaussianBlur(each, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE) for each in (grey, grey**2))
    deviation = np.sqrt(np.abs(square - mean**2))
    return (grey - mean) / (deviation + 1), deviation


def _features(patches: np.ndarray) -> list[np.ndarray]:
    shape, left, right = _asymmetric_fit(patches)
    features = [shape, (left + right) / 2]
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        shape, left, right = _asymmetric_fit(patches * np.roll(patches, shift, axis=(1, 2)))
        features += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
    return features


def _asymmetric_fit(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shape, and the left and right scales, of each patch's generalised Gaussian, by its moments."""
    values = patches.reshape(len(patches), -1)
    squares = values**2
    with np.errstate(divide="ignore", invalid="ignore"):
        left, right = (np.sqrt((squares * side).sum(axis=1) / side.sum(axis=1)) for side in (values < 0, values > 0))
        skew = left / right
        ratio = (
            np.abs(values).mean(axis=1) ** 2 / squares.mean(axis=1) * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
        )
    shape = _SHAPES[np.searchsorted((_RATIOS[1:] + _RATIOS[:-1]) / 2, np.nan_to_num(ratio))]
    scale = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * scale, right * scale
