"""What a finished cell keeps: its detections, and which of them are right."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.files import atomic_path
from edge.detect.detections import Detections
from trainer.evaluate.matching import MatchedPicture
from trainer.research.study.cells import StudyCell


@dataclass(frozen=True)
class CellResult:
    """A finished cell's matched detections, threshold and training record."""

    matched: list[MatchedPicture]
    threshold: float
    """From the validation domains."""
    losses: list[tuple[int, float]]
    """The step and the loss. An outside detector has none."""
    training_s: float


def _path(cell: StudyCell, out: Path) -> Path:
    return cell.folder(out) / f"{cell.key}.npz"


def write_result(cell: StudyCell, out: Path, result: CellResult) -> None:
    found = [each.found for each in result.matched]
    about = {"cell": str(cell), "threshold": result.threshold, "losses": result.losses, "s": result.training_s}
    with atomic_path(_path(cell, out)) as scratch:
        np.savez_compressed(
            scratch,
            about=json.dumps(about),
            counts=[len(each) for each in found],
            xyxy=np.concatenate([each.xyxy for each in found]).astype(np.float32),
            scores=np.concatenate([each.scores for each in found]),
            class_ids=np.concatenate([each.class_ids for each in found]).astype(np.int32),
            claims=np.hstack([each.claims for each in result.matched]).astype(np.int32),
        )


def is_finished(cell: StudyCell, out: Path) -> bool:
    """Whether a cell's result is on disk. A file that a copy left short does not count."""
    return zipfile.is_zipfile(_path(cell, out))


def read_result(cell: StudyCell, out: Path) -> CellResult:
    with np.load(_path(cell, out)) as kept:
        about = json.loads(str(kept["about"]))
        cuts = np.cumsum(kept["counts"])[:-1]
        found = map(Detections, *(np.split(kept[name], cuts) for name in ("xyxy", "scores", "class_ids")))
        matched = list(
            map(MatchedPicture, cell.samples(cell.split.test), found, np.split(kept["claims"], cuts, axis=1))
        )
    return CellResult(matched, about["threshold"], about["losses"], about["s"])
