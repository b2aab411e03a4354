"""Writing the raw pictures and their references as two data sets with the same names and boxes."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import staged_folder, write_csv, write_text
from crabcore.progress import Progress
from crabcore.text import spreadsheet_text
from edge.media.images import read_header
from trainer.data.domains import UNKNOWN, write_domains
from trainer.data.formats.coco import MODEL_LABELLED
from trainer.data.samples import Label, Sample
from trainer.research.references.candidates import Candidates
from trainer.research.references.verdict import ReferenceVerdict

SIDES = ("raw", "reference")


def write_pairs(
    samples: list[tuple[str, Sample]],
    classes: list[str],
    candidates: Candidates,
    verdict: ReferenceVerdict,
    progress: Progress,
) -> int:
    """Write the two data sets, and return how many pictures have a reference. `samples` come with their splits."""
    out = candidates.folder
    stems = _stems([sample.path for _, sample in samples])
    if taken := [out / side for side in SIDES if (out / side).exists()]:
        raise CrabmapError(
            Code.OUTPUT_REFUSED,
            f"{taken[0]} is from an earlier selection; move or delete {' and '.join(SIDES)} first",
        )
    kept = {index: each for index, each in enumerate(verdict.outcomes) if isinstance(each, int)}
    if not kept:
        raise CrabmapError(
            Code.SELECTION_INVALID,
            "no picture has a reference that most observers chose; add an observer, or compare fewer",
        )
    with staged_folder(out) as scratch:
        for side in SIDES:
            by_split = defaultdict[str, dict[str, Sample]](dict)
            domains = dict[str, str]()
            for done, (index, method) in enumerate(kept.items(), 1):
                split, sample = samples[index]
                source = sample.path if side == "raw" else candidates.path(index, method)
                name = Path("images", split, stems[index] + source.suffix)
                (scratch / side / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, scratch / side / name)
                by_split[split][name.as_posix()] = sample
                if sample.domain != UNKNOWN:
                    domains[name.name] = sample.domain
                progress(f"Writing {side}", done / len(kept))
            if classes:
                for split, own in by_split.items():
                    path = scratch / side / "annotations" / f"instances_{split or 'default'}.json"
                    coco = _coco(own, classes, f"References chosen {verdict.how}")
                    write_text(path, json.dumps(coco, ensure_ascii=False))
            if domains:
                write_domains(scratch / side, domains)
        chosen = [candidates.names[each] if isinstance(each, int) else f"({each})" for each in verdict.outcomes]
        rows = ([spreadsheet_text(stem), spreadsheet_text(name)] for stem, name in zip(stems, chosen, strict=True))
        write_csv(scratch / "chosen.csv", ["picture", "method"], rows, "utf-8-sig")
        summary = {"chosen": verdict.how, "pictures": len(samples), "references": len(kept)}
        summary |= {"shares": verdict.shares(candidates.names)}
        write_text(scratch / "shares.json", json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
    return len(kept)


def _stems(paths: list[Path]) -> list[str]:
    """Each different, in any letter case."""
    seen: dict[str, int] = defaultdict(int)
    for path in paths:
        seen[path.stem.casefold()] += 1
    return [path.stem if seen[path.stem.casefold()] == 1 else f"{path.stem}~{n}" for n, path in enumerate(paths, 1)]


def _coco(samples: dict[str, Sample], classes: list[str], description: str) -> dict[str, Any]:
    images = []
    boxes = []
    for number, (name, sample) in enumerate(samples.items(), 1):
        size_px, _ = read_header(sample.path)
        width, height = size_px
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for crowd, labels in enumerate((sample.labels, sample.crowds)):
            boxes += [{"image_id": number, "iscrowd": crowd, **_box(label, size_px)} for label in labels]
    unchecked = any(sample.model_labelled for sample in samples.values())
    return {
        "info": {"description": description + (f". The boxes are {MODEL_LABELLED}." if unchecked else ".")},
        "categories": [{"id": number, "name": name} for number, name in enumerate(classes, 1)],
        "images": images,
        "annotations": [{"id": number, **box} for number, box in enumerate(boxes, 1)],
    }


def _box(label: Label, size_px: tuple[int, int]) -> dict[str, Any]:
    low, high = np.reshape(label.xyxy, (2, 2)) * size_px
    return {
        "category_id": label.class_id + 1,
        "bbox": np.r_[low, high - low].round(3).tolist(),
        "area": round(float(np.prod(high - low)), 1),
        "segmentation": [(ring * size_px).round(1).ravel().tolist() for ring in label.outline],
    }
