"""A data set in any of the label formats."""

from dataclasses import dataclass, replace
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.media.images import find_files
from trainer.data.domains import find_domains
from trainer.data.formats import coco, voc, yolo
from trainer.data.formats.masks import with_outlines
from trainer.data.formats.reading import DatasetReading, LabelProblem, PictureFinder
from trainer.data.samples import Label, Sample


@dataclass(frozen=True)
class Dataset:
    """A labelled data set: its classes, its pictures by split, and the problems found while reading it."""

    path: Path
    form: str
    classes: list[str]
    splits: dict[str, list[Sample]]
    """By train, val and test. Pictures in none of these are under the empty name."""
    problems: list[LabelProblem]
    has_label_files: bool

    def samples(self, *splits: str) -> list[Sample]:
        """Return the pictures of these splits.

        It refuses labels with a fault, since a picture that lost its boxes would pass for an empty one.
        """
        faults = [problem for problem in self.problems if problem.fatal and problem.split in ("", *splits)]
        if faults:
            more = f" (and {len(faults) - 1} more faults, which `crabmap check` lists)" if len(faults) > 1 else ""
            raise CrabmapError(Code.DATASET_INVALID, faults[0].message + more)
        return [sample for split in splits for sample in self.splits.get(split, [])]

    def for_training(self) -> list[Sample]:
        if not (samples := self.samples("train", "")):
            raise CrabmapError(
                Code.DATASET_INVALID, f"{self.path} has only val or test pictures, which are never trained on"
            )
        return samples

    def classes_in(self, samples: list[Sample]) -> list[str]:
        """Return the classes that have a box. Labelling tools also list classes that nobody used."""
        return [self.classes[index] for index in sorted({label.class_id for each in samples for label in each.labels})]

    def warnings(self, *splits: str) -> list[str]:
        return [problem.message for problem in self.problems if not problem.fatal and problem.split in ("", *splits)]


def read_dataset(path: Path) -> Dataset:
    """Read a data set from a folder, a YOLO `data.yaml` or a COCO JSON file."""
    path.stat()
    root, form, reading = _read(path.absolute())
    if not reading.entries and not reading.problems:
        raise CrabmapError(Code.DATASET_INVALID, f"there are no pictures in {path}")
    masks = [mask for mask in find_files(root, {".png"}) if "masks" in mask.relative_to(root).parts]
    find_mask = PictureFinder(masks)
    splits = dict[str, list[Sample]]()
    for entry, domain in zip(reading.entries, find_domains(root, [e.path for e in reading.entries]), strict=True):
        with reading.noting_faults(entry.split):
            if entry.labels and (mask := find_mask(entry.path.stem, entry.path)):
                entry.labels = with_outlines(entry.labels, mask)
        sample = Sample(entry.path, entry.labels, domain, entry.model_labelled, entry.crowds)
        splits.setdefault(entry.split, []).append(sample)
    return Dataset(path, form, reading.classes, splits, reading.problems, reading.unlabelled < len(reading.entries))


def _read(path: Path) -> tuple[Path, str, DatasetReading]:
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return path.parent, "YOLO", yolo.read(path.parent, path)
    if path.suffix.lower() == ".json" and path.is_file():
        root = path.parents[1] if path.parent.name.lower() == "annotations" else path.parent
        return root, "COCO", coco.read(root, [path])
    if not path.is_dir():
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} is not a data set; give its folder, its data.yaml or its COCO JSON file"
        )
    coco_files = list(filter(coco.is_coco, find_files(path, {".json"})))
    voc_files = list(filter(voc.is_voc, find_files(path, {".xml"})))
    as_yolo = yolo.read(path)
    has_yolo = any(entry.labels for entry in as_yolo.entries)
    # Corrections replace the proposals that lie beside them.
    checked = [file for file in coco_files if not coco.is_proposal(file)]
    coco_files = checked if checked or voc_files or has_yolo else coco_files
    forms = {"YOLO": has_yolo, "COCO": bool(coco_files), "Pascal VOC": bool(voc_files)}
    if sum(forms.values()) > 1:
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{path} has labels in {' and in '.join(form for form in forms if forms[form])} form; "
            "keep one, or give the data.yaml or JSON file in place of the folder",
        )
    if coco_files:
        return path, "COCO", coco.read(path, coco_files)
    if voc_files:
        return path, "Pascal VOC", voc.read(path, voc_files)
    return path, "YOLO", as_yolo


def renumbered(samples: list[Sample], names: list[str], classes: list[str]) -> list[Sample]:
    """Return the samples with the class numbers of `classes` in place of those of `names`.

    Labels of other classes are dropped.
    """
    ids = {name.casefold(): index for index, name in enumerate(classes)}

    def moved(labels: list[Label]) -> list[Label]:
        named = [(label, names[label.class_id].casefold()) for label in labels]
        return [replace(label, class_id=ids[name]) for label, name in named if name in ids]

    return [replace(sample, labels=moved(sample.labels), crowds=moved(sample.crowds)) for sample in samples]
