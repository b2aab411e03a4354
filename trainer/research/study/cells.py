"""From a study file to its cells. A cell is one trained detector on one fold's test pictures."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from crabcore import VERSION
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from trainer.data.fingerprint import stable_repr
from trainer.data.samples import Sample
from trainer.research.study.data import DISCOVERY, StudyDataset, read_data
from trainer.research.study.detectors import BuiltinDetector, StudyDetector, open_detectors
from trainer.research.study.settings import StudySettings, load_study
from trainer.research.study.splits import Split
from trainer.research.study.treatments import StudyMethod, Treatment, methods_named, treatments

MOST_CELLS = 20_000
BY_DOMAIN = "domain"
AT_RANDOM = "random"


def key_of(*parts: object) -> str:
    """Hash the parts with crabmap's version, since another version may train or enhance otherwise."""
    return hashlib.sha256(stable_repr((VERSION, *parts)).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Subset:
    """A data set, with limits on what is trained on."""

    data: StudyDataset
    most_pictures: int
    most_domains: int

    @property
    def name(self) -> str:
        limits = ((self.most_pictures, "pictures"), (self.most_domains, "domains"))
        return ", ".join([self.data.name, *(f"{most} {what}" for most, what in limits if most)])


@dataclass(frozen=True)
class Arm:
    """One row of a study's results: a data set, a way to split it, a detector and a treatment."""

    subset: Subset
    splitting: str
    detector: StudyDetector
    treatment: Treatment

    def __str__(self) -> str:
        parts = [self.subset.name, self.detector.name, self.treatment.name]
        if self.splitting == AT_RANDOM:
            parts.append("random split")
        return " / ".join(parts)


@dataclass(frozen=True)
class StudyCell:
    """One arm with one seed on one fold, which is trained and tested as a unit."""

    arm: Arm
    seed: int
    fold: int
    split: Split

    def __str__(self) -> str:
        return f"{self.arm} / seed {self.seed}, fold {self.fold + 1}"

    @property
    def data(self) -> StudyDataset:
        return self.arm.subset.data

    @cached_property
    def training_key(self) -> str:
        """A hash of all that decides the training. Cells that differ only in how they are tested share it."""
        detector = self.arm.detector
        split = self.split
        enhancement = self.arm.treatment.train.enhancement
        return key_of(
            self.data.fingerprint, split.train, split.val, self.seed, detector.trainer, detector.size_px, enhancement
        )

    @cached_property
    def key(self) -> str:
        return key_of(
            self.training_key, self.split.test, self.arm.treatment.test.enhancement, self.arm.detector.nms_iou
        )

    def folder(self, out: Path) -> Path:
        return out / "cells" / self.training_key

    def samples(self, indices: tuple[int, ...]) -> list[Sample]:
        return [self.data.samples[index] for index in indices]


@dataclass(frozen=True)
class Study:
    """A study file, with its data sets, detectors and enhancements opened."""

    path: Path
    settings: StudySettings
    data: list[StudyDataset]
    detectors: list[StudyDetector]
    treatments: list[Treatment]
    candidates: list[StudyMethod]
    """Screened, and trained only if they screen best."""

    @property
    def subsets(self) -> list[Subset]:
        return [
            Subset(data, *limits)
            for data in self.data
            for limits in dict.fromkeys(product(data.settings.most_pictures, data.settings.most_domains))
        ]

    @property
    def methods(self) -> list[StudyMethod]:
        """The methods that some cell uses."""
        return list(dict.fromkeys(method for each in self.treatments for method in (each.train, each.test)))

    def with_methods(self, methods: list[StudyMethod]) -> "Study":
        return replace(self, treatments=[*self.treatments, *(Treatment(each, each) for each in methods)])

    def cells(self) -> list[StudyCell]:
        """List the cells seed by seed, so that a study that is stopped early has whole rows."""
        settings = self.settings
        arms = list(self._arms())
        count = settings.seeds * sum(1 if arm.subset.data.settings.test_domains else settings.folds for arm in arms)
        if count > MOST_CELLS:
            raise CrabmapError(
                Code.STUDY_INVALID,
                f"{self.path} has {count} cells, and the limit is {MOST_CELLS}; make it several studies",
            )
        cells = []
        splits = {}
        for seed, arm in product(range(settings.seeds), arms):
            subset = arm.subset
            data = arm.subset.data
            which = (data, seed, arm.splitting)
            if which not in splits:
                splits[which] = data.splits(settings.folds, seed, arm.splitting == AT_RANDOM)
            for fold, split in enumerate(splits[which]):
                if not arm.detector.validates:
                    split = Split(tuple(sorted(split.train + split.val)), (), split.test)
                if subset.most_pictures or subset.most_domains:
                    split = data.groups.subsampled(split, subset.most_pictures, subset.most_domains, seed)
                cells.append(StudyCell(arm, seed, fold, split))
        return cells

    def _arms(self) -> Iterator[Arm]:
        named = self.settings.random_split
        every = "all" in map(str.lower, named)
        at_random = methods_named(named, self.path.parent)
        for subset, detector in product(self.subsets, self.detectors):
            yield from (Arm(subset, BY_DOMAIN, detector, treatment) for treatment in self.treatments)
            if subset.data.settings.random_split and not subset.data.settings.test_domains:
                own = [
                    each for each in self.treatments if every or (each.train == each.test and each.test in at_random)
                ]
                yield from (Arm(subset, AT_RANDOM, detector, treatment) for treatment in own)


def open_study(path: Path, progress: Progress) -> Study:
    """Open a study file. All that can be wrong with it is found here, before any training."""
    settings = load_study(path)
    folder = path.parent
    detectors = open_detectors(settings.detector, folder)
    compared = treatments(settings.enhancements, folder)
    candidates = methods_named(settings.screen, folder)
    trained = [each.train for each in compared]
    named = methods_named([name for name in settings.random_split if name.lower() != "all"], folder)
    if strays := [each.name for each in named if each not in trained]:
        raise CrabmapError(
            Code.STUDY_INVALID, f"{path}: random_split names {strays[0]}, which is not among the enhancements"
        )
    data = [read_data(each, folder, number == 0, progress) for number, each in enumerate(settings.data)]
    if len({each.name for each in data}) < len(data):
        raise CrabmapError(Code.STUDY_INVALID, f"two data sets in {path} have the same name; give one a name")
    if not any(each.role == DISCOVERY for each in data):
        raise CrabmapError(Code.STUDY_INVALID, f'{path} needs a data set with role = "discovery"')
    for each, detector in product(data, detectors):
        if isinstance(detector.trainer, BuiltinDetector) and detector.trainer.init:
            each.refuse_if_seen_by(detector.trainer.init)
    return Study(path, settings, data, detectors, compared, candidates)
