"""A study's data sets: their pictures, domains and splits, and a fingerprint of their content."""

import hashlib
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from edge.detect.model_file import ModelFile
from trainer.data.dataset import read_dataset, renumbered
from trainer.data.domains import UNKNOWN, frame_number
from trainer.data.duplicates import digest, file_signature, near_duplicates
from trainer.data.provenance import TrainingProvenance
from trainer.data.samples import Sample
from trainer.research.study.settings import DataSettings, located
from trainer.research.study.splits import Groups, Split

DISCOVERY = "discovery"
REPLICATION = "replication"


@dataclass(frozen=True, eq=False)
class StudyDataset:
    """One of a study's data sets, with its pictures read and given their domains."""

    name: str
    role: str
    path: Path
    settings: DataSettings
    classes: list[str]
    samples: list[Sample]
    digests: list[str]
    signatures: np.ndarray
    fingerprint: str
    """Of the pictures' bytes, their labels and their domains."""
    notes: list[str]

    @property
    def groups(self) -> Groups:
        return Groups([sample.domain for sample in self.samples], [bool(sample.labels) for sample in self.samples])

    def splits(self, folds: int, seed: int, at_random: bool) -> list[Split]:
        groups = self.groups
        settings = self.settings
        try:
            if at_random:
                return replace(groups, domains=range(len(self.samples))).cross_validation(folds, seed)
            if not settings.test_domains:
                return list(map(self._without_duplicates, groups.cross_validation(folds, seed)))
            test = self._named(settings.test_domains)
            train = self._named(settings.train_domains) or set(groups.domains) - test
            if not any(sample.labels for sample in self.samples if sample.domain in test):
                raise CrabmapError(Code.STUDY_INVALID, "its test_domains have no boxes")
            return [self._without_duplicates(groups.fixed(train, test, seed))]
        except CrabmapError as error:
            raise CrabmapError(Code.STUDY_INVALID, f"{self.name} cannot be split: {error}") from error

    def refuse_if_seen_by(self, model: ModelFile) -> None:
        seen = TrainingProvenance.by(model)
        trained_on = model.info.trained_on
        # The starters name the data sets that they had as background, and keep no digests of those.
        names = [*trained_on.get("data", []), *(trained_on.get("started_from") or {}).get("data", [])]
        background = any(self.path.name in str(name).split(",")[0].split() for name in names if "background" in name)
        pictures = {*seen.pictures, *seen.set_aside}
        videos = {sample.domain for sample in self.samples}
        if background or pictures & set(self.digests) or videos & set(seen.videos):
            raise CrabmapError(
                Code.STUDY_INVALID,
                f"{model.path.name} was trained on pictures or videos of {self.name}, so its water is not new; "
                'under [[detector]], give init = "none" or a model that has not seen them',
            )

    def _named(self, names: list[str]) -> set[Hashable]:
        known = {sample.domain.casefold(): sample.domain for sample in self.samples}
        if missing := [name for name in names if name.casefold() not in known]:
            raise CrabmapError(
                Code.STUDY_INVALID, f"it has no domain {missing[0]}, only {', '.join(sorted(known.values())[:12])}"
            )
        return {known[name.casefold()] for name in names}

    def _without_duplicates(self, split: Split) -> Split:
        """The same view under two domains' names would leak."""

        def unlike(own: tuple[int, ...], others: tuple[int, ...]) -> tuple[int, ...]:
            duplicates = dict(near_duplicates(self.signatures[list(own)], self.signatures[list(others)]))
            kept = tuple(index for place, index in enumerate(own) if place not in duplicates)
            if not any(self.samples[index].labels for index in kept):
                raise CrabmapError(Code.STUDY_INVALID, "its domains show the same views")
            return kept

        return Split(unlike(split.train, split.val + split.test), unlike(split.val, split.test), split.test)


def read_data(settings: DataSettings, folder: Path, first: bool, progress: Progress) -> StudyDataset:
    path = located(settings.path, folder)
    dataset = read_dataset(path)
    name = settings.name or (path.name if path.is_dir() else path.parent.name)
    samples = dataset.samples(*dataset.splits) if settings.pool_splits else dataset.for_training()
    used = {each.casefold(): each for each in dataset.classes_in(samples)}
    if not used:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} has no boxes in YOLO, COCO, Pascal VOC or LabelMe form")
    if unknown := [each for each in settings.classes if each.casefold() not in used]:
        raise CrabmapError(
            Code.STUDY_INVALID, f"{path} has no boxes of {unknown[0]}, only of {', '.join(used.values())}"
        )
    classes = list(dict.fromkeys(used[each.casefold()] for each in settings.classes)) or list(used.values())
    samples = _with_domains(renumbered(samples, dataset.classes, classes), settings, path)
    if unplaced := [sample.path for sample in samples if sample.domain == UNKNOWN]:
        raise CrabmapError(
            Code.STUDY_INVALID,
            f"nothing tells the domain of {len(unplaced)} pictures, such as {unplaced[0]}; "
            "list them in a domains.csv, or give domain_pattern or scene_gap",
        )

    digests = []
    signatures = []
    fingerprint = hashlib.sha256(repr(classes).encode())
    for sample in samples:  # which also finds a damaged picture now
        digests.append(digest(sample.path))
        signatures.append(file_signature(sample.path))
        boxes = [
            [(label.class_id, *map(float, label.xyxy), [ring.tolist() for ring in label.outline]) for label in labels]
            for labels in (sample.labels, sample.crowds)
        ]
        fingerprint.update(repr((digests[-1], sample.domain, boxes)).encode())
        progress(f"Reading {name}", len(digests) / len(samples))
    notes = []
    if any(sample.model_labelled for sample in samples):
        notes.append(f"{name}: some boxes are model-labelled.")
    role = settings.role or (DISCOVERY if first else REPLICATION)
    return StudyDataset(
        name, role, path, settings, classes, samples, digests, np.array(signatures), fingerprint.hexdigest(), notes
    )


def _domain_by_pattern(pattern: re.Pattern[str], name: Path) -> str:
    found = pattern.search(name.as_posix())
    if not found:
        return UNKNOWN
    return "-".join(filter(None, found.groups())) or found[0]


def _with_domains(samples: list[Sample], settings: DataSettings, path: Path) -> list[Sample]:
    if pattern := settings.domain_pattern:
        root = path if path.is_dir() else path.parent
        names = [s.path.relative_to(root) if s.path.is_relative_to(root) else s.path for s in samples]
        domains = [_domain_by_pattern(pattern, name) for name in names]
        samples = [replace(sample, domain=domain) for sample, domain in zip(samples, domains, strict=True)]
    if not settings.scene_gap:
        return samples
    starts: dict[tuple[str, int], int] = {}
    before = None
    for frame in sorted({(sample.domain, frame_number(sample.path)) for sample in samples}):
        follows = before and before[0] == frame[0] and frame[1] - before[1] <= settings.scene_gap
        starts[frame] = starts[before] if before and follows else frame[1]
        before = frame
    return [
        replace(s, domain=f"{s.domain} from {starts[s.domain, frame_number(s.path)]}".removeprefix(f"{UNKNOWN} "))
        for s in samples
    ]
