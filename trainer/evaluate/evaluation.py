"""`crabmap evaluate`: one or two models on pictures that they have not seen, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from edge.detect.detections import Detections
from edge.detect.detector import Detector
from edge.detect.model_file import ModelFile
from trainer.data.dataset import Dataset, read_dataset, renumbered
from trainer.data.likeness import digest
from trainer.data.samples import Sample
from trainer.data.seen import Seen
from trainer.data.split import labelled_domains
from trainer.evaluate.intervals import ENOUGH_VIDEOS, Estimate, estimates, resampled, verdict
from trainer.evaluate.matching import LEAST_CONFIDENCE, Matched, as_on_the_boat, match, match_all
from trainer.evaluate.scores import Pool


@dataclass(frozen=True)
class Result:
    model: ModelFile
    threshold: float
    matched: list[Matched]
    pooled: dict[str, Estimate]
    by_class: dict[str, dict[str, Estimate]]
    by_domain: dict[str, dict[str, float]]
    """Only those with a labelled box."""


@dataclass(frozen=True)
class Evaluation:
    classes: list[str]
    samples: list[Sample]
    results: list[Result]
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
    thresholds = [Detector(model, confidence).threshold for model in models]
    read = [read_dataset(path) for path in datasets]
    chosen = [(dataset, _split_of(dataset, split)) for dataset in read]
    notes = [line for dataset, name in chosen for line in dataset.warnings(name)][:8]
    classes = _shared_classes(chosen, models, notes)
    samples = [s for dataset, name in chosen for s in renumbered(dataset.samples(name), dataset.classes, classes)]
    if keep_seen or split == "train":
        notes.append("Pictures that a model was trained on are not left out, so its figures may be too high.")
    else:
        samples = _unseen(samples, reduce(or_, map(Seen.by, models)), notes)
    if any(sample.model_labelled for sample in samples):
        notes.append("Some boxes are model-labelled, so this measures agreement with a model and not with the truth.")
    videos = len(labelled_domains(samples))
    if videos < ENOUGH_VIDEOS:
        notes.append(
            f"Only {videos} videos have boxes, so the intervals are rough."
            if videos > 1
            else "All the boxes come from one video, or from unknown ones, so there are no intervals."
        )

    results, draws = [], []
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


def _split_of(dataset: Dataset, wanted: str | None) -> str:
    names = [name for name in ([wanted] if wanted else ["val", "test", ""]) if name in dataset.splits]
    if not names:
        dataset.samples("train", "val", "test")  # a fault may be why it has no pictures
        raise CrabmapError(
            f"{dataset.path} has no {wanted or 'val'} split; its splits are: "
            + ", ".join(name or "none" for name in dataset.splits)
            + ("" if wanted else ". To score that, give --split train")
        )
    return names[0]


def _shared_classes(chosen: list[tuple[Dataset, str]], models: Sequence[ModelFile], notes: list[str]) -> list[str]:
    used = [d.classes[i] for d, name in chosen for i in sorted({b.class_id for s in d.samples(name) for b in s.labels})]
    labelled = {name.casefold(): name for name in used}
    if not labelled:
        raise CrabmapError(f"{chosen[0][0].path} has no boxes in YOLO, COCO or Pascal VOC form to score against")
    for model in models:
        known = {name.casefold() for name in model.info.classes}
        if not known & labelled.keys():
            raise CrabmapError(
                f"{model.path} finds {', '.join(model.info.classes)}, "
                f"but the boxes are of {', '.join(labelled.values())}"
            )
        if unknown := [labelled.pop(key) for key in list(labelled) if key not in known]:
            notes.append(f"Not scored, since {model.path} has no such class: {', '.join(unknown)}.")
    return list(labelled.values())


def _unseen(samples: list[Sample], seen: Seen, notes: list[str]) -> list[Sample]:
    """The strictest choice that leaves any box."""
    videos, trained, set_aside = set(seen.videos), set(seen.pictures), set(seen.set_aside)
    digests = {sample.path: digest(sample.path) for sample in samples}
    other_pictures = [sample for sample in samples if digests[sample.path] not in trained]
    other_videos = [sample for sample in other_pictures if sample.domain not in videos]
    for kept, caveat in (
        ([sample for sample in other_videos if digests[sample.path] not in set_aside], None),
        (other_videos, "These pictures chose a model's checkpoint and threshold, so its figures are a little high."),
        (other_pictures, "A model was trained on other frames of these videos. Expect less from it on new footage."),
    ):
        if any(sample.labels for sample in kept):
            if len(kept) < len(samples):
                notes.append(
                    f"Left out, since training used them or their videos: {len(samples) - len(kept)} pictures."
                )
            notes.extend([caveat] if caveat else [])
            return kept
    raise CrabmapError(
        "a model was trained on every one of these pictures with a box; label a new video to score it on"
    )


def _match_model(
    model: ModelFile, samples: list[Sample], classes: list[str], confidence: float, progress: Progress
) -> list[Matched]:
    find, names = as_on_the_boat(Detector(model, confidence)), [name.casefold() for name in classes]
    ids = np.array([names.index(key) if (key := name.casefold()) in names else -1 for name in model.info.classes])

    def find_shared(sample: Sample) -> Detections:
        found = find(sample)
        return replace(found, class_ids=ids[found.class_ids])[ids[found.class_ids] >= 0]

    return match_all(samples, find_shared, progress)


def only_class(matched: list[Matched], class_id: int) -> list[Matched]:
    return [
        match(
            replace(each.sample, labels=[label for label in each.sample.labels if label.class_id == class_id]),
            each.found[each.found.class_ids == class_id],
        )
        for each in matched
    ]


def _score(
    model: ModelFile, threshold: float, matched: list[Matched], classes: list[str], intervals: bool, progress: Progress
) -> tuple[Result, list[dict[str, float]]]:
    def with_intervals(pool: Pool) -> tuple[dict[str, Estimate], list[dict[str, float]]]:
        draws = resampled(pool, threshold, progress) if intervals else []
        return estimates(pool.figures(threshold), draws), draws

    pooled, draws = with_intervals(Pool(matched))
    by_class = {
        name: with_intervals(Pool(only_class(matched, class_id)))[0] if len(classes) > 1 else pooled
        for class_id, name in enumerate(classes)
    }
    by_domain = {
        domain: Pool([each for each in matched if each.sample.domain == domain]).figures(threshold)
        for domain in sorted(labelled_domains([each.sample for each in matched]))
    }
    ap50s = np.array([figures["ap50"] for figures in by_domain.values()])
    means = np.random.default_rng(0).choice(ap50s, (len(draws), len(ap50s))).mean(axis=1)
    over_videos = estimates({"video_mean_ap50": float(ap50s.mean())}, [{"video_mean_ap50": mean} for mean in means])
    return Result(model, threshold, matched, pooled | over_videos, by_class, by_domain), draws
