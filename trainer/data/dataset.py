"""A data set in any of the label formats."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.media.images import find_files
from trainer.data.domains import find_domains
from trainer.data.formats import coco, labelme, voc, yolo
from trainer.data.formats.finder import PictureFinder
from trainer.data.formats.masks import with_outlines
from trainer.data.formats.names import split_named_in
from trainer.data.formats.reading import DatasetReading, LabelProblem, files_by_every_path, label_text
from trainer.data.links import drop_aliases, note_broken_links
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
    drop_aliases(reading)
    note_broken_links(reading, root)
    reading.note_unlabelled()
    if not reading.entries and not reading.problems:
        raise CrabmapError(Code.DATASET_INVALID, f"there are no pictures in {path}")
    masks = [mask for mask in find_files(root, {".png"}) if "masks" in mask.relative_to(root).parts]
    find_mask = PictureFinder(masks)
    splits = dict[str, list[Sample]]()
    domains = find_domains(root, [entry.path for entry in reading.entries], reading.warn)
    for entry, domain in zip(reading.entries, domains, strict=True):
        with reading.noting_faults(entry.split):
            if masks and entry.labels and (mask := find_mask(entry.path.stem, entry.path)):
                entry.labels = with_outlines(entry.labels, mask)
        sample = Sample(entry.path, entry.labels, domain, entry.model_labelled, entry.crowds)
        splits.setdefault(entry.split, []).append(sample)
    has_label_files = any(entry.path not in reading.unlabelled for entry in reading.entries)
    return Dataset(path, form, reading.classes, splits, reading.problems, has_label_files)


def _read(path: Path) -> tuple[Path, str, DatasetReading]:
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return path.parent, "YOLO", yolo.read(path.parent, path)
    if path.suffix.lower() == ".json" and path.is_file():
        if labelme.is_labelme(label_text(path)):
            raise CrabmapError(Code.DATASET_INVALID, f"{path} is one picture's LabelMe file; give its folder")
        root = path.parents[1] if path.parent.name.lower() == "annotations" else path.parent
        return root, "COCO", coco.read(root, [path])
    if not path.is_dir():
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} is not a data set; give its folder, its data.yaml or its COCO JSON file"
        )
    return path, *_read_folder(path)


def _read_folder(root: Path) -> tuple[str, DatasetReading]:
    files = defaultdict(list)
    for path in files_by_every_path(root, {".json", ".xml"}):
        files[_form_of(path)].append(path)
    readings = {}
    as_yolo = yolo.read(root)
    if any(entry.labels for entry in as_yolo.entries):
        readings["YOLO"] = as_yolo
    # Corrections replace the proposals that lie beside them.
    checked = [file for file in files["COCO"] if not coco.is_proposal(file)]
    if coco_files := checked if checked or readings or files["Pascal VOC"] or files["LabelMe"] else files["COCO"]:
        readings["COCO"] = coco.read(root, coco_files)
        folders = {path.parent for path in coco_files}
        for path in files[""]:
            if path.parent in folders and path.suffix.lower() == ".json" and not path.stat().st_size:
                readings["COCO"].fault(f"{path} is empty", split_named_in(path.relative_to(root)))
    if files["Pascal VOC"]:
        readings["Pascal VOC"] = voc.read(root, files["Pascal VOC"])
    if files["LabelMe"]:
        drawn = labelme.read(root, files["LabelMe"])
        # X-AnyLabeling exports beside its own files.
        if export := next((reading for reading in readings.values() if _is_export_of(drawn, reading)), None):
            export.warn(f"{root} also has LabelMe files with as many boxes, which are not read")
        else:
            readings["LabelMe"] = drawn
    if len(readings) > 1:
        raise CrabmapError(
            Code.DATASET_INVALID,
            f"{root} has labels in {' and in '.join(readings)} form; "
            "keep one, or give the data.yaml or JSON file in place of the folder",
        )
    return next(iter(readings.items()), ("YOLO", as_yolo))


def _form_of(path: Path) -> str:
    text = label_text(path)
    if path.suffix.lower() == ".xml":
        return "Pascal VOC" if voc.is_voc(text) else ""
    if coco.is_coco(text):
        return "COCO"
    return "LabelMe" if labelme.is_labelme(text) else ""


def _is_export_of(drawn: DatasetReading, other: DatasetReading) -> bool:
    """Whether each picture that was drawn on has as many boxes in the other reading, where it may be a copy."""
    counts = {(entry.path.stem, len(entry.labels)) for entry in other.entries}
    return all((entry.path.stem, len(entry.labels)) in counts for entry in drawn.entries if entry.labels)


def renumbered(samples: list[Sample], names: list[str], classes: list[str]) -> list[Sample]:
    """Return the samples with the class numbers of `classes` in place of those of `names`.

    Labels of other classes are dropped.
    """
    ids = {name.casefold(): index for index, name in enumerate(classes)}

    def moved(labels: list[Label]) -> list[Label]:
        named = [(label, names[label.class_id].casefold()) for label in labels]
        return [replace(label, class_id=ids[name]) for label, name in named if name in ids]

    return [replace(sample, labels=moved(sample.labels), crowds=moved(sample.crowds)) for sample in samples]
