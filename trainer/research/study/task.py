"""What a worker does: the cells that share one training."""

import threading
import traceback
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from filelock import FileLock
from threadpoolctl import threadpool_limits

from crabcore import VERSION
from crabcore.errors import CrabmapError
from crabcore.files import write_text
from edge.enhance import Enhancement
from trainer.data.prepare import PreparedCache
from trainer.research.study.builtin import run_network
from trainer.research.study.cell_results import is_finished, write_result
from trainer.research.study.cells import StudyCell
from trainer.research.study.detectors import BuiltinDetector
from trainer.research.study.external import run_command

Failures = dict[str, str]
"""Why, by the cell's key."""
_PROCESS_LOCK = threading.Lock()
"""torch's seed belongs to the process, and a Dask worker may have several threads."""


def prepared_in(out: Path, enhancement: Enhancement, size_px: tuple[int, int]) -> PreparedCache:
    return PreparedCache(enhancement, size_px, out / "enhanced" / VERSION)


def use_one_thread() -> None:
    """Keep to one thread, so that sums come in one order whatever the number of cores."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    threadpool_limits(1)


@dataclass(frozen=True)
class StudyTask:
    """The cells that share one training, which one worker runs together."""

    cells: list[StudyCell]
    out: Path
    version: str = VERSION

    def failed(self, why: str) -> Failures:
        return {cell.key: why for cell in self.cells if not is_finished(cell, self.out)}


def run_task(task: StudyTask) -> Failures:
    if task.version != VERSION:
        return task.failed(f"the worker has crabmap {VERSION}, not {task.version}")
    if unseen := [path for path in (task.out, task.cells[0].data.path) if not path.exists()]:
        return task.failed(f"the worker cannot see {unseen[0]}; every machine needs it under that path")
    failures = {}
    folder = task.cells[0].folder(task.out)
    folder.mkdir(parents=True, exist_ok=True)
    with _PROCESS_LOCK, FileLock(folder / ".lock"):  # a worker may still be at it for a study that was killed
        use_one_thread()
        for cell in task.cells:
            try:
                if not is_finished(cell, task.out):
                    _run(cell, task.out)
            except (CrabmapError, OSError) as error:
                failures[cell.key] = str(error)
            except Exception as error:  # such as a GPU's memory running out, which must not stop the other cells
                write_text(folder / "error.txt", traceback.format_exc())
                failures[cell.key] = f"{error!r:.200} (see {folder / 'error.txt'})"
    return failures


def _run(cell: StudyCell, out: Path) -> None:
    detector = cell.arm.detector
    treatment = cell.arm.treatment
    training, testing = (
        prepared_in(out, each.enhancement, detector.size_px) for each in (treatment.train, treatment.test)
    )
    if isinstance(detector.trainer, BuiltinDetector):
        result = run_network(cell, detector.trainer, training, testing, cell.folder(out))
    else:
        result = run_command(cell, detector.trainer, training, testing, cell.folder(out))
    write_result(cell, out, result)
