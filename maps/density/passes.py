"""The bottom that the cameras passed over, seen or not. Surveys from before format 3 did not record it."""

import numpy as np

from maps.density.observations import Observations, ends_m, lengths_m
from maps.geo import LocalPlane
from maps.records import GapCause

PASS_DTYPE = np.dtype([("middle_m", "f4", 2), ("area_m2", "f4"), ("passed_m2", "f4")])
"""A piece of strip: its effective area, and all of its bottom."""
_UNSEEN = [cause.value for cause in (GapCause.MURKY, GapCause.DARK, GapCause.WEED, GapCause.TOO_SMALL)]
_USUAL_WIDTH_M = 1.0
_PIECE_M = 1.0
_MOST_PIECES = 50


def passes_of(seen: Observations, plane: LocalPlane) -> np.ndarray:
    """The effort rows, and the gaps in which the bottom was there and could not be made out."""
    efforts = seen.efforts[seen.efforts["passed_m2"] > 0]
    searched = np.zeros(len(efforts), PASS_DTYPE)
    for name in ("middle_m", "area_m2", "passed_m2"):
        searched[name] = efforts[name]

    gaps = unseen_gaps(seen)
    gap_lengths_m = lengths_m(gaps)
    counts = np.ceil(gap_lengths_m / _PIECE_M).clip(1, _MOST_PIECES).astype(int)
    unseen = np.zeros(counts.sum(), PASS_DTYPE)
    unseen["middle_m"] = points_along_m(gaps, counts, plane)
    unseen["passed_m2"] = (gap_lengths_m * _widths_m(efforts, gaps["reel"]) / counts).repeat(counts)
    return np.concatenate([searched, unseen[unseen["passed_m2"] > 0]])


def unseen_gaps(seen: Observations) -> np.ndarray:
    gaps = seen.gaps
    return np.asarray(gaps[gaps["has_chance"] & np.isin(gaps["cause"], _UNSEEN) & np.isfinite(gaps["end_lat"])])


def points_along_m(rows: np.ndarray, counts: np.ndarray, plane: LocalPlane) -> np.ndarray:
    """The middles of each row's equal pieces."""
    starts_m, stops_m = ends_m(rows, plane)
    pieces = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
    shares = (pieces + 0.5) / counts.repeat(counts)
    return np.asarray(starts_m.repeat(counts, axis=0) + shares[:, None] * (stops_m - starts_m).repeat(counts, axis=0))


def seen_shares(area_m2: np.ndarray, passed_m2: np.ndarray) -> np.ndarray:
    """Effective area over the bottom passed, or NaN where nothing is known to have been passed."""
    return np.asarray(np.minimum(area_m2 / np.where(passed_m2 > 0, passed_m2, np.nan), 1))


def _widths_m(efforts: np.ndarray, reels: np.ndarray) -> np.ndarray:
    """A gap has no strip, so it takes the mean width of its reel's, or failing that of the others'."""
    count = reels.max(initial=0) + 1
    passed_m2 = np.bincount(efforts["reel"], efforts["passed_m2"], count)
    along_m = np.bincount(efforts["reel"], lengths_m(efforts), count)
    usual_m = passed_m2.sum() / along_m.sum() if along_m.any() else _USUAL_WIDTH_M
    return np.asarray(np.divide(passed_m2, along_m, out=np.full(len(along_m), usual_m), where=along_m > 0)[reels])
