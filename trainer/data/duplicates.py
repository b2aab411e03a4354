"""Telling which pictures are the same, or nearly."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edge.media.images import read_image

NEAR_DUPLICATE = 0.97
"""The correlation of two signatures, from which their pictures count as the same view."""
_GRID = (32, 18)
_BLOCK = 128


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def signature(bgr: np.ndarray) -> np.ndarray:
    """A unit vector of the picture's coarse detail. The lamp's glow is taken out, since all frames share it."""
    grey = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32), _GRID, interpolation=cv2.INTER_AREA)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 1.0)
    # Squashed, so that a caption or the boat's own arm cannot outweigh the bottom.
    detail = np.tanh(detail / (np.median(np.abs(detail)) * 2 + 0.1)).ravel()
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-3), np.float16)


def file_signature(path: Path) -> np.ndarray:
    return signature(read_image(path, least_px=(128, 128)))


def near_duplicates(a: np.ndarray, b: np.ndarray | None = None) -> Iterator[tuple[int, int]]:
    """Yield each row of `a` that looks like a row of `b`, with that row.

    Without `b`, each row is compared with the earlier rows of `a`.
    """
    others = (a if b is None else b).astype(np.float32)
    if not len(others):
        return
    for start in range(0, len(a), _BLOCK):
        compared = others[: start + _BLOCK] if b is None else others
        likeness = a[start : start + _BLOCK].astype(np.float32) @ compared.T
        likeness = np.tril(likeness, start - 1) if b is None else likeness
        for row in np.flatnonzero(likeness.max(axis=1) >= NEAR_DUPLICATE):
            yield start + int(row), int(likeness[row].argmax())
