"""Which blocks of a frame show the bottom at all. How likely a crab is to be found there is the job of `chance`."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.count.appearance import Appearance, appearance_of
from edge.count.fitted import FITTED
from edge.count.texture import FrameTexture
from edge.media.letterbox import size_of

USUAL_CONTRAST = 1.2
"""The logarithm of a crab's contrast over its bottom's, until a trip's own crabs say otherwise."""
AMPLE_SPAN_PX = 130.0
_WEED_LOG_ODDS = -0.5
"""Weed that is credited reads as an empty pond, while bottom that is taken for weed only costs effort."""
_HOPELESS_LOG_ODDS = -4.5
"""From one look at a crab of ample size. Below it, what a block shows is not the bottom."""


@dataclass(frozen=True)
class Visibility:
    """A coarse grid of the blocks in which one frame shows the bottom."""

    appearance: Appearance
    weed: np.ndarray
    clear: np.ndarray
    """Where there is no weed, and something of the bottom can be made out."""
    detail: np.ndarray
    """The small frame's band of that name."""

    @classmethod
    def of(cls, bands: FrameTexture, bare: np.ndarray) -> "Visibility":
        """Pixels where `bare` is 0 are judged by their surroundings."""
        appearance = appearance_of(bands, bare)
        weed = FITTED.weed(appearance) > _WEED_LOG_ODDS
        shows = FITTED.exposure(appearance | crab_inputs(AMPLE_SPAN_PX)) > _HOPELESS_LOG_ODDS
        return cls(appearance, weed, shows & ~weed, bands.detail)

    def contrast_of(self, box: np.ndarray) -> float:
        """The logarithm of the contrast within a box, in shares of the picture, over the bottom's round it."""
        last_px = np.tile(size_of(self.detail), 2) - 1
        left, top, right, bottom = np.clip(np.round(box * (last_px + 1)), 0, last_px).astype(int).tolist()
        inside = self.detail[top : bottom + 1, left : right + 1]
        contrast = cv2.norm(inside) / np.sqrt(inside.size)
        return float(np.log(contrast + 0.03) - self.appearance["wide_texture"][self.block_of(box)])

    def block_of(self, box: np.ndarray) -> tuple[int, int]:
        """The row and column under the middle of a box, in shares of the picture."""
        rows, columns = self.weed.shape
        return min(int((box[1] + box[3]) / 2 * rows), rows - 1), min(int((box[0] + box[2]) / 2 * columns), columns - 1)


def crab_inputs(
    span_px: np.ndarray | float,
    foreshortening: np.ndarray | float = 0.0,
    contrast: float = USUAL_CONTRAST,
    known: float = 0.0,
) -> dict[str, np.ndarray | float]:
    """What `FITTED.exposure` takes besides a block's appearance.

    `span_px` is a crab's width in the detector's input, and `foreshortening` the logarithm of that over its length
    there. `known` is from 0 to 1: how far these come from crabs that were found.
    """
    span_px = np.clip(span_px, 14, 450)
    return {
        "span": np.log(span_px),
        "smallness": 55 / span_px,
        "foreshortening": np.clip(foreshortening, -0.5, 1.8),
        "crab_contrast": contrast,
        "known": known,
    }
