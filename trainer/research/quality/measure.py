"""`crabmap quality`: every metric of every picture, after each method."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.parallel import in_parallel
from crabcore.progress import Progress, silent
from edge.media.images import encode
from edge.media.letterbox import fit
from trainer.data.pairs import read_partner, read_shrunk
from trainer.research.quality import full_reference, no_reference
from trainer.research.quality.compared_methods import ComparedMethod
from trainer.research.quality.niqe import NiqeModel, niqe

FULL_REFERENCE = {
    "mse": full_reference.mse,
    "psnr": full_reference.psnr_db,
    "ssim": full_reference.ssim,
    "pcqi": full_reference.pcqi,
}
METRICS = (*FULL_REFERENCE, "entropy", "uciqe", "uiqm", "uicm", "uism", "uiconm", "niqe")
LOWER_IS_BETTER = ("mse", "niqe", "time_ms")
RAW = "raw"
REFERENCE = "reference"
SHOWN = 5
"""Pictures on the page, as in the crab paper's Table 2."""
_THUMBNAIL_PX = (320, 320)


@dataclass(frozen=True)
class PicturePreview:
    """A picture's thumbnail and colour histograms, for the report."""

    jpeg: bytes
    histograms: np.ndarray
    """Blue's, green's and red's, in 64 bins."""

    @classmethod
    def of(cls, bgr: np.ndarray) -> "PicturePreview":
        counts = np.array([np.bincount(bgr[..., channel].ravel() // 4, minlength=64) for channel in range(3)])
        return cls(encode(fit(bgr, _THUMBNAIL_PX), ".jpg", 82), counts)


@dataclass(frozen=True)
class QualityRow:
    """The metrics of one picture after one method."""

    file: str
    method: str
    values: dict[str, float]
    """By metric, and `time_ms`. NaN where there is none."""
    shown: PicturePreview | None


def metrics_of(bgr: np.ndarray, reference: np.ndarray | None, pristine: NiqeModel) -> dict[str, float]:
    against = {
        name: math.nan if reference is None else metric(bgr, reference) for name, metric in FULL_REFERENCE.items()
    }
    alone = {"entropy": no_reference.entropy_bits(bgr), "uciqe": no_reference.uciqe(bgr), **no_reference.uiqm(bgr)}
    return against | alone | {"niqe": niqe(bgr, pristine)}


@dataclass(frozen=True)
class Comparison:
    """The pictures and the methods that `crabmap quality` measures."""

    pictures: tuple[tuple[str, Path], ...]
    references: tuple[Path, ...]
    """One for each picture, or none."""
    methods: tuple[ComparedMethod, ...]
    pristine: NiqeModel
    most_side_px: int | None = None

    @property
    def against(self) -> str:
        """What MSE, PSNR, SSIM and PCQI compare with."""
        if self.references:
            return REFERENCE
        return "raw input" if self.methods else ""

    def run(self, progress: Progress = silent) -> list[QualityRow]:
        """Measure each picture raw, and then each method's result."""
        tasks = [(picture, n) for picture in range(len(self.pictures)) for n in range(-1, len(self.methods))]
        rows = []
        for row in in_parallel(_Measurer(self), tasks):
            rows.append(row)
            progress("Measuring", len(rows) / len(tasks))
        return rows

    def shows(self, index: int) -> bool:
        return index in {n * len(self.pictures) // SHOWN for n in range(SHOWN)}

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray | None]:
        raw = read_shrunk(self.pictures[index][1], self.most_side_px)
        return raw, read_partner(self.references[index], raw, self.most_side_px) if self.references else None


class _Measurer:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._warm = set[int]()

    def __call__(self, task: tuple[int, int]) -> QualityRow:
        index, number = task
        comparison = self._comparison
        time_ms = math.nan
        raw, reference = comparison.read(index)
        bgr = raw
        method = comparison.methods[number] if number >= 0 else None
        if method:
            if method.enhancement and number not in self._warm:  # its first call loads libraries
                self._warm.add(number)
                method.result(index, raw[:32, :32].copy())
            started_s = time.process_time()
            bgr = method.result(index, raw, comparison.most_side_px)
            time_ms = 1000 * (time.process_time() - started_s) if method.enhancement else math.nan
            reference = raw if reference is None else reference
        values = metrics_of(bgr, reference, comparison.pristine) | {"time_ms": time_ms}
        shown = PicturePreview.of(bgr) if comparison.shows(index) else None
        return QualityRow(comparison.pictures[index][0], method.name if method else RAW, values, shown)
