"""From the user's data sets to the pictures that a run learns from, and those that it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from trainer.data.augment import TileMix, TileSource
from trainer.data.check import shared_videos
from trainer.data.dataset import read_dataset, renumbered
from trainer.data.domains import UNKNOWN
from trainer.data.duplicates import file_signature, near_duplicates
from trainer.data.paste import Cutouts, decoy_patches, masked_cutouts
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Sample
from trainer.data.split import labelled_domains, split_validation

_VALIDATION_SHARE = 0.15
_EVALUATION_SHARE = 0.2
_LEAST_VIDEOS_FOR_EVALUATION = 5
_MOST_EMPTY_SHARE = 0.35


@dataclass(frozen=True)
class TrainingData:
    """A run's training and validation pictures."""

    names: list[str]
    classes: list[str]
    train: list[Sample]
    validation: list[Sample]
    """They choose the checkpoint and the threshold."""
    notes: list[str]

    def mix(self, prepared: PreparedCache) -> TileMix:
        boxed = [s for s in self.train if s.labels]
        empty = [s for s in self.train if not s.labels]
        empty_share = min(len(empty) / len(self.train), _MOST_EMPTY_SHARE)
        sources = [TileSource("boxed", boxed, 1 - empty_share), TileSource("empty", empty, empty_share)]
        masked = masked_cutouts(self.train)
        decoys = decoy_patches(self.train, 500, np.random.default_rng(0)) if masked else []
        cutouts = [Cutouts("masked", masked, 0.75), Cutouts("decoys", decoys, 0.25)]
        return TileMix(prepared, [each for each in sources if each.samples], [each for each in cutouts if each.items])


def training_data(paths: Sequence[Path], progress: Progress) -> TrainingData:
    """Read the data sets, and split their train pictures for training and validation.

    The pictures of their own val and test splits are not opened.
    """
    datasets = [read_dataset(path) for path in paths]
    used = [name for dataset in datasets for name in dataset.classes_in(dataset.for_training())]
    classes = list({name.casefold(): name for name in used}.values())
    notes = [line for dataset in datasets for line in dataset.warnings("train")]
    samples = []
    for dataset in datasets:
        own = renumbered(dataset.for_training(), dataset.classes, classes)
        if not any(sample.labels for sample in own):
            if not dataset.has_label_files:  # else unlabelled crabs would be learned as bare bottom
                raise CrabmapError(
                    Code.DATASET_INVALID, f"{dataset.path} has no labels in YOLO, COCO, Pascal VOC or LabelMe form"
                )
        elif list(dataset.splits) == [""] and len(labelled_domains(own)) >= _LEAST_VIDEOS_FOR_EVALUATION:
            own, evaluation = split_validation(own, _EVALUATION_SHARE)
            notes.append(f"{dataset.path} has no split, so these videos are left for evaluate: {_videos(evaluation)}")
        if leaks := shared_videos(dataset):
            notes.append(f"{leaks[0].message}; `crabmap check` lists every leak")
        # Pictures of unknown origin from two data sets are not one video.
        unknown = UNKNOWN if len(datasets) == 1 else f"{UNKNOWN} {dataset.path.resolve().name}"
        samples += [replace(s, domain=unknown) if s.domain == UNKNOWN else s for s in own]

    if crowded := sum(bool(sample.crowds) for sample in samples):
        notes.append(f"pictures left out for their crowd regions: {crowded}")
    train, validation = split_validation([sample for sample in samples if not sample.crowds], _VALIDATION_SHARE)
    if len(labelled_domains(train + validation)) < 2:
        notes.append(
            "the boxes come from one video, or names do not tell videos apart, so the last frames are for validation"
        )
    train, duplicates = _without_duplicates(train, validation, progress)
    if duplicates:
        notes.append(f"pictures left out for looking the same as a validation picture: {duplicates}")
    if any(sample.model_labelled for sample in train):
        notes.append("some boxes are model-labelled, and nobody has checked them")
    return TrainingData([dataset.path.resolve().name for dataset in datasets], classes, train, validation, notes)


def _videos(samples: list[Sample]) -> str:
    names = sorted({sample.domain for sample in samples})
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _without_duplicates(train: list[Sample], validation: list[Sample], progress: Progress) -> tuple[list[Sample], int]:
    """Opening every picture here also finds a damaged one before the training, and not an hour into it."""
    signatures = []
    for sample in train + validation:
        signatures.append(file_signature(sample.path))
        progress("Reading", len(signatures) / (len(train) + len(validation)))
    duplicates = dict(near_duplicates(np.array(signatures[: len(train)]), np.array(signatures[len(train) :])))
    kept = [sample for index, sample in enumerate(train) if index not in duplicates]
    if not any(sample.labels for sample in kept):
        raise CrabmapError(
            Code.DATASET_INVALID,
            "all the pictures with boxes show the same view, which leaves none to check the training on",
        )
    return kept, len(duplicates)
