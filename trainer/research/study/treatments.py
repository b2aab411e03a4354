"""The enhancements that a study compares."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.enhance import Enhancement
from trainer.research.quality.compared_methods import GROUPS
from trainer.research.study.settings import EnhancementSettings, located


@dataclass(frozen=True)
class StudyMethod:
    """An enhancement method, under its name in a study."""

    name: str
    enhancement: Enhancement
    option: str
    """What `train --enhancement` takes."""

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True)
class Treatment:
    """The pair of methods that a detector is trained with and tested with."""

    train: StudyMethod
    test: StudyMethod

    @property
    def name(self) -> str:
        return self.train.name if self.train == self.test else f"{self.train.name} → {self.test.name}"


RAW_METHOD = StudyMethod("raw", Enhancement.named("none"), "none")
RAW = Treatment(RAW_METHOD, RAW_METHOD)


def methods_named(texts: Iterable[str], folder: Path) -> list[StudyMethod]:
    """Open methods by name. A group's name stands for its methods."""
    names = [name for text in texts for name in GROUPS.get(text.strip().lower(), [text])]
    return list(dict.fromkeys(_method(name, folder) for name in names))


def treatments(tables: list[EnhancementSettings], folder: Path) -> list[Treatment]:
    """List the treatments to compare. Raw comes first, whether or not it is named."""
    found = [RAW]
    for table in tables:
        trains = methods_named([table.train], folder)
        tests = methods_named([table.test], folder)
        same = table.train == table.test
        found += [Treatment(train, test) for train in trains for test in tests if train == test or not same]
    found = list(dict.fromkeys(found))
    if len({each.name for each in found}) < len(found):
        raise CrabmapError(Code.STUDY_INVALID, "two learned methods' files have the same name; rename one")
    return found


def _method(text: str, folder: Path) -> StudyMethod:
    if text.strip().lower() in ("raw", "none"):
        return RAW_METHOD
    if text.lower().endswith(".onnx"):
        path = located(text, folder)
        return StudyMethod(path.name, Enhancement.named(str(path)), str(path))
    enhancement = Enhancement.named(text)
    return StudyMethod(str(enhancement), enhancement, str(enhancement))
