"""Giving a trained detector a verifier: another model's network, under a last layer that is fitted here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crabcore.progress import Progress, silent
from edge.detect.backends.agreement import probe_crops
from edge.detect.backends.cpu import cpu_verifier_backend
from edge.detect.detections import Detections, box_iou, drop_contained_boxes
from edge.detect.detector import Detector
from edge.detect.last_layer import LastLayer
from edge.detect.model_file import ModelFile, VerifierInfo
from edge.detect.verifier import judged
from edge.media.images import read_image
from edge.media.letterbox import size_of
from trainer.data.samples import Sample
from trainer.evaluate.matching import LEAST_CONFIDENCE, MatchedPicture, as_on_the_boat, match, match_all
from trainer.evaluate.scores import DetectionMetrics

_STIFFNESS = 300.0
_BOX_STIFFNESS = 1000.0
_LEAST_OVERLAP_TO_REFINE = 0.25
_ON_AN_ANIMAL_IOU = (0.15, 0.4)
_NEAR_TIE_AP50 = 0.01
_SURE_PRECISION = 0.99
_LEAST_SURE_BOXES = 50


@dataclass(frozen=True)
class ScoredProposals:
    """One picture's proposals, in its pixels, with the verifier's features of each."""

    sample: Sample
    size_px: tuple[int, int]
    boxes: Detections
    features: np.ndarray

    def nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """For each box, the label of its class that it overlaps most, or else zeros, and their IoU."""
        true_xyxy = np.vstack([self.sample.xyxy * (self.size_px * 2), np.zeros(4)])
        overlaps = box_iou(self.boxes.xyxy, true_xyxy)
        overlaps[:, :-1] *= self.boxes.class_ids[:, None] == self.sample.class_ids
        best = overlaps.max(axis=1)
        return true_xyxy[np.where(best > 0, overlaps.argmax(axis=1), -1)], best

    def matched(self, layers: Sequence[LastLayer] | None) -> MatchedPicture:
        """Match what `Verifier.judge_picture` would find, or with no layers what the detector alone finds."""
        found = drop_contained_boxes(judged(self.boxes, self.features, layers, self.size_px)) if layers else self.boxes
        return match(self.sample, found.rescaled(self.size_px, (1, 1)))


def score_proposals(
    detector: Detector,
    samples: list[Sample],
    most_crops: float,
    progress: Progress = silent,
    most_strays: int | None = None,
) -> list[ScoredProposals]:
    """Compute the verifier's features of the proposals in shuffled pictures, until it has had `most_crops`.

    For learning, `most_strays` keeps only a picture's strongest boxes that touch no label. The rest teach little.
    """
    verifier = detector.verifier
    assert verifier
    proposals = []
    crops = 0
    for index in np.random.default_rng(0).permutation(len(samples)):
        picture = read_image(samples[index].path)
        boxes = verifier.shortlist(detector.stream().propose(picture))
        if most_strays is not None:
            stray = box_iou(boxes.xyxy, samples[index].xyxy * (size_of(picture) * 2)).max(axis=1, initial=0) < 0.1
            boxes = boxes[~stray | (np.cumsum(stray) <= most_strays)]
        features = verifier.features(verifier.candidates(picture, boxes))
        proposals.append(ScoredProposals(samples[index], size_of(picture), boxes, features))
        crops += len(boxes)
        progress("Fitting the verifier", min(1, max(len(proposals) / len(samples), crops / most_crops)))
        if crops >= most_crops:
            break
    return proposals


class VerifierExamples(NamedTuple):
    """One class's boxes from many pictures, a row for each."""

    features: np.ndarray
    scores: np.ndarray
    xyxy: np.ndarray
    true_xyxy: np.ndarray
    overlaps: np.ndarray

    @classmethod
    def of(cls, proposals: Sequence[ScoredProposals], class_id: int = 0) -> "VerifierExamples":
        own = np.concatenate([each.boxes.class_ids for each in proposals]) == class_id
        rows = ((each.features, each.boxes.scores, each.boxes.xyxy, *each.nearest()) for each in proposals)
        return cls(*(np.concatenate(column)[own] for column in zip(*rows, strict=True)))

    @property
    def right(self) -> np.ndarray:
        return on_an_animal(self.overlaps)


def on_an_animal(overlaps: np.ndarray) -> np.ndarray:
    """Return the verifier's target from 0 to 1, by a box's IoU with the nearest label.

    A loose box is on its animal, and one round a claw is not.
    """
    return np.interp(overlaps, _ON_AN_ANIMAL_IOU, (0, 1))


