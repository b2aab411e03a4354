"""Giving a trained detector a verifier: another model's network, under a last layer that is fitted here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crabcore.progress import Progress, silent
from edge.detect.backends.agreement import probe_crops
from edge.detect.backends.cpu import verifier_on_cpu
from edge.detect.detections import Detections, box_iou, without_parts
from edge.detect.detector import Detector
from edge.detect.last_layer import LastLayer, sigmoid
from edge.detect.letterbox import size_of
from edge.detect.model_file import ModelFile, VerifierInfo
from edge.media.images import read_image
from trainer.data.samples import Sample
from trainer.evaluate.matching import match
from trainer.evaluate.scores import Pool

_STIFFNESS = 300.0
_SURE_PRECISION, _LEAST_SURE_BOXES = 0.99, 50


@dataclass(frozen=True)
class Examined:
    """One picture's proposals, as shares of its sides, with the verifier's features of each."""

    sample: Sample
    boxes: Detections
    features: np.ndarray

    @property
    def right(self) -> np.ndarray:
        """A badly placed box is wrong, so that the one which fits wins."""
        same = self.boxes.class_ids[:, None] == self.sample.class_ids
        return np.asarray((box_iou(self.boxes.xyxy, self.sample.xyxy) * same).max(axis=1, initial=0) >= 0.5)


def examine(
    detector: Detector, samples: list[Sample], most_crops: float, progress: Progress = silent
) -> list[Examined]:
    """Pictures are taken in a shuffled order until `most_crops` have been looked at."""
    verifier = detector.verifier
    assert verifier
    examined, crops = [], 0
    for index in np.random.default_rng(0).permutation(len(samples)):
        picture = read_image(samples[index].path)
        boxes = verifier.shortlist(detector.proposer()(picture))
        features = verifier.features(verifier.candidates(picture, boxes))
        examined.append(Examined(samples[index], boxes.rescaled(size_of(picture), (1, 1)), features))
        crops += len(boxes)
        progress("Fitting the verifier", min(1, max(len(examined) / len(samples), crops / most_crops)))
        if crops >= most_crops:
            break
    return examined


def stacked(examined: Sequence[Examined], class_id: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One class's features, the detector's scores, and whether each box is right."""
    own = np.concatenate([each.boxes.class_ids for each in examined]) == class_id
    columns = zip(*((each.features, each.boxes.scores, each.right) for each in examined), strict=True)
    features, scores, right = (np.concatenate(column)[own] for column in columns)
    return features, scores, right


def judged(each: Examined, layers: Sequence[LastLayer]) -> Detections:
    """As `Verifier.judge_picture` would, from the features that are at hand."""
    logits = np.array([layer.logits(each.features, each.boxes.scores) for layer in layers])
    return without_parts(replace(each.boxes, scores=sigmoid(logits[each.boxes.class_ids, np.arange(len(each.boxes))])))


def beyond_doubt(scores: np.ndarray, right: np.ndarray) -> dict[str, float]:
    """`sure_score` and `sure_probability`, from boxes that the detector has not learned from."""
    order = np.argsort(-scores)
    counts = np.arange(1, len(scores) + 1)
    hits = np.cumsum(right[order])
    sure = np.flatnonzero((hits >= _SURE_PRECISION * counts) & (counts >= _LEAST_SURE_BOXES))
    if not len(sure):
        return {"sure_score": 1.0, "sure_probability": 0.0}
    probability = (hits[sure[-1]] + 1) / (counts[sure[-1]] + 2)  # Laplace's rule, which never claims certainty
    return {"sure_score": round(float(scores[order][sure[-1]]), 3), "sure_probability": round(float(probability), 3)}


def with_verifier(
    model: ModelFile, donor: ModelFile, fit: list[Sample], aside: list[Sample], most_crops: int, progress: Progress
) -> tuple[ModelFile, Pool] | None:
    """`model` with `donor`'s verifier, and what it finds in pictures set aside. None if it is no better for it."""
    assert donor.verifier and donor.info.verifier
    info = _starting_info(model, donor.info.verifier, donor.info.classes)
    detector = Detector(model.revised(donor.verifier.content, verifier=info))
    taught, checked = (examine(detector, each, most_crops / 2, progress) for each in (fit, aside))
    layers = []
    for class_id, layer in enumerate(info.layers):
        features, _, right = stacked(taught, class_id)
        layers.append(layer.refitted(features, right, _STIFFNESS).calibrated(*stacked(checked, class_id)))
    pool = Pool([match(each.sample, judged(each, layers)) for each in checked])
    if not pool.ap() > Pool([match(each.sample, each.boxes) for each in checked]).ap():
        return None
    scores, right = (
        np.concatenate(column) for column in zip(*((e.boxes.scores, e.right) for e in checked), strict=True)
    )
    info = info.model_copy(update={"layers": layers, **beyond_doubt(scores, right)})
    return detector.model.revised(verifier=info), pool


def seconds_per_crop(model: ModelFile) -> float:
    backend = verifier_on_cpu(model)
    assert model.verifier and backend
    backend.infer(crops := probe_crops(model.verifier))  # the first is slow
    start_s = time.monotonic()
    backend.infer(crops)
    return (time.monotonic() - start_s) / len(crops)


def _starting_info(model: ModelFile, donors: VerifierInfo, donors_classes: list[str]) -> VerifierInfo:
    """What the donor knows of a class of the same name is kept."""
    known = {name.casefold(): layer for name, layer in zip(donors_classes, donors.layers, strict=True)}
    blank = LastLayer(weights=[0.0] * donors.feature_count)
    layers = [known.get(name.casefold(), blank) for name in model.info.classes]
    least = min(donors.proposal_score, model.info.threshold)
    return donors.model_copy(update={"layers": layers, "likely_score": model.info.threshold, "proposal_score": least})
