"""Which pictures and classes give a fair score."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.model_file import ModelFile
from trainer.data.dataset import Dataset, read_dataset, renumbered
from trainer.data.duplicates import digest
from trainer.data.provenance import TrainingProvenance
from trainer.data.samples import Sample


def select(
    datasets: Sequence[Path], models: Sequence[ModelFile], split: str | None, keep_seen: bool
) -> tuple[list[str], list[Sample], list[str]]:
    """Return the classes, the pictures numbered by them, and what a reader of the figures must be told."""
    read = [read_dataset(path) for path in datasets]
    chosen = [(dataset, _split_of(dataset, split)) for dataset in read]
    notes = [line for dataset, name in chosen for line in dataset.warnings(name)][:8]
    classes = _shared_classes(chosen, models, notes)
    samples = [s for dataset, name in chosen for s in renumbered(dataset.samples(name), dataset.classes, classes)]
    if keep_seen or split == "train":
        notes.append("Pictures that a model was trained on are not left out, so its figures may be too high.")
    else:
        samples = _unseen(samples, reduce(or_, map(TrainingProvenance.by, models)), notes)
    if any(sample.model_labelled for sample in samples):
        notes.append("Some boxes are model-labelled, so this measures agreement with a model and not with the truth.")
    return classes, samples, notes


def _split_of(dataset: Dataset, wanted: str | None) -> str:
    choices = [wanted] if wanted else ["val", "test", ""]
    names = [name for name in choices if name in dataset.splits]
    if not names:
        dataset.samples("train", "val", "test")  # a fault may be why it has no pictures
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{dataset.path} has no {wanted or 'val'} split; its splits are: "
            + ", ".join(name or "none" for name in dataset.splits)
            + ("" if wanted else ". To score that, give --split train"),
        )
    return names[0]


def _shared_classes(chosen: list[tuple[Dataset, str]], models: Sequence[ModelFile], notes: list[str]) -> list[str]:
    used = [name for dataset, split in chosen for name in dataset.classes_in(dataset.samples(split))]
    labelled = {name.casefold(): name for name in used}
    if not labelled:
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{chosen[0][0].path} has no boxes in YOLO, COCO, Pascal VOC or LabelMe form to score against",
        )
    for model in models:
        known = {name.casefold() for name in model.info.classes}
        if not known & labelled.keys():
            raise CrabmapError(
                Code.DATASET_INVALID,
                f"{model.path} finds {', '.join(model.info.classes)}, "
                f"but the boxes are of {', '.join(labelled.values())}",
            )
        unknown = [name for key, name in labelled.items() if key not in known]
        labelled = {key: name for key, name in labelled.items() if key in known}
        if unknown:
            notes.append(f"Not scored, since {model.path} has no such class: {', '.join(unknown)}.")
    return list(labelled.values())


def _unseen(samples: list[Sample], seen: TrainingProvenance, notes: list[str]) -> list[Sample]:
    """The strictest choice that leaves any box."""
    videos = set(seen.videos)
    trained = set(seen.pictures)
    validation = set(seen.set_aside)
    digests = {sample.path: digest(sample.path) for sample in samples}
    other_pictures = [sample for sample in samples if digests[sample.path] not in trained]
    other_videos = [sample for sample in other_pictures if sample.domain not in videos]
    for kept, caveat in (
        ([sample for sample in other_videos if digests[sample.path] not in validation], None),
        (other_videos, "These pictures chose a model's checkpoint and threshold, so its figures are a little high."),
        (other_pictures, "A model was trained on other frames of these videos. Expect less from it on new footage."),
    ):
        if any(sample.labels for sample in kept):
            if len(kept) < len(samples):
                notes.append(
                    f"Left out, since training used them or their videos: {len(samples) - len(kept)} pictures."
                )
            if caveat:
                notes.append(caveat)
            return kept
    raise CrabmapError(
        Code.DATASET_INVALID,
        "a model was trained on every one of these pictures with a box; label a new video to score it on",
    )
