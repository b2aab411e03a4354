"""Everything that one frame shows, before its place is known."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from crabcore.timing import StageTimer, untimed
from edge.camera.lens import distort_boxes
from edge.camera.settings import CameraSettings
from edge.count.appearance import WORKING_SIZE_PX, bare_mask
from edge.count.motion import FeatureTracker, PointMatches
from edge.count.texture import FrameTexture
from edge.count.visibility import Visibility
from edge.detect.detections import Detections
from edge.detect.verifier import Proposals, Verifier, VerifierCandidate
from edge.media.letterbox import fit, size_of
from maps.records import GapCause

_GRAZING_TILT_DEG = 72.0
"""Beyond it, bare mud is flattened into streaks that pass for weed. Without them the bottom could not be followed."""
_AMPLE_CLEAR = 0.25


@dataclass(frozen=True)
class Shortlist:
    """A frame's proposals, with the crops that its verifier may come to judge."""

    boxes: Detections
    candidates: dict[int, VerifierCandidate]
    """By the box's index. A box that is too weak to be a crab's best view has none."""
    verifier: Verifier


@dataclass(frozen=True)
class FrameObservation:
    """The measurements of one frame: its boxes, its visibility and its motion. The counter needs nothing else."""

    time_s: float
    size_px: tuple[int, int]
    crabs: Detections
    visibility: Visibility
    matches: PointMatches | None
    """With the frame before, where the bottom could be followed."""
    picture: np.ndarray | None = None
    """Unenhanced, and of `size_px`."""
    missed: GapCause | None = None
    """Why frames just before this one were lost."""
    shortlist: Shortlist | None = None
    """Where the model has a verifier, these are tracked, and `crabs` are only the likely ones among them."""


class FrameAnalyzer:
    """An analyser of one camera's frames for visibility and motion.

    It uses the raw picture, since enhancement makes noise look like texture.
    """

    def __init__(self, tilt_deg: float | None = 0.0) -> None:
        """With an unknown tilt, what looks like weed is followed where there is little else."""
        self._motion = FeatureTracker()
        self._tilt_deg = tilt_deg

    def analyze(
        self, time_s: float, bgr: np.ndarray, crabs: Detections, timer: StageTimer = untimed
    ) -> FrameObservation:
        small = fit(bgr, WORKING_SIZE_PX)
        bare = bare_mask(size_of(small), crabs.rescaled(size_of(bgr), size_of(small)).xyxy)
        bands = FrameTexture.of(small)
        visibility = Visibility.of(bands, bare)
        timer("visibility")
        followed = visibility.clear | visibility.weed if self._follows_weed(visibility) else visibility.clear
        clear = cv2.resize(followed.view(np.uint8), size_of(small), interpolation=cv2.INTER_NEAREST)
        matches = self._motion.measure(bands, bare & clear)
        timer("motion")
        return FrameObservation(time_s, size_of(bgr), crabs, visibility, matches, bgr)

    def _follows_weed(self, visibility: Visibility) -> bool:
        if self._tilt_deg is None:
            return bool(visibility.clear.mean() < _AMPLE_CLEAR)
        return abs(self._tilt_deg) > _GRAZING_TILT_DEG


def cut_shortlist(
    found: Detections, bgr: np.ndarray, picture_px: tuple[int, int], settings: CameraSettings
) -> Shortlist | None:
    """Cut the verifier's crops from the frame as it was filmed, since whole frames are too large to keep."""
    if not isinstance(found, Proposals):
        return None
    boxes = found.shortlist
    distorted = replace(boxes, xyxy=distort_boxes(boxes.xyxy, settings, picture_px))
    filmed = distorted.rescaled(picture_px, size_of(bgr))
    strong = np.flatnonzero(filmed.scores >= found.verifier.info.track_score)
    candidates = found.verifier.candidates(bgr, filmed[strong])
    return Shortlist(boxes, dict(zip(strong.tolist(), candidates, strict=True)), found.verifier)
