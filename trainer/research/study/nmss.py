"""The negative mean silhouette score: how well the domains' pictures mix along their principal components."""

import cv2
import numpy as np
from sklearn.metrics import silhouette_score

_SIZE_PX = (256, 256)
_COLUMNS_AT_ONCE = 8192


def as_row(bgr: np.ndarray) -> np.ndarray:
    return cv2.resize(bgr, _SIZE_PX, interpolation=cv2.INTER_AREA).ravel()


def principal_components(rows: np.ndarray, count: int) -> np.ndarray:
    """Each row's place along the first `count`. From the rows' products, as pixels far outnumber rows."""
    products = np.zeros((len(rows), len(rows)))
    for start in range(0, rows.shape[1], _COLUMNS_AT_ONCE):
        block = rows[:, start : start + _COLUMNS_AT_ONCE].astype(float)
        block -= block.mean(axis=0)
        products += block @ block.T
    values, vectors = np.linalg.eigh(products)
    return np.asarray((vectors * np.sqrt(values.clip(0)))[:, ::-1][:, :count])


def nmss(places: np.ndarray, domains: list[str]) -> float:
    """Return the NMSS.

    It runs from -1, where each domain stands apart, to about 0 or above, where they cannot be told apart.
    """
    return -float(silhouette_score(places, domains)) if 1 < len(set(domains)) < len(domains) else np.nan
