"""A model's worst misses and false alarms, as small pictures."""

from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np

from edge.media.images import encode, read_image
from edge.media.letterbox import fit, size_of
from trainer.evaluate.matching import FALSE, MatchedPicture

_COUNT = 12
_SIDE_PX = 240
_LABEL_BGR = (255, 200, 60)
_FOUND_BGR = (0, 170, 255)


@dataclass(frozen=True)
class Mistake:
    """A missed label or a false alarm, in its picture."""

    matched: MatchedPicture
    xyxy: np.ndarray
    score: float
    """For a miss, that of the best box that fitted it, or else 0."""
    threshold: float

    def jpeg(self) -> bytes:
        """Draw the place and its surroundings, with every label and every box above the threshold."""
        bgr = read_image(self.matched.sample.path)
        size_px = np.array(size_of(bgr))
        low, high = self.xyxy.reshape(2, 2) * size_px
        side_px = np.minimum(max(2 * (high - low).max(), size_px.max() / 4), size_px)
        corner = np.clip((low + high - side_px) / 2, 0, size_px - side_px).astype(int)
        left, top = corner
        crop = bgr[top : top + int(side_px[1]), left : left + int(side_px[0])]
        shown = fit(crop, (_SIDE_PX, _SIDE_PX)).copy()
        found = self.matched.found
        for boxes, colour in (
            (self.matched.sample.xyxy, _LABEL_BGR),
            (found.xyxy[found.scores >= self.threshold], _FOUND_BGR),
        ):
            for corners in (boxes.reshape(-1, 2, 2) * size_px - corner) * (len(shown) / len(crop)):
                cv2.rectangle(shown, *corners.round().astype(int).tolist(), colour, 2)
        return encode(shown, ".jpg", 85)


def misses(matched: list[MatchedPicture], threshold: float) -> list[Mistake]:
    """Return the worst missed labels, lowest score first."""
    mistakes = []
    for each in matched:
        scores = dict(zip(each.claims[0].tolist(), each.found.scores.tolist(), strict=True))
        mistakes += [
            Mistake(each, xyxy, scores.get(index, 0.0), threshold) for index, xyxy in enumerate(each.sample.xyxy)
        ]
    return _spread_over_videos(sorted((m for m in mistakes if m.score < threshold), key=lambda mistake: mistake.score))


def false_alarms(matched: list[MatchedPicture], threshold: float) -> list[Mistake]:
    """Return the worst false alarms, highest score first."""
    mistakes = [
        Mistake(each, each.found.xyxy[index], float(each.found.scores[index]), threshold)
        for each in matched
        for index in np.flatnonzero((each.claims[0] == FALSE) & (each.found.scores >= threshold))
    ]
    return _spread_over_videos(sorted(mistakes, key=lambda mistake: -mistake.score))


def _spread_over_videos(worst_first: list[Mistake]) -> list[Mistake]:
    """Videos take turns, or else one animal in many frames would fill the page."""
    counts = Counter[str]()
    ranks = []
    for mistake in worst_first:
        counts[mistake.matched.sample.domain] += 1
        ranks.append(counts[mistake.matched.sample.domain])
    return [worst_first[index] for index in np.sort(np.argsort(ranks, kind="stable")[:_COUNT])]
