"""`crabmap prelabel`: proposed boxes for a person to correct, with the least certain pictures first."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_filled, staged_folder, write_csv, write_text
from crabcore.progress import Progress, silent
from crabcore.text import spreadsheet_text
from edge.detect.detections import Detections
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.media.images import read_header, read_image, write_image
from edge.media.letterbox import size_of
from trainer.data.domains import UNKNOWN, find_domains, own_stem, write_domains
from trainer.data.formats.reading import pictures_in
from trainer.label.tools import Proposal, coco, label_studio_config, label_studio_tasks

OWL_VIT = "google/owlvit-base-patch32"
_OWL_THRESHOLD = 0.2
_LEAST_SCORE = 0.01
_BROWSER_SUFFIXES = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class Proposer:
    """A model that proposes boxes for a person to correct."""

    name: str
    classes: list[str]
    threshold: float
    """The score at which it is least sure."""
    find: Callable[[np.ndarray], Detections]


def open_proposer(model: str | None, classes: list[str]) -> Proposer:
    """Open a crabmap model file, by default the starter, or an OWL-ViT by its name or folder."""
    if model is None or not (Path(model).is_dir() or ("owlvit" in model.lower() and not model.endswith(".onnx"))):
        if classes:
            raise CrabmapError(Code.OPTION_INVALID, "a model file has its own classes; --class is for OWL-ViT")
        file = load_model(model)
        detector = Detector(file, _LEAST_SCORE)
        name = f"crabmap {file.sha256[:12]}"
        return Proposer(name, file.info.classes, file.info.threshold, lambda bgr: detector.stream()(bgr))

    if not all(name.isascii() and name.strip() for name in classes):
        raise CrabmapError(Code.OPTION_INVALID, "OWL-ViT knows only English, so give --class an English name")
    from trainer.label.open_vocabulary import OpenVocabulary

    model = OWL_VIT if model.lower() == "owlvit" else model
    classes = classes or ["crab"]
    return Proposer(Path(model).name, classes, _OWL_THRESHOLD, OpenVocabulary(model, classes, _LEAST_SCORE))


def uncertainty(scores: np.ndarray, threshold: float) -> float:
    """1 where a box scores just at the threshold, and 0 where all are at 0 or 1."""
    return float(np.minimum(scores / threshold, (1 - scores) / (1 - threshold)).max(initial=0))


def prelabel(
    source: Path, out: Path, proposer: Proposer, confidence: float | None = None, progress: Progress = silent
) -> list[Proposal]:
    """Write the pictures with proposed boxes, for CVAT and Label Studio.

    By default boxes are proposed from half the threshold, since deleting one is quicker than drawing one.
    """
    refuse_filled(out)
    paths = pictures_in(source) if source.is_dir() else []
    if not paths:
        raise CrabmapError(
            Code.DATASET_INVALID, f"{source} is not a folder with pictures; `crabmap frames` makes one from videos"
        )
    confidence = proposer.threshold / 2 if confidence is None else confidence
    rows = []
    for path, domain in zip(paths, find_domains(source.absolute(), [p.absolute() for p in paths]), strict=True):
        picture = read_image(path)
        found = proposer.find(picture)
        doubt = uncertainty(found.scores, proposer.threshold)
        rows.append((doubt, path, domain, size_of(picture), found[found.scores >= confidence]))
        progress("Proposing", len(rows) / len(paths))

    proposals = []
    domains = {}
    digits = max(4, len(str(len(rows))))
    with staged_folder(out) as scratch:
        (scratch / "images").mkdir()
        for rank, (doubt, path, domain, size_px, found) in enumerate(sorted(rows, key=lambda row: -row[0]), 1):
            # Labelling tools go through pictures by name, and differ over EXIF rotation.
            as_it_is = path.suffix.lower() in _BROWSER_SUFFIXES and read_header(path)[1] == 1
            suffix = path.suffix if as_it_is else ".jpg"
            name = f"rank{rank:0{digits}d}_{own_stem(path)}{suffix}"
            if as_it_is:
                shutil.copyfile(path, scratch / "images" / name)
            else:
                write_image(scratch / "images" / name, read_image(path))
            proposals.append(Proposal(name, size_px, found, doubt))
            domains[name] = domain
        write_domains(scratch, {name: domain for name, domain in domains.items() if domain != UNKNOWN})
        write_text(scratch / "cvat-coco.json", json.dumps(coco(proposals, proposer.classes, proposer.name), indent=1))
        tasks = label_studio_tasks(proposals, proposer.classes, proposer.name, out.resolve().name)
        write_text(scratch / "label-studio.json", json.dumps(tasks, indent=1))
        write_text(scratch / "label-studio.xml", label_studio_config(proposer.classes))
        table = [(spreadsheet_text(each.name), round(each.uncertainty, 3), len(each.found)) for each in proposals]
        write_csv(scratch / "review.csv", ["file", "uncertainty", "model_labelled_boxes"], table)
    return proposals