def with_fitted_boxes(layer: LastLayer, examples: VerifierExamples, stiffness: float) -> LastLayer:
    near = examples.overlaps >= _LEAST_OVERLAP_TO_REFINE
    return layer.refitted_boxes(examples.features[near], examples.xyxy[near], examples.true_xyxy[near], stiffness)


def calibrated_layers(layers: Sequence[LastLayer], val_proposals: Sequence[ScoredProposals]) -> list[LastLayer]:
    by_class = (VerifierExamples.of(val_proposals, class_id) for class_id in range(len(layers)))
    return [layer.calibrated(own.features, own.scores, own.right) for layer, own in zip(layers, by_class, strict=True)]


def sure_thresholds(scores: np.ndarray, right: np.ndarray) -> dict[str, float]:
    """Return `sure_score` and `sure_probability`, from boxes that the detector has not learned from."""
    order = np.argsort(-scores)
    counts = np.arange(1, len(scores) + 1)
    hits = np.cumsum(right[order])
    sure = np.flatnonzero((hits >= _SURE_PRECISION * counts) & (counts >= _LEAST_SURE_BOXES))
    if not len(sure):
        return {"sure_score": 1.0, "sure_probability": 0.0}
    probability = (hits[sure[-1]] + 1) / (counts[sure[-1]] + 2)  # Laplace's rule, which never claims certainty
    return {"sure_score": round(float(scores[order][sure[-1]]), 3), "sure_probability": round(float(probability), 3)}


def with_verifier(
    model: ModelFile,
    donor: ModelFile,
    train: list[Sample],
    validation: list[Sample],
    most_crops: int,
    progress: Progress,
) -> tuple[ModelFile, DetectionMetrics] | None:
    """Return `model` with `donor`'s verifier, and what it finds in the validation pictures.

    Returns None if the verifier makes it no better.
    """
    assert donor.verifier and donor.info.verifier
    info = _starting_info(model, donor.info.verifier, donor.info.classes)
    detector = Detector(model.revised(donor.verifier.content, verifier=info))
    train_proposals = score_proposals(detector, train, most_crops / 2, progress, most_strays=2)
    val_proposals = score_proposals(detector, validation, most_crops / 2, progress)
    layers = []
    for index, layer in enumerate(info.layers):
        own = VerifierExamples.of(train_proposals, index)
        layers.append(with_fitted_boxes(layer, own, _BOX_STIFFNESS).refitted(own.features, own.right, _STIFFNESS))
    layers = calibrated_layers(layers, val_proposals)
    metrics = DetectionMetrics([each.matched(layers) for each in val_proposals])
    # One that already knows the classes has seen more clutter than these pictures show, so a near tie goes its way.
    knows = all(any(layer.weights) for layer in info.layers)
    margin = _NEAR_TIE_AP50 if knows else 0
    alone = match_all([each.sample for each in val_proposals], as_on_the_boat(Detector(model, LEAST_CONFIDENCE)))
    if not metrics.ap() + margin > DetectionMetrics(alone).ap():
        return None
    scores = np.concatenate([each.boxes.scores for each in val_proposals])
    right = np.concatenate([on_an_animal(each.nearest()[1]) > 0.5 for each in val_proposals])
    info = info.model_copy(update={"layers": layers, **sure_thresholds(scores, right)})
    return detector.model.revised(verifier=info), metrics


def seconds_per_crop(model: ModelFile) -> float:
    backend = cpu_verifier_backend(model)
    assert model.verifier and backend
    crops = probe_crops(model.verifier)
    backend.infer(crops)  # the first is slow
    start_s = time.monotonic()
    backend.infer(crops)
    return (time.monotonic() - start_s) / len(crops)


def _starting_info(model: ModelFile, donors: VerifierInfo, donors_classes: list[str]) -> VerifierInfo:
    """What the donor knows of a class of the same name is kept."""
    known = {name.casefold(): layer for name, layer in zip(donors_classes, donors.layers, strict=True)}
    blank = LastLayer(weights=[0.0] * donors.feature_count)
    layers = [known.get(name.casefold(), blank) for name in model.info.classes]
    least = min(donors.proposal_score, model.info.threshold)
    scores = {"proposal_score": least, "track_score": min(donors.track_score, model.info.threshold)}
    return donors.model_copy(update={"layers": layers, "likely_score": model.info.threshold, **scores})
