"""`crabmap evaluate`: one or two models on pictures that they have not seen, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.intervals import Interval
from crabcore.progress import Progress, silent
from edge.detect.detections import Detections
from edge.detect.detector import Detector, threshold_of
from edge.detect.model_file import ModelFile
from trainer.data.samples import Sample
from trainer.data.split import labelled_domains
from trainer.evaluate.intervals import DRAWS, ENOUGH_VIDEOS, bootstrap_weights, percentile_interval, verdict
from trainer.evaluate.matching import LEAST_CONFIDENCE, MatchedPicture, as_on_the_boat, match, match_all
from trainer.evaluate.scores import DetectionMetrics
from trainer.evaluate.selection import select


@dataclass(frozen=True)
class ModelResult:
    """One model's scores: pooled over all pictures, by class and by video."""

    model: ModelFile
    threshold: float
    matched: list[MatchedPicture]
    pooled: dict[str, Interval]
    by_class: dict[str, dict[str, Interval]]
    by_domain: dict[str, dict[str, float]]
    """Only those with a labelled box."""


@dataclass(frozen=True)
class Evaluation:
    """The scores of one or two models on the same pictures."""

    classes: list[str]
    samples: list[Sample]
    results: list[ModelResult]
    difference: Interval | None
    """The first model's AP50 less the second's."""
    verdict: str | None
    notes: list[str]


def evaluate(
    datasets: Sequence[Path],
    models: Sequence[ModelFile],
    split: str | None = None,
    confidence: float | None = None,
    keep_seen: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score each model on the data sets. With two models, the first is compared with the second."""
    thresholds = [threshold_of(model, confidence) for model in models]
    classes, samples, notes = select(datasets, models, split, keep_seen)
    videos = len(labelled_domains(samples))
    if videos < ENOUGH_VIDEOS:
        notes.append(
            f"Only {videos} videos have boxes, so the intervals are rough."
            if videos > 1
            else "All the boxes come from one video, or from unknown ones, so there are no intervals."
        )

    results = []
    ap50s = []
    for model, threshold in zip(models, thresholds, strict=True):
        matched = _match_model(model, samples, classes, min(threshold, LEAST_CONFIDENCE), progress)
        result, resampled_ap50 = _score(model, threshold, matched, classes, DRAWS if videos > 1 else 0, progress)
        results.append(result)
        ap50s.append(resampled_ap50)
    if len(models) == 1:
        return Evaluation(classes, samples, results, None, None, notes)
    first, second = ap50s
    difference = percentile_interval(first - second)  # both were resampled alike, so it is paired
    return Evaluation(classes, samples, results, difference, verdict(difference, videos), notes)


def _match_model(
    model: ModelFile, samples: list[Sample], classes: list[str], confidence: float, progress: Progress
) -> list[MatchedPicture]:
    find = as_on_the_boat(Detector(model, confidence))
    names = [name.casefold() for name in classes]
    model_names = [name.casefold() for name in model.info.classes]
    ids = np.array([names.index(name) if name in names else -1 for name in model_names])

    def find_shared(sample: Sample) -> Detections:
        found = find(sample)
        return replace(found, class_ids=ids[found.class_ids])[ids[found.class_ids] >= 0]

    return match_all(samples, find_shared, progress)


def _only_class(matched: list[MatchedPicture], class_id: int) -> list[MatchedPicture]:
    return [
        match(
            replace(each.sample, labels=[label for label in each.sample.labels if label.class_id == class_id]),
            each.found[each.found.class_ids == class_id],
        )
        for each in matched
    ]


def _score(
    model: ModelFile,
    threshold: float,
    matched: list[MatchedPicture],
    classes: list[str],
    draws: int,
    progress: Progress,
) -> tuple[ModelResult, np.ndarray]:
    """Also returns the pooled AP50 under each row of the bootstrap's weights."""
    metrics = DetectionMetrics(matched)
    weights = bootstrap_weights(len(metrics.domains), draws)
    progress("Resampling", 0)
    figures = metrics.resampled_figures(weights, threshold)
    by_class = {}
    for class_id, name in enumerate(classes):
        class_figures = figures
        if len(classes) > 1:
            class_figures = DetectionMetrics(_only_class(matched, class_id)).resampled_figures(weights, threshold)
        by_class[name] = _intervals(class_figures)
        progress("Resampling", len(by_class) / len(classes))

    by_domain = {
        domain: DetectionMetrics([each for each in matched if each.sample.domain == domain]).figures(threshold)
        for domain in sorted(labelled_domains([each.sample for each in matched]))
    }
    video_ap50s = np.array([each["ap50"] for each in by_domain.values()])
    means = np.random.default_rng(0).choice(video_ap50s, (draws, len(video_ap50s))).mean(axis=1)
    figures["video_mean_ap50"] = np.append(video_ap50s.mean(), means)
    return ModelResult(model, threshold, matched, _intervals(figures), by_class, by_domain), figures["ap50"]


def _intervals(figures: dict[str, np.ndarray]) -> dict[str, Interval]:
    return {name: percentile_interval(values) for name, values in figures.items()}
