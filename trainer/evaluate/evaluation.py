"""`crabmap evaluate`: one or two models on pictures that they have not seen, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.progress import Progress, silent
from edge.detect.detections import Detections
from edge.detect.detector import Detector, threshold_of
from edge.detect.model_file import ModelFile
from trainer.data.samples import Sample
from trainer.data.split import labelled_domains
from trainer.evaluate.intervals import ENOUGH_VIDEOS, Estimate, estimates, resampled, verdict
from trainer.evaluate.matching import LEAST_CONFIDENCE, MatchedPicture, as_on_the_boat, match, match_all
from trainer.evaluate.scores import DetectionMetrics
from trainer.evaluate.selection import select


@dataclass(frozen=True)
class ModelResult:
    model: ModelFile
    threshold: float
    matched: list[MatchedPicture]
    pooled: dict[str, Estimate]
    by_class: dict[str, dict[str, Estimate]]
    by_domain: dict[str, dict[str, float]]
    """Only those with a labelled box."""


@dataclass(frozen=True)
class Evaluation:
    classes: list[str]
    samples: list[Sample]
    results: list[ModelResult]
    difference: Estimate | None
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
    """With two models, the first is compared with the second."""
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
    draws = []
    for model, threshold in zip(models, thresholds, strict=True):
        matched = _match_model(model, samples, classes, min(threshold, LEAST_CONFIDENCE), progress)
        result, own_draws = _score(model, threshold, matched, classes, videos > 1, progress)
        results.append(result)
        draws.append(own_draws)
    if len(models) == 1:
        return Evaluation(classes, samples, results, None, None, notes)
    # Both were resampled alike, so the differences are paired.
    gaps = [{"ap50": a["ap50"] - b["ap50"]} for a, b in zip(*draws, strict=True)]
    gap = estimates({"ap50": results[0].pooled["ap50"].value - results[1].pooled["ap50"].value}, gaps)["ap50"]
    return Evaluation(classes, samples, results, gap, verdict(gap, videos), notes)


def _match_model(
    model: ModelFile, samples: list[Sample], classes: list[str], confidence: float, progress: Progress
) -> list[MatchedPicture]:
    find = as_on_the_boat(Detector(model, confidence))
    names = [name.casefold() for name in classes]
    ids = np.array([names.index(key) if (key := name.casefold()) in names else -1 for name in model.info.classes])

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
    intervals: bool,
    progress: Progress,
) -> tuple[ModelResult, list[dict[str, float]]]:
    def with_intervals(pool: DetectionMetrics) -> tuple[dict[str, Estimate], list[dict[str, float]]]:
        draws = resampled(pool, threshold, progress) if intervals else []
        return estimates(pool.figures(threshold), draws), draws

    pooled, draws = with_intervals(DetectionMetrics(matched))
    by_class = {
        name: with_intervals(DetectionMetrics(_only_class(matched, class_id)))[0] if len(classes) > 1 else pooled
        for class_id, name in enumerate(classes)
    }
    by_domain = {
        domain: DetectionMetrics([each for each in matched if each.sample.domain == domain]).figures(threshold)
        for domain in sorted(labelled_domains([each.sample for each in matched]))
    }
    ap50s = np.array([figures["ap50"] for figures in by_domain.values()])
    means = np.random.default_rng(0).choice(ap50s, (len(draws), len(ap50s))).mean(axis=1)
    over_videos = estimates({"video_mean_ap50": float(ap50s.mean())}, [{"video_mean_ap50": mean} for mean in means])
    return ModelResult(model, threshold, matched, pooled | over_videos, by_class, by_domain), draws
